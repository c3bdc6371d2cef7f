"""A bandwidth for each curve, by the wild bootstrap in closed form."""

from dataclasses import replace
from functools import partial

import numpy as np

from .._numerics.arrays import Floats, Indices, squared_norms
from .._validation import Counts, check_number
from ._base import N_CANDIDATES, Problem
from ._local import LocalSelector, best_count, geometric_counts, given_counts
from ._windows import neighbor_radii, window_means


class BootstrapSelector(LocalSelector):
    r"""Choose a bandwidth by the wild-bootstrap error at each new curve.

    With an oversmoothed pilot :math:`\hat r_g` and its residuals
    :math:`\varepsilon_i`, the bootstrap error of
    :footcite:t:`ferraty+mas+vieu_2007` needs no resampling:

    .. math::
        \Big\| \sum_i w_i(x, h) \, \hat r_g(X_i) - \hat r_g(x) \Big\|^2
        + \sum_i w_i(x, h)^2 \, \|\varepsilon_i\|^2

    Args:
        n_neighbors: The candidates are the neighbour radii of these counts.
            By default they run geometrically from 1 to the pilot's count.
        oversmoothing: The pilot has this many times the neighbours that
            :class:`KNeighborsSelector` picks.

    Attributes:
        candidates\_: The neighbour counts tried, ascending.
        pilot_neighbors\_: The pilot's number of neighbours.

    Examples:
        >>> import numpy as np
        >>> rng = np.random.default_rng(0)
        >>> x = rng.random(200)
        >>> y = np.sin(6 * x) + rng.normal(0, 0.3, 200)
        >>> selector = BootstrapSelector().fit(abs(x[:, None] - x), y)
        >>> bool(0.02 < selector.predict([abs(x - 0.25)])[0] < 0.2)
        True

    References:
        .. footbibliography::
    """

    def __init__(
        self, *, n_neighbors: Counts | None = None, oversmoothing: float = 2.0
    ) -> None:
        self.n_neighbors = n_neighbors
        self.oversmoothing = oversmoothing

    def _select(self, problem: Problem) -> None:
        factor = check_number(self.oversmoothing, "oversmoothing", minimum=1)
        problem = problem._replace(distances=problem.distances.in_memory())
        distances = problem.distances
        y = problem.y
        kernel = problem.kernel

        # Step 1: the pilot's number of neighbours, a multiple of the best one.
        # When smoothing along a grid, the best one is already known.
        best = distances.local_fit.best_count
        if best == 1:  # The values have fine detail, which a wide pilot blurs.
            factor = 1
        oversmoothed = round(factor * (best or best_count(problem)))
        pilot = np.array([min(oversmoothed, distances.rule.most_neighbors)])
        if self.n_neighbors is None:
            candidates = geometric_counts(1, pilot[0], N_CANDIDATES)
        else:
            candidates = given_counts(self.n_neighbors, distances.rule)

        # Step 2: the pilot fit at the training curves, and its squared
        # residuals. With own=None no curve is left out of its own fit.
        fitted = replace(distances, own=None).stack(
            partial(_pilot_at_training, problem, pilot), "Pilot fit"
        )
        self.candidates_ = candidates
        self.pilot_neighbors_ = int(pilot[0])
        self._y = y
        self._fitted = fitted
        self._noise = (
            squared_norms(y - fitted)[:, np.newaxis]
            * distances.rule.scans_per_sample
        )
        self._weights = distances.rule.weights
        self._kernel = kernel

    def _terms(self, distances: Floats) -> tuple[Floats, dict[str, Floats]]:
        """Return the candidates, and their squared bias and variance."""
        counts = np.append(self.candidates_, self.pilot_neighbors_)
        widths = neighbor_radii(distances, counts) / self._reach
        candidates, pilot_width = np.hsplit(widths, [-1])
        pilot = window_means(
            distances, self._y, pilot_width, self._kernel, self._weights
        )
        # The mean of the bootstrap fits: the pilot's values, smoothed again.
        fits = window_means(
            distances, self._fitted, candidates, self._kernel, self._weights
        )
        # The variance of the bootstrap fits: the squared residuals, summed
        # under the squares of the normalised weights.
        noise = window_means(
            distances,
            self._noise,
            candidates,
            self._kernel,
            self._weights,
            exponent=2,
        )
        return candidates, {
            "bias": squared_norms(fits.means - pilot.means),
            "variance": noise.means[..., 0] * noise.totals / fits.totals**2,
        }


def _pilot_at_training(
    problem: Problem, count: Indices, block: Floats, rows: slice
) -> Floats:
    """Return the pilot fit at a block of training curves, of shape (rows, q).

    Args:
        problem: The training data.
        count: The pilot's number of neighbours, of shape (1,).
        block: Distances to all training curves, of shape (rows, n).
        rows: Not used; `DistanceRows.stack` passes it.
    """
    widths = neighbor_radii(block, count) / problem.reach
    weights = problem.distances.rule.weights
    fits = window_means(block, problem.y, widths, problem.kernel, weights)
    return fits.means[:, 0]
