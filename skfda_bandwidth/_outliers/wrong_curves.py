"""Find the curves with a wild value, far beyond those of all the others.

Such a value is often a code for a missing one, or a spike.
"""

import numpy as np
from skfda import FDataGrid

from .._data.responses import Response
from .._dependence.neighbors import numbers_of
from .._numerics.arrays import (
    Floats,
    Indices,
    Mask,
    row_blocks,
    seeded_subset,
    squared_norms,
)
from .._numerics.euclidean import EuclideanMeasure
from .._numerics.wild_rows import beyond_a_break, largest_departures
from .._typing import Data
from ..selection._distances import DistanceRows
from ..selection._held_out import HeldOutRule

# With fewer rows, a median is too noisy to judge by.
_FEWEST_ROWS = 10
# The median curve is that of a subset of this many rows.
_MEDIAN_ROWS = 200
# A departure is wild if it is this many times the median one, and this many
# times the next smaller one.
_WILD_OVER_MEDIAN = 50
_WILD_OVER_NEXT = 10
# Both factors for a spike. They are low, as a smoother loses nothing by
# choosing its bandwidth without a curve.
_SPIKE_FACTOR = 5


def wrong_curves(data: Data, response: Response, rule: HeldOutRule) -> Mask:
    """Mark the rows with a wild value in X, such as a code for a missing one.

    A value is wild if it lies far beyond a break in the rows' departures from
    the median curve; a long tail has no break. Wild rows stay if they explain
    one another, as the positives among blanks do.
    """
    found = np.zeros(len(data), dtype=bool)
    if len(data) < _FEWEST_ROWS:
        return found
    for values in numbers_of(data):
        # `values` has the shape (rows, points, coordinates). `sizes` has a
        # column for the largest departure in each coordinate, and then one for
        # the largest second difference in each.
        subset = seeded_subset(len(values), _MEDIAN_ROWS)
        median = np.median(values[subset], axis=0)
        blocks = row_blocks(len(values), values[0].size)
        sizes = np.vstack(
            [largest_departures(values[b] - median) for b in blocks]
        )
        for column, size in enumerate(sizes.T):
            wild = np.flatnonzero(
                beyond_a_break(size, _WILD_OVER_MEDIAN, _WILD_OVER_NEXT)
            )
            if len(wild):
                # Sizes that span decades, such as counts, need a wider break.
                top = np.delete(size, wild).max()
                wild = wild[size[wild] / top >= (top / np.median(size)) ** 2]
            if len(wild):
                coordinate = column % values.shape[2]
                found[wild] |= ~_explain_each_other(
                    values[wild, :, coordinate],
                    median[:, coordinate],
                    wild,
                    response,
                    rule,
                )
    return found


def spiked_curves(curves: FDataGrid) -> Mask:
    """Mark the curves with a jump far larger than any in the others."""
    values = curves.data_matrix.reshape(len(curves), -1, curves.dim_codomain)
    jumps = np.abs(np.diff(values, axis=1)).max(axis=1, initial=0)
    by_coordinate = [
        beyond_a_break(sizes, _SPIKE_FACTOR, _SPIKE_FACTOR)
        for sizes in jumps.T
    ]
    return np.asarray(np.any(by_coordinate, axis=0))


def _explain_each_other(
    values: Floats,
    median: Floats,
    rows: Indices,
    response: Response,
    rule: HeldOutRule,
) -> Mask:
    """Mark the wild rows that seem real, as a similar wild row predicts y.

    A row's partner is the nearest other wild row, if that is nearer than the
    median curve. Scans of the same sample are no partners, and nor are rows
    with the very same extreme value, which is then a code. The rows with
    partners are marked if the partners' responses have less than half the
    squared error of the ordinary rows' mean response.

    Args:
        values: The wild curves in one coordinate, of shape (wild, points).
        median: The median curve in that coordinate, of shape (points,).
        rows: The wild curves' places among all rows, of shape (wild,).
        response: The responses of all rows.
        rule: Gives the sample of each of all rows.
    """
    departures = values - median
    y = response.matrix
    peaks = values[np.arange(len(rows)), np.abs(departures).argmax(axis=1)]
    measure = EuclideanMeasure(departures)
    samples = rule.samples[rows]

    def nearest(block: Floats, at: slice) -> Floats:
        is_same_sample = samples[at, np.newaxis] == samples
        is_same_peak = peaks[at, np.newaxis] == peaks
        block[is_same_sample | is_same_peak] = np.inf
        return np.column_stack([block.argmin(axis=1), block.min(axis=1)])

    pairs = DistanceRows(
        departures, measure, HeldOutRule.leave_one_out(len(rows))
    )
    partners, distances = pairs.stack(nearest, "").T
    has_partner = distances < np.linalg.norm(departures, axis=1)
    own_y = y[rows[has_partner]]
    partner_y = y[rows[partners.astype(np.intp)][has_partner]]
    ordinary_y = np.delete(y, rows, axis=0).mean(axis=0)
    partner_error = squared_norms(own_y - partner_y).sum()
    ordinary_error = squared_norms(own_y - ordinary_y).sum()
    is_explained: Mask = has_partner & (2 * partner_error < ordinary_error)
    return is_explained
