"""What the displays share."""

import abc
from typing import TYPE_CHECKING

from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted
from typing_extensions import Self

from .._estimators.nadaraya_watson import NadarayaWatson

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Display(abc.ABC):
    """Holds what is drawn, so that it can be drawn again."""

    @abc.abstractmethod
    def _draw(self, ax: "Axes") -> None:
        """Draw on the axes."""

    def plot(self, ax: "Axes | None" = None) -> Self:
        """Draw on `ax` or on a new figure, and set ``ax_`` and ``figure_``."""
        if ax is None:
            import matplotlib.pyplot as plt  # Only those who plot pay for it.

            _, ax = plt.subplots(layout="constrained")
        self._draw(ax)
        self.ax_, self.figure_ = ax, ax.figure
        return self


def check_nadaraya_watson(model: BaseEstimator) -> NadarayaWatson:
    """Return `model` if it is a fitted Nadaraya-Watson estimator."""
    if not isinstance(model, NadarayaWatson):
        raise TypeError(
            "model must be a NadarayaWatsonRegressor or a "
            f"NadarayaWatsonClassifier, got {type(model).__name__}. Of a "
            "pipeline pass the last step; of a search, best_estimator_."
        )
    check_is_fitted(model)
    return model


def literal(text: object) -> str:
    """Keep matplotlib from reading a user's text as mathematics."""
    return str(text).replace("$", r"\$")
