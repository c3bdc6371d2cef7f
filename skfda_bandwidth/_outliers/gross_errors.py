"""Find the training rows that seem wrong, in y or in X.

A wrong response is one such as a slipped decimal point. A quick kernel ridge
fit, called the judge, finds those by their held-out errors, so that the model
itself is fitted only once. See "Wrong responses" in docs/methods.md.

A wrong curve has a wild value, far beyond those of all the other curves, such
as a code for a missing value.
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

# The first fit clips the responses at this many median absolute deviations,
# which for normal responses is two standard deviations.
_CLIP = 3
# A row is suspect if its error is this many times the median one, which for
# normal errors is four standard deviations.
_SUSPECT = 6
# The limit is higher where no test checks that dropping the row helps.
_SUSPECT_UNTESTED = 8
_MOST_REFITS = 4
# The local error is the median of this many neighbours' errors, which gives it
# to within about a third. The neighbours are sought among a subset of the
# rows, to save time.
_NEIGHBORS = 15
_NEIGHBOR_CANDIDATES = 2000
# Extreme responses are right if the curves explain this share of the variance
# that they add. Slips grow with the response, so the curves explain a little
# of them too: at most about their share of the rows.
_EXPLAINED = 0.25
# With fewer rows, a median is too noisy to judge by.
_FEWEST_ROWS = 10
# The judge need not be as accurate as the model. So it has few landmarks (the
# rows on which its kernels are centred), a coarse grid of ridge penalties, and
# a fixed kernel width, in units of the root mean square distance.
_LANDMARKS = 250
_ALPHAS = np.logspace(-10, 0, 11)
_WIDTH = 2
# Up to this many rows, the judge's metric is learnt roughly, to save time.
# With more, learning it is a small part of a fit, and a rough one would
# mistake more rows for wrong.
_ROUGH_ROWS = 2500
# The median curve is that of a subset of this many rows.
_MEDIAN_ROWS = 200
# A departure is wild if it is this many times the median one, and this many
# times the next smaller one.
_WILD_OVER_MEDIAN = 50
_WILD_OVER_NEXT = 10
# Both factors for a spike. They are low, as a smoother loses nothing by
# choosing its bandwidth without a curve.
_SPIKE_FACTOR = 5


def wrong_rows(
    training: TrainingSet, metric: MetricLike, held_out: Floats | None = None
) -> Mask:
    """Mark the rows with a wrong curve, and among the rest a wrong response.

    `held_out` has the held-out predictions of the rows `training.scored` by a
    model that keeps every row. If they show no large error, the responses are
    not examined further.
    """
    is_wrong = wrong_curves(training.data, training.response, training.rule)
    if held_out is None or _may_be_wrong(training, held_out):
        sound = training.subset(np.flatnonzero(~is_wrong))
        is_wrong[~is_wrong] = _wrong_responses(sound, metric)
    return is_wrong


def _wrong_responses(training: TrainingSet, metric: MetricLike) -> Mask:
    """Mark the rows whose responses spoil the predictions of all rows."""
    y = training.response.matrix
    all_rows = np.ones(len(y), dtype=np.bool_)
    if not _can_be_judged(training):
        return ~all_rows

    # Step 1: start from a fit on which no response has much pull.
    clipped = _clipped(y)
    is_rough = type(metric) is MultiViewDistance and len(y) <= _ROUGH_ROWS
    quick = RoughMultiViewDistance() if is_rough else metric
    judge = _Judge(training, quick, clipped)
    predicted = judge.predict(clipped, all_rows)

    # Step 2: set aside the rows with large errors, and refit without them.
    is_kept = all_rows
    for _ in range(_MOST_REFITS):
        errors = _norms(y - predicted)
        is_small = errors <= _SUSPECT * _usual_error(
            errors[is_kept], y[is_kept]
        )
        if np.array_equal(is_small, is_kept):
            break
        is_kept = is_small
        predicted = judge.predict(y, is_kept)
    # Some kinds of curve have noisier responses than others. So a suspect is
    # cleared unless it also stands out among the rows that resemble it.
    # Cleared rows then count as neighbours of the remaining suspects.
    for _ in range(_MOST_REFITS):
        errors = _norms(y - predicted)
        suspects = np.flatnonzero(~is_kept)
        local_errors = judge.local_errors(errors, is_kept)
        cleared = suspects[errors[suspects] <= _SUSPECT * local_errors]
        if not len(cleared):
            break
        is_kept[cleared] = True
        predicted = judge.predict(y, is_kept)
    if not (_error_ratios(y, predicted, is_kept) > _SUSPECT)[~is_kept].any():
        return ~all_rows

    # Step 3: wrong values spoil the other rows' predictions, whereas true
    # extremes help one another. So all rows must gain, those set aside too,
    # and a fit to the responses as they are must not explain the extremes.
    # That fit is the last check before rows are dropped, so it uses the full
    # metric and not the rough one.
    errors = _norms(y - predicted)
    gains = _norms(y - judge.predict(y, all_rows)) - errors
    if gains.mean() <= 2 * stats.sem(gains):
        return ~all_rows
    unexplained = y - _Judge(training, metric, y).predict(y, all_rows)
    variance = (y - predicted).var(axis=0).sum()
    if squared_norms(unexplained).mean() < (1 - _EXPLAINED) * variance:
        return ~all_rows

    # Step 4: drop the worst suspects first, for as long as that helps.
    is_wrong = ~all_rows
    while (is_left := ~is_kept & ~is_wrong).any():
        # Chance often gives a few suspects, but seldom many. So the fewer are
        # left, the more evidence they need.
        margin = 2 * stats.sem(gains) / is_left.sum()
        if gains.mean() <= margin:
            break
        # Rank by the lesser of the errors without and with the other suspects,
        # since a suspect that they predict well is a true extreme.
        least = np.minimum(errors, errors + gains)
        is_wrong |= is_left & (least >= least[is_left].max() / 2)
        gains = _norms(y - judge.predict(y, ~is_wrong)) - errors

    # A value that is wrong in most of its rows is a code for a missing value,
    # as 0 may be, so it is wrong in all of them.
    values = np.unique(y, axis=0, return_inverse=True)[1].ravel()
    is_code = np.bincount(values, is_wrong) > np.bincount(values) / 2
    return is_wrong | is_code[values]


def suspect_responses(training: TrainingSet, held_out: Floats) -> Mask:
    """Mark the rows that a model's held-out predictions miss by far."""
    if not _can_be_judged(training):
        return np.zeros(len(training), dtype=np.bool_)
    y = training.response.matrix
    predicted = training.response.coordinates(held_out)
    all_rows = np.ones(len(y), dtype=np.bool_)
    return _error_ratios(y, predicted, all_rows) > _SUSPECT_UNTESTED


