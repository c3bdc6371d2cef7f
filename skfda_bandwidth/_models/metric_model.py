"""Smoothers under one metric, which share its embedding and distances.

A metric's *embedding* is its per-curve work, from which distances follow. A
*smoother* is a local constant, local linear or kernel ridge fit on that. The
*held-out rule* says which training rows are hidden when one is predicted.

A metric that learns from y has seen the hidden responses, so they would *leak*
into held-out predictions. Such rows are predicted under a *refit*, the metric
learnt again without their fold. See "The automatic models" in docs/methods.md.
In shapes, q counts the columns of the encoded response.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from .._dependence.training import TrainingSet
from .._fitted_state import memo
from .._intervals.probabilities import ClassCalibration
from .._numerics.arrays import Floats, Indices
from .._numerics.workers import Workers
from .._outliers.domain import Domain, DomainScales
from .._smoothers.base import Embedded, FittedSmoother, Smoother
from .._smoothers.embedding import (
    embed,
    fit_metric,
    fitted_problem,
    learnt_on,
    problem_under,
)
from .._typing import Data, MetricLike
from ..metrics._foreign import as_semimetric, learns_from_y
from ..metrics._learnt import check_euclidean
from ..selection._held_out import HeldOutRule
from ..selection._splits import N_FOLDS, rule_among, visible_to_all
from .shared_choices import OWN_CHOICES, SharedChoices

# A refit must learn from this share of the rows, or else from this many
# samples. With fewer, its errors overstate those of the model; asking for more
# takes more folds, and each fold costs a fit.
_REFIT_SHARE = 0.8
_REFIT_SAMPLES_IN_REGRESSION = 200
_REFIT_SAMPLES_IN_CLASSIFICATION = 250


class Term(NamedTuple):
    """One smoother, with its fit, its calibration and its weight."""

    smoother: Smoother
    fitted: FittedSmoother
    calibration: ClassCalibration | None
    weight: float = 1

    def calibrated(self, values: Floats) -> Floats:
        """Return numbers as they are, and classes as probabilities."""
        return values if self.calibration is None else self.calibration(values)


class Refit(NamedTuple):
    """A metric that was learnt again, without the responses of a fold.

    Attributes:
        rows: The fold.
        known: The rows that it learnt from.
        metric: The metric; None if those rows were too few.
    """

    rows: Indices
    known: Indices
    metric: MetricLike | None


@dataclass(frozen=True, eq=False)
class MetricModel:
    """A fitted metric, and a weighted sum of smoothers on its embedding.

    Attributes:
        metric: The fitted metric.
        training: The rows that it was fitted on.
        terms: The fitted smoothers, with their weights.
        scales: The scales of `domain`, if they were chosen before.
    """

    metric: MetricLike
    training: TrainingSet
    terms: list[Term]
    scales: DomainScales | None = None

    @property
    def metrics(self) -> list[MetricLike]:
        """The fitted metric."""
        return [self.metric]

    def embed(self, data: Data, workers: Workers) -> Embedded:
        """Return new curves as the smoothers take them."""
        return embed(self.metric, self.training.columns_of(data), workers)

    @memo
    def domain(self) -> Domain:
        """Where the training curves lie under the metric."""
        return Domain(self.metric, self.training, self.scales)

    def predict(self, data: Data, workers: Workers) -> Floats:
        """Return the response values at new curves."""
        return self._predict(self.embed(data, workers), workers)

    def assess(self, data: Data, workers: Workers) -> tuple[Floats, Floats]:
        """Return the predictions, and the strangeness of each curve.

        Strangeness is the scaled distance from the training curves.
        """
        queries = self.embed(data, workers)
        values = self._predict(queries, workers)
        return values, self.domain.strangeness(queries)

    def own_strangeness(self, rows: Indices) -> Floats:
        """Return how strange these training rows are among the others."""
        return self.domain.own_strangeness(rows)

    def held_out(self, rows: Indices, workers: Workers) -> Floats:
        """Predict training rows, each without the rows hidden from it."""
        is_leaked = np.isin(
            rows, _leaked_rows(self.metric, self.training.rule, rows)
        )
        values = np.empty((len(rows), self.training.response.values.shape[1]))
        if is_leaked.any():
            leaked = rows[is_leaked]
            refits = _refits(self.metric, leaked, self.training)
            values[is_leaked] = self._combine(
                _predict_by_refits(self, leaked, refits, workers)
            )
        if len(rest := rows[~is_leaked]):
            problem = problem_under(self.metric, self.training, workers, rest)
            values[~is_leaked] = self._combine(
                t.fitted.held_out(problem, rest) for t in self.terms
            )
        return values

    def weights(self, data: Data, workers: Workers) -> Floats:
        """Return the weights of n training rows in m predictions, (m, n)."""
        problem = problem_under(self.metric, self.training, workers)
        queries = self.embed(data, workers)
        parts = (
            t.weight * t.fitted.weights(problem, queries) for t in self.terms
        )
        return np.asarray(sum(parts))

    def under_rule(self, rule: HeldOutRule) -> "MetricModel":
        """Return a copy whose held-out predictions follow another rule."""
        return replace(self, training=self.training.under_rule(rule))

    def indexed(self) -> "MetricModel":
        """Return a copy whose smoothers can measure to the training curves.

        Their index of the embedded training curves is not saved, so a loaded
        model needs it built again before it can predict.
        """
        problem = problem_under(self.metric, self.training)
        terms = [
            t._replace(fitted=t.fitted.indexed(problem)) for t in self.terms
        ]
        return replace(self, terms=terms)

    def __reduce__(self) -> tuple[object, ...]:
        bare = [t._replace(fitted=t.fitted.indexed(None)) for t in self.terms]
        return _unpickled, (self.metric, self.training, bare, self.scales)

    def _predict(self, queries: Embedded, workers: Workers) -> Floats:
        return self._combine(
            t.fitted.predict(queries, workers) for t in self.terms
        )

    def _combine(self, smoothed: Iterable[Floats]) -> Floats:
        """Calibrate each term's (m, q) values, and return the weighted sum."""
        pairs = zip(self.terms, smoothed, strict=True)
        return np.asarray(sum(t.weight * t.calibrated(v) for t, v in pairs))


