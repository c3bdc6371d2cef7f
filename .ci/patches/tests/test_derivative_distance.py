"""Tests of the distance between derivatives."""

import unittest

import numpy as np
from skfda import FDataBasis
from skfda.misc.metrics import DerivativeDistance
from skfda.representation.basis import MonomialBasis


class TestDerivativeDistance(unittest.TestCase):
    """Compare with integrals that are known exactly."""

    def test_polynomials(self) -> None:
        """Check t^3 against 1, in a basis and on an uneven grid."""
        basis = MonomialBasis(domain_range=(0, 2), n_basis=4)
        X = FDataBasis(basis, [[0, 0, 0, 1], [1, 0, 0, 0]])
        on_grid = X.to_grid(2 * np.linspace(0, 1, 40) ** 1.3)
        for order, integral in (1, 9 * 2**5 / 5), (2, 36 * 2**3 / 3):
            metric = DerivativeDistance(order=order)
            for form in X, on_grid:
                with self.subTest(order=order, form=type(form).__name__):
                    found = metric(form[0], form[1])
                    np.testing.assert_allclose(found**2, integral)
