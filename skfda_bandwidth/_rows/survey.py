"""A first look at who is whose neighbour, before any metric is fitted."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from .._data.sketch import sketches
from .._numerics.arrays import Floats, Indices, Measure, sample_rows
from .._numerics.euclidean import EuclideanMeasure
from .._numerics.workers import SERIAL
from .._typing import Data
from ..selection._distances import DistanceRows, copy_columns
from ..selection._held_out import HeldOutRule

# Enough to notice what concerns one row in twenty, at a cost linear in n.
_PROBES = 200


class Survey:
    """The distances from some training rows to all, in each sketch."""

    def __init__(self, data: Data) -> None:
        n = len(data)
        self._views: list[tuple[Floats, Measure]]
        if isinstance(data, np.ndarray):
            self._views = [(data / (data.max() or 1), copy_columns)]
        else:
            self._views = [(s, EuclideanMeasure(s)) for s in sketches(data)]
        self.n_rows, self.probes = n, np.arange(n)
        if n > _PROBES:  # Irregular steps, so that no period hides a pattern.
            self.probes = sample_rows(n, _PROBES, 0)
        self._found: list[Floats] = []
        self._probed = [rows.in_memory() for rows in self._rows(self.probes)]

    def nearest(
        self, rule: HeldOutRule, count: int, *, of_all: bool = False
    ) -> Iterator[tuple[Indices, Floats]]:
        """Yield by sketch the probes' nearest visible rows, and how far."""
        views = self._rows(np.arange(self.n_rows)) if of_all else self._probed
        is_usual = rule.is_leave_one_out and views is self._probed
        tables = self._found if is_usual else []
        if not tables or tables[0].shape[2] < count:
            work = partial(_nearest, count)
            tables[:] = [
                replace(rows, rule=rule).stack(work, "Surveying")
                for rows in views
            ]
        for table in tables:
            yield table[:, 0, :count].astype(np.intp), table[:, 1, :count]

    def _rows(self, rows: Indices) -> list[DistanceRows]:
        rule = HeldOutRule.leave_one_out(self.n_rows)
        return [
            DistanceRows(points[rows], measure, rule, rows, SERIAL)
            for points, measure in self._views
        ]


def _nearest(count: int, block: Floats, rows: slice) -> Floats:
    block = block.astype(np.float32)  # So that rounding breaks no tie.
    near = np.argpartition(block, count - 1, axis=1)[:, :count]
    distances = np.take_along_axis(block, near, axis=1)
    order = np.argsort(distances, axis=1)[:, np.newaxis]
    return np.take_along_axis(np.stack([near, distances], axis=1), order, 2)
