"""Tests of ChagnyRocheSelector."""

import unittest

import numpy as np
from skfda.misc.bandwidth_selection import ChagnyRocheSelector
from skfda.tests import _naive
from skfda.tests._samples import KERNELS, distances


class TestChagnyRocheSelector(unittest.TestCase):
    """Compare with the formulas, computed one curve at a time."""

    def test_bandwidths(self) -> None:
        """Check the choice among quantiles of a curve's own distances."""
        D, y, new = distances()
        noise = _naive.noise_variance(D, y)
        radii = np.quantile(new, np.linspace(0.1, 0.5, 8), axis=1).T
        selector = ChagnyRocheSelector(
            quantile_range=(0.1, 0.5),
            n_candidates=8,
        )
        for kernel in KERNELS:
            np.testing.assert_allclose(
                selector.fit(D, y, kernel=kernel).predict(new),
                [
                    _naive.chagny_roche(d, y, h, kernel, 0.1, noise)
                    for d, h in zip(
                        new, radii / _naive.reach(kernel), strict=True
                    )
                ],
            )
