"""Which rows are near each other, before any metric is fitted."""

from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from .._data.sketch import sketches
from .._numerics.arrays import Floats, Indices, Measure, sample_rows
from .._numerics.euclidean import EuclideanMeasure
from .._typing import Data, Precomputed
from ..selection._distances import DistanceRows, copy_columns
from ..selection._held_out import HeldOutRule

# The probes' nearest rows are found once, up to this many. Those that a rule
# leaves visible are nearly always among them.
_KEPT_NEIGHBORS = 32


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
