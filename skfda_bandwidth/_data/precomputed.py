"""Read a matrix of distances."""

from dataclasses import dataclass

from .._numerics.arrays import Floats
from .._typing import DataLike, Precomputed
from ..selection._distances import read_distances
from .form import InputForm, check_width


@dataclass(frozen=True, eq=False)
class MatrixForm(InputForm):
    """Distances to the training curves."""

    n_features: int

    def conform(self, X: DataLike, owner: str) -> Floats:
        """Return checked distances, with a column for each training curve."""
        matrix = read_distances(self._matched(X), "X", square=False)
        check_width(matrix.shape[1], self.n_features, owner)
        return matrix.view(Precomputed)
