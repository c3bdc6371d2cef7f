"""Find the few training rows that are wrong beyond doubt.

Skewed data have a long tail, but no break in it. So a row counts as a gross
error only if it is far from the bulk and far beyond the next worst row too.
"""

import math

import numpy as np
from scipy import stats
from scipy.ndimage import median_filter
from skfda import FDataGrid

from .._data.inputs import take_rows
from .._data.responses import Response
from .._data.sketch import full_views
from .._numerics.arrays import Floats, Indices, Mask, in_batches, sample_rows
from .._typing import Data

# With fewer rows, or more errors than this share, there is no bulk.
_FEWEST_ROWS = 10
_LARGEST_SHARE = 0.05
# The least factor over the median row, and over the next worst one.
_CURVE_LIMITS = (50, 10)
_RESIDUAL_LIMITS = (10, 2.5)
# A positive response must also be wrong as a factor, by four standard
# deviations: the tail of a lognormal is not.
_LOG_LIMIT = 6
# A smoother loses nothing by selecting without a curve, so it is stricter.
_SPIKE_LIMITS = (5, 5)
# A residual is judged beside this many rows of like prediction, or a tenth.
_PEERS = 15
# One below this share of the spread of y spoils nothing.
_HARMLESS = 0.25
# From this many times the typical residual, a row deserves a look.
SUSPECT = 8
_BATCH_ROWS = 256


class GrossErrorWarning(UserWarning):
    """Some training rows look like mistakes, such as a slipped decimal point.

    The estimator's ``gross_errors_`` holds their positions.

    Examples:
        >>> import warnings
        >>> from skfda_bandwidth import LocalLinearRegressor
        >>> from skfda_bandwidth.datasets import load_tecator
        >>> X, y = load_tecator(return_X_y=True)
        >>> y[7] *= 100
        >>> with warnings.catch_warnings():
        ...     warnings.simplefilter("ignore", GrossErrorWarning)
        ...     LocalLinearRegressor().fit(X, y[:, 0]).gross_errors_
        array([7])
    """


def gross_curves(data: Data, response: Response) -> Mask:
    """Mark the rows with a wild value, such as a code for a missing one."""
    found = np.zeros(len(data), dtype=bool)
    if len(data) < _FEWEST_ROWS:
        return found
    reference = take_rows(data, sample_rows(len(data), _PEERS**2))
    medians = [np.median(view, axis=0) for view in full_views(reference)]
    sizes = [
        _largest_departures(take_rows(data, rows), medians)
        for rows in in_batches(len(data), _BATCH_ROWS)
    ]
    for column in np.hstack(sizes):
        is_wild = _beyond_a_break(column, *_CURVE_LIMITS)
        # Sizes that span decades, such as counts, need a wider break.
        top = column[~is_wild].max()
        found |= is_wild & (column * np.median(column) >= top**2)
    if response.classes is not None:  # Wild values may be what marks a class.
        shares = (found @ response.values) / response.values.sum(axis=0).clip(
            1
        )
        found &= response.values @ shares < 0.5
    return found


def _largest_departures(data: Data, medians: list[Floats]) -> Floats:
    """Return a line for each view and coordinate, a column for each row."""
    lines = [
        np.abs(view - median).max(axis=1).T
        for view, median in zip(full_views(data), medians, strict=True)
    ]
    return np.vstack([np.empty((0, len(data))), *lines])


def spiked_curves(curves: FDataGrid) -> Mask:
    """Mark the curves with a jump far larger than any in the others."""
    values = curves.data_matrix.reshape(len(curves), -1, curves.dim_codomain)
    jumps = np.abs(np.diff(values, axis=1)).max(axis=1, initial=0)
    return np.asarray(
        np.any([_beyond_a_break(c, *_SPIKE_LIMITS) for c in jumps.T], axis=0)
    )


def relative_residuals(y: Floats, predicted: Floats) -> Floats:
    """Return each held-out residual over the median one of its peers.

    Noise often grows with the response, so peers have like predictions.
    """
    sizes = np.linalg.norm(y - predicted, axis=1)
    order = np.argsort(predicted.sum(axis=1))
    window = min(max(_PEERS, len(y) // 10), len(y))
    levels = np.empty(len(y))
    levels[order] = median_filter(sizes[order], window, mode="mirror")
    spread = np.median(np.linalg.norm(y - np.median(y, axis=0), axis=1))
    least = max(np.median(sizes), _HARMLESS * spread / _RESIDUAL_LIMITS[0])
    if spread == 0:  # Mostly one value: any other is rare, not wrong.
        return np.zeros(len(y))
    return np.asarray(sizes / np.maximum(levels, least))


def gross_responses(y: Floats, predicted: Floats) -> Mask:
    """Mark the responses that held-out predictions contradict."""
    if len(y) < _FEWEST_ROWS:
        return np.zeros(len(y), dtype=bool)
    sizes = relative_residuals(y, predicted)
    found = _beyond_a_break(sizes, *_RESIDUAL_LIMITS, unit=1)
    if y.shape[1] == 1 and y.min() > 0:
        factors = np.abs(np.log(y / predicted.clip(y.min()))).ravel()
        # The error itself may have spoilt the other rows' predictions.
        spread = stats.median_abs_deviation(np.log(y), axis=None)
        found &= factors > _LOG_LIMIT * min(np.median(factors), spread)
    return found


def rows_to_screen(y: Floats, size: int) -> Indices:
    """Return a sample of rows, with all whose error could outweigh them."""
    sizes = np.linalg.norm(y - np.median(y, axis=0), axis=1)
    extreme = np.argsort(sizes)[-math.ceil(_LARGEST_SHARE * size) :]
    return np.union1d(sample_rows(len(y), size), extreme)


def _beyond_a_break(
    sizes: Floats,
    over_bulk: float,
    over_next: float,
    unit: float | None = None,
) -> Mask:
    unit = float(np.median(sizes)) if unit is None else unit
    most = min(math.ceil(_LARGEST_SHARE * len(sizes)), (len(sizes) - 1) // 2)
    worst = np.sort(sizes)[::-1][: most + 1]
    is_break = (worst[:-1] > over_bulk * unit) & (
        worst[:-1] > over_next * worst[1:]
    )
    if unit == 0 or not is_break.any():
        return np.zeros(len(sizes), dtype=bool)
    return np.asarray(sizes >= worst[:-1][is_break][-1])