def _unpickled(
    metric: MetricLike,
    training: TrainingSet,
    terms: list[Term],
    scales: DomainScales | None,
) -> MetricModel:
    """Rebuild a pickled model, with the index that pickling left out."""
    return MetricModel(metric, training, terms, scales).indexed()


@dataclass(frozen=True, eq=False)
class UnderMetric:
    """Fits a copy of a metric, and smoothers under it.

    Attributes:
        metric: Any metric.
        smoothers: The smoothers, which share its embedding and distances.
        calibrates: Whether smoothed classes become calibrated probabilities.
        scored: The rows whose errors choose the smoothing; by default all.
        learning: If given, a metric that learns from y learns only from these
            rows, which must not be the ones predicted. By default it learns
            from all rows, and is refitted without those that it predicts.
        choices: Shares the learnt metric with another fit of the same rows.
    """

    metric: MetricLike
    smoothers: list[Smoother]
    calibrates: bool = True
    scored: Indices | None = None
    learning: Indices | None = None
    choices: SharedChoices = OWN_CHOICES

    def fit(
        self, training: TrainingSet, rows: Indices, workers: Workers
    ) -> tuple[MetricModel, Floats]:
        """Return the model, and its held-out predictions of `rows`.

        The smoothers' predictions stand side by side, in an array of shape
        (rows, smoothers * q).
        """
        if any(smoother.is_linear for smoother in self.smoothers):
            check_euclidean(as_semimetric(self.metric))

        # Step 1: fit the metric, and embed the training curves.
        refits: list[Refit] = []
        if not learns_from_y(self.metric):
            metric, problem = fitted_problem(
                self.metric, training, workers, self.scored
            )
        elif self.learning is not None:
            metric = learnt_on(self.metric, training, self.learning)
            problem = problem_under(metric, training, workers, self.scored)
        else:
            metric, embedding, refits = self.choices.once(
                self.metric, training, partial(self._learn, rows, workers)
            )
            problem = problem_under(
                metric, training, workers, self.scored, embedding
            )
            del embedding

        # Step 2: fit each smoother. Rows whose responses the metric has learnt
        # from are predicted under the refits instead.
        leaked = np.sort(np.concatenate([rows[:0], *(r.rows for r in refits)]))
        is_leaked = np.isin(rows, leaked)
        truth = training.response.values[rows]
        held_out = np.empty((len(self.smoothers), *truth.shape))
        terms = []
        for smoother, values in zip(self.smoothers, held_out, strict=True):
            fitted, values[~is_leaked] = smoother.fit(
                problem, rows[~is_leaked]
            )
            terms.append(Term(smoother, fitted, None))
        del problem  # Free the memory: each refit makes its own embedding.
        model = MetricModel(metric, training, terms)
        held_out[:, is_leaked] = _predict_by_refits(
            model, leaked, refits, workers
        )

        # Step 3: calibrate class probabilities on the held-out predictions.
        if self.calibrates and training.response.classes is not None:
            rule = rule_among(training.rule, rows)
            for i, term in enumerate(terms):
                calibration = ClassCalibration.fit(
                    held_out[i], truth, rule, is_linear=term.smoother.is_linear
                )
                terms[i] = term._replace(calibration=calibration)
                held_out[i] = calibration(held_out[i])
        return model, np.hstack(list(held_out))

    def _learn(
        self, rows: Indices, workers: Workers, training: TrainingSet
    ) -> tuple[MetricLike, Embedded, list[Refit]]:
        """Return the learnt metric, its embedding, and refits for `rows`."""
        metric, embedding = fit_metric(self.metric, training, workers)
        leaked = _leaked_rows(metric, training.rule, rows)
        return metric, embedding, _refits(metric, leaked, training)


