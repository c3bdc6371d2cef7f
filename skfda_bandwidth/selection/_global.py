"""What the selectors share that minimise one criterion over all curves."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._numerics.arrays import TIE, Floats, Indices, Mask, Seed, sample_rows
from .._numerics.compiled import compiled
from .._validation import Numbers, check_memory, check_numbers, warn
from ._base import BlockSelector, Problem, check_n_candidates, quantile_levels
from ._distances import DistanceRows
from ._kernels import has_unbounded_support


class GlobalSelector(BlockSelector):
    """A selector that chooses one of `candidates_` by its `criterion_`."""

    max_samples: int | None
    random_state: Seed

    def _subsample(self, problem: Problem) -> Problem:
        """Keep the rows to score; they still meet all training curves."""
        distances = problem.distances
        rows = sample_rows(len(distances), self.max_samples, self.random_state)
        return problem._replace(distances=distances.subset(rows))

    def _choose(
        self,
        name: str,
        candidates: Floats | Indices,
        criterion: Floats,
        limits: tuple[float, float] = (0, np.inf),
    ) -> float:
        """Return the best; warn if it ends the user's own list, `name`."""
        self.candidates_, self.criterion_ = candidates, criterion
        is_list = getattr(self, name) is not None and len(candidates) > 1
        for end, way in ((0, "smaller"), (-1, "larger")) if is_list else ():
            runner_up = np.delete(criterion, end).min()
            if (
                criterion[end] < runner_up * (1 - TIE)
                and candidates[end] != limits[end]
            ):
                warn(
                    f"The criterion is still falling at {candidates[end]:g}, "
                    f"the end of {name}. Add {way} candidates, or pass "
                    f"{name}=None."
                )
        return float(candidates[self._best(criterion)])


class SingleBandwidthSelector(GlobalSelector):
    """A selector that gives all curves the same `bandwidth_`."""

    varies_by_curve = False
    bandwidths: Numbers | None
    quantile_range: tuple[float, float] | None
    n_candidates: int

    def _error_factor(self) -> Callable[[Floats], Floats] | None:
        """Return the factor on a curve's error, given its own weight."""
        return None

    def predict(self, distances: ArrayLike) -> Floats:
        """Return the one bandwidth, for each row of distances."""
        return np.full(len(self._read_block(distances)), self.bandwidth_)

    def _choose_at_least(self, least: float) -> None:
        """Choose again, for an estimator that fails on narrower windows.

        Of tied candidates the widest wins, as it serves the most new curves.
        """
        is_wide = self.candidates_ >= min(least, self.candidates_[-1])
        best = self._best(self.criterion_[is_wide][::-1])
        self.bandwidth_ = float(self.candidates_[is_wide][::-1][best])

    def _select(self, problem: Problem) -> None:
        factor = self._error_factor()
        problem = self._subsample(problem)
        problem = problem._replace(distances=problem.distances.in_memory())
        candidates = bandwidth_candidates(
            problem, self.bandwidths, self.quantile_range, self.n_candidates
        )
        criterion = problem.mean(problem.errors(candidates, factor))
        self.bandwidth_ = self._choose("bandwidths", candidates, criterion)


def bandwidth_candidates(
    problem: Problem,
    bandwidths: Numbers | None,
    quantile_range: tuple[float, float] | None,
    n_candidates: int,
) -> Floats:
    """Return the user's bandwidths, quantiles, or a geometric range."""
    size, n = check_n_candidates(n_candidates), len(problem.distances)
    if bandwidths is not None:
        return check_numbers(bandwidths, "bandwidths")
    # Now, rather than after a long pass over the distances.
    what = f"The errors of {n} curves under {size} candidates"
    check_memory(n * size, what, "Lower n_candidates")
    if quantile_range is not None:
        levels = quantile_levels(quantile_range, size)
        quantiles = _pairwise_quantiles(problem.distances, levels)
        if quantiles.any():
            return np.unique(quantiles[quantiles > 0]) / problem.reach
    low, high = _distance_range(problem.distances)
    if has_unbounded_support(problem.kernel):
        low /= 10  # Such kernels do best well below the nearest distance.
    return np.unique(np.geomspace(low, high, size))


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


