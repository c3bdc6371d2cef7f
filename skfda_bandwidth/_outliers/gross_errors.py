"""Find the training rows that seem wrong, in y or in X.

A kernel ridge fit judges the responses, so that the model itself is fitted
only once. The steps are those of "Wrong responses" in the page of methods.
"""

from dataclasses import replace

import numpy as np
from scipy import stats
from skfda import FDataGrid

from .._data.responses import Response
from .._dependence.neighbors import numbers_of
from .._dependence.training import TrainingSet
from .._numerics.arrays import (
    TIE,
    Floats,
    Indices,
    Mask,
    row_blocks,
    seeded_subset,
    squared_norms,
)
from .._numerics.euclidean import EuclideanMeasure
from .._numerics.wild_rows import beyond_a_break, largest_departures
from .._smoothers.embedding import fit_metric, problem_under
from .._smoothers.ridge import Ridge, Whitening
from .._typing import Data, MetricLike
from ..kernels import matern
from ..metrics._multi_view import MultiViewDistance, RoughMultiViewDistance
from ..selection._distances import DistanceRows
from ..selection._held_out import HeldOutRule
from ..selection._splits import rule_among

# In median absolute deviations; for normal responses, two standard deviations.
_CLIP = 3
# In median absolute residuals; for normal errors, four standard deviations.
_SUSPECT = 6
# Without the test of step 3, a row must stand out further.
_SUSPECT_UNTESTED = 8
_MOST_REFITS = 4
# Slips grow with the response, so the curves explain a little of them: at most
# about their share of the rows.
_EXPLAINED = 0.25
# With fewer rows, a median residual tells nothing.
_FEWEST_ROWS = 10
# The judge need not be as sharp as the model.
_LANDMARKS = 250
_ALPHAS = np.logspace(-10, 0, 11)
_WIDTH = 2
# With more rows, learning the judge's metric is a small part of a fit, and a
# rough one would mistake more of them for wrong.
_ROUGH_ROWS = 2500


def wrong_rows(
    training: TrainingSet, metric: MetricLike, held_out: Floats | None = None
) -> Mask:
    """Mark the rows that seem wrong in X, or among the others in y.

    `held_out` has the predictions of a model that keeps every row.
    """
    is_wrong = wrong_curves(training.data, training.response, training.rule)
    if held_out is None or _may_be_wrong(training, held_out):
        sound = training.subset(np.flatnonzero(~is_wrong))
        is_wrong[~is_wrong] = _wrong_responses(sound, metric)
    return is_wrong


def _wrong_responses(training: TrainingSet, metric: MetricLike) -> Mask:
    """Mark the rows whose responses spoil the predictions of all rows."""
    y = training.response.matrix
    every = np.ones(len(y), dtype=np.bool_)
    if not _can_be_judged(training):
        return ~every

    # Step 1: start from a fit on which no response has much pull.
    clipped = _clipped(y)
    is_rough = type(metric) is MultiViewDistance and len(y) <= _ROUGH_ROWS
    quick = RoughMultiViewDistance() if is_rough else metric
    judge = _Judge(training, quick, clipped)
    predicted = judge.predict(clipped, every)

    # Step 2: set aside the rows with large errors, and refit without them.
    is_kept = every
    for _ in range(_MOST_REFITS):
        errors = _sizes(y - predicted)
        is_small = errors <= _SUSPECT * _usual_error(
            errors[is_kept], y[is_kept]
        )
        if np.array_equal(is_small, is_kept):
            break
        is_kept = is_small
        predicted = judge.predict(y, is_kept)
    if not (_error_ratios(y, predicted, is_kept) > _SUSPECT)[~is_kept].any():
        return ~every

    # Step 3: wrong values spoil the other rows' predictions, whereas true
    # extremes help one another. So all rows must gain, those set aside too,
    # and a fit to the responses as they are must not explain the extremes.
    # That fit is the last defence of right rows, so it is never a rough one.
    errors = _sizes(y - predicted)
    gains = _sizes(y - judge.predict(y, every)) - errors
    if gains.mean() <= 2 * stats.sem(gains):
        return ~every
    unexplained = y - _Judge(training, metric, y).predict(y, every)
    variance = (y - predicted).var(axis=0).sum()
    if squared_norms(unexplained).mean() < (1 - _EXPLAINED) * variance:
        return ~every

    # Step 4: give up the worst rows first, and no more than it helps to.
    is_wrong = ~every
    while (is_left := ~is_kept & ~is_wrong).any():
        # Chance often gives one suspect, which thus needs its own evidence.
        margin = 2 * stats.sem(gains) if is_left.sum() == 1 else 0
        if gains.mean() <= margin:
            break
        # A suspect that the other suspects explain is a true extreme.
        least = np.minimum(errors, errors + gains)
        is_wrong |= is_left & (least >= least[is_left].max() / 2)
        gains = _sizes(y - judge.predict(y, ~is_wrong)) - errors

    # A value that is wrong in most of its rows is a code, as 0 may be.
    values = np.unique(y, axis=0, return_inverse=True)[1].ravel()
    is_code = np.bincount(values, is_wrong) > np.bincount(values) / 2
    return is_wrong | is_code[values]


