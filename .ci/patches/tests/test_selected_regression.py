"""Tests of KernelRegression with a bandwidth selector."""

import unittest

import numpy as np
from skfda import FDataGrid
from skfda.misc.bandwidth_selection import (
    EmptyNeighborhoodWarning,
    LeaveOneOutSelector,
)
from skfda.misc.hat_matrix import NadarayaWatsonHatMatrix
from skfda.misc.kernels import normal, uniform
from skfda.ml.regression import KernelRegression
from skfda.tests._samples import curves, distances


def _model(bandwidth: object, kernel: object = normal) -> KernelRegression:
    hat = NadarayaWatsonHatMatrix(bandwidth=bandwidth, kernel=kernel)
    return KernelRegression(kernel_estimator=hat)


class TestSelectedRegression(unittest.TestCase):
    """Compare with the formulas, and with a bandwidth given as a number."""

    def setUp(self) -> None:
        """Split the curves, and measure their distances."""
        X, y = curves()
        self.X, self.y, self.new = X[:30], y[:30], X[30:]
        self.D, _, self.delta = distances()

    def test_criterion(self) -> None:
        """Check the criterion and the prediction, with weights."""
        X, y, weight = self.X, self.y, np.arange(30.0)
        model = _model(LeaveOneOutSelector(bandwidths=0.2)).fit(X, y, weight)
        w = normal(self.D / 0.2) * weight * (1 - np.eye(30))
        errors = (w @ y / w.sum(axis=1) - y) ** 2
        np.testing.assert_allclose(
            model.selector_.criterion_, np.average(errors, weights=weight)
        )
        np.testing.assert_allclose(
            model.predict(self.new),
            _model(0.2).fit(X, y, weight).predict(self.new),
        )

    def test_empty_window(self) -> None:
        """Check that it takes the nearest curve."""
        model = _model(LeaveOneOutSelector(bandwidths=1e-9), uniform)
        with self.assertWarns(EmptyNeighborhoodWarning):
            found = model.fit(self.X, self.y).predict(self.new)
        np.testing.assert_allclose(found, self.y[self.delta.argmin(axis=1)])

    def test_functional_response(self) -> None:
        """Check responses that are multiples of a curve of norm 1."""
        responses = self.y, FDataGrid(np.outer(self.y, np.ones(5)))
        numbers, functions = (
            _model(LeaveOneOutSelector()).fit(self.X, y) for y in responses
        )
        np.testing.assert_allclose(
            functions.selector_.criterion_, numbers.selector_.criterion_
        )
        np.testing.assert_allclose(
            functions.predict(self.new)(0.3).ravel(), numbers.predict(self.new)
        )
