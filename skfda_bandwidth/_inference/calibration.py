"""Held-out predictions, and where to find those that resemble a new one."""

from dataclasses import dataclass

from .._engine.training import TrainingSet
from .._engine.workers import Workers
from .._numerics.arrays import Floats, Indices
from .._numerics.euclidean import EuclideanMeasure
from .._storage import Rebuilding, derived
from .._typing import Data
from ..metrics._space import MetricSpace
from ..selection._distances import DistanceRows


@dataclass(frozen=True, eq=False)
class Calibration(Rebuilding):
    """Some training rows, as new curves would have met the model.

    Rows are alike if they are near in a view. View 0 is that of the
    predictions, as noise often grows with the response; the others are those
    of the spaces.

    Attributes:
        training: The rows.
        held_out: Their held-out predictions.
        spaces: Their spaces, under metrics that have not seen y.
    """

    training: TrainingSet
    held_out: Floats
    spaces: list[MetricSpace]

    @property
    def views(self) -> range:
        """The numbers of the views."""
        return range(1 + len(self.spaces))

    def among(
        self, view: int, rows: Indices, workers: Workers
    ) -> DistanceRows:
        """Return the distances from some of the rows to all."""
        if view:
            return self.spaces[view - 1].among_training(workers, rows)
        return self._of_predictions(self.held_out[rows], rows, workers)

    def to(
        self, view: int, data: Data, predicted: Floats, workers: Workers
    ) -> DistanceRows:
        """Return the distances from new curves to the rows."""
        if view:
            return self.spaces[view - 1].to_training(data, workers)
        return self._of_predictions(predicted, None, workers)

    def _of_predictions(
        self, predicted: Floats, own: Indices | None, workers: Workers
    ) -> DistanceRows:
        points = self.training.response.coordinates(predicted)
        return DistanceRows(
            points, self._measure, self.training.rule, own, workers
        )

    @derived
    def _measure(self) -> EuclideanMeasure:
        return EuclideanMeasure(
            self.training.response.coordinates(self.held_out)
        )
