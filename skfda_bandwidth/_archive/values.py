"""How the objects of Python, pandas and scikit-fda are stored."""

import datetime
import decimal
import uuid
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from pathlib import Path
from typing import TypeAlias, cast

import numpy as np
import pandas as pd
from skfda import FData, FDataBasis, FDataGrid
from skfda.misc import kernels as skfda_kernels
from skfda.misc import metrics
from skfda.representation.basis import Basis
from skfda.representation.evaluator import Evaluator

from .. import kernels
from .._data.recordings import Resampled
from .._fdata.curves import Curves, values_of
from .._numerics.arrays import Floats, Indices
from .graph import Array, Fields, Kind, exactly

_Values: TypeAlias = Array | FData | pd.Categorical | list[object] | range


def _zone(zone: datetime.tzinfo) -> str:
    """Return its name or its offset; lacking both, UTC keeps the instants."""
    name = getattr(zone, "key", getattr(zone, "zone", None))
    offset = zone.utcoffset(None) or datetime.timedelta()
    return str(name or datetime.timezone(offset))


def _timestamp(text: str, zone: str | None) -> pd.Timestamp:
    return pd.Timestamp(text).tz_convert(zone) if zone else pd.Timestamp(text)


def _iso(time: datetime.date | datetime.time | pd.Timedelta) -> list[object]:
    return [time.isoformat()]


# By type of label: its class, what gives its parts, and what takes them.
_LABELS: dict[
    str, tuple[type, Callable[..., list[object]], Callable[..., object]]
] = {
    "tuple": (tuple, list, lambda *items: items),
    "range": (range, lambda r: [r.start, r.stop, r.step], range),
    "bytes": (bytes, lambda b: [b.hex()], bytes.fromhex),
    "UUID": (uuid.UUID, lambda u: [u.hex], uuid.UUID),
    "path": (type(Path()), lambda p: [p.as_posix()], Path),
    "decimal": (decimal.Decimal, lambda d: [str(d)], decimal.Decimal),
    "date": (datetime.date, _iso, datetime.date.fromisoformat),
    "time": (datetime.time, _iso, datetime.time.fromisoformat),
    "datetime": (datetime.datetime, _iso, datetime.datetime.fromisoformat),
    "timedelta": (
        datetime.timedelta,
        lambda t: [t.days, t.seconds, t.microseconds],
        datetime.timedelta,
    ),
    "timestamp": (
        pd.Timestamp,
        lambda t: [t.isoformat(), t.tz and _zone(t.tz)],
        _timestamp,
    ),
    "duration": (pd.Timedelta, _iso, pd.Timedelta),
    "period": (
        pd.Period,
        lambda p: [p.ordinal, p.freqstr],
        lambda ordinal, freq: pd.Period(ordinal=ordinal, freq=freq),
    ),
    "interval": (
        pd.Interval,
        lambda i: [i.left, i.right, i.closed],
        pd.Interval,
    ),
}
_LABEL_TYPES = {cls: name for name, (cls, *_) in _LABELS.items()}


def _write_label(label: object) -> Fields:
    name = _LABEL_TYPES[type(label)]
    return {"type": name, "parts": _LABELS[name][1](label)}


def _read_label(type: str, parts: list[object]) -> object:
    return _LABELS[type][2](*parts)


def _read_objects(items: list[object], shape: list[int]) -> Array:
    return np.fromiter(items, object, len(items)).reshape(shape)


def _write_column(column: pd.Series | pd.Index) -> Fields:
    """Return the values, their name and, if they are listed, their type."""
    values: _Values = column.array
    dtype = None
    if isinstance(column, pd.RangeIndex):
        values = range(column.start, column.stop, column.step)
    elif isinstance(column.dtype, np.dtype):
        values = column.to_numpy()
    elif isinstance(column.dtype, pd.DatetimeTZDtype):
        values = list(column)
        dtype = f"datetime64[{column.dtype.unit}, {_zone(column.dtype.tz)}]"
    elif not isinstance(values, FData | pd.Categorical):
        values = list(column)
        # Arrow's types are inferred anew, so that loading needs no PyArrow.
        if not isinstance(column.dtype, pd.ArrowDtype):
            dtype = str(column.dtype)
    return {"values": values, "dtype": dtype, "name": column.name}


