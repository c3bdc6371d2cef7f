"""Kernel ridge regression and classification."""

from typing import cast

import numpy as np
import pandas as pd
from typing_extensions import Self

from .._data.responses import centered
from .._engine.distances import DistanceRows
from .._engine.dual_ridge import DualRidge
from .._engine.held_out import HeldOutRule
from .._engine.kernel_weights import check_kernel
from .._numerics.euclidean import squared_norms
from .._numerics.sampling import sample_rows
from .._numerics.ties import first_minimum
from .._typing import ClassWeight, Data, Floats, Kernel, MetricLike, Numbers
from .._validation import (
    check_integer,
    check_numbers,
    check_returned,
    check_several,
)
from ..kernels import matern
from ..metrics import EuclideanSumDistance
from ..metrics._base import check_euclidean
from .classifier import LinearClassifier
from .regressor import Regressor
from .single import SingleMetricEstimator

# In units of the root mean square distance. The widest is all but linear.
_BANDWIDTHS = np.array([0.5, 2, 8, 32])
_ALPHAS = np.logspace(-9, 0, 19)
# The work grows with the cube of this: about a second for each bandwidth.
_LANDMARKS = 1500
# Rows that hide many others are dear to score, so then fewer are scored.
_SCORED_CELLS = 50_000
_FEWEST_SCORED = 30


class KernelRidge(SingleMetricEstimator):
    """What the regressor and the classifier share."""

    def __init__(
        self,
        *,
        metric: MetricLike | None = None,
        kernel: Kernel = matern,
        bandwidth: Numbers | None = None,
        alpha: Numbers | None = None,
        max_landmarks: int = _LANDMARKS,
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

    def _metric_for_covariates(self) -> MetricLike:
        return EuclideanSumDistance()

    def _select(self, scored: DistanceRows) -> None:
        check_kernel(self.kernel)
        check_euclidean(self._space.semimetric)
        check_several(scored.n_columns)
        rule, response = scored.rule, self._training.response
        size = check_integer(self.max_landmarks, "max_landmarks", minimum=2)
        self._kernel, self._landmarks = (
            self.kernel,
            sample_rows(len(rule), size),
        )
        distances = self._to_landmarks(
            scored
            if scored.is_square
            else self._space.among_training(scored.workers)
        )
        unit = (
            np.linalg.norm(distances / (distances.max() or 1))
            * distances.max()
            / distances.size**0.5
        )
        bandwidths = (
            _BANDWIDTHS * (unit or 1)
            if self.bandwidth is None
            else check_numbers(self.bandwidth, "bandwidth")
        )
        alphas = (
            _ALPHAS
            if self.alpha is None
            else check_numbers(self.alpha, "alpha")
        )

        y, spread = centered(response.matrix)
        cells = np.mean(rule.n_hidden**2) if rule.gap else 1
        rows = sample_rows(
            len(rule), max(int(_SCORED_CELLS / cells), _FEWEST_SCORED)
        )
        errors = np.empty((0, len(alphas)))
        for width in scored.workers.shown(
            bandwidths, len(bandwidths), "Bandwidths"
        ):
            ridge = self._ridge(distances, width)
            residuals = ridge.held_out(y, rule, rows, alphas)
            errors = np.vstack(
                [errors, rule.mean(squared_norms(residuals), rows)]
            )
            row, column = divmod(
                first_minimum(errors.ravel(), spread), len(alphas)
            )
            if row == len(errors) - 1:
                best, self.bandwidth_, self.alpha_ = (
                    ridge,
                    float(width),
                    float(alphas[column]),
                )
        self.criterion_ = pd.DataFrame(
            errors,
            index=pd.Index(bandwidths, name="bandwidth"),
            columns=pd.Index(alphas, name="alpha"),
        )

        self._level, self._mean_row = rule.mean(response.values), best.mean_row
        values = response.values - self._level
        self._coefficients = best.coefficients(values, self.alpha_)
        residuals = best.held_out(
            values, rule, np.arange(len(rule)), np.array([self.alpha_])
        )
        self._held_out_fits = response.values - residuals[:, 0]

    def _twin(self) -> Self:
        # Each bandwidth costs a decomposition, and the folds seldom differ.
        return cast(
            Self, super()._twin().set_params(bandwidth=self.bandwidth_)
        )

    def _smooth(self, distances: DistanceRows) -> Floats:
        if distances.own is not None:
            return self._held_out_fits[distances.own]

        def fits(block: Floats, rows: slice) -> Floats:
            gram = self._kernel(block / self.bandwidth_)
            return np.asarray((gram - self._mean_row) @ self._coefficients)

        return self._level + self._landmark_rows(distances).stack(
            fits, "Predicting"
        )

    def _influences(self, data: Data) -> Floats:
        among = self._to_landmarks(self._space.among_training(self._workers))
        gram = self._kernel(
            self._to_landmarks(self._rows(data)) / self.bandwidth_
        )
        return self._ridge(among, self.bandwidth_).influences(
            gram, self.alpha_
        )

    def _ridge(self, distances: Floats, bandwidth: float) -> DualRidge:
        gram = self._kernel(distances / bandwidth)
        gram = check_returned(gram, distances.shape, "kernel")
        return DualRidge(gram, self._landmarks, self._training.rule.weights)

    def _to_landmarks(self, distances: DistanceRows) -> Floats:
        return self._landmark_rows(distances).to_array("Lower max_landmarks")

    def _landmark_rows(self, distances: DistanceRows) -> DistanceRows:
        if len(self._landmarks) == distances.n_columns:
            return distances
        space, rule = (
            self._space,
            HeldOutRule.leave_one_out(len(self._landmarks)),
        )
        queries = (
            distances.queries if distances.own is None else space.embedding
        )
        measure = space.semimetric.measure_to(space.embedding[self._landmarks])
        return DistanceRows(queries, measure, rule, None, distances.workers)


class KernelRidgeRegressor(Regressor, KernelRidge):
    r"""Ridge regression in the space of a kernel, tuned in closed form.

    .. math::
        \hat r(x) = b + \sum_i c_i \, K(d(x, X_i) / h)

    It minimises the squared errors plus :math:`\alpha \operatorname{tr}(G)\,
    c^\top G c`, where :math:`G` is the centred kernel matrix. The bandwidth
    and the penalty are chosen by their held-out errors, without refits.
    A wide bandwidth gives a nearly linear fit. With
    :class:`~skfda_bandwidth.metrics.BandWeightedDistance` it is usually the
    best single model for spectra.

    Args:
        metric: A metric with a Euclidean embedding. By default
            :class:`~skfda_bandwidth.metrics.L2Distance`, or for a mixed
            frame :class:`~skfda_bandwidth.metrics.EuclideanSumDistance`.
        kernel: A positive definite function of the scaled distance.
        bandwidth: One or several; by default four, from a half to 32 times
            the root mean square distance.
        alpha: One positive penalty or several; by default 19 from
            :math:`10^{-9}` to 1.
        max_landmarks: With more curves, a seeded sample of this many spans
            the fit (Nyström's method), and the cost grows linearly.
        drop_gross_errors: Set aside the rows with a wild value in X or y.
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


class KernelRidgeClassifier(LinearClassifier, KernelRidge):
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
        bandwidth: Numbers | None = None,
        alpha: Numbers | None = None,
        max_landmarks: int = _LANDMARKS,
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
