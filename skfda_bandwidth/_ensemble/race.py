"""Race the candidates, and weigh them by their held-out residuals."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple, cast

import numpy as np
import pandas as pd
from scipy.optimize import nnls

from .._data.responses import Response
from .._dependence.training import TrainingSet
from .._models.metric_model import MetricModel, UnderMetric
from .._models.partially_linear import PartiallyLinear, Robinson
from .._numerics.arrays import TIE, Floats, Indices, centered, squared_norms
from .._numerics.workers import SERIAL, Workers
from ..metrics import EuclideanSumDistance
from ..metrics._foreign import learns_from_y, read_for
from ..selection._held_out import HeldOutRule
from ..selection._splits import (
    N_FOLDS,
    effective_size,
    make_folds,
    rule_among,
    shuffled_by,
)
from .candidates import Candidate, Entry, quick_candidates

# The exponent of the steady weights is this, times the root of the rows.
_CONFIDENCE = 0.6
# With this many rows, stacking and the steady weights count equally.
_STACKING_CURVES = 300
# The ridge on the stacking weights is worth this many rows.
_STACKING_RIDGE = 10
# Members below this share of the heaviest add nothing but time.
_LEAST_WEIGHT = 0.05
# A heat has this many times the root of the number of curves, so that its cost
# grows as the data do, up to a size that tells good metrics from bad.
_HEAT_FACTOR, _LARGEST_HEAT = 8, 400
# Further metrics of one kind would add time, but no accuracy.
_FINALISTS = 2


class Stack:
    """The held-out predictions of all candidates, and how to weigh them."""

    def __init__(
        self,
        predictions: Floats,
        truth: Response,
        rule: HeldOutRule,
        favourite: int | None,
    ) -> None:
        self._favourite = favourite
        self._rule, self._truth = rule, truth.values
        self._predictions = predictions
        self._classifies = truth.classes is not None
        residuals = np.array(
            [truth.coordinates(p - truth.values) for p in predictions]
        )
        self.errors: Floats = rule.mean(squared_norms(residuals).T)
        spread = 1 if self._classifies else centered(truth.matrix)[1] or 1
        self._residuals = residuals / spread

    def weights(self, rows: Indices | None = None) -> Floats:
        """Return the weights that these rows give; by default all."""
        if rows is None or len(rows) == 0:
            rows = np.arange(len(self._rule))
        residuals, rule = (
            self._residuals[:, rows],
            rule_among(self._rule, rows),
        )
        weights = _combination_weights(
            residuals, rule, classifies=self._classifies
        )
        if self._favourite is None:
            return weights
        return _with_favourite(weights, self._favourite, residuals, rule)

    def cross_validated(self) -> Floats:
        """Combine the predictions of each fold with the others' weights."""
        combined = np.empty(self._predictions.shape[1:])
        sizes = squared_norms(self._residuals).sum(axis=0)
        for train, test in make_folds(
            self._rule, shuffled_by(sizes, self._truth)
        ):
            combined[test] = np.tensordot(
                self.weights(train), self._predictions[:, test], 1
            )
        return combined


def _combination_weights(
    residuals: Floats, rule: HeldOutRule, *, classifies: bool
) -> Floats:
    """Return non-negative weights that sum to 1.

    Least-squares stacking can exploit candidates that err in different
    ways, but overfits a few dozen curves. Weights that only fall with each
    candidate's own error are steady. Their blend moves from the second kind
    to the first as the number of curves grows.

    Args:
        residuals: Of shape (candidates, n, q); of numbers, in units of
            their spread.
        rule: The rows' weights, and how many are independent.
        classifies: Whether the residuals are those of probabilities.
    """
    # A batch tells more of the candidates than one row, and less than all.
    by_sample = replace(rule, groups=rule.samples)
    n = (effective_size(rule) * effective_size(by_sample)) ** 0.5
    squares = squared_norms(residuals).T
    if classifies:  # One curve's worth of doubt: luck near 0 counts little.
        errors = typical = rule.mean(squares) + 1 / n
    else:  # By absolute errors, so that one wrong response decides nothing.
        errors = rule.mean(squares) + TIE**2
        typical = rule.mean(np.sqrt(squares)) ** 2 + TIE**2
    steady = (typical.min() / typical) ** (_CONFIDENCE * n**0.5)
    ratios = errors / errors.min()
    roots = np.sqrt(rule.weights / len(rule) / errors.min())[:, np.newaxis]
    scaled = (residuals * roots).reshape(len(errors), -1).T
    stacked = _on_simplex(scaled, (_STACKING_RIDGE / n) ** 0.5 * ratios)
    share = n / (n + _STACKING_CURVES)
    weights = (1 - share) * steady / steady.sum() + share * stacked
    weights[weights < _LEAST_WEIGHT * weights.max()] = 0
    return np.asarray(weights / weights.sum())


