"""Displays of held-out errors: by bandwidth, and by training row.

A held-out prediction is made without the row itself and the rows that depend
on it. A suspect is a row that the estimator's ``diagnose`` flags. Typicality
is low for a curve that is unlike the training curves.
"""

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from .._data.tables import holds_curves
from .._estimators.reporting import of_target
from .._numerics.arrays import Floats, Mask, squared_norms
from .._skfda.search import BandwidthSearch
from .._typing import DataLike, Labels
from ..selection._global import GlobalSelector
from ..selection._local import LocalSelector
from .base import (
    Display,
    check_fitted_model,
    confusion_counts,
    confusion_inches,
    draw_confusion,
    first_target,
    leading_fit,
    limits_around,
    shortened,
    target_names,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.transforms import Bbox

# At most this many suspects are labelled.
_NAMED_SUSPECTS = 10
# An axis is logarithmic if its largest value is over this many times its
# least.
_LOG_SCALE_RATIO = 20
# The margin of a scatter plot, which leaves room for the suspects' labels.
_LABEL_MARGIN = 0.12


class BandwidthDisplay(Display):
    """Draw a selector's criterion, or the bandwidths that it chooses.

    Create it with :meth:`from_estimator`.

    Args:
        x: The candidates, or the bandwidths of several curves.
        series: What to draw against `x`, by name.
        xlabel: What `x` is.
        chosen: The chosen candidate; None for the bandwidths of curves.

    Examples:
        >>> from skfda_bandwidth import NadarayaWatsonRegressor
        >>> from skfda_bandwidth.datasets import load_tecator
        >>> X, y = load_tecator(return_X_y=True)
        >>> model = NadarayaWatsonRegressor().fit(X, y[:, 0])
        >>> BandwidthDisplay.from_estimator(model).ax_.get_xlabel()
        'Number of neighbours'
    """

    def __init__(
        self,
        *,
        x: Floats,
        series: dict[str, Floats],
        xlabel: str = "Bandwidth",
        chosen: float | None = None,
    ) -> None:
        self.x = x
        self.series = series
        self.xlabel = xlabel
        self.chosen = chosen

    @classmethod
    def from_estimator(
        cls,
        model: BaseEstimator,
        X: DataLike | None = None,
        *,
        ax: "Axes | None" = None,
    ) -> "BandwidthDisplay":
        """Draw the selection of a fitted estimator.

        A global selector shows its criterion over the candidates. A local
        one shows the criterion of a single curve X, term by term. Otherwise
        each curve is a dot, at its bandwidth and its effective number of
        neighbours: one over the sum of its squared weights. A linear fit
        shows its least error at each bandwidth, and an automatic model shows
        its heaviest estimator.

        Args:
            model: The estimator, or a :class:`BandwidthSearch`. For the
                search of a smoother, each dot is an output point.
            X: Curves, for a local selector; by default the training curves.
            ax: The axes to draw on.
        """
        if isinstance(model, BandwidthSearch):
            check_is_fitted(model)
            return cls._of_fit(model, X).plot(ax)
        fit = leading_fit(check_fitted_model(model))
        return cls._of_fit(fit, X).plot(ax)._titled(first_target(model))

    @classmethod
    def _of_fit(
        cls, model: BaseEstimator, X: DataLike | None
    ) -> "BandwidthDisplay":
        """Collect what to draw from a single estimator or a search."""
        # A linear fit has no selector, but a table of errors with a row for
        # each bandwidth.
        if not hasattr(model, "selector_"):
            errors = model.criterion_.min(axis=1)
            is_count = errors.index.name == "n_neighbors"
            return cls(
                x=errors.index.to_numpy(),
                series={"criterion": errors.to_numpy()},
                xlabel="Number of neighbours" if is_count else "Bandwidth",
                chosen=model.n_neighbors_ if is_count else model.bandwidth_,
            )

        # A global selector has one criterion for all curves.
        selector = model.selector_
        if isinstance(selector, GlobalSelector):
            by_count = selector.varies_by_curve
            chosen = selector.n_neighbors_ if by_count else selector.bandwidth_
            return cls(
                x=selector.candidates_.astype(np.float64),
                series={"criterion": selector.criterion_},
                xlabel="Number of neighbours" if by_count else "Bandwidth",
                chosen=chosen,
            )

        # Otherwise draw the criterion of a single curve, or a dot for each of
        # several curves.
        weighting, distances = model._windows(X)
        bandwidths = weighting.bandwidths(distances)
        if len(distances) == 1 and isinstance(selector, LocalSelector):
            candidates, terms = selector.criterion(distances.to_array())
            series = {name: term[0] for name, term in terms.items()}
            if len(series) > 1:
                series["criterion"] = np.sum(list(series.values()), axis=0)
            return cls(x=candidates[0], series=series, chosen=bandwidths[0])
        sums = weighting.reduce(distances, squared_norms, "Weights")[:, 0]
        series = {"Effective number of neighbours": 1 / sums}
        return cls(x=bandwidths, series=series)

    def _draw(self, *axes: "Axes") -> None:
        (ax,) = axes
        ax.set_xlabel(self.xlabel)
        if self.chosen is None:
            for name, values in self.series.items():
                ax.scatter(self.x, values, alpha=0.6)
                ax.set_ylabel(name)
            return
        for name, values in self.series.items():
            style = "k.-" if name == "criterion" else ".-"
            ax.plot(self.x, values, style, linewidth=1, label=name)
        label = f"chosen: {self.chosen:.3g}"
        ax.axvline(self.chosen, color="C3", linestyle="--", label=label)
        ax.set_ylabel("Criterion")
        if self.x.max() > _LOG_SCALE_RATIO * self.x.min():
            ax.set_xscale("log")
        # Oversmoothing can dwarf the differences near the minimum. The last
        # series drawn is the whole criterion.
        total = values[np.isfinite(values)]
        if len(total) and 0 < _LOG_SCALE_RATIO * total.min() < total.max():
            if len(self.series) == 1:
                ax.set_yscale("log")
            else:  # A term may be 0.
                ax.set_yscale("symlog", linthresh=total.min())
                # Start just below 0, so that such a term stays visible.
                ax.set_ylim(bottom=-total.min() / 20)
        ax.legend()


class DiagnosticsDisplay(Display):
    """Draw held-out against observed values, and residual against typicality.

    Suspects are red, and named by the user's index. Those far beyond the
    other rows are drawn nearer, as crosses with their values. For labels the
    first panel is a confusion matrix, and curve responses have only the
    second. Create it with :meth:`from_estimator`.

    Args:
        table: What an estimator's ``diagnose`` returned, for one target.
        classes: The labels, if the responses are classes.
        is_standard: For an adapted model, which rows are its standards.

    Examples:
        >>> from skfda_bandwidth import LocalLinearRegressor
        >>> from skfda_bandwidth.datasets import load_tecator
        >>> X, y = load_tecator(return_X_y=True)
        >>> model = LocalLinearRegressor().fit(X, y[:, 0])
        >>> len(DiagnosticsDisplay.from_estimator(model).axes_)
        2
    """

    def __init__(
        self,
        *,
        table: pd.DataFrame,
        classes: Labels | None = None,
        is_standard: Mask | None = None,
    ) -> None:
        self.table = table
        self.classes = classes
        self.is_standard = is_standard

    @classmethod
    def from_estimator(
        cls,
        model: BaseEstimator,
        *,
        target: Hashable = None,
        ax: "Axes | Sequence[Axes] | None" = None,
    ) -> "DiagnosticsDisplay":
        """Draw the diagnosis of a fitted estimator.

        Args:
            model: The estimator.
            target: One of several targets; by default the first.
            ax: The axes to draw on.
        """
        names = target_names(check_fitted_model(model))
        name = names[0] if target is None else target
        if hasattr(model, "by_target_") and name in names:
            # A row is a suspect of the whole model if it is one of any target.
            table = model.by_target_[names.index(name)].diagnose()
        else:
            table = of_target(model.diagnose(), target)
        is_known = table["residual"].notna().to_numpy()
        standards = getattr(model, "standards_", [])
        display = cls(
            table=table[is_known],
            classes=getattr(model, "classes_", None),
            is_standard=np.isin(np.flatnonzero(is_known), standards),
        )
        return display.plot(ax)._titled(None if names == [0] else name)

    def _n_panels(self) -> int:
        return 1 if holds_curves(self.table["observed"]) else 2

    def _panel_inches(self) -> tuple[float, float]:
        if self.classes is None:
            return 0, 0
        return confusion_inches(confusion_counts(self.table, self.classes))

    def _draw(self, *axes: "Axes") -> None:
        if self.classes is not None:
            draw_confusion(axes[0], confusion_counts(self.table, self.classes))
            axes[0].set_xlabel("Held-out prediction")
        elif len(axes) > 1:
            self._scatter(axes[0], "observed", "predicted")
            start = self.table["observed"].median()
            axes[0].axline((start, start), slope=1, color="0.6", zorder=0)
            axes[0].set_ylabel("Held-out prediction")
        ax = axes[-1]
        ax.set_xscale("log")
        ax.axhline(0, color="0.6", zorder=0)
        self._scatter(ax, "typicality", "residual")
        meaning = "observed - predicted"
        if self.classes is not None:
            meaning = "1 - probability of the label"
        elif len(axes) == 1:
            meaning = "L2 distance"
        ax.set_ylabel(f"Held-out residual: {meaning}")
        if ax.get_legend_handles_labels()[0]:
            ax.legend(fontsize="small")

    def _scatter(self, ax: "Axes", x: str, y: str) -> None:
        """Plot column `y` of the table against `x`, and mark the suspects."""
        points = self.table[[x, y]].to_numpy(np.float64)
        is_suspect = self.table["suspect"].to_numpy()
        drawn = points.copy()
        if self.classes is None and not is_suspect.all():
            # One gross error would squeeze the other rows into a line, so
            # suspects are drawn at most one range beyond those rows.
            # Typicality is bounded, and is left as it is.
            for j in (1,) if x == "typicality" else (0, 1):
                low, high = limits_around(points[~is_suspect, j])
                reach = high - low
                drawn[:, j] = points[:, j].clip(low - reach, high + reach)
        is_beyond = (drawn != points).any(axis=1)
        ax.scatter(*drawn[~is_suspect].T, color="C0", marker=".", alpha=0.7)
        for label, rows, color, marker in [
            ("standard", self.is_standard, "k", "+"),
            ("suspect", is_suspect & ~is_beyond, "C3", "."),
            ("suspect, farther out than drawn", is_beyond, "C3", "x"),
        ]:
            if rows is not None and rows.any():
                ax.scatter(
                    *drawn[rows].T, color=color, marker=marker, label=label
                )
        ax.margins(_LABEL_MARGIN)
        ax.set_xlabel(x.capitalize())
        self._name_suspects(ax, points, drawn)

    def _name_suspects(
        self, ax: "Axes", points: Floats, drawn: Floats
    ) -> None:
        """Label the worst suspects, skipping labels that would overlap.

        `points` holds the true positions and `drawn` the clipped ones, both of
        shape (rows, 2). A label also gives any value that was clipped.
        """
        order = np.argsort(-self.table["residual"].abs().to_numpy())
        is_suspect = self.table["suspect"].to_numpy()
        rows = order[is_suspect[order]][:_NAMED_SUSPECTS]
        ax.autoscale_view()
        taken: list[Bbox] = []
        for row, name in zip(
            rows, shortened(self.table.index[rows]), strict=True
        ):
            true_values = points[row][points[row] != drawn[row]]
            text = ax.annotate(
                name + "".join(f"\n{value:.4g}" for value in true_values),
                drawn[row],
                (0, 4),
                textcoords="offset points",
                color="C3",
                fontsize="small",
                ha="center",
            )
            box = text.get_window_extent()
            if box.count_overlaps(taken):
                text.remove()
            else:
                taken.append(box)
