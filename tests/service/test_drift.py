"""drift_test finds what has moved, and nothing that changes no prediction."""

import copy
import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.signal import lfilter
from skfda import FDataGrid
from skfda.representation.basis import BSplineBasis

import skfda_bandwidth as sb
from skfda_bandwidth._numerics.two_means import compare_means
from skfda_bandwidth.datasets import load_tecator
from skfda_bandwidth.metrics import (
    DerivativeDistance,
    DTWDistance,
    FPLSDistance,
)
from tests.archive.cases import VERSION_1, recipe
from tests.samples import mixed_frame, real_data, simulate

CURVES, TARGET = simulate(120)
X, Y, NEW = CURVES[:100], TARGET[:100], CURVES[100:]
GRID = CURVES.grid_points[0]
BUMP = 0.3 * (np.arange(len(GRID)) == 9)
RIDGE = sb.KernelRidgeRegressor().fit(X, Y)
SECOND = DerivativeDistance(order=2)


def plus(curves, values):
    return curves + FDataGrid(values, GRID)


def with_gaps(curves, rng, share=0.3):
    values = curves.data_matrix
    is_lost = rng.random(values.shape).argsort(axis=1) < share * len(values[0])
    return curves.copy(data_matrix=np.where(is_lost, np.nan, values))


def pvalue(model, batch, **options):
    return sb.drift_test(model, batch, n_resamples=199, **options).pvalue


def compared(old, new):
    return compare_means(
        old,
        old[:0],
        new,
        gap=0,
        least_alpha=0,
        n_resamples=99,
        generator=np.random.RandomState(0),
    )


@pytest.mark.parametrize(("n_new", "scale"), [(3, 1), (15, 4), (80, 0.2)])
def test_p_values_are_uniform_whatever_the_scatters(n_new, scale):
    rng = np.random.default_rng(0)
    found = [
        compared(rng.normal(size=(40, 12)), rng.normal(0, scale, (n_new, 12)))
        for _ in range(200)
    ]
    assert stats.kstest([m.pvalue for m in found], "uniform").pvalue > 0.01


def wandering(memory, rng, shape):
    """Return series of unit variance along the first axis."""
    shocks = rng.normal(0, np.sqrt(1 - memory**2), (100 + shape[0], shape[1]))
    return lfilter([1], [1, -memory], shocks, axis=0)[100:]


