"""A test of whether the response depends on the curves at all.

The statistic T sums the products of each row's residual with the kernel mean
of its neighbours' residuals. The neighbours follow the held-out rule: a row
does not see its own group, nor the rows within `gap` positions. The null
distribution comes from a wild cluster bootstrap, which flips the signs of the
residuals. A "window" is one choice of the number of neighbours.
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg, sparse
from skfda.misc.kernels import epanechnikov
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state

from .._data.covariates import Design
from .._dependence.inferred_rule import with_serial_gap
from .._dependence.training import TrainingSet
from .._models.partially_linear import without_columns
from .._numerics.arrays import (
    TIE,
    Floats,
    Seed,
    in_batches,
    seeded_subset,
    squared_norms,
)
from .._smoothers.base import SmoothingProblem
from .._smoothers.embedding import fit_metric, learnt_on, problem_under
from .._typing import DataLike
from .._validation import check_integer, check_several
from ..metrics._foreign import learns_from_y, read_for
from ..selection._held_out import HeldOutRule
from ..selection._local import geometric_counts
from ..selection._splits import dependent_clusters
from ..selection._weighting import window_weights
from ..selection._windows import neighbor_radii
from .base import check_kind

# The work grows with the square of the rows, so a random subset is used.
_MOST_ROWS = 2000
_MOST_RESAMPLES = 20_000
# The smallest window, in samples (specimens). Smaller ones have no power, and
# would only raise the critical value of the largest statistic.
_FEWEST_NEIGHBORS = 4
# How many numbers of neighbours are tried.
_N_COUNTS = 6
# Kernel weights are computed in blocks this large, which stay in the cache.
_BLOCK_VALUES = 2**16
# With more groups than this, several share one sign. That keeps the level and
# nearly all of the power, and bounds the cost of a resample.
_MOST_SIGNS = 128
# A row's local spread is at least this share of the mean one, so that rows
# that fit exactly cannot take all the weight.
_LEAST_SPREAD = 0.05


class NoEffectResult(NamedTuple):
    """The largest standardised statistic, and its p-value."""

    statistic: float
    pvalue: float


def no_effect_test(
    estimator: BaseEstimator,
    X: DataLike,
    y: DataLike,
    *,
    groups: ArrayLike | None = None,
    n_resamples: int = 999,
    random_state: Seed = 0,
) -> NoEffectResult:
    r"""Test whether the mean of `y` depends on the curves at all.

    .. math::
        T = \sum_i e_i^\top \sum_j w_j(X_i) \, e_j

    Here :math:`e` is the centred response, and :math:`w` are kernel weights
    under the held-out rule. The test takes the largest standardised :math:`T`
    over six numbers of neighbours, and does the same in each resample of a
    wild bootstrap, which flips the signs of whole groups. So its level holds
    with the bandwidth selected, with unequal noise and with replicates. Rows
    whose responses are serially correlated get a gap, unless one is set. Of
    over 2,000 rows a random subset is used.

    Skewed noise can feign an effect where it is largest, as a few rows seldom
    show its long tail. So the test is repeated with each :math:`e_i` divided
    by the local variance, and the p-value is the larger of the two.

    Args:
        estimator: Gives the metric and the gap, and need not be fitted. For
            an automatic model the largest is over its bank too, but for the
            metrics that learn from `y`. If there is no other, such a metric
            learns on half of the rows and is tested on the rest. For a
            :class:`PartiallyLinearRegressor`, :math:`e` is what the linear
            columns leave unexplained.
        X: Curves or a frame, as in ``fit``.
        y: Numbers, curves or, with a classifier, labels.
        groups: As in ``fit``; by default replicates are inferred.
        n_resamples: The number of resamples.
        random_state: Seeds them.

    Returns:
        A result with ``statistic`` and ``pvalue``.

    Examples:
        >>> from skfda_bandwidth import NadarayaWatsonRegressor
        >>> from skfda_bandwidth.datasets import load_tecator
        >>> X, y = load_tecator(return_X_y=True)
        >>> no_effect_test(NadarayaWatsonRegressor(), X, y[:, 0]).pvalue
        0.001
    """
    model = check_kind(estimator)
    size = check_integer(n_resamples, "n_resamples", maximum=_MOST_RESAMPLES)

    # 1. Keep the rows whose responses are known.
    source = model._read(X, y, None, groups)
    is_known = ~np.isnan(source.response.values).any(axis=1)
    check_several(int(is_known.sum()))
    source = source._replace(weights=source.weights * is_known)
    gap = model._given_gap()
    training = TrainingSet.assemble(source, gap)
    training = training.subset(seeded_subset(len(training), _MOST_ROWS))

    # 2. Move any linear columns into the null model. Unless a gap is given,
    # widen it if that model's residuals are serially correlated.
    metrics, _, _, columns = model._plan(training)
    linear = np.empty((len(training), 0))
    if columns:
        linear = Design.of(training.data, columns).matrix(training.data)
        read = partial(read_for, metrics)
        training, _ = without_columns(training, list(columns), read)
    if gap is None:
        _, residuals = _null_model(training, linear)
        rule = with_serial_gap(training.rule, training.response, residuals)
        training = replace(training, rule=rule)

    # 3. Fit the metrics. One that learns from y would find an effect in its
    # own training rows, so it is used only if there is no other, and then on
    # the half of the rows that it has not seen.
    unsupervised = [metric for metric in metrics if not learns_from_y(metric)]
    if unsupervised:
        metrics = [fit_metric(metric, training)[0] for metric in unsupervised]
    else:
        learning, tested = training.folds(2)[0]
        metrics = [learnt_on(metric, training, learning) for metric in metrics]
        training = training.subset(tested)
        linear = linear[tested]

    # 4. Compute the statistics in every resample, with the same signs.
    flips = _SignFlips.draw(training.rule, size, random_state)
    basis, residuals = _null_model(training, linear)
    by_metric = [
        _standardized_statistics(
            problem_under(metric, training, model._workers),
            basis,
            residuals,
            flips,
        )
        for metric in metrics
    ]

    # 5. Take the largest over metrics and windows. That leaves the shape (2
    # weightings, 1 + resamples), with the observed data in column 0.
    largest = np.max(by_metric, axis=(0, 1))
    pvalues = np.mean(largest >= largest[:, :1] - TIE, axis=1)
    return NoEffectResult(float(largest[0, 0]), float(pvalues.max()))


def _null_model(
    training: TrainingSet, linear: Floats
) -> tuple[Floats, Floats]:
    """Regress the responses on a constant and the linear columns.

    Args:
        training: The n rows in use.
        linear: The linear columns, of shape (n, k); k may be 0.

    Returns:
        An orthonormal basis of the regressors, of shape (n, p), and the
        residuals, of shape (n, q), in units of the responses' largest
        difference from the first row.
    """
    matrix = np.column_stack([np.ones(len(linear)), linear - linear[0]])
    largest = np.abs(matrix).max(axis=0)
    basis = linalg.orth(matrix / np.where(largest > 0, largest, 1))
    y = training.response.matrix
    y = (y - y[0]) / (np.abs(y - y[0]).max() or 1)
    return basis, y - basis @ (basis.T @ y)


class _SignFlips(NamedTuple):
    """The random signs of a wild bootstrap.

    Attributes:
        members: Marks the rows that share a sign, of shape (sets, n).
        signs: Of shape (sets, 1 + resamples); the first column flips nothing.
    """

    members: sparse.csr_array
    signs: Floats

    @classmethod
    def draw(cls, rule: HeldOutRule, size: int, seed: Seed) -> "_SignFlips":
        """Draw `size` resamples, in which dependent rows share a sign."""
        sets = dependent_clusters(rule) % _MOST_SIGNS
        signs = check_random_state(seed).choice(
            [-1.0, 1.0], (sets.max() + 1, size + 1)
        )
        signs[:, 0] = 1
        cells = (sets, np.arange(len(sets)))
        members = sparse.csr_array((np.ones(len(sets)), cells))
        return cls(members, signs)


class _Statistic:
    """T in each resample, with each residual divided by its row's variance.

    Args:
        basis: Spans the null model, of shape (n, p).
        residuals: What that model leaves of y, of shape (n, q).
        spreads: The roots of the variances up to a factor, of shape (n,).
        flips: The resamples.
        n_windows: How many numbers of neighbours are tried.
    """

    def __init__(
        self,
        basis: Floats,
        residuals: Floats,
        spreads: Floats,
        flips: _SignFlips,
        n_windows: int,
    ) -> None:
        # The null model is fitted by weighted least squares.
        self._scales = 1 / spreads[:, np.newaxis]
        self._basis = np.linalg.qr(basis * self._scales).Q
        scaled = residuals * self._scales
        self._scaled = scaled - self._basis @ (self._basis.T @ scaled)
        self._weighted = self._scaled * self._scales
        self._flips = flips
        # Let K be the kernel weights, scaled on both sides by 1 / spreads, and
        # B the basis. For each window, `_terms` holds the terms of T summed by
        # row and set of signs, `_forward` KB and `_backward` K'B.
        self._terms = np.empty((n_windows, len(basis), len(flips.signs)))
        self._forward = np.empty((n_windows, *basis.shape))
        self._backward = np.zeros((n_windows, *basis.shape))

    def add(self, rows: slice, windows: list[Floats]) -> None:
        """Take in each window's weights for some rows, of shape (rows, n)."""
        products = self._weighted @ self._weighted[rows].T
        basis = self._scales * self._basis
        for k, weights in enumerate(windows):
            terms = self._flips.members @ (products * weights.T)
            self._terms[k, rows] = terms.T
            self._forward[k, rows] = self._scales[rows] * (weights @ basis)
            self._backward[k] += self._scales * (weights.T @ basis[rows])

    def standardized(self, window: int) -> Floats:
        """Return T in each resample, scaled to mean 0 and variance 1.

        All rows must have been added. The result has shape (1 + resamples,).
        """
        members, signs = self._flips
        # T is a quadratic form in the signs.
        form = members @ self._terms[window] - self._refit_terms(window)
        sums = np.einsum("ij,ij->j", signs, form @ signs)
        scores: Floats = (sums - sums.mean()) / max(sums.std(), TIE)
        return scores

    def _refit_terms(self, window: int) -> Floats:
        """Return the correction for refitting the null model to a resample.

        With B the basis and K the scaled weights, the refit turns K into
        (I - BB') K (I - BB'), which is K - (KB) B' - B (K'B - BB'K'B)'.
        The result, of shape (sets, sets), is subtracted from the quadratic
        form in the signs.
        """
        basis = self._basis
        backward = self._backward[window]
        backward = backward - basis @ (basis.T @ backward)
        left = self._sums_by_set(np.hstack([self._forward[window], basis]))
        right = self._sums_by_set(np.hstack([basis, backward]))
        return left @ right.T

    def _sums_by_set(self, columns: Floats) -> Floats:
        """Sum each column times each residual, over the rows of each sign.

        `columns` has shape (n, k), and the result (sets, k * q).
        """
        products = columns[:, :, np.newaxis] * self._scaled[:, np.newaxis]
        members = self._flips.members
        sums: Floats = members @ products.reshape(len(columns), -1)
        return sums


