"""The training curves under a fitted metric."""

from typing import Any

import numpy as np

from .._core.distances import DistanceRows
from .._core.responses import Response
from .._core.typing import Floats, Indices
from .._core.workers import Workers
from ..metrics._foreign import as_semimetric, fitted_clone


class MetricSpace:
    """Embeds the training curves once, and measures distances to them."""

    def __init__(self, metric: Any, data: Any) -> None:
        self.metric = metric
        self.data = data
        self.semimetric = as_semimetric(metric)
        self.embedding = self._embed(data)
        self._measure = self.semimetric.measure_to(self.embedding)

    @classmethod
    def fit(cls, metric: Any, data: Any, response: Response) -> "MetricSpace":
        """Fit a copy of `metric`, and return its space."""
        return cls(fitted_clone(metric, data, response.matrix.copy()), data)

    def __len__(self) -> int:
        return len(self.data)

    def among_training(self, workers: Workers) -> DistanceRows:
        """Return the distances between the training curves."""
        n = len(self)
        return DistanceRows(
            self.embedding, self._measure, n, np.arange(n), workers
        )

    def to_training(self, data: Any, workers: Workers) -> DistanceRows:
        """Return the distances from new curves to the training curves."""
        return DistanceRows(
            self._embed(data), self._measure, len(self), None, workers
        )

    def shuffled(
        self, seed: int, response: Response, workers: Workers
    ) -> Indices:
        """Return the rows in a random order that ignores their given order."""
        totals = self.among_training(workers).stack(_totals, "Ordering curves")
        key = np.round(totals / (totals.max() or 1), 9)
        order = np.lexsort([*response.values.T[:100], key])
        return np.asarray(np.random.default_rng(seed).permutation(order))

    def _embed(self, data: Any) -> Any:
        embedding = self.semimetric.embed(data)
        if len(embedding) != len(data):
            raise ValueError(
                f"The metric's embed returned {len(embedding)} rows for "
                f"{len(data)} curves. Make its shape start with the curves."
            )
        return embedding


def _totals(block: Floats, rows: slice) -> Floats:
    return np.asarray(block.sum(axis=1, where=block < np.inf))