@compiled
def _extremes(block: Floats) -> tuple[Floats, Floats, float]:
    """Return the least positive value of each row and column, and the top."""
    by_row = np.empty(block.shape[0])
    by_column = np.full(block.shape[1], np.inf)
    # As integers, which keep the order, and whose minimum is far faster.
    bits = block.view(np.int64)
    row_bits, column_bits = by_row.view(np.int64), by_column.view(np.int64)
    infinity, largest = column_bits[0], 0
    for i in range(len(bits)):
        least = infinity
        for j in range(bits.shape[1]):
            value = bits[i, j] if bits[i, j] > 0 else infinity
            least = min(least, value)
            column_bits[j] = min(column_bits[j], value)
            largest = max(largest, bits[i, j])
        row_bits[i] = least
    return by_row, by_column, np.array([largest]).view(np.float64)[0]


def _pairwise_quantiles(distances: DistanceRows, levels: Floats) -> Floats:
    """Return ``numpy.quantile`` of the visible pairs, without holding them.

    One pass counts the distances in narrow bins; a second collects those
    in the few bins that hold a wanted rank.
    """
    rule = distances.rule
    n_pairs = int((len(rule) - rule.n_hidden[distances.own]).sum())
    n_pairs //= 2 if distances.is_square else 1
    # Any bins would be exact. These hold about 2,000 pairs each.
    wanted = np.zeros(np.clip(n_pairs // 2000, 2**10, 2**21), dtype=np.bool_)
    pilot = distances.subset(sample_rows(len(distances), 16)).to_array()
    positive = pilot[pilot > 0] if pilot.any() else np.ones(1)
    low, high = np.quantile(positive, [0.001, 0.999]).view(np.int64).tolist()
    shift = ((high - low) // (len(wanted) - 2)).bit_length()

    def count(block: Floats) -> tuple[NDArray[np.int32], Floats]:
        bits, counts = block.view(np.int64), np.zeros_like(wanted, np.int32)
        size = _count_and_keep(
            bits.ravel(), low - 2**shift, shift, wanted, counts
        )
        return counts, block.ravel()[:size]

    def collect(block: Floats) -> tuple[Floats, Indices]:
        return np.unique(count(block)[1], return_counts=True)

    counts = np.zeros_like(wanted, np.int64)
    for _, found in distances.map_pairs(lambda b: count(b)[0], "Counting"):
        counts += found
    positions = levels * (n_pairs - 1)
    below = np.floor(positions).astype(np.int64)
    ranks = np.stack([below, np.minimum(below + 1, n_pairs - 1)])
    ranks += counts.sum() - n_pairs  # The zeros that pad blocks rank first.
    bins = np.searchsorted(np.cumsum(counts), ranks, side="right")
    wanted[bins] = True

    parts = [part for _, part in distances.map_pairs(collect, "Ranking")]
    values, repeats = (np.concatenate(x) for x in zip(*parts, strict=True))
    order = np.argsort(values)
    ranks -= np.cumsum(counts * ~wanted)[bins]
    at = np.searchsorted(np.cumsum(repeats[order]), ranks, side="right")
    lower, upper = values[order[np.minimum(at, len(order) - 1)]]
    return np.asarray(lower + (positions - below) * (upper - lower))


@compiled
def _count_and_keep(
    bits: NDArray[np.int64],
    base: int,
    shift: int,
    wanted: Mask,
    counts: NDArray[np.int32],
) -> int:
    """Count by bin, and move the wanted distances to the front."""
    n_found, top = 0, len(wanted) - 1
    for value in bits:
        # The bits of a non-negative float grow with it.
        at = np.uint64(min((max(value, base) - base) >> shift, top))
        counts[at] += 1
        if wanted[at]:
            bits[n_found] = value
            n_found += 1
    return n_found
