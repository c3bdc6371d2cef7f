"""The one reader of what users say of the rows: y, weights and groups."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from skfda import FData

from .._numerics.arrays import Floats, Indices
from .._typing import ClassWeight, DataLike
from .._validation import check_finite, check_number
from .matching import matched, matched_to_fit
from .responses import Response
from .tables import as_pandas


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
    """Read what goes with the `n_rows` rows of X. Every public call does."""
    # Without an index in X, that of y still shows another order.
    for leader in [X] if isinstance(X, pd.DataFrame | pd.Series) else [X, y]:
        sample_weight = matched(leader, sample_weight, "sample_weight")
        groups = matched(leader, groups, "groups")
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
    return np.asarray(weights / weights.max())


def _read_groups(groups: ArrayLike | None, n_rows: int) -> Indices | None:
    """Number any labels; rows of several columns are labels too."""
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
    if shape != (n_rows,):
        raise ValueError(
            f"{name} has shape {shape}, but X has {n_rows} rows. Pass one "
            "value for each row."
        )


def class_factors(
    class_weight: ClassWeight, response: Response, weights: Floats
) -> Floats:
    """Return the factor on each row's weight that its class brings."""
    assert response.classes is not None
    labels = response.classes.tolist()
    if class_weight is None:
        return np.ones(len(weights))
    if isinstance(class_weight, str) and class_weight == "balanced":
        totals = response.values @ (weights @ response.values)
        return np.asarray(1 / np.where(totals > 0, totals, 1))
    # A label may be absent from a fold, but then none present may lack one.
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
