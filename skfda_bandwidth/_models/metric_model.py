"""Smoothers under one metric, which share its embedding and distances."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._calibration.probabilities import ClassCalibration
from .._numerics.arrays import Floats, Indices
from .._numerics.workers import Workers
from .._rows.training import TrainingSet
from .._smoothers.base import Embedded, Smoother, SmootherRecipe
from .._smoothers.local_constant import fit_local_constant
from .._storage import memo
from .._typing import Data, MetricLike
from ..metrics._foreign import as_semimetric, learns_from_y
from ..metrics._learnt import check_euclidean
from ..selection._held_out import HeldOutRule
from ..selection._splits import rule_among, visible_to_all
from .base import Model, Recipe
from .domain import Domain
from .embedding import embed, fit_metric, learnt_on, sample_under


class Term(NamedTuple):
    """One smoother: how it was fitted, its calibration, and its weight."""

    recipe: SmootherRecipe
    smoother: Smoother
    calibration: ClassCalibration | None
    weight: float = 1

    def calibrated(self, values: Floats) -> Floats:
        """Return numbers as they are, and classes as probabilities."""
        return values if self.calibration is None else self.calibration(values)


@dataclass(frozen=True, eq=False)
class MetricModel:
    """A fitted metric, and a weighted sum of smoothers on its embedding."""

    metric: MetricLike
    training: TrainingSet
    terms: list[Term]

    @property
    def metrics(self) -> list[MetricLike]:
        """The fitted metric."""
        return [self.metric]

    def embed(self, data: Data, workers: Workers) -> Embedded:
        """Return new curves as the smoothers take them."""
        return embed(self.metric, self.training.columns_of(data), workers)

    @memo
    def domain(self) -> Domain:
        """Where the training curves lie under the metric; never stored."""
        return Domain(self.metric, self.training)

    def predict(self, data: Data, workers: Workers) -> Floats:
        """Return the response values at new curves."""
        return self._predict(self.embed(data, workers), workers)

    def assess(self, data: Data, workers: Workers) -> tuple[Floats, Floats]:
        """Return those, and how strange each curve is under the metric."""
        queries = self.embed(data, workers)
        return self._predict(queries, workers), self.domain.strangeness(
            queries
        )

    def own_strangeness(self, rows: Indices) -> Floats:
        """Return how strange these training rows are among the others."""
        return self.domain.own_strangeness(rows)

    def held_out(self, rows: Indices, workers: Workers) -> Floats:
        """Predict these training rows, without what each may not see."""
        if _has_seen(self.metric, self.training.rule, rows):
            return self._combine(_refitted(self, rows, workers))
        sample = sample_under(self.metric, self.training, workers, rows)
        return self._combine(
            t.smoother.held_out(sample, rows) for t in self.terms
        )

    def weights(self, data: Data, workers: Workers) -> Floats:
        """Return what each training response counts in the predictions."""
        sample = sample_under(self.metric, self.training, workers)
        queries = self.embed(data, workers)
        parts = (
            t.weight * t.smoother.weights(sample, queries) for t in self.terms
        )
        return np.asarray(sum(parts))

    def __reduce__(self) -> tuple[object, ...]:
        bare = [
            t._replace(smoother=t.smoother.indexed(None)) for t in self.terms
        ]
        return _loaded, (self.metric, self.training, bare)

    def _predict(self, queries: Embedded, workers: Workers) -> Floats:
        return self._combine(
            t.smoother.predict(queries, workers) for t in self.terms
        )

    def _combine(self, smoothed: Iterable[Floats]) -> Floats:
        pairs = zip(self.terms, smoothed, strict=True)
        return np.asarray(sum(t.weight * t.calibrated(v) for t, v in pairs))


def fit_under_metric(
    metric: MetricLike,
    recipes: list[SmootherRecipe],
    training: TrainingSet,
    rows: Indices,
    workers: Workers,
    *,
    scored: Indices | None = None,
    learning: Indices | None = None,
    calibrates: bool = True,
) -> tuple[MetricModel, Floats]:
    """Fit a copy of the metric, and each smoother under it.

    Args:
        metric: Any metric.
        recipes: The smoothers.
        training: What they are fitted on.
        rows: The rows to predict while they are held out.
        workers: Who computes the blocks.
        scored: The rows whose errors choose the smoothing; by default all.
        learning: Other rows, to which a metric that learns from y keeps. By
            default it learns from all, and again without those it predicts.
        calibrates: Whether smoothed classes are calibrated.

    Returns:
        The model, and the held-out predictions of each of its smoothers.
    """
    if any(recipe.func is not fit_local_constant for recipe in recipes):
        check_euclidean(as_semimetric(metric))
    if learning is not None and learns_from_y(metric):
        fitted, embedding = learnt_on(metric, training, learning), None
        needs_refits = False
    else:
        fitted, embedding = fit_metric(metric, training, workers)
        needs_refits = _has_seen(fitted, training.rule, rows)
    sample = sample_under(fitted, training, workers, scored, embedding)
    fits = [
        recipe(sample, rows[:0] if needs_refits else rows)
        for recipe in recipes
    ]
    terms = [
        Term(r, fit, None) for r, (fit, _) in zip(recipes, fits, strict=True)
    ]
    model, held_out = (
        MetricModel(fitted, training, terms),
        np.array([v for _, v in fits]),
    )
    del sample, embedding  # The refits embed the curves anew.
    if needs_refits:
        held_out = _refitted(model, rows, workers)
    if calibrates and training.response.classes is not None:
        truth, rule = (
            training.response.values[rows],
            rule_among(training.rule, rows),
        )
        for i, term in enumerate(terms):
            is_linear = term.recipe.func is not fit_local_constant
            calibration = ClassCalibration.fit(
                held_out[i], truth, rule, is_linear=is_linear
            )
            terms[i] = term._replace(calibration=calibration)
            held_out[i] = calibration(held_out[i])
    return model, held_out


def one_smoother(
    metric: MetricLike, smoother: SmootherRecipe, *, calibrates: bool = True
) -> Recipe:
    """Return the recipe of a model with one metric and one smoother."""

    def fit(
        training: TrainingSet, rows: Indices, workers: Workers
    ) -> tuple[Model, Floats]:
        model, held_out = fit_under_metric(
            metric, [smoother], training, rows, workers, calibrates=calibrates
        )
        return model, held_out[0]

    return fit


def _has_seen(metric: MetricLike, rule: HeldOutRule, rows: Indices) -> bool:
    """Whether a metric may have learnt from what these rows must not see."""
    if not learns_from_y(metric):
        return False
    seen = getattr(metric, "learnt_rows", None)
    return seen is None or not np.isin(seen, visible_to_all(rule, rows)).all()


def _refitted(model: MetricModel, rows: Indices, workers: Workers) -> Floats:
    """Smooth at training rows, by each smoother, under a metric that saw y.

    The metric is learnt again without each fold, whose rows are then held out
    one by one under it, as they would be under any other metric.
    """
    training, y = model.training, model.training.response.values
    values = np.empty((len(model.terms), len(rows), y.shape[1]))
    folds = [(visible_to_all(training.rule, rows), rows)]
    if len(folds[0][0]) < len(training) / 3:  # Too few are left for one fold.
        folds = training.folds()
    for train, fold in folds:
        test, places, _ = np.intersect1d(rows, fold, return_indices=True)
        if len(train) < 2 or len(test) == 0:
            values[:, places] = y[train if len(train) else fold].mean(axis=0)
            continue
        metric = learnt_on(model.metric, training, train)
        sample = sample_under(metric, training, workers.quiet, training.scored)
        for term, found in zip(model.terms, values, strict=True):
            found[places] = term.recipe(sample, test, **term.smoother.settled)[
                1
            ]
    return values


def _loaded(
    metric: MetricLike, training: TrainingSet, terms: list[Term]
) -> MetricModel:
    sample = sample_under(metric, training)
    indexed = [t._replace(smoother=t.smoother.indexed(sample)) for t in terms]
    return MetricModel(metric, training, indexed)
