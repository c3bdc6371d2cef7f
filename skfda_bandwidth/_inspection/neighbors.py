"""A picture of the training curves behind one prediction."""

from collections.abc import Hashable
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from skfda import FDataGrid
from sklearn.base import BaseEstimator

from .._data.alignment import gridded_curves
from .._data.inputs import take_rows
from .._data.tables import holds_curves
from .._typing import Data, DataLike, Floats
from .._validation import check_integer
from .base import Display, check_nadaraya_watson, literal

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_CURVES = 200


class NeighborsDisplay(Display):
    """Draw a curve over the training curves that predict it.

    The darker a neighbour, the more it weighs. At most the 200 heaviest are
    drawn. Create it with :meth:`from_estimator`.

    Args:
        curve: The curve that is predicted.
        neighbors: The training curves with any weight.
        weights: Their weights.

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
        self, *, curve: FDataGrid, neighbors: FDataGrid, weights: Floats
    ) -> None:
        self.curve = curve
        self.neighbors = neighbors
        self.weights = weights

    @classmethod
    def from_estimator(
        cls,
        model: BaseEstimator,
        X: DataLike,
        *,
        covariate: Hashable = None,
        ax: "Axes | None" = None,
    ) -> "NeighborsDisplay":
        """Draw the neighbours of one curve.

        Args:
            model: A fitted Nadaraya-Watson estimator.
            X: One curve, or one row of a frame.
            covariate: The curve column of a mixed frame, or the index of a
                coordinate; by default the first.
            ax: The axes to draw on.
        """
        model = check_nadaraya_watson(model)
        new = model.conform(X)
        if len(new) != 1:
            raise ValueError(
                f"X holds {len(new)} curves. Pass one, such as X[:1]."
            )
        weights = model.predict_weights(X)[0, model.support_]
        rows = np.argsort(weights)[-_MOST_CURVES:]
        rows = rows[weights[rows] > 0]
        return cls(
            curve=_drawable(new, covariate),
            neighbors=_drawable(take_rows(model.X_fit_, rows), covariate),
            weights=weights[rows],
        ).plot(ax)

    def _draw(self, ax: "Axes") -> None:
        from matplotlib.collections import LineCollection

        grid = self.neighbors.grid_points[0]
        lines = LineCollection(
            [np.column_stack([grid, x]) for x in self.neighbors.data_matrix],
            array=self.weights,
            cmap="Blues",
        )
        # Starting below 0 keeps the lightest neighbour visible.
        lines.set_clim(-0.3 * self.weights.max(), self.weights.max())
        ax.add_collection(lines)
        bar = ax.figure.colorbar(lines, ax=ax, label="Weight")
        bar.ax.set_ylim(0, self.weights.max())
        ax.plot(
            self.curve.grid_points[0],
            self.curve.data_matrix[0],
            color="C1",
            linewidth=2,
            label="predicted curve",
        )
        ax.set_xlabel(literal(self.neighbors.argument_names[0] or ""))
        ax.set_ylabel(literal(self.neighbors.coordinate_names[0] or ""))
        ax.legend()


def _drawable(data: Data, covariate: Hashable) -> FDataGrid:
    """Return one real-valued curve for each row of the data."""
    if isinstance(data, pd.DataFrame):
        names = [name for name in data.columns if holds_curves(data[name])]
        name = next(iter(names), None) if covariate is None else covariate
        data, covariate = data[name] if name in names else None, None
    if (
        data is None
        or getattr(data, "dim_domain", 1) > 1
        or isinstance(data, np.ndarray)
    ):
        raise ValueError(
            "There are no curves on a 1-D domain to draw. Name a curve column "
            "as covariate, or read the weights from predict_weights."
        )
    curves = gridded_curves(data)
    last = curves.dim_codomain - 1
    index = check_integer(covariate or 0, "covariate", minimum=0, maximum=last)
    return curves.coordinates[index]
