"""Plot a validation report: predictions against their reference values."""

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from .._data.alignment import gridded_curves
from .._data.tables import holds_curves
from .._estimators.reporting import of_target
from .._fdata.curves import check_not_surfaces
from .._inspection.base import (
    Display,
    confusion_inches,
    draw_confusion,
    limits_around,
    literal,
    target_title,
)
from .._numerics.arrays import Mask
from .._typing import DataLike
from .report import NEW_ROWS, ValidationReport
from .scores import is_within_band
from .validation import validate

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# The scores that a title quotes, if the report has them.
_QUOTED = {
    "rmsep": "RMSEP",
    "rmsecv": "RMSECV",
    "bias": "bias",
    "r2": "R\N{SUPERSCRIPT TWO}",
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced",
}
# Room for the title's lines above a roughly square plot.
_PANEL_INCHES = 4.8, 4.6
_SET_ASIDE = "set aside"


class ValidationDisplay(Display):
    """Draw predictions and their intervals against the reference values.

    Each target has a panel, with its name and its main figures. For classes
    it draws the confusion matrix, and for response curves the residuals along
    the domain.

    Args:
        report: What :func:`validate` returned.
        target: One of several targets; by default all.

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
        ax: "Axes | Sequence[Axes] | None" = None,
    ) -> "ValidationDisplay":
        """Draw :func:`validate` with these arguments."""
        return cls(
            report=validate(model, X, y, groups=groups), target=target
        ).plot(ax)

    def _panels(self) -> dict[Hashable, pd.Series]:
        """Return the scores of each target that is drawn."""
        scores = self.report.scores
        if isinstance(scores, pd.Series):
            return {self.report.target: scores}
        if self.target is None:
            return dict(scores.items())
        if self.target not in scores:
            raise ValueError(
                f"target must be one of {list(scores)}, got {self.target!r}."
            )
        return {self.target: scores[self.target]}

    def _n_panels(self) -> int:
        return len(self._panels())

    def _panel_inches(self) -> tuple[float, float]:
        counts = self.report.confusion
        return _PANEL_INCHES if counts is None else confusion_inches(counts)

    def _draw(self, *axes: "Axes") -> None:
        """Draw one target on each of the axes, as suits its kind."""
        report = self.report
        for ax, (name, scores) in zip(
            axes, self._panels().items(), strict=True
        ):
            table = of_target(report.table, name)
            ax.set_title(self._title(name, scores), fontsize="medium")
            if report.confusion is not None:
                draw_confusion(ax, report.confusion)
                continue
            if holds_curves(table["observed"]):
                self._draw_curves(ax, table)
            else:
                self._draw_numbers(ax, table[table["observed"].notna()])
            ax.legend(fontsize="small")

    def _title(self, name: Hashable, scores: pd.Series) -> str:
        """Return a panel's title: the target, its main scores and its size."""
        if "rmsecv" in scores:
            scores = scores.drop("rmsep")
        lines = [
            ", ".join(
                f"{word} {_rounded(scores[key])}"
                for key, word in _QUOTED.items()
                if key in scores
            ),
            f"{scores['samples']:.0f} samples",
        ]
        if self.report.basis != NEW_ROWS:
            lines[1] += f", {self.report.basis}"
        if n_aside := scores.get("set_aside"):
            key = "rmsecv" if "rmsecv" in scores else "accuracy"
            lines.append(
                f"{_QUOTED[key]} {_rounded(scores[f'{key}_all'])} with the "
                f"{n_aside:.0f} row(s) set aside"
            )
        if name is not None:
            lines.insert(0, target_title(name))
        return "\n".join(lines)

    def _legend_groups(
        self, table: pd.DataFrame, is_inside: Mask | None
    ) -> list[tuple[str, str, Mask]]:
        """Return the label, the colour and the rows of each legend entry.

        `is_inside` marks the rows within their interval. Without intervals it
        is None, and the rows are split by whether fit set them aside as wrong.
        """
        if is_inside is None:
            is_aside = table["set_aside"].to_numpy()
            kinds = [
                ("held out", "C0", ~is_aside),
                (_SET_ASIDE, "k", is_aside),
            ]
        else:
            level = self.report.confidence_level
            interval = f"{100 * level:g}% interval" if level else "interval"
            kinds = [
                (f"within the {interval}", "C0", is_inside),
                ("outside it", "C3", ~is_inside),
            ]
        return [kind for kind in kinds if kind[2].any()]

    def _draw_numbers(self, ax: "Axes", table: pd.DataFrame) -> None:
        """Plot predicted against observed values, with any intervals."""
        y, fitted = table[["observed", "predicted"]].to_numpy(np.float64).T
        is_inside = None
        if "lower" in table:
            is_inside = np.asarray(
                (table["lower"] <= y) & (y <= table["upper"])
            )
        # A wrong value, or a strange curve's huge interval, would squeeze the
        # rest into a corner. So neither sets the limits.
        is_kept = ~np.asarray(table.get("set_aside", np.zeros(len(y), bool)))
        limits = limits_around(np.append(y[is_kept], fitted[is_kept]))
        for label, color, rows in self._legend_groups(table, is_inside):
            points = np.array([y[rows], fitted[rows]])
            drawn = points.clip(*limits)
            n_beyond = np.count_nonzero((drawn != points).any(axis=0))
            where = f", {n_beyond} beyond the edge" if n_beyond else ""
            ax.scatter(
                drawn[0],
                drawn[1],
                color=color,
                marker="x" if label == _SET_ASIDE else ".",
                label=f"{label} ({rows.sum()}{where})",
                clip_on=False,
                zorder=3,
            )
            if is_inside is not None:
                lower, upper = table[["lower", "upper"]].to_numpy()[rows].T
                ax.vlines(y[rows], lower, upper, color, alpha=0.3)
        ax.plot(limits, limits, "0.6", zorder=0, label="predicted = observed")
        ax.set(xlabel="Observed", ylabel="Predicted", xlim=limits, ylim=limits)

    def _draw_curves(self, ax: "Axes", table: pd.DataFrame) -> None:
        """Plot the residual of each response curve along its domain."""
        observed = gridded_curves(table["observed"].array)
        check_not_surfaces(observed, "ValidationDisplay")
        fitted = gridded_curves(table["predicted"].array)
        residuals = observed.data_matrix - fitted.data_matrix
        is_inside = is_within_band(table) if "lower" in table else None
        for label, color, rows in self._legend_groups(table, is_inside):
            lines = ax.plot(
                observed.grid_points[0],
                np.hstack(list(residuals[rows])),
                color=color,
                alpha=0.4,
            )
            lines[0].set_label(f"{label} ({rows.sum()})")
        ax.axhline(0, color="0.3", linewidth=1)
        ax.set_xlabel(literal(observed.argument_names[0] or "Domain"))
        ax.set_ylabel("Residual, observed - predicted")


def _rounded(value: float) -> str:
    """Write a number with three digits, or with all before the point."""
    return f"{value:.0f}" if 100 <= abs(value) < 1e9 else f"{value:.3g}"
