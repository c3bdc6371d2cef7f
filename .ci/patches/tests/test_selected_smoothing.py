"""Tests of KernelSmoother with a bandwidth selector."""

import unittest

import numpy as np
from skfda import FDataGrid
from skfda.misc.bandwidth_selection import (
    ChagnyRocheSelector,
    EmptyNeighborhoodWarning,
    KNeighborsSelector,
    LeaveOneOutSelector,
)
from skfda.misc.hat_matrix import (
    KNeighborsHatMatrix,
    LocalLinearRegressionHatMatrix,
    NadarayaWatsonHatMatrix,
)
from skfda.misc.kernels import normal, uniform
from skfda.preprocessing.smoothing import KernelSmoother
from skfda.preprocessing.smoothing.validation import (
    LinearSmootherLeaveOneOutScorer,
)
from skfda.tests import _naive
from skfda.tests._samples import DATA


class TestSelectedSmoothing(unittest.TestCase):
    """Tests of the three hat matrices."""

    def setUp(self) -> None:
        """Read a noisy curve on an uneven grid, and R's fits to it."""
        file = DATA / "r_polynomials.csv"
        self.r = np.genfromtxt(file, delimiter=",", names=True)
        self.t, self.y = self.r["t"], self.r["y"]
        self.X = FDataGrid([self.y, self.y**2], self.t)

    def test_r(self) -> None:
        """Compare local lines with those of R's lm."""
        selector = LeaveOneOutSelector(bandwidths=0.1)
        hat_matrix = LocalLinearRegressionHatMatrix(bandwidth=selector)
        found = KernelSmoother(hat_matrix).fit_transform(self.X).data_matrix
        np.testing.assert_allclose(found[0, :, 0], self.r["d1_0"])

    def test_criterion(self) -> None:
        """Compare with the leave-one-out scorer, for each candidate."""
        X, scorer = self.X, LinearSmootherLeaveOneOutScorer()
        candidates = [0.04, 0.07, 0.3]
        for kind in NadarayaWatsonHatMatrix, LocalLinearRegressionHatMatrix:
            selector = LeaveOneOutSelector(bandwidths=candidates)
            smoother = KernelSmoother(kind(bandwidth=selector)).fit(X)
            fixed = [KernelSmoother(kind(bandwidth=h)) for h in candidates]
            scores = np.array([scorer(s.fit(X), X, X) for s in fixed])
            np.testing.assert_allclose(
                smoother.selector_.criterion_,
                -len(X) * scores,
            )
            best = fixed[scores.argmax()]
            np.testing.assert_allclose(smoother.hat_matrix_, best.hat_matrix_)
            smoother._cv = best._cv = True
            np.testing.assert_allclose(
                smoother.hat_matrix(),
                best.hat_matrix(),
                atol=1e-10,
            )

    def test_local_bandwidths(self) -> None:
        """Check that each output point has its own bandwidth."""
        output = np.linspace(0.1, 0.9, 7)
        smoother = KernelSmoother(
            NadarayaWatsonHatMatrix(bandwidth=ChagnyRocheSelector()),
            output_points=output,
        ).fit(self.X)
        delta = np.abs(output[:, np.newaxis] - self.t)
        widths = smoother.selector_.predict(delta)
        np.testing.assert_allclose(
            smoother.transform(self.X).data_matrix[0, :, 0],
            [
                _naive.estimate(d, self.y, h, normal)
                for d, h in zip(delta, widths, strict=True)
            ],
        )

    def test_neighbors(self) -> None:
        """Compare with the chosen number of neighbours, given as such."""
        hat_matrix = KNeighborsHatMatrix(n_neighbors=KNeighborsSelector())
        smoother = KernelSmoother(hat_matrix).fit(self.X)
        k = smoother.selector_.n_neighbors_
        fixed = KernelSmoother(KNeighborsHatMatrix(n_neighbors=k)).fit(self.X)
        np.testing.assert_allclose(smoother.hat_matrix_, fixed.hat_matrix_)

    def test_empty_window(self) -> None:
        """Check that it takes the nearest point whose weight is not 0."""
        hat_matrix = NadarayaWatsonHatMatrix(
            bandwidth=LeaveOneOutSelector(bandwidths=1e-9),
            kernel=uniform,
        )
        smoother = KernelSmoother(hat_matrix, weights=np.arange(30))
        with self.assertWarns(EmptyNeighborhoodWarning):
            found = smoother.fit_transform(self.X).data_matrix[0, :, 0]
        np.testing.assert_allclose(found, [self.y[1], *self.y[1:]])

    def test_surfaces(self) -> None:
        """Check the criterion when the grid has two axes."""
        values = np.random.default_rng(0).normal(size=(3, 4, 5))
        X = FDataGrid(values, [np.arange(4), np.arange(5)])
        selector = LeaveOneOutSelector(bandwidths=1)
        smoother = KernelSmoother(NadarayaWatsonHatMatrix(bandwidth=selector))
        points = np.argwhere(np.ones((4, 5)))
        D = np.linalg.norm(points[:, np.newaxis] - points, axis=2)
        y = values.reshape(3, -1).T
        np.testing.assert_allclose(
            smoother.fit(X).selector_.criterion_,
            _naive.bandwidth_errors(D, y, [1], normal).mean(),
        )
