"""Kernel ridge regression, exact or by Nyström's approximation.

The fit is a linear combination of the kernel at some training rows, the
landmarks. If all rows are landmarks, it is exact. The bandwidth and the
penalty minimise the held-out error, for which each row is predicted without
the rows that the held-out rule hides from it. Curves arrive embedded, that is,
already transformed by the metric.

See "Kernel ridge" in docs/methods.md.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, Literal, NamedTuple

import numpy as np
from typing_extensions import Self

from .._numerics.arrays import (
    Floats,
    Indices,
    Measure,
    dense_matrix,
    row_blocks,
    seeded_subset,
)
from .._numerics.euclidean import EuclideanMeasure
from .._numerics.likelihood import Covariance
from .._numerics.workers import Workers
from .._validation import (
    Numbers,
    check_integer,
    check_numbers,
    check_returned,
    check_several,
)
from ..kernels import matern
from ..selection._kernels import Kernel, check_kernel
from ..selection._splits import cheap_to_hold_out
from .base import Embedded, FittedSmoother, Geometry, SmoothingProblem
from .ridge import Ridge, Whitening

# The work grows with the cube of the number of landmarks. This many take
# about a second for each bandwidth.
N_LANDMARKS = 1500
# The default bandwidths, in units of the root mean square distance between
# landmarks. Under the widest, the fit is nearly linear.
_BANDWIDTHS = np.array([0.5, 2, 8, 32])
# The default penalties, as fractions of the features' total variance.
_ALPHAS = np.logspace(-9, 0, 19)
# The choice is scored on at most this many rows, to bound its cost.
_MOST_SCORED = 1000


class RidgeChoice(NamedTuple):
    """The chosen bandwidth and penalty, and the candidates for each.

    `errors` holds the mean held-out errors, of shape (bandwidths, alphas).
    """

    bandwidth: float
    alpha: float
    bandwidths: Floats
    alphas: Floats
    errors: Floats


@dataclass(frozen=True, eq=False)
class KernelRidge:
    """A fitted kernel ridge: ``level + (kernel values - center) @ slopes``.

    Attributes:
        choice: The bandwidth and the penalty.
        kernel: A function of the distance over the bandwidth.
        landmarks: The training rows at which the kernel is evaluated.
        center: The mean kernel value at each landmark.
        slopes: Of shape (landmarks, q).
        level: The weighted mean response, of shape (q,).
        index: The metric, and what computes distances to the landmarks. It is
            not saved, but rebuilt by `indexed`.
    """

    choice: RidgeChoice
    kernel: Kernel
    landmarks: Indices
    center: Floats
    slopes: Floats
    level: Floats
    index: tuple[Geometry, Measure] | None = None

    @property
    def settled(self) -> Mapping[str, float]:
        """The bandwidth and the penalty, to keep in refits on folds."""
        if isinstance(self.kernel, Covariance):  # Each fold learns its own.
            return {}
        return {"bandwidth": self.choice.bandwidth, "alpha": self.choice.alpha}

    def indexed(self, problem: SmoothingProblem | None) -> Self:
        """Return a copy with the index of `problem`; for None, without one."""
        if problem is None:
            return replace(self, index=None)
        measure = EuclideanMeasure(_points(problem, self.landmarks))
        return replace(self, index=(problem.geometry, measure))

    def predict(self, queries: Embedded, workers: Workers) -> Floats:
        """Return the fit at embedded curves."""

        def fits(rows: slice) -> Floats:
            return (self._gram(queries[rows]) - self.center) @ self.slopes

        blocks = row_blocks(len(queries), len(self.landmarks))
        return self.level + np.vstack(
            list(workers(fits, blocks, "Predicting"))
        )

    def held_out(self, problem: SmoothingProblem, rows: Indices) -> Floats:
        """Predict training rows, each without the rows hidden from it."""
        return _held_out(
            self._ridge(problem), problem, rows, self.choice.alpha
        )

    def weights(self, problem: SmoothingProblem, queries: Embedded) -> Floats:
        """Return the responses' weights in the fits, of shape (queries, n)."""
        return self._ridge(problem).weights(
            self._gram(queries), self.choice.alpha
        )

    def _gram(self, queries: Embedded) -> Floats:
        """Return the kernel values, of shape (queries, landmarks)."""
        assert self.index is not None
        geometry, measure = self.index
        distances = measure(geometry.coordinates(queries), slice(None))
        return self.kernel(distances / self.choice.bandwidth)

    def _ridge(self, problem: SmoothingProblem) -> Ridge:
        """Decompose the training data again, at the chosen bandwidth."""
        decompose, _ = _ridge_factory(problem, self.landmarks, self.kernel)
        return decompose(self.choice.bandwidth)


