"""Pictures of held-out errors: by bandwidth, and by training row."""

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from .._data.tables import holds_curves
from .._estimators.findings import of_target
from .._numerics.arrays import Floats, squared_norms
from .._skfda.search import BandwidthSearch
from .._typing import DataLike, Labels
from ..selection._global import GlobalSelector
from ..selection._local import LocalSelector
from .base import (
    Display,
    check_estimator,
    draw_confusion,
    leading_fit,
    literal,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes
if TYPE_CHECKING:
    from matplotlib.axes import Axes

_NAMED_SUSPECTS = 10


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
        else:
            model = leading_fit(check_estimator(model))
        if not hasattr(model, "selector_"):
            errors = model.criterion_.min(axis=1)
            is_count = errors.index.name == "n_neighbors"
            return cls(
                x=errors.index.to_numpy(),
                series={"criterion": errors.to_numpy()},
                xlabel="Number of neighbours" if is_count else "Bandwidth",
                chosen=model.n_neighbors_ if is_count else model.bandwidth_,
            ).plot(ax)
        selector = model.selector_
        if isinstance(selector, GlobalSelector):
            by_count = selector.varies_by_curve
            return cls(
                x=selector.candidates_.astype(np.float64),
                series={"criterion": selector.criterion_},
                xlabel="Number of neighbours" if by_count else "Bandwidth",
                chosen=selector.n_neighbors_
                if by_count
                else selector.bandwidth_,
            ).plot(ax)

        weighting, distances = model._windows(X)
        bandwidths = weighting.bandwidths(distances)
        if len(distances) == 1 and isinstance(selector, LocalSelector):
            candidates, terms = selector.criterion(distances.to_array())
            series = {name: term[0] for name, term in terms.items()}
            if len(series) > 1:
                series["criterion"] = np.sum(list(series.values()), axis=0)
            return cls(
                x=candidates[0], series=series, chosen=bandwidths[0]
            ).plot(ax)
        sums = weighting.reduce(distances, squared_norms, "Weights")[:, 0]
        series = {"Effective number of neighbours": 1 / sums}
        return cls(x=bandwidths, series=series).plot(ax)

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
        if self.x.max() > 20 * self.x.min():
            ax.set_xscale("log")
        # Oversmoothing can dwarf the differences near the minimum.
        total = values[np.isfinite(values)]
        if len(total) and 0 < 20 * total.min() < total.max():
            if len(self.series) == 1:
                ax.set_yscale("log")
            else:  # A term may be 0.
                ax.set_yscale("symlog", linthresh=total.min())
                ax.set_ylim(bottom=-total.min() / 20)
        ax.legend()


class DiagnosticsDisplay(Display):
    """Draw held-out against observed values, and residual against typicality.

    Suspects are red, and named by the user's index. For labels the first
    panel is a confusion matrix, and curve responses have only the second.
    Create it with :meth:`from_estimator`.

    Args:
        table: What an estimator's ``diagnose`` returned, for one target.
        classes: The labels, if the responses are classes.

    Examples:
        >>> from skfda_bandwidth import LocalLinearRegressor
        >>> from skfda_bandwidth.datasets import load_tecator
        >>> X, y = load_tecator(return_X_y=True)
        >>> model = LocalLinearRegressor().fit(X, y[:, 0])
        >>> len(DiagnosticsDisplay.from_estimator(model).axes_)
        2
    """

    def __init__(
        self, *, table: pd.DataFrame, classes: Labels | None = None
    ) -> None:
        self.table = table
        self.classes = classes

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
        table = of_target(check_estimator(model).diagnose(), target)
        table = table.dropna(subset="residual")
        return cls(table=table, classes=getattr(model, "classes_", None)).plot(
            ax
        )

    def _n_panels(self) -> int:
        return 1 if holds_curves(self.table["observed"]) else 2

    def _draw(self, *axes: "Axes") -> None:
        if self.classes is not None:
            self._draw_confusion(axes[0], self.classes)
        elif len(axes) > 1:
            self._scatter(axes[0], "observed", "predicted")
            start = self.table["observed"].median()
            axes[0].axline((start, start), slope=1, color="0.6", zorder=0)
        self._scatter(axes[-1], "typicality", "residual")
        axes[-1].axhline(0, color="0.6", zorder=0)
        axes[-1].set_xscale("log")

    def _scatter(self, ax: "Axes", x: str, y: str) -> None:
        table = self.table
        ax.scatter(
            table[x],
            table[y],
            16,
            np.where(table["suspect"], "C3", "C0"),
            alpha=0.7,
        )
        suspects = table[table["suspect"]].sort_values("residual", key=abs)
        for name, row in suspects.iloc[-_NAMED_SUSPECTS:].iterrows():
            ax.annotate(
                literal(name),
                (row[x], row[y]),
                (0, 4),
                textcoords="offset points",
                color="C3",
                ha="center",
            )
        ax.margins(0.08)
        ax.set(
            xlabel=x.capitalize(),
            ylabel=f"Held-out {y.replace('predicted', 'prediction')}",
        )

    def _draw_confusion(self, ax: "Axes", classes: Labels) -> None:
        counts = pd.crosstab(
            *self.table[["predicted", "observed"]].to_numpy().T
        )
        counts = counts.reindex(index=classes, columns=classes, fill_value=0)
        draw_confusion(ax, counts.T)
        ax.set_ylabel("Held-out prediction")
