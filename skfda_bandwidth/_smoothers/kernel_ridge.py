"""Ridge regression on a kernel, exact or through landmarks."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from typing_extensions import Self

from .._numerics.arrays import (
    Floats,
    Indices,
    Measure,
    dense_matrix,
    row_blocks,
    sample_rows,
)
from .._numerics.euclidean import EuclideanMeasure
from .._numerics.workers import Workers
from .._validation import (
    Numbers,
    check_integer,
    check_numbers,
    check_returned,
    check_several,
)
from ..kernels import matern
from ..selection._splits import rule_among
from ..selection._windows import Kernel, check_kernel
from .base import Embedded, Geometry, Sample, Smoother
from .ridge import Ridge, whitening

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
        """The bandwidth: each costs a decomposition, and folds agree."""
        return {"bandwidth": self.choice.bandwidth}

    def indexed(self, sample: Sample | None) -> Self:
        """Return a copy that measures to this sample's landmarks, or none."""
        if sample is None:
            return replace(self, index=None)
        measure = EuclideanMeasure(_rows_of(sample.points, self.landmarks))
        return replace(self, index=(sample.geometry, measure))

    def predict(self, queries: Embedded, workers: Workers) -> Floats:
        """Return the fit at embedded curves."""

        def fits(rows: slice) -> Floats:
            return (self._gram(queries[rows]) - self.center) @ self.slopes

        blocks = row_blocks(len(queries), len(self.landmarks))
        return self.level + np.vstack(
            list(workers(fits, blocks, "Predicting"))
        )

    def held_out(self, sample: Sample, rows: Indices) -> Floats:
        """Return the fit at training rows, without what each may not see."""
        return _held_out(self._ridge(sample), sample, rows, self.choice.alpha)

    def weights(self, sample: Sample, queries: Embedded) -> Floats:
        """Return what each training response counts in those fits."""
        return self._ridge(sample).weights(
            self._gram(queries), self.choice.alpha
        )

    def _gram(self, queries: Embedded) -> Floats:
        assert self.index is not None
        geometry, measure = self.index
        distances = measure(geometry.coordinates(queries), slice(None))
        return self.kernel(distances / self.choice.bandwidth)

    def _ridge(self, sample: Sample) -> Ridge:
        return _decomposer(sample, self.landmarks, self.kernel)[0](
            self.choice.bandwidth
        )


def fit_kernel_ridge(
    sample: Sample,
    rows: Indices,
    *,
    kernel: Kernel = matern,
    bandwidth: Numbers | None = None,
    alpha: Numbers | None = None,
    max_landmarks: int = N_LANDMARKS,
) -> tuple[Smoother, Floats]:
    """Choose the bandwidth and penalty; return the fit, and that of `rows`."""
    check_kernel(kernel)
    check_several(n := len(sample.rule))
    size = check_integer(max_landmarks, "max_landmarks", minimum=2)
    alphas = _ALPHAS if alpha is None else check_numbers(alpha, "alpha")
    widths = (
        None if bandwidth is None else check_numbers(bandwidth, "bandwidth")
    )
    if n > size and (widths is None or len(widths) > 1):
        # Each bandwidth costs a pass over all rows, so a pilot chooses it.
        some = sample_rows(n, max(size // 2, 2))
        pilot = replace(
            sample,
            embedding=sample.embedding[some],
            y=sample.y[some],
            rule=rule_among(sample.rule, some),
        )
        choice, _ = _choose(
            pilot, np.arange(len(some)), kernel, widths, alphas
        )
        widths = np.array([choice.bandwidth])
    landmarks = sample_rows(n, size)
    choice, ridge = _choose(sample, landmarks, kernel, widths, alphas)
    fit = KernelRidge(
        choice,
        kernel,
        landmarks,
        ridge.center,
        ridge.slopes(choice.alpha),
        sample.level,
    )
    return fit.indexed(sample), _held_out(ridge, sample, rows, choice.alpha)


def _choose(
    sample: Sample,
    landmarks: Indices,
    kernel: Kernel,
    widths: Floats | None,
    alphas: Floats,
) -> tuple[RidgeChoice, Ridge]:
    rule = sample.rule
    decompose, distances = _decomposer(sample, landmarks, kernel)
    if widths is None:
        largest = distances.max() or 1
        unit = largest * np.sqrt(np.square(distances / largest).mean())
        widths = _BANDWIDTHS * (unit or 1)
    # With a gap each row costs the square of what it hides: score fewer.
    cost = np.mean(rule.n_hidden**2) if rule.gap else 1
    scored = sample_rows(len(rule), int(np.clip(50_000 / cost, 30, 1000)))
    errors = np.full((len(widths), len(alphas)), np.inf)
    for row, width in enumerate(
        sample.workers.shown(widths, len(widths), "Bandwidths")
    ):
        ridge = decompose(width)
        errors[row] = sample.mean_errors(
            ridge.residuals(rule, scored, alphas), scored
        )
        best_row, column = sample.best(errors)
        if best_row == row:
            best = ridge
    chosen = float(widths[best_row]), float(alphas[column])
    return RidgeChoice(*chosen, widths, alphas, errors), best


def _decomposer(
    sample: Sample, landmarks: Indices, kernel: Kernel
) -> tuple[Callable[[float], Ridge], Floats]:
    """Return the ridge by bandwidth, and the landmarks' distances."""
    points, y, weights = sample.points, sample.y, sample.rule.weights
    marks = _rows_of(points, landmarks)
    measure = EuclideanMeasure(marks)
    distances = dense_matrix(
        measure, marks, len(marks), True, "Lower max_landmarks"
    )

    def decompose(width: float) -> Ridge:
        gram = check_returned(
            kernel(distances / width), distances.shape, "kernel"
        )
        if len(marks) == len(points):
            return Ridge.on_gram(gram, y, weights)

        def features(rows: Indices) -> Floats:  # Nyström's method.
            return kernel(measure(points[rows], slice(None)) / width)

        return Ridge.on_features(features, whitening(gram), y, weights)

    return decompose, distances


def _held_out(
    ridge: Ridge, sample: Sample, rows: Indices, alpha: float
) -> Floats:
    residuals = ridge.residuals(sample.rule, rows, np.array([alpha]))
    return np.asarray(sample.y[rows] - residuals[:, 0])


def _rows_of(points: Floats, rows: Indices) -> Floats:
    return points if len(rows) == len(points) else points[rows]
