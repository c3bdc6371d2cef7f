"""A few fixed draws that stand for a multivariate normal distribution.

They serve to impute missing points. See "Completing curves" in
docs/methods.md.
"""

from functools import cache

import numpy as np

from .arrays import Floats

# Each draw costs a prediction. With this many, the standard deviation is
# right to about 15% in any direction, and exact in the leading directions.
N_DRAWS = 24


def balanced_draws(root: Floats) -> Floats:
    """Return draws of mean 0 whose covariance is about ``root.T @ root``.

    This is moment matching: the scores of the first ``N_DRAWS - 1`` principal
    components are exactly uncorrelated, as are those of each further such set.

    Args:
        root: Of shape (any, size).

    Returns:
        An array of shape (N_DRAWS, size).
    """
    _, sizes, axes = np.linalg.svd(root, full_matrices=False)
    # The decomposition leaves the signs open, and they differ by processor.
    # Fix them by the product of each axis with an arbitrary, fixed vector.
    signs = np.sign(axes @ np.sqrt(np.arange(1, axes.shape[1] + 1)))
    n_sets = len(sizes) // (N_DRAWS - 1) + 1
    scores = np.hstack([_scores(seed) for seed in range(n_sets)])
    draws: Floats = scores[:, : len(sizes)] * (signs * sizes) @ axes
    return draws


@cache
def _scores(seed: int) -> Floats:
    """Return uncorrelated standard scores, of shape (N_DRAWS, N_DRAWS - 1)."""
    normal = np.random.RandomState(seed).normal(size=(N_DRAWS, N_DRAWS - 1))
    orthonormal, _ = np.linalg.qr(normal - normal.mean(axis=0))
    scores: Floats = orthonormal * N_DRAWS**0.5
    return scores
