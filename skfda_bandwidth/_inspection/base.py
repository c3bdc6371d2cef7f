"""What the displays share."""

import abc
import math
from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from skfda import FData, FDataGrid
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted
from typing_extensions import Self

from .._data.alignment import gridded_curves
from .._data.tables import holds_curves
from .._estimators.base import KernelEstimator, target_estimators
from .._typing import Data

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Display(abc.ABC):
    """Holds what is drawn, so that it can be drawn again."""

    @abc.abstractmethod
    def _draw(self, *axes: "Axes") -> None:
        """Draw on the axes of each panel."""

    def _n_panels(self) -> int:
        return 1

    def plot(self, ax: "Axes | Sequence[Axes] | None" = None) -> Self:
        """Draw on `ax` or on a new figure.

        It sets ``figure_``, ``axes_`` for all the panels, and ``ax_`` for the
        first. One axes for several panels is divided among them.
        """
        import matplotlib.pyplot as plt  # Only those who plot pay for it.

        size = self._n_panels()
        columns = math.ceil(size**0.5)
        rows = math.ceil(size / columns)
        if ax is None:
            width, height = plt.rcParams["figure.figsize"] * np.sqrt(
                [columns, rows]
            )
            ax = plt.figure(
                figsize=(width, height), layout="constrained"
            ).gca()
        axes = list(np.ravel(cast(ArrayLike, ax)))
        if len(axes) == 1 < size:
            whole, figure = axes[0].get_subplotspec(), axes[0].figure
            if whole is None:  # Placed by add_axes, in no grid.
                box = axes[0].get_position()
                edges = {"left": box.x0, "right": box.x1, "bottom": box.y0}
                whole = figure.add_gridspec(top=box.y1, **edges)[0]
            axes[0].remove()
            cells = whole.subgridspec(rows, columns)
            axes = [figure.add_subplot(cells[i]) for i in range(size)]
        if len(axes) != size:
            raise ValueError(
                f"ax holds {len(axes)} axes. Pass one, or {size}."
            )
        self._draw(*axes)
        self.axes_, self.ax_, self.figure_ = axes, axes[0], axes[0].figure
        return self


def check_kind(model: BaseEstimator) -> KernelEstimator:
    """Return `model` if it is an estimator of this package."""
    if not isinstance(model, KernelEstimator):
        raise TypeError(
            "model must be an estimator of this package, taken out of any "
            f"pipeline or grid search; got {type(model).__name__}. In place "
            "of scikit-fda's estimator or a BandwidthSearch of it, fit "
            "NadarayaWatsonRegressor or NadarayaWatsonClassifier with the "
            "same metric and kernel, and the selector as its bandwidth."
        )
    return model


def check_estimator(model: BaseEstimator) -> KernelEstimator:
    """Return `model` if it is a fitted estimator of this package."""
    check_is_fitted(check_kind(model))
    return cast(KernelEstimator, model)


def leading_fit(model: KernelEstimator) -> KernelEstimator:
    """Return the fit of the first target, and of many the heaviest."""
    first = target_estimators(model)[0]
    first = getattr(first, "estimators_", [first])[0]
    if hasattr(first, "estimator_"):  # A partially linear model's curve part.
        return leading_fit(first.estimator_)
    return cast(KernelEstimator, first)


def curves_to_draw(
    data: Data, covariate: Hashable
) -> tuple[FDataGrid, Hashable]:
    """Return the curves, or a frame's column of them, and that column."""
    column = None
    if isinstance(data, pd.DataFrame):
        names = [name for name in data.columns if holds_curves(data[name])]
        column = next(iter(names), None) if covariate is None else covariate
        data = data[column].array if column in names else None
    if not isinstance(data, FData) or data.dim_domain > 1:
        raise ValueError(
            "There are no curves on a 1-D domain to draw. Name a curve column "
            "as covariate, or read the weights from predict_weights."
        )
    return gridded_curves(data), column


def literal(text: object) -> str:
    """Keep matplotlib from reading a user's text as mathematics."""
    return str(text).replace("$", r"\$")


def draw_bands(ax: "Axes", heights: pd.Series, label: str) -> None:
    """Draw a bar over each interval of the domain."""
    spans = heights.index
    ax.bar(
        spans.left,
        heights,
        spans.length,
        align="edge",
        alpha=0.6,
        edgecolor="white",
    )
    ax.set_ylabel(label)


def draw_confusion(ax: "Axes", counts: pd.DataFrame) -> None:
    """Draw counts that have a row for each observed class."""
    image = ax.imshow(counts.T, cmap="Blues", origin="lower")
    ax.figure.colorbar(image, ax=ax, label="Curves", shrink=0.7)
    for axis, names in (ax.xaxis, counts.index), (ax.yaxis, counts.columns):
        step = math.ceil(len(names) / 10)  # More names would overlap.
        axis.set_ticks(
            range(0, len(names), step), [literal(c) for c in names[::step]]
        )
    ax.set(xlabel="Observed", ylabel="Predicted")