def _may_be_wrong(training: TrainingSet, held_out: Floats) -> bool:
    """Whether any response is extreme enough to be worth fitting the judge.

    `held_out` has a model's held-out predictions of the rows
    `training.scored`. A response is extreme if it is far from its prediction,
    or from the median.
    """
    if not _can_be_judged(training):
        return False
    y = training.response.matrix
    errors = _norms(
        y[training.scored] - training.response.coordinates(held_out)
    )
    deviations = _norms(y - np.median(y, axis=0))
    limit = 2 * _SUSPECT
    return bool(
        errors.max() > limit * _usual_error(errors, y[training.scored])
        or deviations.max() > limit * _usual_error(deviations, y)
    )


def _can_be_judged(training: TrainingSet) -> bool:
    """Whether y is numeric, with over two values, on enough samples."""
    response = training.response
    is_quantity = (
        response.classes is None and len(np.unique(response.values)) > 2
    )
    return is_quantity and training.rule.samples.max() + 1 >= _FEWEST_ROWS


def _error_ratios(y: Floats, predicted: Floats, is_kept: Mask) -> Floats:
    """Return each row's error divided by the usual error of the kept rows.

    `y` and `predicted` have the shape (n, q), and `is_kept` (n,). The errors
    of a positive response often grow with it. So there the ratio is also taken
    on the scale of logarithms, and the smaller one counts.
    """

    def ratios(residuals: Floats) -> Floats:
        errors = _norms(residuals)
        usual = _usual_error(errors[is_kept], y[is_kept])
        return errors / (max(usual, TIE * errors.max()) or 1)

    if not (y > 0).all():
        return ratios(y - predicted)
    logs = np.log(y / predicted.clip(y.min(axis=0)))
    return np.minimum(ratios(y - predicted), ratios(logs))