def _standardized_statistics(
    problem: SmoothingProblem,
    basis: Floats,
    residuals: Floats,
    flips: _SignFlips,
) -> Floats:
    """Return the standardised T under one metric.

    Args:
        problem: The training rows, with their distances under that metric.
        basis: Spans the null model, of shape (n, p).
        residuals: What that model leaves of y, of shape (n, q).
        flips: The resamples.

    Returns:
        An array of shape (windows, 2, 1 + resamples). Along the middle axis,
        rows are first weighted equally, then by inverse local variance.
    """
    # 1. Find each row's radius for each number of neighbours.
    rule = problem.rule
    distances = problem.distances.stack(lambda block, _: block, "Distances")
    fewest = round(_FEWEST_NEIGHBORS * rule.scans_per_sample)
    counts = geometric_counts(fewest, rule.most_neighbors, _N_COUNTS)
    # The first radius is for the local spread. It takes in half of the rows,
    # as a narrower window would follow single residuals.
    half = max(rule.most_neighbors // 2, 1)
    radii = neighbor_radii(distances, np.append(half, counts))
    blocks = in_batches(len(rule), _BLOCK_VALUES // len(rule))

    def weights(rows: slice, widths: Floats) -> Floats:
        return window_weights(
            distances[rows], widths[rows], epanechnikov, rule.weights
        )[0]

    # 2. Estimate the local spread: the kernel mean of the residuals' norms.
    sizes = np.sqrt(squared_norms(residuals))
    spreads = np.concatenate([weights(b, radii[:, 0]) @ sizes for b in blocks])
    spreads /= sizes.mean() or 1

    # 3. Accumulate T under both weightings, block by block.
    statistics = [
        _Statistic(basis, residuals, each, flips, len(counts))
        for each in (np.ones(len(rule)), spreads.clip(_LEAST_SPREAD))
    ]
    for rows in blocks:
        windows = [weights(rows, widths) for widths in radii.T[1:]]
        for statistic in statistics:
            statistic.add(rows, windows)
    return np.array(
        [[s.standardized(k) for s in statistics] for k in range(len(counts))]
    )
