"""Batches and seeded subsets of the training curves."""

import numpy as np
from sklearn.utils import check_random_state

from .._typing import Floats, Indices, Seed
from .._validation import check_integer

# Enough to rank and calibrate fits; each is still predicted from all curves.
SCORED_CURVES = 1000


def in_batches(n_rows: int, size: int) -> list[slice]:
    """Cut rows into slices; scikit-learn's spends 0.1 ms on its checks."""
    size = max(size, 1)
    return [slice(i, min(i + size, n_rows)) for i in range(0, n_rows, size)]


def sample_rows(
    n_rows: int, size: int | None, random_state: Seed = 0
) -> Indices:
    """Return `size` rows in ascending order, or all if there are no more."""
    if size is None or check_integer(size, "max_samples") >= n_rows:
        return np.arange(n_rows)
    generator = check_random_state(random_state)
    return np.sort(generator.choice(n_rows, size, replace=False))


def shuffled_by(sizes: Floats, y: Floats) -> Indices:
    """Return the rows in a random order that depends on their values alone."""
    key = np.round(sizes / (sizes.max() or 1), 9)
    order = np.lexsort([key, *y.T[:100]])
    return np.asarray(np.random.default_rng(0).permutation(order))
