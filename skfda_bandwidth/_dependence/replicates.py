"""Find the rows that are scans of one sample, or look as if they were.

A sample is a physical specimen with one reference value, and its scans
(replicates) are the rows that were measured on it. The evidence is equal rows,
equal responses, equal row labels, or look-alikes: small sets of curves that
are far nearer each other than any other curve.

A grouping is an array of shape (n,) with an integer code for each row. Curves
are compared by `Neighbors`, in coarse versions called sketches, and first from
a random subset of the rows called probes.

See "Dependent rows" in docs/methods.md.
"""

from collections.abc import Hashable

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.special import bdtrc

from .._data.inputs import among_rows
from .._data.responses import Response
from .._data.rows import Rows
from .._numerics.arrays import TIE, Floats, Indices, Mask
from .._typing import Data, Precomputed
from ..selection._splits import renumbered
from .neighbors import Neighbors, as_numbers

# Treat a larger tight cluster as a kind of sample, which new curves will
# belong to as well, and not as the scans of one sample.
_MOST_SCANS = 16
# Treat fewer tight clusters than this as kinds of sample too, since a study
# with replicates has them for many samples.
_FEWEST_SETS = 6
# With fewer groups, holding one out would leave too little to learn from.
_FEWEST_GROUPS = 10
# A pattern in a smaller share of the rows hardly affects cross-validation.
_LEAST_SHARE = 0.1
# A row with this many times the median number of copies is no replicate.
_COMMON_ROW_FACTOR = 4
# The responses of this many nearest rows are compared with a row's own.
_COMPARED_NEIGHBORS = 3
# The level of the test that neighbours share their response.
_SIGNIFICANCE = 1e-3
# Chance makes a spacing this many times its mean in one row of a thousand.
_RARE_RATIO = 7
# Chance gives this ratio to one row in seven, and so hardly ever to half of
# the rows at the same rank.
_COMMON_RATIO = 2
# A floor on the mean spacing, which is 0 if all distances are equal.
_LEAST_SPACING = 1e-6


