"""The bandwidths and neighbour counts that the selectors try."""

import numpy as np

from .._engine.distances import DistanceRows
from .._engine.held_out import HeldOutRule
from .._engine.kernel_weights import has_unbounded_support
from .._typing import Counts, Floats, Indices, Numbers
from .._validation import (
    MAX_CANDIDATES,
    check_candidates,
    check_integer,
    check_memory,
    check_number,
    check_numbers,
)
from ._base import Problem
from ._quantiles import pairwise_quantiles

N_CANDIDATES = 50
# A kernel without an edge does best well below the nearest distance.
_UNBOUNDED_REACH = 10


def check_n_candidates(n_candidates: int) -> int:
    """Return `n_candidates`, checked."""
    return check_integer(
        n_candidates,
        "n_candidates",
        maximum=MAX_CANDIDATES,
        because=" for the limit on memory and time",
    )


def quantile_levels(
    quantile_range: tuple[float, float], n_candidates: int
) -> Floats:
    """Return evenly spaced levels across `quantile_range`."""
    if np.shape(quantile_range) == (2,):
        low, high = (
            check_number(level, "quantile_range", minimum=0)
            for level in quantile_range
        )
        if low <= high <= 1:
            return np.linspace(low, high, check_n_candidates(n_candidates))
    raise ValueError(
        "quantile_range must be (low, high) with 0 <= low <= high <= 1, such "
        f"as (0.05, 0.5), got {quantile_range!r}."
    )


def bandwidth_candidates(
    problem: Problem,
    bandwidths: Numbers | None,
    quantile_range: tuple[float, float] | None,
    n_candidates: int,
) -> Floats:
    """Return the user's bandwidths, quantiles, or a geometric range."""
    size = check_n_candidates(n_candidates)
    if bandwidths is not None:
        return check_numbers(bandwidths, "bandwidths")
    n = len(problem.distances)
    check_memory(  # Now, rather than after a long pass over the distances.
        n * size,
        f"The errors of {n} curves under {size} candidates",
        "Lower n_candidates",
    )
    if quantile_range is not None:
        levels = quantile_levels(quantile_range, size)
        quantiles = pairwise_quantiles(problem.distances, levels)
        if quantiles.any():
            return np.unique(quantiles[quantiles > 0])
    low, high = _distance_range(problem.distances)
    if has_unbounded_support(problem.kernel):
        low /= _UNBOUNDED_REACH
    return np.unique(np.geomspace(low, high, size))


def given_counts(n_neighbors: Counts, rule: HeldOutRule) -> Indices:
    """Return the user's neighbour counts, cut to what the rule leaves."""
    counts = [
        check_integer(
            k,
            "n_neighbors",
            maximum=max(rule.n_given - 2, 1),
            because=f" for {rule.n_given} curves, of which one is left out "
            "and one marks the edge of the window",
        )
        for k in check_candidates(n_neighbors, "n_neighbors")
    ]
    return np.unique(np.minimum(counts, rule.most_neighbors))


def _distance_range(distances: DistanceRows) -> tuple[float, float]:
    """Return the median distance to a nearest distinct curve, and the top."""
    nearest = np.full(len(distances), np.inf)
    largest = 0.0
    for rows, found in distances.map_pairs(_extremes, "Range of distances"):
        by_row, by_column, top = found
        nearest[rows] = np.minimum(nearest[rows], by_row)
        if distances.is_square:
            later = nearest[rows.start :]
            np.minimum(later, by_column, out=later)
        largest = max(largest, top)
    if largest == 0:  # All curves are equal: any bandwidth does.
        return 1.0, 1.0
    return float(np.median(nearest[nearest < np.inf])), largest


def _extremes(block: Floats) -> tuple[Floats, Floats, float]:
    largest = float(block.max())
    block[block == 0] = np.inf
    return block.min(axis=1), block.min(axis=0), largest
