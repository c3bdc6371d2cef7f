"""Screen the metrics on some of the curves, and fit the best on all."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, cast

import numpy as np
import pandas as pd

from .._dependence.training import TrainingSet
from .._models.metric_model import MetricModel, UnderMetric
from .._models.partially_linear import PartiallyLinear, Robinson
from .._models.shared_choices import OWN_CHOICES, SharedChoices
from .._numerics.arrays import Floats, Indices
from .._numerics.workers import SERIAL, Workers
from ..metrics import EuclideanSumDistance
from ..metrics._foreign import learns_from_y, read_for
from ..selection._splits import (
    N_FOLDS,
    rule_among,
)
from .candidates import Candidate, Entry, quick_candidates, screened_as
from .stack import Stack

# A heat has this many times the root of the number of curves, so that its cost
# grows as the data do, up to a size that tells good metrics from bad.
_SCREENING_FACTOR = 8
_LARGEST_SCREENING = 400
# Further metrics of one kind would add time, but no accuracy.
_FINALISTS = 2
# Learning a metric's weights often takes a third off its squared error.
_NEAR = 1.5
# A metric that earns no weight on this many curves seldom does on more. From
# five times as many, finding that out costs much less than fitting it on all.
_SEMIFINAL_CURVES = 2000
_FEWEST_FOR_SEMIFINAL = 5 * _SEMIFINAL_CURVES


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
    choices: SharedChoices,
) -> Outcome:
    """Return the fits of the best candidates on all the curves.

    Each has predicted these `rows`, which must hold the scored ones.
    """
    rounds = [
        heat for heat in _by_kind(_screened(entries)) if len(heat) > _FINALISTS
    ]
    n_finalists = len(entries) - sum(len(h) - _FINALISTS for h in rounds)
    n_finalists += sum(not e.candidates for heat in rounds for e in heat)
    has_semifinal = (
        len(training) >= _FEWEST_FOR_SEMIFINAL
        and training.response.classes is None
        and n_finalists > 1
    )
    n_fits = sum(map(len, rounds)) + n_finalists * (1 + has_semifinal)
    with workers.progress(n_fits, "Fitting") as advance:
        n_done = 0

        def count(steps: int) -> None:
            nonlocal n_done
            n_done += steps
            advance(steps)

        run = partial(_run, workers, count)

        def screen(strict: TrainingSet) -> list[pd.DataFrame]:
            dropped = _screened_out(run, rounds, strict)
            if has_semifinal:
                part = _some_rows(strict, _SEMIFINAL_CURVES)
                left = _without(entries, dropped)
                report = run(left, part, part.scored).report
                weights = report.groupby("metric")["weight"].transform("sum")
                dropped.insert(0, report[weights == 0])
            return dropped

        dropped = choices.once(race, training, screen)
        finalists = _without(entries, dropped)
        count(n_fits - n_done - len(finalists))  # The fits that were spared.
        final = run(finalists, training, rows, choices)
    report = pd.concat([final.report, *dropped], ignore_index=True)
    return final._replace(report=report)


def _screened(entries: list[Entry]) -> list[Entry]:
    """Return the entries of a heat; a stand-in has no candidates."""
    return [
        e
        if (metric := screened_as(e.metric)) is e.metric
        else Entry(e.name, metric, [])
        for e in entries
    ]


def _losers(report: pd.DataFrame, stand_ins: list[str]) -> pd.Index:
    """Return the names of the metrics that a heat drops.

    A stand-in takes no finalist's place, and need only come near the best.
    """
    by_metric = report.groupby("metric", sort=False)
    weights = by_metric["weight"].sum().drop(stand_ins)
    errors = by_metric["error"].min()
    is_near = errors[stand_ins] <= _NEAR * errors.min()
    kept = [*weights.nlargest(_FINALISTS).index, *is_near.index[is_near]]
    return errors.index.drop(kept)


def _without(entries: list[Entry], dropped: list[pd.DataFrame]) -> list[Entry]:
    """Return the entries that are in none of these reports."""
    losers = {name for report in dropped for name in report["metric"]}
    return [entry for entry in entries if entry.name not in losers]


def _screened_out(
    run: Callable[[list[Entry], TrainingSet, None], Outcome],
    rounds: list[list[Entry]],
    training: TrainingSet,
) -> list[pd.DataFrame]:
    """Run the rounds; of each, return the report on the metrics that lost."""
    size = min(_SCREENING_FACTOR * len(training) ** 0.5, _LARGEST_SCREENING)
    part = _some_rows(training, round(size)) if rounds else training
    dropped = []
    for heat in rounds:
        quick = [
            e._replace(candidates=quick_candidates(e.metric, part))
            for e in heat
        ]
        report = run(quick, part, None).report
        losers = _losers(report, [e.name for e in heat if not e.candidates])
        dropped.append(
            report[report["metric"].isin(losers)].assign(weight=0.0)
        )
    return dropped


def _some_rows(training: TrainingSet, size: int) -> TrainingSet:
    return training.subset(np.sort(training.shuffled()[:size]))


def _by_kind(entries: list[Entry]) -> list[list[Entry]]:
    """Return the metrics that are blind to y, and those that learn from it.

    The second kind gains more from further curves, so each has its own heat.
    A favourite or an anchor needs none.
    """
    rest = [
        e
        for e in entries
        if not any(c.is_favourite or c.is_anchor for c in e.candidates)
    ]
    return [
        [e for e in rest if learns_from_y(e.metric) == learns]
        for learns in (False, True)
    ]


def _run(
    workers: Workers,
    advance: Callable[[int], object],
    entries: list[Entry],
    training: TrainingSet,
    rows: Indices | None,
    choices: SharedChoices = OWN_CHOICES,
) -> Outcome:
    """Fit and weigh the entries of the final; without `rows`, of a heat."""
    learning = None
    scored = training.scored
    if rows is None and learns_from_y(entries[0].metric):
        learning, scored = training.folds(2)[0]
        if min(len(learning), len(scored)) < len(training) / N_FOLDS:
            learning, scored = None, training.scored  # Few and uneven groups.
    rows = scored if rows is None else rows
    # The few metrics of a large round may differ too much to share out evenly.
    inner = workers.threads if len(scored) < len(training) / 2 else SERIAL
    work = partial(_trials, training, rows, scored, learning, choices, inner)
    trials = []
    results = workers.quiet.each(work, entries, "")
    for found in results:
        trials += found
        advance(1)
    stack = Stack(
        np.array([trial.held_out[np.isin(rows, scored)] for trial in trials]),
        training.response.subset(scored),
        rule_among(training.rule, scored),
        [i for i, t in enumerate(trials) if t.candidate.is_favourite],
        [i for i, t in enumerate(trials) if t.candidate.is_anchor],
    )
    refits = "refits" if len(scored) == len(training) else "hold-out"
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
    choices: SharedChoices,
    workers: Workers,
    entry: Entry,
) -> list[Trial]:
    """Fit each candidate under one metric."""
    trials = []
    if plain := [c for c in entry.candidates if not c.linear]:
        smoothers = [candidate.smoother for candidate in plain]
        method = UnderMetric(
            entry.metric,
            smoothers,
            scored=scored,
            learning=learning,
            choices=choices,
        )
        model, joined = method.fit(training, rows, workers)
        found = np.hsplit(joined, len(plain))
        trials = [
            Trial(entry, c, model, i, found[i]) for i, c in enumerate(plain)
        ]
    for candidate in entry.candidates:
        if candidate.linear:
            given = cast(EuclideanSumDistance, entry.metric)
            metric = EuclideanSumDistance(metrics=given.metrics)
            fit, held_out = Robinson(
                linear=list(candidate.linear),
                read=partial(read_for, [metric]),
                inner=UnderMetric(metric, [candidate.smoother]),
                infers_gap=False,
            ).fit(training, rows, SERIAL)
            trials.append(Trial(entry, candidate, fit, 0, held_out))
    return trials
