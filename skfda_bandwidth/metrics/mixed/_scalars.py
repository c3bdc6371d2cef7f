"""Default distances for the covariates that are not curves."""

import numpy as np
import pandas as pd
from typing_extensions import Self

from ..._numerics.arrays import Floats
from ..._typing import DataLike
from ..._validation import check_memory
from .._base import Semimetric


class NumberDistance(Semimetric):
    """The absolute difference."""

    is_euclidean = True

    def embed(self, X: DataLike) -> Floats:
        return np.asarray(X, dtype=np.float64).reshape(-1, 1)

    def compare(self, a: Floats, b: Floats) -> Floats:
        gaps = a - b.T
        return np.abs(gaps, out=gaps)


class CategoryDistance(Semimetric):
    """0 or 1, or the difference of ranks; an unseen level differs from all."""

    is_euclidean = True

    uses_response = False

    def fit(self, X: DataLike, y: DataLike | None = None) -> Self:
        column = pd.Categorical(X)
        self.ordered_ = bool(column.ordered)
        self.levels_ = list(column.categories)
        return self

    def embed(self, X: DataLike) -> Floats:
        """Return the position of each level, or -1 for an unseen one."""
        values = np.asarray(X, dtype=object)
        position = {level: i for i, level in enumerate(self.levels_)}
        codes = [position.get(value, -1) for value in values]
        return np.array(codes, dtype=np.float64).reshape(-1, 1)

    def compare(self, a: Floats, b: Floats) -> Floats:
        if not self.ordered_:
            return np.asarray(a != b.T, dtype=np.float64)
        farthest = max(len(self.levels_) - 1, 1)
        return np.where((a < 0) != (b.T < 0), farthest, np.abs(a - b.T))

    def coordinates(self, codes: Floats) -> Floats:
        size = len(self.levels_)
        if self.ordered_:
            return np.where(codes < 0, (size - 1) / 2, codes)
        check_memory(
            len(codes) * size, f"Encoding {size} categories", "Merge some"
        )
        return np.asarray((codes == np.arange(size)) / 2**0.5)