def suspect_responses(training: TrainingSet, held_out: Floats) -> Mask:
    """Mark the rows that a model's held-out predictions miss by far."""
    if not _can_be_judged(training):
        return np.zeros(len(training), dtype=np.bool_)
    y = training.response.matrix
    predicted = training.response.coordinates(held_out)
    every = np.ones(len(y), dtype=np.bool_)
    return _error_ratios(y, predicted, every) > _SUSPECT_UNTESTED


def _may_be_wrong(training: TrainingSet, held_out: Floats) -> bool:
    """Whether a model that keeps every row has any worth judging.

    `held_out` has its predictions of the scored rows. That is cheaper than
    the judge, which is then asked only to name the rows.
    """
    if not _can_be_judged(training):
        return False
    y = training.response.matrix
    errors = _sizes(
        y[training.scored] - training.response.coordinates(held_out)
    )
    deviations = _sizes(y - np.median(y, axis=0))
    limit = 2 * _SUSPECT
    return bool(
        errors.max() > limit * _usual_error(errors, y[training.scored])
        or deviations.max() > limit * _usual_error(deviations, y)
    )


def _can_be_judged(training: TrainingSet) -> bool:
    """Whether a response can be wrong by its size, as a class cannot."""
    response = training.response
    is_quantity = (
        response.classes is None and len(np.unique(response.values)) > 2
    )
    return is_quantity and training.rule.samples.max() + 1 >= _FEWEST_ROWS


def _error_ratios(y: Floats, predicted: Floats, is_kept: Mask) -> Floats:
    """Return each error over the usual one of the kept rows.

    The errors of a positive response often grow with it. So its ratio is at
    most that on the scale of logarithms.
    """

    def ratios(residuals: Floats) -> Floats:
        errors = _sizes(residuals)
        usual = _usual_error(errors[is_kept], y[is_kept])
        return errors / (max(usual, TIE * errors.max()) or 1)

    if not (y > 0).all():
        return ratios(y - predicted)
    logs = np.log(y / predicted.clip(y.min(axis=0)))
    return np.minimum(ratios(y - predicted), ratios(logs))


def _usual_error(errors: Floats, y: Floats) -> float:
    """Return the median error, without the blanks that many rows may be."""
    varies = (y != np.median(y, axis=0)).any(axis=1)
    return float(np.median(errors[varies] if varies.any() else errors))


def _sizes(residuals: Floats) -> Floats:
    return np.asarray(np.linalg.norm(residuals, axis=1))


def _clipped(y: Floats) -> Floats:
    center = np.median(y, axis=0)
    sizes = _sizes(y - center)
    limit = _CLIP * np.median(sizes[sizes > 0])
    factors = limit / sizes.clip(limit)
    return np.asarray(center + (y - center) * factors[:, np.newaxis])


class _Judge:
    """Held-out kernel ridge fits to any of the rows, on fixed features."""

    def __init__(
        self, training: TrainingSet, metric: MetricLike, y: Floats
    ) -> None:
        # Only the scans of one sample share a measurement of y.
        self._rule = replace(
            training.rule, groups=training.rule.samples, gap=0
        )
        training = replace(training, response=Response(y), rule=self._rule)
        fitted, embedding = fit_metric(metric, training)
        problem = problem_under(fitted, training, embedding=embedding)
        landmarks = seeded_subset(len(y), _LANDMARKS)
        distances = problem.to_landmarks(landmarks)
        largest = distances.max() or 1
        distances /= largest
        width = _WIDTH * np.sqrt(np.square(distances).mean()) or 1
        kernel = matern(distances / width)
        whiten = Whitening.of(kernel[landmarks])
        self._features = whiten(kernel - kernel.mean(axis=0))

    def predict(self, y: Floats, is_kept: Mask) -> Floats:
        """Predict each row from the kept ones, but for its own sample."""
        rows = np.flatnonzero(is_kept)
        rule = rule_among(self._rule, rows)
        features = self._features[rows]
        ridge = Ridge.on_features(features.__getitem__, y[rows], rule.weights)
        residuals = ridge.residuals(rule, np.arange(len(rows)), _ALPHAS)
        best = int(rule.mean(np.square(residuals).sum(axis=2)).argmin())
        slopes = ridge.slopes(_ALPHAS[best])
        predicted = (
            rule.mean(y[rows]) + (self._features - ridge.center) @ slopes
        )
        predicted[rows] = y[rows] - residuals[:, best]
        return np.asarray(predicted)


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
        median = np.median(values[seeded_subset(len(values), 200)], axis=0)
        blocks = row_blocks(len(values), values[0].size)
        sizes = np.vstack(
            [largest_departures(values[b] - median) for b in blocks]
        )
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
    departures = values - median
    y = response.matrix
    peaks = values[np.arange(len(rows)), np.abs(departures).argmax(axis=1)]
    measure = EuclideanMeasure(departures)
    some = rule.samples[rows]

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
