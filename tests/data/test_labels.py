"""Column labels that wrap, step back or are rounded."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from skfda import FDataGrid

from skfda_bandwidth import NadarayaWatsonRegressor

MONTHS = pd.date_range("2015-07-01", periods=12, freq="MS")
DAYS = pd.date_range("2015-12-28", periods=8)
NIGHT = pd.date_range("2015-12-28 22:00", periods=8, freq="30min")
Y = np.linspace(0, 1, 20)


def table(labels):
    """Return curves that rise from each column to the next."""
    noise = np.random.default_rng(0).normal(0, 0.01, (len(Y), len(labels)))
    values = np.arange(len(labels)) + Y[:, np.newaxis] + noise
    return pd.DataFrame(values, columns=labels)


def fitted(X):
    return NadarayaWatsonRegressor().fit(X, Y)


@pytest.mark.parametrize(
    ("labels", "days"),
    [
        (NIGHT.strftime("%H:%M"), 1 / 48),
        (NIGHT.time, 1 / 48),
        ([f"{hour}:00" for hour in range(1, 25)], 1 / 24),
        ([f"{hour}:00" for hour in range(0, 72, 6)], 1 / 4),
        (MONTHS.strftime("%b"), 30.5),
        (MONTHS.strftime("%B"), 30.5),
        (MONTHS.strftime("%b-%y"), 30.5),
        (MONTHS.shift(6).strftime("%b-%y"), 30.5),
        (MONTHS.strftime("%b-15"), 30.5),
        (DAYS.strftime("%b-%d"), 1),
        (DAYS.shift(15, "D").strftime("%b-%d"), 1),
        (DAYS.strftime("%d %b"), 1),
    ],
    ids=lambda value: str(value[0]) if np.ndim(value) else "",
)
def test_times_and_dates_keep_their_order(labels, days):
    X = table(labels)
    model = fitted(X)
    assert_array_equal(model.X_fit_.data_matrix[..., 0], X)
    assert_allclose(np.diff(model.X_fit_.grid_points[0]), days, rtol=0.05)
    by_text = X[sorted(X, key=str)]
    assert_array_equal(model.predict(by_text), model.predict(X))


@pytest.mark.parametrize(
    "labels",
    [
        [f"{hour}:00" for hour in range(24)],
        [f"{hour}:00" for hour in range(6, 19)],
        MONTHS.shift(6).strftime("%b"),
        MONTHS.strftime("%b-%y"),
        [str(hour) for hour in range(24)],
        [f"week {week}" for week in range(1, 53)],
        [str(nm) for nm in range(900, 1100, 10)],
    ],
    ids=lambda labels: labels[-1],
)
def test_labels_sorted_as_text_or_backwards_do_not_wrap(labels):
    X = table(labels)
    for other in X[sorted(X)], X.iloc[:, ::-1]:
        assert_array_equal(fitted(other).X_fit_.data_matrix[..., 0], X)


@pytest.mark.parametrize(
    "labels",
    [
        [hour % 24 for hour in range(20, 30)],
        [f"h{hour % 24}" for hour in range(12, 36)],
        [f"week {week % 52 + 1}" for week in range(40, 60)],
        [month % 12 + 1 for month in range(6, 18)],
    ],
    ids=lambda labels: str(labels[0]),
)
def test_numbers_that_wrap_are_refused(labels):
    with pytest.raises(ValueError, match="midnight or New Year"):
        fitted(table(labels))


@pytest.mark.parametrize("direction", [1, -1])
def test_detectors_that_overlap_are_refused(direction):
    first, second = np.arange(900, 1010, 10), np.arange(985, 1100, 10)
    with pytest.raises(ValueError, match="two detectors overlap"):
        fitted(table(np.append(first, second)[::direction]))
    for parts in (first, second[2:]), (second[2:], first):
        grid = np.concatenate(parts)[::direction]
        found = fitted(table(grid)).X_fit_.grid_points[0]
        assert_array_equal(found, np.sort(grid))


GRID = np.linspace(850.37, 1049.81, 25)


@pytest.mark.parametrize(
    "labels",
    [GRID.round(1), GRID.round(), GRID.astype(int), GRID.round().astype(str)],
    ids=["tenths", "whole", "cut", "text"],
)
@pytest.mark.parametrize("as_table", [True, False])
def test_the_training_grid_may_be_rounded(labels, as_table):
    X = table(GRID)
    model = fitted(X if as_table else FDataGrid(X.to_numpy(), GRID))
    rounded = X.set_axis(labels, axis=1)
    assert_array_equal(model.conform(rounded).data_matrix[..., 0], X)
    assert_array_equal(model.predict(rounded.iloc[:, ::-1]), model.predict(X))


def test_a_shifted_grid_is_interpolated():
    grid = 850.0 + 8 * np.arange(25)
    X = table(grid)
    found = fitted(X).conform(X.set_axis(grid + 0.4, axis=1))
    assert_allclose(found.data_matrix[:, 1:, 0], X.iloc[:, 1:] - 0.05, 0, 0.01)
