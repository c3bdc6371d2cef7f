"""Read y, weights and groups, and put their rows in the order of X.

The curves of ``curves_from_long`` are sorted by id, so whatever goes with them
is matched by its index. Anything else is matched by position, and is refused
if its index has the labels of X in another order.
"""

from collections.abc import Hashable, Mapping
from typing import NamedTuple, TypeVar, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from skfda import FData

from .._numerics.arrays import Floats, Indices
from .._typing import ClassWeight, DataLike
from .._validation import check_finite, check_number
from .headers import listed
from .responses import Response
from .tables import as_pandas

T = TypeVar("T")

# The key under which each curve's ``attrs`` holds a `LongTable`. It is stored
# on the curves because a join drops the ``attrs`` of their column.
FROM_LONG = "skfda_bandwidth.long_table"


class LongTable(NamedTuple):
    """The size of the table that a curve came from."""

    n_rows: int
    n_ids: int


def matched(X: DataLike, given: T, name: str = "y") -> T:
    """Return the argument `name`, with its rows in the order of X."""
    values = as_pandas(cast(DataLike, given))
    ids = _row_names(X)
    index = _row_names(values)
    if ids is None or index is None or ids.equals(index):
        return cast(T, values)
    if not isinstance(values, FData) and (table := _long_table(X)):
        return cast(T, _by_id(ids, values, name, table))
    if values is not given and isinstance(index, pd.RangeIndex):
        # It comes from a library without indexes, such as Polars.
        return given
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
    """Return the argument `name`, with its rows in the training order.

    This serves calls after fit, when only the `labels` of the training rows
    are left. If the index of `given` has the same names as `labels`, rows are
    matched by id. Otherwise they are matched by position, as in `matched`.
    """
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
    """Return the row names for a transform of X to pass on, or None.

    They let a later step of a pipeline check the order of y. An index that
    only counts the rows gives None, unless it holds the ids of a long table.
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
    """Return the pandas index or the complete `sample_names`, if any."""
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
    """Return two indexes in a form in which their labels can be compared.

    Levels are put in the same order. If some ids are then still absent from
    `index`, both are normalised by `id_key`, so that 7, 7.0 and " 7" match.
    """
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
    # Do not normalise if that would merge distinct ids, such as '007' and '7'.
    if keys.nunique() < ids.nunique():
        return ids, index
    return keys, _as_keys(index)


def id_key(label: Hashable) -> Hashable:
    """Normalise an id to text, so that 7, 7.0, "007" and " 7" are equal."""
    if isinstance(label, tuple):
        return tuple(map(id_key, label))
    if isinstance(label, float | np.floating) and float(label).is_integer():
        label = int(label)
    text = str(label).strip()
    whole = text.removesuffix(".0")
    return str(int(whole)) if whole.isdecimal() else text


def _long_table(X: DataLike) -> LongTable | None:
    """Return the size of the long table behind the curves of X, if any."""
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
    """Return the row of `values` for each id, in the order of `ids`.

    An id may be repeated in `values`, if all its rows are equal.

    Args:
        ids: The index of X.
        values: The user's y, weights or groups, indexed by id.
        name: What an error message calls `values`.
        table: The size of the long table that X came from.
    """
    index = values.index
    # Refuse a column of the long table itself, whose row numbers could be
    # mistaken for integer ids.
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

    # Every id must be present.
    wanted, index = _comparable(ids, index)
    if len(absent := ids[~wanted.isin(index)]):
        raise ValueError(
            f"The index of {name} must hold each id of X, but lacks "
            f"{listed(absent)}; it has {listed(values.index[:3])}. Index "
            f"{name} by {_names(ids)}: the curves are sorted by id, and not "
            "in the order of the table. Before scikit-learn splits them, "
            f"take {name}.loc[X.index]."
        )

    # Keep the first row of each id, after checking that the others equal it.
    is_first = ~index.duplicated()
    firsts = values[is_first]
    if not is_first.all():
        expected = firsts.iloc[index[is_first].get_indexer(index)]
        is_missing = values.isna().to_numpy()
        only_one_missing = expected.isna().to_numpy() != is_missing
        is_unequal = (
            expected.reset_index(drop=True)
            .ne(values.reset_index(drop=True))
            .to_numpy(dtype=bool, na_value=False)
        )
        differs = only_one_missing | (is_unequal & ~is_missing)
        row_differs = differs.reshape(len(index), -1).any(axis=1)
        is_mixed = row_differs & index.isin(wanted)
        if is_mixed.any():
            raise ValueError(
                f"The index of {name} repeats {listed(values.index[is_mixed])}"
                ", with different values. Keep one row for each id."
            )
    return firsts.iloc[index[is_first].get_indexer(wanted)].set_axis(ids)


def _as_keys(ids: pd.Index) -> pd.Index:
    """Return a flat index of the ids, each normalised by `id_key`."""
    return pd.Index([*map(id_key, ids)], dtype=object, tupleize_cols=False)


def _names(ids: pd.Index) -> str:
    """Return the name or names of the id columns, for an error message."""
    return repr(list(ids.names) if ids.nlevels > 1 else ids.name or "id")


class Rows(NamedTuple):
    """All that a call was given beside X, checked and in the order of X.

    Attributes:
        y: The responses, not yet encoded, if any.
        weights: How much each row counts, the largest being 1.
        groups: The group of each row, if they were given.
        labels: The user's names of the rows.
    """

    y: DataLike | None
    weights: Floats
    groups: Indices | None
    labels: pd.Index


def read_rows(
    X: DataLike,
    n_rows: int,
    y: DataLike | None = None,
    *,
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
) -> Rows:
    """Read the y, weights and groups that go with the `n_rows` rows of X."""
    # If X has no index, weights and groups are also checked against that of y.
    references = [X] if isinstance(X, pd.DataFrame | pd.Series) else [X, y]
    for reference in references:
        sample_weight = matched(reference, sample_weight, "sample_weight")
        groups = matched(reference, groups, "groups")
    y = as_pandas(matched(X, y))
    return Rows(
        y,
        read_weights(sample_weight, n_rows),
        _read_groups(groups, n_rows),
        row_labels(X, y, n_rows),
    )


def training_groups(
    labels: pd.Index, groups: ArrayLike | None
) -> Indices | None:
    """Read groups that are given after fit, for the rows of these labels."""
    return _read_groups(matched_to_fit(labels, groups, "groups"), len(labels))


def read_weights(sample_weight: ArrayLike | None, n_rows: int) -> Floats:
    """Return a non-negative weight for each row, the largest being 1."""
    if sample_weight is None:
        return np.ones(n_rows)
    weights = np.array(sample_weight, dtype=np.float64)
    weights = np.full(n_rows, weights) if weights.ndim == 0 else weights
    _check_one_each(weights.shape, n_rows, "sample_weight")
    check_finite(weights, "sample_weight")
    if weights.min() < 0:
        raise ValueError(
            f"sample_weight is negative at row {weights.argmin()}. Use 0 to "
            "leave a row out."
        )
    if not weights.any():
        raise ValueError("All sample weights are zero. Make some positive.")
    relative: Floats = weights / weights.max()
    return relative


def _read_groups(groups: ArrayLike | None, n_rows: int) -> Indices | None:
    """Number the groups from 0, in the order of their first rows.

    If `groups` has several columns, each distinct combination is a group.
    """
    if groups is None:
        return None
    table = pd.DataFrame(np.array(groups, dtype=object, ndmin=1))
    _check_one_each((len(table),), n_rows, "groups")
    missing = np.flatnonzero(table.isna().any(axis=1))
    if len(missing):
        raise ValueError(
            f"groups has no label at row {missing[0]}. Give a row that "
            "belongs with no other a label of its own."
        )
    numbers = table.groupby(list(table), sort=False).ngroup()
    return np.asarray(numbers, dtype=np.intp)


def _check_one_each(shape: tuple[int, ...], n_rows: int, name: str) -> None:
    """Refuse an argument that does not have one value for each row."""
    if shape != (n_rows,):
        raise ValueError(
            f"{name} has shape {shape}, but X has {n_rows} rows. Pass one "
            "value for each row."
        )


def class_factors(
    class_weight: ClassWeight, response: Response, weights: Floats
) -> Floats:
    """Return the factor by which each row's class multiplies its weight.

    `weights` and the result have shape (rows,). With "balanced", the factor is
    1 over the total weight of the class.
    """
    assert response.classes is not None
    labels = response.classes.tolist()
    if class_weight is None:
        return np.ones(len(weights))
    if isinstance(class_weight, str) and class_weight == "balanced":
        totals = response.values @ (weights @ response.values)
        return 1 / np.where(totals > 0, totals, 1)
    # A key may name a class that is absent, as in a fold of cross-validation,
    # but only if every class that is present has a key.
    if not isinstance(class_weight, Mapping) or (
        set(class_weight) - set(labels) and set(labels) - set(class_weight)
    ):
        raise ValueError(
            "class_weight must be 'balanced' or a dict with the labels "
            f"{labels} as keys, got {class_weight!r}."
        )
    factors = [
        check_number(class_weight.get(label, 1), "class_weight", minimum=0)
        for label in labels
    ]
    return read_weights(response.values @ factors, len(weights))


def row_labels(X: DataLike, y: DataLike, n_rows: int) -> pd.Index:
    """Return the user's own names for the rows, or their positions."""
    for given in X, y:
        if isinstance(given, pd.DataFrame | pd.Series):
            is_named = given.index.name is not None and len(given) == n_rows
            if is_named or not given.index.equals(pd.RangeIndex(n_rows)):
                return given.index.copy()
        elif isinstance(given, FData) and None not in given.sample_names:
            return pd.Index(given.sample_names)
    return pd.RangeIndex(n_rows)
