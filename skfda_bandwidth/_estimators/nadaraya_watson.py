"""Nadaraya-Watson regression and classification."""

from functools import partial
from typing import Any

import numpy as np
from skfda.misc.kernels import epanechnikov

from .._core.checks import check_candidates, check_number
from .._core.distances import DistanceRows
from .._core.neighbors import TIE
from .._core.responses import Response
from .._core.typing import Floats, Kernel
from .._core.windows import check_kernel
from ..metrics import WeightedSumDistance
from ..selection._argument import as_selector
from .base import Classifier, KernelEstimator, Model, Regressor
from .local_constant import LocalConstantFit, Windows
from .single import SingleModel, metric_or_default


class NadarayaWatson(KernelEstimator):
    """What the regressor and the classifier share."""

    def __init__(
        self,
        *,
        metric: Any = None,
        kernel: Kernel = epanechnikov,
        bandwidth: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.metric = metric
        self.kernel = kernel
        self.bandwidth = bandwidth
        self.n_jobs = n_jobs
        self.verbose = verbose

    def predict_bandwidth(self, X: Any) -> Floats:
        """Return the bandwidth that the prediction of each curve uses."""
        distances = self._distances(X)
        return self._windows.bandwidths(distances)

    def predict_weights(self, X: Any) -> Floats:
        """Return the weight of each training curve in each prediction."""
        distances = self._distances(X)
        return self._windows.weights(distances)

    def _given_metrics(self) -> list[Any]:
        return [self.metric]

    def _fit_model(
        self, data: Any, response: Response
    ) -> tuple[Model, dict[str, Any]]:
        metric = metric_or_default(self.metric, data, WeightedSumDistance())
        check_kernel(self.kernel)
        recipe = partial(
            LocalConstantFit,
            bandwidth=as_selector(self.bandwidth),
            kernel=self.kernel,
        )
        model = SingleModel(metric, recipe, data, response, self._workers)
        return model, {
            "metric_": model.space.metric,
            "selector_": model.fit.windows.selector,
        }

    @property
    def _windows(self) -> Windows:
        windows: Windows = self._model.fit.windows
        return windows

    def _distances(self, X: Any) -> DistanceRows:
        data = self._read_new(X)
        rows: DistanceRows = self._model.space.to_training(data, self._workers)
        return rows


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
        n_jobs: The number of joblib workers; threads unless configured.
        verbose: Whether to show progress bars.

    Attributes:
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
        self, X: Any, quantiles: Any = (0.05, 0.5, 0.95)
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
        distances = self._distances(X)
        self._check_numeric_response("predict_quantiles")
        y = self._model.response.values
        work = partial(_weighted_quantiles, y, np.argsort(y, axis=0), levels)
        result = self._windows.reduce(distances, work, "Quantiles")
        if y.shape[1] == 1:
            return result
        return result.reshape(len(result), y.shape[1], len(levels))


class NadarayaWatsonClassifier(Classifier, NadarayaWatson):
    r"""Kernel classification of curves, with the bandwidth selected in fit.

    A class's probability is its share of the kernel weights. The selectors
    minimise the Brier score.

    Args:
        metric: As in :class:`NadarayaWatsonRegressor`.
        kernel: A function from an array to an array of weights.
        bandwidth: A selector or a number. By default
            :class:`~skfda_bandwidth.selection.KNeighborsSelector`.
        n_jobs: The number of joblib workers; threads unless configured.
        verbose: Whether to show progress bars.

    Attributes:
        classes\_: The labels, sorted.
        metric\_: The fitted copy of the metric.
        selector\_: The fitted copy of the selector.

    Examples:
        >>> X = [[0, 1, 0], [0, 2, 0], [5, 0, 5], [6, 0, 6]]
        >>> model = NadarayaWatsonClassifier().fit(X, ["up", "up", "U", "U"])
        >>> model.predict([[0, 3, 0]]).tolist()
        ['up']
    """


def _weighted_quantiles(
    y: Floats, orders: Any, levels: list[float], weights: Floats
) -> Floats:
    columns = []
    for values, order in zip(y.T, orders.T, strict=True):
        reached = np.cumsum(weights[:, order], axis=1)
        for level in levels:
            enough = (reached >= level - TIE) & (reached > 0)
            columns.append(values[order[enough.argmax(axis=1)]])
    return np.column_stack(columns)