def equal_rows(*parts: Floats | Indices) -> Indices:
    """Group the rows that are equal in all `parts`, each of shape (n, p)."""
    middle = parts[0][:, parts[0].shape[1] // 2]
    # Usually one column already tells all rows apart, which saves hashing.
    if len(np.unique(middle)) == len(middle):
        return np.arange(len(middle))
    keys = [
        hash(b"".join(map(np.ndarray.tobytes, r)))
        for r in zip(*parts, strict=True)
    ]
    return renumbered(np.array(keys))


def can_coincide(numbers: Floats) -> bool:
    """Whether X is so coarse that different samples are equal by chance.

    That is so if at least one pair of equal rows is expected when the columns
    of `numbers`, of shape (n, p), are taken to be independent.
    """
    distinct = np.unique(equal_rows(numbers), return_index=True)[1]
    n = len(distinct)
    expected_pairs = len(numbers) * n / 2
    for column in numbers.T:
        counts = np.unique(column[distinct], return_counts=True)[1]
        # Multiply by the chance that two rows agree in this column.
        expected_pairs *= np.square(counts / n).sum()
        if expected_pairs < 1:
            return False
    return True


def exact_copies(numbers: Floats, y: Floats) -> Indices:
    """Group the rows that are equal in both `numbers` (n, p) and `y` (n, q).

    No rows are grouped if X is so coarse that they may be equal by chance.
    """
    copies = equal_rows(numbers, y)
    sizes = np.bincount(copies)
    if sizes.max() == 1 or can_coincide(numbers):
        return np.arange(len(y))
    # A row that is far more common than others, such as all zeros, comes from
    # different samples.
    is_common = sizes > max(_MOST_SCANS, _COMMON_ROW_FACTOR * np.median(sizes))
    return dissolved(copies, is_common[copies])


def with_shared_responses(
    neighbors: Neighbors, y: Floats, groups: Indices
) -> Indices:
    """Join the rows of equal response, if they share one measurement of it.

    They do if they are neighbours more often than rounding explains, so real
    scans may differ as much as samples do. Adjacent rows are joined first,
    and others only if that is not enough.

    `y` has the shape (n, q). The result is `groups`, with those rows joined.
    """
    values = np.unique(y, axis=0, return_inverse=True)[1].ravel()
    # A value that many rows have, such as 0, is a level that different samples
    # share, so it joins no rows.
    is_level = np.bincount(values)[values] > _LEAST_SHARE * len(y)
    if not _FEWEST_GROUPS < values.max() + 1 < len(y):
        return groups
    runs = np.cumsum(np.diff(values, prepend=-1) != 0)
    for wider in runs, values:
        if not _neighbors_share_responses(neighbors, values, is_level, groups):
            break
        groups = joined(groups, dissolved(wider, is_level))
    return groups


def look_alikes(neighbors: Neighbors, y: Floats | None) -> Indices:
    """Group the rows that are far nearer each other than any further row.

    The sets count only if there are enough of them, or if they are exactly the
    sets of rows with equal `y`, which has the shape (n, q).
    """
    n = len(neighbors)
    alone = np.arange(n)
    count = min(2 * _MOST_SCANS, n - 1)
    if n <= _FEWEST_GROUPS:
        return alone
    # Step 1: stop early if few of the probes have look-alikes.
    probed = [_n_look_alikes(d) for _, d in neighbors.nearest(count)]
    if np.any(probed, axis=0).mean() < _LEAST_SHARE:
        return alone
    # Step 2: find the sets among all rows in each sketch, and join them.
    groups = alone
    for near, distances in neighbors.nearest(count, of_all=True):
        found = _mutual_sets(near, _n_look_alikes(distances))
        if (
            y is not None
            and found.max() > 1
            and np.array_equal(found, equal_rows(y))
        ):
            return found
        n_sets = np.count_nonzero(np.bincount(found) > 1)
        if share_in_groups(found) >= _LEAST_SHARE and n_sets >= _FEWEST_SETS:
            groups = joined(groups, found)
    return groups if groups.max() + 1 >= _FEWEST_GROUPS else alone


def without_classes(groups: Indices, classes: Floats) -> Indices:
    """Dissolve the sets of look-alikes, if they are the classes themselves.

    `classes` has a one-hot row for each curve. A class that was measured on
    one sample, among many samples with several scans, stays a group.
    """
    labels = classes.argmax(axis=1)
    pairs = equal_rows(np.column_stack([groups, labels]))
    sizes = np.bincount(pairs)[pairs]
    # A set is a class if it holds more than half of the rows of that class.
    is_class = (sizes > 1) & (2 * sizes > np.bincount(labels)[labels])
    n_sets = np.count_nonzero(np.bincount(groups) > 1)
    if 2 * len(np.unique(groups[is_class])) <= n_sets:
        return groups
    return dissolved(groups, np.isin(groups, groups[is_class]))


def joined(first: Indices, second: Indices) -> Indices:
    """Group the rows that either grouping links, directly or not."""
    if np.bincount(second).max() == 1:  # The usual case, and faster.
        return renumbered(first)
    # In a bipartite graph, each row links its first group to its second.
    size = first.max() + second.max() + 2
    cells = (first, first.max() + 1 + second)
    links = sparse.coo_array((np.ones(len(first)), cells), shape=(size, size))
    return renumbered(connected_components(links, directed=False)[1][first])


def dissolved(groups: Indices, rows: Mask) -> Indices:
    """Give each row that the mask `rows` marks a group of its own."""
    return renumbered(np.where(rows, -1 - np.arange(len(groups)), groups))


def share_in_groups(groups: Indices) -> float:
    """Return the share of the rows that are not alone."""
    return float(np.mean(np.bincount(groups)[groups] > 1))


def _neighbors_share_responses(
    neighbors: Neighbors, ranks: Indices, is_level: Mask, groups: Indices
) -> bool:
    """Whether near curves have equal responses more often than by rounding.

    If y is merely rounded, a neighbour's response is about as likely to be the
    next lower or the next higher value as the row's own. So a binomial test
    asks whether equal values are more than a third of those three cases.

    Args:
        neighbors: Finds the nearest rows.
        ranks: The rank of each row's response among the distinct ones, (n,).
        is_level: Marks the rows to skip, as their response is common, (n,).
        groups: The groups so far, (n,). Neighbours come from other groups.
    """
    probes = neighbors.probes
    for near, _ in neighbors.nearest(_COMPARED_NEIGHBORS, groups):
        steps = np.abs(ranks[near] - ranks[probes, np.newaxis])
        steps = steps[~is_level[probes]]
        # Test the nearest neighbour alone, and then all of them.
        for part in steps[:, :1], steps:
            # The counts are halved, as two rows are usually each other's
            # neighbours.
            n_equal = np.count_nonzero(part == 0) // 2
            n_adjacent = np.count_nonzero(part == 1) // 2
            # If the curves determine y more finely than it was rounded,
            # neighbours have equal responses without being replicates.
            is_resolved = 2 * n_adjacent > np.count_nonzero(part > 1)
            p_value = (
                bdtrc(n_equal - 1, n_equal + n_adjacent, 1 / 3)
                if n_equal
                else 1
            )
            if (
                n_equal > n_adjacent
                and p_value < _SIGNIFICANCE
                and not is_resolved
            ):
                return True
    return False


def _n_look_alikes(distances: Floats) -> Indices:
    """Return how many of each row's nearest rows form a tight set with it.

    `distances` has the shape (rows, neighbours), nearest first. Among
    independent curves the spacing k log(d_(k+1) / d_(k)) is exponential, with
    one mean for every k. For a row that is one of s scans, it is far larger at
    k = s - 1. The result is that k, or 0 if no spacing stands out.
    """
    floor = TIE * distances[:, -1:] + np.finfo(np.float64).tiny
    ranks = np.arange(1, distances.shape[1])
    steps = np.diff(np.log(np.maximum(distances, floor)), axis=1)
    spacings = ranks * steps
    # Estimate each row's mean spacing without its largest one, and raise it to
    # the median over all rows.
    usual = (spacings.sum(axis=1) - spacings.max(axis=1)) / (len(ranks) - 1)
    usual = np.maximum(usual, max(np.median(usual), _LEAST_SPACING))
    ratios = (spacings / usual[:, np.newaxis])[:, : _MOST_SCANS - 1]
    # A spacing stands out if it is very large, or if it is above its mean at a
    # rank where most rows have a large one.
    is_common = np.median(ratios, axis=0) > _COMMON_RATIO
    is_apart = (ratios > _RARE_RATIO) | (is_common & (ratios > 1))
    widest = (is_apart * steps[:, : _MOST_SCANS - 1]).argmax(axis=1)
    return np.where(is_apart.any(axis=1), widest + 1, 0)


def _mutual_sets(near: Indices, sizes: Indices) -> Indices:
    """Group the rows that agree on their set of look-alikes.

    Row i proposes the set of itself and ``near[i, :sizes[i]]``, where `near`
    has the shape (n, neighbours), nearest first. Rows that propose the same
    set are grouped if they are at least half of its members.
    """
    is_member = np.arange(near.shape[1]) < sizes[:, np.newaxis]
    members = np.column_stack(
        [np.arange(len(near)), np.where(is_member, near, -1)]
    )
    sets = equal_rows(np.sort(members, axis=1))
    return dissolved(sets, np.bincount(sets)[sets] <= sizes / 2)


def batch_samples(
    data: Data,
    rows: Rows,
    y: Floats | None = None,
    *,
    classes: Floats | None = None,
) -> Indices:
    """Return the sample of each row of a batch of new curves.

    The user's groups are the samples, if given. Otherwise rows are joined by
    equal labels, by look-alike curves and, with measured responses `y` of
    shape (n, q), by a shared response. Rows that make up whole `classes`,
    which are one-hot, are not one sample.
    """
    if rows.groups is not None:
        return rows.groups
    named = labelled_samples(rows, y, classes=classes)
    if isinstance(data, Precomputed) or can_coincide(
        numbers := as_numbers(data)
    ):
        return named
    copies = equal_rows(numbers)
    first = np.unique(copies, return_index=True)[1]
    neighbors = Neighbors(among_rows(data, first))
    alike = look_alikes(neighbors, None)
    if classes is not None:
        alike = without_classes(alike, classes[first])
    if y is not None and not np.isnan(y).any():
        alike = with_shared_responses(neighbors, y[first], alike)
    return renumbered(joined(named, alike[copies]))


def labelled_samples(
    rows: Rows, y: Floats | None = None, *, classes: Floats | None = None
) -> Indices:
    """Number the samples: as given, or by the rows' labels.

    A text label names one sample, wherever its rows stand. Numbers and dates
    also recur in joined tables, so they link only adjacent rows. Rows that
    differ in `y` or in their one-hot `classes` are different samples.
    """
    if rows.groups is not None:
        return rows.groups
    codes, labels = rows.labels.to_flat_index().factorize()
    runs = np.cumsum(np.diff(codes, prepend=-1) != 0)
    # If there are few labels, each on many rows, they name kinds of sample,
    # such as sites.
    are_kinds = len(labels) < min(_FEWEST_SETS, len(codes) / _MOST_SCANS)
    is_text = np.array([_has_text(label) for label in rows.labels])
    # Negative codes keep the text labels apart from the runs.
    samples = np.where(is_text & (not are_kinds), -1 - codes, runs)
    is_blank = (codes < 0) | [not str(label).strip() for label in rows.labels]
    samples = dissolved(samples, is_blank)
    if classes is not None:
        return without_classes(split_by(samples, classes), classes)
    return samples if y is None else split_by(samples, y)


def named_scans(labels: pd.Index, response: Response) -> Indices:
    """Group the training rows that share a text label and their response."""
    alone = np.arange(len(labels))
    if labels.is_unique or not any(map(_has_text, labels)):
        return alone
    rows = Rows(None, np.ones(len(labels)), None, labels)
    if response.classes is None:
        groups = labelled_samples(rows, response.values)
    else:
        groups = labelled_samples(rows, classes=response.values)
    codes = labels.to_flat_index().factorize(use_na_sentinel=False)[0]
    groups = dissolved(groups, np.bincount(codes)[codes] > _MOST_SCANS)
    return groups if groups.max() + 1 >= _FEWEST_GROUPS else alone


def _has_text(label: Hashable) -> bool:
    """Whether a row label, or any level of a MultiIndex label, is a string."""
    parts = label if isinstance(label, tuple) else [label]
    return any(isinstance(part, str) for part in parts)


def split_by(groups: Indices, values: Floats | Indices) -> Indices:
    """Split each group into the rows with equal `values`, of shape (n, q).

    A NaN stands for the first value that its group has in that column.
    """
    table = pd.DataFrame(values)
    table = table.fillna(table.groupby(groups).transform("first")).fillna(0)
    keys = np.column_stack([groups, table])
    return renumbered(np.unique(keys, axis=0, return_inverse=True)[1].ravel())


def are_batches(groups: Indices, y: Floats) -> bool:
    """Whether the groups hold several samples each, and not scans of one.

    Scans share one reference value. So they are batches if `y`, of shape
    (n, q), varies within the groups of most of the rows that are not alone.
    """
    first = first_scans(split_by(groups, y))
    is_mixed = np.bincount(groups[first])[groups] > 1
    return bool(2 * is_mixed.mean() > share_in_groups(groups))


def first_scans(samples: Indices) -> Indices:
    """Return the first row of each sample, in ascending order."""
    return np.sort(np.unique(samples, return_index=True)[1])
