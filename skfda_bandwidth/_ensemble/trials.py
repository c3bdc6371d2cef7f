"""Fit candidates, and score them on held-out rows."""

from typing import NamedTuple

import numpy as np
from sklearn.base import clone

from .._engine.training import TrainingSet
from .._engine.workers import Workers
from .._estimators.single import (
    SingleMetricEstimator,
    learnt_on,
    smooth_held_out,
)
from .._numerics.arrays import Floats, Indices
from .._typing import MetricLike
from ..metrics._foreign import learns_from_y
from ..metrics._space import MetricSpace
from ..selection._splits import rule_among
from .candidates import Candidate
from .stacking import Stack


class Entry(NamedTuple):
    """A metric, its name in the report, and the candidates under it."""

    name: str
    metric: MetricLike
    candidates: list[Candidate]


class Trial(NamedTuple):
    """A fitted candidate, and its held-out predictions of the scored rows."""

    entry: Entry
    candidate: Candidate
    predictions: Floats


def run_trials(
    training: TrainingSet,
    scored: Indices,
    learning: Indices | None,
    workers: Workers,
    entry: Entry,
) -> list[Trial]:
    """Fit a copy of each candidate under one metric.

    Args:
        training: What they are fitted on.
        scored: The rows that are predicted.
        learning: Other rows, to which a metric that learns from y keeps. With
            None it learns from all, and again without those it predicts.
        workers: Who computes the blocks.
        entry: The metric and the candidates.
    """
    shared = [
        c
        for c in entry.candidates
        if isinstance(c.estimator, SingleMetricEstimator)
    ]
    trials = []
    if shared:
        if learning is not None and learns_from_y(entry.metric):
            space = learnt_on(entry.metric, training, learning)
        else:
            space = MetricSpace.fit(entry.metric, training, workers)
        rows = space.among_training(workers, scored).in_memory()
        fits = [clone(c.estimator)._fit_in(space, rows) for c in shared]
        smoothed = smooth_held_out(fits, rows, refit=learning is None)
        space.release()
        for candidate, fit, values in zip(shared, fits, smoothed, strict=True):
            fit._calibrate(values, scored)
            fitted = candidate._replace(estimator=fit)
            trials.append(Trial(entry, fitted, fit._finish(values)))
    for candidate in entry.candidates:
        if candidate not in shared:
            fit = candidate.estimator._fitted_copy(training)
            fitted = candidate._replace(estimator=fit)
            trials.append(Trial(entry, fitted, fit._predict_held_out(scored)))
    return trials


def stack_of(
    trials: list[Trial], training: TrainingSet, scored: Indices
) -> Stack:
    """Return the stack of trials that predicted these rows."""
    favourites = [i for i, t in enumerate(trials) if t.candidate.is_favourite]
    return Stack(
        np.array([trial.predictions for trial in trials]),
        training.response.subset(scored),
        np.array([trial.candidate.prior for trial in trials]),
        rule_among(training.rule, scored),
        next(iter(favourites), None),
    )
