"""Base classes of the selectors that make one choice for all curves.

They average a held-out error (that of predicting a training curve without
itself) over the training curves, and take the candidate with the least mean.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from .._numerics.arrays import TIE, Floats, Indices, Seed, seeded_subset
from .._validation import Numbers, check_memory, check_numbers, warn
from ._base import BlockSelector, Problem, check_n_candidates, quantile_levels
from ._kernels import has_unbounded_support
from ._pairs import distance_range, pairwise_quantiles

# Kernels of unbounded support do best well below the distance to the nearest
# curve, so their candidates start this many times lower.
_UNBOUNDED_EXTENSION = 10


class GlobalSelector(BlockSelector):
    """A selector that chooses one of `candidates_` by its `criterion_`."""

    max_samples: int | None
    random_state: Seed

    def _subsample(self, problem: Problem) -> Problem:
        """Score only a random subset of the curves, if `max_samples` says so.

        Each of them is still predicted from all the training curves.
        """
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
        """Store the candidates and their criterion, and return the best one.

        Warn if the user gave the candidates and the first or the last is
        strictly the best, because a better one may lie beyond it.

        Args:
            name: The parameter through which a user gives candidates.
            candidates: Ascending, of shape (candidates,).
            criterion: The mean error of each candidate.
            limits: The least and the largest possible candidate, at which a
                warning would be of no use.
        """
        self.candidates_ = candidates
        self.criterion_ = criterion
        is_list = getattr(self, name) is not None and len(candidates) > 1
        ends_to_check = [(0, "smaller"), (-1, "larger")] if is_list else []
        for end, way in ends_to_check:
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
        """Return the penalty on the held-out errors, or None for no penalty.

        It maps a curve's weight in its own fit to a factor on its error.
        """
        return None

    def predict(self, distances: ArrayLike) -> Floats:
        """Return the one bandwidth, for each row of distances."""
        return np.full(len(self._read_block(distances)), self.bandwidth_)

    def _choose_at_least(self, least: float) -> None:
        """Set `bandwidth_` to the best candidate that is at least `least`.

        This serves an estimator that fails on narrower windows. If no
        candidate is so wide, the widest is taken. Of tied candidates the
        widest wins too, as it leaves the fewest new curves without neighbours.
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
    """Return the bandwidths to try, distinct and ascending.

    They are the user's `bandwidths` if given. Otherwise they are quantiles of
    the pairwise distances, if `quantile_range` is given and some of them are
    positive. Otherwise they run geometrically from the median distance to the
    nearest distinct curve up to the largest distance.
    """
    size = check_n_candidates(n_candidates)
    n = len(problem.distances)
    if bandwidths is not None:
        return check_numbers(bandwidths, "bandwidths")
    # Check the memory now, rather than after a long pass over the distances.
    what = f"The errors of {n} curves under {size} candidates"
    check_memory(n * size, what, "Lower n_candidates")
    if quantile_range is not None:
        levels = quantile_levels(quantile_range, size)
        quantiles = pairwise_quantiles(problem.distances, levels)
        if quantiles.any():
            return np.unique(quantiles[quantiles > 0]) / problem.reach
    low, high = distance_range(problem.distances)
    if has_unbounded_support(problem.kernel):
        low /= _UNBOUNDED_EXTENSION
    return np.unique(np.geomspace(low, high, size))
