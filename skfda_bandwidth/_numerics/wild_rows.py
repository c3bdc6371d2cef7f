"""Find the few rows that lie beyond a break in the sizes of all."""

import math

import numpy as np
from scipy.spatial.distance import cdist

from .arrays import Floats, Mask, seeded_subset

# Leaving out a lone curve costs a covariance little, so this break is narrow.
_WILD_FACTOR = 5
# A kind of curve that none of so many resembles is too rare to matter.
_MOST_COMPARED = 200


def wild_rows(values: Floats, is_used: Mask | bool = True) -> Mask:
    """Mark the lone curves that would dominate the covariance of them all.

    Such a curve departs from the median curve, in a value or in a bend, far
    more than the others do. It stays if another departs likewise, as the
    positives among blanks do, unless they share their wildest value: a code.

    Args:
        values: The curves, of shape (curves, points).
        is_used: Marks the curves that may stay for that reason.
    """
    departures = values - np.median(values, axis=0)
    sizes = largest_departures(departures[..., np.newaxis])
    is_far = np.any(
        [beyond_a_break(s, _WILD_FACTOR, _WILD_FACTOR) for s in sizes.T], 0
    )
    rows = np.flatnonzero(is_far & is_used)
    far = departures[rows]
    peaks = values[rows, np.abs(far).argmax(axis=1)]
    others = seeded_subset(len(far), _MOST_COMPARED)
    reach = np.linalg.norm(far, axis=1, keepdims=True) / 2
    is_near = cdist(far, far[others]) < reach
    is_code = peaks[:, np.newaxis] == peaks[others]
    is_far[rows] = ~(is_near & ~is_code).any(axis=1)
    return np.asarray(is_far)


def beyond_a_break(
    sizes: Floats, over_median: float, over_next: float
) -> Mask:
    """Mark up to a quarter of the sizes, if they dwarf all the others."""
    most = min(math.ceil(len(sizes) / 4), (len(sizes) - 1) // 2)
    worst = np.sort(sizes)[::-1][: most + 1]
    median = np.median(sizes)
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
