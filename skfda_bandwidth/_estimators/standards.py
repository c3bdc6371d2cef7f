"""Read and check the standards by which a model is adapted.

The *standards* are k objects that a new instrument measured: samples with a
response, or objects such as glass tiles without one. *Paired* curves are those
of the same objects on the old instrument. In shapes, n counts the training
rows and q the columns of the encoded response. See "Adapting a
model" in docs/methods.md.
"""

from collections.abc import Callable
from typing import NamedTuple, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from skfda import FDataGrid

from .._data.alignment import check_within
from .._data.curves import is_bare, read_curves
from .._data.form import CurveForm, InputForm
from .._data.headers import listed, whole_run
from .._data.rows import matched, read_rows
from .._data.tables import as_pandas
from .._data.transfer import stacked
from .._dependence.neighbors import as_numbers
from .._dependence.replicates import (
    batch_samples,
    dissolved,
    equal_rows,
    joined,
    split_by,
)
from .._dependence.training import Source
from .._fdata.curves import Curves, same_form
from .._numerics.arrays import TIE, Floats, Indices, Mask
from .._numerics.workers import SERIAL
from .._outliers.domain import OutOfDomainWarning
from .._typing import Data, DataLike, Precomputed
from .._validation import warn
from .target_fit import TargetFit

# Fewer standards tell nothing of the error on the new instrument.
FEWEST_STANDARDS = 3
# A reference value is refused if it lies outside the range of the training
# values by this many times that range.
_MOST_RANGES_OUTSIDE = 3
# Rounded values tie by chance, but leave more than this share of the samples.
_NOTABLY_FEWER = 0.7


class Standards(NamedTuple):
    """What the new instrument measured: k samples, or other objects.

    Attributes:
        form: How it lays out its data.
        data: Its curves or rows.
        paired: The old instrument's curves of the same objects, if any.
        values: Their encoded responses, of shape (k, q). All are NaN in a
            row that is no sample, such as a glass tile.
        samples: The sample of each row.
        labels: The user's names of the rows.
        twins: The training row that is the same sample, or -1.
        is_measured: Whether the values are reference values, and not the old
            model's predictions of the paired curves.
    """

    form: InputForm
    data: Data
    paired: Data | None
    values: Floats
    samples: Indices
    labels: pd.Index
    twins: Indices
    is_measured: bool

    @property
    def is_sample(self) -> Mask:
        """Mark the rows that have a response."""
        return np.asarray(~np.isnan(self.values).all(axis=1))


def read_standards(
    source: Source,
    fits: list[TargetFit],
    X: DataLike,
    y: DataLike | None,
    paired_with: DataLike | None,
    groups: ArrayLike | None,
    read: Callable[[DataLike], tuple[Data, InputForm]],
) -> Standards:
    """Check the arguments of an estimator's ``adapt``, and return them read.

    `source` and `fits` are the old model's training data and fits. `read`
    reads X afresh, which is needed if it is on another grid than theirs.
    """
    if isinstance(source.data, Precomputed):
        raise ValueError(
            "adapt needs curves, but the model has precomputed distances. "
            "Fit it with a metric."
        )
    if y is None and paired_with is None:
        raise ValueError(
            "adapt needs the standards' reference values as y, or their "
            "curves from the old instrument as paired_with, or both."
        )

    # Read the curves of both instruments.
    paired_with = matched(X, paired_with, "paired_with")
    X = source.form.relabeled(as_pandas(X))
    if _has_another_grid(X, source.form):
        data, form = read(X)
        check_within(cast(Curves, data), cast(Curves, source.data), "X")
    else:
        data = source.form.conform(X, "adapt")
        form = source.form
    rows = read_rows(X, len(data), y, groups=groups)
    paired = None
    if paired_with is not None:
        paired = source.form.conform(paired_with, "adapt")
        if len(paired) != len(data):
            raise ValueError(
                f"paired_with has {len(paired)} rows and X has {len(data)}. "
                "Pass the same samples, in the same order."
            )
    samples = batch_samples(data, rows)
    if samples.max() + 1 < FEWEST_STANDARDS:
        raise ValueError(
            f"X holds {samples.max() + 1} sample(s). Pass at least "
            f"{FEWEST_STANDARDS} standards, and better ten; groups says "
            "which rows are one sample."
        )

    # Find each standard's response, and any training row of its sample.
    if y is None:
        assert paired is not None
        twins = _rows_with_the_curve(source, paired)
        values, is_measured = _paired_responses(
            source, fits, paired, twins, rows.labels
        )
    else:
        values = source.new_responses(rows.y, len(data))
        is_measured = True
        _check_responses(source, values, rows.labels, paired is not None)
        twins = _rows_with_the_response(source, values)
        if paired is not None:
            by_curve = _rows_with_the_curve(source, paired)
            twins = np.where(by_curve < 0, twins, by_curve)
    if rows.groups is None and source.response.classes is None:
        samples = _joined_by_value(samples, values)
    return Standards(
        form, data, paired, values, samples, rows.labels, twins, is_measured
    )


