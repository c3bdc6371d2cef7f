"""A test of whether a batch of curves has moved from the training curves."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state

from .._data.inputs import take_rows
from .._data.rows import read_rows
from .._dependence.neighbors import numbers_of
from .._dependence.replicates import batch_samples, first_scans
from .._inspection.base import check_estimator
from .._numerics.arrays import TIE, Floats, Seed, sample_rows
from .._typing import DataLike, Precomputed
from .._validation import check_integer

# The work grows with the cube of the samples; this many of each side serve.
_MOST_SAMPLES = 400
_MOST_RESAMPLES = 20_000
# Penalties, as shares of the total variance: from a shift along the leading
# components to one where the curves hardly vary, as instruments differ.
_ALPHAS = 1, 1e-2, 1e-4, 1e-6


class DriftResult(NamedTuple):
    """The largest standardised statistic, and its p-value."""

    statistic: float
    pvalue: float


def drift_test(
    model: BaseEstimator,
    X: DataLike,
    *,
    groups: ArrayLike | None = None,
    n_resamples: int = 999,
    random_state: Seed = 0,
) -> DriftResult:
    r"""Test whether the mean curve of a batch is that of the training curves.

    It takes Hotelling's :math:`T^2` between the two, with several ridges, on
    the curves and on their differences. The statistic is the largest, each
    standardised by its permutations. A batch of other samples has moved too,
    so a small p-value asks for a few reference values, not for a new model.

    Args:
        model: A fitted estimator of this package.
        X: The batch. One scan of each sample is used, and at most 400. Of a
            mixed frame, the curves and numbers count.
        groups: The sample of each row. By default scans are found as in
            :func:`select_samples`, and adjacent rows are taken to depend on
            each other as the training rows do.
        n_resamples: The number of permutations.
        random_state: Seeds them.

    Returns:
        A result with ``statistic`` and ``pvalue``.

    Examples:
        >>> from skfda_bandwidth import NadarayaWatsonRegressor
        >>> from skfda_bandwidth.datasets import load_tecator
        >>> X, y = load_tecator(return_X_y=True)
        >>> model = NadarayaWatsonRegressor().fit(X[::2], y[::2, 0])
        >>> drift_test(model, X[1::2]).pvalue > 0.05
        True
    """
    estimator = check_estimator(model)
    size = check_integer(n_resamples, "n_resamples", maximum=_MOST_RESAMPLES)
    data, training = estimator.conform(X), estimator._fits[0].training
    if isinstance(data, Precomputed):
        raise ValueError(
            "drift_test needs curves, but the model has precomputed "
            "distances. Fit it with a metric."
        )
    rule = training.rule
    samples = batch_samples(data, read_rows(X, len(data), groups=groups))
    # Dependence fades within the gap, as in `effective_size`.
    apart = 1 + rule.gap // 2
    step = max(round(rule.scans_per_sample), apart) if groups is None else 1
    scans = step * first_scans(samples[::step])
    old, new = (
        numbers_of(
            take_rows(curves, rows[sample_rows(len(rows), _MOST_SAMPLES)])
        )
        for curves, rows in (
            (training.data, first_scans(rule.samples)[::apart]),
            (data, scans),
        )
    )
    if not old:
        raise ValueError(
            "drift_test needs curves or numbers, but X has only categories."
        )
    n_new, n = len(new[0]), len(new[0]) + len(old[0])
    generator = check_random_state(random_state)
    orders = [np.arange(n), *(generator.permutation(n) for _ in range(size))]
    is_new = np.where(np.array(orders) < n_new, 1.0, 0) - n_new / n
    pooled = [np.vstack(pair) for pair in zip(new, old, strict=True)]
    table = np.array(
        [t for points in _views(pooled) for t in _statistics(points, is_new)]
    )
    largest = table.max(axis=0)
    return DriftResult(
        float(largest[0]), float(np.mean(largest >= largest[0] - TIE))
    )


def _views(parts: list[Floats]) -> Iterator[Floats]:
    """Yield the values and their differences, each coordinate of one size."""
    for view in parts, [np.diff(p, axis=1) for p in parts if p.shape[1] > 1]:
        if view:
            moved = [part - part.mean(axis=0) for part in view]
            sizes = [np.abs(part).mean(axis=(0, 1)) for part in moved]
            yield np.hstack(
                [
                    (part / np.where(size > 0, size, 1)).reshape(len(part), -1)
                    for part, size in zip(moved, sizes, strict=True)
                ]
            )


def _statistics(points: Floats, contrasts: Floats) -> Iterator[Floats]:
    """Yield by penalty the standardised statistic of each permutation."""
    variances, vectors = np.linalg.eigh(points @ points.T)
    variances, squares = variances.clip(0), (contrasts @ vectors) ** 2
    for alpha in _ALPHAS:
        found = squares @ (
            variances / (variances + alpha * (variances.sum() or 1))
        )
        yield (found - found.mean()) / max(found.std(), TIE)
