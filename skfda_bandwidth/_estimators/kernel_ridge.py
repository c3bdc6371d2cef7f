"""Kernel ridge regression and classification.

See "Kernel ridge" in docs/methods.md.
"""

from typing import Literal, cast

import pandas as pd

from .._data.responses import Response
from .._smoothers.base import FittedSmoother, Smoother
from .._smoothers.kernel_ridge import (
    N_LANDMARKS,
    KernelRidge,
    KernelRidgeSmoother,
)
from .._typing import ClassWeight, MetricLike
from .._validation import Numbers
from ..kernels import matern
from ..selection._kernels import Kernel
from .classifier import Classifier
from .regressor import Regressor
from .single_metric import SingleMetricEstimator


class KernelRidgeEstimator(SingleMetricEstimator):
    """The base of the kernel ridge regressor and classifier."""

    def __init__(
        self,
        *,
        metric: MetricLike | None = None,
        kernel: Kernel = matern,
        bandwidth: Numbers | Literal["learnt"] | None = None,
        alpha: Numbers | None = None,
        max_landmarks: int = N_LANDMARKS,
        drop_gross_errors: bool = True,
        gap: int | None = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.metric = metric
        self.kernel = kernel
        self.bandwidth = bandwidth
        self.alpha = alpha
        self.max_landmarks = max_landmarks
        self.drop_gross_errors = drop_gross_errors
        self.gap = gap
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _smoother(self, response: Response) -> Smoother:
        return KernelRidgeSmoother(
            kernel=self.kernel,
            bandwidth=self.bandwidth,
            alpha=self.alpha,
            max_landmarks=self.max_landmarks,
        )

    def _set_smoother_attributes(self, smoother: FittedSmoother) -> None:
        choice = cast(KernelRidge, smoother).choice
        self.bandwidth_ = choice.bandwidth
        self.alpha_ = choice.alpha
        self.criterion_ = pd.DataFrame(
            choice.errors,
            index=pd.Index(choice.bandwidths, name="bandwidth"),
            columns=pd.Index(choice.alphas, name="alpha"),
        )


class KernelRidgeRegressor(Regressor, KernelRidgeEstimator):
    r"""Ridge regression in the space of a kernel, tuned in closed form.

    .. math::
        \hat r(x) = b + \sum_i c_i \, K(d(x, X_i) / h)

    It minimises the squared errors plus :math:`\alpha \operatorname{tr}(G)\,
    c^\top G c`, where :math:`G` is the centred kernel matrix. The bandwidth
    and the penalty are chosen by their held-out errors, without refits.
    A wide bandwidth gives a nearly linear fit. With
    :class:`~skfda_bandwidth.metrics.MultiViewDistance` and
    ``bandwidth="learnt"`` it is usually the best single model for spectra.

    Args:
        metric: A metric with a Euclidean embedding. By default
            :class:`~skfda_bandwidth.metrics.L2Distance`, or for a mixed
            frame :class:`~skfda_bandwidth.metrics.EuclideanSumDistance`.
        kernel: A positive definite function of the scaled distance.
        bandwidth: One or several; by default four, from a half to 32 times
            the root mean square distance. ``"learnt"`` takes the kernel, and
            by default the penalty, that the metric has learnt.
        alpha: One positive penalty or several; by default 19 from
            :math:`10^{-9}` to 1.
        max_landmarks: With more curves, a seeded subset of this many spans
            the fit (Nyström's method), and the cost grows linearly. The
            bandwidth is then chosen on half as many curves, and
            ``criterion_`` holds only its row.
        drop_gross_errors: Set aside the rows that seem wrong in X or y.
        gap: Rows within this many positions of a row are held out with it.
            By default it is inferred; 0 turns it off.
        n_jobs: The number of joblib workers; threads unless configured.
        verbose: Whether to show progress bars.

    Attributes:
        bandwidth\_: The chosen bandwidth.
        alpha\_: The chosen penalty.
        criterion\_: The held-out errors, a DataFrame by bandwidth and penalty.
        metric\_: The fitted copy of the metric. It, ``groups_`` and the other
            shared attributes are as in :class:`LocalLinearRegressor`.

    Examples:
        >>> from skfda_bandwidth.datasets import load_tecator
        >>> from skfda_bandwidth.metrics import DerivativeDistance
        >>> X, y = load_tecator(return_X_y=True)
        >>> model = KernelRidgeRegressor(metric=DerivativeDistance(order=2))
        >>> model = model.fit(X[:160], y[:160, 0])
        >>> model.score(X[160:], y[160:, 0]) > 0.99
        True
    """


class KernelRidgeClassifier(Classifier, KernelRidgeEstimator):
    """Kernel ridge regression on the one-hot classes.

    Its scores become probabilities as in :class:`LocalLinearClassifier`. The
    other arguments and attributes are those of :class:`KernelRidgeRegressor`.

    Args:
        class_weight: ``"balanced"``, or a dict of weights by label.

    Examples:
        >>> from skfda_bandwidth.datasets import load_tecator
        >>> X, y = load_tecator(return_X_y=True)
        >>> model = KernelRidgeClassifier().fit(X[:160], y[:160, 0] > 20)
        >>> model.score(X[160:], y[160:, 0] > 20) > 0.9
        True
    """

    def __init__(
        self,
        *,
        metric: MetricLike | None = None,
        kernel: Kernel = matern,
        bandwidth: Numbers | Literal["learnt"] | None = None,
        alpha: Numbers | None = None,
        max_landmarks: int = N_LANDMARKS,
        class_weight: ClassWeight = None,
        drop_gross_errors: bool = True,
        gap: int | None = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        super().__init__(
            metric=metric,
            kernel=kernel,
            bandwidth=bandwidth,
            alpha=alpha,
            max_landmarks=max_landmarks,
            drop_gross_errors=drop_gross_errors,
            gap=gap,
            n_jobs=n_jobs,
            verbose=verbose,
        )
        self.class_weight = class_weight
