"""How each of scikit-fda's estimators averages, in the selectors' terms.

A curve's window is the set of training curves within its bandwidth. `Window`
reads from an estimator which parameter sets the size of its windows. The other
classes imitate scikit-fda's averages, so that a selector scores the fit that
the estimator will make. A `LocalFit` is such a fit to score, and a `Weighting`
turns distances into weights for prediction.

A `block` holds distances from some curves to all training curves, of shape
(rows, n). Training curves that are held out are at an infinite distance.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from skfda.misc.hat_matrix import (
    KNeighborsHatMatrix,
    LocalLinearRegressionHatMatrix,
    NadarayaWatsonHatMatrix,
)
from skfda.misc.kernels import uniform
from skfda.ml.classification import (
    KNeighborsClassifier,
    RadiusNeighborsClassifier,
)
from skfda.ml.regression import (
    KernelRegression,
    KNeighborsRegressor,
    RadiusNeighborsRegressor,
)
from skfda.preprocessing.smoothing import KernelSmoother
from sklearn.base import BaseEstimator, clone

from .._numerics.arrays import TIE, Floats, Indices, Mask
from .._validation import LARGEST_MAGNITUDE, check_not_class, check_returned
from ..selection import BandwidthSelector, KNeighborsSelector
from ..selection._fit import LocalFit
from ..selection._kernels import Kernel, check_kernel, for_arrays
from ..selection._weighting import Weighting
from ..selection._windows import WindowMeans, positive_radii

# The least share of a curve in its own fit, so that its inverse is finite.
_LEAST_WEIGHT = 1 / LARGEST_MAGNITUDE


class UpToLastNeighbor(LocalFit):
    """A local mean whose bandwidth is the distance of the k-th neighbour.

    This is scikit-fda's convention. This package's own estimators put the
    bandwidth midway between that neighbour and the next.
    """

    def reach(self, kernel: Kernel) -> float:
        """Return the radius of a window in bandwidths: 1, for any kernel."""
        return 1.0

    def radii(self, block: Floats, counts: Indices) -> Floats:
        """Return the distance of the k-th neighbour, for each k in `counts`.

        The result has shape (rows, len(counts)).
        """
        if len(counts) == 1:
            ordered = np.partition(block, counts - 1, axis=1)
        else:
            ordered = np.sort(block, axis=1)
        return positive_radii(ordered[:, counts - 1], block)


class LastNeighborSelector(BandwidthSelector):
    """Gives each curve the distance of its k-th neighbour as bandwidth."""

    def __init__(self, count: int) -> None:
        self.count = count

    def predict(self, distances: ArrayLike) -> Floats:
        """Return the distance of each row's last neighbour."""
        block = np.asarray(distances, dtype=np.float64)
        return UpToLastNeighbor().radii(block, np.array([self.count]))[:, 0]


