"""A Euclidean distance over several covariates.

Each covariate (a column of a frame, or a coordinate of the curves) is mapped
to coordinates by its own metric. These are scaled and put side by side.
"""

from typing import Literal

import numpy as np
import pandas as pd
from typing_extensions import Self

from ..._data.covariates import Column
from ..._data.inputs import read_training
from ..._dependence.inferred_rule import targets_and_rule
from ..._numerics.arrays import Floats, Indices, Seed, squared_norms
from ..._typing import DataLike
from ...selection._held_out import HeldOutRule
from .._learnt import check_euclidean
from ._sum import Covariate, CovariateSum, MetricsByCovariate, Weights
from ._weighted_sum import WeightedSumDistance


class EuclideanSumDistance(CovariateSum[Floats]):
    r"""A Euclidean distance over mixed covariates, for local linear fits.

    .. math::
        d(x, z)^2 = \sum_j \big( w_j \, d_j(x_j, z_j) / s_j \big)^2

    It takes the same data as :class:`WeightedSumDistance`, and
    :math:`s_j` gives each covariate a variance of 1.

    Args:
        metrics: One Euclidean metric for all curves, or a dict by covariate.
        weights: The weights, as a sequence or by name; by default all 1.
            ``"learnt"`` takes those that :class:`WeightedSumDistance` learns.
        random_state: Seeds that learning.

    Attributes:
        weights\_: The :math:`w_j`, as a Series by covariate.

    Examples:
        >>> import pandas as pd
        >>> X = pd.DataFrame({"metres": [0, 2], "grams": [0, 5000]})
        >>> EuclideanSumDistance().fit(X).pairwise(X)[0].round(3)
        array([0.   , 2.828])
    """

    def __init__(
        self,
        *,
        metrics: MetricsByCovariate | None = None,
        weights: Weights | Literal["learnt"] | None = None,
        random_state: Seed = 0,
    ) -> None:
        self.metrics = metrics
        self.weights = weights
        self.random_state = random_state

    @property
    def uses_response(self) -> bool:  # type: ignore[override]
        """Whether the weights, or a covariate's metric, are learnt from y."""
        return isinstance(self.weights, str) or self._metrics_use_response()

    def fit(
        self,
        X: DataLike,
        y: DataLike | None = None,
        *,
        held_out: HeldOutRule | None = None,
    ) -> Self:
        """Compute the spread of each covariate."""
        if self._keeps_its_fit(y):
            return self
        data, form = read_training(
            X, by_column=True, as_series=self.takes_any_length
        )
        targets = None
        if y is not None:
            targets, held_out = targets_and_rule(X, data, y, held_out)
        covariates, operands = self._fit_covariates(data, targets, held_out)
        names = [covariate.name for covariate in covariates]

        # 1. Take the weights as given, or learn them.
        if self.weights is None:
            factors = np.ones(len(names))
        elif isinstance(self.weights, str) and self.weights == "learnt":
            weighted_sum = WeightedSumDistance(
                metrics=self.metrics, random_state=self.random_state
            )
            factors = np.array(
                weighted_sum.fit(data, targets, held_out=held_out).weights_
            )
        else:
            factors = self._given_weights(self.weights, names)
        weights = pd.Series(factors.copy(), index=names, name="weight")

        # 2. Divide each by its covariate's standard deviation. A constant
        # covariate gets a factor of 0.
        for j in np.flatnonzero(factors):
            covariate = covariates[j]
            check_euclidean(covariate.metric)
            points = _coordinates(covariate, operands[j])
            points = points - points[0]  # An offset would cost precision.
            variance = squared_norms(points - points.mean(axis=0)).mean()
            varies = variance > 0 and not covariate.is_constant(operands[j])
            factors[j] /= variance**0.5 if varies else np.inf
        self._form = form
        self._covariates = covariates
        self.factors_ = factors
        self.weights_ = weights
        # Learnt weights may depend on the response of any row.
        self.learnt_rows = (
            None if isinstance(self.weights, str) else _learnt_rows(covariates)
        )
        return self

    def embed(self, X: DataLike) -> Floats:
        """Return the scaled coordinates of the covariates, side by side."""
        operands = self._operands(X)
        parts = [
            self.factors_[j] * _coordinates(self._covariates[j], values)
            for j, values in enumerate(operands)
            if self.factors_[j] > 0
        ]
        return np.hstack(parts) if parts else np.zeros((len(operands[0]), 1))


def _coordinates(covariate: Covariate, values: Column) -> Floats:
    """Return a covariate's Euclidean coordinates, of shape (n, p)."""
    return covariate.metric.coordinates(covariate.embed(values))


def _learnt_rows(covariates: list[Covariate]) -> Indices | None:
    """Return the rows whose responses the covariates' metrics learnt from.

    The result is None if no metric learns from y, or if one that does has
    not recorded its rows.
    """
    by_metric = [
        getattr(covariate.metric, "learnt_rows", None)
        for covariate in covariates
        if covariate.metric.uses_response
    ]
    recorded = [rows for rows in by_metric if rows is not None]
    if not recorded or len(recorded) < len(by_metric):
        return None
    return np.concatenate(recorded)
