"""Find which rows are near each other, without the model's metric.

Rows are compared by the Euclidean distance between their sketches. A sketch is
a matrix with a short vector for each row, made from curves that were averaged
down to at most 100 points. One sketch holds the levels (the centred and scaled
values), and another the shapes (the increments, scaled to length 1). The
search for replicates and for drift rests on these neighbours.

See "Dependent rows" in docs/methods.md.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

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
# A curve of fewer points has no shape to compare.
_FEWEST_SHAPE_POINTS = 3
# A random subset of this many rows (the probes) is enough to notice a pattern
# that concerns one row in twenty.
_PROBES = 200
# This many nearest rows of each probe are cached. The nearest rows that a
# held-out rule leaves visible are nearly always among them.
_CACHED_NEIGHBORS = 32


def as_numbers(data: Data) -> Floats:
    """Return a row of numbers for each row; equal rows give equal numbers."""
    if isinstance(data, pd.DataFrame):
        return np.hstack(
            [as_numbers(_column_values(c)) for _, c in data.items()]
        )
    values = values_of(data) if isinstance(data, FData) else data
    return values.reshape(len(values), -1)


def curve_sets(data: Data) -> list[Curves]:
    """Return the curves themselves, or each curve column of a frame."""
    if isinstance(data, pd.DataFrame):
        return [c.array for _, c in data.items() if holds_curves(c)]
    return [data] if isinstance(data, FData) else []


def sketches(data: Data) -> list[Floats]:
    """Return the sketches of levels and of shapes, each (rows, features).

    A frame without curves has one sketch: its standardised columns.
    """
    return Sketcher.fit(data)[1]


class SketchScales(NamedTuple):
    """How the training rows vary in one set of curves.

    Attributes:
        center: Their mean, of shape (points, coordinates).
        units: Their mean absolute deviation in each coordinate.
        level_is_rounding: Marks the coordinates that vary only by rounding.
        shape_is_rounding: Marks the coordinates whose shapes do so.
    """

    center: Floats
    units: Floats
    level_is_rounding: Mask
    shape_is_rounding: Mask


@dataclass(frozen=True, eq=False)
class Sketcher:
    """Makes the `sketches` of any rows, on the scales of the training rows.

    Attributes:
        scales: The scales of each set of curves, as a frame may have several.
    """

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
            units = _ones_for_zeros(np.abs(values - center).mean(axis=(0, 1)))
            in_level = _rounding_in(np.asarray, values)
            in_shape = np.zeros(len(units), dtype=np.bool_)
            if _have_shapes(parts):
                in_shape = _rounding_in(_shapes, values)
            scales.append(SketchScales(center, units, in_level, in_shape))
        sketcher = cls(scales)
        return sketcher, sketcher._sketches_of(parts)

    def __call__(self, data: Data) -> list[Floats]:
        """Return the sketches of new rows."""
        return self._sketches_of(_coarse_parts(data))

    def _sketches_of(self, parts: list[Floats]) -> list[Floats]:
        """Return the sketches of the arrays that `_coarse_parts` gives."""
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
    return all(part.shape[1] >= _FEWEST_SHAPE_POINTS for part in parts)


def _shapes(values: Floats) -> Floats:
    """Return the increments along each curve, scaled to length 1.

    This removes the offset and the factor by which two scans of one sample may
    differ. `values` has the shape (rows, points, coordinates).
    """
    steps = np.diff(values, axis=1)
    return steps / _ones_for_zeros(
        np.linalg.norm(steps, axis=1, keepdims=True)
    )


def _rounding_in(view: Callable[[Floats], Floats], values: Floats) -> Mask:
    """Mark the coordinates in which ``view(values)`` varies only by rounding.

    `values` and its view have the shape (rows, points, coordinates). See
    "Rounding" in docs/methods.md.
    """
    n_points, n_coordinates = view(values[:1]).shape[1:]
    return is_only_rounding(
        lambda rows: view(rows).mT.reshape(len(rows), -1),
        values,
        np.arange(n_coordinates).repeat(n_points),
    )


def _coarse_parts(data: Data) -> list[Floats]:
    """Return each set of curves averaged down, as (rows, points, coordinates).

    Data without curves give one array of a single point, whose coordinates are
    the columns.
    """
    parts = [_averaged_down(curves) for curves in curve_sets(data)]
    return parts or [as_numbers(data)[:, np.newaxis]]


def _column_values(column: pd.Series) -> Curves | Floats:
    """Return a column's curves or numbers; categories become their codes."""
    if holds_curves(column):
        curves: Curves = column.array
        return curves
    is_category = isinstance(column.dtype, pd.CategoricalDtype)
    return to_floats(column.cat.codes if is_category else column)


