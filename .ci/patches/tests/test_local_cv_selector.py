"""Tests of LocalCVSelector."""

import unittest

import numpy as np
from skfda.misc.bandwidth_selection import LocalCVSelector
from skfda.tests import _naive
from skfda.tests._samples import KERNELS, distances


class TestLocalCVSelector(unittest.TestCase):
    """Compare with the formulas, computed one curve at a time."""

    def test_bandwidths(self) -> None:
        """Check the choice at each new curve."""
        D, y, new = distances()
        h = np.array([0.2, 0.3, 0.5, 0.8])
        for kernel in KERNELS:
            selector = LocalCVSelector(bandwidths=h, min_neighbors=4)
            errors = _naive.bandwidth_errors(D, y, h, kernel)
            np.testing.assert_allclose(
                selector.fit(D, y, kernel=kernel).predict(new),
                [_naive.local_cv(d, errors, h, 4, True, kernel) for d in new],
            )
