"""A bandwidth for each curve, by cross-validation around it.

The "ball" of a bandwidth holds the training curves that lie within its window
around the new curve. Their leave-one-out errors are averaged.
"""

import numpy as np
from skfda.misc.kernels import uniform

from .._numerics.arrays import TIE, Floats, Indices
from .._numerics.compiled import compiled
from .._validation import Numbers, check_flag, check_integer
from ._base import N_CANDIDATES, Loss, Problem
from ._global import bandwidth_candidates
from ._kernels import kernel_sums
from ._local import LocalSelector
from ._windows import neighbor_radii

# The errors of this many training curves stay in the processor's cache while
# they are added up for all the new curves.
_CHUNK_SIZE = 256


class LocalCVSelector(LocalSelector):
    r"""Choose a bandwidth by the leave-one-out errors near each new curve.

    .. math::
        LCV_x(h) = \operatorname*{mean}_{i :\, d(X_i, x) < h}
        \|Y_i - \hat r_{-i}(X_i, h)\|^2

    These are equations (9) and (10) of :footcite:t:`kuruczova+kolacek`. Under
    a kernel without an edge, the ball reaches as far as the window does; see
    :class:`KNeighborsSelector`.

    Args:
        min_neighbors: Only balls with this many samples (at most half of
            them) compete. If none has, that neighbour radius is used. In a
            :class:`~skfda_bandwidth.SelectorSmoother` windows as small as the
            best single one compete too, judged on a ball of this size.
        normalize: Divide by the number of curves in the ball. If false,
            divide by :math:`n` as the paper prints it, which nearly always
            picks the smallest candidate.
        bandwidths: Your own candidates; see :class:`LeaveOneOutSelector`.
        quantile_range: Take quantiles of the pairwise distances instead.
        n_candidates: How many candidates to make.
        loss: ``"squared"``, or ``"absolute"`` for the norm of each residual,
            which a few large ones sway less.

    Attributes:
        candidates\_: The bandwidths tried, ascending.
        errors\_: The error by training curve and candidate.

    Examples:
        >>> import numpy as np
        >>> x = np.arange(40.0)
        >>> y = np.where(x < 20, np.sin(x / 2), (-1) ** x)
        >>> selector = LocalCVSelector(min_neighbors=3, bandwidths=[2, 8])
        >>> selector = selector.fit(abs(x[:, None] - x), y)
        >>> selector.predict([abs(x - 8), abs(x - 32)])
        array([2., 8.])

    References:
        .. footbibliography::
    """

    def __init__(
        self,
        *,
        min_neighbors: int = 10,
        normalize: bool = True,
        bandwidths: Numbers | None = None,
        quantile_range: tuple[float, float] | None = None,
        n_candidates: int = N_CANDIDATES,
        loss: Loss = "squared",
    ) -> None:
        self.min_neighbors = min_neighbors
        self.normalize = normalize
        self.bandwidths = bandwidths
        self.quantile_range = quantile_range
        self.n_candidates = n_candidates
        self.loss = loss

    def _select(self, problem: Problem) -> None:
        fewest = check_integer(self.min_neighbors, "min_neighbors")
        check_flag(self.normalize, "normalize")
        problem = problem._replace(distances=problem.distances.in_memory())
        best = problem.distances.local_fit.best_count
        candidates = bandwidth_candidates(
            problem, self.bandwidths, self.quantile_range, self.n_candidates
        )
        self.candidates_ = candidates
        self.errors_ = problem.errors(candidates)
        rule = problem.distances.rule
        fewest = round(fewest * rule.scans_per_sample)
        # A criterion averages over at least `_fewest` curves, and a window
        # holds at least `_narrowest`. The two differ only along a grid, if the
        # best number of neighbours over the whole grid is smaller.
        self._fewest = min(fewest, len(rule) // 2)
        self._weights = rule.weights
        self._narrowest = min(best or self._fewest, self._fewest)

    def _terms(self, distances: Floats) -> tuple[Floats, dict[str, Floats]]:
        """Return the candidates, and the mean error in the ball of each."""
        count: Indices = np.array([self._fewest])
        radii = self.candidates_ * self._reach

        # Step 1: if windows may hold fewer curves than a criterion needs, put
        # the `_fewest` nearest curves in every ball, by moving them to 0.
        ball_distances = np.require(distances, np.float64, ["C", "W"])
        if self._narrowest < self._fewest:
            least = neighbor_radii(distances, count) * (1 + TIE)
            ball_distances = np.where(distances < least, 0.0, distances)

        # Step 2: add up the weighted errors strictly inside each ball.
        criterion = np.zeros((len(distances), len(radii)))
        _sum_within_balls(
            ball_distances,
            radii * (1 - TIE),
            np.require(self.errors_, np.float64, ["C", "W"]),
            np.require(self._weights, np.float64, ["C", "W"]),
            criterion,
        )

        # Step 3: count and weigh the curves in each ball, and divide. The
        # uniform kernel reaches to 1 + TIE, so 1 - 2 TIE gives the same balls.
        edges = np.broadcast_to(radii * (1 - 2 * TIE), criterion.shape)
        sizes = np.column_stack([np.ones(len(self._weights)), self._weights])
        totals = kernel_sums(ball_distances, sizes, edges, uniform)
        counts, masses = np.moveaxis(totals, 2, 0)
        criterion /= (
            np.where(counts, masses, 1) if self.normalize else self._n_training
        )

        # Step 4: rule out the balls and the windows with too few curves.
        criterion[counts < self._fewest] = np.inf
        if self._narrowest < self._fewest:
            ordered = np.partition(distances, self._narrowest - 1, axis=1)
            criterion[radii <= ordered[:, [self._narrowest - 1]]] = np.inf

        # Step 5: if even the largest ball has too few, replace all candidates
        # by the bandwidth whose window holds `_fewest` curves.
        candidates = np.tile(self.candidates_, (len(distances), 1))
        far = np.flatnonzero(counts[:, -1] < self._fewest)
        if len(far):
            candidates[far] = (
                neighbor_radii(distances[far], count) / self._reach
            )
        return candidates, {"local error": criterion}


@compiled
def _sum_within_balls(
    distances: Floats,
    radii: Floats,
    errors: Floats,
    weights: Floats,
    sums: Floats,
) -> None:
    """Add up, for each radius, the weighted errors of the curves within it.

    Args:
        distances: From new curves to the training curves, of shape (rows, n).
        radii: Of shape (candidates,).
        errors: The leave-one-out errors, of shape (n, candidates).
        weights: How much each training curve counts, of shape (n,).
        sums: Is added to, and has shape (rows, candidates).
    """
    n = distances.shape[1]
    for start in range(0, n, _CHUNK_SIZE):
        for row in range(len(distances)):
            for i in range(start, min(start + _CHUNK_SIZE, n)):
                d = distances[row, i]
                weight = weights[i]
                for c in range(len(radii)):
                    share = weight if d < radii[c] else 0.0
                    sums[row, c] += share * errors[i, c]