SERIES = {
    "autoregressive": partial(wandering, 0.8),
    "slow and own": lambda rng, shape: (
        wandering(0.9, rng, shape) + rng.normal(size=shape)
    ),
    "by day": lambda rng, shape: (
        rng.normal(size=shape)[np.arange(shape[0]) // 5]
        + rng.normal(size=shape)
    ),
    "one faint direction": lambda rng, shape: np.column_stack(
        [rng.normal(size=shape)[:, 1:], wandering(0.9, rng, shape)[:, 0] / 50]
    ),
}


@pytest.mark.parametrize("n_new", [20, 60])
@pytest.mark.parametrize("kind", SERIES)
def test_points_in_time_order_keep_the_level(kind, n_new):
    rng = np.random.default_rng(0)
    pvalues = [
        compared(*(SERIES[kind](rng, (n, 6)) for n in (200, n_new))).pvalue
        for _ in range(200)
    ]
    assert np.mean(np.array(pvalues) <= 0.05) <= 0.1


@pytest.mark.parametrize("n_training", [200, 2000])
def test_a_series_drifts_only_beyond_its_own_slow_changes(n_training):
    rng = np.random.default_rng(0)
    waves = np.cos(np.pi * np.outer(range(4), GRID))

    def series(n):
        values = SERIES["slow and own"](rng, (n, 4)) @ waves
        return FDataGrid(values + rng.normal(0, 0.02, values.shape), GRID)

    old = series(n_training)
    y = old.data_matrix[:, 0, 0] + rng.normal(0, 0.1, n_training)
    model = sb.NadarayaWatsonRegressor().fit(old, y)
    clean = [sb.drift_test(model, series(30)) for _ in range(12)]
    assert sum(result.pvalue <= 0.05 for result in clean) <= 2
    assert np.median([result.size for result in clean]) < 0.2
    assert pvalue(model, plus(series(30), BUMP)) < 0.05


def test_a_table_sorted_by_y_does_not_hide_a_move_in_y():
    scores = np.random.default_rng(0).normal(size=(220, 1))
    curves = FDataGrid(scores * np.ones(len(GRID)), GRID)
    order = scores[:200, 0].argsort()
    model = sb.NadarayaWatsonRegressor().fit(curves[order], scores[order, 0])
    assert pvalue(model, curves[200:] + 1) < 0.02


def test_the_size_is_in_units_of_the_95_percent_distance():
    old, new = np.random.default_rng(0).normal(size=(2, 2000, 3))
    limit = stats.chi(3).ppf(0.95)
    assert compared(old, new).size < 0.05
    moved = new + np.array([2 * limit, 0, 0])
    assert compared(old, moved).size == pytest.approx(2, rel=0.1)


def test_the_result_has_a_size_and_a_region_and_two_items():
    clean = sb.drift_test(RIDGE, NEW)
    assert clean.size < 0.3
    assert clean.region is None
    result = sb.drift_test(RIDGE, plus(NEW, BUMP))
    assert result.size > 1
    assert GRID[9] in result.region
    assert result.region.length < 0.1
    assert tuple(result) == (result.statistic, 0.001) == result[:2]
    assert f"size={result.size:.2f}, region=Interval(0.375" in str(result)
    for twin in pickle.loads(pickle.dumps(result)), copy.copy(result):
        assert (*twin, twin.size) == (*result, result.size)
        assert twin.region == result.region


def test_an_offset_counts_only_if_the_metric_sees_it():
    model = sb.KernelRidgeRegressor(metric=SECOND).fit(X, Y)
    assert pvalue(model, NEW + 1) == pytest.approx(pvalue(model, NEW))
    assert pvalue(RIDGE, NEW + 1) < 0.01


def test_how_spectra_were_recorded_is_no_drift():
    spectra, contents = load_tecator(return_X_y=True)
    rows = np.random.default_rng(0).permutation(len(spectra))
    old, new = spectra[rows[30:]], spectra[rows[:30]]
    model = sb.KernelRidgeRegressor(metric=SECOND)
    model.fit(old, contents[rows[30:], 0])
    values, grid = new.data_matrix[..., 0], new.grid_points[0]
    coarser = np.linspace(850, 1050, 61)
    batches = {
        "labels": pd.DataFrame(values, columns=grid.round(1)),
        "decimals": values.round(2),
        "float32": values.astype(np.float32),
        "grid": new.to_grid(coarser),
        "table": pd.DataFrame(new(coarser)[..., 0], columns=coarser),
        "basis": new.to_basis(BSplineBasis((850, 1050), n_basis=20)),
        "gaps": with_gaps(new, np.random.default_rng(0)),
    }
    assert [k for k, b in batches.items() if pvalue(model, b) <= 0.05] == []
    shifted = FDataGrid(new(coarser.clip(852) - 2), coarser)
    assert pvalue(model, shifted) < 0.01


@pytest.mark.parametrize(
    ("metric", "share"),
    [(FPLSDistance(n_components=3), 0), (SECOND, 0.3), (None, 0.8)],
)
def test_learnt_metrics_gaps_and_visits_in_training(metric, share):
    rng, found = np.random.default_rng(0), []
    for seed in range(8):
        curves, y = simulate(70, seed=seed)
        model = sb.KernelRidgeRegressor(metric=metric)
        model.fit(with_gaps(curves[:50], rng, share), y[:50])
        found.append(pvalue(model, curves[50:]))
    assert np.sort(found)[1] > 0.05
    assert pvalue(model, plus(curves[50:], 2 * np.sin(6 * GRID))) < 0.05


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (sb.KernelRidgeClassifier(), Y > 0),
        (sb.NadarayaWatsonRegressor(metric=DTWDistance()), Y),
        (sb.NadarayaWatsonRegressor(), X),
        (sb.AutoKernelRegressor(), Y),
        # Neither target was measured on a fair sample of the curves.
        (
            sb.KernelRidgeRegressor(),
            np.where(
                (X.data_matrix[:, 6] > 4) == [True, False], Y[:, None], np.nan
            ),
        ),
    ],
)
def test_each_kind_of_model(model, y):
    model.fit(X, y)
    assert pvalue(model, plus(NEW, 3 * BUMP)) < 0.01 < pvalue(model, NEW)


def test_whole_spectra_are_no_drift_from_completed_ones():
    spectra, contents = load_tecator(return_X_y=True)
    rng = np.random.default_rng(0)
    new, old = np.split(rng.permutation(len(spectra))[:150], [50])
    model = sb.KernelRidgeRegressor(metric=DerivativeDistance(n_knots=80))
    model.fit(with_gaps(spectra[old], rng, 0.5), contents[old, 0])
    assert pvalue(model, spectra[new]) > 0.05


