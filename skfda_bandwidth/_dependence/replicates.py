"""Find the rows that are scans of one sample, or look as if they were."""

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

# Larger sets of look-alikes are kinds of sample, which new curves share.
_MOST_SCANS = 16
# So are fewer sets: whoever scans twice does so for more samples.
_FEWEST_SETS = 6
# With fewer groups, holding one out would leave too little to learn from.
_FEWEST_GROUPS = 10
# A pattern in fewer of the rows moves no choice.
_LEAST_SHARE = 0.1


def equal_rows(*parts: Floats | Indices) -> Indices:
    """Number the rows, alike where they are equal in all the parts."""
    middle = parts[0][:, parts[0].shape[1] // 2]
    if len(np.unique(middle)) == len(middle):  # The usual case, and faster.
        return np.arange(len(middle))
    keys = [
        hash(b"".join(map(np.ndarray.tobytes, r)))
        for r in zip(*parts, strict=True)
    ]
    return renumbered(np.array(keys))


def can_coincide(numbers: Floats) -> bool:
    """Whether X is so coarse that different samples are equal by chance."""
    distinct = np.unique(equal_rows(numbers), return_index=True)[1]
    n = len(distinct)
    expected_pairs = len(numbers) * n / 2
    for column in numbers.T:
        counts = np.unique(column[distinct], return_counts=True)[1]
        expected_pairs *= np.square(counts / n).sum()
        if expected_pairs < 1:
            return False
    return True


def exact_copies(numbers: Floats, y: Floats) -> Indices:
    """Group the rows whose X and y are both equal."""
    copies = equal_rows(numbers, y)
    sizes = np.bincount(copies)
    if sizes.max() == 1 or can_coincide(numbers):
        return np.arange(len(y))
    # One row that is far more common than others, such as all zeros.
    is_common = sizes > max(_MOST_SCANS, 4 * np.median(sizes))
    return dissolved(copies, is_common[copies])


def with_shared_responses(
    neighbors: Neighbors, y: Floats, groups: Indices
) -> Indices:
    """Join the rows of equal response, if they share one measurement of it.

    They do if they are neighbours more often than rounding explains, so real
    scans may differ as much as samples do. Adjacent rows are joined first,
    and others only if that is not enough.
    """
    values = np.unique(y, axis=0, return_inverse=True)[1].ravel()
    # A value that many rows have, such as 0, is a level and no measurement.
    is_level = np.bincount(values)[values] > _LEAST_SHARE * len(y)
    if not _FEWEST_GROUPS < values.max() + 1 < len(y):
        return groups
    runs = np.cumsum(np.diff(values, prepend=-1) != 0)
    for wider in runs, values:
        if not _neighbors_are_equal(neighbors, values, is_level, groups):
            break
        groups = joined(groups, dissolved(wider, is_level))
    return groups


def look_alikes(neighbors: Neighbors, y: Floats | None) -> Indices:
    """Group the rows that are far nearer each other than any further row.

    A few such sets count only if each has a measured `y` of its own.
    """
    n = len(neighbors)
    alone = np.arange(n)
    count = min(2 * _MOST_SCANS, n - 1)
    if n <= _FEWEST_GROUPS:
        return alone
    probed = [_n_look_alikes(d) for _, d in neighbors.nearest(count)]
    if np.any(probed, axis=0).mean() < _LEAST_SHARE:
        return alone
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
    is_class = (sizes > 1) & (2 * sizes > np.bincount(labels)[labels])
    n_sets = np.count_nonzero(np.bincount(groups) > 1)
    if 2 * len(np.unique(groups[is_class])) <= n_sets:
        return groups
    return dissolved(groups, np.isin(groups, groups[is_class]))


def joined(first: Indices, second: Indices) -> Indices:
    """Group the rows that either grouping links, directly or not."""
    if np.bincount(second).max() == 1:  # The usual case, and faster.
        return renumbered(first)
    size = first.max() + second.max() + 2
    cells = (first, first.max() + 1 + second)
    links = sparse.coo_array((np.ones(len(first)), cells), shape=(size, size))
    return renumbered(connected_components(links, directed=False)[1][first])


def dissolved(groups: Indices, rows: Mask) -> Indices:
    """Give each of these rows a group of its own."""
    return renumbered(np.where(rows, -1 - np.arange(len(groups)), groups))


def share_in_groups(groups: Indices) -> float:
    """Return the share of the rows that are not alone."""
    return float(np.mean(np.bincount(groups)[groups] > 1))


def _neighbors_are_equal(
    neighbors: Neighbors, ranks: Indices, is_level: Mask, groups: Indices
) -> bool:
    """Whether neighbours have a row's response more often than the next ones.

    Mere rounding makes the value itself no likelier than those beside it.
    """
    probes = neighbors.probes
    for near, _ in neighbors.nearest(3, groups):
        steps = np.abs(ranks[near] - ranks[probes, np.newaxis])[
            ~is_level[probes]
        ]
        for part in steps[:, :1], steps:
            # Halved, as two rows usually name each other.
            same, beside = (np.count_nonzero(part == s) // 2 for s in (0, 1))
            # Unless the curves tell y more finely than it was rounded.
            is_resolved = 2 * beside > np.count_nonzero(part > 1)
            chance = bdtrc(same - 1, same + beside, 1 / 3) if same else 1
            if same > beside and chance < 1e-3 and not is_resolved:
                return True
    return False


def _n_look_alikes(distances: Floats) -> Indices:
    """Return how many of its nearest rows stand apart with each row.

    Among independent curves the spacing k log(d_(k+1) / d_(k)) is exponential,
    with one mean for every k. Around s scans it soars at k = s - 1.
    """
    floor = TIE * distances[:, -1:] + np.finfo(np.float64).tiny
    ranks = np.arange(1, distances.shape[1])
    steps = np.diff(np.log(np.maximum(distances, floor)), axis=1)
    spacings = ranks * steps
    # Their mean, from all ranks but the widest: the row's or the table's.
    usual = (spacings.sum(axis=1) - spacings.max(axis=1)) / (len(ranks) - 1)
    usual = np.maximum(usual, max(np.median(usual), 1e-6))
    ratios = (spacings / usual[:, np.newaxis])[:, : _MOST_SCANS - 1]
    # Chance gives a ratio of 7 to one row in a thousand. It gives 2 to one in
    # seven, and so hardly ever to half of them at one rank.
    is_common = np.median(ratios, axis=0) > 2
    is_apart = (ratios > 7) | (is_common & (ratios > 1))
    widest = (is_apart * steps[:, : _MOST_SCANS - 1]).argmax(axis=1)
    return np.asarray(is_apart.any(axis=1) * (widest + 1))


def _mutual_sets(near: Indices, sizes: Indices) -> Indices:
    """Group the rows that name the same set, if most of its members do."""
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
    """Number the samples: as given, or by equal labels and look-alike curves.

    With measured responses `y`, also by a shared response. Rows that make up
    whole `classes`, which are one-hot, are not one sample.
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
    # A few labels on many rows each name kinds of sample, such as sites.
    are_kinds = len(labels) < min(_FEWEST_SETS, len(codes) / _MOST_SCANS)
    is_text = np.array([_has_text(label) for label in rows.labels])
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
