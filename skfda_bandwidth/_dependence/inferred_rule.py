"""Make the held-out rule, inferring what the user left open.

Rows are surely dependent if they share a measurement: equal rows, scans with
one response, windows that overlap. Rows that only look alike, or follow one
another, may be. So there are two rules, and the estimators hedge between them.
"""

import itertools
import math
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from .._data.inputs import among_rows
from .._data.responses import Response
from .._data.rows import read_rows
from .._fdata.curves import Curves, values_of
from .._numerics.arrays import Floats, Indices
from .._typing import Data, DataLike
from .._validation import check_integer, warn
from ..selection._held_out import HeldOutRule
from ..selection._local import geometric_counts
from ..selection._splits import renumbered
from .neighbors import Neighbors, as_numbers, curve_sets
from .replicates import (
    can_coincide,
    dissolved,
    exact_copies,
    joined,
    look_alikes,
    named_scans,
    share_in_groups,
    with_shared_responses,
    without_classes,
)


class DependentRowsWarning(UserWarning):
    """Some training rows seem dependent, and were held out together.

    The estimator's ``groups_`` and ``gap_`` show which. Pass ``groups`` and
    ``gap`` to say so yourself, or to say that they are independent.

    Examples:
        >>> import warnings
        >>> from skfda_bandwidth import NadarayaWatsonRegressor
        >>> from skfda_bandwidth.datasets import load_tecator
        >>> X, y = load_tecator(return_X_y=True)
        >>> twice = [*range(50), *range(50)]
        >>> with warnings.catch_warnings(record=True) as caught:
        ...     warnings.simplefilter("always")
        ...     model = NadarayaWatsonRegressor().fit(X[twice], y[twice, 0])
        >>> caught[0].category is DependentRowsWarning
        True
    """


class Rules(NamedTuple):
    """The rule for all that may be dependent, and for what surely is."""

    strict: HeldOutRule
    lenient: HeldOutRule


def inferred_rules(
    data: Data,
    response: Response,
    copies: Indices,
    groups: Indices | None,
    gap: int | None,
    labels: pd.Index | None = None,
) -> Rules:
    """Return both rules, with what the user left open found from the data.

    `labels` are the user's names of the rows.
    """
    # Distinct rows only: copies would hide any other pattern.
    first = np.unique(copies, return_index=True)[1]
    distinct = among_rows(data, first)
    y = response.subset(first)
    n = len(data)
    if groups is None or gap is None:
        neighbors = Neighbors(distinct)
    few_copies = False
    if groups is None:
        sure = likely = np.arange(len(first))
        if y.classes is None:
            sure = likely = with_shared_responses(neighbors, y.values, sure)
        is_table = isinstance(data, pd.DataFrame) and not curve_sets(data)
        if not is_table and not can_coincide(as_numbers(distinct)):
            if y.classes is None:
                alike = look_alikes(neighbors, y.values)
            else:
                alike = without_classes(look_alikes(neighbors, None), y.values)
            likely = joined(sure, alike)
        named = (
            np.arange(n) if labels is None else named_scans(labels, response)
        )
        # Rows of one name and class may also be one variety of it.
        sure = renumbered(sure[copies])
        if y.classes is None:
            sure = joined(sure, named)
        likely = joined(likely[copies], named)
        # The papers' data have some copies, which stay separate rows there.
        few_copies = (
            share_in_groups(copies) < 0.25
            and share_in_groups(likely[first]) == 0
        )
    else:
        sure = likely = renumbered(groups)
    if gap is None:
        widest = widest_gap(renumbered(likely[first]))
        shared = 0
        if widest:
            shared = min(
                max(map(overlap, curve_sets(distinct)), default=0), widest
            )
        wide = shared or drift_gap(neighbors, y, renumbered(likely[first]))
        gaps = [math.ceil(g * n / len(first)) for g in (wide, shared)]
    else:
        gaps = [check_integer(gap, "gap", minimum=0)] * 2
    strict, lenient = (
        replace(
            HeldOutRule.leave_one_out(n),
            groups=codes,
            gap=width,
            samples=_samples(codes, response.values),
            few_copies=few_copies and width == 0,
        )
        for codes, width in zip((likely, sure), gaps, strict=True)
    )
    if n > 1 and strict.n_hidden.max() == n:
        raise ValueError(
            f"With {likely.max() + 1} group(s) and gap={strict.gap}, some of "
            f"the {n} rows have no other row to be predicted from. Pass at "
            "least 2 groups, and a gap well below half of the rows."
        )
    return Rules(strict, lenient)


def warn_of_inference(groups: Indices, gap: int, n_rows: int) -> None:
    """Say what was inferred: the groups of `n_rows` rows, and the gap."""
    sizes = np.bincount(groups[groups >= 0], minlength=1)
    sets = sizes[sizes > 1]
    found = []
    if len(sets):
        found.append(f"{sets.sum()} look like {len(sets)} sets of replicates")
    if gap:
        found.append(f"each depends on about {gap} on either side")
    if found:
        warn(
            f"Of the {n_rows} training rows, {' and '.join(found)}, so they "
            "were held out together. Say how they belong with fit(X, y, "
            "groups=...) and gap=...; for independent rows, pass "
            "groups=range(len(y)) and gap=0.",
            DependentRowsWarning,
        )


def targets_and_rule(
    X: DataLike, data: Data, y: DataLike, rule: HeldOutRule | None
) -> tuple[Floats, HeldOutRule]:
    """Return a learnt metric's `y` as a matrix, and a rule if it has none.

    `data` is X as it was read.
    """
    response = Response.from_any(read_rows(X, len(data), y).y, len(data))
    if rule is None:
        copies = exact_copies(as_numbers(data), response.values)
        rule = inferred_rules(data, response, copies, None, None).strict
    return response.matrix, rule


def _samples(groups: Indices, y: Floats) -> Indices:
    """Split the groups whose responses differ into their rows."""
    first = np.unique(groups, return_index=True)[1]
    differs = np.bincount(groups, (y != y[first][groups]).any(axis=1)) > 0
    return dissolved(groups, differs[groups])


def widest_gap(groups: Indices) -> int:
    """Return the most that an inferred gap may be, among these rows.

    It hides at most a tenth of them, and costs time as it grows. Under 40
    rows show no dependence beyond chance.
    """
    n = len(groups)
    largest = min(len(groups) // 20, 64)
    return largest * bool(
        n >= 40 and np.bincount(groups).max() < n - 4 * largest
    )


def overlap(curves: Curves) -> int:
    """Return how many later windows of one series share values with each."""
    n, m = map(int, values_of(curves).shape[:2])
    shared_points = 6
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
    y = response.matrix
    probes = neighbors.probes
    widest = widest_gap(groups)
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
    e = residuals[first]
    n = len(first)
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
    up = (steps > 0).sum(axis=0)
    down = (steps < 0).sum(axis=0)
    # In a series, about half of the steps go each way.
    return bool((np.maximum(up, down) > 0.8 * (up + down)).any())
