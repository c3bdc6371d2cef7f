"""Where in its domain a strange curve departs from the training curves."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from skfda import FData

from .._data.alignment import gridded_curves
from .._data.tables import holds_curves, holds_numbers, to_floats
from .._fdata.curves import Curves
from .._numerics.arrays import TIE, Floats, sample_rows
from .._numerics.components import principal_directions
from .._typing import Data

# The training curves that show how curves vary, and in how many ways.
_CURVES, _COMPONENTS = 400, 20
# The region is the shortest that holds this share of the squared departure.
_SHARE = 2 / 3


def strange_regions(new: Data, known: Data) -> NDArray[np.object_]:
    """Return an interval for each curve, or None where there is no line.

    For a table it is the column that departs most, with its interval if any.
    """
    found: list[object] = [None] * len(new)
    if isinstance(new, FData) and isinstance(known, FData):
        found = _departures(new, known)[1]
    elif isinstance(new, pd.DataFrame) and isinstance(known, pd.DataFrame):
        sizes, places = [np.zeros(len(new))], [found]
        for label, column in new.items():
            if holds_curves(column):
                size, spans = _departures(column.array, known[label].array)
                places.append([(label, span) for span in spans])
            elif holds_numbers(column) and holds_numbers(known[label]):
                values = to_floats(known[label])
                size = (to_floats(column) - values.mean()) ** 2 / (
                    values.var() or TIE
                )
                places.append([label] * len(new))
            else:
                continue
            sizes.append(size)
        found = [places[j][row] for row, j in enumerate(np.argmax(sizes, 0))]
    return np.fromiter(found, object, len(found))


def _departures(new: Curves, known: Curves) -> tuple[Floats, list[object]]:
    """Return how far each curve departs, in usual squares, and where.

    That is from the mean curve, or from the span of the leading components if
    that is more unusual: a spike is small beside the spread of the curves.
    """
    curves = gridded_curves(new)
    if curves.dim_domain > 1:
        return np.zeros(len(new)), [None] * len(new)
    values = gridded_curves(
        known[sample_rows(len(known), _CURVES)]
    ).data_matrix
    mean, units = values.mean(axis=0), np.ptp(values, axis=(0, 1))
    old, moved = (
        ((v - mean) / np.where(units > 0, units, 1)).reshape(len(v), -1)
        for v in (values, curves.data_matrix)
    )
    axes = principal_directions(
        old, min(len(old) // 4, old.shape[1] // 4, _COMPONENTS)
    )
    views = []
    for own, other in (
        (old, moved),
        (old - old @ axes @ axes.T, moved - moved @ axes @ axes.T),
    ):
        variances = np.square(own).mean(axis=0)
        squares = other**2 / (variances + variances.mean() + TIE**2)
        views.append(squares.reshape(curves.data_matrix.shape).sum(axis=2))
    sizes = np.mean(views, axis=2)
    totals = np.array(views)[sizes.argmax(axis=0), np.arange(len(new))].cumsum(
        axis=1
    )
    return sizes.max(axis=0), [
        _shortest(t, curves.grid_points[0]) for t in totals
    ]


def _shortest(totals: Floats, grid: Floats) -> pd.Interval:
    ends = np.searchsorted(
        totals, np.append(0, totals[:-1]) + _SHARE * totals[-1]
    )
    starts = np.flatnonzero(ends < len(grid))
    start = starts[np.argmin(ends[starts] - starts)]
    return pd.Interval(
        float(grid[start]), float(grid[max(ends[start], start)]), "both"
    )
