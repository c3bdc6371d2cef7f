"""Put what users say of each row, such as y, into the order of X.

The curves of ``curves_from_long`` are sorted by id, so they are matched by
their index. Anything else is matched by position, unless its index shows that
to be wrong.
"""

from collections.abc import Hashable
from typing import NamedTuple, TypeVar, cast

import numpy as np
import pandas as pd
from skfda import FData

from .._typing import DataLike
from .headers import listed
from .tables import as_pandas

T = TypeVar("T")

# The key of `LongTable` in each curve's ``attrs``. A mark on the curves
# themselves outlasts any join, which one on their column does not.
FROM_LONG = "skfda_bandwidth.long_table"


class LongTable(NamedTuple):
    """The size of the table that a curve came from."""

    n_rows: int
    n_ids: int


def matched(X: DataLike, given: T, name: str = "y") -> T:
    """Return the argument `name`, with its rows in the order of X."""
    values = as_pandas(cast(DataLike, given))
    ids, index = _row_names(X), _row_names(values)
    if ids is None or index is None or ids.equals(index):
        return cast(T, values)
    if not isinstance(values, FData) and (table := _long_table(X)):
        return cast(T, _by_id(ids, values, name, table))
    if values is not given and isinstance(index, pd.RangeIndex):
        return given  # It is of a library without indexes, such as Polars.
    if _is_reordered(ids, index):
        if isinstance(values, FData):
            raise ValueError(
                f"The sample_names of {name} are the labels of X in another "
                "order. Put its curves in the order of X."
            )
        if isinstance(X, FData):
            raise ValueError(
                f"{name} has the sample_names of X in another order. Pass "
                f"{name}.loc[list(X.sample_names)], or before a pipeline "
                f"{name}.loc[X.index]."
            )
        raise ValueError(
            f"{name} has the index labels of X in another order. Pass "
            f"{name}.loc[X.index] to match them, or {name}.to_numpy() to "
            "match by position."
        )
    return cast(T, values)


def matched_to_fit(labels: pd.Index, given: T, name: str) -> T:
    """Do the same for the training rows, of which only the labels are left."""
    values = as_pandas(cast(DataLike, given))
    if not isinstance(values, pd.DataFrame | pd.Series) or (
        labels.equals(pd.RangeIndex(len(labels))) and labels.name is None
    ):
        return cast(T, values)
    if (
        labels.is_unique
        and None not in labels.names
        and set(labels.names) == set(values.index.names)
    ):
        table = LongTable(len(labels), len(labels))
        return cast(T, _by_id(labels, values, name, table))
    return cast(T, matched(labels.to_series(), values, name))


def sample_names(X: DataLike) -> list[str | None] | None:
    """Return the names that a transform of X passes on, so that y is checked.

    An index that only counts the rows is none, unless it holds ids.
    """
    if isinstance(X, FData):
        return list(X.sample_names)
    names = _row_names(X)
    if names is None or (
        names.equals(pd.RangeIndex(len(names))) and not _long_table(X)
    ):
        return None
    return list(names)


def _row_names(given: DataLike) -> pd.Index | None:
    if isinstance(given, pd.DataFrame | pd.Series):
        return given.index
    if isinstance(given, FData) and None not in given.sample_names:
        return pd.Index(given.sample_names)
    return None


def _is_reordered(ids: pd.Index, index: pd.Index) -> bool:
    """Whether `index` has the same labels, however spelt, in another order."""
    if len(ids) != len(index):
        return False
    ids, index = _comparable(ids, index)
    return bool(
        ids.is_unique and ids.isin(index).all() and not ids.equals(index)
    )


def _comparable(ids: pd.Index, index: pd.Index) -> tuple[pd.Index, pd.Index]:
    """Return both as they are or, if that leaves an id out, as their keys."""
    if ids.nlevels != index.nlevels:
        return ids.to_flat_index(), index.to_flat_index()
    if index.nlevels > 1 and (
        None not in ids.names and set(index.names) == set(ids.names)
    ):
        index = index.reorder_levels(ids.names)
    are_numbers = ids.dtype.kind in "iuf" and index.dtype.kind in "iuf"
    if are_numbers or ids.isin(index).all():
        return ids, index
    keys = _as_keys(ids)
    # Where both 007 and 7 are ids, neither may stand for the other.
    if keys.nunique() < ids.nunique():
        return ids, index
    return keys, _as_keys(index)


def id_key(label: Hashable) -> Hashable:
    """Return what is left of an id without its type and its outer spaces."""
    if isinstance(label, tuple):
        return tuple(map(id_key, label))
    if isinstance(label, float | np.floating) and float(label).is_integer():
        label = int(label)
    text = str(label).strip()
    whole = text.removesuffix(".0")
    return str(int(whole)) if whole.isdecimal() else text


def _long_table(X: DataLike) -> LongTable | None:
    """Return the table that any of the curves in X came from."""
    if not isinstance(X, pd.DataFrame | pd.Series):
        return None
    columns = [X] if isinstance(X, pd.Series) else [c for _, c in X.items()]
    for column in columns:
        if column.dtype == object and len(cells := column.dropna()):
            marks = getattr(cells.iloc[0], "attrs", {})
            if FROM_LONG in marks:
                return LongTable(*marks[FROM_LONG])
    return None


def _by_id(
    ids: pd.Index,
    values: pd.DataFrame | pd.Series,
    name: str,
    table: LongTable,
) -> pd.DataFrame | pd.Series:
    index = values.index
    may_count_rows = index.dtype.kind in "iu" and index.name != ids.name
    if (
        may_count_rows
        and index.is_unique
        and len(index) > table.n_ids
        and len(index) >= min(table.n_rows, 2 * table.n_ids)
    ):
        raise ValueError(
            f"{name} has {len(index)} rows for {table.n_ids} ids, as if it "
            "were a column of the long table, whose index counts rows. Take "
            f"table.groupby({_names(ids)})[column].first(). If its index "
            f"does hold the ids, pass {name}.loc[X.index]."
        )
    wanted, index = _comparable(ids, index)
    if len(absent := ids[~wanted.isin(index)]):
        raise ValueError(
            f"The index of {name} must hold each id of X, but lacks "
            f"{listed(absent)}; it has {listed(values.index[:3])}. Index "
            f"{name} by {_names(ids)}: the curves are sorted by id, and not "
            "in the order of the table. Before scikit-learn splits them, "
            f"take {name}.loc[X.index]."
        )
    is_first = ~index.duplicated()
    firsts = values[is_first]
    if not is_first.all():
        same = firsts.iloc[index[is_first].get_indexer(index)]
        differs = (same.isna().to_numpy() != values.isna().to_numpy()) | (
            same.reset_index(drop=True)
            .ne(values.reset_index(drop=True))
            .to_numpy(dtype=bool, na_value=False)
            & values.notna().to_numpy()
        )
        is_mixed = differs.reshape(len(index), -1).any(axis=1)
        if (is_mixed := is_mixed & index.isin(wanted)).any():
            raise ValueError(
                f"The index of {name} repeats {listed(values.index[is_mixed])}"
                ", with different values. Keep one row for each id."
            )
    return firsts.iloc[index[is_first].get_indexer(wanted)].set_axis(ids)


def _as_keys(ids: pd.Index) -> pd.Index:
    return pd.Index([*map(id_key, ids)], dtype=object, tupleize_cols=False)


def _names(ids: pd.Index) -> str:
    return repr(list(ids.names) if ids.nlevels > 1 else ids.name or "id")
