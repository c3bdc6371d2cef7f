"""What follows from a held-out rule: subsets, folds and effective sizes."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse

from .._numerics.arrays import Floats, Indices, row_blocks
from ._held_out import HeldOutRule

N_FOLDS = 5
# A set costs the square of its rows for each penalty. These take about 1 ms.
_HIDDEN_CELLS = 100_000


def renumbered(codes: Indices) -> Indices:
    """Number the codes from 0, in the order in which they first occur."""
    return np.asarray(pd.factorize(codes)[0], dtype=np.intp)


def rule_among(rule: HeldOutRule, rows: Indices) -> HeldOutRule:
    """Return the rule among some rows, given in ascending order."""
    part = replace(
        rule,
        groups=renumbered(rule.groups[rows]),
        positions=rule.positions[rows],
        weights=rule.weights[rows] / rule.weights[rows].mean(),
        samples=renumbered(rule.samples[rows]),
    )
    # A fold of very few groups may leave nothing to hold out.
    return part if part.n_hidden.max() < len(part) else row_by_row(part)


def row_by_row(rule: HeldOutRule) -> HeldOutRule:
    """Return leave-one-out, with the same weights."""
    plain = HeldOutRule.leave_one_out(len(rule))
    return replace(plain, weights=rule.weights, n_given=rule.n_given)


def as_published(rule: HeldOutRule) -> HeldOutRule:
    """Return the rule of a method that must give its source's figures.

    Those left out one row at a time, although Tecator has a few copies.
    """
    return row_by_row(rule) if rule.few_copies else rule


def group_shares(rule: HeldOutRule) -> Floats:
    """Return weights that sum to 1, and count a group as one row."""
    shares = rule.weights / np.bincount(rule.groups)[rule.groups]
    return np.asarray(shares / shares.sum())


def effective_size(rule: HeldOutRule) -> float:
    """Return how many independent rows of equal weight the data are worth."""
    size = 1 / np.square(np.bincount(rule.groups, group_shares(rule))).sum()
    # Dependence fades within the gap, so half of it is lost on average.
    return float(min(size, (np.ptp(rule.positions) + 1) / (1 + rule.gap / 2)))


def sample_means(rule: HeldOutRule, points: Floats) -> Floats:
    """Return the weighted mean of each sample's scans."""
    shares = (
        rule.weights / np.bincount(rule.samples, rule.weights)[rule.samples]
    )
    means = sparse.csr_array((shares, (rule.samples, np.arange(len(rule)))))
    return np.asarray(points[0] + means @ (points - points[0]))


def hidden_sets(
    rule: HeldOutRule, rows: Indices
) -> Iterator[tuple[Indices, Indices]]:
    """Yield places in `rows`, and the rows that are hidden from them.

    Each pair of matrices has a line for each set of hidden rows, so that
    sets of one size can be solved together. Under a wide gap, a short stretch
    of rows shares one set: all that is hidden from any of them.
    """
    if rule.is_leave_one_out:
        yield np.arange(len(rows))[:, np.newaxis], rows[:, np.newaxis]
        return
    by_shape: dict[tuple[int, int], list[tuple[Indices, Indices]]] = {}
    numbers = _set_numbers(rule)
    members = _places_by_value(numbers)
    for number, places in _places_by_value(numbers[rows]).items():
        hidden = members[number]
        if rule.gap:
            hidden = np.flatnonzero(rule.hidden(hidden).any(axis=0))
        shape = len(places), len(hidden)
        by_shape.setdefault(shape, []).append((places, hidden))
    for pairs in by_shape.values():
        yield np.array([p for p, _ in pairs]), np.array([h for _, h in pairs])


def cheap_to_hold_out(rule: HeldOutRule, rows: Indices) -> Indices:
    """Thin out the rows where each hidden set is large, and costs a refit."""
    numbers = _set_numbers(rule)[rows]
    distinct = np.unique(numbers)
    size = max(int(_HIDDEN_CELLS / np.mean(rule.n_hidden**2)), N_FOLDS)
    spread = np.linspace(0, len(distinct) - 1, min(size, len(distinct)))
    return rows[np.isin(numbers, distinct[spread.round().astype(np.intp)])]


def _set_numbers(rule: HeldOutRule) -> Indices:
    if rule.gap == 0:
        return rule.groups
    # A row then loses at most a quarter of the gap more than it must.
    slack = min(rule.gap, len(rule) - int(rule.n_hidden.max()) - 1) // 4
    is_plain = rule.groups.max() + 1 == len(rule)
    return np.asarray(rule.positions // (1 + max(slack, 0) * is_plain))


def _places_by_value(codes: Indices) -> dict[int, Indices]:
    order = np.argsort(codes, kind="stable")
    values, starts = np.unique(codes[order], return_index=True)
    return dict(zip(values, np.split(order, starts)[1:], strict=True))


def dependent_clusters(rule: HeldOutRule) -> Indices:
    """Number the rows, alike where their errors may be dependent.

    With a gap, groups are joined by the stretch in which they begin.
    """
    if rule.gap == 0:
        return rule.groups
    starts = rule.positions[np.unique(rule.groups, return_index=True)[1]]
    return renumbered((starts // (2 * rule.gap + 1))[rule.groups])


def visible_to_all(rule: HeldOutRule, rows: Indices) -> Indices:
    """Return the rows that are hidden from none of these."""
    ends = rule.positions - rule.gap, rule.positions + rule.gap + 1
    start, stop = np.searchsorted(rule.positions[rows], ends)
    in_their_groups = np.isin(rule.groups, rule.groups[rows])
    return np.flatnonzero((start == stop) & ~in_their_groups)


def make_folds(
    rule: HeldOutRule, order: Indices, n_folds: int = N_FOLDS
) -> list[tuple[Indices, Indices]]:
    """Deal shuffled rows into training and test rows that share nothing.

    With a gap the folds are stretches of the table, whatever the order.
    """
    if rule.gap:
        ranks = renumbered(rule.groups)
        fold = ranks * n_folds // (ranks.max() + 1)
    else:
        fold = renumbered(rule.groups[order])[np.argsort(order)] % n_folds
    tests = [np.flatnonzero(fold == number) for number in np.unique(fold)]
    return [(visible_to_all(rule, test), test) for test in tests]


def shuffled_by(sizes: Floats, y: Floats) -> Indices:
    """Return the rows in a random order that depends on their values alone."""
    key = np.round(sizes / (sizes.max() or 1), 9)
    order = np.lexsort([key, *y.T[:100]])
    return np.random.default_rng(0).permutation(order)


def hidden_sums(rule: HeldOutRule, values: Floats) -> Floats:
    """Return for each row the weighted sum over those hidden from it."""
    rows = np.arange(len(rule))
    weighted = values * rule.weights[:, np.newaxis]
    blocks = row_blocks(len(rule), len(rule))
    return np.vstack(
        [sparse.csr_array(rule.hidden(rows[b])) @ weighted for b in blocks]
    )
