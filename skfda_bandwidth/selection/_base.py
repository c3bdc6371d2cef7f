"""The base classes of the bandwidth selectors, and the errors they score.

`BandwidthSelector` is the public interface. `BlockSelector` is the base of the
built-in selectors. It checks the training data and bundles them in a
`Problem`, which computes held-out errors: those of predicting each training
curve's response without that curve, and without any other that the held-out
rule (`HeldOutRule`) hides from it.
"""

import abc
from collections.abc import Callable
from typing import Literal, NamedTuple, TypeAlias, cast

import numpy as np
from numpy.typing import ArrayLike
from skfda.misc.kernels import epanechnikov
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted
from typing_extensions import Self

from .._numerics.arrays import (
    Floats,
    Indices,
    centered,
    first_minimum,
    squared_norms,
)
from .._validation import (
    MAX_CANDIDATES,
    check_finite,
    check_integer,
    check_number,
    check_several,
    redefines,
)
from ._distances import DistanceRows, copy_columns, read_distances
from ._held_out import HeldOutRule
from ._kernels import Kernel, check_kernel
from ._windows import own_weights

Loss: TypeAlias = Literal["squared", "absolute"]

# How many bandwidths or numbers of neighbours a selector tries by default.
N_CANDIDATES = 50


class BandwidthSelector(BaseEstimator, abc.ABC):  # type: ignore[misc]
    """Base class of the rules that choose a bandwidth for each curve.

    A selector sees only distances and numeric responses, so it serves any
    metric, in regression and in classification. A subclass defines
    :meth:`predict`, and :meth:`fit` if it learns anything.

    Attributes:
        fits_on: What :meth:`fit` gets as distances: the dense ``"matrix"``
            once a class writes ``fit``; for the built-in selectors and their
            subclasses ``"blocks"``, which ``numpy.asarray`` makes dense.
        varies_by_curve: Whether curves may get different bandwidths.

    Examples:
        >>> import numpy as np
        >>> from skfda_bandwidth.selection import BandwidthSelector
        >>> class MedianSelector(BandwidthSelector):
        ...     def predict(self, distances):
        ...         return np.median(distances, axis=1)
        >>> MedianSelector().predict(np.array([[1.0, 2.0, 9.0]]))
        array([2.])
    """

    fits_on: Literal["nothing", "matrix", "blocks"] = "nothing"
    varies_by_curve = True

    def __init_subclass__(cls, **options: object) -> None:
        super().__init_subclass__(**options)
        if cls.fits_on == "nothing" and redefines(cls, "fit", "fits_on"):
            cls.fits_on = "matrix"

    def fit(
        self,
        distances: ArrayLike,
        y: ArrayLike,
        *,
        kernel: Kernel = epanechnikov,
    ) -> Self:
        """Learn from the training curves; by default, nothing.

        Args:
            distances: The (n, n) array of their distances.
            y: Their responses, of shape (n, q); one-hot for classes.
            kernel: The kernel that the bandwidths are for.
        """
        return self

    @abc.abstractmethod
    def predict(self, distances: ArrayLike) -> Floats:
        """Return a bandwidth for each row of distances to the n curves."""


