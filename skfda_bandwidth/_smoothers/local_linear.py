"""Ridge regression on principal scores, around each curve or on them all."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, Literal, NamedTuple, TypeAlias

import numpy as np
from skfda.misc.kernels import epanechnikov
from typing_extensions import Self

from .._numerics.arrays import (
    Floats,
    Indices,
    Measure,
    centered,
    seeded_subset,
    squared_norms,
)
from .._numerics.components import PrincipalAxes, Projection, count_components
from .._numerics.workers import Workers
from .._validation import (
    Numbers,
    check_candidates,
    check_flag,
    check_integer,
    check_numbers,
    check_several,
)
from ..selection._distances import DistanceRows
from ..selection._held_out import HeldOutRule
from ..selection._kernels import (
    Kernel,
    check_kernel,
    has_unbounded_support,
    kernel_reach,
)
from ..selection._local import geometric_counts
from ..selection._splits import cheap_to_hold_out, sample_means
from ..selection._weighting import nearest_first, window_weights
from ..selection._windows import neighbor_radii
from .base import Embedded, FittedSmoother, Geometry, SmoothingProblem
from .ridge import Ridge, local_weights

NeighborCounts: TypeAlias = (
    int | Literal["all", "local"] | Iterable[int | Literal["all"]] | None
)

N_COMPONENTS = 30
_ALPHAS = np.logspace(-7, 1, 17)


class Scores(NamedTuple):
    """The leading principal scores of a sample.

    Attributes:
        projection: Gives the scores of any points.
        fitted: Those that slopes are fitted on; maybe each sample's mean.
        scans: Those of the single rows.
    """

    projection: Projection
    fitted: Floats
    scans: Floats

    @classmethod
    def of(
        cls, problem: SmoothingProblem, size: int, averaged: bool
    ) -> "Scores":
        """Return up to `size` scores, with scans averaged or not."""
        points = problem.points
        rule = problem.rule
        axes = (
            PrincipalAxes(sample_means(rule, points))
            if averaged
            else problem.axes
        )
        return cls.along(axes.leading(size), problem, averaged)

    @classmethod
    def along(
        cls, projection: Projection, problem: SmoothingProblem, averaged: bool
    ) -> "Scores":
        """Return the scores on given axes, with scans averaged or not."""
        rule = problem.rule
        scans = projection.scores(problem.points)
        fitted = sample_means(rule, scans)[rule.samples] if averaged else scans
        return cls(projection, fitted, scans)

    def ridge(self, problem: SmoothingProblem) -> Ridge:
        """Return the regression with equal kernel weights on all rows."""
        return Ridge.on_features(
            self.fitted.__getitem__, problem.y, problem.rule.weights
        )

    def residuals(
        self, ridge: Ridge, rule: HeldOutRule, rows: Indices, alphas: Floats
    ) -> Floats:
        """Return its held-out residuals at single scans."""
        is_averaged = self.fitted is not self.scans
        moves = self.scans[rows] - self.fitted[rows] if is_averaged else None
        return ridge.residuals(rule, rows, alphas, own_trace=True, moves=moves)


class LinearChoice(NamedTuple):
    """What the held-out errors chose, and those by count and penalty."""

    n_neighbors: int
    alpha: float
    n_components: int
    averaged: bool
    counts: Indices
    alphas: Floats
    errors: Floats

    def scores(self, problem: SmoothingProblem) -> Scores:
        """Return the chosen scores."""
        return Scores.of(problem, self.n_components, self.averaged)


@dataclass(frozen=True, eq=False)
class LocalLinear:
    """A kernel-weighted ridge regression on each curve's neighbours.

    The `reach` is the radius of those neighbours, in bandwidths. The
    `projection` is kept, as a decomposition may choose other axes on another
    processor wherever their variances are tied.
    """

    choice: LinearChoice
    kernel: Kernel
    y: Floats
    rule: HeldOutRule
    reach: float
    projection: Projection
    index: tuple[Geometry, Measure, Scores] | None = None
    settled: ClassVar[Mapping[str, float]] = {}

    def indexed(self, problem: SmoothingProblem | None) -> Self:
        """Return a copy with the scores of this sample, or without any."""
        if problem is None:
            return replace(self, index=None)
        scores = Scores.along(self.projection, problem, self.choice.averaged)
        return replace(self, index=(problem.geometry, problem.measure, scores))

    def predict(self, queries: Embedded, workers: Workers) -> Floats:
        """Return the fit at embedded curves."""
        return self._fits(*self._locate(queries, workers))

    def held_out(self, problem: SmoothingProblem, rows: Indices) -> Floats:
        """Return the fit at training rows, without what each may not see."""
        assert self.index is not None
        if len(rows) == 0:
            return self.y[rows]
        return self._fits(problem.among(rows), self.index[2].scans[rows])

    def weights(self, problem: SmoothingProblem, queries: Embedded) -> Floats:
        """Return what each training response counts in those fits."""
        distances, at = self._locate(queries, problem.workers)

        def spread(block: Floats, rows: slice) -> Floats:
            result = np.zeros_like(block)
            for _, batch, near, weights in self._windows(block, at[rows]):
                np.put_along_axis(result[batch], near, weights[..., 0], axis=1)
            return result

        return distances.stack(spread, "Weights")

    def _locate(
        self, queries: Embedded, workers: Workers
    ) -> tuple[DistanceRows, Floats]:
        assert self.index is not None
        geometry, measure, scores = self.index
        at = scores.projection.scores(geometry.coordinates(queries))
        return DistanceRows(queries, measure, self.rule, None, workers), at

    def _fits(self, distances: DistanceRows, at: Floats) -> Floats:
        origin = self.y[0]  # An offset would only cost digits.

        def fits(block: Floats, rows: slice) -> Floats:
            windows = self._windows(block, at[rows])
            return np.vstack(
                [w.mT @ (self.y[near] - origin) for *_, near, w in windows]
            )

        return np.asarray(origin + distances.stack(fits, "Predicting")[:, 0])

    def _windows(self, block: Floats, at: Floats) -> "_Windows":
        assert self.index is not None
        count, alpha = (np.array([value]) for value in self.choice[:2])
        return _windows(
            block,
            at,
            self.index[2],
            count,
            alpha,
            self.kernel,
            self.reach,
            self.rule,
        )


@dataclass(frozen=True, eq=False)
class GlobalLinear:
    """One ridge regression on all curves, as a linear form of their points."""

    choice: LinearChoice
    center: Floats
    slopes: Floats
    level: Floats
    index: Geometry | None = None
    settled: ClassVar[Mapping[str, float]] = {}

    @classmethod
    def of(
        cls,
        choice: LinearChoice,
        scores: Scores,
        ridge: Ridge,
        problem: SmoothingProblem,
    ) -> "GlobalLinear":
        """Return the ridge on these scores, with the chosen penalty."""
        center, directions = scores.projection
        slopes = ridge.slopes(choice.alpha)
        level = problem.level - ridge.center @ slopes
        return cls(
            choice, center, directions @ slopes, level, problem.geometry
        )

    def indexed(self, problem: SmoothingProblem | None) -> Self:
        """Return a copy with the geometry of this sample, or without any."""
        return replace(
            self, index=None if problem is None else problem.geometry
        )

    def predict(self, queries: Embedded, workers: Workers) -> Floats:
        """Return the fit at embedded curves."""
        assert self.index is not None
        points = self.index.coordinates(queries)
        return self.level + Projection(self.center, self.slopes).scores(points)

    def held_out(self, problem: SmoothingProblem, rows: Indices) -> Floats:
        """Return the fit at training rows, without what each may not see."""
        scores = self.choice.scores(problem)
        alphas = np.array([self.choice.alpha])
        errors = scores.residuals(
            scores.ridge(problem), problem.rule, rows, alphas
        )
        return problem.y[rows] - errors[:, 0]

    def weights(self, problem: SmoothingProblem, queries: Embedded) -> Floats:
        """Return what each training response counts in those fits."""
        scores = self.choice.scores(problem)
        at = scores.projection.scores(problem.geometry.coordinates(queries))
        return scores.ridge(problem).weights(at, self.choice.alpha)


@dataclass(frozen=True, eq=False)
class LocalLinearSmoother:
    """Local ridge, with the parameters of `LocalLinearRegressor`."""

    kernel: Kernel = epanechnikov
    n_neighbors: NeighborCounts = None
    alpha: Numbers | None = None
    n_components: int | None = None
    max_components: int = N_COMPONENTS
    average_replicates: bool | None = None
    max_samples: int | None = None
    is_linear: ClassVar[bool] = True

    def fit(
        self, problem: SmoothingProblem, rows: Indices
    ) -> tuple[FittedSmoother, Floats]:
        """Return the best fit, and its held-out predictions of `rows`.

        A count of neighbours equal to the number of curves stands for equal
        weights on all of them.
        """
        check_kernel(self.kernel)
        check_several(n := len(rule := problem.rule))
        scored = (
            problem.scored
            if self.max_samples is None
            else seeded_subset(n, self.max_samples)
        )
        counts = _neighbor_counts(self.n_neighbors, rule)
        alphas = (
            _ALPHAS
            if self.alpha is None
            else check_numbers(self.alpha, "alpha")
        )
        most = check_integer(self.max_components, "max_components")
        size = count_components(self.n_components, problem.points.shape, most)
        if self.average_replicates is not None:
            averaging = [
                check_flag(self.average_replicates, "average_replicates")
            ]
        else:  # With fewer scans a sample, averaging changes too little.
            averaging = (
                [False, True] if rule.scans_per_sample >= 1.5 else [False]
            )

        designs = [
            problem.once(
                ("scores", size, a), partial(Scores.of, problem, size, a)
            )
            for a in averaging
        ]
        ridges = [d.ridge(problem) for d in designs if counts[-1] == n]
        errors = np.empty((len(designs), len(counts), len(alphas)))
        for scores, table in zip(designs, errors, strict=True):
            if len(local := counts[counts < n]):
                table[: len(local)] = _local_errors(
                    problem, scored, scores, local, alphas, self.kernel
                )
        for scores, ridge, table in zip(designs, ridges, errors, strict=False):
            # Beside local fits, it must be scored on the same rows.
            some = (
                scored if len(counts) > 1 else cheap_to_hold_out(rule, scored)
            )
            table[-1] = problem.mean_errors(
                scores.residuals(ridge, rule, some, alphas), some
            )

        best, row, column = problem.best(errors)
        scores = designs[best]
        chosen = alphas[[column]]
        choice = LinearChoice(
            int(counts[row]),
            chosen.item(),
            scores.fitted.shape[1],
            averaging[best],
            counts,
            alphas,
            errors[best],
        )
        if counts[row] < n:
            index = problem.geometry, problem.measure, scores
            fit = LocalLinear(
                choice,
                self.kernel,
                problem.y,
                rule,
                kernel_reach(self.kernel),
                scores.projection,
                index,
            )
            return fit, fit.held_out(problem, rows)
        ridge = ridges[best]
        whole = GlobalLinear.of(choice, scores, ridge, problem)
        residuals = scores.residuals(ridge, rule, rows, chosen)[:, 0]
        return whole, problem.y[rows] - residuals


# The number of a count, a batch of rows, their neighbours, and the weights of
# those by penalty.
_Windows: TypeAlias = Iterator[tuple[int, slice, Indices, Floats]]


def _windows(
    block: Floats,
    at: Floats,
    scores: Scores,
    counts: Indices,
    alphas: Floats,
    kernel: Kernel,
    reach: float,
    rule: HeldOutRule,
) -> _Windows:
    if has_unbounded_support(kernel):
        order = np.argsort(block, axis=1)
    else:
        order = nearest_first(block, int(counts.max()) + 1)
    block = np.take_along_axis(block, order, 1)
    row_weights = rule.weights[order]
    for number, radii in enumerate(neighbor_radii(block, counts).T):
        weights, _ = window_weights(block, radii / reach, kernel, row_weights)
        k = np.flatnonzero(weights.any(axis=0))[-1] + 1
        near = order[:, :k]
        weights = weights[:, :k]
        for rows, found in local_weights(
            scores.fitted, at, near, weights, alphas
        ):
            yield number, rows, near[rows], found


def _local_errors(
    problem: SmoothingProblem,
    scored: Indices,
    scores: Scores,
    counts: Indices,
    alphas: Floats,
    kernel: Kernel,
) -> Floats:
    """Return the mean held-out errors, by count and penalty."""
    reach = kernel_reach(kernel)

    def table(y: Floats) -> Floats:
        flat = centered(y.reshape(len(y), -1))[0]
        rule = problem.rule

        def errors(block: Floats, rows: slice) -> Floats:
            own = scored[rows]
            squares = np.empty(
                (len(own), len(counts), len(alphas), y.shape[1])
            )
            windows = _windows(
                block,
                scores.scans[own],
                scores,
                counts,
                alphas,
                kernel,
                reach,
                rule,
            )
            for number, batch, near, weights in windows:
                misses = weights.mT @ flat[near] - flat[own[batch], np.newaxis]
                squares[batch, number] = squared_norms(
                    misses.reshape(*misses.shape[:2], *y.shape[1:])
                )
            return squares

        return rule.mean(
            problem.among(scored).stack(errors, "Local fits"), scored
        )

    return problem.with_other_targets((id(scores), counts.tobytes()), table)


def _neighbor_counts(
    n_neighbors: NeighborCounts, rule: HeldOutRule
) -> Indices:
    n, most = (
        len(rule),
        min(rule.most_neighbors, 1000),
    )  # More cost, and add little.
    scans = rule.scans_per_sample
    if n_neighbors is None:
        first = min(round(10 * scans), n // 2)
        return np.append(geometric_counts(first, most, 6), n)
    if isinstance(n_neighbors, str) and n_neighbors == "local":
        counts = [
            max(round(8 * scans), most // 8),
            max(round(12 * scans), most // 3),
            most,
        ]
        return np.unique(np.minimum(counts, most))
    counts = [
        n
        if isinstance(k, str) and k == "all"
        else check_integer(
            k,
            "n_neighbors",
            maximum=rule.n_given,
            because=f" for {rule.n_given} curves",
        )
        for k in check_candidates(n_neighbors, "n_neighbors")
    ]
    return np.unique(np.minimum(counts, n))
