"""A picture of the learnt covariate weights."""

from typing import TYPE_CHECKING

import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import check_is_fitted

from ..metrics import WeightedSumDistance
from .base import Display, literal

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class WeightsDisplay(Display):
    """Draw the weight of each covariate in a weighted sum of distances.

    Create it with :meth:`from_estimator`.

    Args:
        weights: The weights, by covariate.

    Examples:
        >>> from skfda_bandwidth import NadarayaWatsonRegressor
        >>> from skfda_bandwidth.datasets import load_tecator
        >>> X = load_tecator(as_frame=True).frame
        >>> fat = X.pop("fat")
        >>> model = NadarayaWatsonRegressor().fit(X, fat)
        >>> WeightsDisplay.from_estimator(model).weights.idxmax()
        'water'
    """

    def __init__(self, *, weights: pd.Series) -> None:
        self.weights = weights

    @classmethod
    def from_estimator(
        cls, model: BaseEstimator, *, ax: "Axes | None" = None
    ) -> "WeightsDisplay":
        """Draw the weights of a fitted estimator's metric, or of a metric."""
        check_is_fitted(model)
        metric = getattr(model, "metric_", model)
        metric = (
            metric.estimator if isinstance(metric, FrozenEstimator) else metric
        )
        if not isinstance(metric, WeightedSumDistance):
            raise TypeError(
                f"model has no covariate weights: {type(metric).__name__} "
                "learns none. Fit one with metric=WeightedSumDistance()."
            )
        return cls(weights=metric.weights_).plot(ax)

    def _draw(self, ax: "Axes") -> None:
        ordered = self.weights.sort_values()
        names = [literal(name) for name in ordered.index]
        bars = ax.barh(range(len(names)), ordered.to_numpy(), tick_label=names)
        ax.bar_label(bars, fmt="%.3g", padding=3)
        ax.margins(x=0.12)
        ax.set_xlabel("Weight")
