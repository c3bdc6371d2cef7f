"""Local linear regression and classification.

See "Local linear regression" in docs/methods.md.
"""

from typing import cast

import pandas as pd
from skfda.misc.kernels import epanechnikov

from .._data.responses import Response
from .._smoothers.base import FittedSmoother, Smoother
from .._smoothers.local_linear import (
    N_COMPONENTS,
    GlobalLinear,
    LocalLinear,
    LocalLinearSmoother,
    NeighborCounts,
)
from .._typing import ClassWeight, MetricLike
from .._validation import Numbers
from ..selection._kernels import Kernel
from .classifier import Classifier
from .regressor import Regressor
from .single_metric import SingleMetricEstimator


class LocalLinearEstimator(SingleMetricEstimator):
    """The base of the local linear regressor and classifier."""

    def __init__(
        self,
        *,
        metric: MetricLike | None = None,
        kernel: Kernel = epanechnikov,
        n_neighbors: NeighborCounts = None,
        alpha: Numbers | None = None,
        n_components: int | None = None,
        max_components: int = N_COMPONENTS,
        average_replicates: bool | None = None,
        max_samples: int | None = None,
        drop_gross_errors: bool = True,
        gap: int | None = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.metric = metric
        self.kernel = kernel
        self.n_neighbors = n_neighbors
        self.alpha = alpha
        self.n_components = n_components
        self.max_components = max_components
        self.average_replicates = average_replicates
        self.max_samples = max_samples
        self.drop_gross_errors = drop_gross_errors
        self.gap = gap
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _smoother(self, response: Response) -> Smoother:
        return LocalLinearSmoother(
            kernel=self.kernel,
            n_neighbors=self.n_neighbors,
            alpha=self.alpha,
            n_components=self.n_components,
            max_components=self.max_components,
            average_replicates=self.average_replicates,
            max_samples=self.max_samples,
        )

    def _set_smoother_attributes(self, smoother: FittedSmoother) -> None:
        choice = cast(LocalLinear | GlobalLinear, smoother).choice
        self.n_neighbors_ = choice.n_neighbors
        self.alpha_ = choice.alpha
        self.n_components_ = choice.n_components
        self.average_replicates_ = choice.averaged
        self.criterion_ = pd.DataFrame(
            choice.errors,
            index=pd.Index(choice.counts, name="n_neighbors"),
            columns=pd.Index(choice.alphas, name="alpha"),
        )


class LocalLinearRegressor(Regressor, LocalLinearEstimator):
    r"""A kernel-weighted ridge regression around each curve.

    At each :math:`x` it minimises, over the leading principal scores
    :math:`z` of the metric's embedding,

    .. math::
        \sum_i w_i(x) \, \|Y_i - a - B^\top (z_i - \bar z_x)\|^2
        + \alpha \operatorname{tr}(C_x) \, \|B\|^2,

    where :math:`\bar z_x` and :math:`C_x` are the weighted mean and
    covariance. The number of neighbours and :math:`\alpha` are chosen
    together by leave-one-out. Unlike Nadaraya-Watson it follows trends, and
    so can predict beyond the range of the training responses.

    Args:
        metric: A metric with a Euclidean embedding. By default
            :class:`~skfda_bandwidth.metrics.L2Distance`, or for a mixed
            frame :class:`~skfda_bandwidth.metrics.EuclideanSumDistance`.
        kernel: A function from an array to an array of weights.
        n_neighbors: One count or several candidates. ``"all"``, like the
            number of curves, gives all of them equal weights. By default
            ``"all"`` and six counts from 10 up to 1,000; ``"local"`` is
            three counts alone, which is faster.
        alpha: One positive penalty or several; by default 17 from
            :math:`10^{-7}` to 10.
        n_components: The number of scores; by default as many as there are,
            up to `max_components`.
        max_components: That limit.
        average_replicates: Fit the slopes on the mean of each sample's scans.
            By default the held-out error of single scans decides.
        max_samples: Score only this many curves, each against all.
        drop_gross_errors: Set aside the rows that seem wrong in X or y.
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
        n_neighbors\_: The chosen count.
        alpha\_: The chosen penalty.
        average_replicates\_: Whether the scans were averaged.
        n_components\_: The number of scores in use.
        criterion\_: The leave-one-out errors, a DataFrame by count and
            penalty.

    Examples:
        >>> from skfda_bandwidth.datasets import load_tecator
        >>> from skfda_bandwidth.metrics import DerivativeDistance
        >>> X, y = load_tecator(return_X_y=True)
        >>> model = LocalLinearRegressor(metric=DerivativeDistance(order=2))
        >>> model = model.fit(X[:160], y[:160, 0])
        >>> model.score(X[160:], y[160:, 0]) > 0.99
        True
    """


class LocalLinearClassifier(Classifier, LocalLinearEstimator):
    r"""Local linear regression on the one-hot classes.

    The scores are multiplied by a factor and moved to the nearest
    probabilities, which are then mixed with equal ones.
    The other arguments and attributes are those of
    :class:`LocalLinearRegressor`.

    Args:
        class_weight: ``"balanced"``, or a dict of weights by label.

    Attributes:
        classes\_: The labels, sorted.
        sharpness\_: The factor, from 1 to 2.5, with the best held-out score.
        doubt\_: The share of equal probabilities in that mix.

    Examples:
        >>> from skfda_bandwidth.datasets import load_tecator
        >>> X, y = load_tecator(return_X_y=True)
        >>> model = LocalLinearClassifier().fit(X[:160], y[:160, 0] > 20)
        >>> model.score(X[160:], y[160:, 0] > 20) > 0.9
        True
    """

    def __init__(
        self,
        *,
        metric: MetricLike | None = None,
        kernel: Kernel = epanechnikov,
        n_neighbors: NeighborCounts = None,
        alpha: Numbers | None = None,
        n_components: int | None = None,
        max_components: int = N_COMPONENTS,
        average_replicates: bool | None = None,
        max_samples: int | None = None,
        class_weight: ClassWeight = None,
        drop_gross_errors: bool = True,
        gap: int | None = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        super().__init__(
            metric=metric,
            kernel=kernel,
            n_neighbors=n_neighbors,
            alpha=alpha,
            n_components=n_components,
            max_components=max_components,
            average_replicates=average_replicates,
            max_samples=max_samples,
            drop_gross_errors=drop_gross_errors,
            gap=gap,
            n_jobs=n_jobs,
            verbose=verbose,
        )
        self.class_weight = class_weight
