"""A number of neighbours for each training curve."""

import math

import numpy as np
from numpy.typing import ArrayLike

from .._numerics.arrays import Floats
from .._validation import Counts
from ._base import N_CANDIDATES, Loss, Problem
from ._local import (
    LocalSelector,
    first_nearest,
    geometric_counts,
    given_counts,
)
from ._windows import neighbor_radii

# The candidates of funopare.knn.lcv, in R's npfda, start at 10 neighbours and
# rise in steps of a hundredth of the number of curves.
_NPFDA_FIRST_COUNT = 10
_NPFDA_STEP_DIVISOR = 100


class LocalKNeighborsSelector(LocalSelector):
    r"""Borrow the best number of neighbours of the nearest training curve.

    Each training curve takes the :math:`k` that minimises its own
    leave-one-out error. A new curve uses the :math:`k` of its nearest
    training curve (the first, if tied) and the radius :math:`h_k(x)` of
    :class:`KNeighborsSelector`. This is ``funopare.knn.lcv`` of
    :footcite:t:`ferraty+vieu_2006`, which :footcite:t:`kuruczova+kolacek`
    ran as their nearest neighbours method. To give that routine's results,
    it leaves out one row at a time if the only replicates are a few exact
    copies and no `groups` were given.

    Args:
        n_neighbors: The candidates for :math:`k`. By default
            ``range(10, n // 2 + 1, ceil(n / 100))``, starting at ``n // 4``
            below 22 curves. In a :class:`~skfda_bandwidth.SelectorSmoother`
            they run geometrically, from the best single :math:`k`.
        loss: ``"squared"`` or ``"absolute"``. It changes ``errors_``, but not
            which of a curve's errors is least.

    Attributes:
        candidates\_: The values of :math:`k` tried, ascending.
        errors\_: The error by training curve and candidate.
        n_neighbors\_: The :math:`k` of each training curve.

    Examples:
        >>> import numpy as np
        >>> x = np.arange(6.0) ** 2
        >>> selector = LocalKNeighborsSelector(n_neighbors=[1, 2])
        >>> selector.fit(abs(x[:, None] - x), x).n_neighbors_
        array([1, 2, 1, 2, 2, 1])

    References:
        .. footbibliography::
    """

    def __init__(
        self, *, n_neighbors: Counts | None = None, loss: Loss = "squared"
    ) -> None:
        self.loss = loss
        self.n_neighbors = n_neighbors

    def _select(self, problem: Problem) -> None:
        n = len(problem.y)
        rule = problem.distances.rule
        if self.n_neighbors is not None:
            candidates = given_counts(self.n_neighbors, rule)
        elif best := problem.distances.local_fit.best_count:
            # Along a grid, start from the best count for the whole grid.
            last = max(n // 2, best)
            candidates = geometric_counts(best, last, N_CANDIDATES)
        else:
            first = _NPFDA_FIRST_COUNT
            if n // 2 <= first:  # Too few curves to start there.
                first = max(n // 4, 1)
            step = math.ceil(n / _NPFDA_STEP_DIVISOR)
            counts = np.arange(first, n // 2 + 1, step)
            candidates = np.unique(counts.clip(1, rule.most_neighbors))
        self.candidates_ = candidates
        self.errors_ = problem.errors(candidates)
        self.n_neighbors_ = candidates[self._best(self.errors_)]

    def _terms(self, distances: Floats) -> tuple[Floats, dict[str, Floats]]:
        """Return the candidates, and the nearest training curve's errors."""
        errors = self.errors_[first_nearest(distances)]
        widths = neighbor_radii(distances, self.candidates_) / self._reach
        return widths, {"error of the nearest curve": errors}

    def predict(self, distances: ArrayLike) -> Floats:
        """Return the bandwidth of each row's borrowed number of neighbours."""
        block = self._read_block(distances)
        counts = self.n_neighbors_[first_nearest(block)]
        return neighbor_radii(block, counts[:, np.newaxis])[:, 0] / self._reach
