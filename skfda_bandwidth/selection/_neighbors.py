"""One number of neighbours, by leave-one-out cross-validation."""

import numpy as np
from numpy.typing import ArrayLike

from .._numerics.arrays import TIE, Floats, Indices, Seed, squared_norms
from .._validation import Counts, check_flag
from ._base import N_CANDIDATES, Loss, Problem
from ._global import GlobalSelector
from ._local import geometric_counts, given_counts
from ._windows import neighbor_radii


class KNeighborsSelector(GlobalSelector):
    r"""Choose one number of neighbours by leave-one-out cross-validation.

    The window at :math:`x` ends midway between its :math:`k`-th and next
    nearest training curves,

    .. math::
        h_k(x) = \big( d_{(k)}(x) + d_{(k+1)}(x) \big) / 2,

    so the windows follow the local density. This is ``funopare.knn.gcv`` of
    :footcite:t:`ferraty+vieu_2006`, and the default selector. That radius is
    the bandwidth of a kernel with an edge. Any other kernel has 99.9% of its
    mass within it: it is 3.3 bandwidths of the Gaussian.

    Args:
        n_neighbors: The candidates for :math:`k`, or a single one. By
            default they run geometrically from 1 to :math:`n - 2`.
        loss: ``"squared"``, or ``"absolute"`` for the norm of each residual,
            which a few large ones sway less.
        calibrate: For one-hot classes: score each :math:`k` after the best mix
            with equal probabilities, so that a good but overconfident model
            beats one that says nothing.
        max_samples: Score only this many curves, each against all the
            training curves, so that the cost grows linearly.
        random_state: Seeds that subset.

    Attributes:
        candidates\_: The values of :math:`k` tried, ascending.
        criterion\_: The mean leave-one-out error of each.
        n_neighbors\_: The first that minimises it.

    Examples:
        >>> import numpy as np
        >>> x = np.arange(20.0)
        >>> selector = KNeighborsSelector().fit(abs(x[:, None] - x), x**2)
        >>> selector.n_neighbors_
        1

    References:
        .. footbibliography::
    """

    def __init__(
        self,
        *,
        n_neighbors: Counts | None = None,
        loss: Loss = "squared",
        calibrate: bool = False,
        max_samples: int | None = None,
        random_state: Seed = 0,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.loss = loss
        self.calibrate = calibrate
        self.max_samples = max_samples
        self.random_state = random_state

    def _select(self, problem: Problem) -> None:
        rule = problem.distances.rule
        problem = self._subsample(problem)
        if self.n_neighbors is None:
            candidates = geometric_counts(1, rule.most_neighbors, N_CANDIDATES)
        else:
            candidates = given_counts(self.n_neighbors, rule)
        if not check_flag(self.calibrate, "calibrate"):
            criterion = problem.mean(problem.errors(candidates))
        elif self.loss == "squared":
            criterion = _calibrated_errors(problem, candidates)
        else:
            raise ValueError(
                "calibrate=True scores probabilities by their squared "
                "errors. Drop it, or loss='absolute'."
            )
        limits = 1, rule.most_neighbors
        best = self._choose("n_neighbors", candidates, criterion, limits)
        self.n_neighbors_ = int(best)

    def predict(self, distances: ArrayLike) -> Floats:
        """Return the bandwidths whose windows hold that many neighbours."""
        block = self._read_block(distances)
        radii = neighbor_radii(block, np.array([self.n_neighbors_]))
        return radii[:, 0] / self._reach


def _calibrated_errors(problem: Problem, counts: Indices) -> Floats:
    """Return the Brier score of each number of neighbours, after shrinkage.

    Measured from equal probabilities, let f be the held-out probabilities
    and t the one-hot classes. Shrinking f by a factor s gives the score
    ``mean |t - s f|^2``, which is least at ``s = mean(f . t) / mean |f|^2``.
    The factor is kept within [0, 1].
    """
    distances = problem.distances
    # Undo the centring of the one-hot classes; subtract equal probabilities.
    y = problem.y - problem.y.min(axis=0)
    y -= 1 / y.shape[1]
    targets = y[distances.own]

    def products(block: Floats, rows: slice) -> Floats:
        """Return |f|^2 and f . t, of shape (rows, 2, counts)."""
        fit = distances.local_fit
        own = distances.own_columns(rows)
        widths = fit.radii(block, counts) / problem.reach
        weights = distances.rule.weights
        fits = fit.means(block, own, y, widths, problem.kernel, weights).means
        cross = (fits @ targets[rows, :, np.newaxis])[..., 0]
        return np.stack([squared_norms(fits), cross], axis=1)

    width = len(counts) * (y.shape[1] + 1)
    squares, cross = problem.mean(
        distances.stack(products, "Leave-one-out errors", width=width)
    )
    shrinkage = (cross / squares.clip(TIE)).clip(0, 1)
    gain = shrinkage * (2 * cross - shrinkage * squares)
    errors: Floats = problem.mean(squared_norms(targets)) - gain
    return errors.clip(0)
