"""Windows along a grid, as scikit-fda's smoother measures and counts them."""

from collections.abc import Callable

import numpy as np
from skfda.misc.metrics import PairwiseMetric

from .._numerics.arrays import TIE, Floats, Indices
from .._smoothers.along_domain import GridSmoother


def between_points(
    metric: Callable[..., Floats],
    points: Floats,
    queries: Floats,
    columns: slice,
) -> Floats:
    """The `Measure` of a scikit-fda metric between points of the domain."""
    pairwise: PairwiseMetric[Floats] = PairwiseMetric(metric)
    return np.array(pairwise(queries, points[columns]), np.float64, order="C")


def with_own_point(smoother: GridSmoother, count: int) -> int:
    """Return how many points a window of `count` others holds, ties too."""

    def sizes(block: Floats, rows: slice) -> Indices:
        last = np.partition(block, count - 1, axis=1)[:, [count - 1]]
        return np.asarray(1 + (block <= last * (1 + TIE)).sum(axis=1))

    return int(np.median(smoother.distances(None).stack(sizes, "Windows")))


def wide_enough(smoother: GridSmoother, at: Floats) -> float:
    """Return the bandwidth, widened until scikit-fda can fit every line."""
    chosen, kernel = smoother.bandwidths(at[:1]), smoother.weighting.kernel
    if smoother.polynomial.degree == 0:
        return float(chosen.item())

    def widths(block: Floats, rows: slice) -> Floats:
        return smoother.polynomial.widened(block, chosen, kernel)

    return float(smoother.distances(at).stack(widths, "Windows").max())
