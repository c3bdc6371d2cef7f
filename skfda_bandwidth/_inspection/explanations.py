"""Displays of the neighbours and the weights behind predictions."""

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from skfda import FDataGrid
from sklearn.base import BaseEstimator, is_classifier
from sklearn.utils.validation import check_is_fitted

from .._data.inputs import take_rows
from .._estimators.base import target_estimators
from .._numerics.arrays import Floats
from .._typing import Data, DataLike, Labels
from .._validation import check_integer
from ..metrics._foreign import as_semimetric
from .base import (
    Display,
    check_fitted_model,
    curves_to_draw,
    draw_bands,
    first_target,
    leading_fit,
    literal,
    shortened,
    wrapped,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# At most this many neighbours are drawn, classes named, and bars drawn.
_MOST_CURVES = 200
_NAMED_CLASSES = 5
_MOST_BARS = 20
# The room that the lines of the bars' labels need.
_LINES_PER_INCH = 6
# To keep the lightest neighbour visible, the colour scale starts below 0 by
# this share of the largest weight, and opacity has a lower limit.
_COLOR_OFFSET = 0.3
_LEAST_OPACITY = 0.1


class NeighborsDisplay(Display):
    """Draw a curve over the training curves that predict it.

    The darker a neighbour, the more it weighs. At most the 200 heaviest are
    drawn, with a panel for each coordinate. Create it
    with :meth:`from_estimator`.

    Args:
        curve: The curve that is predicted.
        neighbors: The training curves with a positive weight.
        weights: Their weights.
        labels: Their classes, which give them their colours.

    Examples:
        >>> from skfda_bandwidth import NadarayaWatsonRegressor
        >>> from skfda_bandwidth.datasets import load_tecator
        >>> X, y = load_tecator(return_X_y=True)
        >>> model = NadarayaWatsonRegressor().fit(X[:160], y[:160, 0])
        >>> display = NeighborsDisplay.from_estimator(model, X[170])
        >>> float(display.weights.sum().round(6))
        1.0
    """

    def __init__(
        self,
        *,
        curve: FDataGrid,
        neighbors: FDataGrid,
        weights: Floats,
        labels: Labels | None = None,
    ) -> None:
        self.curve = curve
        self.neighbors = neighbors
        self.weights = weights
        self.labels = labels

    @classmethod
    def from_estimator(
        cls,
        model: BaseEstimator,
        X: DataLike,
        *,
        covariate: Hashable = None,
        embedded: bool = False,
        ax: "Axes | Sequence[Axes] | None" = None,
    ) -> "NeighborsDisplay":
        """Draw the neighbours of one curve.

        Args:
            model: A fitted estimator.
            X: One curve, or one row of a frame.
            covariate: The curve column of a mixed frame, by default the
                first; or the index of one coordinate, by default all.
            embedded: Draw what the metric sees, such as a derivative; for an
                automatic model, the metric of its heaviest estimator.
            ax: The axes to draw on.
        """
        target = first_target(check_fitted_model(model))
        model = target_estimators(model)[0]
        new = model.conform(X)
        if len(new) != 1:
            raise ValueError(
                f"X holds {len(new)} curves. Pass one, such as X[:1]."
            )
        weights = model.predict_weights(new)[0, model.support_]
        rows = np.argsort(weights)[-_MOST_CURVES:]
        rows = rows[weights[rows] > 0]

        def drawn(data: Data) -> FDataGrid:
            """Return the chosen covariate, as the metric sees it if asked."""
            curves, column = curves_to_draw(data, covariate)
            if embedded:
                metric = as_semimetric(leading_fit(model).metric_)
                if column is not None and metric.takes_covariates:
                    metric = metric.metric_of(column)
                curves = metric.as_curves(
                    curves if column is not None else data
                )
            if covariate is None or column is not None:
                return curves
            last = curves.dim_codomain - 1
            return curves.coordinates[
                check_integer(covariate, "covariate", minimum=0, maximum=last)
            ]

        display = cls(
            curve=drawn(new),
            neighbors=drawn(take_rows(model.X_fit_, rows)),
            weights=weights[rows],
            labels=model.y_fit_[rows] if is_classifier(model) else None,
        )
        return display.plot(ax)._titled(target)

    def _n_panels(self) -> int:
        return self.curve.dim_codomain

    def _draw(self, *axes: "Axes") -> None:
        from matplotlib.collections import LineCollection

        grid = self.neighbors.grid_points[0]
        top = self.weights.max()
        for i, ax in enumerate(axes):
            values = self.neighbors.data_matrix[..., i]
            lines = LineCollection(
                [np.column_stack([grid, x]) for x in values]
            )
            if self.labels is None:
                limits = (-_COLOR_OFFSET * top, top)
                lines.set(array=self.weights, cmap="Blues", clim=limits)
            else:
                lines.set_color(self._class_colors(ax, self.labels))
                relative = self.weights / top
                lines.set_alpha(
                    _LEAST_OPACITY + (1 - _LEAST_OPACITY) * relative
                )
            ax.add_collection(lines)
            ax.plot(
                grid,
                self.curve.data_matrix[0, :, i],
                "k",
                linewidth=2,
                label="new curve",
            )
            ax.set_xlabel(literal(self.neighbors.argument_names[0] or ""))
            unnamed = f"Coordinate {i}" if len(axes) > 1 else ""
            ax.set_ylabel(
                literal(self.neighbors.coordinate_names[i] or unnamed)
            )
        axes[0].legend(fontsize="small")
        if self.labels is None:
            bar = axes[0].figure.colorbar(lines, ax=list(axes), label="Weight")
            bar.ax.set_ylim(0, top)

    def _class_colors(self, ax: "Axes", labels: Labels) -> list[str]:
        """Return each neighbour's colour, and add legend entries to `ax`.

        The classes with the most weight get a colour and an entry; the others
        are grey.
        """
        classes, codes = np.unique(labels, return_inverse=True)
        shares = np.bincount(codes, self.weights) / self.weights.sum()
        names = shortened(classes)
        colors = ["0.5"] * len(classes)
        for rank, code in enumerate(np.argsort(-shares)[:_NAMED_CLASSES]):
            colors[code] = f"C{rank}"
            label = f"class {names[code]}: {shares[code]:.0%} of the weight"
            ax.plot([], [], color=colors[code], label=label)
        return [colors[code] for code in codes]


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
        first = target_estimators(model)[0]
        if hasattr(first, "report_"):
            used = first.report_[first.report_["weight"] > 0]
            names = used["metric"] + ": " + used["fit"]
            weights = used["weight"].set_axis(names)
        else:
            metric = getattr(first, "metric_", first)
            whole = pd.Series({type(metric).__name__: 1.0})
            weights = getattr(metric, "weights_", whole)
        return cls(weights=weights).plot(ax)._titled(first_target(model))

    def _panel_inches(self) -> tuple[float, float]:
        if isinstance(self.weights.index, pd.IntervalIndex):
            return 0, 0
        names = self.weights.nlargest(_MOST_BARS).index
        n_lines = 1 + max(wrapped(name).count("\n") for name in names)
        return 0, 1 + len(names) * n_lines / _LINES_PER_INCH

    def _draw(self, *axes: "Axes") -> None:
        (ax,) = axes
        if isinstance(self.weights.index, pd.IntervalIndex):
            draw_bands(ax, self.weights, "Weight")
            ax.set_xlabel("Domain")
            return
        ordered = self.weights.sort_values()[-_MOST_BARS:]
        names = [wrapped(name) for name in ordered.index]
        bars = ax.barh(range(len(names)), ordered.to_numpy(), tick_label=names)
        ax.bar_label(bars, fmt="%.3g", padding=3)
        ax.margins(x=0.2)
        ax.set_xlabel("Weight")
