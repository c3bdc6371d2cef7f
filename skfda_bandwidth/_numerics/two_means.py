"""Test whether two sets of points have one mean, and measure the shift.

The old points are the reference, and the new ones a batch that may have
drifted. The statistic is Hotelling's T^2 with a ridge, and its p-value comes
from a rotation test. All sets have the shape (points, coordinates).

See "Testing for drift" in docs/methods.md.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.fft import dct

from .arrays import TIE, Floats

# Ridges, as shares of the total variance. A large one detects a shift along
# the leading components. A small one detects a shift in a direction in which
# the curves hardly vary, as a change of instrument may cause.
_ALPHAS = np.array([1, 1e-2, 1e-4, 1e-6, 1e-8])
# Fewer waves say too little of the variance. More would take in waves that are
# too fast to vary as much as the mean of a long batch does.
_FEWEST_SLOW_WAVES = 4
# Points count as dependent if this slowest share of their waves varies more
# than the average, by this many standard errors. The bar is low: to overlook
# dependence gives false alarms, whereas to assume it costs only some power.
_TESTED_SHARE = 0.2
_SERIAL_STANDARD_ERRORS = 1.5
# A shift is measured against this quantile of the old points' own distances.
_REFERENCE_QUANTILE = 0.95
# Other instruments lie about 2 to 10 of those units away. Far larger figures
# come from a direction in which the old points do not vary, and tell only how
# small the ridge is.
_LARGEST_SIZE = 100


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
    gap: int,
    least_alpha: float,
    n_resamples: int,
    generator: np.random.RandomState,
) -> Move:
    """Compare two means by Hotelling's T^2, with several ridges.

    The means must differ by more than the scatter of the points explains. If
    the old points change slowly in their order, as a time series does, the
    means must also differ by more than that: the larger p-value counts.

    Args:
        old: The reference, of shape (points, coordinates), in its own order.
        further: Points that vary as the old ones do, about any other mean.
        new: The points to test.
        gap: How many points on either side are known to depend on a point.
        least_alpha: Directions with a smaller share of the variance count as
            having this much.
        n_resamples: The number of random rotations.
        generator: Draws them.
    """
    alphas = _ALPHAS.clip(least_alpha)
    tests = [_paired_contrasts(old, further, new, generator)]
    # The new points' own slow changes excuse nothing, as they may be drift.
    span = min(len(old), len(new)) + 2 * gap
    slow, fast = _slow_and_fast_waves([old, further], span, alphas)
    if len(slow):
        tests.append(_serial_contrasts(old, new, slow, fast))
    pvalue, statistic = max(
        _rotation_test(contrasts, alphas, n_resamples, generator)
        for contrasts in tests
    )
    size = _relative_distance(old, further, new, slow, alphas)
    return Move(statistic, pvalue, size)


class _Contrasts(NamedTuple):
    """The difference of two means, and what to compare it with.

    A contrast is a weighted sum of the points whose weights add up to 0.

    Attributes:
        move: The difference, scaled; of shape (coordinates,).
        peers: Contrasts that vary as `move` does if the means are equal.
        others: Contrasts that only help to estimate the covariance.
    """

    move: Floats
    peers: Floats
    others: Floats


def _paired_contrasts(
    old: Floats, further: Floats, new: Floats, generator: np.random.RandomState
) -> _Contrasts:
    """Return the contrasts for independent points of any two covariances.

    The sets may scatter differently, for example from missing points, or from
    a metric that was learnt on the old rows. A permutation test would mistake
    that for a difference in the mean. So, much as in Scheffé's solution of the
    Behrens-Fisher problem, each point of the smaller set is paired with the
    mean of a random block of the larger. Their differences are independent.
    """
    fewer, more = sorted([new, old], key=len)
    n_pairs = len(fewer)
    blocks = generator.permutation(len(more)) % n_pairs
    means = np.array([more[blocks == k].mean(axis=0) for k in range(n_pairs)])
    differences = fewer - means
    return _Contrasts(
        move=differences.mean(axis=0) * np.sqrt(n_pairs),
        peers=_cosine_waves(differences),
        others=np.vstack([more - means[blocks], _centred(further)]),
    )


def _slow_and_fast_waves(
    series: list[Floats], span: int, alphas: Floats
) -> tuple[Floats, Floats]:
    """Return the cosine waves of some series, slowest first, in two parts.

    A wave is slow if it keeps its sign over `span` points. The first part is
    empty if the points seem independent under each of the ridges `alphas`.
    """
    half_periods = np.concatenate(
        [len(points) / np.arange(1, len(points)) for points in series]
    )
    waves = np.vstack([_cosine_waves(points) for points in series])
    waves = waves[np.argsort(-half_periods, kind="stable")]
    n_slow = int(np.count_nonzero(half_periods >= span))
    n_slow = max(n_slow, _FEWEST_SLOW_WAVES)
    if n_slow >= len(waves) or not _are_dependent(waves, alphas):
        n_slow = 0
    return waves[:n_slow], waves[n_slow:]


def _are_dependent(waves: Floats, alphas: Floats) -> bool:
    """Whether the first waves vary more than the others, under any ridge.

    All the cosine waves of independent points vary alike.
    """
    vectors, shares = _ridge_decomposition(waves, alphas)
    leverages = vectors**2 @ shares
    n_tested = math.ceil(_TESTED_SHARE * len(waves))
    excess = _centred(leverages)[:n_tested].mean(axis=0)
    errors = leverages.std(axis=0) / np.sqrt(n_tested)
    return bool((excess > _SERIAL_STANDARD_ERRORS * errors + TIE).any())


def _serial_contrasts(
    old: Floats, new: Floats, slow: Floats, fast: Floats
) -> _Contrasts:
    """Return the contrasts for points that depend on their neighbours.

    The mean of a stretch of a series varies as the series' slow cosine waves
    do, whatever the kind of dependence. So those are the peers, as in Müller's
    tests on a few low frequencies.
    """
    difference = new.mean(axis=0) - old.mean(axis=0)
    # The slower of the other waves show best in which directions the points
    # wander. They weigh more, so that a move in another direction stands out.
    ranks = len(slow) + np.arange(1, len(fast) + 1)
    return _Contrasts(
        move=difference / np.sqrt(1 / len(old) + 1 / len(new)),
        peers=slow,
        others=fast * (ranks[-1] / ranks)[:, np.newaxis],
    )


def _cosine_waves(points: Floats) -> Floats:
    """Return n - 1 orthonormal cosine contrasts of n points, slowest first."""
    if points.size == 0:
        return points[1:]
    waves: Floats = dct(points, axis=0, norm="ortho")[1:]
    return waves


def _ridge_decomposition(
    rows: Floats, alphas: Floats
) -> tuple[Floats, Floats]:
    """Return the left singular vectors, and the share of each that is kept.

    The shares have a column for each ridge. The squared vectors times the
    shares are the rows' leverages: their squared Mahalanobis norms.
    """
    vectors, sizes, _ = np.linalg.svd(rows, full_matrices=False)
    variances = sizes[:, np.newaxis] ** 2
    return vectors, variances / (variances + alphas * (variances.sum() or 1))


def _rotation_test(
    contrasts: _Contrasts,
    alphas: Floats,
    n_resamples: int,
    generator: np.random.RandomState,
) -> tuple[float, float]:
    """Return the p-value and the statistic of Langsrud's rotation test.

    If the means are equal, the move is like any random unit combination of
    itself and its peers. `alphas` are the ridges.
    """
    # Step 1: no rotation changes the sum of squares and products of all the
    # contrasts, so it is decomposed only once.
    n_rotated = 1 + len(contrasts.peers)
    vectors, shares = _ridge_decomposition(np.vstack(contrasts), alphas)

    # Step 2: a statistic for each combination and ridge. The first combination
    # is the move itself.
    combinations = generator.normal(size=(1 + n_resamples, n_rotated))
    combinations[0] = np.arange(n_rotated) == 0
    combinations /= np.linalg.norm(combinations, axis=1, keepdims=True)
    table = (combinations @ vectors[:n_rotated]) ** 2 @ shares

    # Step 3: standardise within each ridge, and take the largest over them.
    largest = (_centred(table) / table.std(axis=0).clip(TIE)).max(axis=1)
    return float(np.mean(largest >= largest[0] - TIE)), float(largest[0])


def _relative_distance(
    old: Floats, further: Floats, new: Floats, waves: Floats, alphas: Floats
) -> float:
    """Return the distance between the means of `old` and `new` points.

    It is the Mahalanobis distance under a ridge, less what sampling error adds
    to it. Its unit is the distance that 95% of held-out old and `further`
    points stay within. The largest value over the ridges `alphas` is returned.
    `waves` are the slow cosine waves, if the points are dependent. If the old
    points differ only by rounding there is no unit, and the result is NaN.
    """
    rows = np.vstack([_centred(old), _centred(further)])
    # The test is on the squares, as those are what classical scaling rounds.
    extent = np.square(new - old.mean(axis=0)).sum()
    if np.square(rows).sum() <= TIE * extent:
        return math.nan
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
    # of each mean, or from the slow changes if those give more.
    chance = held_out[: len(old)].mean(axis=0) / len(old)
    chance += squares(_centred(new)).mean(axis=0) / max(len(new) - 1, 1)
    wandering = squares(waves).sum(axis=0) / max(len(waves), 1)
    chance = np.maximum(chance, wandering * (1 / len(old) + 1 / len(new)))
    move = squares(new.mean(axis=0) - old.mean(axis=0)) - chance
    limit = np.quantile(held_out, _REFERENCE_QUANTILE, axis=0).clip(TIE)
    return float(np.sqrt((move / limit).max().clip(0, _LARGEST_SIZE**2)))


def _centred(points: Floats) -> Floats:
    return points - points.mean(axis=0) if len(points) else points
