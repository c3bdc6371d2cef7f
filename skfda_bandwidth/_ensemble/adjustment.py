"""Choose the metric under which a partially linear model adjusts for curves.

Such a model regresses the response and each linear column on the curves. If
those fits miss a feature of the curves that drives both, the column's
coefficient is biased. So each fit takes the metric that predicts best. A view
is a metric by the aspect of the curves that it compares, such as their
derivatives.

See "Partially linear models" in docs/methods.md.
"""

from collections.abc import Hashable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from .._data.alignment import gridded_curves, regular_curves
from .._data.tables import holds_curves
from .._dependence.training import TrainingSet
from .._fdata.curves import Curves
from .._models.metric_model import MetricModel, UnderMetric
from .._numerics.arrays import Floats, Indices, centered, first_minimum
from .._numerics.workers import Workers
from .._smoothers.kernel_ridge import KernelRidgeSmoother
from .._typing import Data, DataLike, MetricLike
from ..metrics import (
    EuclideanSumDistance,
    JointDistance,
    MovingAverageDistance,
    Semimetric,
)
from ..metrics._learnt import differs_only_by_rounding
from .candidates import curve_metrics

# The automatic models' views that are cheap, and differ most from each other.
_VIEWS = (
    "L2",
    "derivative 1",
    "Wasserstein of values",
    "Wasserstein of derivative 1",
)
# Kernel ridge on this many landmarks (the rows on which its kernels are
# centred) is enough to rank the metrics, at a cost that is linear in the rows.
_RANKING_LANDMARKS = 200
# If the curves explain a smaller share of a column's variance, as of a
# randomised dose, a learnt metric is not worth its time.
_LEAST_EXPLAINED = 0.05


class StepDistance(Semimetric[Floats]):
    """The Euclidean distance between the sorted steps from point to point.

    It sees roughness and jumps, which a spline's derivative smooths away.
    """

    def embed(self, X: DataLike) -> Floats:
        """Return the sorted steps of each coordinate, side by side."""
        steps = np.diff(gridded_curves(X).data_matrix, axis=1)
        return np.sort(steps, axis=1).reshape(len(steps), -1)


class PeakDistance(Semimetric[Floats]):
    """The Euclidean distance between the places of the curves' extremes."""

    def embed(self, X: DataLike) -> Floats:
        """Return where each coordinate is highest, and where lowest."""
        curves = gridded_curves(X)
        values = curves.data_matrix
        places = np.hstack([values.argmax(axis=1), values.argmin(axis=1)])
        return np.asarray(curves.grid_points[0][places])


def adjusting_metrics(data: Data) -> list[MetricLike]:
    """Return the metrics to try on curves or a mixed frame, L2 first."""
    if not isinstance(data, pd.DataFrame):
        return list(_views(regular_curves(data)).values())
    by_view: dict[str, dict[Hashable, MetricLike]] = {"L2": {}}
    for label, column in data.items():
        if holds_curves(column):
            for name, metric in _views(column.array).items():
                by_view.setdefault(name, {})[label] = metric
    return [EuclideanSumDistance(metrics=each) for each in by_view.values()]


def _views(curves: Curves) -> dict[str, MetricLike]:
    """Return the Euclidean metrics that suit these curves, by name."""
    bank = curve_metrics(curves, seed=0, classifies=False)
    views: dict[str, MetricLike] = {k: bank[k] for k in _VIEWS if k in bank}
    if "Wasserstein of values" in bank:
        # This suits a response that adds features of both kinds, such as a
        # curve's range and its value at one point.
        views["places and values"] = JointDistance(
            metrics=[bank["L2"], bank["Wasserstein of values"]]
        )
    if "derivative 1" in bank and not differs_only_by_rounding(
        StepDistance(), curves
    ):
        views["steps"] = StepDistance()
        views["peaks"] = PeakDistance()
    return views


def _learnt_metric(data: Data) -> MetricLike | None:
    """Return moving averages with learnt weights, if the curves suit them."""
    if not isinstance(data, pd.DataFrame):
        bank = curve_metrics(regular_curves(data), seed=0, classifies=False)
        return MovingAverageDistance() if "all views" in bank else None
    metrics = {
        label: metric
        for label, column in data.items()
        if holds_curves(column) and (metric := _learnt_metric(column.array))
    }
    if not metrics:
        return None
    return EuclideanSumDistance(
        metrics=metrics, weights="learnt", random_state=0
    )


@dataclass(frozen=True, eq=False)
class UnderBestMetric:
    """Fits kernel ridge under the metric with the least held-out error.

    Attributes:
        metrics: Euclidean metrics that do not use y; the first wins a tie.
        smoother: The fit under the best of them.
    """

    metrics: list[MetricLike]
    smoother: KernelRidgeSmoother

    def fit(
        self, training: TrainingSet, rows: Indices, workers: Workers
    ) -> tuple[MetricModel, Floats]:
        """Return the model, and its held-out predictions of `rows`."""
        # Rank the metrics by a quick fit's held-out error on a subset of the
        # rows, and then fit in full under the best.
        quick = replace(self.smoother, max_landmarks=_RANKING_LANDMARKS)
        scored = training.scored
        y = training.response.values[scored]
        errors = np.empty(len(self.metrics))
        for i, metric in enumerate(self.metrics):
            method = UnderMetric(metric, [quick])
            _, held_out = method.fit(training, scored, workers)
            errors[i] = training.rule.mean((y - held_out)[:, 0] ** 2, scored)
        best = self.metrics[first_minimum(errors, centered(y)[1])]
        return UnderMetric(best, [self.smoother]).fit(training, rows, workers)


@dataclass(frozen=True, eq=False)
class OrUnderLearntMetric:
    """Fits a linear column as `plain` does, or better under a learnt metric.

    A coefficient's bias is the product of what the column's fit misses and
    what y's does. So it suffices that one of them finds a feature that no
    fixed metric brings out, and the column's fit is needed only once.

    Attributes:
        plain: The fit under the best of the fixed metrics.
    """

    plain: UnderBestMetric

    def fit(
        self, training: TrainingSet, rows: Indices, workers: Workers
    ) -> tuple[MetricModel, Floats]:
        """Return the model, and its held-out predictions of `rows`."""
        y = training.response.values[rows]

        def error(predicted: Floats) -> float:
            return float(training.rule.mean((y - predicted)[:, 0] ** 2, rows))

        plain = self.plain.fit(training, rows, workers)
        variance = error(training.rule.mean(y, rows))
        if error(plain[1]) >= (1 - _LEAST_EXPLAINED) * variance:
            return plain
        if (metric := _learnt_metric(training.data)) is None:
            return plain
        smoother = self.plain.smoother
        if isinstance(metric, MovingAverageDistance):
            smoother = replace(smoother, bandwidth="learnt")
        learnt = UnderMetric(metric, [smoother]).fit(training, rows, workers)
        return min(plain, learnt, key=lambda fit: error(fit[1]))
