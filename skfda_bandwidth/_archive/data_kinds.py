"""How the objects of Python, pandas and scikit-fda are stored."""

import datetime
import uuid
from collections.abc import Callable, Hashable, Iterable
from typing import TypeAlias

import numpy as np
import pandas as pd
from scipy.interpolate import BSpline
from skfda import FData, FDataBasis, FDataGrid
from skfda.misc import kernels, metrics
from skfda.representation import basis, extrapolation
from skfda.representation.interpolation import SplineInterpolation
from sklearn.frozen import FrozenEstimator

from .graph import Array, Fields, Kind

_Values: TypeAlias = Array | FData | pd.Categorical | list[object]
_NAMES = (
    "dataset_name argument_names coordinate_names sample_names extrapolation"
)


def _items(values: Iterable[object]) -> Fields:
    return {"items": list(values)}


def _label_array(items: list[object], shape: list[int]) -> Array:
    return np.fromiter(items, object, len(items)).reshape(shape)


def _column(column: pd.Series | pd.Index) -> Fields:
    """Return the values, their name and, if they are listed, their type."""
    if isinstance(column.array, FData | pd.Categorical):
        values, dtype = column.array, None
    elif isinstance(column.dtype, np.dtype):
        values, dtype = column.to_numpy(), None
    elif isinstance(column.dtype, pd.DatetimeTZDtype):
        zone = _zone(column.dtype.tz)
        values, dtype = (
            list(column),
            f"datetime64[{column.dtype.unit}, {zone}]",
        )
    else:
        values, dtype = list(column), str(column.dtype)
    return {"values": values, "dtype": dtype, "name": column.name}


def _index(values: _Values, dtype: str | None, name: Hashable) -> pd.Index:
    return pd.Index(
        values,
        dtype or getattr(values, "dtype", None),
        name=name,
        tupleize_cols=False,
    )


def _series(
    values: _Values, dtype: str | None, name: Hashable, index: pd.Index
) -> pd.Series:
    is_text = isinstance(values, np.ndarray) and values.dtype == object
    return pd.Series(values, index, object if is_text else dtype, name)


def _table(labels: pd.Index, columns: list[pd.Series]) -> pd.DataFrame:
    return pd.DataFrame(dict(enumerate(columns))).set_axis(labels, axis=1)


def _zone(zone: datetime.tzinfo) -> str:
    """Return its name or its offset; lacking both, UTC keeps the instants."""
    name = getattr(zone, "key", getattr(zone, "zone", None))
    return str(
        name or datetime.timezone(zone.utcoffset(None) or datetime.timedelta())
    )


def _time(time: pd.Timestamp) -> Fields:
    return {"text": time.isoformat(), "zone": time.tz and _zone(time.tz)}


def _timestamp(text: str, zone: str | None) -> pd.Timestamp:
    return pd.Timestamp(text).tz_convert(zone) if zone else pd.Timestamp(text)


def _as_text(name: str, cls: type, parse: Callable[[str], object]) -> Kind:
    return Kind(
        name, cls, lambda x: {"text": x.isoformat()}, lambda text: parse(text)
    )


def _generator(
    state: tuple[str, Array, int, int, float],
) -> np.random.RandomState:
    generator = np.random.RandomState()
    generator.set_state(state)  # type: ignore[arg-type]
    return generator


def _named(cls: type, fields: str) -> Kind:
    return Kind(cls.__name__, cls, fields)


def _lazy_metric(class_name: str, name: str) -> Kind:
    """Import a metric only to load it: that changes scikit-fda's dispatch."""
    return Kind(class_name, class_name, "", lambda: getattr(metrics, name))


