"""Find the responses that seem wrong, such as a slipped decimal point.

A quick kernel ridge fit, called the judge, finds them by their held-out
errors, so that the model itself is fitted only once. A suspect is a row with a
large error, and a code is a value that stands for a missing one, as 0 may.

See "Wrong responses" in docs/methods.md.
"""

from dataclasses import replace

import numpy as np
from scipy import stats

from .._data.responses import Response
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
from .._smoothers.embedding import fit_metric, problem_under
from .._smoothers.ridge import Ridge, Whitening
from .._typing import MetricLike
from ..kernels import matern
from ..metrics._foreign import learns_from_y
from ..metrics._multi_view import MultiViewDistance, RoughMultiViewDistance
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
# Two wrong samples may share a value by chance, but hardly this many.
_FEWEST_CODES = 3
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


def wrong_responses(training: TrainingSet, metric: MetricLike) -> Mask:
    """Mark the rows whose responses spoil the predictions of all rows."""
    y = training.response.matrix
    all_rows = np.ones(len(y), dtype=np.bool_)
    if not _can_be_judged(training):
        return ~all_rows

    # Step 1: find the suspects, from a fit on which no response has much pull.
    clipped = _clipped(y)
    is_rough = type(metric) is MultiViewDistance and len(y) <= _ROUGH_ROWS
    quick = RoughMultiViewDistance() if is_rough else metric
    judge = _Judge(training, quick, clipped)
    predicted = judge.predict(clipped, all_rows)
    predicted, is_kept = _trimmed(judge, y, predicted, all_rows)
    if is_kept.all():
        return ~all_rows

    # Step 2: wrong values spoil the other rows' predictions, whereas true
    # extremes help one another. So all rows must gain, the suspects too. The
    # gain must be significant, unless a code is evidence enough.
    errors = _norms(y - predicted)
    gains = _norms(y - judge.predict(y, all_rows)) - errors
    samples = training.rule.samples
    has_code = _are_codes(y, ~is_kept, samples).any()
    if gains.mean() <= (0 if has_code else 2 * stats.sem(gains)):
        return ~all_rows

    # Step 3: a fit to the responses as they are must not explain the extremes.
    # It is the last check before rows are dropped, so it uses the full metric.
    unexplained = y - _Judge(training, metric, y).predict(y, all_rows)
    variance = (y - predicted).var(axis=0).sum()
    if squared_norms(unexplained).mean() < (1 - _EXPLAINED) * variance:
        return ~all_rows

    # Step 4: even clipped, wrong responses spoil a metric that learns from
    # them. So learn it again with their predictions in their place. That bears
    # out any suspect, which is why it waits until some are known to be wrong.
    if learns_from_y(metric):
        mended = np.where(is_kept[:, np.newaxis], y, predicted)
        judge = _Judge(training, quick, mended)
        predicted = judge.predict(y, is_kept)
        predicted, is_kept = _trimmed(judge, y, predicted, is_kept)
        errors = _norms(y - predicted)
        gains = _norms(y - judge.predict(y, all_rows)) - errors

    # Step 5: drop the worst suspects first, for as long as that helps.
    is_wrong = ~all_rows
    while (is_left := ~is_kept & ~is_wrong).any():
        # Chance often gives a few suspects, but seldom many. So the fewer are
        # left, the more evidence they need.
        if gains.mean() <= 2 * stats.sem(gains) / is_left.sum():
            break
        # Rank by the lesser of the errors without and with the other suspects,
        # since a suspect that they predict well is a true extreme.
        least = np.minimum(errors, errors + gains)
        is_wrong |= is_left & (least >= least[is_left].max() / 2)
        gains = _norms(y - judge.predict(y, ~is_wrong)) - errors
    return is_wrong | _are_codes(y, is_wrong, samples)


def _trimmed(
    judge: "_Judge", y: Floats, predicted: Floats, is_kept: Mask
) -> tuple[Floats, Mask]:
    """Refit without the suspects; return the predictions and the kept rows.

    The search starts from `predicted`, a fit to the rows that `is_kept` marks.
    All rows are kept in the end, unless some suspect stands out on the scale
    of logarithms too.
    """
    for _ in range(_MOST_REFITS):
        errors = _norms(y - predicted)
        usual = _usual_error(errors[is_kept], y[is_kept])
        is_small = errors <= _SUSPECT * usual
        if np.array_equal(is_small, is_kept):
            break
        is_kept = is_small
        predicted = judge.predict(y, is_kept)

    # Some kinds of curve have noisier responses than others. So a suspect is
    # cleared unless it also stands out among the rows that resemble it. This
    # waits until now, as wrong rows would otherwise clear each other.
    for _ in range(_MOST_REFITS):
        errors = _norms(y - predicted)
        suspects = np.flatnonzero(~is_kept)
        local_errors = judge.local_errors(errors, is_kept)
        cleared = suspects[errors[suspects] <= _SUSPECT * local_errors]
        if not len(cleared):
            break
        is_kept[cleared] = True
        predicted = judge.predict(y, is_kept)

    ratios = _error_ratios(y, predicted, is_kept)
    return predicted, is_kept | (ratios[~is_kept] <= _SUSPECT).all()


def _are_codes(y: Floats, is_wrong: Mask, samples: Indices) -> Mask:
    """Mark the rows whose value recurs, and is wrong in most of its samples.

    `y` has the shape (n, q), and `samples` gives the sample of each row.
    """
    values = np.unique(y, axis=0, return_inverse=True)[1].ravel()
    scans = np.unique(samples, return_index=True)[1]
    counts = np.bincount(values[scans])
    n_wrong = np.bincount(values[scans], is_wrong[scans])
    is_code: Mask = (counts >= _FEWEST_CODES) & (n_wrong > counts / 2)
    return is_code[values]


def suspect_responses(training: TrainingSet, held_out: Floats) -> Mask:
    """Mark the rows that a model's held-out predictions miss by far."""
    if not _can_be_judged(training):
        return np.zeros(len(training), dtype=np.bool_)
    y = training.response.matrix
    predicted = training.response.coordinates(held_out)
    all_rows = np.ones(len(y), dtype=np.bool_)
    return _error_ratios(y, predicted, all_rows) > _SUSPECT_UNTESTED


def may_be_wrong(training: TrainingSet, held_out: Floats) -> bool:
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
