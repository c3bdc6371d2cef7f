"""Moving a model to another instrument, and choosing its samples."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from skfda import FDataGrid
from sklearn.base import clone, is_classifier

from skfda_bandwidth import (
    DependentRowsWarning,
    KernelRidgeRegressor,
    NadarayaWatsonRegressor,
    PartiallyLinearRegressor,
    metrics,
    select_samples,
    validate,
)
from tests.registry import ESTIMATORS
from tests.samples import mixed_frame, simulate

X, Y = simulate(400, m=49)
GRID = X.grid_points[0]
_NOISE = np.random.default_rng(1).normal(0, 0.003, (400, 49))
OTHER = FDataGrid(
    1.02 * X.data_matrix[..., 0] + 1 + np.sin(9 * GRID) + _NOISE, GRID
)
SOME = select_samples(X[:100], 10)
RIDGE = KernelRidgeRegressor().fit(X[:100], Y[:100])
pytestmark = pytest.mark.filterwarnings("error")


def error(model, curves):
    return validate(model, curves[100:], Y[100:]).scores["rmsep"]


@pytest.mark.parametrize("way", ["values", "pairs", "both"])
@pytest.mark.parametrize("model", ESTIMATORS)
def test_an_adapted_model_serves_the_new_instrument(model, way):
    y = Y > 0.3 if is_classifier(model) else Y
    model = clone(model).fit(X[:100], y[:100])
    before = pickle.dumps(model)
    adapted = model.adapt(
        OTHER[SOME],
        None if way == "pairs" else y[SOME],
        paired_with=None if way == "values" else X[SOME],
    )
    assert pickle.dumps(model) == before
    assert type(adapted) is type(model)
    home, moved = (
        validate(model, X[100:], y[100:]).scores,
        validate(adapted, OTHER[100:], y[100:]).scores,
    )
    assert validate(model, OTHER[100:], y[100:]).scores["strange"] == 1
    assert moved["strange"] < 0.03
    assert moved["coverage"] > 0.8
    if is_classifier(model):
        assert moved["accuracy"] > home["accuracy"] - 0.1
    else:
        assert moved["rmsep"] < 1.3 * home["rmsep"]
    assert adapted.assess(0 * X[:1])["region"].notna().all()


@pytest.mark.parametrize("as_table", [False, True])
def test_another_grid_and_a_narrower_range(as_table):
    grid = GRID[2:-4:2]
    other = FDataGrid(OTHER(grid), grid)
    other = (
        pd.DataFrame(other.data_matrix[..., 0], columns=grid)
        if as_table
        else other
    )
    standards = other.iloc[SOME] if as_table else other[SOME]
    adapted = RIDGE.adapt(standards, Y[SOME], paired_with=X[SOME])
    assert_allclose(adapted.X_fit_.grid_points[0], grid)
    assert error(adapted, other) < 1.3 * error(RIDGE, X)


def test_no_harm_where_nothing_changed():
    for rows in SOME, np.arange(100, 110):
        assert error(RIDGE.adapt(X[rows], Y[rows]), X) < 1.15 * error(RIDGE, X)


def test_a_noisier_instrument_gets_wider_intervals():
    noisy = OTHER.copy(data_matrix=OTHER.data_matrix + 40 * _NOISE[..., None])
    scores = validate(
        RIDGE.adapt(noisy[SOME], Y[SOME]), noisy[100:], Y[100:]
    ).scores
    assert scores["coverage"] > 0.8
    assert scores["strange"] < 0.03


def test_a_mixed_frame_and_several_targets():
    frame, y = mixed_frame(200)
    y, curves = np.c_[y, -y], frame["curve"].array
    other = frame.copy()
    other["curve"] = curves + 2
    model = PartiallyLinearRegressor().fit(frame[:80], y[:80])
    adapted = model.adapt(other[:10], y[:10], paired_with=frame[:10])
    home = validate(model, frame[80:], y[80:]).scores.loc["rmsep"]
    assert (
        validate(adapted, other[80:], y[80:]).scores.loc["rmsep"] < 1.2 * home
    ).all()


def test_series_of_any_length():
    series = [x[: 47 + i % 3] for i, x in enumerate(X.data_matrix[:40, :, 0])]
    model = NadarayaWatsonRegressor(metric=metrics.DTWDistance(), gap=0)
    adapted = (
        clone(model).fit(series[:25], Y[:25]).adapt(series[25:35], Y[25:35])
    )
    assert set(adapted.ways_.index) <= {"refit", "slope and bias"}
    assert_allclose(
        adapted.predict(series[35:]),
        model.fit(series[:35], Y[:35]).predict(series[35:]),
        atol=0.15,
    )


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((X[:5],), {}, "reference values as y"),
        ((X[:2], Y[:2]), {}, "at least 3"),
        ((X[:5],), {"paired_with": X[:4]}, "same samples"),
        ((X[:5], [*Y[:4], -999]), {}, "far from all.* 4"),
        ((FDataGrid(X.data_matrix[:5], 1000 * GRID), Y[:5]), {}, "outside"),
    ],
)
def test_bad_standards(arguments, options, message):
    with pytest.raises(ValueError, match=message):
        RIDGE.adapt(*arguments, **options)


def kennard_stone(distances, size, picks=()):
    picks = list(
        picks or np.unravel_index(distances.argmax(), distances.shape)
    )
    while len(picks) < size:
        picks.append(distances[picks].min(axis=0).argmax())
    return picks


@pytest.mark.parametrize(
    "metric",
    [
        metrics.L2Distance(),
        metrics.HausdorffDistance(),
        metrics.FPCADistance(),
        metrics.WeightedSumDistance().fit(X[:60], Y[:60]),
        metrics.DTWDistance(),
    ],
)
def test_the_picks_are_kennard_and_stones(metric):
    fitted = metric if metric.uses_response else clone(metric).fit(X[:60])
    distances = fitted.pairwise(X[:60])
    expected = kennard_stone(distances, 12)
    assert_array_equal(select_samples(X[:60], 12, metric=metric), expected)
    assert_array_equal(
        select_samples(distances, 12, metric="precomputed"), expected
    )


def test_additions_to_a_model():
    expected = kennard_stone(metrics.L2Distance().pairwise(X), 108, range(100))
    assert_array_equal(
        100 + select_samples(X[100:], 8, model=RIDGE), expected[100:]
    )


@pytest.mark.parametrize("told", ["no", "groups", "index"])
def test_no_two_scans_of_one_sample(told):
    rows, rng = np.repeat(range(20), 3), np.random.default_rng(0)
    scans = X.data_matrix[rows, :, 0] + rng.normal(
        0, 1e-4 if told == "no" else 1, (60, 49)
    )
    scans = pd.DataFrame(scans, rows) if told == "index" else scans
    groups = rows if told == "groups" else None
    assert sorted(rows[select_samples(scans, 20, groups=groups)]) == [
        *range(20)
    ]
    if told == "no":  # They might as well be twenty classes.
        with pytest.warns(DependentRowsWarning, match="20 sets of look"):
            picks = select_samples(scans, 30)
        assert (len(set(picks)), len(set(rows[picks[:20]]))) == (30, 20)
    else:
        with pytest.raises(ValueError, match="of one sample count once"):
            select_samples(scans, 21, groups=groups)
