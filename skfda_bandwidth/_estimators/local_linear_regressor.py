"""Local linear regression."""

from functools import partial
from typing import Any

import pandas as pd
from skfda.misc.kernels import epanechnikov

from .._core.responses import Response
from .._core.typing import Kernel
from ..metrics import EuclideanSumDistance
from ..metrics._base import check_euclidean
from ..metrics._foreign import as_semimetric
from .base import Model, Regressor
from .local_linear import LocalLinearFit
from .single import SingleModel, metric_or_default


class LocalLinearRegressor(Regressor):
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
            ``"all"`` and six counts from 10 up to 1,000.
        alpha: One positive penalty or several; by default 17 from
            :math:`10^{-7}` to 10.
        n_components: The number of scores; by default up to 30.
        n_jobs: The number of joblib workers; threads unless configured.
        verbose: Whether to show progress bars.

    Attributes:
        metric\_: The fitted copy of the metric.
        n_neighbors\_: The chosen count.
        alpha\_: The chosen penalty.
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

    def __init__(
        self,
        *,
        metric: Any = None,
        kernel: Kernel = epanechnikov,
        n_neighbors: Any = None,
        alpha: Any = None,
        n_components: int | None = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.metric = metric
        self.kernel = kernel
        self.n_neighbors = n_neighbors
        self.alpha = alpha
        self.n_components = n_components
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _given_metrics(self) -> list[Any]:
        return [self.metric]

    def _fit_model(
        self, data: Any, response: Response
    ) -> tuple[Model, dict[str, Any]]:
        metric = metric_or_default(self.metric, data, EuclideanSumDistance())
        check_euclidean(as_semimetric(metric))
        recipe = partial(
            LocalLinearFit,
            kernel=self.kernel,
            n_neighbors=self.n_neighbors,
            alpha=self.alpha,
            n_components=self.n_components,
        )
        model = SingleModel(metric, recipe, data, response, self._workers)
        fit = model.fit
        return model, {
            "metric_": model.space.metric,
            "n_neighbors_": fit.n_neighbors,
            "alpha_": fit.alpha,
            "n_components_": fit.n_components,
            "criterion_": pd.DataFrame(
                fit.criterion,
                index=pd.Index(fit.counts, name="n_neighbors"),
                columns=pd.Index(fit.alphas, name="alpha"),
            ),
        }
