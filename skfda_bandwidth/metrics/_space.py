"""The training curves under a fitted metric."""

from collections.abc import Sized
from typing import Any

import numpy as np

from .._engine.distances import DistanceRows
from .._engine.training import TrainingSet
from .._engine.workers import Workers
from .._numerics.sampling import shuffled_by
from .._typing import Data, Floats, Indices, MetricLike
from ._foreign import as_semimetric, fit_and_embed, is_precomputed


class MetricSpace:
    """Embeds the training curves once, and measures distances to them."""

    def __init__(
        self,
        metric: MetricLike,
        training: TrainingSet,
        embedding: Sized | None = None,
    ) -> None:
        self.metric, self.training = metric, training
        self.semimetric = as_semimetric(metric)
        if embedding is None:
            embedding = self.semimetric.embed(training.data)
        self.embedding: Any = _checked(embedding, training.data)
        self._measure = self.semimetric.measure_to(self.embedding)

    @classmethod
    def fit(cls, metric: MetricLike, training: TrainingSet) -> "MetricSpace":
        """Fit a copy of `metric`, and return its space."""
        fitted, embedding = fit_and_embed(
            metric, training.data, training.targets
        )
        return cls(fitted, training, embedding)

    def among_training(self, workers: Workers) -> DistanceRows:
        """Return the distances between the training curves."""
        rule = self.training.rule
        own = np.arange(len(rule))
        return DistanceRows(self.embedding, self._measure, rule, own, workers)

    def to_training(self, data: Data, workers: Workers) -> DistanceRows:
        """Return the distances from new curves to the training curves."""
        rule, rows = self.training.rule, self.training.rows
        if is_precomputed(self.metric) and len(rows) < len(
            self.training.stand_ins
        ):
            data = np.asarray(data)[:, rows]
        return DistanceRows(
            _checked(self.semimetric.embed(data), data),
            self._measure,
            rule,
            None,
            workers,
        )

    def shuffled(self, workers: Workers) -> Indices:
        """Return the rows in a random order that ignores their given order."""
        totals = self.among_training(workers).stack(_totals, "Ordering curves")
        return shuffled_by(totals, self.training.response.values)


def _totals(block: Floats, rows: slice) -> Floats:
    return np.asarray(block.sum(axis=1, where=block < np.inf))


def _checked(embedding: Sized, data: Data) -> Sized:
    if len(embedding) != len(data):
        raise ValueError(
            f"The metric's embed returned {len(embedding)} rows for "
            f"{len(data)} curves. Make its shape start with the curves."
        )
    return embedding
