"""Nadaraya-Watson regression and classification."""

from functools import partial

import numpy as np
from skfda.misc.kernels import epanechnikov

from .._engine.distances import DistanceRows
from .._numerics.ties import TIE
from .._typing import (
    ClassWeight,
    DataLike,
    Floats,
    Indices,
    Kernel,
    MetricLike,
    Numbers,
)
from .._validation import check_candidates, check_number
from ..metrics import WeightedSumDistance
from ..selection._argument import Bandwidth, fitted_selector
from ..selection._weighting import Weighting
from .base import Classifier, Regressor
from .single import SingleMetricEstimator


class NadarayaWatson(SingleMetricEstimator):
    """What the regressor and the classifier share."""

    def __init__(
        self,
        *,
        metric: MetricLike | None = None,
        kernel: Kernel = epanechnikov,
        bandwidth: Bandwidth = None,
        gap: int | None = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.metric = metric
        self.kernel = kernel
        self.bandwidth = bandwidth
        self.gap = gap
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _metric_for_covariates(self) -> MetricLike:
        return WeightedSumDistance()

    def _select(self, scored: DistanceRows) -> None:
        y = self._training.response.matrix
        self.selector_ = fitted_selector(
            self.bandwidth, scored, y, self.kernel
        )
        self._weighting = Weighting(self.selector_, self.kernel)

    def _smooth(self, distances: DistanceRows) -> Floats:
        return self._weighting.average(
            distances, self._training.response.values
        )

    def predict_bandwidth(self, X: DataLike) -> Floats:
        """Return the bandwidth that the prediction of each curve uses."""
        distances = self._rows(self.conform(X))
        return self._weighting.bandwidths(distances)

    def predict_weights(self, X: DataLike) -> Floats:
        """Return the weight of each training curve in each prediction."""
        distances = self._rows(self.conform(X))
        weights = np.zeros((len(distances), len(self.groups_)))
        weights[:, self.support_] = self._weighting.weights(distances)
        return weights


class NadarayaWatsonRegressor(Regressor, NadarayaWatson):
    r"""Kernel regression on curves, with the bandwidth selected in fit.

    .. math::
        \hat r(x) = \frac{\sum_i Y_i \, K(d(x, X_i) / h)}
                         {\sum_i K(d(x, X_i) / h)}

    The responses may be numbers, vectors or curves. A curve with no training
    curve in its window takes the mean response of its nearest ones, with an
    :class:`EmptyNeighborhoodWarning`.

    Args:
        metric: Any scikit-fda metric, or ``"precomputed"``. By default
            :class:`~skfda_bandwidth.metrics.L2Distance`, or for a mixed
            frame :class:`~skfda_bandwidth.metrics.WeightedSumDistance`.
        kernel: A function from an array to an array of weights.
        bandwidth: A selector or a number. By default
            :class:`~skfda_bandwidth.selection.KNeighborsSelector`.
        gap: Rows within this many positions of a row are held out with it.
            By default it is inferred; 0 turns it off.
        n_jobs: The number of joblib workers; threads unless configured.
        verbose: Whether to show progress bars.

    Attributes:
        groups\_: The group of each training row, given or inferred.
        gap\_: The gap in use.
        X_fit\_: The training curves in use: of exact copies, maybe just one.
        support\_: Their rows in X.
        metric\_: The fitted copy of the metric.
        selector\_: The fitted copy of the selector.

    Examples:
        >>> from skfda_bandwidth.datasets import load_tecator
        >>> from skfda_bandwidth.metrics import DerivativeDistance
        >>> X, y = load_tecator(return_X_y=True)
        >>> model = NadarayaWatsonRegressor(metric=DerivativeDistance(order=2))
        >>> model = model.fit(X[:160], y[:160, 0])
        >>> round(model.score(X[160:], y[160:, 0]), 2)
        0.98
    """

    def predict_quantiles(
        self, X: DataLike, quantiles: Numbers = (0.05, 0.5, 0.95)
    ) -> Floats:
        """Return quantiles of the kernel-weighted training responses.

        The bandwidth was selected for the mean, so a window may hold too few
        curves for extreme quantiles; :meth:`predict_interval` is calibrated.

        Returns:
            The smallest responses whose weights reach each level, of shape
            (n, quantiles), or (n, targets, quantiles) with several targets.
        """
        given = check_candidates(quantiles, "quantiles")
        levels = [check_number(q, "quantiles", minimum=0) for q in given]
        if max(levels) > 1:
            raise ValueError(
                f"quantiles must lie between 0 and 1, got {max(levels):g}."
            )
        distances = self._rows(self.conform(X))
        self._check_numeric_response("predict_quantiles")
        y = self._training.response.values
        work = partial(_weighted_quantiles, y, np.argsort(y, axis=0), levels)
        result = self._weighting.reduce(distances, work, "Quantiles")
        if y.shape[1] == 1:
            return result
        return result.reshape(len(result), y.shape[1], len(levels))


class NadarayaWatsonClassifier(Classifier, NadarayaWatson):
    r"""Kernel classification of curves, with the bandwidth selected in fit.

    A class's probability is its share of the kernel weights. The selectors
    minimise the Brier score. The arguments and attributes are those of
    :class:`NadarayaWatsonRegressor`, and ``classes_``.

    Args:
        class_weight: ``"balanced"``, or a dict of weights by label.

    Examples:
        >>> X = [[0, 1, 0], [0, 2, 0], [5, 0, 5], [6, 0, 6]]
        >>> model = NadarayaWatsonClassifier().fit(X, ["up", "up", "U", "U"])
        >>> model.predict([[0, 3, 0]]).tolist()
        ['up']
    """

    def __init__(
        self,
        *,
        metric: MetricLike | None = None,
        kernel: Kernel = epanechnikov,
        bandwidth: Bandwidth = None,
        class_weight: ClassWeight = None,
        gap: int | None = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        super().__init__(
            metric=metric,
            kernel=kernel,
            bandwidth=bandwidth,
            gap=gap,
            n_jobs=n_jobs,
            verbose=verbose,
        )
        self.class_weight = class_weight


def _weighted_quantiles(
    y: Floats, orders: Indices, levels: list[float], weights: Floats
) -> Floats:
    columns = []
    for values, order in zip(y.T, orders.T, strict=True):
        reached = np.cumsum(weights[:, order], axis=1)
        for level in levels:
            enough = (reached >= level - TIE) & (reached > 0)
            columns.append(values[order[enough.argmax(axis=1)]])
    return np.column_stack(columns)
