"""Nadaraya-Watson regression and classification.

See "The estimator" in docs/methods.md.
"""

from typing import cast

from skfda.misc.kernels import epanechnikov

from .._data.responses import Response
from .._numerics.arrays import Floats
from .._smoothers.base import FittedSmoother, Smoother
from .._smoothers.local_constant import LocalConstant, LocalConstantSmoother
from .._typing import ClassWeight, DataLike, MetricLike
from .._validation import check_flag
from ..metrics import WeightedSumDistance
from ..selection import KNeighborsSelector
from ..selection._argument import Bandwidth
from ..selection._distances import DistanceRows
from ..selection._kernels import Kernel
from ..selection._weighting import Weighting
from .classifier import Classifier
from .regressor import Regressor
from .single_metric import SingleMetricEstimator


class NadarayaWatson(SingleMetricEstimator):
    """The base of the Nadaraya-Watson regressor and classifier."""

    # To stay the published estimator, it reports rows that seem wrong but
    # keeps them, and makes one fit for all classes and targets.
    drop_gross_errors = False
    _refits_rare_classes = False
    _separates_targets = False
    _frame_metric = WeightedSumDistance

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

    def _smoother(self, response: Response) -> Smoother:
        bandwidth = self.bandwidth
        if bandwidth is None:
            bandwidth = KNeighborsSelector(calibrate=self._calibrates)
        return LocalConstantSmoother(
            bandwidth=bandwidth,
            kernel=self.kernel,
            balance_targets=response.n_targets > 1,
        )

    def _set_smoother_attributes(self, smoother: FittedSmoother) -> None:
        self.selector_ = cast(LocalConstant, smoother).weighting.selector

    def predict_bandwidth(self, X: DataLike) -> Floats:
        """Return the bandwidth that the prediction of each curve uses."""
        weighting, distances = self._windows(X)
        return weighting.bandwidths(distances)

    def _windows(self, X: DataLike | None) -> tuple[Weighting, DistanceRows]:
        """Return the fitted kernel weighting, and the distances it takes.

        The distances are from X to the training curves, or among the training
        curves if X is None.
        """
        data = self.X_fit_ if X is None else self.conform(X)
        model = self._only_model()
        smoother = cast(LocalConstant, model.terms[0].fitted)
        queries = model.embed(data, self._workers)
        return smoother.weighting, smoother.distances(queries, self._workers)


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
        gross_errors\_: The positions of the rows that seem wrong.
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


class NadarayaWatsonClassifier(Classifier, NadarayaWatson):
    r"""Kernel classification of curves, with the bandwidth selected in fit.

    A class's probability is its share of the kernel weights, mixed with equal
    probabilities by the share ``doubt_`` that suits the held-out labels best.
    The selectors minimise the Brier score, the default one after such mixing.
    The arguments and attributes are those of
    :class:`NadarayaWatsonRegressor`, and ``classes_``.

    Args:
        class_weight: ``"balanced"``, or a dict of weights by label.
        calibrate: With False, the probabilities are the plain shares of the
            kernel weights, as in the papers.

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
        calibrate: bool = True,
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
        self.calibrate = calibrate

    @property
    def _calibrates(self) -> bool:
        return check_flag(self.calibrate, "calibrate")
