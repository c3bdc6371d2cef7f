"""Columns of numbers and categories, as the matrix of a linear model."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from .._numerics.arrays import Floats
from .._numerics.components import is_only_rounding
from .tables import to_floats

_TINY = 1e-300
# Single precision, as in many files, leaves this much of an exact relation.
_ROUNDING = 1e-5


@dataclass(frozen=True, eq=False)
class Design:
    """Codes each category against the first of its column, the baseline.

    Attributes:
        shares: By column: None for numbers, or each category's share.
    """

    shares: dict[Hashable, pd.Series | None]

    @classmethod
    def of(cls, frame: pd.DataFrame, columns: Sequence[Hashable]) -> "Design":
        """Learn the categories of a checked frame."""
        shares: dict[Hashable, pd.Series | None] = dict.fromkeys(columns)
        for label in columns:
            if isinstance(frame[label].dtype, pd.CategoricalDtype):
                found = frame[label].value_counts(normalize=True, sort=False)
                shares[label] = found[found > 0]
        return cls(shares)

    @property
    def names(self) -> list[Hashable]:
        """The name of each column of the matrix."""
        names: list[Hashable] = []
        for label, shares in self.shares.items():
            if shares is None:
                names.append(label)
            else:
                baseline, *others = shares.index
                names += [
                    f"{label}: {level} vs {baseline}" for level in others
                ]
        return names

    def matrix(self, frame: pd.DataFrame) -> Floats:
        """Code a checked frame; a new category is the mean of the others."""
        parts = [np.empty((len(frame), 0))]
        for label, shares in self.shares.items():
            if shares is None:
                parts.append(to_floats(frame[label]))
                continue
            levels = pd.Index(list(shares.index), dtype=object)
            codes = levels.get_indexer(frame[label].astype(object))
            rows = np.vstack([np.eye(len(shares)), shares])
            parts.append(rows[codes, 1:])
        return np.column_stack(parts)

    def redundant(self, frame: pd.DataFrame) -> list[Hashable]:
        """Name the columns that a constant and the earlier ones determine."""
        lone = [
            k for k, s in self.shares.items() if s is not None and len(s) < 2
        ]
        matrix = self.matrix(frame)
        each = np.arange(matrix.shape[1])
        matrix = (matrix - matrix[0]) * ~is_only_rounding(
            np.copy, matrix, each
        )
        matrix -= matrix.mean(axis=0)
        matrix /= np.abs(matrix).max(axis=0).clip(_TINY)
        own = np.zeros(matrix.shape[1])
        own[: len(matrix)] = np.abs(np.linalg.qr(matrix).R.diagonal())
        return lone + [self.names[j] for j in np.flatnonzero(own < _ROUNDING)]
