"""Choose the metrics under which a partially linear model adjusts for curves.

Such a model regresses the response and each linear column on the curves. If
those fits miss a feature of the curves that drives both, the column's
coefficient is biased. So the response takes the metric that predicts best, and
a column all those that help. A view is a metric by the aspect of the curves
that it compares, such as their derivatives.

See "Partially linear models" in docs/methods.md.
"""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import nnls

from .._data.alignment import gridded_curves, regular_curves
from .._data.tables import holds_curves
from .._dependence.training import TrainingSet
from .._fdata.curves import Curves
from .._models.metric_model import MetricModel, UnderMetric
from .._models.partially_linear import Adjusted, InnerFit
from .._numerics.arrays import Floats, Indices, centered, first_minimum
from .._numerics.workers import SERIAL, Workers
from .._smoothers.kernel_ridge import KernelRidgeSmoother
from .._typing import Data, DataLike, MetricLike
from ..metrics import (
    EuclideanSumDistance,
    JointDistance,
    MovingAverageDistance,
    Semimetric,
)
from ..metrics._learnt import differs_only_by_rounding
from ..selection._held_out import HeldOutRule
from ..selection._splits import effective_size, rule_among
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
# A column is fitted in full if the quick fits' F statistic exceeds this.
# Chance seldom gives as much, as to a randomised dose.
_SIGNIFICANT_F = 4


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


class _Term(NamedTuple):
    """A fit to one column of a frame or, without a label, to all the data."""

    method: UnderMetric
    label: Hashable | None = None

    def sees(self, training: TrainingSet) -> TrainingSet:
        """Return the training rows with the data that this term is fit on."""
        if self.label is None:
            return training
        frame: pd.DataFrame = training.given
        return replace(training, given=frame[self.label].array)


@dataclass(frozen=True, eq=False)
class AdditiveFit:
    """Fits a linear column by a sum of kernel ridge fits, each on one view.

    Several features may drive a column, such as the level of one curve and the
    roughness of another, and no one metric brings them all out. A
    coefficient's bias is the product of what the column's fit misses and what
    y's does, so it suffices that the column's fit finds them.

    Attributes:
        fixed: The terms whose metrics do not learn from the column.
        learnt: Those whose metrics do.
    """

    fixed: list[_Term]
    learnt: list[_Term]

    @classmethod
    def of(cls, data: Data, best: UnderBestMetric) -> "AdditiveFit":
        """Take the metrics of `best`, and the views of each curve column."""
        ridge = best.smoother
        fixed = [_Term(UnderMetric(m, [ridge])) for m in best.metrics]
        columns: dict[Hashable | None, Curves] = {}
        if isinstance(data, pd.DataFrame):
            columns = {k: c.array for k, c in data.items() if holds_curves(c)}
            fixed += [
                _Term(UnderMetric(metric, [ridge]), label)
                for label, curves in columns.items()
                for metric in _views(curves).values()
            ]
        else:
            columns[None] = regular_curves(data)
        learning = replace(ridge, bandwidth="learnt")
        learnt = [
            _Term(UnderMetric(MovingAverageDistance(), [learning]), label)
            for label, curves in columns.items()
            if "all views" in curve_metrics(curves, seed=0, classifies=False)
        ]
        return cls(fixed, learnt)

    def __call__(self, training: TrainingSet) -> Adjusted:
        """Return what the curves leave unexplained of the response."""
        column = training.response.values[:, 0]
        scored = training.scored
        rule = rule_among(training.rule, scored)

        # Step 1: find the terms that matter, by quick fits to some rows.
        held_out = np.empty((len(scored), len(self.fixed)))
        for j, term in enumerate(self.fixed):
            ridge = KernelRidgeSmoother(max_landmarks=_RANKING_LANDMARKS)
            quick = replace(term.method, smoothers=[ridge])
            _, held_out[:, [j]] = quick.fit(
                term.sees(training), scored, SERIAL
            )
        weights, residuals = _regression(column[scored], held_out, rule)
        unexplained = rule.mean(residuals**2)
        deviations = column[scored] - rule.mean(column[scored])
        explained = rule.mean(deviations**2) - unexplained
        if explained * effective_size(rule) <= _SIGNIFICANT_F * unexplained:
            return Adjusted(column - training.rule.mean(column), 0)

        # Step 2: fit those in full, with the learnt ones, and weigh them anew.
        terms = [self.fixed[j] for j in np.flatnonzero(weights)] + self.learnt
        fits = [InnerFit.by(t.method, t.sees(training)) for t in terms]
        held_out = np.column_stack([column - fit.residuals for fit in fits])
        weights, residuals = _regression(column, held_out, training.rule)
        leverages = [fit.leverage() for fit in fits]
        return Adjusted(residuals, float(weights @ leverages))


def _regression(
    column: Floats, held_out: Floats, rule: HeldOutRule
) -> tuple[Floats, Floats]:
    """Regress a column (n,) on its held-out predictions (n, terms).

    Returns the terms' weights, and the residuals. The weights need not sum to
    1, as fits that find different features add up. None is negative, since a
    fit without skill is lowest where the held-out value is highest.
    """
    column = column - rule.mean(column)
    held_out = held_out - rule.mean(held_out)
    roots = np.sqrt(rule.weights) / (np.abs(column).max() or 1)
    weights = nnls(held_out * roots[:, np.newaxis], column * roots)[0]
    return weights, column - held_out @ weights
