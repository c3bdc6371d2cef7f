"""The base class of the estimators with one metric and one smoother.

A *smoother* is a local constant, local linear or kernel ridge fit on plain
arrays. A subclass says which one to use.
"""

import abc
from typing import ClassVar, cast

import pandas as pd

from .._data.responses import Response
from .._dependence.training import TrainingSet
from .._models.metric_model import MetricModel, UnderMetric
from .._numerics.arrays import Floats, dense_matrix
from .._smoothers.base import FittedSmoother, Smoother
from .._smoothers.embedding import problem_under
from .._typing import DataLike, MetricLike
from ..metrics import EuclideanSumDistance, L2Distance
from ..metrics._learnt import AnySemimetric
from .base import KernelEstimator, Plan
from .target_fit import TargetFit


class SingleMetricEstimator(KernelEstimator):
    """Smooths the responses over the distances of one metric."""

    metric: MetricLike | None
    # The default metric of a mixed frame.
    _frame_metric: ClassVar[type[AnySemimetric]] = EuclideanSumDistance

    @abc.abstractmethod
    def _smoother(self, response: Response) -> Smoother:
        """Return the unfitted smoother."""

    @abc.abstractmethod
    def _set_smoother_attributes(self, smoother: FittedSmoother) -> None:
        """Set the attributes that show the fitted smoother's choices."""

    def distances(self, X: DataLike) -> Floats:
        """Return the distance from each curve to each of ``X_fit_``."""
        data = self.conform(X)
        model = self._only_model()
        measure = problem_under(model.metric, model.training).measure
        queries = model.embed(data, self._workers)
        n = len(model.training)
        return dense_matrix(
            measure, queries, n, False, map_blocks=self._workers
        )

    def _given_metrics(self) -> list[MetricLike | None]:
        return [self.metric]

    def _plan(self, training: TrainingSet) -> Plan:
        metric = self.metric
        if metric is None:
            is_frame = isinstance(training.given, pd.DataFrame)
            metric = self._frame_metric() if is_frame else L2Distance()
        smoother = self._smoother(training.response)
        return Plan(
            [metric],
            UnderMetric(metric, [smoother], calibrates=self._calibrates),
            metric,
        )

    def _set_attributes(self, fits: list[TargetFit]) -> None:
        if len(fits) == 1:
            model = self._only_model()
            ((_, smoother, calibration, _),) = model.terms
            self.metric_ = model.metric
            if calibration is not None:
                self.doubt_ = calibration.smoothing
                if calibration.offsets is not None:
                    self.sharpness_ = calibration.sharpness
            self._set_smoother_attributes(smoother)

    def _only_model(self) -> MetricModel:
        """Return the fitted model; refuse if each target has its own."""
        if len(self._fits) > 1:
            raise ValueError(
                "The targets were fitted separately. Ask one of the "
                "estimators in by_target_."
            )
        return cast(MetricModel, self._fits[0].main_model)
