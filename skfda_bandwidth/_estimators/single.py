"""What the estimators with one metric share. A new kind of fit starts here."""

import abc
from collections.abc import Sequence
from typing import cast

import numpy as np
import pandas as pd
from sklearn.base import clone
from typing_extensions import Self

from .._engine.training import TrainingSet
from .._numerics.arrays import Floats, Indices
from .._typing import Data, DataLike, MetricLike
from ..metrics import L2Distance
from ..metrics._foreign import fitted_clone, learns_from_y
from ..metrics._space import MetricSpace
from ..selection._distances import DistanceRows
from ..selection._splits import make_folds, visible_to_all
from .base import KernelEstimator

# The share of the training rows that is enough to learn a metric again.
_LEAST_APART = 1 / 3


class SingleMetricEstimator(KernelEstimator):
    """Smooths the responses over the distances of one metric."""

    metric: MetricLike | None

    @abc.abstractmethod
    def _metric_for_covariates(self) -> MetricLike:
        """Return the default metric of a mixed frame."""

    @abc.abstractmethod
    def _select(self, scored: DistanceRows) -> None:
        """Choose the smoothing, from the held-out errors of these rows."""

    @abc.abstractmethod
    def _smooth(self, distances: DistanceRows) -> Floats:
        """Return the fit at each row; a training curve is held out."""

    def _calibrate(self, held_out: Floats, rows: Indices) -> None:
        """Learn what `_finish` needs, from held-out smoothed values."""

    def _twin(self) -> Self:
        """Return an unfitted copy, to refit under the metric of a fold."""
        return cast(Self, clone(self._unfitted))

    def _finish(self, smoothed: Floats) -> Floats:
        """Turn smoothed values into predictions."""
        return smoothed

    def distances(self, X: DataLike) -> Floats:
        """Return the distance from each curve to each of ``X_fit_``."""
        return self._rows(self.conform(X)).to_array()

    def _fit(self, training: TrainingSet) -> None:
        (metric,) = self._metrics_for(training.data)
        space = MetricSpace.fit(metric, training, self._workers)
        self._fit_in(space, space.among_training(self._workers))

    def _fit_in(self, space: MetricSpace, scored: DistanceRows) -> Self:
        """Fit in a space that other estimators may share."""
        self._remember(space.training)
        self._space, self.metric_ = space, space.metric
        self._unfitted: Self = clone(self)
        self._select(scored)
        return self

    def _predict(self, data: Data) -> Floats:
        return self._finish(self._smooth(self._rows(data)))

    def _predict_held_out(
        self, rows: Indices, *, refit: bool = True
    ) -> Floats:
        scored = self._space.among_training(self._workers, rows)
        return self._finish(smooth_held_out([self], scored, refit=refit)[0])

    def _given_metrics(self) -> list[MetricLike | None]:
        return [self.metric]

    def _metrics_for(self, data: Data) -> list[MetricLike]:
        if self.metric is not None:
            return [self.metric]
        is_frame = isinstance(data, pd.DataFrame)
        return [self._metric_for_covariates() if is_frame else L2Distance()]

    def _spaces(self) -> list[MetricSpace]:
        return [self._space]

    def _rows(self, data: Data) -> DistanceRows:
        if hasattr(self, "by_target_"):
            raise ValueError(
                "The targets were fitted separately. Ask one of the "
                "estimators in by_target_."
            )
        return self._space.to_training(data, self._workers)


def smooth_held_out(
    estimators: Sequence[SingleMetricEstimator],
    rows: DistanceRows,
    *,
    refit: bool = True,
) -> Floats:
    """Smooth at training curves, by each of the estimators of one space.

    A metric that learns from y has seen the responses that the rule holds
    out. So it is learnt again without each fold, whose rows are then
    held out one by one under it, as they would be under any other metric.
    Where the rows are few among many, they are the only fold.
    """
    space, workers = estimators[0]._space, estimators[0]._workers.quiet
    training, own = space.training, np.asarray(rows.own)
    if not (refit and learns_from_y(space.metric) and _saw(space, own)):
        return np.array([each._smooth(rows) for each in estimators])

    y = training.response.values
    values = np.empty((len(estimators), *y.shape))
    apart = visible_to_all(training.rule, own)
    folds = [(apart, own)]
    if len(apart) < _LEAST_APART * len(training):
        folds = make_folds(training.rule, training.shuffled)
    for train, fold in folds:
        test = np.intersect1d(fold, own)
        if len(train) < 2 or len(test) == 0:
            values[:, test] = y[train if len(train) else fold].mean(axis=0)
            continue
        part = learnt_on(space.metric, training, train)
        scored = part.among_training(workers, training.scored).in_memory()
        for each, found in zip(estimators, values, strict=True):
            twin = each._twin()._fit_in(part, scored)
            found[test] = twin._smooth(part.among_training(workers, test))
    return values[:, own]


def _saw(space: MetricSpace, rows: Indices) -> bool:
    """Whether a learnt metric may have seen what these rows must not see."""
    seen, rule = (
        getattr(space.semimetric, "learnt_rows", None),
        space.training.rule,
    )
    return seen is None or not np.isin(seen, visible_to_all(rule, rows)).all()


def learnt_on(
    metric: MetricLike, training: TrainingSet, rows: Indices
) -> MetricSpace:
    """Return the space of all rows, under a metric that saw only some."""
    known = training.subset(rows)
    try:
        fitted = fitted_clone(metric, known.data, known.targets)
    except ValueError as error:
        raise ValueError(
            f"A metric that learns from y is judged by refits on "
            f"{len(rows)} of {len(training)} curves, and there: {error}"
        ) from error
    return MetricSpace(fitted, training)
