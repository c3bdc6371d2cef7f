"""Nadaraya-Watson regression and classification."""

import numpy as np
from skfda.misc.kernels import epanechnikov
from sklearn.base import is_classifier

from .._numerics.arrays import TIE, Floats, centered, sample_rows
from .._typing import ClassWeight, Data, DataLike, MetricLike
from ..metrics import WeightedSumDistance
from ..selection import KNeighborsSelector
from ..selection._argument import Bandwidth, fitted_selector
from ..selection._distances import DistanceRows
from ..selection._local import geometric_counts
from ..selection._weighting import Weighting
from ..selection._windows import (
    Kernel,
    check_kernel,
    neighbor_radii,
    window_means,
)
from .classifier import SingleMetricClassifier
from .regressor import Regressor
from .single import SingleMetricEstimator

# A side question must not cost as much as the selection itself.
_PILOT_ROWS = 200
_PILOT_COUNTS = 12


class NadarayaWatson(SingleMetricEstimator):
    """What the regressor and the classifier share."""

    # It stays the papers' estimator, and only reports such rows.
    drop_gross_errors = False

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
        response, bandwidth = self._training.response, self.bandwidth
        if bandwidth is None:
            bandwidth = KNeighborsSelector(calibrate=is_classifier(self))
        y = response.matrix
        if response.n_targets > 1 and len(y) > 1:
            y = y * _say_of_each_target(scored, y, self.kernel)
        self.selector_ = fitted_selector(bandwidth, scored, y, self.kernel)
        self._weighting = Weighting(self.selector_, self.kernel)

    def _smooth(self, distances: DistanceRows) -> Floats:
        return self._weighting.average(
            distances, self._training.response.values
        )

    def predict_bandwidth(self, X: DataLike) -> Floats:
        """Return the bandwidth that the prediction of each curve uses."""
        distances = self._rows(self.conform(X))
        return self._weighting.bandwidths(distances)

    def _influences(self, data: Data) -> Floats:
        return self._weighting.weights(self._rows(data))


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
        gross_errors\_: The positions of the rows with a wild value.
        by_target\_: If the targets were fitted separately, their estimators.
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

    _separate_targets = 1
    _screened_rows = _PILOT_ROWS


class NadarayaWatsonClassifier(SingleMetricClassifier, NadarayaWatson):
    r"""Kernel classification of curves, with the bandwidth selected in fit.

    A class's probability is its share of the kernel weights, mixed with equal
    probabilities by the share ``doubt_`` that suits the held-out labels best.
    The selectors minimise the Brier score, the default one after such mixing.
    The arguments and attributes are those of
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


def _say_of_each_target(
    scored: DistanceRows, y: Floats, kernel: Kernel
) -> Floats:
    """Return factors under which the targets can share one bandwidth.

    Each counts relative to its own best error, and as far as it can be
    predicted at all, so that a target of pure noise has no say.
    """
    check_kernel(kernel)
    rule, y = scored.rule, centered(y)[0]
    pilot = scored.subset(sample_rows(len(scored), _PILOT_ROWS))
    own, counts = (
        np.asarray(pilot.own),
        geometric_counts(1, rule.most_neighbors, _PILOT_COUNTS),
    )

    def squares(block: Floats, rows: slice) -> Floats:
        radii = neighbor_radii(block, counts)
        fits = window_means(block, y, radii, kernel, rule.weights)
        return (fits.means - y[own[rows], np.newaxis]) ** 2

    width = len(counts) * y.shape[1]
    errors = rule.mean(pilot.stack(squares, "Targets", width=width), own).min(
        axis=0
    )
    variances = rule.mean((y - rule.mean(y)) ** 2)
    unexplained = (errors / np.where(variances > 0, variances, 1)).clip(
        TIE, 0.99
    )
    say = (1 - unexplained) / unexplained**0.5
    return np.asarray(say / say.max())
