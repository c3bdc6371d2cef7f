"""Find how far the dependence between rows in time order reaches."""

import itertools
import math
from dataclasses import replace

import numpy as np
from scipy import stats

from .._data.responses import Response
from .._data.sketch import curve_sets
from .._fdata.curves import Curves, values_of
from .._numerics.arrays import Floats, Indices, centered
from .._typing import Data
from ..selection._held_out import HeldOutRule
from ..selection._local import geometric_counts
from .survey import Survey

# Fewer rows cannot show a dependence beyond chance.
_FEWEST_ROWS = 40
# The gap hides at most a tenth of the rows, and costs time as it grows.
_LARGEST_SHARE = 0.05
_LARGEST_GAP = 64
_NEIGHBORS = 3
# Numbers that step one way this often were sorted; in a series half do.
_SORTED = 0.8
# Evidence: adjacent rows are neighbours this many times more often than
# chance has it, and without them the error rises by this many of its
# standard errors.
_EXCESS = 3
_STANDARD_ERRORS = 3
# Most tables keep some trace of the order of measurement. Hiding a trace
# that raises the error by less than this share costs more than it saves.
_LEAST_RISE = 0.4
# Windows overlap if most of this many pairs of rows share this many points,
# up to single precision, and are no mere straight lines there (in radians).
_PAIRS = 20
_SHARED_POINTS = 6
_ROUNDING = 1e-4
_LEAST_TURN = 0.1
# Dependence fades slowly: the gap is twice what shows this much of the rise.
_SEEN = 0.8
_N_GAPS = 7
# A serial correlation counts from this many standard errors, until it has
# faded to this, or would leave fewer stretches than this to compare.
_SERIAL_ERRORS = 2
_FADED = 0.1
_FEWEST_STRETCHES = 8


def inferred_gap(
    data: Data, survey: Survey, response: Response, groups: Indices
) -> int:
    """Return the gap that overlapping windows or dependent rows need."""
    rule = replace(HeldOutRule.leave_one_out(len(groups)), groups=groups)
    largest = min(int(_LARGEST_SHARE * len(rule)), _LARGEST_GAP)
    if (
        len(rule) < _FEWEST_ROWS
        or rule.most_neighbors < 2 * largest + _NEIGHBORS
    ):
        return 0
    overlap = max(map(_overlap, curve_sets(data)), default=0)
    return min(
        overlap or _dependence(survey, response, rule, largest), largest
    )


def with_serial_gap(
    rule: HeldOutRule, response: Response, residuals: Floats
) -> HeldOutRule:
    """Widen the gap as far as the residuals of adjacent groups are correlated.

    A dependence too weak to spoil a prediction still spoils a p-value.
    """
    first = np.unique(rule.groups, return_index=True)[1]
    y, e, n = response.values[first], residuals[first], len(first)
    if response.classes is None:
        is_sorted = _is_sorted(y)
    else:
        is_sorted = np.diff(y, axis=0).any(axis=1).sum() < 2 * y.shape[1]
    e = (e - e.mean(axis=0)) / (np.abs(e).max() or 1)
    correlation = np.vdot(e[1:], e[:-1]) / (np.vdot(e, e) or 1)
    if is_sorted or correlation < _SERIAL_ERRORS / n**0.5:
        return rule
    reach = min(
        math.log(_FADED) / math.log(correlation), n / (2 * _FEWEST_STRETCHES)
    )
    step = (np.ptp(rule.positions) + 1) / n
    return replace(rule, gap=max(rule.gap, math.ceil(reach * step)))


def _overlap(curves: Curves) -> int:
    """Return how many later windows of one series share values with each."""
    n, m = map(int, values_of(curves).shape[:2])
    if m < _SHARED_POINTS + 1:
        return 0
    rows = np.linspace(0, n - 2, _PAIRS).astype(int)
    pairs = values_of(curves)[[rows, rows + 1]].reshape(2, _PAIRS, m, -1)
    # The turns of a curve, which stay when each window is standardised.
    steps = np.diff(pairs[..., 0])
    turns = np.arctan2(steps[..., 1:], steps[..., :-1])
    for early, late in itertools.permutations(turns):
        starts = np.isclose(early, late[:, :1], atol=_ROUNDING).mean(0) > 0.5
        for shift in np.flatnonzero(starts[1 : m - _SHARED_POINTS + 1]) + 1:
            shared = late[:, :-shift]
            same = np.isclose(early[:, shift:], shared, atol=_ROUNDING).all(1)
            if (same & (np.ptp(shared, axis=1) > _LEAST_TURN)).mean() > 0.5:
                return math.ceil(m / int(shift))
    return 0


def _dependence(
    survey: Survey, response: Response, rule: HeldOutRule, largest: int
) -> int:
    """Return 0 unless the rows beside a row give its response away."""
    y = centered(response.matrix)[0]
    if response.classes is None and _is_sorted(y):
        return 0
    found = [near for near, _ in survey.nearest(rule, _NEIGHBORS)]
    if not any(_are_adjacent(survey.probes, near, response) for near in found):
        return 0

    def errors(gap: int) -> Floats:
        """Return the errors of single neighbours, by sketch and probe."""
        hiding = replace(rule, gap=gap)
        found = np.array(
            [near for near, _ in survey.nearest(hiding, _NEIGHBORS)]
        )
        residuals = y[found] - y[survey.probes, np.newaxis]
        return np.asarray(np.linalg.norm(residuals, axis=3).mean(axis=2))

    plain = errors(0)
    rises = errors(largest) - plain
    doubt = _STANDARD_ERRORS * stats.sem(rises, axis=1)
    leaks = rises.mean(1) > np.maximum(doubt, _LEAST_RISE * plain.mean(1))
    if not leaks.any():
        return 0
    enough = (plain + _SEEN * rises).mean(axis=1)
    gaps = geometric_counts(1, largest, _N_GAPS).tolist()
    return 2 * next(
        (g for g in gaps if (errors(g).mean(axis=1) >= enough)[leaks].all()),
        largest,
    )


def _is_sorted(y: Floats) -> bool:
    """Whether a target is sorted, in the whole table or within its parts."""
    steps = np.diff(y, axis=0)
    up, down = (steps > 0).sum(axis=0), (steps < 0).sum(axis=0)
    return bool((np.maximum(up, down) > _SORTED * (up + down)).any())


def _are_adjacent(probes: Indices, near: Indices, response: Response) -> bool:
    """Whether neighbours are adjacent more than shuffling would leave them.

    Labels stay in place in that shuffle, so sorting by class shows nothing.
    """
    n = len(response.values)
    kinds = np.zeros(n, dtype=np.intp)
    if response.classes is not None:
        kinds = response.values.argmax(axis=1)
    rivals = np.maximum(np.bincount(kinds) - 1, 1)[kinds[near]]
    beside = [kinds[(probes + step) % n, np.newaxis] for step in (-1, 1)]
    expected = sum(((kinds[near] == b) / rivals).sum() for b in beside)
    seen = np.count_nonzero(np.abs(near - probes[:, np.newaxis]) == 1)
    return bool(seen > _EXCESS * expected)
