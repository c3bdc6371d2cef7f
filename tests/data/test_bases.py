"""Every kind of basis, against a fine grid."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from skfda import FDataBasis
from skfda.representation.basis import (
    BSplineBasis,
    ConstantBasis,
    CustomBasis,
    FiniteElementBasis,
    FourierBasis,
    MonomialBasis,
    TensorBasis,
    VectorValuedBasis,
)

from skfda_bandwidth.metrics import DerivativeDistance, L2Distance


def rescaled():
    basis = MonomialBasis(n_basis=4)
    basis.gram_matrix()
    return basis.rescale((0, 100))


def elements(middle):
    return FiniteElementBasis([[0], [middle], [1]], [[0, 1], [1, 2]], (0, 1))


WAVES = FourierBasis(n_basis=5).to_basis()
PLANE = TensorBasis([FourierBasis(n_basis=3), BSplineBasis(n_basis=5)])
SMOOTH = [
    BSplineBasis(knots=[0, 0.5, 0.5, 0.5, 1]),
    rescaled(),
    FourierBasis(n_basis=5, period=0.1),
    CustomBasis(fdata=WAVES),
    CustomBasis(fdata=WAVES.to_grid(np.linspace(0, 1, 400))),
    VectorValuedBasis([CustomBasis(fdata=WAVES), BSplineBasis(n_basis=6)]),
]
OTHERS = [
    ConstantBasis((0, 3)),
    elements(0.2),
    PLANE,
    CustomBasis(fdata=PLANE.to_basis()[:4]),
    VectorValuedBasis([PLANE, PLANE]),
    FiniteElementBasis(
        [[0, 0], [0, 1], [2, 0], [2, 1], [0.3, 0.6]],
        [[0, 1, 4], [1, 3, 4], [3, 2, 4], [2, 0, 4]],
        [(0, 2), (0, 1)],
    ),
]


def sample(basis, seed):
    coefficients = np.random.default_rng(seed).normal(size=(2, basis.n_basis))
    size = 4001 if basis.dim_domain == 1 else 101
    grid = [np.linspace(*bounds, size) for bounds in basis.domain_range]
    X = FDataBasis(basis, coefficients)
    return X, np.diff(X(grid, grid=True), axis=0)[0], grid


def norm(values, grid):
    squares = (values**2).sum(axis=-1)
    for axis in grid:
        squares = np.trapezoid(squares, axis, axis=0)
    return squares**0.5


@pytest.mark.parametrize(
    "basis", SMOOTH + OTHERS, ids=lambda b: type(b).__name__
)
@given(st.integers(0, 2**31))
def test_l2(basis, seed):
    X, gap, grid = sample(basis, seed)
    assert_allclose(L2Distance()(X[0], X[1]), norm(gap, grid), rtol=2e-3)


@pytest.mark.parametrize("basis", SMOOTH, ids=lambda b: type(b).__name__)
@given(st.integers(0, 2**31))
def test_derivatives(basis, seed):
    X, gap, grid = sample(basis, seed)
    slopes = np.gradient(gap, grid[0], axis=0)
    assert_allclose(
        DerivativeDistance()(X[0], X[1]), norm(slopes, grid), rtol=2e-3
    )


@pytest.mark.parametrize(
    "bases",
    [
        (elements(0.2), elements(0.7)),
        [
            CustomBasis(fdata=WAVES.to_grid(np.linspace(0, 1, m)))
            for m in (9, 30)
        ],
    ],
)
def test_bases_that_differ_are_not_taken_for_one(bases):
    x, z = (FDataBasis(b, np.arange(b.n_basis) % 2) for b in bases)
    grid = [np.linspace(0, 1, 4001)]
    expected = norm(x(grid[0])[0] - z(grid[0])[0], grid)
    assert_allclose(L2Distance()(x, z), expected, rtol=1e-3)
    assert_allclose(L2Distance().pairwise([x, z])[0, 1], expected, rtol=1e-3)