def _with_favourite(
    weights: Floats, favourite: int, residuals: Floats, rule: HeldOutRule
) -> Floats:
    """Give half the weight to one candidate, unless the data reject it.

    They do if its error is two standard errors above that of the blend.
    On a few dozen curves many fits make no error, and the luckiest wins. The
    one with the most features is then the likeliest to hold up.
    """
    own, mixed = residuals[favourite], np.tensordot(weights, residuals, 1)
    excess, n = squared_norms(own) - squared_norms(mixed), effective_size(rule)
    mean = rule.mean(excess)
    doubt = 2 * np.sqrt(rule.mean((excess - mean) ** 2) / n) + 1 / n
    if weights[favourite] >= 0.5 or mean > doubt:
        return weights
    weights = weights * 0.5 / (1 - weights[favourite])
    weights[favourite] = 0.5
    return np.asarray(weights)


def _on_simplex(matrix: Floats, ridge: Floats) -> Floats:
    """Minimise ``|matrix @ w|^2 + |ridge * w|^2`` over the simplex."""
    # Both terms are homogeneous, so asking only that w sum to nearly 1
    # leaves its direction exact.
    system = np.vstack(
        [np.linalg.qr(matrix).R, np.diag(ridge), np.ones(len(ridge))]
    )
    target = np.append(np.zeros(len(system) - 1), 1)
    sizes = np.linalg.norm(system, axis=0)
    weights = nnls(system / sizes, target, maxiter=10_000)[0] / sizes
    return np.asarray(weights / weights.sum())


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
    heats = [heat for heat in _by_kind(entries) if len(heat) > _FINALISTS]
    part = _heat_rows(training) if heats else training
    dropped: list[pd.DataFrame] = []
    n_fits = len(entries) + _FINALISTS * len(heats)
    with workers.progress(n_fits, "Fitting") as advance:
        run = partial(_run, workers, advance)
        for heat in heats:
            quick = [
                e._replace(candidates=quick_candidates(e.metric, part))
                for e in heat
            ]
            report = run(quick, part, None).report
            weights = report.groupby("metric", sort=False)["weight"].sum()
            losers = weights.index.drop(weights.nlargest(_FINALISTS).index)
            dropped.append(
                report[report["metric"].isin(losers)].assign(weight=0.0)
            )
            entries = [entry for entry in entries if entry.name not in losers]
        final = run(entries, training, rows)
    report = pd.concat([final.report, *dropped], ignore_index=True)
    return final._replace(report=report)


def _heat_rows(training: TrainingSet) -> TrainingSet:
    size = min(_HEAT_FACTOR * len(training) ** 0.5, _LARGEST_HEAT)
    return training.subset(np.sort(training.shuffled()[: round(size)]))


def _by_kind(entries: list[Entry]) -> list[list[Entry]]:
    """Return the metrics that are blind to y, and those that learn from it.

    The second kind gains more from further curves, so each has its own heat.
    A favourite needs none.
    """
    rest = [
        e for e in entries if not any(c.is_favourite for c in e.candidates)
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
) -> Outcome:
    """Fit and weigh the entries of the final; without `rows`, of a heat."""
    learning, scored = None, training.scored
    if rows is None and learns_from_y(entries[0].metric):
        learning, scored = training.folds(2)[0]
        if min(len(learning), len(scored)) < len(training) / N_FOLDS:
            learning, scored = None, training.scored  # Few and uneven groups.
    rows = scored if rows is None else rows
    # The few metrics of a large round may differ too much to share out evenly.
    inner = workers.threads if len(scored) < len(training) / 2 else SERIAL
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
    workers: Workers,
    entry: Entry,
) -> list[Trial]:
    """Fit each candidate under one metric."""
    trials = []
    if plain := [c for c in entry.candidates if not c.linear]:
        smoothers = [candidate.smoother for candidate in plain]
        method = UnderMetric(
            entry.metric, smoothers, scored=scored, learning=learning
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
