"""A weighted sum of distances, with weights learnt by leave-one-out.

Each covariate has its own metric and its own embedding: what that metric
computes once for each row. The weights minimise the cross-validated error of a
Nadaraya-Watson fit with the kernel exp(-d), by L-BFGS-B. The held-out rule
says which rows are hidden from each row in that error.
"""

from collections.abc import Sized
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, cast

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from sklearn.base import clone
from typing_extensions import Self

from ..._data.inputs import read_training
from ..._dependence.inferred_rule import targets_and_rule
from ..._numerics.arrays import (
    TIE,
    Floats,
    Indices,
    Measure,
    Seed,
    centered,
    dense_matrix,
    in_batches,
    seeded_subset,
)
from ..._typing import DataLike
from ...selection._held_out import HeldOutRule
from ...selection._splits import as_published, rule_among
from .._learnt import AnySemimetric
from ._sum import CovariateSum, MetricsByCovariate, Weights

# Learning holds all distances in memory, so it uses a subset of at most this
# many rows, and at most this many distances (512 MiB).
_LEARNING_CURVES = 2000
_LEARNING_VALUES = 2**26
# The subset keeps up to this many unusual rows of each covariate. A value with
# more rows is unlikely to be missed by a random subset.
_RARE_ROWS = 100
# At most about one row in this many of the subset is kept for being unusual.
_SUBSET_PER_RARE = 4
# A row is unusual if its mean distance to this many random rows is large.
_PIVOTS = 16
# The sum of the starting weights. If it were large, only the nearest neighbour
# would have any kernel weight, and the gradient would be 0.
_START = 1.0
# The upper bound of a weight, in units of one over a typical distance.
_LARGEST_WEIGHT = 1e4
# When L-BFGS-B stops.
_STOPPING = {"ftol": 1e-10, "gtol": 1e-7, "maxiter": 200}
# A block this small is still in the cache when the gradient reads it again.
_BLOCK_VALUES = 2**17


@dataclass(frozen=True, eq=False)
class _Embeddings:
    """The embeddings of the covariates, sliced together."""

    parts: list[Any]

    def __len__(self) -> int:
        return len(self.parts[0])

    def __getitem__(self, rows: slice | Indices) -> "_Embeddings":
        return _Embeddings([part[rows] for part in self.parts])


