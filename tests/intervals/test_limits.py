"""Strange curves, wrong values, several targets and honest probabilities."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from skfda.misc.kernels import epanechnikov
from sklearn.base import clone, is_classifier, is_regressor

from skfda_bandwidth import (
    AutoKernelRegressor,
    GrossErrorWarning,
    LocalLinearRegressor,
    NadarayaWatsonRegressor,
    NoSkillWarning,
    OutOfDomainWarning,
    SelectorSmoother,
)
from skfda_bandwidth.selection import KNeighborsSelector
from tests import naive
from tests.registry import ESTIMATORS
from tests.samples import simulate

REGRESSORS = list(filter(is_regressor, ESTIMATORS))
CLASSIFIERS = list(filter(is_classifier, ESTIMATORS))
ROBUST = [model for model in REGRESSORS if model.drop_gross_errors]
CURVES, TARGET = simulate(400)
X, Y = CURVES.data_matrix[:100, :, 0], TARGET[:100]
NEW, TRUTH = CURVES.data_matrix[100:, :, 0], TARGET[100:]
FAULTS = [0 * NEW, 10**-NEW, NEW * (1 + 0.1 * (np.arange(25) == 9))]

pytestmark = pytest.mark.filterwarnings("error")


def error(model):
    return np.mean((model.predict(NEW).reshape(300, -1)[:, 0] - TRUTH) ** 2)


def coverage(bounds, y):
    return np.mean((bounds[:, 0] <= y) & (y <= bounds[:, 1]))


@pytest.mark.parametrize("model", REGRESSORS)
def test_strange_curves_are_flagged_and_covered(model):
    model = clone(model).fit(X, Y)
    # The last fault is faint. All its curves are atypical, and most are far.
    counts = [r"(29\d|300)", r"(29\d|300)", r"(2[4-9]\d|300)"]
    for curves, count in zip(FAULTS, counts, strict=True):
        with pytest.warns(
            OutOfDomainWarning, match=f"{count} of 300"
        ) as caught:
            assert coverage(model.predict_interval(curves), TRUTH) > 0.9
        assert len(caught) == 1
        assert_allclose(model.typicality(curves), 1 / 101)
    table = pd.DataFrame([NEW[0], 0 * NEW[0]], index=["good", "bad"])
    with pytest.warns(OutOfDomainWarning, match="rows 'bad'"):
        model.predict(table)


def test_typicality_is_a_p_value():
    model = NadarayaWatsonRegressor().fit(*simulate(1500))
    for values in (
        model.typicality(simulate(2000, seed=1)[0]),
        model.diagnose()["typicality"],
    ):
        assert stats.kstest(values, "uniform").statistic < 0.06


@pytest.mark.parametrize("model", REGRESSORS)
def test_extrapolation(model):
    warnings.simplefilter("ignore", OutOfDomainWarning)
    slopes = np.sin(6 * np.linspace(0, 1, 25)) / 4
    noise = np.random.default_rng(0).normal(0, 0.05, 100)
    model = clone(model).fit(X, X @ slopes + noise)
    far = X.mean(axis=0) + np.outer([8, 16, 32], slopes)
    bounds = model.predict_interval(far)
    assert coverage(bounds[1:], far[1:] @ slopes) == 1
    assert (np.diff(np.diff(bounds).ravel()) > 0).all()
    if model.drop_gross_errors:
        assert coverage(bounds, far @ slopes) == 1
        assert_allclose(model.predict(far), far @ slopes, rtol=0.15)


@pytest.mark.parametrize("model", ROBUST)
@pytest.mark.parametrize("fault", ["10", "1000", "both", "cell"])
def test_gross_errors_are_set_aside(model, fault):
    table = pd.DataFrame(X.copy(), index=[f"s{i}" for i in range(100)])
    y, rows = Y + 3, [7, 20] if fault == "both" else [7]
    if fault == "cell":
        table.iloc[7, 3] = -9999
    else:
        y[rows] *= [10, 1000] if fault == "both" else int(fault)
    with pytest.warns(GrossErrorWarning, match="'s7'.* set aside"):
        fitted = clone(model).fit(table, y)
    assert_array_equal(fitted.gross_errors_, rows)
    clean = clone(model).fit(np.delete(X, rows, axis=0), np.delete(y, rows))
    assert_allclose(fitted.predict(NEW), clean.predict(NEW))
    diagnosis = fitted.diagnose()
    assert list(diagnosis.query("suspect").index) == list(table.index[rows])
    assert_allclose(diagnosis["predicted"] + diagnosis["residual"], y)


def test_nadaraya_watson_keeps_and_reports_them():
    warnings.simplefilter("ignore", NoSkillWarning)
    y = np.where(np.arange(100) == 7, 1000, Y + 3)
    with pytest.warns(GrossErrorWarning, match="rows 7 .* keeps them"):
        model = NadarayaWatsonRegressor().fit(X, y)
    assert_allclose(model.predict(NEW), model.predict_weights(NEW) @ y)


@pytest.mark.parametrize("seed", range(5))
def test_skewed_responses(seed):
    X, y = simulate(700, noise=0.5, seed=seed)
    y = np.exp(y)
    model = LocalLinearRegressor().fit(X[:200], y[:200])
    bounds = model.predict_interval(X[200:])
    assert bounds.min() >= 0
    assert coverage(bounds, y[200:]) > 0.84
    assert np.mean(y[200:] > bounds[:, 1]) < 0.11
    assert np.mean(y[200:] < bounds[:, 0]) < 0.11


def test_a_spike_has_no_say_in_the_smoothing_of_other_curves():
    t = np.linspace(0, 1, 200)
    curves = np.sin(30 * t) + np.random.default_rng(0).normal(0, 0.1, (8, 200))
    expected = SelectorSmoother().fit_transform(curves[1:])
    curves[0, 50] += 20
    with pytest.warns(GrossErrorWarning, match="rows 0 have a spike"):
        assert_allclose(SelectorSmoother().fit_transform(curves)[1:], expected)


@pytest.mark.parametrize("model", REGRESSORS)
def test_other_targets_do_no_harm(model):
    warnings.simplefilter("ignore", NoSkillWarning)
    rng = np.random.default_rng(0)
    alone = error(clone(model).fit(X, Y))
    for other in rng.normal(0, 1e6, 100), np.where(X[:, 0] > 4, Y, np.nan):
        table = pd.DataFrame({"y": Y, "other": other})
        fitted = clone(model).fit(X, table)
        assert error(fitted) < 1.1 * alone
        assert np.isfinite(fitted.predict_interval(X)).all()
        assert np.isfinite(fitted.score(X, table))
        assert list(fitted.diagnose()["residual"]) == ["y", "other"]


@pytest.mark.parametrize("model", REGRESSORS)
@pytest.mark.parametrize("size", [2, 12])
@pytest.mark.slow
def test_the_units_of_a_target_change_nothing(model, size):
    warnings.simplefilter("ignore", OutOfDomainWarning)
    y, units = np.c_[Y, X[:, : size - 1] ** 2], 10.0 ** np.arange(size)
    found, expected = (
        clone(model).fit(X, y * u).predict(NEW) for u in (units, 1)
    )
    assert_allclose(found / units, expected, atol=1e-6)


def test_each_target_has_its_own_weights():
    model = AutoKernelRegressor().fit(X, np.c_[Y, X[:, 3]])
    parts = np.column_stack([each.predict(NEW) for each in model.estimators_])
    assert_allclose(parts @ model.weights_, model.predict(NEW))
    assert_allclose(model.report_.groupby("target")["weight"].sum(), 1)


@pytest.mark.parametrize("model", REGRESSORS)
def test_weights_make_the_prediction_and_diagnoses_are_held_out(model):
    model = clone(model).fit(X, Y)
    assert_allclose(
        model.predict_weights(NEW) @ Y, model.predict(NEW), atol=1e-6
    )
    assert (model.diagnose()["residual"] ** 2).mean() > 0.6 * error(model)


@pytest.mark.parametrize("model", CLASSIFIERS)
def test_probabilities_and_sets(model):
    X, y = simulate(900, noise=0.3)
    y = np.digitize(y, [0, 0.7])
    model = clone(model).fit(X[:200], y[:200])
    assert model.predict_proba(X[200:]).min() > 0
    sets = model.predict_set(X[200:])
    assert 0.84 < sets[np.arange(700), y[200:]].mean() < 0.95
    assert sets.any(axis=1).all()
    with pytest.warns(OutOfDomainWarning):
        assert model.predict_set(0 * X[:3]).all()
    with pytest.warns(OutOfDomainWarning):
        assert_allclose(model.predict_proba(0 * X[:3]), 1 / 3, atol=1e-3)


@pytest.mark.parametrize("model", CLASSIFIERS)
def test_a_wrong_label_is_a_suspect(model):
    values, labels = X + 3 * (np.arange(100) % 2)[:, None], np.arange(100) % 2
    labels[8] = 1
    diagnosis = clone(model).fit(values, labels).diagnose()
    assert list(np.flatnonzero(diagnosis["suspect"])) == [8]


def test_the_calibrated_criterion_follows_its_formula():
    D = naive.l2(CURVES[:40], CURVES[:40])
    y = np.eye(3)[np.digitize(Y[:40], [0, 0.7])]
    selector = KNeighborsSelector(calibrate=True).fit(D, y)
    others = ~np.eye(40, dtype=bool)
    for k, found in zip(
        selector.candidates_, selector.criterion_, strict=True
    ):
        shares = np.array(
            [
                naive.estimate(d[o], y[o], naive.radius(d[o], k), epanechnikov)
                for d, o in zip(D, others, strict=True)
            ]
        )
        mixes = 1 / 3 + np.linspace(0, 1, 1001)[:, None, None] * (
            shares - 1 / 3
        )
        assert found == pytest.approx(
            ((mixes - y) ** 2).sum(2).mean(1).min(), abs=1e-6
        )


@pytest.mark.slow
def test_a_noisier_kind_of_curve_is_not_set_aside():
    X, y = simulate(2800, noise=0)
    spread = np.where(X.data_matrix[:, 6, 0] > 4, 1, 0.2)
    y += spread * np.random.default_rng(1).normal(size=len(y))
    assert not len(AutoKernelRegressor().fit(X[:800], y[:800]).gross_errors_)
    y[7] += 100
    with pytest.warns(GrossErrorWarning):
        model = AutoKernelRegressor().fit(X[:800], y[:800])
    assert 7 in model.gross_errors_
    assert len(model.gross_errors_) < 8
