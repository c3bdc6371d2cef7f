"""Make the held-out rule, inferring the groups and the gap if not given.

A held-out rule says which training rows are hidden when a row is predicted for
cross-validation: those of its group, and those within `gap` positions.

Rows are surely dependent if they share a measurement: equal rows, scans of one
sample (a specimen with one reference value), or windows of a series that
overlap. Rows that only look alike, or follow one another, may be dependent. So
there are two rules. The lenient rule hides only the first kind, the strict
rule hides both, and the estimators blend a fit under each.

See "Dependent rows" in docs/methods.md.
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

# If a smaller share of the rows are copies, and no other rows are grouped, the
# copies are not merged. They stay separate rows in the papers' data too.
_FEW_COPIES_SHARE = 0.25
# An inferred gap is at most the number of rows over this, so that its two
# sides hide at most a tenth of them.
_ROWS_PER_GAP = 20
# It is also at most this wide, since a fit costs more time as the gap grows.
_LARGEST_GAP = 64
# Fewer rows show no dependence beyond chance.
_FEWEST_ROWS_FOR_GAP = 40
# Two windows overlap only if they share at least this many points.
_FEWEST_SHARED_POINTS = 6
# The number of pairs of consecutive rows that are examined for an overlap.
_OVERLAP_PAIRS = 20
# Angles that differ by less are equal up to single precision.
_ANGLE_TOLERANCE = 1e-4
# Any two straight lines agree, so the shared angles must range over this much.
_LEAST_BEND = 0.1
# The error of a row is averaged over this many of its nearest rows.
_DRIFT_NEIGHBORS = 3
# Hiding adjacent rows must raise that error by this many standard errors, and
# by this share. Most tables keep a trace of their order, which is not worth a
# second fit.
_DRIFT_STANDARD_ERRORS = 3
_LEAST_RISE = 0.4
# Of this many gaps, the first that gives this share of the rise is doubled.
_GAPS_TRIED = 7
_SHARE_OF_RISE = 0.8
# A serial correlation below this is negligible.
_FADED_CORRELATION = 0.1
# A serial gap is at most the number of groups over this, which leaves eight
# stretches of the table to compare.
_GROUPS_PER_SERIAL_GAP = 16
# In a series about half of the steps go each way. If more than this share go
# one way, the table is sorted.
_SORTED_SHARE = 0.8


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
    """The two held-out rules of a training set.

    Attributes:
        strict: Hides all the rows that may depend on a row.
        lenient: Hides only the rows that surely do.
    """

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
    """Return the strict and the lenient rule for n training rows.

    Args:
        data: The curves, covariates or distances.
        response: Their encoded responses.
        copies: A code for each row, equal for exact copies; of shape (n,).
        groups: The user's group of each row, or None to infer the groups.
        gap: The user's gap, or None to infer it.
        labels: The user's names of the rows.
    """
    # Step 1: keep the distinct rows, as copies would hide any other pattern.
    first = np.unique(copies, return_index=True)[1]
    distinct = among_rows(data, first)
    y = response.subset(first)
    n = len(data)
    if groups is None or gap is None:
        neighbors = Neighbors(distinct)

    # Step 2: group the rows that are surely dependent (`sure`), and those that
    # may be (`likely`).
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
        # Go back from the distinct rows to all rows. Rows with one name and
        # class may be a variety of that class, so a name is sure evidence only
        # in regression.
        sure = renumbered(sure[copies])
        if y.classes is None:
            sure = joined(sure, named)
        likely = joined(likely[copies], named)
        few_copies = (
            share_in_groups(copies) < _FEW_COPIES_SHARE
            and share_in_groups(likely[first]) == 0
        )
    else:
        sure = likely = renumbered(groups)

    # Step 3: find the strict and the lenient gap. Overlapping windows set
    # both; drift in time sets only the strict one.
    if gap is None:
        widest = widest_gap(renumbered(likely[first]))
        shared = 0
        if widest:
            shared = min(
                max(map(overlap, curve_sets(distinct)), default=0), widest
            )
        wide = shared or drift_gap(neighbors, y, renumbered(likely[first]))
        # Convert from distinct rows to positions in the whole table.
        gaps = [math.ceil(g * n / len(first)) for g in (wide, shared)]
    else:
        gaps = [check_integer(gap, "gap", minimum=0)] * 2

    # Step 4: build the two rules.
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
    """Warn that groups or a gap were inferred, if any were.

    `groups` has the group of each row, or -1 for a row that is not in use.
    """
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
    """Return the response matrix and the held-out rule for learning a metric.

    `X` is the user's input, and `data` is X as it was read. If `rule` is None,
    the strict rule is inferred from the data.
    """
    response = Response.from_any(read_rows(X, len(data), y).y, len(data))
    if rule is None:
        copies = exact_copies(as_numbers(data), response.values)
        rule = inferred_rules(data, response, copies, None, None).strict
    return response.matrix, rule


def _samples(groups: Indices, y: Floats) -> Indices:
    """Return the sample of each row, given `groups` (n,) and `y` (n, q).

    A group whose rows all have one response is one sample. In any other group,
    each row is a sample of its own.
    """
    first = np.unique(groups, return_index=True)[1]
    differs = np.bincount(groups, (y != y[first][groups]).any(axis=1)) > 0
    return dissolved(groups, differs[groups])


def widest_gap(groups: Indices) -> int:
    """Return the largest gap that may be inferred for rows in these groups.

    It is 0 if there are too few rows, or if the largest group and the gap
    together would leave too few rows visible.
    """
    n = len(groups)
    largest = min(n // _ROWS_PER_GAP, _LARGEST_GAP)
    leaves_enough = np.bincount(groups).max() < n - 4 * largest
    return largest * bool(n >= _FEWEST_ROWS_FOR_GAP and leaves_enough)


def overlap(curves: Curves) -> int:
    """Return how many consecutive rows cover each point of a windowed series.

    If the curves are windows of m points, cut from one series every `shift`
    points, the result is m / shift, rounded up. Otherwise it is 0.
    """
    n, m = map(int, values_of(curves).shape[:2])
    if m <= _FEWEST_SHARED_POINTS:
        return 0
    rows = np.linspace(0, n - 2, _OVERLAP_PAIRS).astype(int)
    pairs = values_of(curves)[[rows, rows + 1]].reshape(2, len(rows), m, -1)
    # Compare the angles that successive increments form, as standardising each
    # window does not change them. `turns` has the shape (2, pairs, m - 2).
    steps = np.diff(pairs[..., 0])
    turns = np.arctan2(steps[..., 1:], steps[..., :-1])
    agree = partial(np.isclose, atol=_ANGLE_TOLERANCE)
    # The table may run forwards or backwards in time.
    for early, late in itertools.permutations(turns):
        # Try the shifts at which most of the later windows could begin.
        starts = agree(early, late[:, :1]).mean(axis=0) > 0.5
        for shift in (
            np.flatnonzero(starts[1 : m - _FEWEST_SHARED_POINTS + 1]) + 1
        ):
            shared = late[:, :-shift]
            is_bent = np.ptp(shared, axis=1) > _LEAST_BEND
            is_shared = np.all(agree(early[:, shift:], shared), axis=1)
            if np.mean(is_shared & is_bent) > 0.5:
                return math.ceil(m / int(shift))
    return 0


def drift_gap(
    neighbors: Neighbors, response: Response, groups: Indices
) -> int:
    """Return the gap beyond which rows no longer resemble each other by time.

    It is 0 unless the rows beside a row are its nearest curves, and predict
    its response clearly better than other near curves do. That is tested on
    the probes, a random subset of the rows, in each sketch (a coarse version
    of the curves' levels or shapes).
    """
    y = response.matrix
    probes = neighbors.probes
    widest = widest_gap(groups)
    if widest == 0 or is_sorted(response):
        return 0

    def errors(gap: int) -> Floats:
        """Return the neighbours' mean error, of shape (sketches, probes)."""
        nearest = neighbors.nearest(_DRIFT_NEIGHBORS, groups, gap)
        near = np.array([rows for rows, _ in nearest])
        residuals = y[near] - y[probes, np.newaxis]
        mean_errors: Floats = np.linalg.norm(residuals, axis=3).mean(axis=2)
        return mean_errors

    # Step 1: find the sketches in which the widest gap raises the error.
    without_gap = errors(0)
    rises = errors(widest) - without_gap
    standard_errors = rises.std(axis=1, ddof=1) / len(probes) ** 0.5
    least_rise = np.maximum(
        _DRIFT_STANDARD_ERRORS * standard_errors,
        _LEAST_RISE * without_gap.mean(axis=1),
    )
    shows_drift = rises.mean(axis=1) > least_rise
    if not shows_drift.any():
        return 0

    # Step 2: find the least gap that gives most of the rise in those sketches,
    # and double it, as dependence fades slowly.
    enough = (without_gap + _SHARE_OF_RISE * rises).mean(axis=1)
    for gap in geometric_counts(1, widest, _GAPS_TRIED).tolist():
        if (errors(gap).mean(1) >= enough)[shows_drift].all():
            return min(2 * int(gap), widest)
    return widest


def with_serial_gap(
    rule: HeldOutRule, response: Response, residuals: Floats
) -> HeldOutRule:
    """Widen the gap as far as the residuals of adjacent groups are correlated.

    Dependence that is too weak to affect predictions still makes p-values too
    small. The residuals, with a row for each row of `rule`, are taken to be an
    AR(1) series. See "Partially linear models" in docs/methods.md.
    """
    first = np.unique(rule.groups, return_index=True)[1]
    series = residuals[first]
    n = len(first)
    series = (series - series.mean(axis=0)) / (np.abs(series).max() or 1)
    correlation = np.vdot(series[1:], series[:-1]) / (
        np.vdot(series, series) or 1
    )
    # 2 / sqrt(n) is two standard errors of the correlation of white noise.
    if is_sorted(response.subset(first)) or correlation < 2 / n**0.5:
        return rule
    lags_to_fade = math.log(_FADED_CORRELATION) / math.log(correlation)
    lags = min(lags_to_fade, n / _GROUPS_PER_SERIAL_GAP)
    positions_per_group = (np.ptp(rule.positions) + 1) / n
    return replace(
        rule, gap=max(rule.gap, math.ceil(lags * positions_per_group))
    )


def is_sorted(response: Response) -> bool:
    """Whether the table, or each of its parts, is sorted by a target."""
    steps = np.diff(response.values, axis=0)
    if response.classes is not None:
        # Sorted labels change fewer than twice for each class.
        return bool(steps.any(axis=1).sum() < 2 * steps.shape[1])
    up = (steps > 0).sum(axis=0)
    down = (steps < 0).sum(axis=0)
    return bool((np.maximum(up, down) > _SORTED_SHARE * (up + down)).any())
