"""Held-out predictions, and where to find those that resemble a new one."""

from dataclasses import dataclass

import numpy as np

from .._models.embedding import embed, sample_under
from .._numerics.arrays import Floats, Indices
from .._numerics.euclidean import EuclideanMeasure
from .._numerics.workers import Workers
from .._rows.training import TrainingSet
from .._smoothers.base import Sample
from .._storage import memo
from .._typing import Data, MetricLike
from ..selection._distances import DistanceRows


@dataclass(frozen=True, eq=False)
class Calibration:
    """Some training rows, as new curves would have met the model.

    Rows are alike if they are near in a view. View 0 is that of the
    predictions, as noise often grows with the response; the others are those
    of the metrics.

    Attributes:
        training: The rows.
        held_out: Their held-out predictions.
        metrics: Fitted metrics that have not seen y.
    """

    training: TrainingSet
    held_out: Floats
    metrics: list[MetricLike]

    @property
    def views(self) -> range:
        """The numbers of the views."""
        return range(1 + len(self.metrics))

    def among(
        self, view: int, rows: Indices, workers: Workers
    ) -> DistanceRows:
        """Return the distances from some of the rows to all."""
        if view:
            return self._samples[view - 1].among(rows)
        return self._of_predictions(self.held_out[rows], rows, workers)

    def to(
        self, view: int, data: Data, predicted: Floats, workers: Workers
    ) -> DistanceRows:
        """Return the distances from new curves to the rows."""
        if view:
            queries = embed(
                self.metrics[view - 1], self.training.columns_of(data)
            )
            return DistanceRows(
                queries,
                self._samples[view - 1].measure,
                self.training.rule,
                None,
                workers,
            )
        return self._of_predictions(predicted, None, workers)

    def _of_predictions(
        self, predicted: Floats, own: Indices | None, workers: Workers
    ) -> DistanceRows:
        points = self.training.response.coordinates(predicted)
        return DistanceRows(
            points, self._measure, self.training.rule, own, workers
        )

    @memo
    def _samples(self) -> list[Sample]:
        return [
            sample_under(m, self.training, scored=np.arange(0))
            for m in self.metrics
        ]

    @memo
    def _measure(self) -> EuclideanMeasure:
        return EuclideanMeasure(
            self.training.response.coordinates(self.held_out)
        )
