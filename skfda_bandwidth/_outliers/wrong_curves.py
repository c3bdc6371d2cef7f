"""Find the training curves with a wild value that nothing explains."""

import math

import numpy as np
from skfda import FDataGrid

from .._data.responses import Response
from .._dependence.neighbors import numbers_of
from .._numerics.arrays import (
    Floats,
    Indices,
    Mask,
    row_blocks,
    sample_rows,
    squared_norms,
)
from .._numerics.euclidean import EuclideanMeasure
from .._typing import Data
from ..selection._distances import DistanceRows
from ..selection._held_out import HeldOutRule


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


def wrong_curves(data: Data, response: Response, rule: HeldOutRule) -> Mask:
    """Mark the rows with a wild value in X, such as a code for a missing one.

    A value is wild if it lies far beyond a break in the rows' departures from
    the median curve; a long tail has no break. Wild rows stay if they explain
    one another, as the positives among blanks do.
    """
    found = np.zeros(len(data), dtype=bool)
    if len(data) < 10:  # There is no bulk to depart from.
        return found
    for values in numbers_of(data):
        median = np.median(values[sample_rows(len(values), 200)], axis=0)
        blocks = row_blocks(len(values), values[0].size)
        sizes = np.vstack([_departures(values[b] - median) for b in blocks])
        for column, size in enumerate(sizes.T):
            wild = np.flatnonzero(beyond_a_break(size, 50, 10))
            if len(wild):
                # Sizes that span decades, such as counts, need a wider break.
                top = np.delete(size, wild).max()
                wild = wild[size[wild] / top >= (top / np.median(size)) ** 2]
            if len(wild):
                part = values[wild, :, column % values.shape[2]]
                own = median[:, column % values.shape[2]]
                found[wild] |= ~_explain_each_other(
                    part, own, wild, response, rule
                )
    return found


def spiked_curves(curves: FDataGrid) -> Mask:
    """Mark the curves with a jump far larger than any in the others."""
    values = curves.data_matrix.reshape(len(curves), -1, curves.dim_codomain)
    jumps = np.abs(np.diff(values, axis=1)).max(axis=1, initial=0)
    # A smoother loses nothing by selecting without a curve, so it is strict.
    return np.asarray(np.any([beyond_a_break(c, 5, 5) for c in jumps.T], 0))


def beyond_a_break(
    sizes: Floats, over_median: float, over_next: float
) -> Mask:
    """Mark up to a quarter of the sizes, if they dwarf all the others."""
    most = min(math.ceil(len(sizes) / 4), (len(sizes) - 1) // 2)
    worst, median = np.sort(sizes)[::-1][: most + 1], np.median(sizes)
    is_break = worst[:-1] > np.maximum(
        over_median * median, over_next * worst[1:]
    )
    if median == 0 or not is_break.any():
        return np.zeros(len(sizes), dtype=bool)
    return np.asarray(sizes >= worst[:-1][is_break][-1])


def _departures(values: Floats) -> Floats:
    """Return each row's largest value and largest bend, by coordinate."""
    views = values, np.diff(values, 2, axis=1)
    return np.hstack([np.abs(view).max(axis=1, initial=0) for view in views])


def _explain_each_other(
    values: Floats,
    median: Floats,
    rows: Indices,
    response: Response,
    rule: HeldOutRule,
) -> Mask:
    """Mark the wild rows that have a like one, if such pairs tell y.

    Rows with the very same wild value have a code, and explain nothing.
    """
    departures, y = values - median, response.matrix
    peaks = values[np.arange(len(rows)), np.abs(departures).argmax(axis=1)]
    measure, some = EuclideanMeasure(departures), rule.samples[rows]

    def nearest(block: Floats, at: slice) -> Floats:
        block[
            (some[at, np.newaxis] == some) | (peaks[at, np.newaxis] == peaks)
        ] = np.inf
        return np.column_stack([block.argmin(axis=1), block.min(axis=1)])

    pairs = DistanceRows(
        departures, measure, HeldOutRule.leave_one_out(len(rows))
    )
    like, distances = pairs.stack(nearest, "").T
    has_like = distances < np.linalg.norm(departures, axis=1)
    own = y[rows[has_like]]
    by_like = squared_norms(own - y[rows[like.astype(np.intp)][has_like]])
    by_bulk = squared_norms(own - np.delete(y, rows, axis=0).mean(axis=0))
    return np.asarray(has_like & (2 * by_like.sum() < by_bulk.sum()))
