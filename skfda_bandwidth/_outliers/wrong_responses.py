"""Find the responses that seem wrong, such as a slipped decimal point.

A quick kernel ridge fit, called the judge, finds them by their held-out
errors, so that the model itself is fitted only once. A suspect is a row with a
large error, and a code is a value that stands for a missing one, as 0 may.

See "Wrong responses" in docs/methods.md.
"""


import numpy as np
from scipy import stats

from .._dependence.training import TrainingSet
from .._numerics.arrays import (
    TIE,
    Floats,
    Indices,
    Mask,
    squared_norms,
)
from .._typing import MetricLike
from ..metrics._foreign import learns_from_y
from .judge import Judge, quick_metric

# The first fit clips the responses at this many median absolute deviations,
# which for normal responses is two standard deviations.
_CLIP = 3
# A row is suspect if its error is this many times the median one, which for
# normal errors is four standard deviations.
_SUSPECT = 6
# The limit is higher where no test checks that dropping the row helps.
_SUSPECT_UNTESTED = 8
_MOST_REFITS = 4
# Extreme responses are right if the curves explain this share of the variance
# that they add. Slips grow with the response, so the curves explain a little
# of them too: at most about their share of the rows.
_EXPLAINED = 0.25
# Two wrong samples may share a value by chance, but hardly this many.
_FEWEST_CODES = 3
# With fewer rows, a median is too noisy to judge by.
_FEWEST_ROWS = 10


def wrong_responses(training: TrainingSet, metric: MetricLike) -> Mask:
    """Mark the rows whose responses spoil the predictions of all rows."""
    y = training.response.matrix
    all_rows = np.ones(len(y), dtype=np.bool_)
    if not can_be_judged(training):
        return ~all_rows

    # Step 1: find the suspects, from a fit on which no response has much pull.
    clipped = winsorised(y)
    quick = quick_metric(metric, len(y))
    judge = Judge(training, quick, clipped)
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
    unexplained = y - Judge(training, metric, y).predict(y, all_rows)
    variance = (y - predicted).var(axis=0).sum()
    if squared_norms(unexplained).mean() < (1 - _EXPLAINED) * variance:
        return ~all_rows

    # Step 4: even clipped, wrong responses spoil a metric that learns from
    # them. So learn it again with their predictions in their place. That bears
    # out any suspect, which is why it waits until some are known to be wrong.
    if learns_from_y(metric):
        mended = np.where(is_kept[:, np.newaxis], y, predicted)
        judge = Judge(training, quick, mended)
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
    judge: Judge, y: Floats, predicted: Floats, is_kept: Mask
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
    if not can_be_judged(training):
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
    if not can_be_judged(training):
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


def can_be_judged(training: TrainingSet) -> bool:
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


def winsorised(y: Floats) -> Floats:
    """Winsorise the rows of `y` (n, q) by their distance from the median."""
    center = np.median(y, axis=0)
    sizes = _norms(y - center)
    limit = _CLIP * np.median(sizes[sizes > 0])
    factors = limit / sizes.clip(limit)
    return np.asarray(center + (y - center) * factors[:, np.newaxis])
