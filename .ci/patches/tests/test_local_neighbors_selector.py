"""Tests of LocalKNeighborsSelector."""

import unittest

import numpy as np
from skfda.misc.bandwidth_selection import LocalKNeighborsSelector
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
                [_naive.radius(d, best[d.argmin()]) for d in new],
            )
