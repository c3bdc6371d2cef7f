"""Tests of LeaveOneOutSelector."""

import unittest

import numpy as np
from skfda.misc.bandwidth_selection import LeaveOneOutSelector
from skfda.tests import _naive
from skfda.tests._samples import KERNELS, distances


class TestLeaveOneOutSelector(unittest.TestCase):
    """Compare with the formulas, computed one curve at a time."""

    def test_criterion(self) -> None:
        """Check the error of each default candidate, and the choice."""
        D, y, new = distances()
        for kernel in KERNELS:
            selector = LeaveOneOutSelector(n_candidates=8)
            h = selector.fit(D, y, kernel=kernel).candidates_
            errors = _naive.bandwidth_errors(D, y, h, kernel).mean(axis=0)
            np.testing.assert_allclose(selector.criterion_, errors)
            np.testing.assert_equal(selector.predict(new), h[errors.argmin()])
