"""The held-out rule: leave-one-out among weighted training curves."""

from dataclasses import dataclass

import numpy as np
from skfda._utils._numerics.arrays import Floats, Indices


@dataclass(frozen=True, eq=False)
class HeldOutRule:
    """Leaves each curve out of its own fit.

    Attributes:
        weights: How much each curve counts, of shape (n,). Their mean is 1.
    """

    weights: Floats

    @classmethod
    def leave_one_out(cls, n_rows: int) -> "HeldOutRule":
        """Return the rule of equal weights."""
        return cls(np.ones(n_rows))

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def most_neighbors(self) -> int:
        """The largest k for which a held-out curve has k + 1 others.

        A window of k neighbours needs one more curve to mark its edge.
        """
        return max(len(self) - 2, 1)

    def mean(self, errors: Floats, rows: Indices) -> Floats:
        """Return the weighted mean of `errors`, whose first axis is `rows`."""
        return np.average(errors, axis=0, weights=self.weights[rows])