class WeightedSumDistance(CovariateSum[_Embeddings]):
    r"""A sum of distances over mixed covariates, with learnt weights.

    .. math::
        d(x, z) = \sum_j w_j \, d_j(x_j, z_j) / s_j

    The covariates are the columns of a DataFrame (curves, numbers, booleans,
    text or categories) or the coordinates of vector-valued curves, and
    :math:`s_j` is the mean training distance of covariate :math:`j`. The
    weights minimise the leave-one-out error under the kernel :math:`e^{-d}`
    :footcite:p:`datzira+cabana+fernandez`, so a leave-one-out error under
    this metric is optimistic. Above 2,000 curves (fewer with over 16
    covariates) both are computed on a subsample that keeps the rare values.

    Args:
        metrics: One metric for all curves, or a dict by covariate. Curves
            default to :class:`L2Distance`, numbers to the absolute
            difference, ordered categories to the difference of ranks, and
            other categories to 0 or 1.
        weights: The weights, as a sequence or by name. By default they are
            learnt from `y`.
        random_state: Seeds the subsample.

    Attributes:
        weights\_: The :math:`w_j`, as a Series by covariate.
        scales\_: The :math:`s_j`, likewise.

    Examples:
        >>> import numpy as np
        >>> import pandas as pd
        >>> rng = np.random.default_rng(0)
        >>> X = pd.DataFrame(rng.random((100, 2)), columns=["dose", "noise"])
        >>> metric = WeightedSumDistance().fit(X, np.sin(6 * X["dose"]))
        >>> metric.weights_.idxmax()
        'dose'

    References:
        .. footbibliography::
    """

    def __init__(
        self,
        *,
        metrics: MetricsByCovariate | None = None,
        weights: Weights | None = None,
        random_state: Seed = 0,
    ) -> None:
        self.metrics = metrics
        self.weights = weights
        self.random_state = random_state

    @property
    def uses_response(self) -> bool:  # type: ignore[override]
        """Whether the weights, or a covariate's metric, are learnt from y."""
        return self.weights is None or self._metrics_use_response()

    def fit(
        self,
        X: DataLike,
        y: DataLike | None = None,
        *,
        held_out: HeldOutRule | None = None,
    ) -> Self:
        """Compute the scales, and learn the weights unless they are given."""
        if self._keeps_its_fit(y):
            return self
        data, form = read_training(
            X, by_column=True, as_series=self.takes_any_length
        )
        n = len(data)
        targets = None
        if y is not None:
            targets, held_out = targets_and_rule(X, data, y, held_out)
        covariates, operands = self._fit_covariates(data, targets, held_out)
        names = [covariate.name for covariate in covariates]
        given = (
            None
            if self.weights is None
            else self._given_weights(self.weights, names)
        )

        # 1. Compute each covariate's distances within a subset of the rows.
        most_rows = min(
            int((_LEARNING_VALUES / len(names)) ** 0.5), _LEARNING_CURVES
        )
        embedded = [
            (c.metric, c.embed(values))
            for c, values in zip(covariates, operands, strict=True)
        ]
        rows, counts = _representatives(embedded, most_rows, self.random_state)
        distances = np.zeros((len(rows), len(names), len(rows)))
        for j, (metric, embedding) in enumerate(embedded):
            if covariates[j].is_constant(operands[j]):
                continue
            distances[:, j] = dense_matrix(
                metric.measure_to(embedding[rows]),
                embedding[rows],
                len(rows),
                is_symmetric=True,
            )

        # 2. Estimate each covariate's mean distance over all pairs of rows.
        n_pairs = float(n**2 - counts @ counts)
        scales = counts @ (distances @ counts) / max(n_pairs, 1)
        # A constant covariate has a scale of 0, and gets a factor of 0.
        inverses = 1 / np.where(scales > 0, scales, np.inf)

        # 3. Learn the weights, unless they are given. As in the published
        # method, a few exact copies are left out one row at a time.
        weights = given
        if weights is None:
            assert targets is not None and held_out is not None
            rule = rule_among(as_published(held_out), rows)
            shares = rule.weights * counts
            rule = replace(rule, weights=shares / shares.mean())
            weights = learn_weights(distances, targets[rows], rule) * scales

        self._form = form
        self._covariates = covariates
        self._factors = weights * inverses
        self.weights_ = pd.Series(weights, index=names, name="weight")
        self.scales_ = pd.Series(scales, index=names, name="scale")
        return self

    def embed(self, X: DataLike) -> _Embeddings:
        """Embed each covariate with its own metric."""
        return _Embeddings(
            [
                self._covariates[j].embed(values)
                for j, values in enumerate(self._operands(X))
            ]
        )

    def compare(self, a: _Embeddings, b: _Embeddings) -> Floats:
        """Return the weighted sums of the covariates' distances."""
        return self.measure_to(b)(a, slice(None))

    def measure_to(self, b: _Embeddings) -> Measure:
        """Prepare each covariate that has any weight."""
        terms = [
            (j, factor, self._covariates[j].metric.measure_to(b.parts[j]))
            for j, factor in enumerate(self._factors)
            if factor > 0
        ]
        return partial(_add_terms, terms, len(b))

    def pairwise(self, X: DataLike, Y: DataLike | None = None) -> Floats:
        """Return the matrix of distances.

        With given weights and no fit, as in scikit-fda's
        ``KernelRegression``, the scales are those of Y (or X).
        """
        fitted = self.scaled_by(X if Y is None else Y)
        return super(WeightedSumDistance, fitted).pairwise(X, Y)

    def scaled_by(self, X: DataLike) -> Self:
        """Return itself or, if it lacks only scales, a copy fitted on X."""
        is_complete = hasattr(self, "weights_") or self.uses_response
        if is_complete or len(cast(Sized, X)) < 2:
            return self
        fitted: Self = clone(self).fit(X)
        return fitted


