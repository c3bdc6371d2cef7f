"""Kernel ridge regression and classification."""

from collections.abc import Iterable
from typing import cast

import numpy as np
import pandas as pd
from typing_extensions import Self

from .._engine.dual_ridge import CompleteRidge, DualRidge, LandmarkRidge
from .._engine.training import TrainingSet
from .._numerics.arrays import (
    Floats,
    Indices,
    centered,
    first_minimum,
    sample_rows,
    squared_norms,
)
from .._numerics.sampling import SCORED_CURVES
from .._storage import derived
from .._typing import ClassWeight, Data, MetricLike
from .._validation import (
    Numbers,
    check_integer,
    check_numbers,
    check_returned,
    check_several,
)
from ..kernels import matern
from ..metrics import EuclideanSumDistance
from ..metrics._learnt import check_euclidean
from ..selection._distances import DistanceRows
from ..selection._windows import Kernel, check_kernel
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
        check_several(n := len(scored.rule))
        size = check_integer(self.max_landmarks, "max_landmarks", minimum=2)
        self._kernel, self._marks = self.kernel, sample_rows(n, size)
        self._landmarks = self._space.part(self._marks)
        alphas = (
            _ALPHAS
            if self.alpha is None
            else check_numbers(self.alpha, "alpha")
        )
        widths = (
            None
            if self.bandwidth is None
            else check_numbers(self.bandwidth, "bandwidth")
        )
        if n <= size:
            is_square = scored.is_square
            rows = (
                scored
                if is_square
                else self._space.among_training(self._workers)
            )
            self._choose_both(rows, widths, alphas, self._training)
        elif widths is None or len(widths) > 1:
            pilot = self._space.part(sample_rows(n, max(size // 2, 2)))
            rows = pilot.among_training(self._workers)
            self._choose_both(rows, widths, alphas, pilot.training)
        else:
            self.bandwidth_ = float(widths[0])
        if n > size:
            widths = np.array([self.bandwidth_])
            self._choose(
                [self._landmark_ridge()], widths, alphas, self._training
            )

        self._level = scored.rule.mean(self._training.response.values)
        self._mean_row = self._ridge.mean_row
        self._coefficients = self._ridge.coefficients(self.alpha_)

    def _choose_both(
        self,
        rows: DistanceRows,
        widths: Floats | None,
        alphas: Floats,
        training: TrainingSet,
    ) -> None:
        distances = rows.to_array("Lower max_landmarks")
        if widths is None:
            largest = distances.max() or 1
            unit = largest * np.sqrt(np.square(distances / largest).mean())
            widths = _BANDWIDTHS * (unit or 1)
        ridges = (
            self._complete_ridge(distances / width, training)
            for width in self._workers.shown(widths, len(widths), "Bandwidths")
        )
        self._choose(ridges, widths, alphas, training)

    def _choose(
        self,
        ridges: Iterable[DualRidge],
        widths: Floats,
        alphas: Floats,
        training: TrainingSet,
    ) -> None:
        """Keep the ridge and the penalty with the least held-out error."""
        rule, response = training.rule, training.response
        cells = np.mean(rule.n_hidden**2) if rule.gap else 1
        size = int(
            np.clip(_SCORED_CELLS / cells, _FEWEST_SCORED, SCORED_CURVES)
        )
        rows, spread = (
            sample_rows(len(rule), size),
            centered(response.matrix)[1],
        )
        errors = np.empty((0, len(alphas)))
        for ridge, width in zip(ridges, widths, strict=True):
            residuals = ridge.held_out(rule, rows, alphas)
            flat = response.coordinates(
                residuals.reshape(-1, residuals.shape[2])
            )
            squares = squared_norms(flat).reshape(len(rows), -1)
            errors = np.vstack([errors, rule.mean(squares, rows)])
            row, column = divmod(
                first_minimum(errors.ravel(), spread), len(alphas)
            )
            if row == len(errors) - 1:
                self._ridge, self.bandwidth_ = ridge, float(width)
                self.alpha_ = float(alphas[column])
                # The other rows are filled in when they are asked for.
                self._residuals = np.full(response.values.shape, np.nan)
                self._residuals[rows] = residuals[:, column]
        self.criterion_ = pd.DataFrame(
            errors,
            index=pd.Index(widths, name="bandwidth"),
            columns=pd.Index(alphas, name="alpha"),
        )

    def _twin(self) -> Self:
        # Each bandwidth costs a decomposition, and the folds seldom differ.
        return cast(
            Self, super()._twin().set_params(bandwidth=self.bandwidth_)
        )

    def _smooth(self, distances: DistanceRows) -> Floats:
        if (own := distances.own) is not None:
            if len(rest := own[np.isnan(self._residuals[own, 0])]):
                self._residuals[rest] = self._ridge.held_out(
                    self._training.rule, rest, np.array([self.alpha_])
                )[:, 0]
            return np.asarray(
                self._training.response.values[own] - self._residuals[own]
            )

        def fits(block: Floats, rows: slice) -> Floats:
            gram = self._kernel(block / self.bandwidth_)
            return np.asarray((gram - self._mean_row) @ self._coefficients)

        rows = self._landmarks.from_embedded(distances.queries, self._workers)
        return self._level + rows.stack(fits, "Predicting")

    def _influences(self, data: Data) -> Floats:
        gram = self._gram(self._rows(data).queries)
        return self._ridge.influences(gram, self.alpha_)

    @derived
    def _ridge(self) -> DualRidge:
        if self._landmarks is not self._space:
            return self._landmark_ridge()
        distances = self._space.among_training(self._workers).to_array()
        return self._complete_ridge(
            distances / self.bandwidth_, self._training
        )

    def _complete_ridge(
        self, scaled: Floats, training: TrainingSet
    ) -> DualRidge:
        gram = check_returned(self._kernel(scaled), scaled.shape, "kernel")
        y = centered(training.response.values)[0]
        return CompleteRidge(gram, y, training.rule.weights)

    def _landmark_ridge(self) -> DualRidge:
        y = centered(self._training.response.values)[0]
        return LandmarkRidge(
            self._training_gram, self._marks, y, self._training.rule.weights
        )

    def _training_gram(self, rows: Indices) -> Floats:
        return self._gram(self._space.embedded(rows))

    def _gram(self, queries: Floats) -> Floats:
        """Return the kernel between embedded curves and the landmarks."""
        distances = self._landmarks.measure(queries, slice(None))
        return self._kernel(distances / self.bandwidth_)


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
            the fit (Nyström's method), and the cost grows linearly. The
            bandwidth is then chosen on half as many curves, and
            ``criterion_`` holds only its row.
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
