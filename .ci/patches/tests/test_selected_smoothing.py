"""Tests of KernelSmoother with a bandwidth selector."""

import unittest

import numpy as np
from skfda import FDataGrid
from skfda.misc.bandwidth_selection import LeaveOneOutSelector, LocalCVSelector
from skfda.misc.hat_matrix import (
    NadarayaWatsonHatMatrix,
)
from skfda.preprocessing.smoothing import KernelSmoother
from skfda.preprocessing.smoothing.validation import (
    LinearSmootherLeaveOneOutScorer,
)


class TestSelectedSmoothing(unittest.TestCase):
    """Tests on a noisy chirp."""

    def setUp(self) -> None:
        """Create the curve, with and without noise."""
        t = np.linspace(0, 1, 300)
        self.clean = np.sin(40 * t**5)
        noise = np.random.default_rng(0).normal(0, 0.2, (5, 300))
        self.X = FDataGrid(self.clean + noise, t)

    def test_criterion(self) -> None:
        """Compare with the leave-one-out scorer."""
        X, selector = self.X, LeaveOneOutSelector(bandwidths=0.02)
        smoother, fixed = (
            KernelSmoother(NadarayaWatsonHatMatrix(bandwidth=h)).fit(X)
            for h in (selector, 0.02)
        )
        np.testing.assert_allclose(
            smoother.selector_.criterion_,
            -len(X) * LinearSmootherLeaveOneOutScorer()(fixed, X, X),
        )
        np.testing.assert_allclose(
            smoother.hat_matrix_, fixed.hat_matrix_, atol=1e-12
        )

    def test_local_bandwidths(self) -> None:
        """Check that they beat a single one."""
        errors = []
        for selector in LocalCVSelector(), LeaveOneOutSelector():
            hat = NadarayaWatsonHatMatrix(bandwidth=selector)
            smooth = KernelSmoother(hat).fit_transform(self.X)
            errors.append(np.var(smooth.data_matrix[..., 0] - self.clean))
        self.assertLess(*errors)
