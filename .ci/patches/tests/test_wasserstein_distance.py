"""Tests of the Wasserstein distance."""

import unittest

import numpy as np
from scipy.stats import wasserstein_distance
from skfda import FDataGrid
from skfda.misc.metrics import WassersteinDistance


class TestWassersteinDistance(unittest.TestCase):
    """Compare with SciPy, on an even and an uneven grid."""

    def setUp(self) -> None:
        """Create the values of two positive curves, and the grids."""
        self.values = np.random.default_rng(0).random((2, 21))
        self.grids = np.linspace(0, 1, 21), np.linspace(0, 1, 21) ** 1.3

    def test_values(self) -> None:
        """Check that each value weighs as much as its cell."""
        for t in self.grids:
            X, cells = FDataGrid(self.values, t), np.gradient(t)
            np.testing.assert_allclose(
                WassersteinDistance()(X[0], X[1]),
                wasserstein_distance(*self.values, cells, cells),
            )

    def test_densities(self) -> None:
        """Check curves that are read as masses along the domain."""
        for t in self.grids:
            X = FDataGrid(self.values, t)
            np.testing.assert_allclose(
                WassersteinDistance(of="density")(X[0], X[1]),
                wasserstein_distance(t, t, *(self.values * np.gradient(t))),
            )

    def test_exponents(self) -> None:
        """Check other exponents against the gaps between sorted values."""
        X = FDataGrid(self.values)
        gaps = np.ptp(np.sort(self.values), axis=0)
        for p in 2, 3:
            np.testing.assert_allclose(
                WassersteinDistance(p=p)(X[0], X[1]) ** p,
                np.mean(gaps**p),
            )
