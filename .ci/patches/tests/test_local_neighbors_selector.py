"""Tests of LocalKNeighborsSelector."""

import unittest

import numpy as np
from skfda.datasets import fetch_tecator
from skfda.misc.bandwidth_selection import LocalKNeighborsSelector
from skfda.misc.hat_matrix import NadarayaWatsonHatMatrix
from skfda.misc.kernels import epanechnikov
from skfda.misc.metrics import DerivativeDistance
from skfda.ml.regression import KernelRegression
from skfda.tests import _naive
from skfda.tests._samples import KERNELS, distances


class TestLocalKNeighborsSelector(unittest.TestCase):
    """Compare with the formulas, computed one curve at a time."""

    def test_bandwidths(self) -> None:
        """Check that a curve borrows the best count of the nearest one."""
        D, y, new = distances()
        counts = np.array([2, 5, 9])
        for kernel in KERNELS:
            selector = LocalKNeighborsSelector(n_neighbors=counts)
            errors = _naive.neighbor_errors(D, y, counts, kernel)
            best = counts[errors.argmin(axis=1)]
            np.testing.assert_allclose(
                selector.fit(D, y, kernel=kernel).predict(new),
                [_naive.bandwidth(d, best[d.argmin()], kernel) for d in new],
            )

    def test_npfda(self) -> None:
        """Compare with the test error of funopare.knn.lcv, from R."""
        X, y = fetch_tecator(return_X_y=True)
        model = KernelRegression(
            kernel_estimator=NadarayaWatsonHatMatrix(
                bandwidth=LocalKNeighborsSelector(), kernel=epanechnikov
            ),
            metric=DerivativeDistance(order=2, n_knots=20, n_nodes=6),
        ).fit(X[:160], y[:160, 0])
        errors = model.predict(X[160:]) - y[160:, 0]
        self.assertAlmostEqual(np.mean(errors**2), 1.9152, places=4)
