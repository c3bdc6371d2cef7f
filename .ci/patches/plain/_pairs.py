"""The range and the quantiles of the distances between training curves."""

import numpy as np
from skfda._utils._numerics.arrays import Floats
from skfda.misc.bandwidth_selection._distances import DistanceRows


def distance_range(distances: DistanceRows) -> tuple[float, float]:
    """Return a typical least distance, and the largest distance.

    The first is the median distance from a curve to its nearest distinct one.
    """
    largest = float(distances.matrix.max())
    if largest == 0:  # All curves are equal: any bandwidth does.
        return 1.0, 1.0
    nearest = distances.stack(
        lambda block, _: block.min(axis=1, where=block > 0, initial=largest)
    )
    return float(np.median(nearest)), largest


def pairwise_quantiles(distances: DistanceRows, levels: Floats) -> Floats:
    """Return the quantiles of the distances, each pair taken once."""
    is_later = np.arange(len(distances.rule)) > distances.own[:, np.newaxis]
    return np.quantile(distances.matrix[is_later], levels)
