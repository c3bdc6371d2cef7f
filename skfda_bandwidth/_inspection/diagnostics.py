"""A picture of how the training rows fare when they are held out."""

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from .._data.tables import holds_curves
from .._estimators.assessment import of_target
from .._typing import Labels
from .base import Display, check_estimator, draw_confusion, literal

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_NAMED_SUSPECTS = 10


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
