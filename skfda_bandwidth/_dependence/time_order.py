"""Find how far the dependence between rows in time order reaches."""

import itertools
import math
from dataclasses import replace
from functools import partial

import numpy as np

from .._data.responses import Response
from .._fdata.curves import Curves, values_of
from .._numerics.arrays import Floats, Indices
from ..selection._held_out import HeldOutRule
from ..selection._local import geometric_counts
from .neighbors import Neighbors


def widest_gap(groups: Indices) -> int:
    """Return the most that an inferred gap may be, among these rows.

    It hides at most a tenth of them, and costs time as it grows. Under 40
    rows show no dependence beyond chance.
    """
    n, largest = len(groups), min(len(groups) // 20, 64)
    return largest * bool(
        n >= 40 and np.bincount(groups).max() < n - 4 * largest
    )


def overlap(curves: Curves) -> int:
    """Return how many later windows of one series share values with each."""
    (n, m), shared_points = map(int, values_of(curves).shape[:2]), 6
    if m <= shared_points:
        return 0
    rows = np.linspace(0, n - 2, 20).astype(int)
    pairs = values_of(curves)[[rows, rows + 1]].reshape(2, len(rows), m, -1)
    # The angles of a curve's turns stay when each window is standardised.
    steps = np.diff(pairs[..., 0])
    turns = np.arctan2(steps[..., 1:], steps[..., :-1])
    agree = partial(np.isclose, atol=1e-4)  # Up to single precision.
    for early, late in itertools.permutations(turns):
        starts = agree(early, late[:, :1]).mean(axis=0) > 0.5
        for shift in np.flatnonzero(starts[1 : m - shared_points + 1]) + 1:
            shared = late[:, :-shift]
            is_bent = np.ptp(shared, axis=1) > 0.1  # Any two lines agree.
            is_shared = np.all(agree(early[:, shift:], shared), axis=1)
            if np.mean(is_shared & is_bent) > 0.5:
                return math.ceil(m / int(shift))
    return 0


def drift_gap(
    neighbors: Neighbors, response: Response, groups: Indices
) -> int:
    """Return the gap beyond which a row's nearest curves owe nothing to time.

    It is 0 unless the rows beside a row are its nearest curves, and predict
    its response clearly better than other near curves do.
    """
    y, probes, widest = response.matrix, neighbors.probes, widest_gap(groups)
    if widest == 0 or _is_sorted(response):
        return 0

    def errors(gap: int) -> Floats:
        """Return the errors of single neighbours, by sketch and probe."""
        near = np.array([n for n, _ in neighbors.nearest(3, groups, gap)])
        residuals = y[near] - y[probes, np.newaxis]
        return np.asarray(np.linalg.norm(residuals, axis=3).mean(axis=2))

    plain = errors(0)
    rises = errors(widest) - plain
    # Most tables keep a trace of their order, which is not worth a second fit.
    standard_errors = rises.std(axis=1, ddof=1) / len(probes) ** 0.5
    least = np.maximum(3 * standard_errors, 0.4 * plain.mean(axis=1))
    if not (leaks := rises.mean(axis=1) > least).any():
        return 0
    # Dependence fades slowly: take twice the gap that shows most of the rise.
    enough = (plain + 0.8 * rises).mean(axis=1)
    gaps = geometric_counts(1, widest, 7).tolist()
    found = (g for g in gaps if (errors(g).mean(1) >= enough)[leaks].all())
    return min(2 * next(found, widest), widest)


def with_serial_gap(
    rule: HeldOutRule, response: Response, residuals: Floats
) -> HeldOutRule:
    """Widen the gap as far as the residuals of adjacent groups are correlated.

    A dependence too weak to spoil a prediction still spoils a p-value.
    """
    first = np.unique(rule.groups, return_index=True)[1]
    e, n = residuals[first], len(first)
    e = (e - e.mean(axis=0)) / (np.abs(e).max() or 1)
    correlation = np.vdot(e[1:], e[:-1]) / (np.vdot(e, e) or 1)
    if _is_sorted(response.subset(first)) or correlation < 2 / n**0.5:
        return rule
    # Until it has faded to a tenth, but leave eight stretches to compare.
    lags = min(math.log(0.1) / math.log(correlation), n / 16)
    step = (np.ptp(rule.positions) + 1) / n
    return replace(rule, gap=max(rule.gap, math.ceil(lags * step)))


def _is_sorted(response: Response) -> bool:
    """Whether the table, or each of its parts, is sorted by a target."""
    steps = np.diff(response.values, axis=0)
    if response.classes is not None:
        return bool(steps.any(axis=1).sum() < 2 * steps.shape[1])
    up, down = (steps > 0).sum(axis=0), (steps < 0).sum(axis=0)
    # In a series, about half of the steps go each way.
    return bool((np.maximum(up, down) > 0.8 * (up + down)).any())
