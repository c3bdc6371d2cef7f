"""Curves with gaps, a few visits, and long tables."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from skfda import FDataGrid
from skfda.representation.irregular import FDataIrregular
from sklearn.base import clone
from sklearn.model_selection import cross_val_score

from examples.benchmarks.gaps import sparse_scores, subjects
from skfda_bandwidth import (
    CurveCompleter,
    KernelRidgeRegressor,
    SelectorSmoother,
    curves_from_long,
)
from skfda_bandwidth._numerics.banded import (
    banded_solver,
    bands_among,
    lower_bands,
)
from skfda_bandwidth._numerics.missing_points import (
    CompletionErrors,
    CompletionModel,
)
from skfda_bandwidth._numerics.sparse_visits import VisitModel
from tests.registry import ESTIMATORS
from tests.samples import simulate

CURVES, Y = simulate(80)
T, WHOLE = CURVES.grid_points[0], CURVES.data_matrix[..., 0]
IS_GAP = np.random.default_rng(0).random(WHOLE.shape) < 0.15
GAPPED = np.where(IS_GAP, np.nan, WHOLE)


def rows_of(table):
    return [row.dropna() for _, row in table.iterrows()]


def irregular(values):
    seen = ~np.isnan(values)
    starts = np.r_[0, seen.sum(axis=1).cumsum()[:-1]]
    return FDataIrregular(
        starts, np.tile(T, (len(seen), 1))[seen], values[seen]
    )


FORMS = {
    "grid": lambda v: FDataGrid(v, T),
    "mask": lambda v: np.ma.masked_equal(np.nan_to_num(v, nan=-1), -1),
    "masked rows": lambda v: list(
        np.ma.masked_equal(np.nan_to_num(v, nan=-1), -1)
    ),
    "table": lambda v: pd.DataFrame(v, columns=T).astype("Float64"),
    "descending table": lambda v: pd.DataFrame(v, columns=T).iloc[:, ::-1],
    "dropped": lambda v: rows_of(pd.DataFrame(v, columns=T)),
    "dropped counts": lambda v: rows_of(pd.DataFrame(v)),
    "dropped labels": lambda v: rows_of(pd.DataFrame(v).add_prefix("day")),
    "irregular": irregular,
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("training", [WHOLE, GAPPED], ids=["whole", "gapped"])
def test_all_forms_of_a_gap_agree(form, training):
    make = FORMS[form]
    expected = (
        KernelRidgeRegressor().fit(training[:60], Y[:60]).predict(GAPPED[60:])
    )
    model = KernelRidgeRegressor().fit(make(training[:60]), Y[:60])
    if form == "dropped counts" and training is WHOLE:  # Those carry no grid.
        model.fit(pd.DataFrame(WHOLE[:60]), Y[:60])
    assert_allclose(model.predict(make(GAPPED[60:])), expected, atol=1e-6)
    for row in 60, 61:
        alone = model.predict(make(GAPPED[[row]]))
        assert_allclose(alone, expected[row - 60], atol=1e-6)


@pytest.mark.parametrize("model", ESTIMATORS)
def test_a_few_gaps_cost_little(model):
    scores = [
        cross_val_score(model, X, (Y > 0.3) * 1, cv=2) for X in (WHOLE, GAPPED)
    ]
    assert scores[1].mean() > scores[0].mean() - 0.1


def test_a_gap_gets_its_conditional_expectation():
    model, centered = (
        CompletionModel.fit(WHOLE[:60]),
        WHOLE[:60] - WHOLE[:60].mean(0),
    )
    prior = model.roughness.toarray() + 1e-8 * np.eye(25)
    covariance = centered.T @ centered
    covariance += model.prior.penalty * np.linalg.inv(prior)
    for curve, gap in zip(GAPPED[60:], IS_GAP[60:], strict=True):
        pull = np.linalg.solve(
            covariance[~gap][:, ~gap], (curve - model.mean)[~gap]
        )
        expected = model.mean[gap] + covariance[gap][:, ~gap] @ pull
        found = model.complete(curve[np.newaxis])[0]
        assert_allclose(found[gap], expected, atol=1e-5)
        assert_array_equal(found[~gap], curve[~gap])


def test_a_training_curve_has_no_say_in_its_own_gap():
    model = CompletionModel.fit(WHOLE)
    found = model.refill(WHOLE, IS_GAP, np.arange(80))
    assert 0.005 < (found - WHOLE)[IS_GAP].std() < 0.02  # The noise is 0.01.


@pytest.mark.parametrize("size", [1, 2, 3, 4, 40])
def test_the_banded_solver_is_the_dense_one(size):
    rng = np.random.default_rng(0)
    root = np.diff(np.eye(60), 2, axis=0)
    at = np.sort(rng.choice(size + size // 2, size, replace=False))
    whole = root.T @ root + np.eye(60)
    banded = whole[np.ix_(at, at)]
    bands = bands_among(lower_bands(sparse.csr_array(whole)), at)
    loadings = rng.normal(0, 0.05, (3, size))
    right = rng.normal(size=(size, 2))
    assert_allclose(
        banded_solver(bands, loadings)(right),
        np.linalg.solve(banded - loadings.T @ loadings, right),
    )


def test_the_errors_of_a_gap_are_those_of_refitting_without_each_group():
    model = CompletionModel.fit(WHOLE[:20])
    groups = np.arange(20) // 3
    gap = abs(T - 0.5) < 0.2
    found = CompletionErrors(model, WHOLE[:20], np.arange(20), groups)(
        np.flatnonzero(gap)
    )
    prior = np.linalg.inv(model.roughness.toarray() + 1e-8 * np.eye(25))
    for group in range(7):
        others = WHOLE[:20][groups != group]
        centered = others - others.mean(axis=0)
        covariance = centered.T @ centered + model.prior.penalty * prior
        own = WHOLE[:20][groups == group] - others.mean(axis=0)
        slopes = np.linalg.solve(
            covariance[~gap][:, ~gap], covariance[~gap][:, gap]
        )
        expected = own[:, gap] - own[:, ~gap] @ slopes
        assert_allclose(found[groups == group], expected, atol=1e-5)


def test_visits_recover_straight_lines():
    rng, grid = np.random.default_rng(0), np.linspace(0, 1, 9)
    lines, times = rng.normal(size=(200, 2)), list(rng.random((200, 3)))
    values = [
        a + b * t + rng.normal(0, 0.01, 3)
        for (a, b), t in zip(lines, times, strict=True)
    ]
    found, unseen = VisitModel.fit(times, values, grid).complete(times, values)
    assert np.median(np.abs(found - lines @ [grid**0, grid])) < 0.02
    assert np.median(unseen) < 0.01


@pytest.mark.parametrize("visits", [(1, 5), (4, 10)])
def test_sparse_subjects_come_near_the_oracle(visits):
    scores = sparse_scores(*visits, 7, KernelRidgeRegressor())
    assert scores["R2"] > scores["of the oracle"] - 0.06
    assert scores["coverage, fewest"] > 0.85
    assert scores["width, fewest"] > 1.2 * scores["width, most"]


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_intervals_own_up_to_a_curve_that_was_hardly_seen():
    X, y = simulate(400)
    values = X.data_matrix[..., 0]
    model = KernelRidgeRegressor().fit(values[:100], y[:100])
    low, high = model.predict_interval(
        np.where(np.arange(25) == 3, values[100:], np.nan)
    ).T
    assert np.mean((low <= y[100:]) & (y[100:] <= high)) > 0.85


def test_gaps_in_a_mixed_frame_a_response_and_a_smoother():
    frame = pd.DataFrame({"curve": FDataGrid(GAPPED, T), "dose": Y})
    assert KernelRidgeRegressor().fit(frame, 2 * Y).score(frame, 2 * Y) > 0.95
    model = KernelRidgeRegressor().fit(WHOLE, FDataGrid(GAPPED, T))
    assert model.score(WHOLE, CURVES) > 0.99
    assert_allclose(
        SelectorSmoother().fit_transform(GAPPED),
        SelectorSmoother().fit_transform(WHOLE),
        atol=0.05,
    )


def test_the_completer_is_the_estimators_own_step():
    completer = CurveCompleter()
    known = completer.fit_transform(GAPPED[:60])
    apart = KernelRidgeRegressor().fit(known, Y[:60])
    assert_allclose(
        apart.predict(completer.transform(GAPPED[60:])),
        clone(apart).fit(GAPPED[:60], Y[:60]).predict(GAPPED[60:]),
    )


@pytest.mark.parametrize("clock", ["numbers", "dates", "durations"])
def test_a_long_table_in_any_order(clock):
    X, y, _ = subjects(60, 2, 6, np.random.default_rng(0))
    ids = [f"s{i:02}" for i in range(60)]
    table = pd.concat(X, keys=ids, names=["who", "t"]).reset_index(name="v")
    twice = pd.concat([table.assign(v=table["v"] + d) for d in (-1, 1)])
    if clock != "numbers":
        twice["t"] = pd.to_timedelta(twice["t"], "D")
        if clock == "dates":
            twice["t"] += pd.Timestamp("2020-05-01")
    curves = curves_from_long(
        twice.sample(frac=1, random_state=0), id="who", time="t", values="v"
    )
    model = KernelRidgeRegressor().fit(curves, pd.Series(y, ids).sort_values())
    expected = KernelRidgeRegressor().fit(X, y).predict(X)
    assert_allclose(model.predict(curves), expected, atol=1e-4)
    assert list(model.diagnose().index) == ids
    with pytest.raises(ValueError, match="lacks 's59'"):
        model.fit(curves, pd.Series(y, ids)[:-1])


def test_a_long_table_with_channels_that_were_measured_apart():
    table = pd.DataFrame(
        {"id": [1, 1, 2, 2], "t": [5, 3, 7, 8], "a": [1, None, 3, 4], "b": 0}
    )
    curves = curves_from_long(
        table, id="id", time="t", values=["a", "b"], since_first=True
    )
    assert_array_equal(curves[1].reset_index(), [[0, np.nan, 0], [2, 1, 0]])
    found = CurveCompleter().fit_transform(curves)
    assert_array_equal(found.data_matrix[0], [[1, 0]] * 3)
    assert (found.sample_names, found.coordinate_names) == ((1, 2), ("a", "b"))
    with pytest.raises(ValueError, match="ids 1 have no value"):
        curves_from_long(table[1:], id="id", time="t", values="a")


def spoilt(values, fault):
    """Return the curves, with a fault in the first two."""
    values = values.copy()
    if fault == "code":
        values[:2, 12] = -9999
    elif fault == "zeros":
        values[:2] = 0
    else:  # These two resemble each other.
        values[:2, 12] = -9999, -9000
    return values


def with_hole(values):
    return np.where(abs(T - 0.5) < 0.1, np.nan, values)


@pytest.mark.parametrize("training", [WHOLE, GAPPED], ids=["whole", "gapped"])
@pytest.mark.parametrize("fault", ["code", "zeros"])
def test_wild_curves_have_no_say_in_the_gaps_of_others(training, fault):
    training = training[:60] + 1000
    new = with_hole(WHOLE[60:] + 1000)
    found = CurveCompleter()
    own = found.fit_transform(spoilt(training, fault))[2:]
    expected = CurveCompleter()
    for a, b in [
        (own, expected.fit_transform(training[2:])),
        (found.transform(new), expected.transform(new)),
    ]:
        assert_allclose(a.data_matrix, b.data_matrix, rtol=0, atol=1e-8)


@pytest.mark.filterwarnings("ignore::skfda_bandwidth.GrossErrorWarning")
@pytest.mark.parametrize(
    ("fault", "weight"), [("code", 1), ("code", 0), ("alike", 0)]
)
def test_wild_curves_that_are_set_aside_move_no_interval(fault, weight):
    weights = np.where(np.arange(60) < 2, weight, 1)
    found = KernelRidgeRegressor(drop_gross_errors=True)
    found.fit(spoilt(WHOLE[:60], fault), Y[:60], weights)
    expected = KernelRidgeRegressor().fit(WHOLE[2:60], Y[2:60])
    new = with_hole(WHOLE[60:])
    assert_allclose(
        found.predict_interval(new), expected.predict_interval(new), atol=1e-6
    )


def test_rare_peaks_among_blanks_still_complete_one_another():
    rng = np.random.default_rng(0)
    peak = np.exp(-(((T - 0.5) / 0.15) ** 2))
    values = rng.normal(0, 0.01, (60, len(T)))
    values[:4] += np.outer([10, 12, 15, 20], peak)
    found = CompletionModel.fit(values).complete(
        with_hole(14 * peak)[np.newaxis]
    )
    assert_allclose(found[0], 14 * peak, atol=0.1)


def test_a_wild_visit_has_no_say_in_the_law_of_the_subjects():
    times = [T[i % 5 :: 5] for i in range(60)]
    values = [WHOLE[i, i % 5 :: 5].copy() for i in range(60)]
    values[0][2] = -9999
    found = VisitModel.fit(times, values, T)
    expected = VisitModel.fit(times[1:], values[1:], T)
    assert_allclose(found.law.covariance, expected.law.covariance)


def test_an_absent_curve_is_the_mean_of_the_sound_ones():
    values = spoilt(WHOLE, "code")
    frame = pd.DataFrame({"curve": FDataGrid(values, T), "dose": Y})
    model = KernelRidgeRegressor().fit(frame, Y, np.arange(80) >= 2)
    found = model.conform(pd.DataFrame({"curve": [None], "dose": [0.0]}))
    assert_allclose(
        found["curve"].array.data_matrix[0, :, 0], WHOLE[2:].mean(axis=0)
    )


def test_a_run_that_all_loggers_share_keeps_its_points():
    run = np.arange(40.0)
    starts = np.random.default_rng(0).uniform(500, 900, 30)
    times = [np.append(run, start + run) for start in starts]
    X = [pd.Series(i + np.sin(t / 3), t) for i, t in enumerate(times)]
    curves = KernelRidgeRegressor().fit(X, np.arange(30.0)).X_fit_
    assert_allclose(curves.grid_points[0][:40], run)
    assert_allclose(curves.data_matrix[0, :40, 0], np.sin(run / 3))
