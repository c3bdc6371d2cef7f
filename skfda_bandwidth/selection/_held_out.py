"""The held-out rule, which generalises leave-one-out to dependent rows.

To estimate an error, each training row is predicted from the other rows. Rows
that depend on it would make that estimate too small, so the rule hides them as
well: the rows of its group (such as repeated scans of one physical sample),
and the rows within `gap` positions of it in the table. See "Dependent rows" in
docs/methods.md.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._numerics.arrays import Floats, Indices, Mask


@dataclass(frozen=True, eq=False)
class HeldOutRule:
    """Hides from a row its own group, and the rows within `gap` positions.

    Each array has shape (n,), for the n training rows.

    Attributes:
        groups: The group of each row, numbered from 0.
        positions: The place of each row in the user's table, ascending.
        gap: How many places on either side are hidden.
        weights: How much each row counts; their mean is 1.
        samples: The sample of each row, numbered from 0. A sample is a
            specimen with one measured response, and its rows are its scans.
        n_given: The number of rows before exact copies were merged.
        few_copies: Whether the user gave no groups, and the inferred ones
            join only a few exact copies.
    """

    groups: Indices
    positions: Indices
    gap: int
    weights: Floats
    samples: Indices
    n_given: int
    few_copies: bool = False

    @classmethod
    def leave_one_out(cls, n_rows: int) -> "HeldOutRule":
        """Return the rule that hides each row from itself alone."""
        rows = np.arange(n_rows)
        return cls(rows, rows, 0, np.ones(n_rows), rows, n_rows)

    def __len__(self) -> int:
        return len(self.groups)

    @cached_property
    def is_leave_one_out(self) -> bool:
        """Whether each row is hidden from itself alone."""
        return self.gap == 0 and int(self.groups.max()) + 1 == len(self)

    @cached_property
    def n_hidden(self) -> Indices:
        """How many rows are hidden from each row, itself included."""

        def count_within_gap(positions: Indices) -> Indices:
            ends = positions - self.gap, positions + self.gap + 1
            start, stop = np.searchsorted(np.sort(positions), ends)
            counts: Indices = stop - start
            return counts

        # Count the rows in the group and those within the gap, and subtract
        # those that are both. To count the last, move the groups so far apart
        # that only rows of one group are within the gap of each other.
        offsets = self.groups * (self.positions[-1] + self.gap + 1)
        both = count_within_gap(self.positions + offsets)
        group_sizes = np.bincount(self.groups)[self.groups]
        return group_sizes + count_within_gap(self.positions) - both

    @property
    def most_neighbors(self) -> int:
        """The largest k for which every row has k + 1 rows not hidden.

        A window of k neighbours needs one more row to mark its edge.
        """
        return max(len(self) - int(self.n_hidden.max()) - 1, 1)

    @property
    def scans_per_sample(self) -> float:
        """The mean number of rows that share one measured response."""
        return len(self) / (int(self.samples.max()) + 1)

    def mean(self, errors: Floats, rows: Indices | None = None) -> Floats:
        """Return the weighted mean of `errors` over their first axis.

        That axis runs over `rows`, or by default over all rows.
        """
        weights = self.weights if rows is None else self.weights[rows]
        return np.tensordot(weights / weights.sum(), errors, 1)

    def hidden(self, rows: Indices) -> Mask:
        """Return a (len(rows), n) mask of what is hidden from `rows`."""
        if self.is_leave_one_out:  # Far faster than comparing all pairs.
            mask: Mask = np.zeros((len(rows), len(self)), dtype=np.bool_)
            mask[np.arange(len(rows)), rows] = True
            return mask
        return self.hides(rows[:, np.newaxis], np.arange(len(self)))

    def hides(self, rows: Indices, others: Indices) -> Mask:
        """Mark whether `others` are hidden from `rows`; the two broadcast."""
        mask: Mask = self.groups[rows] == self.groups[others]
        if self.gap:
            here = self.positions[rows]
            there = self.positions[others]
            mask |= (there >= here - self.gap) & (there <= here + self.gap)
        return mask
