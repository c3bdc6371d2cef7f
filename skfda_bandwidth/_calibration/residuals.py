"""From held-out predictions to intervals, bands and distributions."""

import pandas as pd

from .._models.embedding import fit_metric
from .._numerics.arrays import Floats
from .._numerics.workers import SERIAL
from .._rows.training import TrainingSet
from .._storage import memo
from .._typing import MetricLike
from ..metrics import EuclideanSumDistance, L2Distance
from ..metrics._foreign import learns_from_y
from .calibration import Calibration
from .distribution import ConditionalDistribution
from .intervals import PredictionBands, PredictionIntervals


class ResidualModel:
    """How the responses scatter around a model's predictions."""

    def __init__(
        self,
        training: TrainingSet,
        held_out: Floats,
        metrics: list[MetricLike],
    ) -> None:
        # A metric that saw y has sorted the training rows by their errors.
        metrics = [metric for metric in metrics if not learns_from_y(metric)]
        if not metrics:
            is_frame = isinstance(training.given, pd.DataFrame)
            plain = EuclideanSumDistance() if is_frame else L2Distance()
            metrics = [fit_metric(plain, training)[0]]
        self.calibration = Calibration(training, held_out, metrics)
        is_curve = training.response.template is not None
        kind = PredictionBands if is_curve else PredictionIntervals
        self.intervals = kind(self.calibration, SERIAL)

    @memo
    def distributions(self) -> list[ConditionalDistribution]:
        """The distribution of each target."""
        targets = range(self.calibration.training.response.n_targets)
        return [
            ConditionalDistribution(self.calibration, j, SERIAL)
            for j in targets
        ]
