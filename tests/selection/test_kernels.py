"""The kernels' reach, and their sums in one pass against the formula."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from skfda.misc import kernels

from skfda_bandwidth.kernels import exponential, matern, triangular
from skfda_bandwidth.selection import KNeighborsSelector
from skfda_bandwidth.selection._kernels import cosine, kernel_sums
from tests import naive
from tests.samples import simulate

# Each kernel as a function of u and of the least u of its row.
FORMULAS = {
    kernels.normal: lambda u, low: np.exp((low - u) * (low + u) / 2),
    exponential: lambda u, low: np.exp(low - u),
    matern: lambda u, low: (1 + u) * np.exp(low - u),
    kernels.uniform: lambda u, _: 1.0 * (u <= 1),
    kernels.epanechnikov: lambda u, _: (1 - u**2).clip(0),
    kernels.tri_weight: lambda u, _: (1 - u**2).clip(0) ** 3,
    kernels.cosine: lambda u, _: np.pi / 4 * np.cos(np.pi / 2 * u) * (u < 1),
    triangular: lambda u, _: (1 - u).clip(0),
}


@pytest.mark.parametrize("exponent", [1, 2])
@pytest.mark.parametrize("kernel", FORMULAS, ids=lambda k: k.__name__)
@settings(max_examples=20)
@given(
    seed=st.integers(0, 1000),
    unit=st.sampled_from([1e-100, 1, 1e100]),
    spread=st.sampled_from([0.01, 1, 5]),
    decades=st.sampled_from([0.1, 2, 6, 20]),
    shared=st.booleans(),
)
def test_one_pass(kernel, exponent, seed, unit, spread, decades, shared):
    rng = np.random.default_rng(seed)
    distances = unit * rng.lognormal(0, spread, (6, 200))
    distances[0, :3] = 0
    hidden = rng.random(distances.shape) < 0.1
    powers = rng.uniform(-decades, 1, (1 if shared else 6, 12))
    bandwidths = np.broadcast_to(unit * 10 ** np.sort(powers), (6, 12))
    values = np.column_stack([np.ones(200), rng.normal(size=200)])
    visible = np.where(hidden, np.inf, distances)

    found = kernel_sums(visible, values, bandwidths, kernel, exponent)
    for row, sums in enumerate(found):
        u = distances[row, ~hidden[row]] / bandwidths[row, :, np.newaxis]
        weights = FORMULAS[kernel](u, u.min(axis=1, keepdims=True)) ** exponent
        totals = weights.sum(axis=1, keepdims=True).clip(1e-3)
        expected = weights @ values[~hidden[row]]
        assert_allclose(sums / totals, expected / totals, atol=1e-9)


@pytest.mark.parametrize(
    ("kernel", "radius"),
    [
        (kernels.normal, stats.norm.isf(0.0005)),
        (lambda u: np.exp(-(u**2)), stats.norm.isf(0.0005) / 2**0.5),
        (exponential, np.log(1000)),
        (stats.logistic.pdf, stats.logistic.isf(0.0005)),
        (kernels.epanechnikov, 1),
        (kernels.cosine, 1),
        (cosine, 1),
        (lambda u: (1 - u**4).clip(0), 1),
    ],
)
def test_the_neighbours_lie_within_nearly_all_of_the_mass(kernel, radius):
    X, y = simulate(30)
    D = naive.l2(X, X)
    selector = KNeighborsSelector(n_neighbors=5).fit(D, y, kernel=kernel)
    radii = np.array([naive.radius(d, 5) for d in D])
    assert_allclose(radii / selector.predict(D), radius, atol=0.05)
