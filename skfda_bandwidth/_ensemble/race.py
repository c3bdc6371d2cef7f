"""Try the candidates on growing samples, and drop the losers early."""

import itertools
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from .._engine.training import TrainingSet
from .._engine.workers import SERIAL, Workers
from .._numerics.arrays import sample_rows
from ..metrics._foreign import learns_from_y
from ..selection._splits import N_FOLDS, make_folds
from .stacking import Stack
from .trials import Entry, Trial, run_trials, stack_of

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
# For the progress bar: a fit's fixed costs, as a number of curves.
_OVERHEAD = 400


class _Round(NamedTuple):
    """How many curves a round has, and at most how many metrics."""

    n_curves: int
    n_metrics: int

    @property
    def cost(self) -> int:
        return self.n_metrics * (self.n_curves + _OVERHEAD)


class Outcome(NamedTuple):
    """The trials on all curves, their stack, and a row for each candidate."""

    trials: list[Trial]
    stack: Stack
    report: pd.DataFrame


def race(
    entries: list[Entry], training: TrainingSet, workers: Workers
) -> Outcome:
    """Return the fits of the best candidates on all the curves."""
    rounds = _rounds(training, len(entries))
    dropped: list[pd.DataFrame] = []
    with workers.progress(100, "Fitting") as advance:
        clock = _Clock(rounds, advance)
        run = partial(_run, workers, clock)
        for heat, following in itertools.pairwise(rounds):
            if len(entries) <= following.n_metrics:  # None need be dropped.
                advance(*clock.steps(1))
                continue
            part = training.subset(sample_rows(len(training), heat.n_curves))
            outcome = run(entries, part, is_heat=True)
            goes_on = _survivors(outcome.report, following.n_metrics)
            dropped.insert(0, outcome.report[~goes_on].assign(weight=0.0))
            entries = _among(entries, outcome.report[goes_on])
        final = run(entries, training, is_heat=False)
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


class _Clock:
    """Moves a bar of 100 steps on, by the expected cost of each metric."""

    def __init__(
        self, rounds: list[_Round], advance: Callable[[int], object]
    ) -> None:
        costs = np.array([each.cost for each in rounds])
        self._ends = iter(np.rint(100 * costs.cumsum() / costs.sum()))
        self._now, self.advance = 0, advance

    def steps(self, n_metrics: int) -> list[int]:
        """Share the next round's steps among its metrics."""
        marks = np.linspace(self._now, next(self._ends), n_metrics + 1)
        self._now = marks[-1]
        return list(map(int, np.diff(np.rint(marks))))


def _run(
    workers: Workers,
    clock: _Clock,
    entries: list[Entry],
    training: TrainingSet,
    *,
    is_heat: bool,
) -> Outcome:
    learning, scored = None, training.scored
    if is_heat:
        learning, scored = make_folds(training.rule, training.shuffled, 2)[0]
        if min(len(learning), len(scored)) < len(training) / N_FOLDS:
            learning, scored = None, training.scored  # Few and uneven groups.
    # The few metrics of a large round may differ too much to share out evenly.
    inner = workers.threads if len(training) > _CHEAP_CURVES else SERIAL
    work, trials = partial(run_trials, training, scored, learning, inner), []
    results = workers.quiet.each(work, entries, "")
    for found, steps in zip(results, clock.steps(len(entries)), strict=True):
        trials += found
        clock.advance(steps)
    stack = stack_of(trials, training, scored)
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
