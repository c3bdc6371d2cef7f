"""Conditional distributions, and bands for curve responses."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.integrate import cumulative_trapezoid
from skfda import FDataGrid
from skfda.representation.basis import BSplineBasis
from sklearn.base import clone, is_regressor

from skfda_bandwidth import (
    AutoKernelRegressor,
    KernelRidgeRegressor,
    NadarayaWatsonRegressor,
    OutOfDomainWarning,
)
from skfda_bandwidth._intervals.distribution import Mixtures
from skfda_bandwidth.datasets import load_tecator
from tests.registry import ESTIMATORS
from tests.samples import simulate

pytestmark = pytest.mark.filterwarnings(
    "ignore::skfda_bandwidth.GrossErrorWarning"
)
every_regressor = pytest.mark.parametrize(
    "model", list(filter(is_regressor, ESTIMATORS))
)
X, MEAN = simulate(900, noise=0)
RNG = np.random.default_rng(1)
Y = MEAN + RNG.normal(size=900) * np.where(MEAN > 0.3, 0.5, 0.1)


def test_mixtures_match_scipy():
    rng = np.random.default_rng(0)
    centers, scales = rng.normal(0, 3, (4, 5)), rng.uniform(0.1, 1, (4, 5))
    weights, values = rng.dirichlet(np.ones(5), 4), rng.normal(size=(4, 7))
    parts = stats.logistic(centers[:, None], scales[:, None])
    found = Mixtures(centers, scales, weights, np.empty(0), np.empty((4, 0)))
    for ours, theirs in (found.cdf, parts.cdf), (found.density, parts.pdf):
        assert_allclose(
            ours(values), (theirs(values[..., None]) * weights[:, None]).sum(2)
        )


@every_regressor
def test_the_four_describe_one_distribution(model):
    model, new = clone(model).fit(X[:60], Y[:60]), X[60:66]
    grid, levels = np.linspace(-15, 15, 6001), [0.01, 0.3, 0.5, 0.95]
    density, cdf = (
        model.predict_density(new, grid),
        model.predict_cdf(new, grid),
    )
    assert_allclose(
        cumulative_trapezoid(density, grid, initial=0), cdf, atol=1e-3
    )
    assert_allclose(cdf[:, -1], 1, atol=1e-4)
    quantiles = model.predict_quantiles(new, levels)
    assert_allclose(model.predict_cdf(new, quantiles), [levels] * 6)
    top = model.predict_density(new, model.predict_mode(new)[:, None])[:, 0]
    assert (top >= density.max(axis=1) * (1 - 1e-6)).all()
    assert_allclose(model.predict_quantiles(new[2], levels), quantiles[[2]])
    assert (
        model.predict_cdf(new, [-np.inf, np.inf]).round(9).tolist()
        == [[0, 1]] * 6
    )


@every_regressor
def test_quantile_ranges_cover_and_follow_the_noise(model):
    model = clone(model).fit(X[:200], Y[:200])
    low, high = model.predict_quantiles(X[200:], [0.05, 0.95]).T
    assert 0.86 < np.mean((low <= Y[200:]) & (Y[200:] <= high)) < 0.95
    widths, noisy = high - low, MEAN[200:] > 0.3
    assert np.median(widths[noisy]) > 2 * np.median(widths[~noisy])


@pytest.mark.parametrize(
    "kind", [NadarayaWatsonRegressor, AutoKernelRegressor]
)
def test_quantile_ranges_cover_on_tecator(kind):
    spectra, contents = load_tecator(return_X_y=True)
    model, fat = (
        kind().fit(spectra[:160], contents[:160, 0]),
        contents[160:, 0],
    )
    low, _, high = model.predict_quantiles(spectra[160:]).T
    assert np.mean((low <= fat) & (fat <= high)) > 0.82


@every_regressor
def test_the_mode_is_on_the_heavier_branch(model):
    rng = np.random.default_rng(2)
    y = np.where(rng.random(900) < 0.75, 1, -1) * (2 + MEAN) + rng.normal(
        0, 0.1, 900
    )
    modes = clone(model).fit(X[:300], y[:300]).predict_mode(X[300:])
    assert np.mean(abs(modes - (2 + MEAN[300:])) < 0.7) > 0.9


@pytest.mark.parametrize(
    "kind", [NadarayaWatsonRegressor, KernelRidgeRegressor]
)
def test_several_targets_in_any_units(kind):
    model = kind().fit(X[:80], np.column_stack([Y, 1e6 * Y + 5])[:80])
    first, second = model.predict_quantiles(X[80:85]).transpose(1, 0, 2)
    assert_allclose(second, 1e6 * first + 5, rtol=1e-6)
    assert model.predict_mode(X[80:85]).shape == (5, 2)
    assert model.predict_density(X[80:85], 0).shape == (5, 2, 1)


def test_a_strange_curve_may_have_any_response():
    model = KernelRidgeRegressor().fit(X[:100], Y[:100])
    with pytest.warns(OutOfDomainWarning):
        ((low, _, high),) = model.predict_quantiles(0 * X[:1])
    assert high - low > np.ptp(Y[:100])


@pytest.mark.parametrize("y", [np.full(40, 3.0), np.arange(40) // 36 * 3.0])
def test_responses_without_noise(y):
    model = NadarayaWatsonRegressor().fit(X[:40], y)
    assert_allclose(np.median(model.predict_mode(X[:40])), y[0], atol=0.1)
    assert np.isfinite(model.predict_quantiles(X[:40])).all()


def test_bad_values():
    model = NadarayaWatsonRegressor().fit(X[:40], Y[:40])
    for values in [np.nan], [], np.zeros((2, 3)):
        with pytest.raises(ValueError, match="values must be"):
            model.predict_cdf(X[:5], values)


@every_regressor
@pytest.mark.parametrize("in_basis", [False, True])
def test_a_band_holds_whole_curves(model, in_basis):
    t = np.linspace(0, 1, 20)
    walks = np.random.default_rng(0).normal(0, 0.05, (900, 20)).cumsum(axis=1)
    curves = FDataGrid(np.outer(MEAN, t) + walks, t)
    if in_basis:
        curves = curves.to_basis(BSplineBasis(n_basis=8))
    lower, upper = (
        clone(model).fit(X[:150], curves[:150]).predict_interval(X[150:])
    )
    truth = curves[150:](lower.grid_points[0])
    inside = (lower.data_matrix <= truth) & (truth <= upper.data_matrix)
    assert 0.85 < inside.all(axis=(1, 2)).mean() < 0.95
    widths = (upper - lower).data_matrix.mean(axis=0).ravel()
    assert widths[-1] > 2 * widths[0]


@pytest.mark.parametrize("case", ["counts", "often 0", "lognormal"])
def test_responses_that_end_at_0(case):
    rng = np.random.default_rng(3)
    y = {
        "counts": rng.poisson(np.exp(MEAN)),
        "often 0": (MEAN + rng.normal(0, 0.4, 900)).clip(0),
        "lognormal": np.exp(MEAN + rng.normal(0, 0.6, 900)),
    }[case]
    model, new, truth = (
        KernelRidgeRegressor().fit(X[:300], y[:300]),
        X[300:],
        y[300:],
    )
    low, high = model.predict_quantiles(new, [0.05, 0.95]).T
    assert low.min() >= 0
    assert model.predict_mode(new).min() >= 0
    assert np.mean((low <= truth) & (truth <= high)) > 0.87
    values = np.array([-1e-9, 0, 0.5, 1, 2])
    found = model.predict_cdf(new, values).mean(axis=0)
    assert_allclose(found, (y[:300, None] <= values).mean(axis=0), atol=0.07)
    assert (model.predict_cdf(new, high[:, None]) >= 0.95 - 1e-9).all()
    assert (model.predict_cdf(new, high[:, None] - 1e-6) < 0.95).all()
    assert_allclose(model.predict_cdf(new, 1e4), 1)


def test_too_few_curves_for_a_distribution():
    with pytest.warns(UserWarning, match="too few to tell the spread"):
        NadarayaWatsonRegressor().fit(X[:4], Y[:4]).predict_quantiles(X[:1])


def test_each_coordinate_of_a_band_has_its_own_units():
    values = np.random.default_rng(0).normal(size=(100, 10, 2)) * [1, 1000]
    model = KernelRidgeRegressor().fit(X[:100], FDataGrid(values, range(10)))
    lower, upper = model.predict_interval(X[100:200])
    small, large = (upper - lower).data_matrix.mean(axis=(0, 1))
    assert 800 < large / small < 1250
