"""Ridge regression on principal scores, around each curve or on them all.

`LocalLinearSmoother` chooses the number of neighbours and the penalty by
held-out errors, for which each row is predicted without the rows that the
held-out rule hides from it. It returns a `LocalLinear` fit, or a
`GlobalLinear` one if equal weights on all rows do best.

Curves arrive embedded, that is, already transformed by the metric. A sample is
a specimen with one reference value, and its rows are its scans. A `block`
holds the distances from some curves to the n training rows, in the shape
(rows, n). See "Local linear regression" in docs/methods.md.
"""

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

# The default limit on the number of principal scores.
N_COMPONENTS = 30
# The default penalties, as fractions of the scores' total variance.
_ALPHAS = np.logspace(-7, 1, 17)
# With fewer scans a sample, averaging them changes too little to be tried.
_LEAST_SCANS_TO_AVERAGE = 1.5
# More neighbours cost time, and add little.
_MOST_NEIGHBORS = 1000
# By default this many counts of neighbours are tried, besides all rows. The
# smallest holds the scans of this many samples.
_N_COUNTS = 6
_FEWEST_SAMPLES = 10
# For n_neighbors="local", the two counts below the largest. Each is the
# largest over a divisor, but holds at least some samples: (samples, divisor).
_LOCAL_COUNTS = ((8, 8), (12, 3))


class Scores(NamedTuple):
    """The leading principal scores of the training curves.

    Attributes:
        projection: Gives the scores of any points.
        fitted: The scores that slopes are fitted on, of shape (n, components).
            If scans are averaged, each row has the mean of its sample.
        scans: Each row's own scores, of the same shape.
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
        """Return the held-out residuals of `ridge`, by row, penalty and y.

        Each row is predicted at its own scores, even if the slopes were fitted
        on the means of samples. The shape is (rows, penalties, q).
        """
        is_averaged = self.fitted is not self.scans
        moves = self.scans[rows] - self.fitted[rows] if is_averaged else None
        return ridge.residuals(rule, rows, alphas, own_trace=True, moves=moves)


class LinearChoice(NamedTuple):
    """The settings with the least held-out error, and the candidates.

    Attributes:
        n_neighbors: The chosen count; n stands for equal weights on all rows.
        alpha: The chosen penalty.
        n_components: The number of principal scores.
        averaged: Whether slopes are fitted on the mean of each sample's scans.
        counts: The counts of neighbours that were tried.
        alphas: The penalties that were tried.
        errors: The mean held-out errors, of shape (counts, alphas).
    """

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

    Attributes:
        choice: The number of neighbours, the penalty and the kind of scores.
        kernel: Turns distances over bandwidths into weights.
        y: The training responses, of shape (n, q).
        rule: The held-out rule, which also holds the weights of the rows.
        reach: The radius of the neighbourhood, in bandwidths.
        projection: Gives the principal scores. It is saved, as another
            processor may choose other axes wherever their variances are tied.
        index: The metric, what computes distances to the training curves, and
            their scores. It is not saved, but rebuilt by `indexed`.
        settled: The options to keep in refits on folds: none.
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
        """Return a copy with the index of `problem`; for None, without one."""
        if problem is None:
            return replace(self, index=None)
        scores = Scores.along(self.projection, problem, self.choice.averaged)
        return replace(self, index=(problem.geometry, problem.measure, scores))

    def predict(self, queries: Embedded, workers: Workers) -> Floats:
        """Return the fit at embedded curves."""
        return self._fits(*self._locate(queries, workers))

    def held_out(self, problem: SmoothingProblem, rows: Indices) -> Floats:
        """Predict training rows, each without the rows hidden from it."""
        assert self.index is not None
        if len(rows) == 0:
            return self.y[rows]
        return self._fits(problem.among(rows), self.index[2].scans[rows])

    def weights(self, problem: SmoothingProblem, queries: Embedded) -> Floats:
        """Return the responses' weights in the fits, of shape (queries, n)."""
        distances, at = self._locate(queries, problem.workers)

        def full_rows(block: Floats, rows: slice) -> Floats:
            result = np.zeros_like(block)
            for _, batch, near, weights in self._windows(block, at[rows]):
                np.put_along_axis(result[batch], near, weights[..., 0], axis=1)
            return result

        return distances.stack(full_rows, "Weights")

    def _locate(
        self, queries: Embedded, workers: Workers
    ) -> tuple[DistanceRows, Floats]:
        """Return the queries' distances to the training rows, and scores."""
        assert self.index is not None
        geometry, measure, scores = self.index
        at = scores.projection.scores(geometry.coordinates(queries))
        return DistanceRows(queries, measure, self.rule, None, workers), at

    def _fits(self, distances: DistanceRows, at: Floats) -> Floats:
        """Return the fits at the scores `at`, of shape (rows, q)."""
        origin = self.y[0]  # A large offset would add rounding error.

        def fits(block: Floats, rows: slice) -> Floats:
            windows = self._windows(block, at[rows])
            return np.vstack(
                [w.mT @ (self.y[near] - origin) for *_, near, w in windows]
            )

        predictions: Floats = (
            origin + distances.stack(fits, "Predicting")[:, 0]
        )
        return predictions

    def _windows(self, block: Floats, at: Floats) -> "_Windows":
        """Yield the neighbours' weights, for the chosen count and penalty."""
        assert self.index is not None
        count = np.array([self.choice.n_neighbors])
        alpha = np.array([self.choice.alpha])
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
    """One ridge regression on all curves.

    It predicts ``level + (points - center) @ slopes``, where the points are
    the Euclidean coordinates of the curves under the metric.

    Attributes:
        choice: The penalty and the kind of scores.
        center: Of shape (coordinates,).
        slopes: Of shape (coordinates, q).
        level: Of shape (q,).
        index: The metric. It is not saved here, but restored by `indexed`.
        settled: The options to keep in refits on folds: none.
    """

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
        """Return a copy with the index of `problem`; for None, without one."""
        return replace(
            self, index=None if problem is None else problem.geometry
        )

    def predict(self, queries: Embedded, workers: Workers) -> Floats:
        """Return the fit at embedded curves."""
        assert self.index is not None
        points = self.index.coordinates(queries)
        return self.level + Projection(self.center, self.slopes).scores(points)

    def held_out(self, problem: SmoothingProblem, rows: Indices) -> Floats:
        """Predict training rows, each without the rows hidden from it."""
        scores = self.choice.scores(problem)
        alphas = np.array([self.choice.alpha])
        errors = scores.residuals(
            scores.ridge(problem), problem.rule, rows, alphas
        )
        return problem.y[rows] - errors[:, 0]

    def weights(self, problem: SmoothingProblem, queries: Embedded) -> Floats:
        """Return the responses' weights in the fits, of shape (queries, n)."""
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
        rule = problem.rule
        n = len(rule)
        check_several(n)

        # Step 1: list the candidates, and the rows on which they are scored.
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
        elif rule.scans_per_sample >= _LEAST_SCANS_TO_AVERAGE:
            averaging = [False, True]
        else:
            averaging = [False]

        # Step 2: find the held-out errors by averaging, count and penalty.
        # The counts ascend, so the global fit, if tried, is the last.
        score_sets = [
            problem.once(
                ("scores", size, a), partial(Scores.of, problem, size, a)
            )
            for a in averaging
        ]
        ridges = [d.ridge(problem) for d in score_sets if counts[-1] == n]
        errors = np.empty((len(score_sets), len(counts), len(alphas)))
        for scores, table in zip(score_sets, errors, strict=True):
            local = counts[counts < n]
            if len(local):
                table[: len(local)] = _local_errors(
                    problem, scored, scores, local, alphas, self.kernel
                )
        for scores, ridge, table in zip(
            score_sets, ridges, errors, strict=False
        ):
            # To be compared with local fits, the global fit must be scored on
            # the same rows. Alone, it may be scored on fewer.
            some = (
                scored if len(counts) > 1 else cheap_to_hold_out(rule, scored)
            )
            table[-1] = problem.mean_errors(
                scores.residuals(ridge, rule, some, alphas), some
            )

        # Step 3: build the fit with the least error.
        best, row, column = problem.best(errors)
        scores = score_sets[best]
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


