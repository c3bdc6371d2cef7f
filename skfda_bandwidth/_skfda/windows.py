"""How each of scikit-fda's estimators averages, in the selectors' terms."""

from typing import NamedTuple, cast

import numpy as np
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

from .._validation import check_not_class
from ..selection import BandwidthSelector, KNeighborsSelector
from ..selection._kernels import Kernel, check_kernel, for_arrays
from .neighbors import DistanceWeights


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
        """Return the selector, or None for the default single bandwidth."""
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
        return cast(BandwidthSelector, clone(selector))

    def working_copy(self, estimator: BaseEstimator) -> BaseEstimator:
        """Return a copy with a hat matrix and a kernel that can be used."""
        copy = clone(estimator)
        if self.has_hat_matrix:
            check_kernel(self.kernel)
            if copy.kernel_estimator is None:
                copy.kernel_estimator = NadarayaWatsonHatMatrix()
            copy.kernel_estimator.kernel = for_arrays(self.kernel)
        return copy

    def fewest_neighbors(self, weights: DistanceWeights | None) -> int:
        """Return 2 if the last neighbour has no weight, and otherwise 1."""
        weigh = for_arrays(self.kernel) if weights is None else weights.raw
        return 1 if weigh(np.ones((1, 1))).item() else 2


def distance_weights(
    estimator: BaseEstimator, *, has_curve_responses: bool
) -> DistanceWeights | None:
    """Return how an estimator weighs its neighbours, unless equally."""
    weights = getattr(estimator, "weights", None)
    if callable(weights) or weights == "distance":
        return DistanceWeights(weights, has_curve_responses)
    if weights not in (None, "uniform"):
        raise ValueError(
            "The estimator's weights must be 'uniform', 'distance' or a "
            f"function of the distances, got {weights!r}."
        )
    return None
