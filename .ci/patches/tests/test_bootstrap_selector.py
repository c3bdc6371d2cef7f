"""Tests of BootstrapSelector."""

import unittest

import numpy as np
from skfda.misc.bandwidth_selection import BootstrapSelector
from skfda.tests import _naive
from skfda.tests._samples import KERNELS, distances


class TestBootstrapSelector(unittest.TestCase):
    """Compare with the formulas, computed one curve at a time."""

    def test_criterion(self) -> None:
        """Check the bootstrap error of each count at each new curve."""
        D, y, new = distances()
        ks = [2, 5, 9]
        for kernel in KERNELS:
            selector = BootstrapSelector(n_neighbors=ks)
            pilot = selector.fit(D, y, kernel=kernel).pilot_neighbors_
            _, terms = selector.criterion(new)
            np.testing.assert_allclose(
                sum(terms.values()),
                [_naive.bootstrap(d, D, y, ks, pilot, kernel) for d in new],
            )
