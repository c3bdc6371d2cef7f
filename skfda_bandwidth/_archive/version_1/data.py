"""How version 1 stored the objects of Python, pandas and scikit-fda."""

import datetime
import uuid
from collections.abc import Hashable
from typing import TypeAlias

import numpy as np
import pandas as pd
from scipy.interpolate import BSpline
from skfda import FData, FDataBasis, FDataGrid
from skfda.misc import kernels as skfda_kernels
from skfda.misc import metrics
from skfda.representation import basis, extrapolation
from skfda.representation.interpolation import SplineInterpolation
from sklearn.frozen import FrozenEstimator

from ... import kernels
from ..graph import Array, Fields, Readers

_Values: TypeAlias = Array | FData | pd.Categorical | list[object]


def _labels(items: list[object], shape: list[int]) -> Array:
    return np.fromiter(items, object, len(items)).reshape(shape)


def _without_arrow(dtype: str | None) -> str | None:
    """Leave Arrow's types to be inferred, so that loading needs no PyArrow."""
    return None if dtype is None or "[pyarrow]" in dtype else dtype


def _index(values: _Values, dtype: str | None, name: Hashable) -> pd.Index:
    own = _without_arrow(dtype) or getattr(values, "dtype", None)
    return pd.Index(values, own, name=name, tupleize_cols=False)


def _series(
    values: _Values, dtype: str | None, name: Hashable, index: pd.Index
) -> pd.Series:
    is_text = isinstance(values, np.ndarray) and values.dtype == object
    return pd.Series(
        values, index, object if is_text else _without_arrow(dtype), name
    )


def _table(labels: pd.Index, columns: list[pd.Series]) -> pd.DataFrame:
    return pd.DataFrame(dict(enumerate(columns))).set_axis(labels, axis=1)


def _timestamp(text: str, zone: str | None) -> pd.Timestamp:
    return pd.Timestamp(text).tz_convert(zone) if zone else pd.Timestamp(text)


def _generator(
    state: tuple[str, Array, int, int, float],
) -> np.random.RandomState:
    generator = np.random.RandomState()
    generator.set_state(state)  # type: ignore[arg-type]
    return generator


DATA_READERS: Readers = {
    "tuple": lambda items: tuple(items),
    "range": lambda start, stop, step: range(start, stop, step),
    "mapping": lambda keys, values: dict(zip(keys, values, strict=True)),
    "labels": _labels,
    "date": lambda text: datetime.date.fromisoformat(text),
    "datetime": lambda text: datetime.datetime.fromisoformat(text),
    "time of day": lambda text: datetime.time.fromisoformat(text),
    "duration": lambda text: pd.Timedelta(text),
    "bytes": lambda text: bytes.fromhex(text),
    "UUID": uuid.UUID,
    "timestamp": _timestamp,
    "period": pd.Period,
    "interval": pd.Interval,
    "categories": pd.Categorical.from_codes,
    "index": _index,
    "index of times": _index,
    "index of durations": _index,
    "index of periods": _index,
    "index of intervals": _index,
    "index of categories": _index,
    "index of positions": pd.RangeIndex,
    "index with levels": pd.MultiIndex,
    "series": _series,
    "table": _table,
    "random state": _generator,
    "splines": BSpline,
    "FrozenEstimator": FrozenEstimator,
    "FDataGrid": FDataGrid,
    "FDataBasis": FDataBasis,
    "SplineInterpolation": SplineInterpolation,
    "BoundaryExtrapolation": extrapolation.BoundaryExtrapolation,
    "ExceptionExtrapolation": extrapolation.ExceptionExtrapolation,
    "PeriodicExtrapolation": extrapolation.PeriodicExtrapolation,
    "FillExtrapolation": extrapolation.FillExtrapolation,
    "BSplineBasis": basis.BSplineBasis,
    "FourierBasis": basis.FourierBasis,
    "MonomialBasis": basis.MonomialBasis,
    "ConstantBasis": basis.ConstantBasis,
    "CustomBasis": basis.CustomBasis,
    "TensorBasis": basis.TensorBasis,
    "VectorValuedBasis": basis.VectorValuedBasis,
    "FiniteElementBasis": basis.FiniteElementBasis,
    "LpDistance": metrics.LpDistance,
    # Imported only to load one, as that changes scikit-fda's dispatch.
    "AngularDistance": lambda: metrics.angular_distance,
    "FisherRaoDistance": lambda: metrics.fisher_rao_distance,
}

CONSTANTS: Fields = {
    "missing": pd.NA,
    "missing time": pd.NaT,
    "precomputed": metrics.PRECOMPUTED,
    "cosine": skfda_kernels.cosine,
    "epanechnikov": skfda_kernels.epanechnikov,
    "normal": skfda_kernels.normal,
    "quartic": skfda_kernels.quartic,
    "tri_weight": skfda_kernels.tri_weight,
    "uniform": skfda_kernels.uniform,
    "exponential": kernels.exponential,
    "matern": kernels.matern,
    "triangular": kernels.triangular,
}
