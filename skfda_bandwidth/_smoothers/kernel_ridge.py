"""Ridge regression on a kernel, exact or through landmarks."""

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

# The work grows with the cube of this: about a second for each bandwidth.
N_LANDMARKS = 1500
# In units of the root mean square distance. The widest is all but linear.
_BANDWIDTHS = np.array([0.5, 2, 8, 32])
_ALPHAS = np.logspace(-9, 0, 19)


class RidgeChoice(NamedTuple):
    """What the held-out errors chose, and those by bandwidth and penalty."""

    bandwidth: float
    alpha: float
    bandwidths: Floats
    alphas: Floats
    errors: Floats


@dataclass(frozen=True, eq=False)
class KernelRidge:
    """A linear form of the kernel between a curve and the `landmarks` rows."""

    choice: RidgeChoice
    kernel: Kernel
    landmarks: Indices
    center: Floats
    slopes: Floats
    level: Floats
    index: tuple[Geometry, Measure] | None = None

    @property
    def settled(self) -> Mapping[str, float]:
        """The bandwidth and the penalty, whose errors refits are to tell."""
        if isinstance(self.kernel, Covariance):  # Each fold learns its own.
            return {}
        return {"bandwidth": self.choice.bandwidth, "alpha": self.choice.alpha}

    def indexed(self, problem: SmoothingProblem | None) -> Self:
        """Return a copy that measures to this sample's landmarks, or none."""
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
        """Return the fit at training rows, without what each may not see."""
        return _held_out(
            self._ridge(problem), problem, rows, self.choice.alpha
        )

    def weights(self, problem: SmoothingProblem, queries: Embedded) -> Floats:
        """Return what each training response counts in those fits."""
        return self._ridge(problem).weights(
            self._gram(queries), self.choice.alpha
        )

    def _gram(self, queries: Embedded) -> Floats:
        assert self.index is not None
        geometry, measure = self.index
        distances = measure(geometry.coordinates(queries), slice(None))
        return self.kernel(distances / self.choice.bandwidth)

    def _ridge(self, problem: SmoothingProblem) -> Ridge:
        return _decomposer(problem, self.landmarks, self.kernel)[0](
            self.choice.bandwidth
        )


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
        check_several(n := len(problem.rule))
        size = check_integer(self.max_landmarks, "max_landmarks", minimum=2)
        alphas = (
            _ALPHAS
            if self.alpha is None
            else check_numbers(self.alpha, "alpha")
        )
        landmarks = seeded_subset(n, size)
        if isinstance(self.bandwidth, str) and self.bandwidth == "learnt":
            kernel = _learnt_kernel(problem.geometry)
            ridge = _decomposer(problem, landmarks, kernel)[0](1)
            if (
                self.alpha is None
            ):  # The kernel is in units of one sample's noise.
                alphas = np.array(
                    [
                        problem.rule.scans_per_sample
                        / n
                        / (ridge.values.sum() or 1)
                    ]
                )
            choice, _ = _choose(problem, lambda _: ridge, np.ones(1), alphas)
        else:
            decompose, unit = _decomposer(problem, landmarks, kernel)
            widths = (
                unit * _BANDWIDTHS
                if self.bandwidth is None
                else check_numbers(self.bandwidth, "bandwidth")
            )
            if n > size and len(widths) > 1:
                # Each width costs a pass over all rows, so a pilot chooses it.
                pilot = problem.subset(seeded_subset(n, max(size // 2, 2)))
                rough, _ = _decomposer(pilot, pilot.scored, kernel)
                widths = np.array(
                    [_choose(pilot, rough, widths, alphas)[0].bandwidth]
                )
            choice, ridge = _choose(problem, decompose, widths, alphas)
        fit = KernelRidge(
            choice,
            kernel,
            landmarks,
            ridge.center,
            ridge.slopes(choice.alpha),
            problem.level,
        )
        return fit.indexed(problem), _held_out(
            ridge, problem, rows, choice.alpha
        )


def _learnt_kernel(geometry: Geometry) -> Covariance:
    if not isinstance(
        kernel := getattr(geometry, "covariance_", None), Covariance
    ):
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
    rule = problem.rule
    scored = cheap_to_hold_out(rule, seeded_subset(len(rule), 1000))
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


def _decomposer(
    problem: SmoothingProblem, landmarks: Indices, kernel: Kernel
) -> tuple[Callable[[float], Ridge], float]:
    """Return the ridge by bandwidth, and the root mean square distance."""
    y = problem.y
    weights = problem.rule.weights

    def among_landmarks() -> tuple[Measure, Floats]:
        measure = EuclideanMeasure(marks := _points(problem, landmarks))
        return measure, dense_matrix(
            measure, marks, len(marks), True, "Lower max_landmarks"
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
        key = "ridge", len(landmarks), id(kernel), width
        return problem.once(key, partial(decompose, width)).with_responses(y)

    largest = distances.max() or 1
    unit = largest * np.sqrt(np.square(distances / largest).mean())
    return decompose if problem.targets is None else for_this_target, unit or 1


def _held_out(
    ridge: Ridge, problem: SmoothingProblem, rows: Indices, alpha: float
) -> Floats:
    residuals = ridge.residuals(problem.rule, rows, np.array([alpha]))
    return problem.y[rows] - residuals[:, 0]


def _points(problem: SmoothingProblem, rows: Indices) -> Floats:
    return problem.geometry.coordinates(problem.embedded(rows))
