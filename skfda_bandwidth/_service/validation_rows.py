"""Gather the predictions and the reference values that a validation scores.

The rows are new curves, or training rows with their held-out predictions. Each
belongs to a sample, a physical specimen with one reference value, whose rows
are its scans. A batch is a group of several samples whose errors may be
dependent. Standards are the samples with which a model was adapted to a new
instrument.
"""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .._data.inputs import among_rows
from .._data.responses import Response
from .._data.rows import Rows, read_rows, training_groups
from .._data.tables import holds_curves
from .._dependence.replicates import (
    are_batches,
    batch_samples,
    dissolved,
    joined,
    labelled_samples,
    split_by,
)
from .._estimators.base import KernelEstimator
from .._estimators.reporting import Columns, row_table
from .._fdata.curves import Curves, values_of
from .._numerics.arrays import Floats, Indices, Mask
from .._typing import Data, DataLike, Labels
from ..selection._splits import renumbered
from .report import CROSS_VALIDATED, NEW_ROWS, STANDARDS


class Evidence(NamedTuple):
    """The n rows of a validation.

    Attributes:
        basis: Which rows they are, as `ValidationReport` calls it.
        table: Their ``observed`` and ``predicted`` values, and any intervals.
        samples: The sample of each row.
        groups: The batch of each row, or without batches its sample.
        is_known: Where there is a reference value, of shape (n, targets).
        is_aside: Where fit set one aside as wrong, of the same shape.
        name: The name of a single target, if it has one.
        leaks: Whether rows of one group took part in predicting each other.
    """

    basis: str
    table: pd.DataFrame
    samples: Indices
    groups: Indices
    is_known: Mask
    is_aside: Mask
    name: Hashable
    leaks: bool = False


def new_evidence(
    model: KernelEstimator,
    X: DataLike,
    y: DataLike,
    groups: ArrayLike | None,
    level: float,
) -> Evidence:
    """Predict new curves, with intervals or sets of this level."""
    source = model._source
    table = model.assess(X, confidence_level=level)
    rows = read_rows(X, len(table), y, groups=groups)
    values = source.new_responses(rows.y, len(table))
    observed: Curves | Labels
    if source.response.classes is None:
        observed = source.response.decode(values)
    else:
        # Encoded anew, so that classes which fit did not see stay apart.
        given = Response.from_labels(rows.y, len(table))
        values = given.values
        observed = given.decode_labels(values)
    data = model.conform(X)
    found = _inferred_samples(model, data, rows, values)
    table = _with_columns(model, {"observed": observed}, table)
    is_known = _is_known(table)
    name = _target_name(model)
    if name is None and isinstance(rows.y, pd.Series):
        name = rows.y.name
    return Evidence(
        NEW_ROWS,
        table.set_axis(rows.labels),
        _samples_within(found, model, data, rows, values),
        found,
        is_known,
        np.zeros_like(is_known),
        name,
    )


def held_out_evidence(
    model: KernelEstimator, groups: ArrayLike | None
) -> Evidence:
    """Take the held-out training rows; of an adapted model, its standards."""
    source = model._source
    basis, used = _held_out_rows(model)
    table = model.diagnose().iloc[used]
    if len(used) == 0 or not (is_known := _is_known(table)).any():
        raise ValueError(
            "This adapted model has no reference values of its standards, so "
            "its error is unknown. Pass curves of the new instrument with "
            "their reference values, as validate(model, X, y), or adapt the "
            "original model again, with the standards' values as y."
        )
    is_aside = is_known & rows_set_aside(model)[used]

    # Group the rows: by the groups given here or to fit, and otherwise by the
    # groups that fit inferred, joined with those of the row labels.
    rows = Rows(None, source.weights[used], None, source.labels[used])
    values = source.response.values[used]
    held_out = dissolved(model.groups_[used], model.groups_[used] < 0)
    if groups is not None:
        rows = rows._replace(groups=_given_groups(source.labels, used, groups))
    elif source.groups is not None:
        # A row without weight has no group in the fit, but it has a given one.
        given = renumbered(source.groups[used])
        rows = rows._replace(groups=joined(held_out, given))
    if rows.groups is not None:
        found = rows.groups
    elif source.response.classes is None:
        found = joined(held_out, labelled_samples(rows, values))
    else:
        found = joined(held_out, labelled_samples(rows, classes=values))
    data = among_rows(source.data, used)
    # If `found` links groups that fit held out separately, rows that belong
    # together helped to predict each other.
    fitted = model.groups_[used] >= 0
    linked = joined(held_out, found)[fitted]
    leaks = len(np.unique(linked)) < len(np.unique(held_out[fitted]))
    return Evidence(
        basis,
        _with_columns(model, {"set_aside": is_aside}, table),
        _samples_within(found, model, data, rows, values),
        found,
        is_known,
        is_aside,
        _target_name(model),
        leaks=leaks,
    )


