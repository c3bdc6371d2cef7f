"""A bandwidth for each curve, by cross-validation around it."""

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
        self._fewest = min(fewest, len(rule) // 2)
        self._weights = rule.weights
        self._narrowest = min(best or self._fewest, self._fewest)

    def _terms(self, distances: Floats) -> tuple[Floats, dict[str, Floats]]:
        count: Indices = np.array([self._fewest])
        radii = self.candidates_ * self._reach
        counted = np.require(distances, np.float64, ["C", "W"])
        if self._narrowest < self._fewest:  # No ball is smaller than this.
            least = neighbor_radii(distances, count) * (1 + TIE)
            counted = np.where(distances < least, 0.0, distances)
        sums = np.zeros((len(distances), len(radii)))
        _sum_within_balls(
            counted,
            radii * (1 - TIE),
            np.require(self.errors_, np.float64, ["C", "W"]),
            np.require(self._weights, np.float64, ["C", "W"]),
            sums,
        )
        # The uniform kernel's edge lies at 1 + TIE.
        edges = np.broadcast_to(radii * (1 - 2 * TIE), sums.shape)
        sizes = np.column_stack([np.ones(len(self._weights)), self._weights])
        counts, masses = np.moveaxis(
            kernel_sums(counted, sizes, edges, uniform), 2, 0
        )
        sums /= (
            np.where(counts, masses, 1) if self.normalize else self._n_training
        )
        sums[counts < self._fewest] = np.inf
        if self._narrowest < self._fewest:
            ordered = np.partition(distances, self._narrowest - 1, axis=1)
            sums[radii <= ordered[:, [self._narrowest - 1]]] = np.inf

        candidates = np.tile(self.candidates_, (len(distances), 1))
        far = np.flatnonzero(counts[:, -1] < self._fewest)
        if len(far):
            candidates[far] = (
                neighbor_radii(distances[far], count) / self._reach
            )
        return candidates, {"local error": sums}


@compiled
def _sum_within_balls(
    distances: Floats,
    radii: Floats,
    errors: Floats,
    weights: Floats,
    sums: Floats,
) -> None:
    """Add up, for each radius, the errors of the curves within it."""
    # In chunks of curves, whose errors then stay in the cache for all rows.
    for start in range(0, distances.shape[1], 256):
        for row in range(len(distances)):
            for i in range(start, min(start + 256, distances.shape[1])):
                d = distances[row, i]
                weight = weights[i]
                for c in range(len(radii)):
                    share = weight if d < radii[c] else 0.0
                    sums[row, c] += share * errors[i, c]
