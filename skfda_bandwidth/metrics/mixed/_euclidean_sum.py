"""A Euclidean distance over several covariates."""

from typing import Literal

import numpy as np
import pandas as pd
from typing_extensions import Self

from ..._data.covariates import Column
from ..._data.inputs import read_training
from ..._dependence.inferred_rule import targets_and_rule
from ..._numerics.arrays import Floats, Seed, squared_norms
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
        if isinstance(self.weights, str) and self._keeps_its_fit(y):
            return self
        data, form = read_training(
            X, by_column=True, as_series=self.takes_any_length
        )
        targets = None
        if y is not None:
            targets, held_out = targets_and_rule(X, data, y, held_out)
        covariates, operands = self._fit_covariates(data, targets, held_out)
        names = [covariate.name for covariate in covariates]
        if self.weights is None:
            factors = np.ones(len(names))
        elif isinstance(self.weights, str) and self.weights == "learnt":
            teacher = WeightedSumDistance(
                metrics=self.metrics, random_state=self.random_state
            )
            factors = np.array(
                teacher.fit(data, targets, held_out=held_out).weights_
            )
        else:
            factors = self._given_weights(self.weights, names)
        weights = pd.Series(factors.copy(), index=names, name="weight")
        for j in np.flatnonzero(factors):
            covariate = covariates[j]
            check_euclidean(covariate.metric)
            points = _coordinates(covariate, operands[j])
            points = points - points[0]  # An offset would only cost digits.
            variance = squared_norms(points - points.mean(axis=0)).mean()
            varies = variance > 0 and not covariate.is_constant(operands[j])
            factors[j] /= variance**0.5 if varies else np.inf
        self._form = form
        self._covariates = covariates
        self.factors_ = factors
        self.weights_ = weights
        seen = [
            getattr(c.metric, "learnt_rows", None)
            for c in covariates
            if c.metric.uses_response
        ]
        known = [rows for rows in seen if rows is not None]
        is_known = 0 < len(known) == len(seen) and not isinstance(
            self.weights, str
        )
        self.learnt_rows = np.concatenate(known) if is_known else None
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
    return covariate.metric.coordinates(covariate.embed(values))
