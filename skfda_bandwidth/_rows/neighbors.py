"""Which rows are near each other, before any metric is fitted."""

from dataclasses import replace
from functools import partial

import numpy as np

from .._data.sketch import sketches
from .._numerics.arrays import Floats, Indices, Measure, sample_rows
from .._numerics.euclidean import EuclideanMeasure
from .._typing import Data
from ..selection._distances import DistanceRows, copy_columns
from ..selection._held_out import HeldOutRule


class Neighbors:
    """Finds the nearest training rows in each sketch of the data.

    Attributes:
        probes: The rows that stand for all, so that the cost is linear.
    """

    def __init__(self, data: Data) -> None:
        self._views: list[tuple[Floats, Measure]]
        if isinstance(data, np.ndarray):
            self._views = [(data, copy_columns)]
        else:
            self._views = [(s, EuclideanMeasure(s)) for s in sketches(data)]
        self._plain = HeldOutRule.leave_one_out(len(data))
        # Enough to notice what concerns one row in twenty.
        self.probes = sample_rows(len(data), 200)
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
        views = self._from(self._plain.groups) if of_all else self._probed
        work = partial(_nearest, count)
        tables = [replace(d, rule=rule).stack(work, "") for d in views]
        return [(t[:, 0].astype(np.intp), t[:, 1]) for t in tables]

    def _from(self, rows: Indices) -> list[DistanceRows]:
        return [
            DistanceRows(points[rows], measure, self._plain, rows)
            for points, measure in self._views
        ]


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
