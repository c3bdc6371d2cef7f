"""What the selectors share that minimise one criterion over all curves."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from .._numerics.arrays import TIE, Floats, Indices, Seed, seeded_subset
from .._validation import Numbers, check_memory, check_numbers, warn
from ._base import BlockSelector, Problem, check_n_candidates, quantile_levels
from ._kernels import has_unbounded_support
from ._pairs import distance_range, pairwise_quantiles


class GlobalSelector(BlockSelector):
    """A selector that chooses one of `candidates_` by its `criterion_`."""

    max_samples: int | None
    random_state: Seed

    def _subsample(self, problem: Problem) -> Problem:
        """Keep the rows to score; they still meet all training curves."""
        distances = problem.distances
        rows = seeded_subset(
            len(distances), self.max_samples, self.random_state
        )
        return problem._replace(distances=distances.subset(rows))

    def _choose(
        self,
        name: str,
        candidates: Floats | Indices,
        criterion: Floats,
        limits: tuple[float, float] = (0, np.inf),
    ) -> float:
        """Return the best; warn if it ends the user's own list, `name`."""
        self.candidates_ = candidates
        self.criterion_ = criterion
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
    size = check_n_candidates(n_candidates)
    n = len(problem.distances)
    if bandwidths is not None:
        return check_numbers(bandwidths, "bandwidths")
    # Now, rather than after a long pass over the distances.
    what = f"The errors of {n} curves under {size} candidates"
    check_memory(n * size, what, "Lower n_candidates")
    if quantile_range is not None:
        levels = quantile_levels(quantile_range, size)
        quantiles = pairwise_quantiles(problem.distances, levels)
        if quantiles.any():
            return np.unique(quantiles[quantiles > 0]) / problem.reach
    low, high = distance_range(problem.distances)
    if has_unbounded_support(problem.kernel):
        low /= 10  # Such kernels do best well below the nearest distance.
    return np.unique(np.geomspace(low, high, size))
