"""Seeded subsets of the training curves."""

import numpy as np
from sklearn.utils import check_random_state

from .._typing import Indices, Seed


def sample_rows(n_rows: int, size: int | None, random_state: Seed) -> Indices:
    """Return `size` rows in ascending order, or all if there are no more."""
    generator = check_random_state(random_state)
    if size is None or size >= n_rows:
        return np.arange(n_rows)
    return np.sort(generator.choice(n_rows, size, replace=False))
