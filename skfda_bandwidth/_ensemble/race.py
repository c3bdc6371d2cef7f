"""Try the candidates on growing samples, and drop the losers early."""

import itertools
from collections.abc import Callable
from functools import partial
from typing import NamedTuple, cast

import numpy as np
import pandas as pd

from .._models.metric_model import MetricModel, fit_under_metric, one_smoother
from .._models.partially_linear import PartiallyLinear, fit_partially_linear
from .._numerics.arrays import Floats, Indices, sample_rows
from .._numerics.workers import SERIAL, Workers
from .._rows.training import TrainingSet
from ..metrics import EuclideanSumDistance
from ..metrics._foreign import learns_from_y
from ..metrics._reader import read_for
from ..selection._splits import N_FOLDS, rule_among
from .candidates import Candidate, Entry
from .stacking import Stack

# The first heat tells good from bad, and the second good from better.
_FIRST_HEAT = 400
_SECOND_HEAT = 2000
# A heat on nearly all the curves would save little, and may drop a winner.
_LEAST_GROWTH = 1.5
# How many metrics go on to a round that is cheap, and to one that is not.
_MANY, _FEW = 6, 4
_CHEAP_CURVES = 1000
# Scans of one sample add little, so with up to this many a heat is larger.
_MOST_SCANS = 3
# A fit is worth more time with this weight, or within this factor of the
# least error if it is the best under its metric.
_LEAST_WEIGHT = 0.02
_CLOSE = 1.5


class _Round(NamedTuple):
    """How many curves a round has, and at most how many metrics."""

    n_curves: int
    n_metrics: int


class Trial(NamedTuple):
    """A fitted candidate: a term of a model, and its held-out predictions."""

    entry: Entry
    candidate: Candidate
    model: MetricModel | PartiallyLinear
    term: int
    held_out: Floats


class Outcome(NamedTuple):
    """The trials on all curves, their stack, and a row for each candidate."""

    trials: list[Trial]
    stack: Stack
    report: pd.DataFrame


def race(
    entries: list[Entry],
    training: TrainingSet,
    rows: Indices,
    workers: Workers,
) -> Outcome:
    """Return the fits of the best candidates on all the curves.

    Each has predicted these `rows`, which must hold the scored ones.
    """
    rounds = _rounds(training, len(entries))
    dropped: list[pd.DataFrame] = []
    with workers.progress(
        sum(r.n_metrics for r in rounds), "Fitting"
    ) as advance:
        run = partial(_run, workers, advance)
        for heat, following in itertools.pairwise(rounds):
            if len(entries) <= following.n_metrics:  # None need be dropped.
                advance(heat.n_metrics)
                continue
            part = training.subset(sample_rows(len(training), heat.n_curves))
            outcome = run(entries, part, None)
            advance(heat.n_metrics - len(entries))
            goes_on = _survivors(outcome.report, following.n_metrics)
            dropped.insert(0, outcome.report[~goes_on].assign(weight=0.0))
            entries = _among(entries, outcome.report[goes_on])
        final = run(entries, training, rows)
        advance(rounds[-1].n_metrics - len(entries))
    report = pd.concat([final.report, *dropped], ignore_index=True)
    return final._replace(report=report)


def _rounds(training: TrainingSet, n_metrics: int) -> list[_Round]:
    n, scans = len(training), min(training.rule.scans_per_sample, _MOST_SCANS)
    first, second = round(_FIRST_HEAT * scans), _SECOND_HEAT
    last = _MANY if n <= _CHEAP_CURVES * scans else _FEW
    if n <= _LEAST_GROWTH * first or n_metrics <= last:
        return [_Round(n, n_metrics)]
    if n <= 2 * second or n_metrics <= _MANY:
        return [_Round(first, n_metrics), _Round(n, last)]
    return [_Round(first, n_metrics), _Round(second, _MANY), _Round(n, last)]


