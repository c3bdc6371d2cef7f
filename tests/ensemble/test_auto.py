"""The automatic estimators."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from skfda import FDataGrid
from sklearn.model_selection import KFold, cross_val_score

from skfda_bandwidth import (
    AutoKernelClassifier,
    AutoKernelRegressor,
    DependentRowsWarning,
    GrossErrorWarning,
    NadarayaWatsonRegressor,
    NoSkillWarning,
)
from skfda_bandwidth._dependence import training
from skfda_bandwidth._ensemble.stack import _on_simplex
from skfda_bandwidth._intervals.probabilities import nearest_probabilities
from skfda_bandwidth.datasets import load_tecator
from skfda_bandwidth.metrics import (
    FPLSDistance,
    HausdorffDistance,
    L2Distance,
    SpectrumDistance,
)
from tests.samples import SHARED, mixed_frame, real_data, simulate


def on_simplex(objective, size):
    return minimize(
        objective,
        np.full(size, 1 / size),
        bounds=[(0, 1)] * size,
        constraints={"type": "eq", "fun": lambda w: w.sum() - 1},
        tol=1e-14,
    ).x


def test_simplex_solvers_match_a_general_optimiser():
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=(30, 1)) * [1, 2, 1.2, 3] + rng.normal(
        size=(30, 4)
    )
    ridge = rng.random(4)
    expected = on_simplex(
        lambda w: np.sum((matrix @ w) ** 2) + np.sum((ridge * w) ** 2), 4
    )
    assert_allclose(_on_simplex(matrix, ridge), expected, atol=1e-5)
    for scores, found in zip(
        matrix, nearest_probabilities(matrix), strict=True
    ):
        expected = on_simplex(lambda p, s=scores: np.sum((p - s) ** 2), 4)
        assert_allclose(found, expected, atol=1e-5)


def test_tecator_and_its_report():
    X, y = load_tecator(return_X_y=True)
    model = AutoKernelRegressor().fit(X[:160], y[:160, 0])
    assert np.mean((model.predict(X[160:]) - y[160:, 0]) ** 2) < 0.5
    report = model.report_
    assert report["weight"].sum() == pytest.approx(1)
    assert report["weight"].is_monotonic_decreasing
    assert set(report["metric"]) == set(model.metrics_)
    row = report.query("fit == 'local constant' and curves == 160").iloc[0]
    plain = NadarayaWatsonRegressor(metric=model.metrics_[row["metric"]])
    plain.fit(X[:160], y[:160, 0])
    assert row["error"] == pytest.approx(plain.selector_.criterion_.min())


@pytest.mark.parametrize("precomputed", [False, True])
def test_one_local_constant_candidate_is_nadaraya_watson(precomputed):
    X, y = simulate()
    metric = HausdorffDistance()
    if precomputed:
        X, metric = metric.pairwise(X), "precomputed"
    assert_allclose(
        AutoKernelRegressor(metrics=[metric]).fit(X, y).predict(X),
        NadarayaWatsonRegressor(metric=metric).fit(X, y).predict(X),
    )


def test_a_metric_that_saw_y_gains_nothing_on_noise():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(60, 200)), rng.normal(size=60)
    metric = FPLSDistance()
    optimistic = NadarayaWatsonRegressor(metric=metric).fit(X, y)
    assert optimistic.selector_.criterion_.min() < 0.3 * y.var()
    report = (
        AutoKernelRegressor(metrics=[metric, L2Distance()]).fit(X, y).report_
    )
    assert report["error"].min() > 0.8 * y.var()
    assert set(report["validation"]) == {"refits", "leave-one-out"}


def test_shapes_that_are_not_aligned():
    rng = np.random.default_rng(0)
    t, labels = np.linspace(0, 1, 100), np.arange(120) % 2
    u = (t - rng.uniform(0.15, 0.85, (120, 1))) / 0.03
    X = np.exp(-(u**2)) * np.where(labels[:, None], u, -u)
    X += rng.normal(0, 0.05, X.shape)
    model = AutoKernelClassifier().fit(X[:24], labels[:24])
    assert model.score(X[24:], labels[24:]) > 0.9
    assert model.report_.loc[0, "metric"] in ("shapes", "patterns")


def test_spectrum_matches_the_fourier_sums():
    X = np.random.default_rng(0).normal(size=(2, 11))
    waves = np.exp(-2j * np.pi * np.outer(np.arange(11), np.arange(1, 6)) / 11)
    x, z = np.sqrt(abs(X @ waves) / 11)
    assert_allclose(SpectrumDistance()(X[:1], X[1:]), np.linalg.norm(x - z))


def test_a_mixed_frame_beats_its_curves_alone():
    frame, y = mixed_frame(150)
    scores = [
        AutoKernelRegressor().fit(X[:100], y[:100]).score(X[100:], y[100:])
        for X in (frame, frame[["curve"]])
    ]
    assert scores[0] > 0.9 > 0.6 > scores[1]


@pytest.mark.parametrize("form", ["coordinates", "surfaces", "series"])
def test_other_forms_of_curves(form):
    X, y = simulate(90, m=24)
    values = X.data_matrix[..., 0]
    noise = 100 * simulate(90, m=24, seed=1)[0].data_matrix[..., 0]
    X = {
        "coordinates": np.dstack([values, noise]),
        "surfaces": FDataGrid(values.reshape(90, 4, 6)),
        "series": [x[: 24 - i % 2] for i, x in enumerate(values)],
    }[form]
    assert (
        AutoKernelRegressor().fit(X[:70], y[:70]).score(X[70:], y[70:]) > 0.8
    )


@pytest.mark.filterwarnings("ignore:.*new category")
def test_a_real_frame_with_many_rare_categories():
    data = real_data("aemet")
    frame = pd.DataFrame(
        {
            "temperature": FDataGrid(data["X"], data["grid"]),
            "wind": FDataGrid(data["wind_speed"], data["grid"]),
            **{k: data[k] for k in ("province", "altitude", "latitude")},
        }
    )
    scores = cross_val_score(
        AutoKernelRegressor(),
        frame,
        data["mean_logprec"],
        cv=KFold(4, shuffle=True, random_state=0),
        error_score="raise",
    )
    assert scores.mean() > 0.3


def test_scoring_a_subset(monkeypatch):
    monkeypatch.setattr(training, "SCORED_CURVES", 100)
    X, y = simulate(700)
    model = AutoKernelRegressor().fit(X[:200], y[:200])
    assert model.score(X[200:], y[200:]) > 0.95
    low, high = model.predict_interval(X[200:]).T
    assert 0.84 < np.mean((low <= y[200:]) & (y[200:] <= high)) < 0.96


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "stem",
    [
        path.relative_to(SHARED / "data").with_suffix("").as_posix()
        for path in sorted(SHARED.glob("data/**/*.npz"))
        if path.parent.name != "sparse"  # Long tables, with no matrix X.
    ],
)
@pytest.mark.slow
def test_defaults_are_silent_on_real_data(stem):
    data = real_data(stem)
    rows = np.arange(len(data["X"]))
    if "targets" in data:
        data["y"] = data["y"][:, 0]
        rows = rows[np.isfinite(data["y"])]
    rows = rows[np.linspace(0, len(rows) - 1, 40).astype(int)]
    X = data["X"][rows]
    if "lengths" in data:
        X = [x[:n] for x, n in zip(X, data["lengths"][rows], strict=True)]
    name = next(
        k for k in ("y", "fat", "ash", "altitude", "festive") if k in data
    )
    is_label = name == "y" and "targets" not in data
    kind = AutoKernelClassifier if is_label else AutoKernelRegressor
    y = data[name][rows]
    warnings.simplefilter(
        "ignore", NoSkillWarning
    )  # For some, 40 are too few.
    if "insectepg" in stem:  # Its curves come in tight sets.
        warnings.simplefilter("ignore", DependentRowsWarning)
    if stem.endswith(("milk_robot", "electricity")):
        # One or two of these responses lie over ten usual errors away.
        with pytest.warns(GrossErrorWarning):
            wrong = kind().fit(X, y).gross_errors_
        assert 27 in wrong
        assert len(wrong) <= 4
    else:
        assert kind().fit(X, y).score(X, y) > 0
