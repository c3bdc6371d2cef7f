"""What the column labels of a DataFrame say."""

import re
from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from .._numerics.grids import same_grid
from .._typing import Floats, Indices

NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")


def quoted(label: Hashable) -> str:
    """Return a label as a message should show it."""
    return repr(str(label)) if isinstance(label, str) else str(label)


def stem(label: Hashable) -> str:
    """Return the label with ``#`` in place of each number."""
    return NUMBER.sub("#", str(label).strip().replace("#", "No."))


def check_columns(frame: pd.DataFrame) -> None:
    """Refuse a frame that is empty or repeats a label."""
    if frame.empty:
        raise ValueError(
            f"X is empty: it has shape {frame.shape}. Pass at least one row "
            "and one column."
        )
    if frame.columns.has_duplicates:
        label = frame.columns[frame.columns.duplicated()][0]
        raise ValueError(
            f"X has more than one column {quoted(label)}. Rename or drop one."
        )


def grid_from_labels(labels: Sequence[Hashable]) -> Floats | None:
    """Return the grid that numeric labels spell, or None for other labels."""
    if len(labels) == 1 or any(stem(label) != "#" for label in labels):
        return None
    grid = np.array([_key(label) for label in labels])
    steps = np.diff(grid)
    has_commas = any("," in str(label) for label in labels)
    in_order = (steps > 0).all() or (steps < 0).all()
    if len(set(grid)) < len(grid) or (has_commas and not in_order):
        raise ValueError(
            f"The column labels of X ({labels[0]!r} to {labels[-1]!r}) repeat "
            "a grid point or have ambiguous commas. Set X.columns to distinct "
            "numbers."
        )
    return grid


def order_in_labels(labels: Sequence[Hashable]) -> Indices | None:
    """Return what sorts labels such as "850 nm" by their one number."""
    stems = {stem(label) for label in labels}
    if len(stems) > 1 or stems.pop().count("#") != 1:
        return None
    numbers = [next(NUMBER.finditer(str(label)))[0] for label in labels]
    return np.array([_key(number) for number in numbers]).argsort()


def match_columns(
    frame: pd.DataFrame, columns: Sequence[Hashable]
) -> pd.DataFrame:
    """Put the columns of `frame` in the order of the labels `columns`."""
    check_columns(frame)
    labels = list(frame.columns)
    if labels == list(columns):
        return frame
    found, grid = grid_from_labels(labels), grid_from_labels(columns)
    given = {_key(label): i for i, label in enumerate(labels)}
    if (
        found is not None
        and grid is not None
        and same_grid(np.sort(found), np.sort(grid))
    ):
        given = dict(
            zip(np.sort(grid), np.argsort(found).tolist(), strict=True)
        )
    elif len(labels) != len(columns) or set(given) != set(map(_key, columns)):
        missing = [label for label in columns if _key(label) not in given]
        wanted = set(map(_key, columns))
        unknown = [label for label in labels if _key(label) not in wanted]
        raise ValueError(
            "The columns of X differ from those expected: "
            f"{missing[:5]} are missing and {unknown[:5]} are new. Pass the "
            "same columns, in any order, or an FDataGrid for another grid."
        )
    ordered = frame.iloc[:, [given[_key(label)] for label in columns]]
    return ordered.set_axis(list(columns), axis="columns")


def _key(label: Hashable) -> Hashable:
    """Identify 850, 850.0 and "850", as CSV and Excel files differ in it."""
    return float(str(label).replace(",", ".")) if stem(label) == "#" else label
