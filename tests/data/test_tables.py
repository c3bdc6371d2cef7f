"""The one rule that tells curves from covariates in a table."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from skfda import FDataGrid
from sklearn.base import clone
from sklearn.datasets import load_wine
from sklearn.model_selection import cross_val_score

from skfda_bandwidth import (
    NadarayaWatsonClassifier,
    NadarayaWatsonRegressor,
    pack_curves,
)
from skfda_bandwidth.metrics import L2Distance, WeightedSumDistance
from tests.registry import ESTIMATORS
from tests.samples import mixed_frame, simulate

X, Y = simulate(40, uneven=True)
VALUES = X.data_matrix[..., 0]
GRID = 980 + np.random.default_rng(0).integers(1, 5, 25).cumsum()
DAYS = pd.Timestamp("2019-12-20") + pd.to_timedelta(GRID - GRID[0], unit="D")
TIMES = pd.Timestamp("2020-01-01") + pd.to_timedelta(GRID - 900, unit="min")
TABLE = pd.DataFrame(VALUES, columns=[f"X{t}" for t in GRID])


def predictions(X, new=None, y=Y):
    return (
        NadarayaWatsonRegressor().fit(X, y).predict(X if new is None else new)
    )


EXPECTED = predictions(FDataGrid(VALUES, GRID))


@pytest.mark.parametrize(
    "labels",
    [
        *(
            [form.format(t) for t in GRID]
            for form in (
                "X{}",
                "NIR.{} nm",
                "wl-{}",
                "{} cm-1",
                "CO2_{}",
                "{},5",
            )
        ),
        [f"t={t / 10 - 100:.1f}" for t in GRID],
        pd.MultiIndex.from_product([["absorbance"], GRID]),
        DAYS,
        DAYS.date,
        DAYS.to_period("D"),
        DAYS.tz_localize("Europe/Madrid"),
        DAYS - DAYS[0],
        *(
            DAYS.strftime(form)
            for form in (
                "%Y-%m-%d",
                "%Y%m%d",
                "%d/%m/%Y",
                "%m/%d/%y",
                "X%Y.%m.%d",
            )
        ),
        TIMES.time,
        TIMES.strftime("%H:%M"),
    ],
)
def test_labels_are_the_grid_in_any_order(labels):
    table = TABLE.set_axis(labels, axis=1)
    shuffled = table.sample(frac=1, axis=1, random_state=0)
    assert_allclose(predictions(shuffled, table), EXPECTED)


def test_a_day_and_a_month_in_doubt():
    labels = [f"{a:02}/{b:02}/2020" for a in (1, 2, 3) for b in (1, 2, 3)]
    with pytest.raises(ValueError, match="dayfirst"):
        predictions(pd.DataFrame(VALUES[:, :9], columns=labels))


def test_labels_with_units_meet_a_grid():
    curves = FDataGrid(VALUES, GRID)
    assert_allclose(predictions(curves, TABLE.iloc[:, ::-1]), EXPECTED)
    counted = TABLE.set_axis([f"wl{j}" for j in range(1, 26)], axis=1)
    assert_allclose(predictions(curves, counted.sort_index(axis=1)), EXPECTED)


@pytest.mark.parametrize(
    "others", [["CO2"], ["y1"], [f"pc_{j}" for j in range(1, 23)]]
)
@pytest.mark.parametrize("metric", [None, L2Distance()])
def test_a_run_beside_other_columns_is_refused(others, metric):
    table = TABLE.assign(**dict.fromkeys(others, Y))
    with pytest.raises(ValueError, match=f"{others[0]}.*pack_curves"):
        NadarayaWatsonRegressor(metric=metric).fit(table, Y)


def test_packing_keeps_real_covariates():
    dose = np.random.default_rng(0).normal(size=40)
    table = TABLE.assign(dose1=dose, dose2=dose**2)
    frame = pd.DataFrame(
        {"X#": FDataGrid(VALUES, GRID), "dose1": dose, "dose2": dose**2}
    )
    assert_allclose(predictions(pack_curves(table), frame), predictions(frame))


@pytest.mark.parametrize(
    "labels",
    [
        ["dose1", "dose2", "age"],
        ["dose1", "dose2"],
        list("abcdefghijklmnopqrstuvwxy"),
    ],
)
def test_a_table_without_a_run_holds_covariates(labels):
    table = pd.DataFrame(VALUES[:, : len(labels)], columns=labels)
    model = NadarayaWatsonRegressor().fit(table, Y)
    assert list(model.metric_.weights_.index) == labels
    model.set_params(metric=L2Distance()).fit(table, Y)
    assert_allclose(model.predict(table), predictions(table.to_numpy()))


def test_wine():
    X, y = load_wine(return_X_y=True, as_frame=True)
    assert cross_val_score(NadarayaWatsonClassifier(), X, y).mean() > 0.9


@pytest.mark.parametrize(
    "convert",
    [pl.from_pandas, pa.Table.from_pandas, lambda t: pl.from_pandas(t).lazy()],
)
def test_other_libraries(convert):
    assert_allclose(
        predictions(convert(TABLE), convert(TABLE.iloc[:, ::-1])), EXPECTED
    )
    frame, y = mixed_frame(40)
    frame = frame.drop(columns="grade").assign(curve=VALUES.tolist())
    found = predictions(
        convert(frame), convert(frame.iloc[:, ::-1]), pl.Series(y)
    )
    assert_allclose(found, predictions(frame, y=y))


@pytest.mark.parametrize("index", [GRID, DAYS, DAYS.to_period("D"), None])
def test_a_series_in_each_cell(index):
    nested = pd.DataFrame({"dim_0": [pd.Series(x, index) for x in VALUES]})
    expected = predictions(VALUES) if index is None else EXPECTED
    assert_allclose(predictions(nested), expected)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("model", ESTIMATORS)
def test_spellings_and_new_categories(model):
    frame, y = mixed_frame(40)
    model = clone(model).fit(frame, y > 0.8)
    typed = frame.assign(
        group=frame["group"].str.upper(),
        grade=frame["grade"].astype(str) + " ",
    )
    assert_array_equal(model.predict(typed), model.predict(frame))
    with pytest.warns(UserWarning, match="'group'.* category 'c'") as caught:
        model.predict(frame.assign(group="c"))
    assert sum("category" in str(w.message) for w in caught) == 1


def test_spellings_that_training_tells_apart_stay_apart():
    frame = pd.DataFrame({"gene": ["Aa", "aa"] * 10})
    y = np.arange(20) % 2
    assert_allclose(predictions(frame, y=y), y)


@pytest.mark.parametrize("weights", [None, [1, 20]])
def test_a_rare_flag_survives_the_subsample(weights, monkeypatch):
    monkeypatch.setattr(
        "skfda_bandwidth.metrics.mixed._weighted_sum._LEARNING_CURVES", 300
    )
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.random(3000), "flag": np.arange(3000) < 5})
    y = frame["x"] + 20 * frame["flag"] + rng.normal(0, 0.1, 3000)
    metric = WeightedSumDistance(weights=weights)
    model = NadarayaWatsonRegressor(metric=metric).fit(frame, y)
    assert model.metric_.scales_["flag"] == pytest.approx(10 / 3000, rel=0.01)
    assert_allclose(model.predict(frame[:5]), y[:5], atol=2)
