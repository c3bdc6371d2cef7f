"""A Euclidean distance over several covariates."""

from typing import Any

import numpy as np

from .._core.euclidean import squared_norms
from .._core.inputs import TrainingInput
from .._core.responses import Response
from .._core.typing import Floats
from ._base import check_euclidean
from ._sum import Covariate, CovariateSum


class EuclideanSumDistance(CovariateSum):
    r"""A Euclidean distance over mixed covariates, for local linear fits.

    .. math::
        d(x, z)^2 = \sum_j \big( w_j \, d_j(x_j, z_j) / s_j \big)^2

    It takes the same data as :class:`WeightedSumDistance`, but learns no
    weights: :math:`s_j` just gives each covariate a variance of 1.

    Args:
        metrics: One Euclidean metric for all curves, or a dict by covariate.
        weights: The weights, as a sequence or by name; by default all 1.

    Examples:
        >>> import pandas as pd
        >>> X = pd.DataFrame({"metres": [0, 2], "grams": [0, 5000]})
        >>> EuclideanSumDistance().fit(X).pairwise(X)[0].round(3)
        array([0.   , 2.828])
    """

    def __init__(self, *, metrics: Any = None, weights: Any = None) -> None:
        self.metrics = metrics
        self.weights = weights

    @property
    def uses_response(self) -> bool:
        """Whether a covariate's metric is learnt from y."""
        return self._metrics_use_response()

    def fit(self, X: Any, y: Any = None) -> "EuclideanSumDistance":
        """Compute the spread of each covariate."""
        training = TrainingInput.read(X, by_column=True)
        if y is not None:
            y = Response.from_any(y, len(training)).matrix
        covariates, operands = self._fit_covariates(training, y)
        names = [covariate.name for covariate in covariates]
        factors = self._chosen_weights(training, y, names)
        for j in np.flatnonzero(factors):
            covariate = covariates[j]
            check_euclidean(covariate.metric)
            points = _coordinates(covariate, operands[j])
            points = points - points[0]  # A constant gives exact zeros.
            variance = squared_norms(points - points.mean(axis=0)).mean()
            factors[j] /= variance**0.5 if variance > 0 else np.inf
        self._form, self._covariates = training.without_rows(), covariates
        self.factors_ = factors
        return self

    def embed(self, X: Any) -> Floats:
        """Return the scaled coordinates of the covariates, side by side."""
        parts = [
            self.factors_[j] * _coordinates(self._covariates[j], values)
            for j, values in enumerate(self._operands(X))
            if self.factors_[j] > 0
        ]
        return np.hstack(parts) if parts else np.zeros((len(X), 1))

    def _chosen_weights(
        self, training: TrainingInput, y: Any, names: list[Any]
    ) -> Floats:
        if self.weights is None:
            return np.ones(len(names))
        return self._given_weights(names)


def _coordinates(covariate: Covariate, values: Any) -> Floats:
    return covariate.metric.coordinates(covariate.embed(values))