def _leaked_rows(
    metric: MetricLike, rule: HeldOutRule, rows: Indices
) -> Indices:
    """Return those of `rows` whose held-out predictions need a refit.

    A row needs one if the metric may have learnt from a response that the rule
    hides from that row, including its own.
    """
    if not learns_from_y(metric):
        return rows[:0]
    if (learnt := getattr(metric, "learnt_rows", None)) is None:
        return rows
    return rows[~np.isin(rows, visible_to_all(rule, np.unique(learnt)))]


def _refit_folds(training: TrainingSet, rows: Indices) -> list[Indices]:
    """Split rows into as few folds as leave a metric enough to learn from."""
    classifies = training.response.classes is not None
    n_samples = (
        _REFIT_SAMPLES_IN_CLASSIFICATION
        if classifies
        else _REFIT_SAMPLES_IN_REGRESSION
    )
    enough = min(
        _REFIT_SHARE * len(training),
        n_samples * training.rule.scans_per_sample,
    )
    if len(visible_to_all(training.rule, rows)) >= enough:
        return [rows]
    if training.rule.gap:
        # A fold is then a stretch of the table, which also hides a gap on
        # either side. So the stretches are kept short.
        n_folds = N_FOLDS
    else:
        largest_fold = len(training) - enough
        n_folds = max(int(np.ceil(len(rows) / largest_fold)), 2)
    return [rows[test] for _, test in training.subset(rows).folds(n_folds)]


def _refits(
    metric: MetricLike, rows: Indices, training: TrainingSet
) -> list[Refit]:
    """Learn a metric again without each fold of these training rows."""
    refits = []
    for fold in _refit_folds(training, rows) if len(rows) else []:
        known = visible_to_all(training.rule, fold)
        learnt = learnt_on(metric, training, known) if len(known) > 1 else None
        refits.append(Refit(fold, known, learnt))
    return refits


def _predict_by_refits(
    model: MetricModel, rows: Indices, refits: list[Refit], workers: Workers
) -> Floats:
    """Return held-out predictions under the refits, as (terms, rows, q).

    The rows of each fold are held out one by one under that fold's refit, as
    they would be under any other metric. `rows` is the ascending union of the
    folds. The values are not yet calibrated.
    """
    training = model.training
    y = training.response.values
    values = np.empty((len(model.terms), len(rows), y.shape[1]))
    for fold, known, metric in refits:
        places = np.searchsorted(rows, fold)
        if metric is None:
            # Too few rows were left to learn a metric, so predict a mean.
            values[:, places] = y[known if len(known) else fold].mean(axis=0)
            continue
        problem = problem_under(
            metric, training, workers.quiet, training.scored
        )
        for term, found in zip(model.terms, values, strict=True):
            # Keep the options that the main fit has settled, such as a
            # bandwidth.
            smoother = replace(term.smoother, **term.fitted.settled)
            found[places] = smoother.fit(problem, fold)[1]
    return values
