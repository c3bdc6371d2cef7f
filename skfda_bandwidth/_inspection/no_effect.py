"""A test of whether the response depends on the curves at all."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg
from scipy.linalg import blas
from skfda.misc.kernels import epanechnikov
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state

from .._data.covariates import Design
from .._dependence.inferred_rule import with_serial_gap
from .._dependence.training import TrainingSet
from .._models.partially_linear import without_columns
from .._numerics.arrays import TIE, Floats, Seed, sample_rows
from .._smoothers.base import Sample
from .._smoothers.embedding import fit_metric, learnt_on, sample_under
from .._typing import DataLike
from .._validation import check_integer, check_several
from ..metrics._foreign import learns_from_y, read_for
from ..selection._local import geometric_counts
from ..selection._splits import dependent_clusters
from ..selection._weighting import window_weights
from ..selection._windows import neighbor_radii
from .base import check_kind

# The work grows with the square of the rows, and with the resamples.
_MOST_ROWS = 2000
_MOST_RESAMPLES = 20_000
# Windows with fewer samples have no power, and would only raise the bar.
_FEWEST_NEIGHBORS = 4
_N_COUNTS = 6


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
    over 2,000 rows a sample is used.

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
    source = model._read(X, y, None, groups)
    is_known = ~np.isnan(source.response.values).any(axis=1)
    check_several(int(is_known.sum()))
    source, gap = (
        source._replace(weights=source.weights * is_known),
        model._given_gap(),
    )
    training = TrainingSet.assemble(source, gap)
    training = training.subset(sample_rows(len(training), _MOST_ROWS))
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

    if blind := [metric for metric in metrics if not learns_from_y(metric)]:
        metrics = [fit_metric(metric, training)[0] for metric in blind]
    else:
        learning, tested = training.folds(2)[0]
        metrics = [learnt_on(metric, training, learning) for metric in metrics]
        training, linear = training.subset(tested), linear[tested]

    clusters = dependent_clusters(training.rule)
    signs = check_random_state(random_state).choice(
        [-1.0, 1.0], (clusters.max() + 1, size + 1)
    )
    signs[:, 0] = 1
    basis, residuals = _null_model(training, linear)
    products, flips = residuals @ residuals.T, signs[clusters]
    largest = np.max(
        [
            _standardized(
                sample_under(m, training, model._workers),
                products,
                basis,
                flips,
            )
            for m in metrics
        ],
        axis=(0, 1),
    )
    return NoEffectResult(
        float(largest[0]), float(np.mean(largest >= largest[0] - TIE))
    )


def _null_model(
    training: TrainingSet, linear: Floats
) -> tuple[Floats, Floats]:
    """Return a basis of the constant and the linear columns; the residuals."""
    matrix = np.column_stack([np.ones(len(linear)), linear - linear[0]])
    largest = np.abs(matrix).max(axis=0)
    basis = linalg.orth(matrix / np.where(largest > 0, largest, 1))
    y = training.response.matrix
    y = (y - y[0]) / (np.abs(y - y[0]).max() or 1)
    return basis, y - basis @ (basis.T @ y)


def _standardized(
    sample: Sample, products: Floats, basis: Floats, signs: Floats
) -> Floats:
    """Return the statistic by number of neighbours and resample."""
    rule = sample.rule
    distances = sample.distances.stack(lambda block, _: block, "Distances")
    fewest = round(_FEWEST_NEIGHBORS * rule.scans_per_sample)
    counts = geometric_counts(fewest, rule.most_neighbors, _N_COUNTS)
    found = []
    for radii in neighbor_radii(distances, counts).T:
        weights, _ = window_weights(
            distances, radii, epanechnikov, rule.weights
        )
        # The null model is fitted again in each resample.
        weights -= basis @ (basis.T @ weights)
        weights -= weights @ basis @ basis.T
        weights *= products
        # A quadratic form needs one triangle, and so half of the work.
        form = weights + weights.T - np.diag(weights.diagonal())
        sums = np.einsum(
            "ij,ji->j", signs, blas.dtrmm(1, form.T, signs.T, side=1)
        )
        found.append((sums - sums.mean()) / max(sums.std(), TIE))
    return np.array(found)