def _averaged_down(curves: Curves) -> Floats:
    """Average runs of adjacent points, so that at most `_POINTS` remain."""
    values = _by_point(curves)
    if values.shape[1] <= _POINTS:
        return values
    edges = np.arange(_POINTS + 1) * values.shape[1] // _POINTS
    sums = np.add.reduceat(values, edges[:-1], axis=1)
    means: Floats = sums / np.diff(edges)[:, np.newaxis]
    return means


def _ones_for_zeros(sizes: Floats) -> Floats:
    """Replace sizes of 0 by 1, so that they can serve as divisors."""
    return np.where(sizes > 0, sizes, 1)


def _by_point(curves: Curves) -> Floats:
    """Return the values on a grid, of shape (rows, points, coordinates)."""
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
        if columns:
            parts.append(np.column_stack(columns)[:, np.newaxis])
    return parts


class Neighbors:
    """Finds the nearest training rows in each sketch of the data.

    Precomputed distances are used as they are, in place of the sketches.

    Attributes:
        probes: A random subset of the rows. Searching from these alone keeps
            the cost linear in the number of rows.
    """

    def __init__(self, data: Data) -> None:
        self._views: list[tuple[Floats, Measure]]
        if isinstance(data, Precomputed):
            self._views = [(np.asarray(data), copy_columns)]
        else:
            self._views = [(s, EuclideanMeasure(s)) for s in sketches(data)]
        self._leave_one_out = HeldOutRule.leave_one_out(len(data))
        self.probes = seeded_subset(len(data), _PROBES)
        self._probe_distances = [
            d.in_memory() for d in self._distances_from(self.probes)
        ]

    def __len__(self) -> int:
        return len(self._leave_one_out)

    def nearest(
        self,
        count: int,
        groups: Indices | None = None,
        gap: int = 0,
        *,
        of_all: bool = False,
    ) -> list[tuple[Indices, Floats]]:
        """Find each probe's nearest rows, outside its group and the gap.

        Args:
            count: How many neighbours to find.
            groups: The group of each row; by default each row is alone.
            gap: How many rows on either side are hidden too.
            of_all: Whether to search from every row, not just the probes.

        Returns:
            For each sketch, the neighbours' row numbers and their distances,
            nearest first. Both have the shape (probes or rows, count).
        """
        rule = replace(
            self._leave_one_out,
            gap=gap,
            groups=self._leave_one_out.groups if groups is None else groups,
        )
        if of_all:
            views = self._distances_from(self._leave_one_out.groups)
            return [_search(view, rule, count) for view in views]
        found: list[tuple[Indices, Floats]] = []
        for view, (near, distances) in zip(
            self._probe_distances, self._cached_nearest, strict=True
        ):
            # Use the cache, unless the rule hides too many of its rows.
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
    def _cached_nearest(self) -> list[tuple[Indices, Floats]]:
        """The probes' nearest other rows and their distances, by sketch."""
        count = min(_CACHED_NEIGHBORS, len(self) - 1)
        return [
            _search(view, self._leave_one_out, count)
            for view in self._probe_distances
        ]

    def _distances_from(self, rows: Indices) -> list[DistanceRows]:
        """Return for each sketch the distances from `rows` to all rows."""
        return [
            DistanceRows(points[rows], measure, self._leave_one_out, rows)
            for points, measure in self._views
        ]


def _search(
    distances: DistanceRows, rule: HeldOutRule, count: int
) -> tuple[Indices, Floats]:
    """Return each row's `count` nearest rows that `rule` does not hide.

    The result is their row numbers and their distances, nearest first, both of
    shape (rows, count).
    """
    table = replace(distances, rule=rule).stack(
        partial(_nearest_in_block, count), ""
    )
    return table[:, 0].astype(np.intp), table[:, 1]


def _nearest_in_block(count: int, block: Floats, rows: slice) -> Floats:
    """Return the `count` least entries in each row of a block of distances.

    The result has the shape (rows, 2, count): the column numbers, and then the
    distances, nearest first. `rows` is part of the signature that
    `DistanceRows.stack` calls, and is not used.
    """
    # A threshold is four times as fast as argpartition, which is needed only
    # if distances tie at the threshold.
    last = np.partition(block, count - 1, axis=1)[:, [count - 1]]
    is_near = block <= last
    if np.count_nonzero(is_near) == count * len(block):
        near = np.flatnonzero(is_near).reshape(-1, count) % block.shape[1]
    else:
        near = np.argpartition(block, count - 1, axis=1)[:, :count]
    distances = np.take_along_axis(block, near, axis=1)
    order = np.argsort(distances, axis=1)[:, np.newaxis]
    return np.take_along_axis(np.stack([near, distances], axis=1), order, 2)
