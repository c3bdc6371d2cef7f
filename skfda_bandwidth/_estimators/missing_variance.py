"""What the gaps of a curve hide of its prediction."""

import numpy as np

from .._data.completion import Gaps
from .._data.imputations import imputations, moved, usual_moves
from .._data.inputs import take_rows
from .._dependence.training import Source
from .._intervals.probabilities import with_same_top_class
from .._numerics.arrays import Floats
from .._numerics.normal_draws import N_DRAWS
from .._numerics.workers import Workers
from .target_fit import Assessment, TargetFit

# Enough training subjects to tell what their visits usually hide.
_SUBJECTS = 10 * N_DRAWS
# Well-seen curves keep the noise, taken to be this share of the squared error.
_LEAST_ERROR = 0.5


def allow_for_gaps(
    source: Source,
    fits: list[TargetFit],
    found: list[Assessment],
    gaps: Gaps,
    workers: Workers,
) -> list[Assessment]:
    """Add to each fit's assessment the variance that gaps hide.

    It is the mean squared change of the prediction over multiple imputations
    of the curve. Class probabilities become their mean over those.
    """
    if not gaps and not any(
        each.visits for each in source.form.completions.values()
    ):
        return found
    means = [each.values.copy() for each in found]
    hidden = [
        np.zeros_like(source.response.at_points(each.values)) for each in found
    ]
    groups = max(
        fits, key=lambda fit: len(fit.training)
    ).training.groups.copy()
    groups[np.concatenate([fit.gross_errors for fit in fits])] = -1
    blocks = imputations(found[0].data, gaps, groups) if gaps else []
    for rows, versions in blocks:
        for j, fit in enumerate(fits):
            values = fit.assess(versions, workers).values
            changes = values - found[j].values[rows.repeat(N_DRAWS)]
            squares = source.response.at_points(changes) ** 2
            hidden[j][rows] = _mean_of_draws(squares)
            means[j][rows] = _mean_of_draws(values)
    return [
        _widened(fit, each, mean, own, _usually_hidden(source, fit, workers))
        for fit, each, mean, own in zip(
            fits, found, means, hidden, strict=True
        )
    ]


def _mean_of_draws(values: Floats) -> Floats:
    return np.asarray(values.reshape(-1, N_DRAWS, values.shape[1]).mean(1))


def _usually_hidden(
    source: Source, fit: TargetFit, workers: Workers
) -> Floats:
    """Return the variance that sparse visits hide in the mean training row.

    For gaps in a grid it is taken as 0. A training curve that lacks the same
    points shows no error there, so its part is not counted twice.
    """
    completions = {
        label: completion
        for label, completion in source.form.completions.items()
        if completion.visits
    }
    if not completions:
        return np.zeros_like(fit.squared_errors)
    rows = fit.training.rows[fit.training.shuffled()[:_SUBJECTS]]
    data = take_rows(source.data, rows)
    moves = usual_moves(completions, len(rows))
    # A central difference, as the fit at a training curve knows its response.
    up, down = (
        fit.assess(
            moved(data, {k: sign * v for k, v in moves.items()}), workers
        ).values
        for sign in (1, -1)
    )
    changes = source.response.at_points(up - down) / 2
    return np.asarray(np.square(changes).mean(axis=0))


def _widened(
    fit: TargetFit,
    found: Assessment,
    means: Floats,
    hidden: Floats,
    usual: Floats,
) -> Assessment:
    """Count what is hidden beyond the `usual`, which the residuals hold."""
    # No more can have been hidden of the training rows than their whole error.
    factors = 1 / fit.relative(usual[np.newaxis]).clip(1)
    excess = factors * (hidden - usual)
    added = excess.clip(0)
    if fit.training.response.classes is not None:
        total = hidden.sum(axis=1, keepdims=True)
        shares = added.sum(axis=1, keepdims=True) / np.where(total, total, 1)
        mixed = found.values + shares * (means - found.values)
        values = with_same_top_class(mixed, found.values)
        spread = np.sqrt(found.novelty.spread**2 + fit.relative(added)[:, 0])
        novelty = found.novelty._replace(spread=spread)
        return found._replace(values=values, novelty=novelty, hidden=added)
    squares = 1 + fit.relative(excess).max(axis=1)
    spread = found.novelty.spread * np.sqrt(squares.clip(_LEAST_ERROR, 1))
    novelty = found.novelty._replace(spread=spread)
    return found._replace(novelty=novelty, hidden=added)
