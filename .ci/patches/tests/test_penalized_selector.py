"""Tests of PenalizedSelector."""

import unittest

import numpy as np
from skfda.misc.bandwidth_selection import PenalizedSelector
from skfda.tests import _naive
from skfda.tests._samples import KERNELS, distances


class TestPenalizedSelector(unittest.TestCase):
    """Compare with the formulas, computed one curve at a time."""

    def test_criterion(self) -> None:
        """Check the paper's criterion, by penalty and kernel."""
        D, y, _ = distances()
        for penalty in _naive.PENALTIES:
            for kernel in KERNELS:
                selector = PenalizedSelector(
                    penalty=penalty, quantile_range=(0.05, 0.5), n_candidates=4
                )
                selector.fit(D, y, kernel=kernel)
                expected = [
                    _naive.penalized(D, y, h, kernel, penalty)
                    for h in selector.candidates_
                ]
                with self.subTest(penalty=penalty, kernel=kernel.__name__):
                    np.testing.assert_allclose(selector.criterion_, expected)