@dataclass(frozen=True, eq=False)
class DistanceWeights(LocalFit):
    """The `weights` of a neighbours estimator.

    A function gets what that estimator gives it: the ascending distances of
    the neighbours alone, so a weight may depend on all of them.

    Attributes:
        function: Such a function, or ``"distance"`` for the inverses.
        one_by_one: Whether it gets a vector for each curve, as with curve
            responses, rather than a matrix with a row for each.
    """

    function: Callable[[Floats], Floats] | Literal["distance"]
    one_by_one: bool

    def raw(self, distances: Floats) -> Floats:
        """Return the weight of each distance, of shape (rows, neighbours).

        The weights are not normalised, and those of a row may all be 0.
        """
        with np.errstate(divide="ignore"):
            if not callable(self.function):
                given: ArrayLike = 1 / distances
            elif self.one_by_one:
                given = list(map(self.function, distances.copy()))
            else:
                given = list(self.function(distances.copy()))
        # A curve at distance 0 may have an infinite weight. A huge finite one
        # still outweighs all others, and can be normalised.
        finite = np.minimum(np.array(given, np.float64), LARGEST_MAGNITUDE)
        return check_returned(finite, distances.shape, "weights function")

    def shares(self, distances: Floats) -> Floats:
        """Return weights that sum to 1 by row; equal ones if all were 0."""
        weights = self.raw(distances)
        weights[~weights.any(axis=1)] = 1
        totals: Floats = weights.sum(axis=1, keepdims=True)
        return weights / totals

    def means(
        self,
        block: Floats,
        own: Indices,
        y: Floats,
        bandwidths: Floats,
        kernel: Kernel,
        weights: Floats,
    ) -> WindowMeans:
        """Return the weighted mean response within each candidate radius.

        Args:
            block: The distances, of shape (rows, n).
            own: Unused; the training row that each row of `block` is.
            y: The training responses, of shape (n, q).
            bandwidths: The radii, broadcastable to (rows, candidates).
            kernel: Unused, as `function` gives the weights.
            weights: Unused, as these estimators take no row weights.

        Returns:
            The means, of shape (rows, candidates, q); the neighbours' total
            weight relative to that of the curve itself; and which windows were
            empty. The last two have shape (rows, candidates).
        """
        order = np.argsort(block, axis=1)
        ordered = np.take_along_axis(block, order, axis=1)
        sizes, empty = window_sizes(ordered, bandwidths)
        means = np.empty((*sizes.shape, y.shape[1]))
        totals = np.zeros(sizes.shape)
        if not callable(self.function):
            # Inverse distances do not depend on the radius, so cumulative sums
            # give all means. A curve's own weight is infinite, so the relative
            # totals stay 0.
            inverses = self.raw(ordered)
            for row, ends in enumerate(sizes - 1):
                terms = inverses[row, :, np.newaxis] * y[order[row]]
                means[row] = terms.cumsum(axis=0)[ends]
                means[row] /= inverses[row].cumsum()[ends, np.newaxis]
            return WindowMeans(means, totals, empty)
        # A function may use all distances in a window, so it is called anew
        # for each radius, on the rows whose windows have the same size.
        for i, column in enumerate(sizes.T):
            for size, rows in rows_by_size(column):
                near = ordered[rows, :size]
                shares = self.shares(near)[:, np.newaxis]
                means[rows, i] = (shares @ y[order[rows, :size]])[:, 0]
                # Penalised criteria need the share that a curve would have in
                # its own fit, so add it as a neighbour at distance 0.
                own_share = self.shares(np.pad(near, ((0, 0), (1, 0))))[:, 0]
                totals[rows, i] = 1 / own_share.clip(_LEAST_WEIGHT) - 1
        return WindowMeans(means, totals, empty)


@dataclass(frozen=True, eq=False)
class NeighborWeighting(Weighting):
    """Weighs the neighbours within each radius by their distances."""

    by_distance: DistanceWeights

    def _shares(
        self, block: Floats, rows: slice, bandwidths: Floats, weights: Floats
    ) -> tuple[Floats, Mask]:
        """Return the normalised weights, and which windows were empty.

        The weights have the shape of `block`. `bandwidths` holds one radius
        for each row; `rows` and the row `weights` are unused.
        """
        order = np.argsort(block, axis=1)
        ordered = np.take_along_axis(block, order, axis=1)
        sizes, empty = window_sizes(ordered, bandwidths[:, np.newaxis])
        shares = np.zeros_like(block)
        for size, part in rows_by_size(sizes[:, 0]):
            found = self.by_distance.shares(ordered[part, :size])
            shares[part[:, np.newaxis], order[part, :size]] = found
        return shares, empty[:, 0]


def window_sizes(ordered: Floats, radii: Floats) -> tuple[Indices, Mask]:
    """Return how many curves each window holds, and which were empty.

    An empty window is widened to take the nearest curves.

    Args:
        ordered: The distances, ascending in each row, of shape (rows, n).
        radii: The radii, broadcastable to (rows, candidates), which is the
            shape of both results.
    """
    nearest = ordered[:, :1]
    edges = np.maximum(radii, nearest) * (1 + TIE)
    sizes = [
        row.searchsorted(ends, "right")
        for row, ends in zip(ordered, edges, strict=True)
    ]
    return np.array(sizes), radii * (1 + TIE) < nearest


def rows_by_size(sizes: Indices) -> Iterator[tuple[int, Indices]]:
    """Yield each size of window, and the rows that have it."""
    for size in np.unique(sizes).tolist():
        yield size, np.flatnonzero(sizes == size)


