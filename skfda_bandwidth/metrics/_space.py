"""The training curves under a fitted metric."""

import threading
from collections.abc import Callable, Sized
from functools import partial
from typing import Any

import numpy as np

from .._data.inputs import take_rows
from .._engine.training import TrainingSet
from .._engine.workers import SERIAL, Workers
from .._numerics.arrays import Floats, Indices, Measure, in_batches
from .._numerics.components import PrincipalAxes
from .._storage import Rebuilding, derived
from .._typing import Data, MetricLike
from ..selection._distances import DistanceRows
from ._foreign import (
    as_semimetric,
    fit_and_embed,
    fitted_clone,
    is_precomputed,
)

# More curves are embedded in batches, as a metric makes several copies.
_BATCH_CURVES = 2048


class MetricSpace(Rebuilding):
    """Embeds the training curves on demand, and measures distances to them."""

    def __init__(
        self,
        metric: MetricLike,
        training: TrainingSet,
        embedding: Sized | None = None,
        workers: Workers = SERIAL,
    ) -> None:
        self._workers = workers.quiet
        self.metric, self.training = metric, training
        self.semimetric = as_semimetric(metric)
        if embedding is not None:
            self.embedding = _checked(embedding, training.data)

    @classmethod
    def fit(
        cls,
        metric: MetricLike,
        training: TrainingSet,
        workers: Workers = SERIAL,
    ) -> "MetricSpace":
        """Fit a copy of `metric`, and return its space."""
        data, targets = training.data, training.targets
        if len(data) > _BATCH_CURVES:
            return cls(
                fitted_clone(metric, data, targets), training, None, workers
            )
        fitted, embedding = fit_and_embed(metric, data, targets)
        return cls(fitted, training, embedding)

    @derived
    def embedding(self) -> Any:
        """The embedding of all the training curves."""
        return self._embed(self.training.data)

    @derived
    def measure(self) -> Measure:
        """Computes distances to the training curves."""
        return self.semimetric.measure_to(self.embedding)

    @property
    def points(self) -> Floats:
        """The training curves' coordinates, under a Euclidean metric."""
        return self.semimetric.coordinates(self.embedding)

    @derived
    def axes(self) -> PrincipalAxes:
        """The principal axes of `points`, which linear fits share."""
        return PrincipalAxes(self.points)

    def release(self) -> None:
        """Free what a fit needs, but a prediction does not."""
        vars(self).pop("axes", None)
        if len(self.training) > _BATCH_CURVES:
            vars(self).pop("embedding", None)

    def part(self, rows: Indices) -> "MetricSpace":
        """Return the space of some of the training curves."""
        if len(rows) == len(self.training):
            return self
        if is_precomputed(self.metric) or "embedding" not in vars(self):
            return MetricSpace(self.metric, self.training.subset(rows))
        return MetricSpace(
            self.metric, self.training.subset(rows), self.embedding[rows]
        )

    def embedded(self, rows: Indices) -> Any:
        """Return the embedding of some training curves, in ascending order."""
        if len(rows) == len(self.training):
            return self.embedding
        if "embedding" in vars(self):
            return self.embedding[rows]
        return self._embed(take_rows(self.training.data, rows))

    def among_training(
        self, workers: Workers, rows: Indices | None = None
    ) -> DistanceRows:
        """Return the distances from these training curves, or all, to all."""
        rule = self.training.rule
        own = np.arange(len(rule)) if rows is None else rows
        return DistanceRows(
            self.embedded(own), _LateMeasure(self), rule, own, workers
        )

    def to_training(self, data: Data, workers: Workers) -> DistanceRows:
        """Return the distances from new curves to the training curves."""
        rows = self.training.rows
        if is_precomputed(self.metric) and len(rows) < len(
            self.training.stand_ins
        ):
            data = np.asarray(data)[:, rows]
        return self.from_embedded(self._embed(data), workers)

    def from_embedded(self, queries: Sized, workers: Workers) -> DistanceRows:
        """Return the distances from embedded curves to the training curves."""
        return DistanceRows(
            queries, _LateMeasure(self), self.training.rule, None, workers
        )

    def _embed(self, data: Data) -> Sized:
        embed, n = self.semimetric.embed, len(data)
        if n <= _BATCH_CURVES or not self.semimetric.is_euclidean:
            return _checked(embed(data), data)

        def embed_rows(rows: slice) -> Sized:
            batch = take_rows(data, rows)
            return _checked(embed(batch), batch)

        first, *rest = in_batches(n, _BATCH_CURVES // 2)
        part = embed_rows(first)
        if not isinstance(part, np.ndarray):
            return _checked(embed(data), data)
        result = np.empty((n, *part.shape[1:]), part.dtype)
        result[first] = part
        parts = self._workers.threads.each(embed_rows, rest, "")
        for rows, part in zip(rest, parts, strict=True):
            result[rows] = part
        return result


class _LateMeasure:
    """A space's measure, built only if a fit asks for a distance."""

    def __init__(self, space: MetricSpace) -> None:
        self._space, self._building = space, threading.Lock()

    def __call__(self, queries: object, columns: slice) -> Floats:
        with self._building:
            measure = self._space.measure
        return measure(queries, columns)

    def __reduce__(self) -> tuple[Callable[..., Measure], tuple[Measure]]:
        # A worker gets it built, and so need not embed the curves again.
        return partial, (self._space.measure,)


def _checked(embedding: Sized, data: Data) -> Sized:
    if len(embedding) != len(data):
        raise ValueError(
            f"The metric's embed returned {len(embedding)} rows for "
            f"{len(data)} curves. Make its shape start with the curves."
        )
    return embedding