@dataclass(frozen=True, eq=False)
class KernelRidgeSmoother:
    """Kernel ridge, with the parameters of `KernelRidgeRegressor`."""

    kernel: Kernel = matern
    bandwidth: Numbers | Literal["learnt"] | None = None
    alpha: Numbers | None = None
    max_landmarks: int = N_LANDMARKS
    is_linear: ClassVar[bool] = True

    def fit(
        self, problem: SmoothingProblem, rows: Indices
    ) -> tuple[FittedSmoother, Floats]:
        """Return the best fit, and its held-out predictions of `rows`."""
        kernel = self.kernel
        check_kernel(kernel)
        n = len(problem.rule)
        check_several(n)
        size = check_integer(self.max_landmarks, "max_landmarks", minimum=2)
        alphas = (
            _ALPHAS
            if self.alpha is None
            else check_numbers(self.alpha, "alpha")
        )
        landmarks = seeded_subset(n, size)
        if isinstance(self.bandwidth, str) and self.bandwidth == "learnt":
            kernel = _learnt_kernel(problem.geometry)
            # The metric has learnt the scale of distances too: the width is 1.
            decompose, _ = _ridge_factory(problem, landmarks, kernel)
            ridge = decompose(1)
            if self.alpha is None:
                # The kernel is in units of one sample's noise variance, so
                # the Gaussian process has the penalty 1 / (number of samples).
                penalty = problem.rule.scans_per_sample / n
                alphas = np.array([penalty / (ridge.values.sum() or 1)])
            choice, _ = _choose(problem, lambda _: ridge, np.ones(1), alphas)
        else:
            decompose, unit = _ridge_factory(problem, landmarks, kernel)
            widths = (
                unit * _BANDWIDTHS
                if self.bandwidth is None
                else check_numbers(self.bandwidth, "bandwidth")
            )
            if n > size and len(widths) > 1:
                # Each width costs a pass over all rows, so choose the width
                # by an exact pilot fit on a subset.
                pilot = problem.subset(seeded_subset(n, max(size // 2, 2)))
                decompose_pilot, _ = _ridge_factory(
                    pilot, pilot.scored, kernel
                )
                pilot_choice, _ = _choose(
                    pilot, decompose_pilot, widths, alphas
                )
                widths = np.array([pilot_choice.bandwidth])
            choice, ridge = _choose(problem, decompose, widths, alphas)
        fit = KernelRidge(
            choice,
            kernel,
            landmarks,
            ridge.center,
            ridge.slopes(choice.alpha),
            problem.level,
        )
        indexed = fit.indexed(problem)
        return indexed, _held_out(ridge, problem, rows, choice.alpha)


def _learnt_kernel(geometry: Geometry) -> Covariance:
    """Return the Gaussian process kernel that the metric has learnt."""
    kernel = getattr(geometry, "covariance_", None)
    if not isinstance(kernel, Covariance):
        raise ValueError(
            "bandwidth='learnt' needs a metric that learns a kernel. Pass "
            "metric=MultiViewDistance(), or bandwidth=None."
        )
    return kernel


def _choose(
    problem: SmoothingProblem,
    decompose: Callable[[float], Ridge],
    widths: Floats,
    alphas: Floats,
) -> tuple[RidgeChoice, Ridge]:
    """Search all bandwidths and penalties for the least held-out error.

    `decompose` gives the ridge regression at a bandwidth. The one at the
    chosen bandwidth is returned along with the choice.
    """
    rule = problem.rule
    scored = cheap_to_hold_out(rule, seeded_subset(len(rule), _MOST_SCORED))
    errors = np.full((len(widths), len(alphas)), np.inf)
    for row, width in enumerate(
        problem.workers.shown(widths, len(widths), "Bandwidths")
    ):
        ridge = decompose(width)
        errors[row] = problem.mean_errors(
            ridge.residuals(rule, scored, alphas), scored
        )
        best_row, column = problem.best(errors)
        if best_row == row:
            best = ridge
    chosen = float(widths[best_row]), float(alphas[column])
    return RidgeChoice(*chosen, widths, alphas, errors), best


def _ridge_factory(
    problem: SmoothingProblem, landmarks: Indices, kernel: Kernel
) -> tuple[Callable[[float], Ridge], float]:
    """Prepare ridge regressions on the kernel values at the landmarks.

    Returns:
        A function from a bandwidth to the decomposed regression, and the root
        mean square distance between the landmarks (1 if that is 0).
    """
    y = problem.y
    weights = problem.rule.weights

    def among_landmarks() -> tuple[Measure, Floats]:
        points = _points(problem, landmarks)
        measure = EuclideanMeasure(points)
        return measure, dense_matrix(
            measure, points, len(points), True, "Lower max_landmarks"
        )

    measure, distances = problem.once(
        ("landmarks", len(landmarks)), among_landmarks
    )

    def decompose(width: float) -> Ridge:
        gram = kernel(distances / width)
        if not isinstance(kernel, Covariance):
            gram = check_returned(gram, distances.shape, "kernel")
        if len(landmarks) == len(y):
            return Ridge.on_gram(gram, y, weights)

        def features(rows: Indices) -> Floats:  # Nyström's method.
            if np.isin(rows, landmarks).all():
                return gram[np.searchsorted(landmarks, rows)]
            return kernel(measure(_points(problem, rows), slice(None)) / width)

        # A learnt kernel is positive definite on coefficients that sum to 0.
        whiten = Whitening.of(gram, centers=isinstance(kernel, Covariance))
        return Ridge.on_features(features, y, weights, whiten)

    def for_this_target(width: float) -> Ridge:
        # The decomposition does not depend on y, so several responses that
        # are fitted on the same curves (the targets) share it.
        key = "ridge", len(landmarks), id(kernel), width
        return problem.once(key, partial(decompose, width)).with_responses(y)

    # Divide by the largest distance first, so that no square overflows.
    largest = distances.max() or 1
    unit = largest * np.sqrt(np.square(distances / largest).mean())
    factory = decompose if problem.targets is None else for_this_target
    return factory, unit or 1


def _held_out(
    ridge: Ridge, problem: SmoothingProblem, rows: Indices, alpha: float
) -> Floats:
    """Return the held-out predictions of training rows, of shape (rows, q)."""
    residuals = ridge.residuals(problem.rule, rows, np.array([alpha]))
    return problem.y[rows] - residuals[:, 0]


def _points(problem: SmoothingProblem, rows: Indices) -> Floats:
    """Return the Euclidean coordinates of some training rows."""
    return problem.geometry.coordinates(problem.embedded(rows))
