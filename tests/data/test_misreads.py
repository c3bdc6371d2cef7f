"""What could be read in two ways gives the clean result, or an error."""

import io

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import xarray as xr
from joblib import parallel_config
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from skfda import FDataGrid
from sklearn import config_context
from sklearn.model_selection import permutation_test_score

from skfda_bandwidth import (
    AutoKernelRegressor,
    DependentRowsWarning,
    DiagnosticsDisplay,
    NadarayaWatsonRegressor,
    SelectorSmoother,
)
from tests.samples import simulate

CURVES, Y = simulate(40)
VALUES, GRID = CURVES.data_matrix[..., 0], 980 + 2.02 * np.arange(25)


def fitted(X, y=Y):
    return NadarayaWatsonRegressor().fit(X, y)


@pytest.mark.parametrize(
    "labels",
    [
        [f"Band {i} ({w:.2f} nm)" for i, w in enumerate(GRID)],
        [f"{w:.2f} nm [{i + 1}]" for i, w in enumerate(GRID)],
        [f"x{w:.2f}".replace(".", "_") for w in GRID],
    ],
)
def test_labels_with_two_numbers(labels):
    model = fitted(pd.DataFrame(VALUES, columns=labels))
    assert_allclose(model.X_fit_.grid_points[0], GRID)


def test_days_named_by_month():
    days = pd.date_range("2001-01-20", periods=25).strftime("%b%d").str.lower()
    model = fitted(pd.DataFrame(VALUES, columns=days))
    assert_array_equal(model.X_fit_.grid_points[0], range(25))


def read_back(labels, header=True, before=""):
    text = pd.DataFrame(VALUES, columns=labels).to_csv(
        index=False, header=header
    )
    return pd.read_csv(io.StringIO(before + text))


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (read_back([850, *range(850, 898, 2)]), "repeated label"),
        (
            read_back([f"{w:,.0f}".replace(",", ".") for w in GRID]),
            "thousands",
        ),
        (read_back(GRID, header=False), "no header"),
        (read_back(GRID, before="Spectra" + "," * 24 + "\n"), "title"),
        (
            pd.DataFrame(VALUES * 1000, columns=GRID).map("{:,.1f}".format),
            "thousands=','",
        ),
        (pd.DataFrame(VALUES.T), r"X\.T"),
    ],
)
def test_misread_files(table, message):
    with pytest.raises(ValueError, match=message):
        fitted(table)


def test_a_real_step_of_a_tenth_is_no_repeat():
    labels = [f"{850 + i / 10:g}" for i in range(25)]
    assert fitted(read_back(labels)).X_fit_.grid_points[0][1] == 850.1


def test_a_table_on_another_grid():
    model, finer = (
        fitted(pd.DataFrame(VALUES, columns=GRID)),
        np.linspace(*GRID[[0, -1]], 40),
    )
    new = FDataGrid(VALUES, GRID).to_grid(finer)
    table = pd.DataFrame(new.data_matrix[..., 0], columns=finer)
    assert_allclose(model.predict(table), model.predict(new))


def test_a_frame_for_each_recording_is_matched_by_name():
    frames = [pd.DataFrame({"a": x, "b": x[::-1] ** 2}) for x in VALUES]
    model = fitted(frames)
    swapped = [frame[["b", "a"]] for frame in frames]
    assert_allclose(model.predict(swapped), model.predict(frames))
    assert_allclose(
        model.predict(swapped[:5] + frames[5:]), model.predict(frames)
    )


def test_the_coordinates_of_an_xarray():
    array = xr.DataArray(VALUES, {"nm": GRID}, ["sample", "nm"])
    assert_allclose(fitted(array).X_fit_.grid_points[0], GRID)
    both = xr.concat([array, array**2], pd.Index(["a", "b"], name="channel"))
    both = both.transpose(..., "channel")
    model = fitted(both)
    assert_allclose(model.predict(both[..., ::-1]), model.predict(both))


def test_one_visit():
    levels = np.linspace(0, 4, 40)
    times = np.sort(np.random.default_rng(0).random((40, 4)))
    series = [pd.Series(a, t) for a, t in zip(levels, times, strict=True)]
    series[20] = series[20].iloc[:1]
    assert_allclose(
        fitted(series, levels).predict(series[20:21]), levels[20], atol=0.1
    )


def test_responses_in_another_order():
    table, y = pd.DataFrame(VALUES), pd.Series(Y)
    with pytest.raises(ValueError, match="index labels of X in another order"):
        fitted(table, y.sort_values())
    with pytest.raises(ValueError, match="another order"):
        fitted(table, y).score(table, y.sort_values())
    found = permutation_test_score(
        NadarayaWatsonRegressor(), table, y, n_permutations=3
    )
    assert found[2] == 0.25


def test_three_samples_of_five_scans():
    rows = np.repeat(range(3), 5)
    scans = VALUES[rows] + np.random.default_rng(0).normal(0, 1e-3, (15, 25))
    with pytest.warns(DependentRowsWarning, match="3 sets"):
        assert_array_equal(fitted(scans, Y[rows]).groups_, rows)


def test_arrow_lists_and_names():
    lists = pd.Series(
        VALUES.tolist(), dtype=pd.ArrowDtype(pa.list_(pa.float64()))
    )
    model = fitted(lists.to_frame(), pa.table({"fat": Y, "water": Y**2}))
    assert_allclose(model.X_fit_.data_matrix[..., 0], VALUES)
    assert list(model.diagnose()["residual"]) == ["fat", "water"]


def test_curves_stay_curves_under_pandas_output():
    with config_context(transform_output="pandas"):
        assert isinstance(SelectorSmoother().fit_transform(CURVES), FDataGrid)
        assert isinstance(
            SelectorSmoother().fit_transform(VALUES), pd.DataFrame
        )


def test_the_multiprocessing_backend():
    with parallel_config(backend="multiprocessing"):
        found = AutoKernelRegressor(n_jobs=2).fit(VALUES, Y).predict(VALUES)
    assert_allclose(
        found, AutoKernelRegressor().fit(VALUES, Y).predict(VALUES)
    )


def test_two_panels_on_axes_that_are_in_no_grid():
    ax = Figure().add_axes((0.1, 0.2, 0.5, 0.6))
    display = DiagnosticsDisplay.from_estimator(fitted(VALUES), ax=ax)
    assert display.axes_[-1].get_position().x1 == pytest.approx(0.6)
