"""A picture of the learnt covariate weights."""

from typing import TYPE_CHECKING

import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from .._estimators.base import target_estimators
from .base import Display, draw_bands, literal

if TYPE_CHECKING:
    from matplotlib.axes import Axes


_MOST_BARS = 20


class WeightsDisplay(Display):
    """Draw the weights of bands, of covariates or of a model's fits.

    The 20 heaviest are drawn. Create it with :meth:`from_estimator`.

    Args:
        weights: The weights, by name.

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
        """Draw the weights of a fitted estimator or metric.

        An automatic model shows those of its fits; any other, those of its
        metric. A metric of one piece has all the weight.
        """
        check_is_fitted(model)
        model = target_estimators(model)[0]
        if hasattr(model, "report_"):
            used = model.report_[model.report_["weight"] > 0]
            names = used["metric"] + ": " + used["fit"]
            return cls(weights=used["weight"].set_axis(names)).plot(ax)
        metric = getattr(model, "metric_", model)
        whole = pd.Series({type(metric).__name__: 1.0})
        return cls(weights=getattr(metric, "weights_", whole)).plot(ax)

    def _draw(self, *axes: "Axes") -> None:
        (ax,) = axes
        if isinstance(self.weights.index, pd.IntervalIndex):
            draw_bands(ax, self.weights, "Weight")
            ax.set_xlabel("Domain")
            return
        ordered = self.weights.sort_values()[-_MOST_BARS:]
        names = [literal(name) for name in ordered.index]
        bars = ax.barh(range(len(names)), ordered.to_numpy(), tick_label=names)
        ax.bar_label(bars, fmt="%.3g", padding=3)
        ax.margins(x=0.2)
        ax.set_xlabel("Weight")
