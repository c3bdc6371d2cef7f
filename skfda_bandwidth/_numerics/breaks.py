"""Find the few rows that lie beyond a break in the sizes of all."""

import math

import numpy as np

from .arrays import Floats, Mask


def beyond_a_break(
    sizes: Floats, over_median: float, over_next: float
) -> Mask:
    """Mark up to a quarter of the sizes, if they dwarf all the others."""
    most = min(math.ceil(len(sizes) / 4), (len(sizes) - 1) // 2)
    worst, median = np.sort(sizes)[::-1][: most + 1], np.median(sizes)
    is_break = worst[:-1] > np.maximum(
        over_median * median, over_next * worst[1:]
    )
    if median == 0 or not is_break.any():
        return np.zeros(len(sizes), dtype=bool)
    return np.asarray(sizes >= worst[:-1][is_break][-1])


def largest_departures(values: Floats) -> Floats:
    """Return each row's largest value and largest bend, by coordinate."""
    views = values, np.diff(values, 2, axis=1)
    return np.hstack([np.abs(view).max(axis=1, initial=0) for view in views])
