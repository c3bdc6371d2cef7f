"""Sums of distances over mixed covariates."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime
from skfda import FDataGrid
from skfda.representation.basis import BSplineBasis

from skfda_bandwidth import NadarayaWatsonClassifier, NadarayaWatsonRegressor
from skfda_bandwidth.datasets import load_tecator
from skfda_bandwidth.kernels import exponential
from skfda_bandwidth.metrics import (
    DerivativeDistance,
    EuclideanSumDistance,
    HausdorffDistance,
    L2Distance,
    WassersteinDistance,
    WeightedSumDistance,
)
from skfda_bandwidth.metrics.mixed._weighted_sum import loss_and_gradient
from skfda_bandwidth.selection._held_out import HeldOutRule
from tests import naive
from tests.registry import SELECTORS
from tests.samples import mixed_frame, real_data, simulate

POSTER = [L2Distance(), HausdorffDistance(time_scale=0), WassersteinDistance()]


def poster_model(kind, metric):
    metric = WeightedSumDistance(metrics=metric)
    return kind(metric=metric, kernel=exponential, bandwidth=1)


def naive_parts(frame):
    dose, flag, grade = (
        np.array(column, dtype=float)
        for column in (frame["dose"], frame["flag"], frame["grade"].cat.codes)
    )
    group = frame["group"].to_numpy()
    return np.array(
        [
            naive.l2(frame["curve"].array, frame["curve"].array),
            abs(dose[:, None] - dose),
            group[:, None] != group,
            abs(flag[:, None] - flag),
            abs(grade[:, None] - grade),
        ]
    )


def test_the_weighted_sum_follows_its_formula():
    frame, _ = mixed_frame(30)
    parts, weights = naive_parts(frame), np.array([1, 2, 3, 4, 5])
    scales = parts.sum(axis=(1, 2)) / (30 * 29)
    by_name = dict(zip(frame.columns[::-1], weights[::-1], strict=True))
    for given in weights, by_name:
        metric = WeightedSumDistance(weights=given).fit(frame)
        expected = np.tensordot(weights / scales, parts, 1)
        assert_allclose(metric.pairwise(frame), expected)


def test_the_euclidean_sum_follows_its_formula():
    frame, _ = mixed_frame(30)
    squares = naive_parts(frame) ** 2
    variances = squares.mean(axis=(1, 2)) / 2
    found = EuclideanSumDistance().fit(frame).pairwise(frame)
    assert_allclose(found**2, np.tensordot(1 / variances, squares, 1))


def test_the_loss_and_its_gradient():
    frame, y = mixed_frame(300)
    parts = naive_parts(frame)
    y, weights = np.column_stack([y, y**2]), np.array([2, 1, 0.5, 0.1, 0.3])
    arguments = (
        parts.transpose(1, 0, 2).copy(),
        y,
        HeldOutRule.leave_one_out(300),
    )
    loss, gradient = loss_and_gradient(weights, *arguments)
    D = np.tensordot(weights, parts, 1)
    assert_allclose(
        loss, naive.bandwidth_errors(D, y, [1], exponential).mean()
    )
    numeric = approx_fprime(
        weights, lambda w: loss_and_gradient(w, *arguments)[0], 1e-7
    )
    assert_allclose(gradient, numeric, rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_irrelevant_covariates_get_little_weight(seed):
    rng = np.random.default_rng(seed)
    X, y = simulate(500, seed=seed)
    frame = pd.DataFrame(rng.normal(size=(500, 4)), columns=list("abcd"))
    frame["curve"], frame["other"] = X, simulate(500, seed=seed + 9)[0]
    frame["group"] = rng.choice(list("xyz"), 500)
    frame["flag"] = rng.random(500) < 0.5
    weights = WeightedSumDistance().fit(frame, y + frame["a"]).weights_
    assert weights.drop(["curve", "a"]).sum() < 0.1 * weights.sum()


@pytest.mark.parametrize(
    "change",
    [
        lambda f: f.assign(dose=f["dose"] * 1000),
        lambda f: f.assign(curve=pd.Series(f["curve"].array * 1000)),
        lambda f: f.assign(group=(f["group"] == "a") * 1),
        lambda f: f.assign(group=(f["group"] == "a") * 1000),
        lambda f: f.assign(group=f["group"].astype("category")),
        lambda f: f.assign(constant=0.1, same="x"),
        lambda f: f.assign(dose=f["dose"].astype("Float64")),
        lambda f: f.assign(flag=f["flag"].astype("bool[pyarrow]")),
        lambda f: f.assign(group=f["group"].astype("string[pyarrow]")),
        lambda f: f.set_axis(range(len(f), 0, -1)),
        lambda f: f[f.columns[::-1]],
    ],
)
def test_units_and_codes_change_nothing(change):
    frame, y = mixed_frame(80)
    model = NadarayaWatsonRegressor()
    expected = model.fit(frame[:60], y[:60]).predict(frame[60:])
    frame = change(frame)
    model.fit(frame.iloc[:60], y[:60] * 1000)
    assert_allclose(model.predict(frame.iloc[60:]) / 1000, expected, atol=1e-6)


def test_codes_change_nothing_without_a_curve_column():
    frame, y = mixed_frame()
    is_a = frame["group"] == "a"
    first, *others = (
        NadarayaWatsonRegressor().fit(X, y).predict(X)
        for codes in (frame["group"], is_a, is_a * 1, is_a * 1000)
        for X in [pd.DataFrame({"dose": frame["dose"], "group": codes})]
    )
    assert_allclose(others, [first] * 3, atol=1e-6)


def test_one_wild_value_does_not_hide_a_covariate():
    frame, y = mixed_frame(200)
    frame.loc[0, "dose"] = 1e9
    model = NadarayaWatsonRegressor().fit(frame[:150], y[:150])
    assert model.score(frame[150:], y[150:]) > 0.75


@pytest.mark.parametrize("column", ["group", "grade"])
def test_an_unseen_category_differs_from_all(column):
    frame = mixed_frame(20)[0][[column]]
    metric = WeightedSumDistance(weights=[1]).fit(frame)
    found = metric.pairwise(pd.DataFrame({column: ["new"]}), frame)
    assert_allclose(found, metric.pairwise(frame).max())


@pytest.mark.filterwarnings("ignore::skfda_bandwidth.EmptyNeighborhoodWarning")
@pytest.mark.parametrize("selector", SELECTORS)
def test_every_selector_on_top(selector):
    frame, y = mixed_frame(200)
    frame["curve"] = frame["curve"].array.to_basis(BSplineBasis(n_basis=7))
    metric = WeightedSumDistance(metrics={"curve": DerivativeDistance()})
    model = NadarayaWatsonRegressor(metric=metric, bandwidth=selector)
    assert model.fit(frame[:150], y[:150]).score(frame[150:], y[150:]) > 0.5


def test_coordinates_are_covariates():
    X, y = simulate(80)
    values = np.dstack([simulate(80, seed=5)[0].data_matrix, X.data_matrix])
    X = FDataGrid(values, X.grid_points, coordinate_names=["noise", "signal"])
    labels = np.where(y > 0.3, "high", "low")
    weights = WeightedSumDistance().fit(X, labels).weights_
    assert weights["signal"] > 3 * weights["noise"]


@pytest.mark.parametrize(
    ("metric", "least"), list(zip(POSTER, [0.45, 0.65, 0.9], strict=True))
)
def test_the_poster_on_birds_and_chickens(metric, least):
    data = real_data("birdchicken")
    X, y, train = data["X"], data["y"], data["train"]
    model = poster_model(NadarayaWatsonClassifier, metric)
    assert model.fit(X[train], y[train]).score(X[~train], y[~train]) >= least


@pytest.mark.parametrize(
    ("metric", "most"),
    [*((m, 2.06) for m in POSTER), (DerivativeDistance(order=2), 1.55)],
)
def test_the_poster_on_tecator(metric, most):
    frame = load_tecator(as_frame=True).frame
    y = frame.pop("fat")
    model = poster_model(NadarayaWatsonRegressor, metric)
    found = model.fit(frame[:129], y[:129]).predict(frame[129:])
    assert np.mean((found - y[129:]) ** 2) <= most


def test_japanese_vowels_of_unequal_length():
    data = real_data("japanese_vowels")
    series = [x[:n] for x, n in zip(data["X"], data["lengths"], strict=True)]
    model = poster_model(NadarayaWatsonClassifier, None)
    model.fit(series[:270], data["y"][:270])
    assert model.score(series[270:], data["y"][270:]) >= 0.95