def _read_index(
    values: _Values, dtype: str | None, name: Hashable
) -> pd.Index:
    own = dtype or getattr(values, "dtype", None)
    return pd.Index(values, own, name=name, tupleize_cols=False)


def _read_series(
    values: _Values, dtype: str | None, name: Hashable, index: pd.Index
) -> pd.Series:
    is_objects = isinstance(values, np.ndarray) and values.dtype == object
    return pd.Series(values, index, object if is_objects else dtype, name)


def _write_levels(index: pd.MultiIndex) -> Fields:
    return {"levels": list(index.levels), "codes": list(index.codes)}


def _read_levels(
    levels: list[pd.Index], codes: list[Indices]
) -> pd.MultiIndex:
    return pd.MultiIndex(levels, codes, names=[each.name for each in levels])


def _write_table(table: pd.DataFrame) -> Fields:
    columns = [column for _, column in table.items()]
    return {"labels": table.columns, "columns": columns}


def _read_table(labels: pd.Index, columns: list[pd.Series]) -> pd.DataFrame:
    return pd.DataFrame(dict(enumerate(columns))).set_axis(labels, axis=1)


def _write_curves(curves: Curves) -> Fields:
    grid = curves if isinstance(curves, FDataGrid) else None
    return {
        "values": values_of(curves),
        "basis": curves.basis if grid is None else None,
        "grid": None if grid is None else list(grid.grid_points),
        "domain": [list(span) for span in curves.domain_range],
        "interpolation": None if grid is None else grid.interpolation,
        "extrapolation": curves.extrapolation,
        "series": curves.series if isinstance(curves, Resampled) else None,
        "dataset_name": curves.dataset_name,
        "argument_names": list(curves.argument_names),
        "coordinate_names": list(curves.coordinate_names),
        "sample_names": list(curves.sample_names)
        if any(n is not None for n in curves.sample_names)
        else None,
    }


def _read_curves(
    values: Floats,
    basis: Basis | None,
    grid: list[Floats] | None,
    domain: list[Sequence[float]],
    interpolation: Evaluator | None,
    series: list[Floats] | None,
    extrapolation: Evaluator | None,
    dataset_name: str | None,
    argument_names: list[str | None],
    coordinate_names: list[str | None],
    sample_names: list[str | None] | None,
) -> Curves:
    make: Callable[..., Curves]
    if basis is None:
        make = partial(
            FDataGrid,
            values,
            grid,
            domain_range=domain,
            interpolation=interpolation,
        )
    else:
        make = partial(FDataBasis, basis, values)
    curves = make(
        extrapolation=extrapolation,
        dataset_name=dataset_name,
        argument_names=argument_names,
        coordinate_names=coordinate_names,
        sample_names=sample_names,
    )
    return (
        curves
        if series is None
        else Resampled.of(cast(FDataGrid, curves), series)
    )


VALUE_KINDS = [
    Kind("label", exactly(*_LABEL_TYPES), _write_label, _read_label),
    Kind(
        "mapping",
        exactly(dict),
        lambda d: {"keys": list(d), "values": list(d.values())},
        lambda keys, values: dict(zip(keys, values, strict=True)),
    ),
    Kind(
        "objects",
        exactly(np.ndarray),
        lambda a: {"items": list(a.flat), "shape": list(a.shape)},
        _read_objects,
    ),
    Kind(
        "categories",
        exactly(pd.Categorical),
        lambda c: {
            "codes": c.codes,
            "levels": c.categories,
            "ordered": c.ordered,
        },
        lambda codes, levels, ordered: pd.Categorical.from_codes(
            codes, levels, ordered
        ),
    ),
    Kind("multi-index", exactly(pd.MultiIndex), _write_levels, _read_levels),
    Kind(
        "index", lambda v: isinstance(v, pd.Index), _write_column, _read_index
    ),
    Kind(
        "series",
        exactly(pd.Series),
        lambda s: {**_write_column(s), "index": s.index},
        _read_series,
    ),
    Kind("table", exactly(pd.DataFrame), _write_table, _read_table),
    Kind(
        "curves",
        exactly(FDataGrid, FDataBasis, Resampled),
        _write_curves,
        _read_curves,
    ),
]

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
