"""A long table gives the clean result, or an error that names the cause."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from skfda import FDataGrid
from skfda.ml.classification import KNeighborsClassifier
from skfda.ml.regression import KernelRegression
from skfda.preprocessing.smoothing import KernelSmoother
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

from skfda_bandwidth import (
    BandwidthSearch,
    CurveCompleter,
    KernelRidgeRegressor,
    NadarayaWatsonClassifier,
    NadarayaWatsonRegressor,
    SelectorSmoother,
    curves_from_long,
    validate,
)

N, GRID = 30, np.arange(8.0)
RNG = np.random.default_rng(0)
Y = pd.Series(RNG.uniform(1, 3, N))
VALUES = np.outer(Y, 2 + np.sin(GRID)) + RNG.normal(0, 0.05, (N, 8))
LONG = pd.DataFrame(
    {"id": np.arange(N).repeat(8), "t": np.tile(GRID, N), "v": VALUES.ravel()}
)
SHUFFLED = Y.sample(frac=1, random_state=0)
STACKED = pd.concat(
    [LONG.assign(marker="a"), LONG.assign(marker="b", v=LONG["v"] + 100)]
)


def read(table, **options):
    options = {"id": "id", "time": "t", "values": "v", **options}
    return curves_from_long(table, **options)


def fitted(X, y, **options):
    return NadarayaWatsonRegressor().fit(X, y, **options)


def observed(X, y):
    return fitted(X, y).diagnose()["observed"]


X = read(LONG)


@pytest.mark.parametrize(
    "table",
    [LONG, LONG.sample(frac=1, random_state=0), LONG[LONG["t"] < 2]],
    ids=["in order", "shuffled", "filtered"],
)
def test_a_column_of_the_long_table_is_refused(table):
    with pytest.raises(ValueError, match="column of the long table"):
        fitted(read(table), table["id"].map(Y))


@pytest.mark.parametrize(
    "rows",
    [LONG["t"] == 0, LONG["t"] == 7, LONG["t"] < 4],
    ids=["first visits", "last visits", "half"],
)
def test_some_rows_of_such_a_column_are_refused(rows):
    with pytest.raises(ValueError, match=r"long table|must hold each id"):
        fitted(X, LONG["id"].map(Y)[rows])


def test_such_a_column_is_refused_for_some_of_the_curves():
    with pytest.raises(ValueError, match="column of the long table"):
        fitted(X.iloc[:12], LONG["id"].map(Y))


@pytest.mark.parametrize("name", ["id", None])
def test_such_a_column_is_taken_under_the_ids(name):
    y = LONG["id"].map(Y).set_axis(LONG["id"]).rename_axis(name)
    assert_allclose(observed(X, y), Y)
    y.iloc[9] += 1
    with pytest.raises(ValueError, match="repeats 1, with different values"):
        fitted(X, y)


def test_a_sheet_may_have_more_ids_than_the_curves():
    assert_allclose(observed(X.iloc[:12], SHUFFLED), Y[:12])
    assert_allclose(observed(read(LONG[LONG["id"] < 20]), SHUFFLED), Y[:20])
    few = read(LONG[LONG["id"] < 3])
    assert_allclose(observed(few, SHUFFLED.rename_axis("id")), Y[:3])


SPELLINGS = [str, float, "{} ".format, "{:03}".format, "{}.0".format]


@pytest.mark.parametrize("spell", SPELLINGS)
def test_ids_are_matched_whatever_their_type_and_spaces(spell):
    assert_allclose(observed(X, SHUFFLED.rename(spell)), Y)
    spelt = read(LONG.assign(id=LONG["id"].map(spell)))
    found = observed(spelt, SHUFFLED)
    assert_allclose(found[[spell(i) for i in range(N)]], Y)


@pytest.mark.parametrize("spell", SPELLINGS)
def test_such_ids_show_another_order_beside_a_wide_table(spell):
    wide = pd.DataFrame(VALUES)
    assert_allclose(observed(wide, Y.rename(spell)), Y)
    with pytest.raises(ValueError, match="in another order"):
        fitted(wide, SHUFFLED.rename(spell))


def test_columns_without_an_index_go_by_position():
    wide, y = pd.DataFrame(VALUES).loc[SHUFFLED.index], SHUFFLED.to_numpy()
    pairs = np.arange(N) // 2
    for curves in wide, wide.to_numpy():
        model = fitted(
            curves,
            pl.Series(y),
            sample_weight=SHUFFLED,
            groups=pl.DataFrame({"pair": pairs}),
        )
        assert_allclose(model.diagnose()["observed"], y)
        assert_array_equal(model.groups_, pairs)


def test_an_absent_id_is_named_without_the_advice_to_go_by_position():
    with pytest.raises(ValueError, match="lacks 7;") as caught:
        fitted(X, SHUFFLED.drop(7))
    assert "to_numpy" not in str(caught.value)


def test_two_spellings_of_one_id_in_the_table_are_refused():
    ids = LONG["id"].astype(str)
    with pytest.raises(ValueError, match="'0', '0 ', which differ only"):
        read(LONG.assign(id=ids.mask(ids.index == 3, "0 ")))
    padded = read(LONG.assign(id=ids.replace("8", "007")))
    y = SHUFFLED.rename(str).rename({"8": "007"})
    assert_allclose(observed(padded, y)[["7", "007"]], Y[[7, 8]])
    with pytest.raises(ValueError, match="must hold each id"):
        fitted(padded, SHUFFLED)


@pytest.mark.parametrize(
    "step",
    [CurveCompleter(), SelectorSmoother(), BandwidthSearch(KernelSmoother())],
)
def test_a_pipeline_does_not_lose_the_ids(step):
    model = make_pipeline(clone(step), NadarayaWatsonRegressor())
    with pytest.raises(ValueError, match="in another order"):
        model.fit(X, SHUFFLED)
    assert model.fit(X, Y).score(X, Y) > 0.95
    with pytest.raises(ValueError, match="in another order"):
        model.score(X, SHUFFLED)


def test_curves_as_responses_are_matched_by_id():
    y = read(LONG.assign(v=-LONG["v"]))
    assert_allclose(
        fitted(X, y.iloc[::-1]).predict(X).data_matrix,
        fitted(X, y).predict(X).data_matrix,
    )


def test_named_response_curves_show_another_order():
    y = FDataGrid(VALUES, GRID, sample_names=list(X.index))
    assert fitted(X, y).score(X, y) > 0.95
    with pytest.raises(
        ValueError, match=r"sample_names of y .* another order"
    ):
        fitted(X, y[::-1])


def test_paired_standards_are_matched_by_id():
    model, new = fitted(X, Y), read(LONG.assign(v=LONG["v"] + 1))
    clean, found = (
        model.adapt(new.iloc[:10], paired_with=old).predict(new)
        for old in (X.iloc[:10], X.iloc[9::-1])
    )
    assert_allclose(found, clean)


def test_held_out_rows_take_groups_by_position_if_they_have_no_ids():
    groups = (SHUFFLED > 2).astype(int) + np.arange(N) // 10 * 2
    model = fitted(VALUES, Y.to_numpy())
    assert validate(model, groups=groups).scores.equals(
        validate(model, groups=groups.to_numpy()).scores
    )


@pytest.mark.parametrize(
    "table",
    [
        STACKED,
        STACKED.assign(marker=(STACKED["marker"] == "b") * 1),
        STACKED.assign(marker=(STACKED["marker"] == "b") * 1.0),
        STACKED.assign(t=STACKED["t"] + (STACKED["marker"] == "b") / 2),
    ],
    ids=["text", "integers", "floats", "at other times"],
)
def test_stacked_variables_are_refused(table):
    with pytest.raises(ValueError, match="Pass variable='marker'"):
        read(table)
    assert read(table, variable="marker")[0].shape[1] == 2


def test_replicates_are_averaged():
    noise = np.random.default_rng(1).normal(0, 0.1, len(LONG))
    scans = [
        LONG.assign(scan=i, v=LONG["v"] + i * noise, site=LONG["id"] % 3)
        for i in (-1, 1)
    ]
    assert_allclose(np.stack(read(pd.concat(scans))), VALUES)


def test_replicates_are_averaged_even_if_noisy():
    noise = np.random.default_rng(1).normal(0, 1, (2, len(LONG)))
    scans = [LONG.assign(scan=i, v=LONG["v"] + noise[i]) for i in (0, 1)]
    assert_allclose(
        np.stack(read(pd.concat(scans))),
        VALUES + noise.mean(axis=0).reshape(N, -1),
    )


@pytest.mark.parametrize(
    ("level", "step"),
    [(LONG["t"] > 3, 100), (LONG["id"] % 2, 100), (LONG["t"] % 2, 5)],
    ids=["phase", "arm", "day and night"],
)
def test_other_columns_that_explain_the_values_are_no_variables(level, step):
    table = LONG.assign(level=level.astype(str), v=LONG["v"] + step * level)
    assert_allclose(np.concatenate(read(table)), table["v"])


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame])
def test_variable_gives_what_a_column_for_each_does(library):
    table = library(STACKED.sample(frac=1, random_state=0).to_dict("list"))
    found = read(table, variable="marker")
    assert list(found[4]) == ["a", "b"]
    assert_allclose(np.stack(found), np.stack([VALUES, VALUES + 100], -1))
    with pytest.raises(ValueError, match="a single column"):
        read(table, variable="marker", values=["v"])


def test_several_columns_may_name_a_curve():
    table = LONG.assign(site=LONG["id"] // 10, id=LONG["id"] % 10)
    curves = read(table, id=["site", "id"])
    assert_allclose(curves[1, 2], VALUES[12])
    y = Y.set_axis(curves.index).sample(frac=1, random_state=0)
    for sheet in y, y.swaplevel(), y.rename(str):
        assert_allclose(observed(curves, sheet), Y)
    with pytest.raises(ValueError, match=r"Index y by \['site', 'id'\]"):
        fitted(curves, Y)


def test_ids_that_recur_at_each_site_are_refused_with_that_cause():
    table = LONG.assign(site=LONG["id"] // 10, id=LONG["id"] % 10)
    with pytest.raises(ValueError, match=r"'site'.*add it to id"):
        read(table.assign(v=table["v"] + 10 * table["site"]))


HOURS = pd.to_timedelta(24 * LONG["id"] + 3 * LONG["t"], unit="h")


@pytest.mark.parametrize(
    "times", [pd.Timestamp("2026-03-01") + HOURS, HOURS.dt.total_seconds()]
)
def test_curves_that_hardly_overlap_are_refused(times):
    table = LONG.assign(t=times)
    with pytest.raises(ValueError, match=r"hardly overlap.*since_first"):
        read(table)
    curves = read(table, since_first=True)
    assert_allclose(fitted(curves, Y).predict(curves), fitted(X, Y).predict(X))


@pytest.mark.parametrize(
    "times",
    [
        pd.Timestamp("2026-03-01")
        + pd.to_timedelta(30 * LONG["t"] + LONG["id"], unit="D"),
        LONG["t"] + 2 * LONG["id"],
    ],
    ids=["one season", "cohorts of several ages"],
)
def test_curves_that_start_at_other_times_are_taken(times):
    assert_allclose(np.stack(read(LONG.assign(t=times))), VALUES)


@pytest.mark.parametrize("share", [1, 0.4], ids=["regular", "sparse"])
def test_a_marker_that_a_subject_lacks_is_a_gap(share):
    table = STACKED.groupby(["id", "marker"]).sample(
        frac=share, random_state=0
    )
    table = table[(table["id"] != 3) | (table["marker"] == "a")]
    curves = read(table, variable="marker")
    model = fitted(curves, SHUFFLED)
    values = model.X_fit_.data_matrix
    assert_allclose(values[3, :, 1], values[..., 1].mean(axis=0), atol=0.3)
    assert model.score(curves, Y) > 0.8
    alone = read(table[table["id"] == 3], variable="marker")
    assert_allclose(model.predict(alone), model.predict(curves)[3])


@pytest.mark.parametrize(
    "join",
    [
        lambda X, sheet: sheet.join(X),
        lambda X, sheet: pd.concat([X, sheet], axis=1),
        lambda X, sheet: X.to_frame().assign(age=sheet["age"]),
        lambda X, sheet: X.reset_index().merge(sheet, on="id").set_index("id"),
    ],
)
def test_a_frame_of_visits_and_covariates_keeps_its_ids(join):
    sheet = pd.DataFrame({"age": 20.0 + Y.index % 7}).rename_axis("id")
    frame = join(X, sheet.iloc[::-1])
    found = observed(frame, SHUFFLED)
    assert_array_equal(found.index, frame.index)
    assert_allclose(found, Y[frame.index])


def test_a_subject_without_visits_is_a_gap_in_such_a_frame():
    frame = pd.DataFrame({"age": 20.0 + Y.index % 7}).join(X.drop(0))
    model = fitted(frame, SHUFFLED)
    assert_allclose(model.diagnose()["observed"], Y)
    assert_allclose(
        model.X_fit_["curve"].array.data_matrix[0, :, 0], VALUES[1:].mean(0)
    )
    assert_allclose(model.predict(frame[:1]), model.predict(frame)[0])


@pytest.mark.parametrize(
    "model", [NadarayaWatsonRegressor(), BandwidthSearch(KernelRegression())]
)
def test_score_matches_targets_by_name(model):
    y = pd.DataFrame({"fat": Y, "water": 70 - 3 * Y})
    model = clone(model).fit(X, y)
    clean = model.score(X, y.to_numpy())
    assert clean > 0.95
    assert model.score(X, y.iloc[::-1, ::-1]) == clean
    assert model.score(X, y.assign(site="a")) == clean
    with pytest.raises(ValueError, match=r"targets \['fat', 'water'\]"):
        model.score(X, y.rename(columns={"fat": "Fat"}))


@pytest.mark.parametrize(
    "model",
    [NadarayaWatsonClassifier(), BandwidthSearch(KNeighborsClassifier())],
)
@pytest.mark.parametrize(
    "dtype", [bool, object, "boolean", "Int64", "string", "category", float]
)
def test_score_takes_the_labels_that_fit_takes(model, dtype):
    y = (SHUFFLED > 2).astype(dtype)
    model = clone(model).fit(X, y)
    hits = model.predict(X) == np.array(y.sort_index().tolist())
    assert model.score(X, y) == pytest.approx(hits.mean())
    assert hits.mean() > 0.9


def test_score_refuses_labels_of_another_kind():
    model = NadarayaWatsonClassifier().fit(X, (Y > 2) * 1)
    with pytest.raises(ValueError, match="Code y as in fit"):
        model.score(X, ((Y > 2) * 1).astype(str))


@pytest.mark.parametrize("seed", range(3))
def test_sparse_curves_do_not_depend_on_the_unit_of_time(seed):
    rng = np.random.default_rng(seed)
    ids, t = np.arange(N).repeat(4), rng.random(4 * N)
    v = Y.to_numpy()[ids] * (2 + np.sin(5 * t)) + rng.normal(0, 0.1, 4 * N)
    found = []
    for times in t, 365 * t, 2000 + t:
        curves = read(pd.DataFrame({"id": ids, "t": times, "v": v}))
        model = KernelRidgeRegressor().fit(curves.iloc[:24], Y)
        found.append(model.predict(curves.iloc[24:]))
    assert_allclose(found[1:], [found[0]] * 2, atol=1e-5)