DATA_KINDS = [
    Kind("tuple", tuple, _items, lambda items: tuple(items)),
    Kind(
        "range",
        range,
        "start stop step",
        lambda start, stop, step: range(start, stop, step),
    ),
    Kind(
        "mapping",
        dict,
        lambda d: {"keys": list(d), "values": list(d.values())},
        lambda keys, values: dict(zip(keys, values, strict=True)),
    ),
    Kind(
        "labels",
        np.ndarray,
        lambda a: {"items": list(a.flat), "shape": list(a.shape)},
        _label_array,
    ),
    _as_text("date", datetime.date, datetime.date.fromisoformat),
    _as_text("datetime", datetime.datetime, datetime.datetime.fromisoformat),
    _as_text("time of day", datetime.time, datetime.time.fromisoformat),
    _as_text("duration", pd.Timedelta, pd.Timedelta),
    Kind(
        "bytes",
        bytes,
        lambda b: {"text": b.hex()},
        lambda text: bytes.fromhex(text),
    ),
    Kind("UUID", uuid.UUID, "hex"),
    Kind("timestamp", pd.Timestamp, _time, _timestamp),
    Kind(
        "period",
        pd.Period,
        lambda p: {"ordinal": p.ordinal, "freq": p.freqstr},
    ),
    Kind("interval", pd.Interval, "left right closed"),
    Kind(
        "categories",
        pd.Categorical,
        "codes categories ordered",
        pd.Categorical.from_codes,
    ),
    Kind("index", pd.Index, _column, _index),
    Kind("index of times", pd.DatetimeIndex, _column, _index),
    Kind("index of durations", pd.TimedeltaIndex, _column, _index),
    Kind("index of periods", pd.PeriodIndex, _column, _index),
    Kind("index of intervals", pd.IntervalIndex, _column, _index),
    Kind("index of categories", pd.CategoricalIndex, _column, _index),
    Kind("index of positions", pd.RangeIndex, "start stop step name"),
    Kind(
        "index with levels",
        pd.MultiIndex,
        lambda i: {
            k: list(getattr(i, k)) for k in ("levels", "codes", "names")
        },
    ),
    Kind(
        "series",
        pd.Series,
        lambda s: {**_column(s), "index": s.index},
        _series,
    ),
    Kind(
        "table",
        pd.DataFrame,
        lambda t: {"labels": t.columns, "columns": [c for _, c in t.items()]},
        _table,
    ),
    Kind(
        "random state",
        np.random.RandomState,
        lambda r: {"state": r.get_state()},
        _generator,
    ),
    Kind("splines", BSpline, "t c k"),
    _named(FrozenEstimator, "estimator"),
    _named(
        FDataGrid,
        f"data_matrix grid_points domain_range interpolation {_NAMES}",
    ),
    _named(FDataBasis, f"basis coefficients {_NAMES}"),
    _named(SplineInterpolation, "interpolation_order monotone"),
    _named(extrapolation.BoundaryExtrapolation, ""),
    _named(extrapolation.ExceptionExtrapolation, ""),
    _named(extrapolation.PeriodicExtrapolation, ""),
    _named(extrapolation.FillExtrapolation, "fill_value"),
    _named(basis.BSplineBasis, "domain_range n_basis order knots"),
    _named(basis.FourierBasis, "domain_range n_basis period"),
    _named(basis.MonomialBasis, "domain_range n_basis"),
    _named(basis.ConstantBasis, "domain_range"),
    _named(basis.CustomBasis, "fdata"),
    _named(basis.TensorBasis, "basis_list"),
    _named(basis.VectorValuedBasis, "basis_list"),
    _named(basis.FiniteElementBasis, "vertices cells domain_range"),
    _named(metrics.LpDistance, "p vector_norm"),
    _lazy_metric("AngularDistance", "angular_distance"),
    _lazy_metric("FisherRaoDistance", "fisher_rao_distance"),
]

DATA_CONSTANTS: Fields = {
    "missing": pd.NA,
    "missing time": pd.NaT,
    "precomputed": metrics.PRECOMPUTED,
    "cosine": kernels.cosine,
    "epanechnikov": kernels.epanechnikov,
    "normal": kernels.normal,
    "quartic": kernels.quartic,
    "tri_weight": kernels.tri_weight,
    "uniform": kernels.uniform,
}
