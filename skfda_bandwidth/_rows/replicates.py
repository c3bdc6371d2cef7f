"""Find the rows that are scans of one sample."""

from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.special import bdtrc

from .._data.responses import Response
from .._numerics.arrays import TIE, Floats, Indices, Mask
from ..selection._held_out import HeldOutRule
from ..selection._splits import renumbered
from .survey import Survey

# Larger sets of look-alikes are kinds of sample, which new curves share.
_MOST_SCANS = 16
# With fewer groups, holding one out would leave too little to learn from.
_FEWEST_GROUPS = 10
# Chance gives a gap this many times the usual one to a row in a thousand.
_ISOLATION = 7
# And one this wide to one row in seven, so hardly ever to half of them.
_COMMON_ISOLATION = 2
# Fewer twins than this move no choice, and natural clusters give as many.
_LEAST_SHARE = 0.1
_FEWEST_SETS = 3
# A response with fewer values, or a value this common, is a level.
_FEWEST_VALUES = 15
_COMMON_VALUE = 0.1
_NEIGHBORS = 3
# Evidence is an excess of this factor, at this level of significance.
_EXCESS = 2
_SIGNIFICANCE = 1e-3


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


def look_alikes(survey: Survey, response: Response) -> Indices:
    """Group the rows that are far nearer each other than any further row.

    Among independent curves, k log(d_(k+1) / d_(k)) is exponential with the
    same mean for every k. Around s scans of a sample it soars at k = s - 1.
    """
    n = survey.n_rows
    alone, rule = np.arange(n), HeldOutRule.leave_one_out(n)
    if n <= _FEWEST_GROUPS:
        return alone
    count = min(2 * _MOST_SCANS, n - 1)
    probed = [_n_mates(d) for _, d in survey.nearest(rule, count)]
    if np.any(probed, axis=0).mean() < _LEAST_SHARE:
        return alone
    groups = alone
    for near, distances in survey.nearest(rule, count, of_all=True):
        found = _cliques(near, _n_mates(distances))
        if response.classes is not None:  # A tight class is no sample.
            class_sizes = response.values @ response.values.sum(axis=0)
            found = dissolved(
                found, 2 * np.bincount(found)[found] > class_sizes
            )
        else:  # Where scans share their response, other look-alikes are none.
            alike = equal_rows(found[:, np.newaxis], response.values)
            if 2 * share_in_groups(alike) > share_in_groups(found):
                found = alike
        n_sets = np.count_nonzero(np.bincount(found) > 1)
        if n_sets >= _FEWEST_SETS and share_in_groups(found) >= _LEAST_SHARE:
            groups = joined(groups, found)
    return groups if groups.max() + 1 >= _FEWEST_GROUPS else alone


def with_shared_responses(
    survey: Survey, y: Floats, groups: Indices
) -> Indices:
    """Widen the groups while rows of equal response are still neighbours.

    Real scans may differ as much as samples do, but share one measurement.
    Adjacent rows are joined first, and others only if that is not enough.
    """
    values = np.unique(y, axis=0, return_inverse=True)[1].ravel()
    is_rare = np.bincount(values)[values] <= _COMMON_VALUE * len(y)
    if not _FEWEST_VALUES <= values.max() + 1 < len(y):
        return groups
    runs = np.cumsum(np.diff(values, prepend=-1) != 0)
    for wider in runs, values:
        if not _shares_responses(survey, values, is_rare, groups):
            break
        groups = joined(groups, dissolved(wider, ~is_rare))
    return groups


def joined(first: Indices, second: Indices) -> Indices:
    """Group the rows that either grouping links, directly or not."""
    size = first.max() + second.max() + 2
    cells = (first, first.max() + 1 + second)
    links = sparse.coo_array((np.ones(len(first)), cells), shape=(size, size))
    return renumbered(connected_components(links, directed=False)[1][first])


def _n_mates(distances: Floats) -> Indices:
    """Return how many of its nearest rows stand apart with each row."""
    floor = TIE * distances[:, -1:] + np.finfo(np.float64).tiny
    ranks = np.arange(1, distances.shape[1])
    gaps = ranks * np.diff(np.log(np.maximum(distances, floor)), axis=1)
    # The usual gap, from all ranks but the widest: the row's or the table's.
    usual = (gaps.sum(axis=1) - gaps.max(axis=1)) / (len(ranks) - 1)
    usual = np.maximum(usual, max(np.median(usual), TIE))
    is_apart = gaps[:, : _MOST_SCANS - 1] > _ISOLATION * usual[:, np.newaxis]
    # The largest ratio of distances, so that a cluster around it cannot win.
    ratios = is_apart * (gaps / ranks)[:, : _MOST_SCANS - 1]
    n_mates = np.where(is_apart.any(axis=1), ratios.argmax(axis=1) + 1, 0)
    # Where most rows have it at one rank, a narrower gap is evidence enough.
    typical = np.median(gaps / usual[:, np.newaxis], axis=0)[: _MOST_SCANS - 1]
    is_common = typical > _COMMON_ISOLATION
    common = (typical / ranks[: len(typical)] * is_common).argmax() + 1
    reach = distances[:, common - 1]
    is_like_most = is_common.any() & (reach <= 2 * np.median(reach))
    return np.asarray(np.maximum(n_mates, common * is_like_most))


def _cliques(near: Indices, n_mates: Indices) -> Indices:
    """Group the rows that all name the same set of mates."""
    is_mate = np.arange(near.shape[1]) < n_mates[:, np.newaxis]
    members = np.column_stack(
        [np.arange(len(near)), np.where(is_mate, near, -1)]
    )
    sets = equal_rows(np.sort(members, axis=1))
    return dissolved(sets, np.bincount(sets)[sets] <= n_mates / 2)


def _shares_responses(
    survey: Survey, values: Indices, is_rare: Mask, groups: Indices
) -> bool:
    """Whether neighbours have a row's response more often than the next ones.

    Mere rounding makes the value itself no likelier than those beside it.
    """
    rule = replace(HeldOutRule.leave_one_out(len(groups)), groups=groups)
    asked = is_rare[survey.probes]
    for near, _ in survey.nearest(rule, _NEIGHBORS):
        steps = np.abs(values[near] - values[survey.probes, np.newaxis])[asked]
        for part in steps[:, :1], steps:
            # Halved, as two rows usually name each other.
            same, beside = (np.count_nonzero(part == s) // 2 for s in (0, 1))
            # Unless the curves tell y more finely than it was rounded.
            is_resolved = 2 * beside > np.count_nonzero(part > 1)
            chance = bdtrc(same - 1, same + beside, 1 / 3) if same else 1
            if (
                2 * same > _EXCESS * beside
                and chance < _SIGNIFICANCE
                and not is_resolved
            ):
                return True
    return False


def dissolved(groups: Indices, rows: Mask) -> Indices:
    """Give each of these rows a group of its own."""
    return renumbered(np.where(rows, -1 - np.arange(len(groups)), groups))


def share_in_groups(groups: Indices) -> float:
    """Return the share of the rows that are not alone."""
    return float(np.mean(np.bincount(groups)[groups] > 1))
