"""The held-out rule: which training rows each row may not see."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from .._typing import Floats, Indices

N_FOLDS = 5


@dataclass(frozen=True, eq=False)
class HeldOutRule:
    """Whatever scores a training row asks this what to hide from it.

    A row sees neither its own group nor the rows within `gap` positions.

    Attributes:
        groups: The group of each row, numbered from 0.
        positions: The place of each row in the user's table, ascending.
        gap: How many places on either side are hidden.
        weights: How much each row counts; their mean is 1.
        samples: Like `groups`, but a group whose responses differ is a batch
            of samples rather than the scans of one.
        n_given: The number of rows before copies were merged.
        is_incidental: Whether the groups are just a few inferred copies.
    """

    groups: Indices
    positions: Indices
    gap: int
    weights: Floats
    samples: Indices
    n_given: int
    is_incidental: bool = False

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
        sizes = np.bincount(self.groups)[self.groups]
        if self.gap == 0:
            return sizes
        # On this line the groups lie too far apart to be within the gap.
        line = self.positions + self.groups * (
            self.positions[-1] + 2 * self.gap + 1
        )
        near, mates = (
            np.diff(_within(np.sort(at), at, self.gap), axis=0)[0]
            for at in (self.positions, line)
        )
        return np.asarray(sizes + near - mates)

    @property
    def most_neighbors(self) -> int:
        """The largest k whose radius exists for every held-out row."""
        return max(len(self) - int(self.n_hidden.max()) - 1, 1)

    @property
    def scans_per_sample(self) -> float:
        """The mean number of rows that share one measured response."""
        return len(self) / (int(self.samples.max()) + 1)

    @property
    def group_shares(self) -> Floats:
        """Weights that sum to 1, and count a group as one row."""
        shares = self.weights / np.bincount(self.groups)[self.groups]
        return np.asarray(shares / shares.sum())

    @property
    def n_independent(self) -> float:
        """How many independent rows of equal weight the data are worth."""
        size = 1 / np.square(np.bincount(self.groups, self.group_shares)).sum()
        # Dependence fades within the gap, so half of it is lost on average.
        return float(
            min(size, (np.ptp(self.positions) + 1) / (1 + self.gap / 2))
        )

    def mean(self, errors: Floats, rows: Indices | None = None) -> Floats:
        """Return the weighted mean over all rows, or over the given ones."""
        weights = self.weights if rows is None else self.weights[rows]
        return np.tensordot(weights / weights.sum(), errors, 1)

    def sample_means(self, points: Floats) -> Floats:
        """Return the weighted mean of each sample's rows."""
        shares = (
            self.weights
            / np.bincount(self.samples, self.weights)[self.samples]
        )
        means = sparse.csr_array(
            (shares, (self.samples, np.arange(len(self))))
        )
        return np.asarray(points[0] + means @ (points - points[0]))

    def hidden(self, rows: Indices) -> tuple[Indices, Indices]:
        """Return the cells to hide in a block of these rows by all rows."""
        if self.is_leave_one_out:
            return np.arange(len(rows)), rows
        order, ordered = self._by_group
        i, j = _cells(_within(ordered, self.groups[rows], 0))
        k, near = _cells(
            _within(self.positions, self.positions[rows], self.gap)
        )
        return np.append(i, k), np.append(order[j], near)

    def hidden_sums(self, values: Floats) -> Floats:
        """Return for each row the weighted sum over those hidden from it."""
        cells = self.hidden(np.arange(len(self)))
        hiding = sparse.csr_array((np.ones(len(cells[0])), cells)).sign()
        return np.asarray(hiding @ (values * self.weights[:, np.newaxis]))

    def hidden_sets(self, rows: Indices) -> Iterator[tuple[Indices, Indices]]:
        """Yield places in `rows`, and the rows hidden from them.

        Each pair of matrices has a line for each set of hidden rows.
        """
        if self.is_leave_one_out:
            yield np.arange(len(rows))[:, np.newaxis], rows[:, np.newaxis]
            return
        keys = pd.Series(rows if self.gap else self.groups[rows])
        sets = list(keys.groupby(keys).indices.values())
        owners, hidden = self.hidden(rows[[places[0] for places in sets]])
        owners, hidden = np.divmod(
            np.unique(owners * len(self) + hidden), len(self)
        )
        by_shape: dict[tuple[int, int], list[tuple[Indices, Indices]]] = {}
        for pair in zip(
            sets,
            np.split(hidden, np.bincount(owners).cumsum()[:-1]),
            strict=True,
        ):
            by_shape.setdefault((len(pair[0]), len(pair[1])), []).append(pair)
        for pairs in by_shape.values():
            yield (
                np.array([p for p, _ in pairs]),
                np.array([h for _, h in pairs]),
            )

    def subset(self, rows: Indices) -> "HeldOutRule":
        """Return the rule among some rows, given in ascending order."""
        part = replace(
            self,
            groups=renumbered(self.groups[rows]),
            positions=self.positions[rows],
            weights=self.weights[rows] / self.weights[rows].mean(),
            samples=renumbered(self.samples[rows]),
        )
        # A fold of very few groups may leave nothing to hold out.
        return part if part.n_hidden.max() < len(part) else part.row_by_row()

    def row_by_row(self) -> "HeldOutRule":
        """Return leave-one-out, with the same weights."""
        plain = HeldOutRule.leave_one_out(len(self))
        return replace(plain, weights=self.weights, n_given=self.n_given)

    def as_published(self) -> "HeldOutRule":
        """Return the rule of a method that must give its source's figures.

        Those left out one row at a time, although Tecator has a few copies.
        """
        return self.row_by_row() if self.is_incidental else self

    def clusters(self) -> Indices:
        """Number the rows, alike where their errors may be dependent.

        With a gap, groups are joined by the stretch in which they begin.
        """
        if self.gap == 0:
            return self.groups
        starts = self.positions[np.unique(self.groups, return_index=True)[1]]
        return renumbered((starts // (2 * self.gap + 1))[self.groups])

    def apart_from(self, rows: Indices) -> Indices:
        """Return the rows that are hidden from none of these."""
        start, stop = _within(self.positions[rows], self.positions, self.gap)
        is_mate = np.isin(self.groups, self.groups[rows])
        return np.flatnonzero((start == stop) & ~is_mate)

    def folds(
        self, order: Indices, n_folds: int = N_FOLDS
    ) -> list[tuple[Indices, Indices]]:
        """Deal shuffled rows into training and test rows that share nothing.

        With a gap the folds are stretches of the table, whatever the order.
        """
        if self.gap:
            ranks = renumbered(self.groups)
            fold = ranks * n_folds // (ranks.max() + 1)
        else:
            fold = renumbered(self.groups[order])[np.argsort(order)] % n_folds
        tests = [np.flatnonzero(fold == number) for number in np.unique(fold)]
        return [(self.apart_from(test), test) for test in tests]

    @cached_property
    def _by_group(self) -> tuple[Indices, Indices]:
        order = np.argsort(self.groups)
        return order, self.groups[order]


def renumbered(codes: Indices) -> Indices:
    """Number the codes from 0, in the order in which they first occur."""
    return np.asarray(pd.factorize(codes)[0], dtype=np.intp)


def _within(ordered: Indices, centers: Indices, reach: int) -> Indices:
    """Return where the values within reach of each center start and stop."""
    return np.searchsorted(ordered, [centers - reach, centers + reach + 1])


def _cells(ranges: Indices) -> tuple[Indices, Indices]:
    """Return the number of each range beside each index within it."""
    sizes = ranges[1] - ranges[0]
    owners = np.repeat(np.arange(len(sizes)), sizes)
    return owners, np.arange(len(owners)) + (ranges[1] - sizes.cumsum())[
        owners
    ]
