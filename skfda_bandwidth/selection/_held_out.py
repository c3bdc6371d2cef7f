"""The held-out rule: which training rows each row may not see."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._numerics.arrays import Floats, Indices, Mask


@dataclass(frozen=True, eq=False)
class HeldOutRule:
    """Hides from a row its own group, and the rows within `gap` positions.

    Attributes:
        groups: The group of each row, numbered from 0.
        positions: The place of each row in the user's table, ascending.
        gap: How many places on either side are hidden.
        weights: How much each row counts; their mean is 1.
        samples: Numbers the rows, alike for the scans of one sample.
        n_given: The number of rows before copies were merged.
        few_copies: Whether the groups are just a few inferred copies.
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

        def within_gap(at: Indices) -> Indices:
            ends = at - self.gap, at + self.gap + 1
            start, stop = np.searchsorted(np.sort(at), ends)
            return np.asarray(stop - start)

        # Set this far apart, only the rows of one group are within the gap.
        apart = self.groups * (self.positions[-1] + self.gap + 1)
        both = within_gap(self.positions + apart)
        sizes = np.bincount(self.groups)[self.groups]
        return sizes + within_gap(self.positions) - both

    @property
    def most_neighbors(self) -> int:
        """The largest k whose radius exists for every held-out row."""
        return max(len(self) - int(self.n_hidden.max()) - 1, 1)

    @property
    def scans_per_sample(self) -> float:
        """The mean number of rows that share one measured response."""
        return len(self) / (int(self.samples.max()) + 1)

    def mean(self, errors: Floats, rows: Indices | None = None) -> Floats:
        """Return the weighted mean over all rows, or over the given ones."""
        weights = self.weights if rows is None else self.weights[rows]
        return np.tensordot(weights / weights.sum(), errors, 1)

    def hidden(self, rows: Indices) -> Mask:
        """Mark what is hidden, in a block of these rows by all rows."""
        if self.is_leave_one_out:  # Far faster than comparing all pairs.
            mask: Mask = np.zeros((len(rows), len(self)), dtype=np.bool_)
            mask[np.arange(len(rows)), rows] = True
            return mask
        return self.hides(rows[:, np.newaxis], np.arange(len(self)))

    def hides(self, rows: Indices, others: Indices) -> Mask:
        """Mark whether `others` are hidden from `rows`; the two broadcast."""
        mask = self.groups[rows] == self.groups[others]
        if self.gap:
            here = self.positions[rows]
            there = self.positions[others]
            mask |= (there >= here - self.gap) & (there <= here + self.gap)
        return np.asarray(mask)