def _representatives(
    covariates: list[tuple[AnySemimetric, Any]], size: int, seed: Seed
) -> tuple[Indices, Floats]:
    """Choose a stratified subset of about `size` rows.

    It holds each covariate's most unusual rows, so that a rare value is not
    missed, and a random subset of the other rows.

    Args:
        covariates: The fitted metric of each covariate, and its embedding of
            all n rows.
        size: The number of rows wanted.
        seed: Seeds the random choices.

    Returns:
        The rows in ascending order, and how many of the n each stands for.
    """
    n = len(covariates[0][1])
    if n <= size:
        return np.arange(n), np.ones(n)
    pivots = seeded_subset(n, _PIVOTS, seed)
    is_rare = np.zeros(n, dtype=bool)
    most = max(
        min(_RARE_ROWS, size // (_SUBSET_PER_RARE * len(covariates))), 1
    )
    for metric, embedding in covariates:
        to_pivots = metric.measure_to(embedding[pivots])
        remoteness = to_pivots(embedding, slice(None)).mean(axis=1)
        cutoff = np.partition(remoteness, -most - 1)[-most - 1]
        # Rows tied at the cutoff are all left out, so that the choice does
        # not depend on the order of the rows.
        is_rare |= remoteness > cutoff * (1 + TIE)
    common = np.flatnonzero(~is_rare)
    n_drawn = max(size - is_rare.sum(), 2)
    drawn = common[seeded_subset(len(common), n_drawn, seed)]
    rows = np.union1d(np.flatnonzero(is_rare), drawn)
    return rows, np.where(is_rare[rows], 1, len(common) / len(drawn))


def _add_terms(
    terms: list[tuple[int, float, Measure]],
    n_columns: int,
    a: _Embeddings,
    columns: slice,
) -> Floats:
    """Return the weighted sum of distances from `a` to some reference rows.

    Args:
        terms: For each covariate in use: its index, its factor, and the
            function that gives its distances to the reference rows.
        n_columns: The number of reference rows.
        a: The embedded rows to measure from.
        columns: The reference rows to measure to.

    Returns:
        The distances, of shape (len(a), selected columns).
    """
    total = np.zeros((len(a), len(range(n_columns)[columns])))
    for j, factor, measure in terms:
        block = measure(a.parts[j], columns)
        block *= factor
        total += block
    return total


def loss_and_gradient(
    weights: Floats, distances: Floats, y: Floats, rule: HeldOutRule
) -> tuple[float, Floats]:
    """Return the mean leave-one-out error under exp(-d), and its gradient.

    Args:
        weights: The factor on each covariate, of shape (covariates,).
        distances: The distances by covariate, of shape (n, covariates, n).
        y: The responses, of shape (n, q).
        rule: Which rows are hidden from each row, and how much each counts.
    """
    n = len(y)
    row_weights = rule.weights[:, np.newaxis]
    # With a column of ones, one product gives the fit's denominator too.
    values = np.column_stack([y, np.ones(n)]) * row_weights
    loss = 0.0
    gradient = np.zeros(len(weights))
    step = max(1, _BLOCK_VALUES // distances[0].size)
    for rows in in_batches(n, step):
        # 1. The held-out Nadaraya-Watson fits. Subtracting each row's largest
        # exponent keeps its kernel weights from all underflowing.
        block = distances[rows]
        kernel = -weights @ block
        kernel[rule.hidden(np.arange(rows.start, rows.stop))] = -np.inf
        kernel -= kernel.max(axis=1, keepdims=True)
        sums = np.exp(kernel, out=kernel) @ values
        fitted = sums[:, :-1] / sums[:, -1:]
        residuals = y[rows] - fitted
        loss += float(np.vdot(residuals * row_weights[rows], residuals))

        # 2. The gradient. With W the kernel weights, normalised by row,
        # d fitted_i / d w_j = -sum_l W_il D_ijl (y_l - fitted_i).
        residuals *= row_weights[rows]
        offsets = -(residuals * fitted).sum(axis=1, keepdims=True)
        kernel *= (np.hstack([residuals, offsets]) / sums[:, -1:]) @ values.T
        gradient += (block @ kernel[..., np.newaxis]).sum(axis=(0, 2))
    return loss / n, 2 * gradient / n


def learn_weights(distances: Floats, y: Floats, rule: HeldOutRule) -> Floats:
    """Return the non-negative factors that minimise the held-out error.

    Args:
        distances: The distances by covariate, of shape (n, covariates, n).
            They are overwritten.
        y: The responses, of shape (n, q).
        rule: Which rows are hidden from each row, and how much each counts.
    """
    # The search runs in units of the median distance from the most central
    # curve, which no outlier can inflate. A constant covariate has no
    # gradient, and stays at 0.
    units = np.ones(distances.shape[1])
    start = np.zeros(len(units))
    for j, totals in enumerate(distances.sum(axis=2).T):
        central = distances[totals <= totals.min() * (1 + TIE), j]
        if central.any():
            units[j] = np.median(central[central > 0])
            start[j] = 1
    start *= _START / max(start.sum(), 1)
    targets, spread = centered(y)
    if spread == 0:
        return start / units
    distances /= units[:, np.newaxis]
    result = minimize(
        loss_and_gradient,
        start,
        args=(distances, targets / spread, rule),
        method="L-BFGS-B",
        jac=True,
        bounds=[(0, _LARGEST_WEIGHT)] * len(start),
        options=_STOPPING,
    )
    # A weight that reached the bound 0 may miss it by a rounding error.
    return np.where(result.x > TIE, result.x, 0) / units