# Each item holds: the position of a count among the counts; a slice of the
# rows; their neighbours, of shape (batch, k); and the neighbours' weights in
# the local fits, of shape (batch, k, penalties).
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
    """Yield the weights of local ridge fits, for each count of neighbours.

    Args:
        block: The distances to the training rows, of shape (rows, n). Hidden
            rows are at an infinite distance.
        at: The scores at which to predict, of shape (rows, components).
        scores: The scores of the training rows.
        counts: The numbers of neighbours.
        alphas: The penalties.
        kernel: Turns distances over bandwidths into weights.
        reach: The radius of a neighbourhood, in bandwidths.
        rule: Holds the weights of the training rows.
    """
    if has_unbounded_support(kernel):
        order = np.argsort(block, axis=1)
    else:
        order = nearest_first(block, int(counts.max()) + 1)
    block = np.take_along_axis(block, order, 1)
    row_weights = rule.weights[order]
    for number, radii in enumerate(neighbor_radii(block, counts).T):
        weights, _ = window_weights(block, radii / reach, kernel, row_weights)
        # Drop the far neighbours that have no weight in any row.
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
    """Return the local fits' mean held-out errors over the rows `scored`.

    The result has the shape (counts, penalties).
    """
    reach = kernel_reach(kernel)

    def table(y: Floats) -> Floats:
        # The weights do not depend on y, so several responses (targets) are
        # scored at once: y has the shape (n, targets, columns).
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
                residuals = (
                    weights.mT @ flat[near] - flat[own[batch], np.newaxis]
                )
                squares[batch, number] = squared_norms(
                    residuals.reshape(*residuals.shape[:2], *y.shape[1:])
                )
            return squares

        return rule.mean(
            problem.among(scored).stack(errors, "Local fits"), scored
        )

    return problem.with_other_targets((id(scores), counts.tobytes()), table)


def _neighbor_counts(
    n_neighbors: NeighborCounts, rule: HeldOutRule
) -> Indices:
    """Return the counts of neighbours to try, in ascending order.

    The count n, of all the rows, stands for the global fit.
    """
    n = len(rule)
    most = min(rule.most_neighbors, _MOST_NEIGHBORS)
    scans = rule.scans_per_sample
    if n_neighbors is None:
        first = min(round(_FEWEST_SAMPLES * scans), n // 2)
        return np.append(geometric_counts(first, most, _N_COUNTS), n)
    if isinstance(n_neighbors, str) and n_neighbors == "local":
        counts = [
            max(round(n_samples * scans), most // divisor)
            for n_samples, divisor in _LOCAL_COUNTS
        ]
        return np.unique(np.minimum([*counts, most], most))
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
