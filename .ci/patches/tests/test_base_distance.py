"""Tests of the base class of the semimetrics."""

import unittest

import numpy as np
from scipy.spatial.distance import cdist
from skfda import FDataGrid
from skfda.misc.metrics import PairwiseMetric, Semimetric
from skfda.tests._samples import curves
from skfda.typing._numpy import NDArrayFloat


class _ValuesDistance(Semimetric):
    n_calls = 0

    def embed(self, X: FDataGrid) -> NDArrayFloat:
        self.n_calls += 1
        return X.data_matrix[..., 0]


class TestSemimetric(unittest.TestCase):
    """Tests of a subclass that defines only the embedding."""

    def setUp(self) -> None:
        """Create curves, and their distances by SciPy."""
        self.X, _ = curves(6)
        values = self.X.data_matrix[..., 0]
        self.expected = cdist(values, values)

    def test_pairwise(self) -> None:
        """Check that PairwiseMetric embeds the curves once."""
        metric = _ValuesDistance()
        found = PairwiseMetric(metric)(self.X)
        np.testing.assert_allclose(found, self.expected)
        self.assertEqual(metric.n_calls, 1)

    def test_row_by_row(self) -> None:
        """Check that a call pairs the rows, and broadcasts one curve."""
        X, metric = self.X, _ValuesDistance()
        np.testing.assert_allclose(metric(X, X[0]), self.expected[0])
        np.testing.assert_allclose(
            metric(X[:3], X[3:]),
            self.expected.diagonal(3),
        )

    def test_other_grid(self) -> None:
        """Check that curves on different grids are refused."""
        with self.assertRaisesRegex(ValueError, "grid"):
            _ValuesDistance()(self.X, FDataGrid(self.X.data_matrix[..., 0]))
