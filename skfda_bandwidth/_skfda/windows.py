"""How each of scikit-fda's estimators averages, in the selectors' terms."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias, cast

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

from .._numerics.arrays import Floats, Indices
from .._validation import LARGEST_MAGNITUDE, check_not_class, check_returned
from ..selection import (
    BandwidthSelector,
    KNeighborsSelector,
    LeaveOneOutSelector,
)
from ..selection._distances import LocalFit
from ..selection._kernels import Kernel
from ..selection._weighting import Weighting, window_weights
from ..selection._windows import WindowMeans, positive_radii

NeighborWeights: TypeAlias = Literal["distance"] | Callable[[Floats], Floats]


class Window(NamedTuple):
    """What an estimator's parameters say of its windows.

    Attributes:
        parameter: The name of the parameter that sets their size.
        kernel: The kernel.
        degree: 0 for a local mean, 1 for a local line.
        weights: Any further weights, by distance.
    """

    parameter: str
    kernel: Kernel = uniform
    degree: int = 0
    weights: NeighborWeights | None = None

    @classmethod
    def of(cls, estimator: BaseEstimator) -> "Window":
        """Read an estimator; refuse one that no selector serves."""
        check_not_class(estimator, "estimator")
        if isinstance(estimator, KernelRegression | KernelSmoother):
            hat = estimator.kernel_estimator or NadarayaWatsonHatMatrix()
            is_line = isinstance(hat, LocalLinearRegressionHatMatrix)
            if isinstance(hat, KNeighborsHatMatrix):
                return cls("kernel_estimator__n_neighbors", hat.kernel)
            if isinstance(hat, NadarayaWatsonHatMatrix) or (
                is_line and isinstance(estimator, KernelSmoother)
            ):
                return cls(
                    "kernel_estimator__bandwidth", hat.kernel, int(is_line)
                )
        for parameter, kinds in (
            ("n_neighbors", (KNeighborsClassifier, KNeighborsRegressor)),
            ("radius", (RadiusNeighborsClassifier, RadiusNeighborsRegressor)),
        ):
            if isinstance(estimator, kinds):
                return cls(parameter, weights=_read_weights(estimator.weights))
        raise TypeError(
            "estimator must be scikit-fda's KernelRegression with a "
            "NadarayaWatsonHatMatrix or a KNeighborsHatMatrix, its "
            "KernelSmoother with those or a LocalLinearRegressionHatMatrix, "
            "or its k-neighbours or radius classifier or regressor; got "
            f"{estimator!r}. For local lines on curves, use "
            "LocalLinearRegressor."
        )

    @property
    def counts_neighbors(self) -> bool:
        """Whether the parameter is a number of neighbours."""
        return self.parameter.endswith("n_neighbors")

    def selector_from(
        self, given: BandwidthSelector | None
    ) -> BandwidthSelector:
        """Return a copy of the selector or a default, if it has a meaning."""
        if given is None:
            return (
                KNeighborsSelector()
                if self.counts_neighbors
                else LeaveOneOutSelector()
            )
        check_not_class(given, "selector")
        if not isinstance(given, BandwidthSelector):
            raise TypeError(
                "selector must be a BandwidthSelector such as "
                f"LeaveOneOutSelector(), got {given!r}."
            )
        if self.counts_neighbors and not given.varies_by_curve:
            raise ValueError(
                f"{type(given).__name__} chooses one bandwidth, but the "
                "estimator counts neighbours. Use KNeighborsSelector, or a "
                "local selector such as LocalKNeighborsSelector; or keep this "
                "one with a NadarayaWatsonHatMatrix, a "
                "RadiusNeighborsClassifier or a RadiusNeighborsRegressor."
            )
        return cast(BandwidthSelector, clone(given))

    def takes_choice_of(self, selector: BandwidthSelector) -> bool:
        """Whether the selector finds the one number that the parameter is."""
        if self.counts_neighbors:
            return isinstance(selector, KNeighborsSelector)
        return not selector.varies_by_curve

    def factors(self, block: Floats) -> Floats:
        """Return a positive factor for each distance, of at most 1."""
        if (weights := self.weights) is None:
            return np.ones_like(block)
        is_hidden, least = np.isinf(block), 1 / LARGEST_MAGNITUDE
        distances = np.where(is_hidden, 0, block)
        with np.errstate(divide="ignore"):
            given = weights(distances) if callable(weights) else 1 / distances
        # An equal curve, with its infinite weight, outweighs all others.
        finite = np.minimum(
            np.asarray(given, dtype=np.float64), LARGEST_MAGNITUDE
        )
        factors = (
            check_returned(finite, block.shape, "weights function")
            * ~is_hidden
        )
        return np.asarray(
            (factors / factors.max(axis=1, keepdims=True).clip(least)).clip(
                least
            )
        )

    def scored_fit(self, selector: BandwidthSelector) -> LocalFit | None:
        """Return the fit for the selector to score, unless it is the usual."""
        if self.weights is not None:
            return _WeightedByDistance(self.factors)
        is_own_count = self.counts_neighbors and self.takes_choice_of(selector)
        return _UpToLastNeighbor() if is_own_count else None

    def weighting(
        self, selector: BandwidthSelector, count: int | None
    ) -> Weighting:
        """Return how to average: with `count` neighbours, or as selected."""
        factors = None if self.weights is None else self.factors
        windows = selector if count is None else _LastNeighbor(count)
        return Weighting(windows, self.kernel, factors)


class _UpToLastNeighbor(LocalFit):
    """scikit-fda's windows end at the k-th neighbour, not beyond it."""

    def radii(self, block: Floats, counts: Indices) -> Floats:
        return positive_radii(np.sort(block, axis=1)[:, counts - 1], block)


class _LastNeighbor(BandwidthSelector):
    def __init__(self, count: int) -> None:
        self.count = count

    def predict(self, distances: ArrayLike) -> Floats:
        block = np.asarray(distances, dtype=np.float64)
        return _UpToLastNeighbor().radii(block, np.array([self.count]))[:, 0]


@dataclass(frozen=True)
class _WeightedByDistance(LocalFit):
    factors: Callable[[Floats], Floats]

    def means(
        self,
        block: Floats,
        own: Indices,
        y: Floats,
        bandwidths: Floats,
        kernel: Kernel,
        weights: Floats,
    ) -> WindowMeans:
        # The first column is a curve's own factor, which penalties need.
        padded = self.factors(np.pad(block, ((0, 0), (1, 0))))
        relative = padded[:, 1:] / padded[:, :1] * weights
        factors, found = self.factors(block) * weights, []
        for widths in np.broadcast_to(
            bandwidths, (len(block), bandwidths.shape[-1])
        ).T:
            shares, empty = window_weights(block, widths, kernel, factors)
            found.append((shares @ y, (relative * (shares > 0)).sum(1), empty))
        means, totals, empties = (
            np.stack(x, 1) for x in zip(*found, strict=True)
        )
        return WindowMeans(means, totals, empties)


def _read_weights(weights: object) -> NeighborWeights | None:
    if callable(weights) or weights == "distance":
        return cast(NeighborWeights, weights)
    if weights not in (None, "uniform"):
        raise ValueError(
            "The estimator's weights must be 'uniform', 'distance' or a "
            f"function of the distances, got {weights!r}."
        )
    return None