def rows_set_aside(model: KernelEstimator) -> Mask:
    """Mark the rows that fit left out as wrong, by row and target."""
    rows = np.arange(len(model._source.labels))
    by_fit = np.column_stack(
        [np.isin(rows, f.gross_errors) for f in model._fits]
    )
    shape = len(rows), model._source.response.n_targets
    return np.broadcast_to(by_fit & model.drop_gross_errors, shape)


def _held_out_rows(model: KernelEstimator) -> tuple[str, Indices]:
    """Return the report's basis, and the rows of ``diagnose`` to score.

    Those are the standards of an adapted model, or all rows with any weight.
    """
    if hasattr(model, "standards_"):
        return STANDARDS, model.standards_
    return CROSS_VALIDATED, np.flatnonzero(model._source.weights)


def _given_groups(
    labels: pd.Index, used: Indices, groups: ArrayLike
) -> Indices:
    """Read groups that were given for the rows `used`, or for all rows."""
    is_short = np.shape(groups)[:1] == used.shape
    given = training_groups(labels[used] if is_short else labels, groups)
    assert given is not None
    return renumbered(given if is_short else given[used])


def _inferred_samples(
    model: KernelEstimator, data: Data, rows: Rows, values: Floats
) -> Indices:
    """Return the user's groups if any, or else infer each row's sample.

    `values` holds the encoded responses, of shape (n, q): numbers or one-hot
    classes.
    """
    if model._source.response.classes is None:
        return batch_samples(data, rows, values)
    return batch_samples(data, rows, classes=values)


def _samples_within(
    groups: Indices,
    model: KernelEstimator,
    data: Data,
    rows: Rows,
    values: Floats,
) -> Indices:
    """Return the sample of each row, given its group.

    If the responses `values`, of shape (n, q), vary within most `groups`,
    those are batches, and the samples are inferred within each. Otherwise the
    groups are the samples.
    """
    if not are_batches(groups, values):
        # An inferred group may join two samples that only look alike.
        return split_by(groups, values) if rows.groups is None else groups
    scans = _inferred_samples(model, data, rows._replace(groups=None), values)
    return split_by(groups, np.column_stack([scans, values]))


def _is_known(table: pd.DataFrame) -> Mask:
    """Mark the reference values that are there, by row and target."""
    observed = table["observed"]
    if isinstance(observed, pd.Series) and holds_curves(observed):
        values = values_of(observed.array).reshape(len(table), -1)
        return np.asarray(~np.isnan(values).any(axis=1, keepdims=True))
    return np.asarray(pd.DataFrame(observed).notna())


def _with_columns(
    model: KernelEstimator, by_target: Columns, table: pd.DataFrame
) -> pd.DataFrame:
    """Return the table with these columns before its own."""
    first = row_table(model._source, by_target, {})
    both = pd.concat([first, table.reset_index(drop=True)], axis=1)
    return both.set_axis(table.index)


def _target_name(model: KernelEstimator) -> Hashable:
    """Return the name of a model's only target, or else None."""
    names = model._source.names
    return names[0] if names and len(names) == 1 else None
