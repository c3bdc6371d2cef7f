"""The uncertainty that a curve's missing points add to its prediction.

A curve may have gaps in its grid, or be observed at only a few *visits*. Its
*missing variance*, called `hidden` in the code, is estimated by multiple
imputation. In shapes, m counts the new curves, q the columns of the encoded
response, and p the targets, classes or points of a response curve.
See "Completing curves" in docs/methods.md.
"""

import numpy as np

from .._data.completion import CompletionRecords
from .._data.imputations import imputations, moved, usual_moves
from .._data.inputs import take_rows
from .._dependence.training import Source
from .._intervals.probabilities import with_same_top_class
from .._numerics.arrays import Floats
from .._numerics.normal_draws import N_DRAWS
from .._numerics.workers import Workers
from .target_fit import Assessment, TargetFit

# The number of training subjects on which their mean missing variance is
# estimated.
_MOST_SUBJECTS = 10 * N_DRAWS
# A curve that is observed more fully than the training curves gets a smaller
# squared error, but at least this share of theirs, which is taken to be noise.
_LEAST_ERROR_SHARE = 0.5


def add_missing_variance(
    source: Source,
    fits: list[TargetFit],
    found: list[Assessment],
    missing: CompletionRecords,
    workers: Workers,
) -> list[Assessment]:
    """Add to each fit's assessment the variance due to missing points.

    It is the mean squared change of the prediction over multiple imputations
    of the curve. Class probabilities move towards their mean over those.

    Args:
        source: The training data.
        fits: The fit of each target.
        found: Each fit's assessment of the completed curves.
        missing: Which points of the new curves were missing.
        workers: Runs the predictions.
    """
    has_visits = any(each.visits for each in source.form.completions.values())
    if not missing and not has_visits:
        return found
    means = [each.values.copy() for each in found]
    hidden = [
        np.zeros_like(source.response.at_points(each.values)) for each in found
    ]

    # The errors of completion are learnt from the training curves, held out by
    # group. The group -1 leaves out the rows that seem wrong.
    fullest = max(fits, key=lambda fit: len(fit.training))
    groups = fullest.training.groups.copy()
    groups[np.concatenate([fit.gross_errors for fit in fits])] = -1

    # Predict N_DRAWS imputed versions of each incomplete curve.
    blocks = imputations(found[0].data, missing, groups) if missing else []
    for rows, versions in blocks:
        for j, fit in enumerate(fits):
            values = fit.assess(versions, workers).values
            changes = values - found[j].values[rows.repeat(N_DRAWS)]
            squares = source.response.at_points(changes) ** 2
            hidden[j][rows] = _mean_of_draws(squares)
            means[j][rows] = _mean_of_draws(values)
    return [
        _with_missing_variance(
            fit,
            each,
            mean,
            own,
            _training_missing_variance(source, fit, workers),
        )
        for fit, each, mean, own in zip(
            fits, found, means, hidden, strict=True
        )
    ]


def _mean_of_draws(values: Floats) -> Floats:
    """Average each run of `N_DRAWS` rows, which are versions of one curve."""
    means: Floats = values.reshape(-1, N_DRAWS, values.shape[1]).mean(1)
    return means


def _training_missing_variance(
    source: Source, fit: TargetFit, workers: Workers
) -> Floats:
    """Return the mean missing variance of the training rows, as (p,).

    It is estimated for curves that came as visits. For gaps in a grid it is
    taken as 0: a training curve that lacks the same points shows no error of
    completion there, so its part is not counted twice.
    """
    completions = {
        label: completion
        for label, completion in source.form.completions.items()
        if completion.visits
    }
    if not completions:
        return np.zeros_like(fit.squared_errors)
    rows = fit.training.rows[fit.training.shuffled()[:_MOST_SUBJECTS]]
    data = take_rows(source.data, rows)
    moves = usual_moves(completions, len(rows))

    def predict_moved(sign: int) -> Floats:
        signed = {label: sign * move for label, move in moves.items()}
        return fit.assess(moved(data, signed), workers).values

    # Use a central difference, because the fit at the unmoved training curve
    # has seen that curve's response.
    up = predict_moved(1)
    down = predict_moved(-1)
    changes = source.response.at_points(up - down) / 2
    variances: Floats = np.square(changes).mean(axis=0)
    return variances


def _with_missing_variance(
    fit: TargetFit,
    found: Assessment,
    means: Floats,
    hidden: Floats,
    usual: Floats,
) -> Assessment:
    """Return an assessment that allows for the excess missing variance.

    The fit's residuals already include the training rows' missing variance, so
    only a curve's difference from that counts.

    Args:
        fit: The fit of the target.
        found: Its assessment of the completed curves.
        means: The mean predictions over the imputations, of shape (m, q).
        hidden: The new curves' missing variance, of shape (m, p).
        usual: The training rows' mean missing variance, of shape (p,).
    """
    # The training rows' missing variance cannot exceed their whole squared
    # error. If its estimate does, scale all the estimates down alike.
    factors = 1 / fit.relative(usual[np.newaxis]).clip(1)
    excess = factors * (hidden - usual)
    added = excess.clip(0)
    if fit.training.response.classes is not None:
        # Move the probabilities towards their mean over the imputations, by
        # the share of the variance that is new, and keep the top class.
        total = hidden.sum(axis=1, keepdims=True)
        shares = added.sum(axis=1, keepdims=True) / np.where(total, total, 1)
        mixed = found.values + shares * (means - found.values)
        values = with_same_top_class(mixed, found.values)
        spread = np.sqrt(found.novelty.spread**2 + fit.relative(added)[:, 0])
        novelty = found.novelty._replace(spread=spread)
        return found._replace(values=values, novelty=novelty, hidden=added)

    # A negative excess narrows the intervals; a positive one is in `added`.
    squares = 1 + fit.relative(excess).max(axis=1)
    spread = found.novelty.spread * np.sqrt(
        squares.clip(_LEAST_ERROR_SHARE, 1)
    )
    novelty = found.novelty._replace(spread=spread)
    return found._replace(novelty=novelty, hidden=added)
