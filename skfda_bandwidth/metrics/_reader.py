"""Let the metrics take curves in every form that the estimators do."""

from .._data.alignment import align_pair, regular_curves
from .._fdata.curves import Curves
from .._typing import DataLike
from ._base import CurveReader


class AnyFormReader(CurveReader):
    """Also reads tables, series, irregular curves, and two different grids."""

    def one(self, X: DataLike) -> Curves:
        return regular_curves(X)

    def pair(self, X: DataLike, Y: DataLike) -> tuple[Curves, Curves]:
        return align_pair(X, Y)
