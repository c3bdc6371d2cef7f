"""Whether two sets of points have one mean, and how far apart the two are."""

from typing import NamedTuple

import numpy as np

from .arrays import TIE, Floats

# Ridges, as shares of the total variance: from a shift along the leading
# components to one where the curves hardly vary, as instruments differ.
_ALPHAS = np.array([1, 1e-2, 1e-4, 1e-6, 1e-8])


class Move(NamedTuple):
    """The largest standardised statistic, its p-value, and the distance."""

    statistic: float
    pvalue: float
    size: float


def compare_means(
    old: Floats,
    further: Floats,
    new: Floats,
    *,
    least_alpha: float,
    is_series: bool,
    n_resamples: int,
    generator: np.random.RandomState,
) -> Move:
    """Compare two means by Hotelling's T^2, with several ridges.

    Args:
        old: The reference, of shape (points, coordinates), in its own order.
        further: Points that vary as the old ones do, about any other mean.
        new: The points to test, in their own order.
        least_alpha: Directions with a smaller share of the variance count as
            having this much.
        is_series: Whether adjacent points are known to depend on each other.
            If not, the points themselves must show it.
        n_resamples: The number of random rotations.
        generator: Draws them.
    """
    alphas = _ALPHAS.clip(least_alpha)
    serial, excess = _serial_excess(old, new, is_series)
    statistic, pvalue = _rotation_test(
        old, further, new - serial, alphas, n_resamples, generator
    )
    return Move(statistic, pvalue, _size(old, further, new, excess, alphas))


def _serial_excess(
    old: Floats, new: Floats, is_series: bool
) -> tuple[Floats, Floats]:
    """Return what the dependence of adjacent points does to the two means.

    Along each principal axis the points are taken for an AR(1) series. The
    new ones have the old ones' correlation, as far as their own allows.

    Returns:
        The part of the difference of the means that it explains, and rows
        whose sum of squares and products it adds to that difference's
        covariance.
    """
    rows = np.vstack([_centred(old), _centred(new)])
    axes = np.linalg.svd(rows, full_matrices=False).Vh
    old_scores, new_scores = np.split(rows @ axes.T, [len(old)])
    own, margin = _autocorrelations(old_scores)
    # One standard error more, as too low a value costs more than too high.
    error = np.sqrt((1 - own**2).clip(0) / len(old))
    usual = np.where(is_series | (own > margin), own + error, 0)
    # Slow changes gather in the leading axes, and leave the others looking
    # more independent than they are.
    usual = usual.clip(np.median(usual[: 1 + len(usual) // 4]))
    own, margin = _autocorrelations(new_scores)
    batch = usual.clip(own - margin, own + margin)

    plain = np.zeros(len(axes))
    actual = np.zeros(len(axes))
    for scores, correlations in (old_scores, usual), (new_scores, batch):
        if (n := len(scores)) > 1:
            lags = np.arange(1, n)[:, np.newaxis]
            powers = correlations.clip(0, 1 - 1 / (2 * n)) ** lags
            # The share of a point's variance that stays in the mean.
            share = (1 + 2 * ((1 - lags / n) * powers).sum(axis=0)) / n
            plain += scores.var(axis=0) / (n - 1)
            # A short stretch of a series may happen to vary little.
            least = (correlations > 0) * old_scores.var(axis=0)
            actual += share * (scores.var(axis=0) / (1 - share)).clip(least)
    kept = np.sqrt((plain + TIE**2) / (actual + TIE**2))
    move = axes @ (new.mean(axis=0) - old.mean(axis=0))
    excess = np.sqrt((actual - plain).clip(0))
    return ((1 - kept) * move) @ axes, excess[:, np.newaxis] * axes


def _autocorrelations(scores: Floats) -> tuple[Floats, float]:
    """Return the lag-1 correlations of centred columns, and their margin."""
    n = len(scores)
    steps = np.square(np.diff(scores, axis=0)).sum(axis=0)
    totals = np.square(scores).sum(axis=0)
    # By von Neumann's ratio, which centring does not bias.
    return 1 - (steps + TIE**2) / (2 * totals + TIE**2), 2 / np.sqrt(n)


def _rotation_test(
    old: Floats,
    further: Floats,
    new: Floats,
    alphas: Floats,
    n_resamples: int,
    generator: np.random.RandomState,
) -> tuple[float, float]:
    """Return the statistic and p-value for equal means, in any scatter.

    Permutations would take any difference in scatter, as from gaps or from a
    metric that has seen the old rows, for one in the mean. So, much as in
    Scheffe's solution of the Behrens-Fisher problem, each point of the smaller
    set is paired with the mean of a block of the larger. Langsrud's rotation
    test then asks whether these independent differences have the mean 0.
    """
    fewer, more = sorted([new, old], key=len)
    n_pairs = len(fewer)
    blocks = generator.permutation(len(more)) % n_pairs
    means = np.array([more[blocks == k].mean(axis=0) for k in range(n_pairs)])
    # No rotation changes the sum of squares and products of these rows.
    rows = np.vstack([fewer - means, more - means[blocks], _centred(further)])
    vectors, sizes, _ = np.linalg.svd(rows, full_matrices=False)
    variances = sizes[:, np.newaxis] ** 2
    shares = variances / (variances + alphas * (variances.sum() or 1))

    contrasts = generator.normal(size=(1 + n_resamples, n_pairs))
    contrasts[0] = 1
    contrasts /= np.linalg.norm(contrasts, axis=1, keepdims=True)
    table = (contrasts @ vectors[:n_pairs]) ** 2 @ shares
    largest = (_centred(table) / table.std(axis=0).clip(TIE)).max(axis=1)
    return (float(largest[0]), float(np.mean(largest >= largest[0] - TIE)))


def _size(
    old: Floats, further: Floats, new: Floats, excess: Floats, alphas: Floats
) -> float:
    """Return the distance between the means of `old` and `new` points.

    It is Mahalanobis's, less what sampling adds to it, over the distance that
    95% of held-out training points stay within; the largest for any ridge.
    `excess` holds the rows of `_serial_excess`.
    """
    rows = np.vstack([_centred(old), _centred(further)])
    variances, axes = np.linalg.eigh(rows.T @ rows)
    variances = variances.clip(0)[:, np.newaxis]
    precisions = 1 / (variances + alphas * (variances.sum() or 1))

    def squares(points: Floats) -> Floats:
        return np.asarray((points @ axes) ** 2 @ precisions)

    # A row's distance from the mean of the others, under their covariance.
    counts = np.repeat([len(old), len(further)], [len(old), len(further)])
    inflation = (counts / (counts - 1).clip(1))[:, np.newaxis]
    leverages = inflation * squares(rows)
    held_out = leverages / (1 - leverages).clip(TIE)

    chance = held_out[: len(old)].mean(axis=0) / len(old)
    chance += squares(_centred(new)).mean(axis=0) / max(len(new) - 1, 1)
    chance += squares(excess).sum(axis=0)
    move = squares(new.mean(axis=0) - old.mean(axis=0)) - chance
    limit = np.quantile(held_out, 0.95, axis=0).clip(TIE)
    return float(np.sqrt((move / limit).max().clip(0)))


def _centred(points: Floats) -> Floats:
    return points - points.mean(axis=0) if len(points) else points
