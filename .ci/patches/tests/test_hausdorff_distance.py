"""Tests of the Hausdorff distance."""

import unittest

import numpy as np
from scipy.spatial.distance import directed_hausdorff
from skfda.misc.metrics import HausdorffDistance, PairwiseMetric
from skfda.tests._samples import curves


class TestHausdorffDistance(unittest.TestCase):
    """Compare with SciPy."""

    def test_graphs_and_values(self) -> None:
        """Check several time scales; 0 compares the sets of values."""
        X, _ = curves(6)
        for scale in 0, 1, 5:
            t = scale * X.grid_points[0]
            sets = [np.column_stack([t, x]) for x in X.data_matrix]
            one_way = np.array(
                [[directed_hausdorff(a, b)[0] for b in sets] for a in sets],
            )
            with self.subTest(time_scale=scale):
                np.testing.assert_allclose(
                    PairwiseMetric(HausdorffDistance(time_scale=scale))(X),
                    np.maximum(one_way, one_way.T),
                )

    def test_row_by_row(self) -> None:
        """Check that a call pairs the rows, and broadcasts one curve."""
        X, _ = curves(6)
        metric = HausdorffDistance()
        matrix = metric.pairwise(X)
        np.testing.assert_allclose(metric(X, X[0]), matrix[0])
        np.testing.assert_allclose(metric(X[:3], X[3:]), matrix.diagonal(3))
