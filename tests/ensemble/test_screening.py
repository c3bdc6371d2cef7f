"""The automatic models on many curves, and what they store."""

import pickle

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.exceptions import InconsistentVersionWarning

from skfda_bandwidth import (
    AutoKernelClassifier,
    AutoKernelRegressor,
    KernelRidgeRegressor,
    SelectorSmoother,
    _fitted_state,
)
from skfda_bandwidth._smoothers import embedding
from skfda_bandwidth.datasets import load_tecator
from skfda_bandwidth.metrics import BandWeightedDistance, FPLSDistance
from tests.registry import ESTIMATORS
from tests.samples import mixed_frame, simulate

X, Y = simulate(900)
pytestmark = pytest.mark.filterwarnings(
    "ignore::skfda_bandwidth.OutOfDomainWarning"
)


@pytest.fixture
def small_rounds(monkeypatch):
    """Make 300 curves take the way of very many."""
    for module in "_dependence.training", "_ensemble.candidates":
        monkeypatch.setattr(f"skfda_bandwidth.{module}.SCORED_CURVES", 150)
    monkeypatch.setattr(embedding, "_BATCH_CURVES", 128)


@pytest.mark.parametrize(
    ("model", "X", "y"),
    [
        (AutoKernelRegressor(), X, Y),
        (AutoKernelClassifier(), X, Y > 0.3),
        (AutoKernelRegressor(), *mixed_frame(900)),
    ],
)
def test_few_metrics_reach_all_the_curves(model, X, y, small_rounds, capsys):
    model = clone(model).set_params(verbose=1).fit(X[:300], y[:300])
    shown = capsys.readouterr().err
    assert shown.count("\n") == 1
    assert "100%" in shown
    report = model.report_
    assert set(report["metric"]) == set(model.metrics_)
    assert not report.duplicated(["metric", "fit"]).any()
    assert set(report["curves"]) == {139, 300}
    assert report.query("curves == 300")["metric"].nunique() <= 6
    assert report.query("curves < 300")["weight"].max() == 0
    assert model.score(X[300:], y[300:]) > 0.9
    assert len(model.diagnose().dropna()) == 300

    def output(each):
        return getattr(each, "predict_proba", each.predict)(X[300:330])

    parts = [output(clone(e).fit(X[:300], y[:300])) for e in model.estimators_]
    assert_allclose(
        np.tensordot(model.weights_, parts, 1), output(model), atol=1e-7
    )
    assert_allclose(
        output(pickle.loads(pickle.dumps(model))), output(model), atol=1e-9
    )


def test_a_race_keeps_its_coverage(small_rounds):
    low, high = (
        AutoKernelRegressor().fit(X[:300], Y[:300]).predict_interval(X[300:]).T
    )
    assert 0.84 < np.mean((low <= Y[300:]) & (Y[300:] <= high)) < 0.96


@pytest.mark.parametrize(
    "metric", [BandWeightedDistance(n_bands=50), FPLSDistance()]
)
def test_learning_apart_from_the_scored_rows_gains_nothing_on_noise(metric):
    rng = np.random.default_rng(0)
    curves, y = rng.normal(size=(1600, 200)), rng.normal(size=1600)
    report = AutoKernelRegressor(metrics=[metric]).fit(curves, y).report_
    assert set(report["validation"]) == {"hold-out"}
    assert report["error"].min() > 0.97 * np.var(y[_scored(1600)])


def _scored(n):
    return np.random.RandomState(0).choice(n, 1000, replace=False)


def test_a_high_level_is_calibrated_on_all_rows():
    curves, y = simulate(2500)
    model = KernelRidgeRegressor(max_landmarks=50).fit(curves, y)
    assert np.isfinite(model.predict_interval(X[:3], 0.9995)).all()


@pytest.mark.parametrize("backend", ["sequential", "loky"])
@pytest.mark.slow
def test_a_pickle_holds_the_curves_once(backend):
    spectra, contents = load_tecator(return_X_y=True)
    with joblib.parallel_config(backend=backend):
        model = AutoKernelRegressor(n_jobs=2).fit(spectra, contents[:, 0])
        expected = model.predict_interval(spectra)
    stored = pickle.dumps(model)
    assert len(stored) < 3 * spectra.data_matrix.nbytes
    assert_allclose(pickle.loads(stored).predict_interval(spectra), expected)


@pytest.mark.parametrize(
    "piece", [*ESTIMATORS, FPLSDistance(), SelectorSmoother()]
)
def test_another_version_says_so(piece, monkeypatch, recwarn):
    stored = pickle.dumps(piece)
    pickle.loads(stored)
    assert not recwarn
    monkeypatch.setattr(_fitted_state, "VERSION", "99.0")
    with pytest.warns(
        InconsistentVersionWarning, match="skfda_bandwidth.*99.0"
    ):
        pickle.loads(stored)
