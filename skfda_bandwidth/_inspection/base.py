"""The base class of the displays, and their helpers.

The helpers check a model and find the part of it to draw, fit a user's text
into a figure, and draw bands and confusion matrices. A target is one of
several response variables.
"""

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

# The characters in a line of a label and of a title. Longer lines would leave
# too little room for the plot.
_LINE_LENGTH = 28
_TITLE_LENGTH = 44
# The side of a confusion matrix's cell: room for three digits of small type.
_CELL_INCHES = 0.28
# With more classes the cells shrink instead, so that the figure fits a screen.
_MOST_CELLS = 60
# A smaller confusion matrix still gets the room of this many cells a side.
_FEWEST_CELLS = 8
# The room beside the cells: a fixed margin, and that of the longest name.
_MARGIN_INCHES = 1.5
_LETTERS_PER_INCH = 12
# In a larger matrix zeros are not written, as they would hide the counts.
_MOST_CLASSES_WITH_ZEROS = 10
# Font sizes are in points.
_POINTS_PER_INCH = 72
_LARGEST_FONT = 10
# Text fills at most this share of a cell's width and height.
_CELL_FILL = 0.8
# The margin at each end of an axis, as a share of the values' range.
_AXIS_MARGIN = 0.08


class Display(abc.ABC):
    """Holds what is drawn, so that it can be drawn again."""

    @abc.abstractmethod
    def _draw(self, *axes: "Axes") -> None:
        """Draw on the axes of each panel."""

    def _n_panels(self) -> int:
        """Return the number of axes that `_draw` needs."""
        return 1

    def _titled(self, target: Hashable) -> Self:
        """Name the target that was drawn, if there is one to name."""
        if target is not None:
            self.ax_.set_title(target_title(target), fontsize="medium")
        return self

    def _panel_inches(self) -> tuple[float, float]:
        """Return the least width and height of a panel; 0 sets no limit."""
        return 0, 0

    def plot(self, ax: "Axes | Sequence[Axes] | None" = None) -> Self:
        """Draw on `ax` or on a new figure.

        It sets ``figure_``, ``axes_`` for all the panels, and ``ax_`` for the
        first. One axes for several panels is divided among them.
        """
        import matplotlib.pyplot as plt  # Slow to import, so not at the top.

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
        # One axes for several panels: replace it by a grid of them.
        if len(axes) == 1 and size > 1:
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


def check_fitted_model(model: BaseEstimator) -> KernelEstimator:
    """Return `model` if it is a fitted estimator of this package."""
    estimator = check_kind(model)
    check_is_fitted(estimator)
    return estimator


def leading_fit(model: KernelEstimator) -> KernelEstimator:
    """Return the single estimator that a display of `model` shows.

    Of several targets it is that of the first. Of an automatic model's
    estimators it is the one with the largest weight.
    """
    of_target = target_estimators(model)[0]
    first: KernelEstimator = getattr(of_target, "estimators_", [of_target])[0]
    if hasattr(first, "estimator_"):  # A partially linear model's curve part.
        return leading_fit(first.estimator_)
    return first


def target_names(model: KernelEstimator) -> list[Hashable]:
    """Return the names of the targets, or their positions."""
    source = model._source
    return source.names or list(range(source.response.n_targets))


def first_target(model: BaseEstimator) -> Hashable:
    """Return the first target's name; None unless each has its own fit."""
    if not hasattr(model, "by_target_"):
        return None
    return target_names(model)[0]


def curves_to_draw(
    data: Data, covariate: Hashable
) -> tuple[FDataGrid, Hashable]:
    """Return the curves of `data` on a grid, and the column they came from.

    For a frame, `covariate` names the column, by default the first that holds
    curves. For other data the column is None.
    """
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
    """Wrap a user's text to this width, and escape it for matplotlib."""
    return literal(textwrap.fill(str(text), width))


def target_title(target: Hashable) -> str:
    """Return a target's name or position as the title of a panel."""
    text = f"Target {target}" if isinstance(target, int) else target
    return wrapped(text, _TITLE_LENGTH)


def shortened(names: Iterable[Hashable]) -> list[str]:
    """Escape names for matplotlib, and cut the middle out of long ones.

    All names stay whole if shortening would make two of them equal.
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
    margin = _AXIS_MARGIN * np.ptp(values) or 1
    return values.min() - margin, values.max() + margin


def draw_bands(ax: "Axes", heights: pd.Series, label: str) -> None:
    """Draw a bar over each interval in the index of `heights`."""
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
    margin = _MARGIN_INCHES + longest / _LETTERS_PER_INCH
    n_cells = np.clip(counts.shape, _FEWEST_CELLS, _MOST_CELLS)
    height, width = margin + _CELL_INCHES * n_cells
    return width, height


def draw_confusion(ax: "Axes", counts: pd.DataFrame) -> None:
    """Draw a table of counts as it prints: a row for each observed class."""
    values = counts.to_numpy()
    ax.imshow(values, cmap="Blues", vmin=0, aspect="auto")
    # The font shrinks with the cells. These get about two thirds of the axes,
    # as the labels take the rest.
    inches = np.array(ax.bbox.size) / ax.figure.dpi
    width, height = _POINTS_PER_INCH * 2 / 3 * inches / values.shape[::-1]
    size = min(_LARGEST_FONT, _CELL_FILL * width, _CELL_FILL * height)
    digits = len(str(values.max()))
    # A character is about half as wide as the font size.
    count_size = min(size, 2 * _CELL_FILL * width / digits)
    writes_zeros = max(values.shape) <= _MOST_CLASSES_WITH_ZEROS
    is_written = (values > 0) | writes_zeros
    for row, column in np.argwhere(is_written):
        count = values[row, column]
        ax.text(
            column,
            row,
            str(count),
            color="white" if count > values.max() / 2 else "black",
            fontsize=count_size,
            ha="center",
            va="center",
        )
    observed = shortened(counts.index)
    predicted = shortened(counts.columns)
    ax.set_yticks(range(len(observed)), observed, fontsize=size)
    ax.set_xticks(range(len(predicted)), predicted, fontsize=size)
    # Turn the names upright if the longest is wider than a cell.
    if size / 2 * max(map(len, predicted)) > width:
        ax.tick_params(axis="x", labelrotation=90)
    ax.set(xlabel="Predicted", ylabel="Observed")
