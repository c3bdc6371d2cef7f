"""Subsets, folds and effective sizes that respect a held-out rule.

The held-out rule says which rows are hidden from a training row when it is
predicted: the rows of its group, and those within `gap` positions of it in the
table. A "sample" is a specimen with one measured response, and its rows are
its "scans". See "Dependent rows" in docs/methods.md.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse

from .._numerics.arrays import Floats, Indices, row_blocks
from ._held_out import HeldOutRule

N_FOLDS = 5
# Holding a set of m rows out of a ridge fit costs about m^2 for each penalty.
# This budget for the sum of m^2 over all sets takes about 1 ms.
_HIDDEN_CELLS = 100_000
# Rows that share a hidden set lose at most gap / 4 more rows than they must.
_SLACK_DIVISOR = 4
# Sizes are rounded to this many decimals, so that rounding errors cannot
# change their order.
_KEY_DECIMALS = 9
# At most this many columns of the response are sorted on, to bound the time.
_MOST_KEY_COLUMNS = 100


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
    """Return the leave-one-out rule, with the weights of `rule`."""
    plain = HeldOutRule.leave_one_out(len(rule))
    return replace(plain, weights=rule.weights, n_given=rule.n_given)


def as_published(rule: HeldOutRule) -> HeldOutRule:
    """Return leave-one-out if the rule only joins a few inferred copies.

    This serves a method that must reproduce its source's figures. They were
    computed leaving out one row at a time, although the Tecator data have a
    few exact copies. Any other rule is returned as it is.
    """
    return row_by_row(rule) if rule.few_copies else rule


def group_shares(rule: HeldOutRule) -> Floats:
    """Return weights that sum to 1, and count a group as one row."""
    shares = rule.weights / np.bincount(rule.groups)[rule.groups]
    normalized: Floats = shares / shares.sum()
    return normalized


def effective_size(rule: HeldOutRule) -> float:
    """Return how many independent rows of equal weight the data are worth."""
    # Kish's effective sample size, with each group as one unit.
    by_groups = (
        1 / np.square(np.bincount(rule.groups, group_shares(rule))).sum()
    )
    # Dependence fades within the gap, so one row in every 1 + gap / 2 is
    # counted as independent.
    by_gap = (np.ptp(rule.positions) + 1) / (1 + rule.gap / 2)
    return float(min(by_groups, by_gap))


def sample_means(rule: HeldOutRule, points: Floats) -> Floats:
    """Return the weighted mean of each sample's scans.

    `points` has shape (n, p), and the result (samples, p).
    """
    shares = (
        rule.weights / np.bincount(rule.samples, rule.weights)[rule.samples]
    )
    averaging = sparse.csr_array(
        (shares, (rule.samples, np.arange(len(rule))))
    )
    # Relative to the first row, so that a constant column stays exactly so.
    means: Floats = points[0] + averaging @ (points - points[0])
    return means


def hidden_sets(
    rule: HeldOutRule, rows: Indices
) -> Iterator[tuple[Indices, Indices]]:
    """Yield the sets of rows to hide in order to predict `rows`, in batches.

    Without a gap, the rows of one group share one hidden set. Under a wide
    gap, a short stretch of rows shares one: all that is hidden from any of
    them. A batch holds sets of equal size, so that their linear systems can be
    solved together.

    Yields:
        The places in `rows` that each set serves, of shape (sets, served),
        and the rows that each set hides, of shape (sets, hidden).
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
    """Return as many of `rows` as can be held out within a budget of time.

    Each set of hidden rows costs the square of its size. If the sets are too
    many or too large, only the rows of some evenly spaced sets are kept.
    """
    numbers = _set_numbers(rule)[rows]
    distinct = np.unique(numbers)
    n_affordable = max(int(_HIDDEN_CELLS / np.mean(rule.n_hidden**2)), N_FOLDS)
    kept = np.linspace(0, len(distinct) - 1, min(n_affordable, len(distinct)))
    return rows[np.isin(numbers, distinct[kept.round().astype(np.intp)])]


def _set_numbers(rule: HeldOutRule) -> Indices:
    """Return a number for each row, equal for rows that are held out together.

    Without a gap these are the groups. With a gap and no groups they are short
    stretches of the table. With both, each row stands alone.
    """
    if rule.gap == 0:
        return rule.groups
    n_spare = len(rule) - int(rule.n_hidden.max()) - 1
    slack = min(rule.gap, n_spare) // _SLACK_DIVISOR
    has_no_groups = rule.groups.max() + 1 == len(rule)
    stretch = 1 + max(slack, 0) if has_no_groups else 1
    return rule.positions // stretch


def _places_by_value(codes: Indices) -> dict[int, Indices]:
    """Map each distinct code to the ascending places at which it occurs."""
    order = np.argsort(codes, kind="stable")
    values, starts = np.unique(codes[order], return_index=True)
    return dict(zip(values, np.split(order, starts)[1:], strict=True))


def dependent_clusters(rule: HeldOutRule) -> Indices:
    """Return a cluster for each row, shared by rows with dependent errors.

    Without a gap the clusters are the groups. With one, the table is cut into
    stretches of ``2 gap + 1`` positions, and the groups that begin in one
    stretch form a cluster.
    """
    if rule.gap == 0:
        return rule.groups
    starts = rule.positions[np.unique(rule.groups, return_index=True)[1]]
    return renumbered((starts // (2 * rule.gap + 1))[rule.groups])


def visible_to_all(rule: HeldOutRule, rows: Indices) -> Indices:
    """Return the rows that are hidden from none of the ascending `rows`."""
    ends = rule.positions - rule.gap, rule.positions + rule.gap + 1
    start, stop = np.searchsorted(rule.positions[rows], ends)
    in_their_groups = np.isin(rule.groups, rule.groups[rows])
    return np.flatnonzero((start == stop) & ~in_their_groups)


def make_folds(
    rule: HeldOutRule, order: Indices, n_folds: int = N_FOLDS
) -> list[tuple[Indices, Indices]]:
    """Return the (training, test) rows of each fold of a cross-validation.

    No training row is hidden from a test row of its fold. Groups are dealt to
    the folds in turn, as they occur in `order`, a permutation of the rows.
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
    """Return the rows in a random order that depends on their values alone.

    The rows are sorted and then shuffled with a fixed seed, so the order in
    which the user gave them does not matter.

    Args:
        sizes: A non-negative number for each curve, such as its squared norm,
            of shape (n,).
        y: The responses, of shape (n, q).
    """
    key = np.round(sizes / (sizes.max() or 1), _KEY_DECIMALS)
    order = np.lexsort([key, *y.T[:_MOST_KEY_COLUMNS]])
    return np.random.default_rng(0).permutation(order)


def hidden_sums(rule: HeldOutRule, values: Floats) -> Floats:
    """Return for each row the weighted sum of the values hidden from it.

    Both `values` and the result have shape (n, q).
    """
    rows = np.arange(len(rule))
    weighted = values * rule.weights[:, np.newaxis]
    blocks = row_blocks(len(rule), len(rule))
    return np.vstack(
        [sparse.csr_array(rule.hidden(rows[b])) @ weighted for b in blocks]
    )