class Window(NamedTuple):
    """What an estimator's parameters say of its windows.

    Attributes:
        parameter: The name of the parameter that sets their size.
        kernel: The kernel.
        degree: 0 for a local mean, 1 for a local line.
    """

    parameter: str
    kernel: Kernel = uniform
    degree: int = 0

    @classmethod
    def of(cls, estimator: BaseEstimator) -> "Window":
        """Read an estimator; refuse one that no selector serves."""
        check_not_class(estimator, "estimator")
        match estimator:
            case KNeighborsClassifier() | KNeighborsRegressor():
                return cls("n_neighbors")
            case RadiusNeighborsClassifier() | RadiusNeighborsRegressor():
                return cls("radius")
            case KernelRegression() | KernelSmoother():
                hat = estimator.kernel_estimator or NadarayaWatsonHatMatrix()
                check_not_class(hat, "kernel_estimator")
                if isinstance(hat, KNeighborsHatMatrix):
                    return cls("kernel_estimator__n_neighbors", hat.kernel)
                if isinstance(hat, NadarayaWatsonHatMatrix):
                    return cls("kernel_estimator__bandwidth", hat.kernel)
                if isinstance(hat, LocalLinearRegressionHatMatrix):
                    return cls("kernel_estimator__bandwidth", hat.kernel, 1)
        raise TypeError(
            "estimator must be scikit-fda's KernelRegression or "
            "KernelSmoother with one of its three hat matrices, or its "
            "k-neighbours or radius classifier or regressor; got "
            f"{estimator!r}."
        )

    @property
    def counts_neighbors(self) -> bool:
        """Whether the parameter is a number of neighbours."""
        return self.parameter.endswith("n_neighbors")

    @property
    def has_hat_matrix(self) -> bool:
        """Whether it is a kernel estimator, and not a neighbours one."""
        return self.parameter.startswith("kernel_estimator")

    def accepts(self, selector: BandwidthSelector) -> bool:
        """Whether the selector's choice has a meaning for the estimator."""
        return selector.varies_by_curve or not self.counts_neighbors

    def takes_choice_of(self, selector: BandwidthSelector) -> bool:
        """Whether the selector finds the one number that the parameter is."""
        if self.counts_neighbors:
            return isinstance(selector, KNeighborsSelector)
        return not selector.varies_by_curve

    def checked(self, selector: object) -> BandwidthSelector | None:
        """Check a selector, and return a copy of it.

        The default is `KNeighborsSelector` for an estimator that counts
        neighbours. Otherwise None is returned, and the caller picks the
        default.
        """
        if selector is None:
            return KNeighborsSelector() if self.counts_neighbors else None
        check_not_class(selector, "selector")
        if not isinstance(selector, BandwidthSelector):
            raise TypeError(
                "selector must be a BandwidthSelector such as "
                f"KNeighborsSelector(), got {selector!r}."
            )
        if not self.accepts(selector):
            raise ValueError(
                f"{type(selector).__name__} chooses one bandwidth, but the "
                "estimator counts neighbours. Use KNeighborsSelector, or a "
                "local selector such as LocalKNeighborsSelector; or keep this "
                "one with a NadarayaWatsonHatMatrix, a "
                "RadiusNeighborsClassifier or a RadiusNeighborsRegressor."
            )
        copy: BandwidthSelector = clone(selector)
        return copy

    def working_copy(self, estimator: BaseEstimator) -> BaseEstimator:
        """Copy the estimator, with a hat matrix whose kernel takes arrays."""
        copy = clone(estimator)
        if self.has_hat_matrix:
            check_kernel(self.kernel)
            if copy.kernel_estimator is None:
                copy.kernel_estimator = NadarayaWatsonHatMatrix()
            copy.kernel_estimator.kernel = for_arrays(self.kernel)
        return copy

    def fewest_neighbors(self, weights: DistanceWeights | None) -> int:
        """Return the least number of neighbours that gives any weight.

        The last neighbour lies on the edge of the window. If the weight there
        is 0, two neighbours are needed.
        """
        weigh = for_arrays(self.kernel) if weights is None else weights.raw
        return 1 if weigh(np.ones((1, 1))).item() else 2


def distance_weights(
    estimator: BaseEstimator, *, has_curve_responses: bool
) -> DistanceWeights | None:
    """Return how an estimator weighs its neighbours; None if equally."""
    weights = getattr(estimator, "weights", None)
    if callable(weights) or weights == "distance":
        return DistanceWeights(weights, has_curve_responses)
    if weights not in (None, "uniform"):
        raise ValueError(
            "The estimator's weights must be 'uniform', 'distance' or a "
            f"function of the distances, got {weights!r}."
        )
    return None
