"""Which rows are near each other, in cheap views that need no metric."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple, cast

import numpy as np
import pandas as pd
from skfda import FData

from .._data.alignment import gridded_curves
from .._data.tables import holds_curves, to_floats
from .._fdata.curves import Curves, values_of
from .._numerics.arrays import Floats, Indices, Mask, Measure, seeded_subset
from .._numerics.components import is_only_rounding
from .._numerics.euclidean import EuclideanMeasure
from .._typing import Data, Precomputed
from ..selection._distances import DistanceRows, copy_columns
from ..selection._held_out import HeldOutRule

# Averaging down to this many points keeps the shapes, and lessens noise.
_POINTS = 100
# The probes' nearest rows are found once, up to this many. Those that a rule
# leaves visible are nearly always among them.
_KEPT_NEIGHBORS = 32


def as_numbers(data: Data) -> Floats:
    """Return a row of numbers for each row; equal rows give equal numbers."""
    if isinstance(data, pd.DataFrame):
        return np.hstack([as_numbers(_values(c)) for _, c in data.items()])
    values = values_of(data) if isinstance(data, FData) else data
    return values.reshape(len(values), -1)


def curve_sets(data: Data) -> list[Curves]:
    """Return the curves themselves, or each curve column of a frame."""
    if isinstance(data, pd.DataFrame):
        return [c.array for _, c in data.items() if holds_curves(c)]
    return [data] if isinstance(data, FData) else []


def sketches(data: Data) -> list[Floats]:
    """Return points for the levels of curves, and others for their shapes.

    A frame without curves has one sketch: its standardised columns.
    """
    return Sketcher.fit(data)[1]


class SketchScales(NamedTuple):
    """How the training rows vary in one set of curves.

    Attributes:
        center: Their mean, of shape (points, coordinates).
        units: Their mean absolute deviation in each coordinate.
        level_is_rounding: Marks the coordinates that vary only by rounding.
        shape_is_rounding: Marks those whose shapes vary only by rounding.
    """

    center: Floats
    units: Floats
    level_is_rounding: Mask
    shape_is_rounding: Mask


@dataclass(frozen=True, eq=False)
class Sketcher:
    """Makes the `sketches` of any rows, on the scales of the training rows."""

    scales: list[SketchScales]

    @classmethod
    def fit(cls, data: Data) -> tuple["Sketcher", list[Floats]]:
        """Learn the scales, and return the sketches of these rows too.

        What varies only by rounding becomes 0.
        """
        parts = _coarse_parts(data)
        scales = []
        for values in parts:
            center = values[0] + (values - values[0]).mean(axis=0)
            units = _nonzero(np.abs(values - center).mean(axis=(0, 1)))
            in_level = _rounding_in(np.asarray, values)
            in_shape = np.zeros(len(units), dtype=np.bool_)
            if _have_shapes(parts):
                in_shape = _rounding_in(_shapes, values)
            scales.append(SketchScales(center, units, in_level, in_shape))
        sketcher = cls(scales)
        return sketcher, sketcher._of_parts(parts)

    def __call__(self, data: Data) -> list[Floats]:
        """Return the sketches of new rows."""
        return self._of_parts(_coarse_parts(data))

    def _of_parts(self, parts: list[Floats]) -> list[Floats]:
        levels = []
        shapes = []
        for values, scales in zip(parts, self.scales, strict=True):
            levels.append((values - scales.center) / scales.units)
            levels[-1][..., scales.level_is_rounding] = 0
            if _have_shapes(parts):
                shapes.append(_shapes(values))
                shapes[-1][..., scales.shape_is_rounding] = 0
        return [
            np.hstack([part.reshape(len(part), -1) for part in sketch])
            for sketch in (levels, shapes)
            if sketch
        ]


def _have_shapes(parts: list[Floats]) -> bool:
    return all(part.shape[1] >= 3 for part in parts)


def _shapes(values: Floats) -> Floats:
    """Remove the offset and the factor by which two scans may differ."""
    steps = np.diff(values, axis=1)
    return steps / _nonzero(np.linalg.norm(steps, axis=1, keepdims=True))


def _rounding_in(view: Callable[[Floats], Floats], values: Floats) -> Mask:
    """Mark the coordinates in which a view of the rows is only rounding."""
    n_points, n_coordinates = view(values[:1]).shape[1:]
    return is_only_rounding(
        lambda rows: view(rows).mT.reshape(len(rows), -1),
        values,
        np.arange(n_coordinates).repeat(n_points),
    )


def _coarse_parts(data: Data) -> list[Floats]:
    parts = [_coarse(curves) for curves in curve_sets(data)]
    return parts or [as_numbers(data)[:, np.newaxis]]


def _values(column: pd.Series) -> Curves | Floats:
    if holds_curves(column):
        return cast(Curves, column.array)
    is_category = isinstance(column.dtype, pd.CategoricalDtype)
    return to_floats(column.cat.codes if is_category else column)


def _coarse(curves: Curves) -> Floats:
    values = _by_point(curves)
    if values.shape[1] <= _POINTS:
        return values
    edges = np.arange(_POINTS + 1) * values.shape[1] // _POINTS
    sums = np.add.reduceat(values, edges[:-1], axis=1)
    return np.asarray(sums / np.diff(edges)[:, np.newaxis])


def _nonzero(sizes: Floats) -> Floats:
    return np.where(sizes > 0, sizes, 1)


def _by_point(curves: Curves) -> Floats:
    values = gridded_curves(curves).data_matrix
    return values.reshape(len(values), -1, curves.dim_codomain)


def numbers_of(data: Data) -> list[Floats]:
    """Return the values by row, point and coordinate, of each set of curves.

    The columns of numbers in a frame are the coordinates of one more set.
    """
    parts = [_by_point(curves) for curves in curve_sets(data)]
    if isinstance(data, pd.DataFrame):
        columns = [
            to_floats(c) for _, c in data.items() if c.dtype.kind == "f"
        ]
        parts += [np.column_stack(columns)[:, np.newaxis]] if columns else []
    return parts


class Neighbors:
    """Finds the nearest training rows in each sketch of the data.

    Attributes:
        probes: The rows that stand for all, so that the cost is linear.
    """

    def __init__(self, data: Data) -> None:
        self._views: list[tuple[Floats, Measure]]
        if isinstance(data, Precomputed):
            self._views = [(np.asarray(data), copy_columns)]
        else:
            self._views = [(s, EuclideanMeasure(s)) for s in sketches(data)]
        self._plain = HeldOutRule.leave_one_out(len(data))
        # Enough to notice what concerns one row in twenty.
        self.probes = seeded_subset(len(data), 200)
        self._probed = [d.in_memory() for d in self._from(self.probes)]

    def __len__(self) -> int:
        return len(self._plain)

    def nearest(
        self,
        count: int,
        groups: Indices | None = None,
        gap: int = 0,
        *,
        of_all: bool = False,
    ) -> list[tuple[Indices, Floats]]:
        """Return by sketch the probes' nearest visible rows, and how far."""
        rule = replace(
            self._plain,
            gap=gap,
            groups=self._plain.groups if groups is None else groups,
        )
        if of_all:
            views = self._from(self._plain.groups)
            return [_search(view, rule, count) for view in views]
        found: list[tuple[Indices, Floats]] = []
        for view, (near, distances) in zip(
            self._probed, self._kept, strict=True
        ):
            is_seen = ~rule.hides(self.probes[:, np.newaxis], near)
            is_taken = is_seen & (is_seen.cumsum(axis=1) <= count)
            if np.count_nonzero(is_taken) == count * len(self.probes):
                shape = len(self.probes), count
                taken = near[is_taken].reshape(shape)
                found.append((taken, distances[is_taken].reshape(shape)))
            else:
                found.append(_search(view, rule, count))
        return found

    @cached_property
    def _kept(self) -> list[tuple[Indices, Floats]]:
        count = min(_KEPT_NEIGHBORS, len(self) - 1)
        return [_search(view, self._plain, count) for view in self._probed]

    def _from(self, rows: Indices) -> list[DistanceRows]:
        return [
            DistanceRows(points[rows], measure, self._plain, rows)
            for points, measure in self._views
        ]


def _search(
    distances: DistanceRows, rule: HeldOutRule, count: int
) -> tuple[Indices, Floats]:
    """Return each row's nearest visible rows in order, and how far."""
    table = replace(distances, rule=rule).stack(partial(_nearest, count), "")
    return table[:, 0].astype(np.intp), table[:, 1]


def _nearest(count: int, block: Floats, rows: slice) -> Floats:
    # Four times as fast as argpartition, but for ties.
    last = np.partition(block, count - 1, axis=1)[:, [count - 1]]
    is_near = block <= last
    if np.count_nonzero(is_near) == count * len(block):
        near = np.flatnonzero(is_near).reshape(-1, count) % block.shape[1]
    else:
        near = np.argpartition(block, count - 1, axis=1)[:, :count]
    distances = np.take_along_axis(block, near, axis=1)
    order = np.argsort(distances, axis=1)[:, np.newaxis]
    return np.take_along_axis(np.stack([near, distances], axis=1), order, 2)