def test_rows_without_weight_are_not_compared():
    values = X.data_matrix + 5 * (np.arange(100) % 2)[:, None, None]
    model = sb.KernelRidgeRegressor()
    model.fit(X.copy(data_matrix=values), Y, 1 - np.arange(100) % 2)
    assert pvalue(model, NEW) > 0.05


@pytest.mark.parametrize(
    "model",
    [sb.KernelRidgeRegressor(), sb.PartiallyLinearRegressor(linear=["dose"])],
)
def test_a_frame_names_the_column_that_moved(model):
    frame, y = mixed_frame(100)
    model.fit(frame[:80], y[:80])
    batch = frame[80:].reset_index(drop=True)
    assert (
        pvalue(model, batch.assign(group="a")) == pvalue(model, batch) > 0.05
    )
    curves = batch["curve"].array
    coarser = batch.assign(
        curve=pd.Series(curves.to_grid(np.linspace(0, 1, 14)))
    )
    assert pvalue(model, coarser) > 0.05
    moved = batch.assign(dose=batch["dose"] + 3)
    assert sb.drift_test(model, moved).region == "dose"
    moved = batch.assign(curve=pd.Series(plus(curves, BUMP)))
    label, span = sb.drift_test(model, moved).region
    assert label == "curve"
    assert GRID[9] in span


def test_scans_count_once():
    scans = NEW[np.arange(60) // 3]
    assert pvalue(RIDGE, scans) == pvalue(RIDGE, NEW)
    assert pvalue(RIDGE, scans[:3], groups=[0] * 3) == RIDGE.typicality(NEW[0])


def test_an_adapted_model_compares_with_its_standards():
    def on_second(curves):
        return plus(1.3 * curves, BUMP)

    rows = sb.select_samples(X, 10).repeat(2)
    model = RIDGE.adapt(on_second(X[rows]), Y[rows], groups=rows)
    assert pvalue(model, NEW) < 0.01 < pvalue(model, on_second(NEW))
    assert pvalue(model, plus(on_second(NEW), BUMP[::-1])) < 0.01


def test_a_model_that_an_earlier_release_adapted():
    model = sb.load(VERSION_1 / "ridge_adapted.zip")
    batch = 1.1 * recipe("", 20, 5)[0] + 0.2
    assert pvalue(model, batch + 5) < 0.05


@pytest.mark.parametrize(
    ("name", "other"),
    [("regression/corn", "X_mp5"), ("transfer/wheat_idrc2016", "X_A_test")],
)
def test_real_instruments(name, other):
    data = real_data(name)
    new, old = np.split(np.random.default_rng(0).permutation(80), [20])
    model = sb.KernelRidgeRegressor(metric=DerivativeDistance())
    model.fit(data["X"][old], data["y"][old, 0])
    assert pvalue(model, data[other][new]) < 0.01
    assert pvalue(model, data["X"][new]) > 0.05


def test_distances_and_categories_cannot_be_tested():
    distances = SECOND.pairwise(X)
    model = sb.NadarayaWatsonRegressor(metric="precomputed").fit(distances, Y)
    with pytest.raises(ValueError, match="Fit it with a metric"):
        sb.drift_test(model, distances)
    frame = pd.DataFrame({"level": np.where(Y > 0, "high", "low")})
    with pytest.raises(ValueError, match="only categories"):
        sb.drift_test(sb.NadarayaWatsonRegressor().fit(frame, Y), frame)


@pytest.mark.parametrize("memory", [0, 0.8])
@pytest.mark.parametrize("n_new", [20, 150])
@pytest.mark.parametrize("spread", [1, 0.01])
def test_a_drift_that_sets_in_during_the_batch_is_found(n_new, memory, spread):
    rng = np.random.default_rng(0)
    old, new = (wandering(memory, rng, (n, 6)) for n in (200, n_new))
    ramp = np.linspace(0, 12, n_new)[:, np.newaxis] * np.eye(6)[0]
    units = np.append(spread, np.ones(5))
    for move in ramp, 12 * (ramp > 6):
        assert compared(old * units, (new + move) * units).pvalue <= 0.05


@pytest.mark.filterwarnings("ignore::skfda_bandwidth.NoSkillWarning")
def test_the_size_needs_training_curves_that_vary():
    equal = np.ones((100, len(GRID)))
    model = sb.KernelRidgeRegressor().fit(equal, Y)
    result = sb.drift_test(model, NEW.data_matrix[..., 0])
    assert result.pvalue < 0.01
    assert np.isnan(result.size)
    levels = Y[:, np.newaxis] * equal
    assert sb.drift_test(model.fit(levels, Y), levels + 9 * BUMP).size == 100
