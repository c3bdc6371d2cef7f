"""Tests of KNeighborsSelector."""

import unittest

import numpy as np
from skfda.misc.bandwidth_selection import KNeighborsSelector
from skfda.misc.hat_matrix import KNeighborsHatMatrix
from skfda.ml.regression import KernelRegression
from skfda.tests import _naive
from skfda.tests._samples import KERNELS, curves, distances


class TestKNeighborsSelector(unittest.TestCase):
    """Compare with the formulas, computed one curve at a time."""

    def test_criterion(self) -> None:
        """Check the error of each count, and the radii of the best."""
        D, y, new = distances()
        for kernel in KERNELS:
            selector = KNeighborsSelector().fit(D, y, kernel=kernel)
            counts = selector.candidates_
            errors = _naive.neighbor_errors(D, y, counts, kernel).mean(axis=0)
            np.testing.assert_allclose(selector.criterion_, errors)
            best = counts[errors.argmin()]
            np.testing.assert_allclose(
                selector.predict(new),
                [_naive.bandwidth(d, best, kernel) for d in new],
            )

    def test_hat_matrix(self) -> None:
        """Compare with the chosen number of neighbours, given as such."""
        X, y = curves()
        hat = KNeighborsHatMatrix(n_neighbors=KNeighborsSelector())
        model = KernelRegression(kernel_estimator=hat).fit(X[:30], y[:30])
        found = model.predict(X[30:])
        hat.n_neighbors = model.selector_.n_neighbors_
        np.testing.assert_allclose(
            found, model.fit(X[:30], y[:30]).predict(X[30:])
        )
