"""A hat matrix that runs a selector inside scikit-fda's KernelRegression.

scikit-fda passes a hat matrix the distances from new curves to the training
curves. A selector also needs those among the training curves, so this hat
matrix takes the metric too, and checks that it is the regression's.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike
from skfda import FData
from skfda.misc.hat_matrix import HatMatrix
from skfda.misc.kernels import epanechnikov
from skfda.misc.metrics import PairwiseMetric, l2_distance

from .._fdata.curves import Curves
from .._numerics.arrays import Floats
from .._numerics.workers import SERIAL
from .._smoothers.embedding import embed
from .._smoothers.local_constant import LocalConstantSmoother
from .._typing import DataLike, MetricLike
from ..metrics import WeightedSumDistance
from ..metrics._foreign import ForeignMetric, as_semimetric, is_precomputed
from ..selection._argument import Bandwidth
from ..selection._kernels import Kernel
from .data import WindowData

# Two sets of distances come from the same metric if each pair agrees to the
# first share of its size, plus the second share of the largest distance.
_RELATIVE_TOLERANCE = 1e-6
_ABSOLUTE_TOLERANCE = 1e-9


class SelectorHatMatrix(HatMatrix):
    """A Nadaraya-Watson hat matrix whose bandwidth a selector chooses.

    Pass it to :class:`skfda.ml.regression.KernelRegression`, with the same
    metric in both. The predictions are those of
    :class:`NadarayaWatsonRegressor`. scikit-fda calls a hat matrix only in
    ``predict``, so every call selects anew: :class:`BandwidthSearch` selects
    once, in ``fit``.

    Args:
        bandwidth: A selector or a number. By default
            :class:`~skfda_bandwidth.selection.KNeighborsSelector`.
        metric: The metric of the ``KernelRegression``, which does not pass
            it on; a mismatch is an error. One that learns must be fitted.
        kernel: A function from an array to an array of weights.
        groups: The group of each training curve; by default inferred.
        gap: As in :class:`NadarayaWatsonRegressor`.

    Examples:
        >>> from skfda.ml.regression import KernelRegression
        >>> from skfda_bandwidth.datasets import load_tecator
        >>> from skfda_bandwidth.metrics import DerivativeDistance
        >>> X, y = load_tecator(return_X_y=True)
        >>> metric = DerivativeDistance(order=2)
        >>> model = KernelRegression(
        ...     kernel_estimator=SelectorHatMatrix(metric=metric),
        ...     metric=metric,
        ... ).fit(X[:160], y[:160, 0])
        >>> round(model.score(X[160:], y[160:, 0]), 2)
        0.98
    """

    def __init__(
        self,
        *,
        bandwidth: Bandwidth = None,
        metric: MetricLike = l2_distance,
        kernel: Kernel = epanechnikov,
        groups: ArrayLike | None = None,
        gap: int | None = None,
    ) -> None:
        super().__init__(kernel=kernel)
        self.bandwidth = bandwidth
        self.metric = metric
        self.groups = groups
        self.gap = gap

    def __call__(  # type: ignore[override]
        self,
        *,
        delta_x: Floats,
        X_train: FData,
        X: FData,
        y_train: DataLike | None = None,
        weights: Floats | None = None,
        _cv: bool = False,
    ) -> Floats | Curves:
        """Select on the training data, and return the predictions at X."""
        if y_train is None or _cv:
            raise ValueError(
                "SelectorHatMatrix needs the responses, which KernelSmoother "
                "does not pass. Use BandwidthSearch or SelectorSmoother."
            )
        metric = as_semimetric(self.metric)
        data = WindowData.read(
            X_train, y_train, self.metric, weights, self.groups, self.gap
        )
        if isinstance(metric, WeightedSumDistance):
            data = replace(data, metric=metric.scaled_by(data.training.data))
        queries = embed(data.metric, data.conform(X, type(self).__name__))
        response = data.training.response
        self._check_same_metric(delta_x, X, X_train)
        smoother = LocalConstantSmoother(
            self.bandwidth, self.kernel, response.n_targets > 1
        )
        fit, _ = smoother.fit(data.problem(), np.arange(0))
        return response.decode(fit.predict(queries, SERIAL))

    def _check_same_metric(
        self, delta_x: Floats, X: FData, X_train: FData
    ) -> None:
        """Refuse distances that this hat matrix's metric does not reproduce.

        `delta_x` holds the regression's distances, of shape (len(X),
        len(X_train)).
        """
        if is_precomputed(self.metric):
            raise ValueError(
                "SelectorHatMatrix needs a metric object. For precomputed "
                "distances, use NadarayaWatsonRegressor."
            )
        metric = as_semimetric(self.metric)
        given = metric.metric if isinstance(metric, ForeignMetric) else metric
        recomputed = PairwiseMetric(given)(X, X_train)
        if not np.isfinite(recomputed).all():
            raise ValueError(
                f"metric={self.metric!r} gives NaN on these curves. Try "
                "L2Distance(), which takes uneven grids and irregular curves."
            )
        if not np.allclose(
            recomputed,
            delta_x,
            rtol=_RELATIVE_TOLERANCE,
            atol=_ABSOLUTE_TOLERANCE * recomputed.max(),
        ):
            raise ValueError(
                f"SelectorHatMatrix has metric={self.metric!r}, but "
                "KernelRegression measured other distances. Pass the same "
                "metric to both."
            )

    def _hat_matrix_function_not_normalized(
        self, *, delta_x: Floats
    ) -> Floats:
        raise NotImplementedError("A selector needs more than distances.")
