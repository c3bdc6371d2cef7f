"""Test whether two sets of points have one mean, and measure the shift.

The old points are the reference, and the new ones a batch that may have
drifted. The statistic is Hotelling's T^2 with a ridge, and its p-value comes
from a rotation test. All sets have the shape (points, coordinates).

See "Testing for drift" in docs/methods.md.
"""

from typing import NamedTuple

import numpy as np

from .arrays import TIE, Floats

# Ridges, as shares of the total variance. A large one detects a shift along
# the leading components. A small one detects a shift in a direction in which
# the curves hardly vary, as a change of instrument may cause.
_ALPHAS = np.array([1, 1e-2, 1e-4, 1e-6, 1e-8])
# The median autocorrelation of the leading axes, one in this many, is the
# least that any axis is given.
_LEADING_DIVISOR = 4
# A shift is measured against this quantile of the old points' own distances.
_REFERENCE_QUANTILE = 0.95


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
    serial, excess = _serial_correction(old, new, is_series)
    statistic, pvalue = _rotation_test(
        old, further, new - serial, alphas, n_resamples, generator
    )
    return Move(
        statistic,
        pvalue,
        _relative_distance(old, further, new, excess, alphas),
    )


def _serial_correction(
    old: Floats, new: Floats, is_series: bool
) -> tuple[Floats, Floats]:
    """Return what the dependence of adjacent points does to the two means.

    Along each principal axis the points are taken for an AR(1) series, whose
    mean varies more than that of independent points. With `is_series` they are
    known to be dependent; otherwise their autocorrelation must show it.

    Returns:
        The part of the difference of the means that is put down to dependence,
        of shape (coordinates,). Also a matrix E of shape (axes, coordinates),
        such that dependence adds E'E to the covariance of that difference.
    """
    rows = np.vstack([_centred(old), _centred(new)])
    axes = np.linalg.svd(rows, full_matrices=False).Vh
    old_scores, new_scores = np.split(rows @ axes.T, [len(old)])

    # Step 1: the old points' autocorrelation along each axis. Add a standard
    # error, as too low a value costs more than too high a one.
    own, margin = _autocorrelations(old_scores)
    error = np.sqrt((1 - own**2).clip(0) / len(old))
    usual = np.where(is_series | (own > margin), own + error, 0)
    # Slow changes gather in the leading axes, and leave the others looking
    # more independent than they are.
    usual = usual.clip(np.median(usual[: 1 + len(usual) // _LEADING_DIVISOR]))

    # Step 2: the new points get the old ones' autocorrelation, as far as it
    # lies within the margin of their own.
    own, margin = _autocorrelations(new_scores)
    batch = usual.clip(own - margin, own + margin)

    # Step 3: the variance of the difference of the means along each axis, for
    # independent points (plain) and for the AR(1) series (actual).
    plain = np.zeros(len(axes))
    actual = np.zeros(len(axes))
    for scores, correlations in (old_scores, usual), (new_scores, batch):
        n = len(scores)
        if n > 1:
            lags = np.arange(1, n)[:, np.newaxis]
            powers = correlations.clip(0, 1 - 1 / (2 * n)) ** lags
            # The share of a point's variance that stays in the mean.
            share = (1 + 2 * ((1 - lags / n) * powers).sum(axis=0)) / n
            plain += scores.var(axis=0) / (n - 1)
            # A short stretch of a series may happen to vary little.
            least = (correlations > 0) * old_scores.var(axis=0)
            actual += share * (scores.var(axis=0) / (1 - share)).clip(least)

    # Step 4: shrink the difference to the variance that independence gives.
    kept = np.sqrt((plain + TIE**2) / (actual + TIE**2))
    move = axes @ (new.mean(axis=0) - old.mean(axis=0))
    excess = np.sqrt((actual - plain).clip(0))
    return ((1 - kept) * move) @ axes, excess[:, np.newaxis] * axes


def _autocorrelations(scores: Floats) -> tuple[Floats, float]:
    """Return the lag-1 correlations of centred columns, and a margin.

    The margin is two standard errors of such a correlation in white noise.
    """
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
    """Return the statistic and the p-value of a test for equal means.

    The two sets may have different covariances, for example from missing
    points, or from a metric that was learnt on the old rows. A permutation
    test would mistake that for a difference in the mean. So, much as in
    Scheffé's solution of the Behrens-Fisher problem, each point of the smaller
    set is paired with the mean of a block of the larger. Langsrud's rotation
    test then asks whether these independent differences have the mean 0.

    The `further` points only add to the covariance. `alphas` are the ridges.
    """
    # Step 1: pair the points with the means of random blocks.
    fewer, more = sorted([new, old], key=len)
    n_pairs = len(fewer)
    blocks = generator.permutation(len(more)) % n_pairs
    means = np.array([more[blocks == k].mean(axis=0) for k in range(n_pairs)])

    # Step 2: decompose the paired differences with the other residuals. No
    # rotation changes their sum of squares and products, so once is enough.
    rows = np.vstack([fewer - means, more - means[blocks], _centred(further)])
    vectors, sizes, _ = np.linalg.svd(rows, full_matrices=False)
    variances = sizes[:, np.newaxis] ** 2
    shares = variances / (variances + alphas * (variances.sum() or 1))

    # Step 3: a rotation turns the mean of the differences into a random unit
    # contrast of them. The first contrast is the observed mean itself.
    contrasts = generator.normal(size=(1 + n_resamples, n_pairs))
    contrasts[0] = 1
    contrasts /= np.linalg.norm(contrasts, axis=1, keepdims=True)
    table = (contrasts @ vectors[:n_pairs]) ** 2 @ shares

    # Step 4: `table` has a statistic for each contrast and ridge. Standardise
    # it within each ridge, and take the largest over the ridges.
    largest = (_centred(table) / table.std(axis=0).clip(TIE)).max(axis=1)
    return (float(largest[0]), float(np.mean(largest >= largest[0] - TIE)))


def _relative_distance(
    old: Floats, further: Floats, new: Floats, excess: Floats, alphas: Floats
) -> float:
    """Return the distance between the means of `old` and `new` points.

    It is the Mahalanobis distance under a ridge, less what sampling error adds
    to it. Its unit is the distance that 95% of held-out old and `further`
    points stay within. The largest value over the ridges `alphas` is returned.
    `excess` is the matrix E of `_serial_correction`.
    """
    rows = np.vstack([_centred(old), _centred(further)])
    variances, axes = np.linalg.eigh(rows.T @ rows)
    variances = variances.clip(0)[:, np.newaxis]
    precisions = 1 / (variances + alphas * (variances.sum() or 1))

    def squares(points: Floats) -> Floats:
        """Return the squared Mahalanobis norms, by point and ridge."""
        norms: Floats = (points @ axes) ** 2 @ precisions
        return norms

    # Each row's squared distance from the mean of the others, under their
    # covariance, by the Sherman-Morrison formula.
    counts = np.repeat([len(old), len(further)], [len(old), len(further)])
    inflation = (counts / (counts - 1).clip(1))[:, np.newaxis]
    leverages = inflation * squares(rows)
    held_out = leverages / (1 - leverages).clip(TIE)

    # The expected squared distance without a shift: from the sampling error
    # of each mean, and from the dependence of adjacent points.
    chance = held_out[: len(old)].mean(axis=0) / len(old)
    chance += squares(_centred(new)).mean(axis=0) / max(len(new) - 1, 1)
    chance += squares(excess).sum(axis=0)
    move = squares(new.mean(axis=0) - old.mean(axis=0)) - chance
    limit = np.quantile(held_out, _REFERENCE_QUANTILE, axis=0).clip(TIE)
    return float(np.sqrt((move / limit).max().clip(0)))


def _centred(points: Floats) -> Floats:
    return points - points.mean(axis=0) if len(points) else points
