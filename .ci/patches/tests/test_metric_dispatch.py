"""Tests of the dispatch of pairwise distances."""

import unittest

import numpy as np
from skfda import FDataGrid
from skfda.misc.metrics import PairwiseMetric, angular_distance, l2_distance


class TestDispatch(unittest.TestCase):
    """Tests with the angular distance imported."""

    def test_pairwise(self) -> None:
        """Compare the pairwise route with a plain call."""
        x, z = FDataGrid([[1, 2, 3]]), FDataGrid([[1, 0, 2]])
        for metric in angular_distance, l2_distance:
            found = PairwiseMetric(metric)(x, z)
            np.testing.assert_allclose(found[0], metric(x, z))
