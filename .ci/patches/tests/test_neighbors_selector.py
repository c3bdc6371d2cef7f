"""Tests of KNeighborsSelector."""

import unittest

import numpy as np
from skfda.misc.bandwidth_selection import KNeighborsSelector
from skfda.tests import _naive
from skfda.tests._samples import KERNELS, distances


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
            np.testing.assert_allclose(
                selector.predict(new),
                [_naive.radius(d, counts[errors.argmin()]) for d in new],
            )
