"""Let the metrics take curves in every form that the estimators do."""

from collections.abc import Sequence

from .._data.alignment import align_pair, regular_curves
from .._data.form import InputForm
from .._data.inputs import read_training
from .._data.tables import holds_covariates
from .._fdata.curves import Curves
from .._typing import Data, DataLike, MetricLike
from ._base import CurveReader
from ._foreign import as_semimetric, is_precomputed


class AnyFormReader(CurveReader):
    """Also reads tables, series, irregular curves, and two different grids."""

    def one(self, X: DataLike) -> Curves:
        return regular_curves(X)

    def pair(self, X: DataLike, Y: DataLike) -> tuple[Curves, Curves]:
        return align_pair(X, Y)


def read_for(
    metrics: Sequence[MetricLike | None], X: DataLike
) -> tuple[Data, InputForm]:
    """Read a training X as these metrics need it; None is any default."""
    given = [as_semimetric(m) for m in metrics if m is not None]
    has_default = len(given) < len(metrics)
    return read_training(
        X,
        precomputed=any(map(is_precomputed, metrics)),
        as_series=any(m.takes_any_length for m in given),
        by_column=any(m.takes_covariates for m in given)
        or (has_default and holds_covariates(X)),
        keeps=True,
    )
