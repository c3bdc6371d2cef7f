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
from ..selection._splits import N_FOLDS, rule_among, visible_to_all
from .base import Model, Recipe
from .domain import Domain
from .embedding import embed, fitted_sample, learnt_on, sample_under

# A refit learns from this share of the rows, or from this many samples. With
# fewer its errors overstate those of the model, and each fold costs a fit.
_REFIT_SHARE, _REFIT_CURVES = 0.8, 250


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
        is_seen = np.isin(
            rows, _seen_rows(self.metric, self.training.rule, rows)
        )
        values = np.empty((len(rows), self.training.response.values.shape[1]))
        if is_seen.any():
            values[is_seen] = self._combine(
                _refitted(self, rows[is_seen], workers)
            )
        if len(rest := rows[~is_seen]):
            sample = sample_under(self.metric, self.training, workers, rest)
            values[~is_seen] = self._combine(
                t.smoother.held_out(sample, rest) for t in self.terms
            )
        return values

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
        return indexed_model, (self.metric, self.training, bare)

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
        fitted = learnt_on(metric, training, learning)
        sample, seen = (
            sample_under(fitted, training, workers, scored),
            rows[:0],
        )
    else:
        fitted, sample = fitted_sample(metric, training, workers, scored)
        seen = _seen_rows(fitted, training.rule, rows)
    is_seen = np.isin(rows, seen)
    fits = [recipe(sample, rows[~is_seen]) for recipe in recipes]
    del sample  # The refits embed the curves anew.
    terms = [
        Term(r, fit, None) for r, (fit, _) in zip(recipes, fits, strict=True)
    ]
    model = MetricModel(fitted, training, terms)
    held_out = np.empty(
        (len(fits), len(rows), training.response.values.shape[1])
    )
    held_out[:, ~is_seen] = [values for _, values in fits]
    held_out[:, is_seen] = _refitted(model, seen, workers)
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


def _seen_rows(
    metric: MetricLike, rule: HeldOutRule, rows: Indices
) -> Indices:
    """Return the rows from whose hidden responses a metric may have learnt."""
    if not learns_from_y(metric):
        return rows[:0]
    if (learnt := getattr(metric, "learnt_rows", None)) is None:
        return rows
    return rows[~np.isin(rows, visible_to_all(rule, np.unique(learnt)))]


def _refit_folds(training: TrainingSet, rows: Indices) -> list[Indices]:
    """Deal rows into as few folds as leave a metric enough to learn from."""
    enough = min(
        _REFIT_SHARE * len(training),
        _REFIT_CURVES * training.rule.scans_per_sample,
    )
    if len(visible_to_all(training.rule, rows)) >= enough:
        return [rows]
    n_folds = max(int(np.ceil(len(rows) / (len(training) - enough))), 2)
    # Stretches of a table lose a gap on either side, so they are kept short.
    n_folds = N_FOLDS if training.rule.gap else n_folds
    return [rows[test] for _, test in training.subset(rows).folds(n_folds)]


def _refitted(model: MetricModel, rows: Indices, workers: Workers) -> Floats:
    """Smooth at training rows, by each smoother, under a metric that saw y.

    The metric is learnt again without each fold, whose rows are then held out
    one by one under it, as they would be under any other metric.
    """
    training, y = model.training, model.training.response.values
    values = np.empty((len(model.terms), len(rows), y.shape[1]))
    for test in _refit_folds(training, rows) if len(rows) else []:
        train, places = (
            visible_to_all(training.rule, test),
            np.searchsorted(rows, test),
        )
        if len(train) < 2:
            values[:, places] = y[train if len(train) else test].mean(axis=0)
            continue
        metric = learnt_on(model.metric, training, train)
        sample = sample_under(metric, training, workers.quiet, training.scored)
        for term, found in zip(model.terms, values, strict=True):
            found[places] = term.recipe(sample, test, **term.smoother.settled)[
                1
            ]
    return values


def indexed_model(
    metric: MetricLike, training: TrainingSet, terms: list[Term]
) -> MetricModel:
    """Return the model of stored terms, which lack their index."""
    sample = sample_under(metric, training)
    indexed = [t._replace(smoother=t.smoother.indexed(sample)) for t in terms]
    return MetricModel(metric, training, indexed)
