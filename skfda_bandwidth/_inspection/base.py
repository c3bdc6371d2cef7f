"""What the displays share."""

import abc
import math
import textwrap
from collections.abc import Hashable, Iterable, Sequence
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
from .._estimators.reporting import NO_CLASS
from .._numerics.arrays import Floats
from .._typing import Data, Labels

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Longer text takes the room of the picture that it names.
_LINE_LENGTH = 28
_TITLE_LENGTH = 44
# The side of a confusion matrix's cell: room for three digits of small type.
_CELL_INCHES = 0.28
# With more classes the cells shrink instead, so that the figure fits a screen.
_MOST_CELLS = 60


class Display(abc.ABC):
    """Holds what is drawn, so that it can be drawn again."""

    @abc.abstractmethod
    def _draw(self, *axes: "Axes") -> None:
        """Draw on the axes of each panel."""

    def _n_panels(self) -> int:
        return 1

    def _titled(self, target: Hashable) -> Self:
        """Name the target that was drawn, if there is one to name."""
        if target is not None:
            self.ax_.set_title(target_title(target), fontsize="medium")
        return self

    def _panel_inches(self) -> tuple[float, float]:
        """Return the width and height that a panel of a new figure needs."""
        return 0, 0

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
            cells = np.array([columns, rows])
            width, height = np.maximum(
                plt.rcParams["figure.figsize"] * np.sqrt(cells),
                cells * self._panel_inches(),
            )
            ax = plt.figure(
                figsize=(width, height), layout="constrained"
            ).gca()
        axes = list(np.ravel(cast(ArrayLike, ax)))
        if len(axes) == 1 < size:
            whole = axes[0].get_subplotspec()
            figure = axes[0].figure
            if whole is None:  # Placed by add_axes, in no grid.
                box = axes[0].get_position()
                edges = {"left": box.x0, "right": box.x1, "bottom": box.y0}
                whole = figure.add_gridspec(top=box.y1, **edges)[0]
            axes[0].remove()
            grid = whole.subgridspec(rows, columns)
            axes = [figure.add_subplot(grid[i]) for i in range(size)]
        if len(axes) != size:
            raise ValueError(
                f"ax holds {len(axes)} axes. Pass one, or {size}."
            )
        self._draw(*axes)
        self.axes_ = axes
        self.ax_ = axes[0]
        self.figure_ = axes[0].figure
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


def target_names(model: KernelEstimator) -> list[Hashable]:
    """Return the names of the targets, or their positions."""
    source = model._source
    return source.names or list(range(source.response.n_targets))


def first_target(model: BaseEstimator) -> Hashable:
    """Name the target that a display draws, of several fitted separately."""
    if not hasattr(model, "by_target_"):
        return None
    return target_names(model)[0]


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


def wrapped(text: object, width: int = _LINE_LENGTH) -> str:
    """Return a user's text as `literal` does, in lines of this width."""
    return literal(textwrap.fill(str(text), width))


def target_title(target: Hashable) -> str:
    """Return a target's name or position as the title of a panel."""
    text = f"Target {target}" if isinstance(target, int) else target
    return wrapped(text, _TITLE_LENGTH)


def shortened(names: Iterable[Hashable]) -> list[str]:
    """Return names as `literal` does, the long ones without their middle.

    They stay whole if they could not be told apart otherwise.
    """
    whole = [str(name) for name in names]
    half = _LINE_LENGTH // 2
    short = [
        f"{name[:half]}\N{HORIZONTAL ELLIPSIS}{name[-half:]}"
        if len(name) > _LINE_LENGTH + 1
        else name
        for name in whole
    ]
    are_distinct = len(set(short)) == len(set(whole))
    return [literal(name) for name in (short if are_distinct else whole)]


def limits_around(values: Floats) -> tuple[float, float]:
    """Return the limits of an axis that shows these values, with a margin."""
    margin = 0.08 * np.ptp(values) or 1
    return values.min() - margin, values.max() + margin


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


def confusion_counts(table: pd.DataFrame, classes: Labels) -> pd.DataFrame:
    """Count a table's rows by ``observed`` (down) and ``predicted`` class."""
    predicted = table["predicted"].to_numpy(object)
    counts = pd.DataFrame(
        (predicted[:, np.newaxis] == classes.astype(object)).astype(int),
        columns=pd.Index(classes, name="predicted"),
    )
    if (is_none := pd.isna(predicted)).any():
        counts[NO_CLASS] = is_none.astype(int)
    observed = pd.Index(table["observed"].to_numpy(object), name="observed")
    return counts.groupby(observed).sum()


def confusion_inches(counts: pd.DataFrame) -> tuple[float, float]:
    """Return the width and height that `draw_confusion` needs."""
    longest = max(map(len, shortened([*counts.index, *counts.columns])))
    margin = 1.5 + longest / 12  # Type has about 12 letters to the inch.
    height, width = margin + _CELL_INCHES * np.clip(
        counts.shape, 8, _MOST_CELLS
    )
    return width, height


def draw_confusion(ax: "Axes", counts: pd.DataFrame) -> None:
    """Draw a table of counts as it prints: a row for each observed class."""
    values = counts.to_numpy()
    ax.imshow(values, cmap="Blues", vmin=0, aspect="auto")
    # The type shrinks with the cells, in points; labels take about a third.
    inches = np.array(ax.bbox.size) / ax.figure.dpi
    width, height = 72 * 2 / 3 * inches / values.shape[::-1]
    size = min(10, 0.8 * width, 0.8 * height)
    digits = len(str(values.max()))
    # In a large matrix, zeros would hide the few counts among them.
    is_written = (values > 0) | (max(values.shape) <= 10)
    for row, column in np.argwhere(is_written):
        count = values[row, column]
        ax.text(
            column,
            row,
            str(count),
            color="white" if count > values.max() / 2 else "black",
            fontsize=min(size, 1.6 * width / digits),
            ha="center",
            va="center",
        )
    observed = shortened(counts.index)
    predicted = shortened(counts.columns)
    ax.set_yticks(range(len(observed)), observed, fontsize=size)
    ax.set_xticks(range(len(predicted)), predicted, fontsize=size)
    # A letter is about half as wide as the type is high.
    if size / 2 * max(map(len, predicted)) > width:
        ax.tick_params(axis="x", labelrotation=90)
    ax.set(xlabel="Predicted", ylabel="Observed")