def _usual_error(errors: Floats, y: Floats) -> float:
    """Return the median of `errors` (n,) where `y` (n, q) is not its median.

    Many rows may be blanks with one response, whose tiny errors would make all
    other errors look large.
    """
    varies = (y != np.median(y, axis=0)).any(axis=1)
    return float(np.median(errors[varies] if varies.any() else errors))


def _norms(residuals: Floats) -> Floats:
    """Return the Euclidean norm of each row."""
    norms: Floats = np.linalg.norm(residuals, axis=1)
    return norms


def _clipped(y: Floats) -> Floats:
    """Winsorise the rows of `y` (n, q) by their distance from the median."""
    center = np.median(y, axis=0)
    sizes = _norms(y - center)
    limit = _CLIP * np.median(sizes[sizes > 0])
    factors = limit / sizes.clip(limit)
    return np.asarray(center + (y - center) * factors[:, np.newaxis])


class _Judge:
    """Held-out kernel ridge fits to any subset of the training rows.

    The metric is learnt once, from the `y` given here. It yields fixed
    Nystroem features of a Matern kernel, so each fit is a cheap ridge
    regression.
    """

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
        """Predict all rows of `y` (n, q) from the rows that `is_kept` marks.

        A kept row is predicted without the scans of its own sample. The
        penalty is the one with the least held-out error.
        """
        rows = np.flatnonzero(is_kept)
        rule = rule_among(self._rule, rows)
        features = self._features[rows]
        ridge = Ridge.on_features(features.__getitem__, y[rows], rule.weights)
        residuals = ridge.residuals(rule, np.arange(len(rows)), _ALPHAS)
        best = int(rule.mean(np.square(residuals).sum(axis=2)).argmin())
        slopes = ridge.slopes(_ALPHAS[best])
        predicted: Floats = (
            rule.mean(y[rows]) + (self._features - ridge.center) @ slopes
        )
        predicted[rows] = y[rows] - residuals[:, best]
        return predicted

    def local_errors(self, errors: Floats, is_kept: Mask) -> Floats:
        """Return, for each row that is not kept, its neighbours' median error.

        `errors` and `is_kept` have the shape (n,). The neighbours are the
        nearest kept rows of other samples, with one scan for each sample.
        """
        samples = self._rule.samples
        suspects = np.flatnonzero(~is_kept)
        kept = np.flatnonzero(is_kept)
        scans = kept[np.unique(samples[kept], return_index=True)[1]]
        scans = scans[seeded_subset(len(scans), _NEIGHBOR_CANDIDATES)]
        count = min(_NEIGHBORS, len(scans))
        measure = EuclideanMeasure(self._features[scans])
        medians = np.empty(len(suspects))
        for block in row_blocks(len(suspects), len(scans)):
            rows = suspects[block]
            distances = measure(self._features[rows], slice(None))
            distances[samples[rows, np.newaxis] == samples[scans]] = np.inf
            nearest = distances.argpartition(count - 1)[:, :count]
            medians[block] = np.median(errors[scans[nearest]], axis=1)
        return medians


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
