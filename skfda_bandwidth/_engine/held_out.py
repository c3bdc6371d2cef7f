"""The held-out rule: which training rows each row may not see."""

from dataclasses import dataclass

import numpy as np

from .._typing import Indices

N_FOLDS = 5


@dataclass(frozen=True, eq=False)
class HeldOutRule:
    """Whatever scores a training row asks this what to hide from it."""

    n_rows: int

    def __len__(self) -> int:
        return self.n_rows

    @property
    def most_neighbors(self) -> int:
        """The largest k whose radius exists for every held-out row."""
        return max(len(self) - 2, 1)

    def hidden(self, rows: Indices) -> tuple[Indices, Indices]:
        """Return the cells to hide in a block of these rows by all rows."""
        return np.arange(len(rows)), rows

    def visible_to(self, row: int) -> Indices:
        """Return the rows that may predict `row`."""
        hidden = self.hidden(np.array([row]))[1]
        return np.delete(np.arange(len(self)), hidden)

    def subset(self, rows: Indices) -> "HeldOutRule":
        """Return the rule among some of the rows."""
        return HeldOutRule(len(rows))

    def folds(self, order: Indices) -> list[tuple[Indices, Indices]]:
        """Deal shuffled rows into ascending training and test rows."""
        tests = [np.sort(order[i::N_FOLDS]) for i in range(N_FOLDS)]
        return [(np.setdiff1d(order, t), t) for t in tests if len(t)]
