"""Gaps, repeated scans and the error of a map are no drift, and hide none."""

import numpy as np
import pandas as pd
import pytest
from skfda import FDataGrid

import skfda_bandwidth as sb
from skfda_bandwidth._service.drift_rows import _run_length
from skfda_bandwidth.metrics import WassersteinDistance

GRID = np.linspace(0, 1, 60)
WAVES = np.cos(np.pi * np.outer(range(1, 5), GRID))
BUMP = np.exp(-(((GRID - 0.3) / 0.05) ** 2))


def is_rejected(model, batch, **options):
    result = sb.drift_test(model, batch, n_resamples=199, **options)
    return result.pvalue <= 0.05


def draw(rng, n, noise, n_scans=1, scatter=0):
    """Return adjacent scans of n samples, and the response of each scan."""
    scores = rng.normal(size=(n, 4)).repeat(n_scans, axis=0)
    X = (scores + rng.normal(0, scatter, scores.shape)) @ WAVES
    y = scores[:, 0] + rng.normal(0, 0.1, n).repeat(n_scans)
    return X + rng.normal(0, noise, X.shape), y


def lacking(X, share=1):
    """Hide the last third of the points, in this share of the curves."""
    is_cut = np.arange(len(X)) % 10 < 10 * share
    return np.where(np.outer(is_cut, GRID > 2 / 3), np.nan, X)


def seeing_roughness(X, y, **options):
    """Fit a model whose metric tells a smooth curve from a rough one."""
    metric = WassersteinDistance(of="values", order=1, n_knots=50)
    return sb.NadarayaWatsonRegressor(metric=metric).fit(X, y, **options)


@pytest.mark.filterwarnings("ignore::skfda_bandwidth.NoSkillWarning")
@pytest.mark.parametrize(
    ("in_training", "in_batch", "n_scans"),
    [(0, 1, 1), (0, 0.5, 1), (0, 1, 2), (0.4, 0, 1), (0.8, 0, 1), (0.4, 1, 1)],
)
def test_gaps_in_rough_curves_are_no_drift(in_training, in_batch, n_scans):
    rng, found = np.random.default_rng(0), []
    for _ in range(12):
        X, y = draw(rng, 60, noise=1)
        # These scans share their roughness, so they must be held out together.
        rows = np.arange(60).repeat(n_scans)
        X = X[rows] + rng.normal(0, 0.01, X[rows].shape)
        model = seeing_roughness(lacking(X, in_training), y[rows], groups=rows)
        batch = lacking(draw(rng, 20, noise=1)[0], in_batch)
        found.append(is_rejected(model, batch))
    assert sum(found) <= 3
    assert is_rejected(model, batch + 4 * np.sin(60 * GRID))


@pytest.mark.filterwarnings("ignore::skfda_bandwidth.NoSkillWarning")
def test_gaps_do_not_hide_a_noisier_instrument():
    rng = np.random.default_rng(0)
    X, y = draw(rng, 60, noise=1)
    model = seeing_roughness(lacking(X, 0.3), y)
    noisier = draw(rng, 20, noise=1.5)[0]
    assert is_rejected(model, noisier)
    assert is_rejected(model, lacking(noisier))


def test_gaps_in_a_column_of_a_frame():
    def frame(values, dose):
        curves = pd.Series(FDataGrid(values, GRID))
        return pd.DataFrame({"curve": curves, "dose": dose})

    rng = np.random.default_rng(0)
    X, y = draw(rng, 80, noise=1)
    dose = rng.normal(size=80)
    old = frame(lacking(X[:60], 0.8), dose[:60])
    model = sb.KernelRidgeRegressor().fit(old, y[:60] + dose[:60])
    batch = frame(lacking(X[60:]), dose[60:])
    assert not is_rejected(model, batch)
    assert is_rejected(model, batch.assign(dose=batch["dose"] + 3))


def scanned(rng, n):
    """Return five scans of each sample, of which the first has a bump."""
    X, y = draw(rng, n, noise=0.05, n_scans=5, scatter=0.1)
    X[::5] += 0.2 * BUMP
    return X, y, np.arange(5 * n) // 5


def kept(rng, n, which):
    """Return the rows that are kept of five scans of n samples."""
    first = np.arange(0, 5 * n, 5)
    any_one = first + rng.integers(5, size=n)
    return {"all": np.arange(5 * n), "first": first, "any": any_one}[which]


@pytest.mark.parametrize(
    ("in_training", "in_batch"),
    [("all", "any"), ("all", "first"), ("any", "all"), ("first", "all")],
)
def test_first_scans_that_differ_are_no_drift(in_training, in_batch):
    rng, found = np.random.default_rng(0), []
    for _ in range(12):
        rows = kept(rng, 40, in_training)
        X, y, groups = (each[rows] for each in scanned(rng, 40))
        model = sb.KernelRidgeRegressor().fit(X, y, groups=groups)
        rows = kept(rng, 20, in_batch)
        batch, _, groups = (each[rows] for each in scanned(rng, 20))
        found.append(is_rejected(model, batch, groups=groups))
    assert sum(found) <= 3
    assert is_rejected(model, batch + 0.5 * BUMP, groups=groups)


@pytest.mark.parametrize("n_scans", [5, 8])
def test_unlabelled_scans_that_differ_much_count_once(n_scans):
    rng, found = np.random.default_rng(0), []
    for _ in range(12):
        X, y = draw(rng, 80, noise=0.05, scatter=0.5)
        model = sb.KernelRidgeRegressor().fit(X, y)
        batch = draw(rng, 20, noise=0.05, n_scans=n_scans, scatter=0.5)[0]
        found.append(is_rejected(model, batch))
    assert sum(found) <= 3
    assert is_rejected(model, batch + 0.2 * BUMP)


def test_neither_drift_nor_sorting_passes_for_scans():
    X, y = draw(np.random.default_rng(0), 100, noise=0.05)
    ramp = np.linspace(0, 100, 100)[:, np.newaxis] * BUMP
    for batch in X, X + ramp, X + 10 * (ramp > 50), X[y.argsort()]:
        assert _run_length(FDataGrid(batch, GRID)) == 0


@pytest.mark.filterwarnings("ignore::skfda_bandwidth.OutOfDomainWarning")
def test_the_error_of_a_map_from_tiles_is_no_drift():
    def on_second(values):
        return 1.2 * values + 0.5

    rng = np.random.default_rng(0)
    for _ in range(3):
        model = sb.KernelRidgeRegressor().fit(*draw(rng, 100, noise=0.05))
        tiles = rng.normal(0, 8, (6, 8)) @ np.sin(np.outer(range(8), 4 * GRID))
        before, after = tiles + rng.normal(0, 0.05, (2, *tiles.shape))
        model = model.adapt(on_second(after), paired_with=before)
        batch = on_second(draw(rng, 20, noise=0.05)[0])
        assert not is_rejected(model, batch)
        assert is_rejected(model, batch + 3 * BUMP)


@pytest.mark.parametrize("share", [0.6, 0.85, 1])
def test_a_gap_that_most_curves_of_both_sides_have_is_no_drift(share):
    rng = np.random.default_rng(0)
    rejected = 0
    for _ in range(10):
        X, y = draw(rng, 110, noise=0.05)
        lacks = rng.random((110, 1)) < share
        X = np.where(lacks & (abs(GRID - 0.8) < 0.06), np.nan, X)
        model = sb.KernelRidgeRegressor().fit(X[:80], y[:80])
        rejected += is_rejected(model, X[80:])
    assert rejected <= 2
