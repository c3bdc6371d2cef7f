"""Leave-one-out among weighted training samples."""

from dataclasses import dataclass

import numpy as np
from skfda._utils._numerics.arrays import Floats, Indices


@dataclass(frozen=True, eq=False)
class HeldOutRule:
    """Hides each sample from itself. The mean of the `weights` is 1."""

    weights: Floats

    @classmethod
    def leave_one_out(cls, n_rows: int) -> "HeldOutRule":
        """Return the rule of equal weights."""
        return cls(np.ones(n_rows))

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def most_neighbors(self) -> int:
        """The largest k whose radius exists for a held-out sample."""
        return max(len(self) - 2, 1)

    def mean(self, errors: Floats, rows: Indices) -> Floats:
        """Return the weighted mean of the errors of these samples."""
        return np.average(errors, axis=0, weights=self.weights[rows])