class Problem(NamedTuple):
    """The training data of a selector, and their held-out errors.

    Attributes:
        distances: From the scored curves to all n training curves. The scored
            curves are the training curves whose errors enter the criterion.
        y: The responses minus their median, of shape (n, q).
        spread: The root mean square of the norms of the rows of `y`.
        kernel: The kernel that the bandwidths are for.
        loss: Whether an error is the squared norm of a residual, or its norm.
    """

    distances: DistanceRows
    y: Floats
    spread: float
    kernel: Kernel
    loss: Loss

    @property
    def reach(self) -> float:
        """The radius of a window, in bandwidths."""
        return self.distances.local_fit.reach(self.kernel)

    def mean(self, errors: Floats) -> Floats:
        """Return the weighted mean over the first axis, the scored curves."""
        return self.distances.rule.mean(errors, self.distances.own)

    def errors(
        self,
        candidates: Floats | Indices,
        factor: Callable[[Floats], Floats] | None = None,
    ) -> Floats:
        """Return the held-out errors, of shape (scored curves, candidates).

        Args:
            candidates: Ascending bandwidths or, if integers, numbers of
                neighbours.
            factor: Maps a curve's weight in its own fit to a factor on its
                squared error.
        """
        distances = self.distances
        y = self.y
        kernel = self.kernel
        fit = distances.local_fit
        weights = distances.rule.weights
        reach = self.reach

        def block_errors(block: Floats, rows: slice) -> Floats:
            own = distances.own_columns(rows)
            widths = cast(Floats, candidates)
            if candidates.dtype.kind == "i":
                widths = fit.radii(block, cast(Indices, candidates)) / reach
            fits = fit.means(block, own, y, widths, kernel, weights)
            squares = squared_norms(fits.means - y[own, np.newaxis])
            if factor is not None:
                u = own_weights(block, widths, kernel, weights[own], fits)
                return squares * factor(u)
            if fit.noise is not None:
                # Stein's unbiased risk estimate, up to a constant. The full
                # fit's residual is 1 - u times the held-out one.
                u = own_weights(block, widths, kernel, weights[own], fits)
                return (1 - u) ** 2 * squares + 2 * fit.noise * u
            return squares

        width = len(candidates) * (y.shape[1] + 1)
        squares = distances.stack(
            block_errors, "Leave-one-out errors", width=width
        )
        return np.sqrt(squares) if self.loss == "absolute" else squares


class BlockSelector(BandwidthSelector):
    """A selector that works on a block of rows of the distances at a time.

    `fit` checks the data and passes a `Problem` to the subclass's `_select`.
    """

    fits_on = "blocks"
    loss: Loss = "squared"
    _n_training = 0
    # The radius of a window in bandwidths, under the kernel seen in fit.
    _reach: float

    @abc.abstractmethod
    def _select(self, problem: Problem) -> None:
        """Set the fitted attributes."""

    def fit(
        self,
        distances: ArrayLike,
        y: ArrayLike,
        *,
        kernel: Kernel = epanechnikov,
    ) -> Self:
        """Select from the (n, n) distances and the responses or labels."""
        check_kernel(kernel)
        if self.loss not in ("squared", "absolute"):
            raise ValueError(
                f"loss must be 'squared' or 'absolute', got {self.loss!r}."
            )
        if not isinstance(distances, DistanceRows):
            matrix = read_distances(distances, "distances", square=True)
            rule = HeldOutRule.leave_one_out(len(matrix))
            own = np.arange(len(matrix))
            distances = DistanceRows(matrix, copy_columns, rule, own)
        n = len(distances.rule)
        check_several(n)
        y, spread = centered(_read_responses(y, n))
        self._n_training = 0  # The selector stays unfitted if _select fails.
        self._spread = spread
        problem = Problem(distances, y, spread, kernel, self.loss)
        self._reach = problem.reach
        self._select(problem)
        self._n_training = n
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return self._n_training > 0

    def _best(self, errors: Floats) -> Indices:
        """Return the index of the least error along the last axis.

        Of errors that differ only by rounding, the first is taken.
        """
        return first_minimum(
            errors**2 if self.loss == "absolute" else errors, self._spread
        )

    def _read_block(self, distances: ArrayLike) -> Floats:
        """Return checked distances from new curves, of shape (rows, n)."""
        check_is_fitted(self)
        block = read_distances(distances, "distances", square=False)
        if block.shape[1] != self._n_training:
            raise ValueError(
                f"distances has {block.shape[1]} columns. Pass one for each "
                f"of the {self._n_training} training curves."
            )
        return block


def _read_responses(y: ArrayLike, n_curves: int) -> Floats:
    """Return y as an (n_curves, q) matrix; labels are one-hot encoded."""
    values = np.asarray(y)
    if values.shape[:1] != (n_curves,):
        raise ValueError(
            f"y has shape {values.shape}. Pass {n_curves} responses."
        )
    is_categorical = getattr(y, "dtype", None) == "category"
    if isinstance(values.flat[0], str) or is_categorical:
        values = values[:, np.newaxis] == np.unique(values)
    matrix = values.astype(np.float64).reshape(n_curves, -1)
    check_finite(matrix, "y")
    return matrix


def check_n_candidates(n_candidates: int) -> int:
    """Return `n_candidates`, checked."""
    return check_integer(n_candidates, "n_candidates", maximum=MAX_CANDIDATES)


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
