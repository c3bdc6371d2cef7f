"""Numbers of neighbours to try, and the base class of the local selectors.

A local selector chooses a bandwidth for each new curve separately. Here a
"count" is a number of neighbours.
"""

import abc

import numpy as np
from numpy.typing import ArrayLike

from .._numerics.arrays import Floats, Indices, first_minimum
from .._validation import Counts, check_candidates, check_integer
from ._base import N_CANDIDATES, BlockSelector, Problem
from ._held_out import HeldOutRule
from ._windows import nearest_ties


def first_nearest(distances: Floats) -> Indices:
    """Return each row's nearest training curve; the first, if tied."""
    first: Indices = nearest_ties(distances).argmax(axis=1)
    return first


def geometric_counts(first: int, last: int, size: int) -> Indices:
    """Return up to `size` distinct counts from `first` to `last`.

    They are spaced geometrically, and are at least 1.
    """
    last = max(last, 1)
    counts = np.geomspace(min(max(first, 1), last), last, size)
    return np.unique(np.rint(counts).astype(np.intp))


def given_counts(n_neighbors: Counts, rule: HeldOutRule) -> Indices:
    """Return the user's numbers of neighbours, checked, distinct and sorted.

    Any that exceeds what a held-out curve has available is lowered to that.
    """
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


def best_count(problem: Problem) -> int:
    """Return the number of neighbours with the least mean held-out error."""
    most = problem.distances.rule.most_neighbors
    counts = geometric_counts(1, most, N_CANDIDATES)
    criterion = problem.mean(problem.errors(counts))
    return int(counts[first_minimum(criterion, problem.spread)])


class LocalSelector(BlockSelector):
    """A selector that minimises a criterion of its own at each new curve."""

    @abc.abstractmethod
    def _terms(self, distances: Floats) -> tuple[Floats, dict[str, Floats]]:
        """Return each row's candidates, and the terms of its criterion.

        `distances` has shape (rows, n). The candidate bandwidths, and each
        named term, have shape (rows, candidates).
        """

    def criterion(
        self, distances: ArrayLike
    ) -> tuple[Floats, dict[str, Floats]]:
        """Return the candidate bandwidths and the criterion of each row.

        The criterion is a dict of the terms that add up to it, each with
        the shape of the candidates; it is infinite where one is ruled out.
        """
        return self._terms(self._read_block(distances))

    def predict(self, distances: ArrayLike) -> Floats:
        """Return a bandwidth for each row of distances to the n curves."""
        candidates, terms = self.criterion(distances)
        best = self._best(np.sum(list(terms.values()), axis=0))
        return candidates[np.arange(len(best)), best]