def _run(
    workers: Workers,
    advance: Callable[[int], object],
    entries: list[Entry],
    training: TrainingSet,
    rows: Indices | None,
) -> Outcome:
    """Fit and weigh the entries of the final; without `rows`, of a heat."""
    learning, scored = None, training.scored
    if rows is None:
        learning, scored = training.folds(2)[0]
        if min(len(learning), len(scored)) < len(training) / N_FOLDS:
            learning, scored = None, training.scored  # Few and uneven groups.
    rows = scored if rows is None else rows
    # The few metrics of a large round may differ too much to share out evenly.
    inner = workers.threads if len(training) > _CHEAP_CURVES else SERIAL
    work, trials = (
        partial(_trials, training, rows, scored, learning, inner),
        [],
    )
    results = workers.quiet.each(work, entries, "")
    for found in results:
        trials += found
        advance(1)
    stack = Stack(
        np.array([trial.held_out[np.isin(rows, scored)] for trial in trials]),
        training.response.subset(scored),
        rule_among(training.rule, scored),
        next(
            (i for i, t in enumerate(trials) if t.candidate.is_favourite), None
        ),
    )
    refits = f"{N_FOLDS}-fold" if len(scored) == len(training) else "hold-out"
    plain = (
        "leave-one-out"
        if training.rule.is_leave_one_out
        else "leave-group-out"
    )
    report = pd.DataFrame(
        {
            "metric": [trial.entry.name for trial in trials],
            "fit": [trial.candidate.name for trial in trials],
            "error": stack.errors,
            "weight": stack.weights(),
            "validation": [
                refits if learns_from_y(t.entry.metric) else plain
                for t in trials
            ],
            "curves": len(training),
        }
    )
    order = np.lexsort([stack.errors, -report["weight"]])
    return Outcome([trials[i] for i in order], stack, report.iloc[order])


def _trials(
    training: TrainingSet,
    rows: Indices,
    scored: Indices,
    learning: Indices | None,
    workers: Workers,
    entry: Entry,
) -> list[Trial]:
    """Fit each candidate under one metric, as `fit_under_metric` does."""
    trials = []
    if plain := [c for c in entry.candidates if not c.linear]:
        recipes = [candidate.recipe for candidate in plain]
        model, found = fit_under_metric(
            entry.metric,
            recipes,
            training,
            rows,
            workers,
            scored=scored,
            learning=learning,
        )
        trials = [
            Trial(entry, c, model, i, found[i]) for i, c in enumerate(plain)
        ]
    for candidate in entry.candidates:
        if candidate.linear:
            given = cast(EuclideanSumDistance, entry.metric)
            metric = EuclideanSumDistance(metrics=given.metrics)
            fit, held_out = fit_partially_linear(
                training,
                rows,
                SERIAL,
                linear=list(candidate.linear),
                read=partial(read_for, [metric]),
                inner=one_smoother(metric, candidate.recipe),
                infers_gap=False,
            )
            trials.append(Trial(entry, candidate, fit, 0, held_out))
    return trials


def _survivors(report: pd.DataFrame, n_metrics: int) -> pd.Series:
    """Mark the heaviest metrics' useful fits, and the best plain one.

    A local fit under a plain metric gains the most from further curves, and
    costs little.
    """
    is_plain = report["validation"].str.startswith("leave")
    local = report["error"][is_plain & report["fit"].str.startswith("local")]
    is_sure = report.index.isin([report.index[0], *local.nsmallest(1).index])
    is_close = report["error"] <= _CLOSE * report["error"].min()
    is_leading = is_close & ~report["metric"].duplicated()
    is_useful = is_sure | is_leading | (report["weight"] >= _LEAST_WEIGHT)
    ranked = (
        report.assign(is_sure=is_sure)[is_useful]
        .groupby("metric", sort=False)
        .agg({"is_sure": "any", "weight": "sum"})
        .sort_values(["is_sure", "weight"], ascending=False, kind="stable")
    )
    return is_useful & report["metric"].isin(ranked.index[:n_metrics])


def _among(entries: list[Entry], report: pd.DataFrame) -> list[Entry]:
    """Keep the candidates that the report names."""
    fits = report.groupby("metric")["fit"].agg(set)
    return [
        entry._replace(
            candidates=[
                c for c in entry.candidates if c.name in fits[entry.name]
            ]
        )
        for entry in entries
        if entry.name in fits
    ]
