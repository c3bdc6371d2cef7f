"""A picture of a validation."""

from collections.abc import Hashable
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from .._data.alignment import gridded_curves
from .._data.tables import holds_curves
from .._estimators.assessment import of_target
from .._fdata.curves import check_not_surfaces
from .._inspection.base import Display, draw_confusion
from .._typing import DataLike
from .validation import ValidationReport, validate

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class ValidationDisplay(Display):
    """Draw predictions and their intervals against the reference values.

    Those whose interval misses are red. For classes it draws the confusion
    matrix, and for response curves the errors along the domain.

    Args:
        report: What :func:`validate` returned.
        target: One of several targets; by default the first.

    Examples:
        >>> from skfda_bandwidth import LocalLinearRegressor
        >>> from skfda_bandwidth.datasets import load_tecator
        >>> X, y = load_tecator(return_X_y=True)
        >>> model = LocalLinearRegressor().fit(X[:160], y[:160, 0])
        >>> new, fat = X[160:], y[160:, 0]
        >>> shown = ValidationDisplay.from_estimator(model, new, fat)
        >>> shown.ax_.get_xlabel()
        'Observed'
    """

    def __init__(
        self, *, report: ValidationReport, target: Hashable = None
    ) -> None:
        self.report = report
        self.target = target

    @classmethod
    def from_estimator(
        cls,
        model: BaseEstimator,
        X: DataLike | None = None,
        y: DataLike | None = None,
        *,
        groups: ArrayLike | None = None,
        target: Hashable = None,
        ax: "Axes | None" = None,
    ) -> "ValidationDisplay":
        """Draw :func:`validate` with these arguments."""
        return cls(
            report=validate(model, X, y, groups=groups), target=target
        ).plot(ax)

    def _draw(self, *axes: "Axes") -> None:
        (ax,), table = axes, of_target(self.report.table, self.target)
        if self.report.confusion is not None:
            draw_confusion(ax, self.report.confusion)
            return
        y, fitted = table["observed"], table["predicted"]
        if holds_curves(y):
            errors = gridded_curves(fitted.array - y.array)
            check_not_surfaces(errors, "ValidationDisplay")
            ax.plot(
                errors.grid_points[0],
                np.hstack(list(errors.data_matrix)),
                "C0",
                alpha=0.3,
            )
            ax.set(xlabel="Domain", ylabel="Predicted less observed")
            return
        colors = np.full(len(table), "C0")
        if "lower" in table:
            colors[~y.between(table["lower"], table["upper"])] = "C3"
        ax.scatter(y, fitted, 16, colors, zorder=3)
        ax.axline((y.median(), y.median()), slope=1, color="0.6", zorder=0)
        if "lower" in table:
            ax.set_ylim(ax.get_ylim())  # A strange curve's interval is huge.
            ax.vlines(
                y, table["lower"], table["upper"], list(colors), alpha=0.3
            )
        ax.set(xlabel="Observed", ylabel="Predicted")
