"""Screen the metrics on a subset of the curves, and fit the best on all.

An entry is a metric with the candidate fits under it. The entries go through
up to three stages. A screening round compares them by quick fits on a few
hundred rows, and keeps the best, the finalists. On very many rows, a semifinal
fits those on a larger subset and drops any that earn no weight. The final fits
the rest on all rows.

Every stage weighs its candidates by their held-out predictions of the scored
rows, a random subset of its rows. See "The automatic models" in
docs/methods.md.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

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

# A screening round has this many times the root of the number of curves, so
# that its cost grows as the data do, up to a size that tells good metrics from
# bad.
_SCREENING_FACTOR = 8
_LARGEST_SCREENING = 400
# A screening round keeps this many metrics. More add time, but no accuracy.
_FINALISTS = 2
# A metric that is screened without its learnt weights goes on if its squared
# error is within this factor of the best, as learning often takes a third off.
_STAND_IN_SLACK = 1.5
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


def screen_and_fit(
    entries: list[Entry],
    training: TrainingSet,
    rows: Indices,
    workers: Workers,
    choices: SharedChoices,
) -> Outcome:
    """Screen the entries, and return the fits of the best on all the curves.

    Each fit has held-out predictions of `rows`, which must include the scored
    rows. The report also lists the candidates that were dropped. Through
    `choices`, fits of the same rows under two held-out rules screen only once.
    """
    rounds = [
        screening_round
        for screening_round in _by_kind(_with_stand_ins(entries))
        if len(screening_round) > _FINALISTS
    ]
    # Count the fits for the progress bar, as if every stand-in went on.
    n_finalists = len(entries) - sum(len(r) - _FINALISTS for r in rounds)
    n_finalists += sum(not e.candidates for r in rounds for e in r)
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

        run = partial(_fit_and_weigh, workers, count)

        def screen(screened: TrainingSet) -> list[pd.DataFrame]:
            """Return the reports on the metrics that miss the final."""
            dropped = _run_screening_rounds(run, rounds, screened)
            if has_semifinal:
                part = _shuffled_subset(screened, _SEMIFINAL_CURVES)
                left = _without(entries, dropped)
                report = run(left, part, part.scored).report
                weights = report.groupby("metric")["weight"].transform("sum")
                dropped.insert(0, report[weights == 0])
            return dropped

        dropped = choices.once(screen_and_fit, training, screen)
        finalists = _without(entries, dropped)
        count(n_fits - n_done - len(finalists))  # The fits that were spared.
        final = run(finalists, training, rows, choices)
    report = pd.concat([final.report, *dropped], ignore_index=True)
    return final._replace(report=report)


def _with_stand_ins(entries: list[Entry]) -> list[Entry]:
    """Return the entries, with costly metrics replaced by cheap stand-ins.

    The entry of a stand-in has no candidates, which is how it is recognised.
    """
    return [
        e
        if (metric := screened_as(e.metric)) is e.metric
        else Entry(e.name, metric, [])
        for e in entries
    ]


def _dropped_metrics(report: pd.DataFrame, stand_ins: list[str]) -> pd.Index:
    """Return the names of the metrics that a screening round drops.

    `report` has a row for each candidate. The metrics with the most weight are
    kept. A stand-in, the cheap version of a costly metric, is kept besides
    those if its error comes near the least.
    """
    by_metric = report.groupby("metric", sort=False)
    weights = by_metric["weight"].sum().drop(stand_ins)
    errors = by_metric["error"].min()
    is_near = errors[stand_ins] <= _STAND_IN_SLACK * errors.min()
    kept = [*weights.nlargest(_FINALISTS).index, *is_near.index[is_near]]
    return errors.index.drop(kept)


def _without(entries: list[Entry], dropped: list[pd.DataFrame]) -> list[Entry]:
    """Return the entries that are in none of these reports."""
    losers = {name for report in dropped for name in report["metric"]}
    return [entry for entry in entries if entry.name not in losers]


def _run_screening_rounds(
    run: Callable[[list[Entry], TrainingSet, None], Outcome],
    rounds: list[list[Entry]],
    training: TrainingSet,
) -> list[pd.DataFrame]:
    """Run each round, and return its report on the dropped metrics."""
    size = min(_SCREENING_FACTOR * len(training) ** 0.5, _LARGEST_SCREENING)
    part = _shuffled_subset(training, round(size)) if rounds else training
    dropped = []
    for screening_round in rounds:
        quick = [
            e._replace(candidates=quick_candidates(e.metric, part))
            for e in screening_round
        ]
        report = run(quick, part, None).report
        losers = _dropped_metrics(
            report, [e.name for e in screening_round if not e.candidates]
        )
        dropped.append(
            report[report["metric"].isin(losers)].assign(weight=0.0)
        )
    return dropped


def _shuffled_subset(training: TrainingSet, size: int) -> TrainingSet:
    """Return up to `size` rows, chosen regardless of the table's order."""
    return training.subset(np.sort(training.shuffled()[:size]))


def _by_kind(entries: list[Entry]) -> list[list[Entry]]:
    """Split the entries into metrics that ignore y, and those that use it.

    The second kind gains more from further curves, so each kind has its own
    screening round. An entry with a favourite or an anchor, the candidates
    that the weighting treats apart, is in neither, as it always reaches the
    final.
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


def _fit_and_weigh(
    workers: Workers,
    advance: Callable[[int], object],
    entries: list[Entry],
    training: TrainingSet,
    rows: Indices | None,
    choices: SharedChoices = OWN_CHOICES,
) -> Outcome:
    """Fit the entries' candidates, and return them heaviest first.

    Args:
        workers: Runs the entries in parallel.
        advance: Moves the progress bar by a number of entries.
        entries: The metrics, and the candidates under each.
        training: The rows to fit on.
        rows: The rows to predict held out; None in a screening round.
        choices: What another fit of these rows has already chosen.
    """
    learning = None
    scored = training.scored
    if rows is None and learns_from_y(entries[0].metric):
        # To save refits, learn the metrics on one half and score the other,
        # unless a few uneven groups make either half too small.
        learning, scored = training.folds(2)[0]
        if min(len(learning), len(scored)) < len(training) / N_FOLDS:
            learning = None
            scored = training.scored
    rows = scored if rows is None else rows
    # On many rows, the few metrics differ too much in cost to keep all workers
    # busy. So each fit then uses threads too.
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
    # Name how the errors were validated, for metrics that use y and for those
    # that do not.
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
    """Fit each candidate under one metric.

    Args:
        training: The rows to fit on.
        rows: The rows whose held-out predictions are returned.
        scored: The rows whose errors will be compared.
        learning: The only rows from which a metric may learn, if any are set.
        choices: What another fit of these rows has already chosen.
        workers: Runs the work within each fit.
        entry: The metric, and the candidates under it.
    """
    trials = []
    # The ordinary smoothers share one model, and so one set of distances.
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
            # A partially linear fit has a model of its own. It sees only the
            # curve columns, so the sum needs no weights.
            assert isinstance(entry.metric, EuclideanSumDistance)
            metric = EuclideanSumDistance(metrics=entry.metric.metrics)
            inner = UnderMetric(metric, [candidate.smoother])
            fit, held_out = Robinson(
                linear=list(candidate.linear),
                read=partial(read_for, [metric]),
                inner=inner,
                infers_gap=False,
            ).fit(training, rows, SERIAL)
            trials.append(Trial(entry, candidate, fit, 0, held_out))
    return trials
