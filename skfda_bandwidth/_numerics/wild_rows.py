"""Find wild rows: the few outliers that would dominate a covariance.

The rows are sorted by a measure of size. A break is a place in that order
where a size is many times both the next smaller one and the median. See
"Completing curves" in docs/methods.md.
"""

import math

import numpy as np
from scipy.spatial.distance import cdist

from .arrays import Floats, Mask, seeded_subset

# The ratio of sizes that makes a break. It can be this low, as a covariance
# loses little if a lone curve is wrongly left out.
_WILD_FACTOR = 5
# An outlier is compared with at most this many others. A kind of curve that
# resembles none of them is too rare to matter.
_MOST_COMPARED = 200


def wild_rows(values: Floats, is_used: Mask | bool = True) -> Mask:
    """Mark the lone curves that would dominate the covariance of them all.

    Such a curve departs from the median curve, in a value or in a second
    difference, far more than the others do. It is not marked if another
    outlier resembles it, as the positives among many blanks do. But two curves
    whose most extreme values are exactly equal do not count as resembling each
    other, as that value is likely an error code such as -999.

    Args:
        values: The curves, of shape (curves, points).
        is_used: Marks the curves that a resemblance may keep from being wild.
    """
    # Step 1: find the curves that lie beyond a break in either measure.
    departures = values - np.median(values, axis=0)
    sizes = largest_departures(departures[..., np.newaxis])
    is_far = np.any(
        [beyond_a_break(s, _WILD_FACTOR, _WILD_FACTOR) for s in sizes.T], 0
    )

    # Step 2: clear each that is within half its own departure of another.
    # A curve shares its peak with itself, and so cannot clear itself.
    rows = np.flatnonzero(is_far & is_used)
    far = departures[rows]
    peaks = values[rows, np.abs(far).argmax(axis=1)]
    others = seeded_subset(len(far), _MOST_COMPARED)
    radii = np.linalg.norm(far, axis=1, keepdims=True) / 2
    is_near = cdist(far, far[others]) < radii
    shares_peak = peaks[:, np.newaxis] == peaks[others]
    is_far[rows] = ~(is_near & ~shares_peak).any(axis=1)
    return np.asarray(is_far)


def beyond_a_break(
    sizes: Floats, over_median: float, over_next: float
) -> Mask:
    """Mark up to a quarter of the sizes, if they are far above the others.

    A break lies below a size that is more than `over_median` times the median,
    and more than `over_next` times the next smaller size. All sizes above the
    lowest break are marked. If the median is 0, none is.
    """
    most = min(math.ceil(len(sizes) / 4), (len(sizes) - 1) // 2)
    worst = np.sort(sizes)[::-1][: most + 1]
    median = np.median(sizes)
    is_break = worst[:-1] > np.maximum(
        over_median * median, over_next * worst[1:]
    )
    if median == 0 or not is_break.any():
        return np.zeros(len(sizes), dtype=bool)
    least_marked: float = worst[:-1][is_break][-1]
    return sizes >= least_marked


def largest_departures(values: Floats) -> Floats:
    """Return each row's largest absolute value and second difference.

    `values` has the shape (rows, points, coordinates). The result has the
    shape (rows, 2 * coordinates), with the values first.
    """
    views = values, np.diff(values, 2, axis=1)
    return np.hstack([np.abs(view).max(axis=1, initial=0) for view in views])