def response_distances(source: Source, values: Floats) -> Floats:
    """Return the (k, n) distances from k responses to the training ones.

    `values` are encoded, of shape (k, q). A distance is the root mean square
    difference in standard deviations, over the columns that are not NaN. It is
    infinite to a training row without a weight.
    """
    known = source.response.matrix
    spreads = np.nanstd(known, axis=0)
    spreads[spreads == 0] = 1
    distances = np.empty((len(values), len(known)))
    for row, new in enumerate(source.response.coordinates(values)):
        squares = np.ma.masked_invalid(((known - new) / spreads) ** 2)
        distances[row] = np.sqrt(squares.mean(axis=1)).filled(np.inf)
    return np.where(source.weights > 0, distances, np.inf)


def _joined_by_value(samples: Indices, values: Floats) -> Indices:
    """Take the standards with equal responses, (k, q), for one sample.

    So few rows do not show which are scans of one sample. A scan that is left
    in predicts its twin perfectly, whereas joining two samples only widens the
    intervals. They stay as they are if too few samples would remain.
    """
    by_value = split_by(np.zeros_like(samples), np.nan_to_num(values))
    is_absent = np.asarray(np.isnan(values).all(axis=1))
    found = joined(samples, dissolved(by_value, is_absent))
    n_samples = len(np.unique(found[~is_absent]))
    if n_samples < FEWEST_STANDARDS:
        return samples
    n_before = len(np.unique(samples[~is_absent]))
    if n_samples < _NOTABLY_FEWER * n_before:
        warn(
            "Standards with equal values were taken for scans of one sample, "
            f"which leaves {n_samples} samples. Pass groups, with each row's "
            "sample, to confirm that or to keep them apart."
        )
    return found


def _paired_responses(
    source: Source,
    fits: list[TargetFit],
    paired: Data,
    twins: Indices,
    labels: pd.Index,
) -> tuple[Floats, bool]:
    """Return (k, q) responses for paired curves, and if they were measured.

    If every sample among them is a training row, they take the measured
    responses of those rows, `twins`. Otherwise all take the old model's
    predictions. A curve that is out of domain is no sample, and gets NaN.
    """
    found = [fit.assess(paired, SERIAL.muted) for fit in fits]
    is_sample = np.all(
        [each.novelty.outlyingness < 1 for each in found], axis=0
    )
    if not is_sample.all():
        warn(
            f"The rows {listed(labels[~is_sample])} of paired_with are unlike "
            "all the training curves, as glass tiles would be. They serve "
            "only to map one instrument to the other. If they are samples, "
            "check their units and how they were measured.",
            OutOfDomainWarning,
        )
    known = source.response.values[twins]
    is_usable = (twins >= 0) & ~np.isnan(known).any(axis=1)
    is_measured = bool(is_usable[is_sample].all())
    values = known if is_measured else np.hstack([a.values for a in found])
    if source.response.classes is not None:
        values = np.eye(values.shape[1])[values.argmax(axis=1)]
    return np.where(is_sample[:, np.newaxis], values, np.nan), is_measured


def _rows_with_the_curve(source: Source, curves: Data) -> Indices:
    """Return the first training row that equals each curve, or -1."""
    n = len(source.data)
    both, _ = stacked(source.data, curves, source.form)
    codes = equal_rows(as_numbers(both))
    is_same = (codes[n:, np.newaxis] == codes[:n]) & (source.weights > 0)
    return np.where(is_same.any(axis=1), is_same.argmax(axis=1), -1)


def _rows_with_the_response(source: Source, values: Floats) -> Indices:
    """Return the training row with each of the (k, q) responses, or -1.

    A match counts only if the rows with that response are all of one group.
    """
    assert source.groups is not None
    is_same = response_distances(source, values) < TIE**0.5
    is_one = [len(np.unique(source.groups[same])) == 1 for same in is_same]
    return np.where(is_one, is_same.argmax(axis=1), -1)


def _has_another_grid(X: DataLike, form: InputForm) -> bool:
    """Whether X and the training curves both name a grid, and these differ."""
    if (
        not isinstance(form, CurveForm)
        or form.is_bare
        or form.as_series
        or is_bare(X)
    ):
        return False
    if isinstance(X, pd.DataFrame):
        # The headers must all be grid points, and not mere column numbers.
        run = whole_run(list(X.columns))
        if not run or run.only_counts:
            return False
    given = read_curves(X)
    return (
        isinstance(given, FDataGrid)
        and isinstance(form.like, FDataGrid)
        and not same_form(given, form.like)
    )


def _check_responses(
    source: Source, values: Floats, labels: pd.Index, has_pairs: bool
) -> None:
    """Refuse (k, q) responses that are absent, far off, or of a new class."""
    y = source.response.values
    if source.response.classes is not None:
        is_wrong = ~values.any(axis=1)
        fault = "a class that fit did not see"
    else:
        # Each target has its own range; response curves share one.
        axis = 0 if source.response.template is None else None
        low = np.nanmin(y, axis=axis)
        high = np.nanmax(y, axis=axis)
        beyond = np.maximum(low - values, values - high)
        is_wrong = (beyond > _MOST_RANGES_OUTSIDE * (high - low)).any(axis=1)
        if not has_pairs:  # A pair without a value still serves the map.
            is_wrong |= np.isnan(values).all(axis=1)
        fault = "no value, or one far from all training responses,"
    if is_wrong.any():
        raise ValueError(
            f"y has {fault} for the standards {listed(labels[is_wrong])}. "
            "Check them and their units, or leave them out."
        )
