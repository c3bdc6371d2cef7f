"""Local linear regression and classification."""

from collections.abc import Iterable
from functools import partial
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from skfda.misc.kernels import epanechnikov

from .._engine.global_ridge import GlobalRidge
from .._numerics.arrays import (
    Floats,
    Indices,
    centered,
    first_minimum,
    row_blocks,
    sample_rows,
    squared_norms,
)
from .._numerics.components import PrincipalAxes, Projection, count_components
from .._numerics.ridge import local_ridge, ridge_weights
from .._storage import derived
from .._typing import ClassWeight, Data, MetricLike
from .._validation import (
    Numbers,
    check_candidates,
    check_flag,
    check_integer,
    check_numbers,
    check_several,
)
from ..metrics import EuclideanSumDistance
from ..metrics._learnt import check_euclidean
from ..metrics._space import MetricSpace
from ..selection._distances import DistanceRows
from ..selection._held_out import HeldOutRule
from ..selection._local import geometric_counts
from ..selection._splits import sample_means
from ..selection._weighting import nearest_first, window_weights
from ..selection._windows import (
    Kernel,
    check_kernel,
    has_unbounded_support,
    neighbor_radii,
)
from .classifier import LinearClassifier
from .regressor import Regressor
from .single import SingleMetricEstimator

NeighborCounts: TypeAlias = (
    int | Literal["all", "local"] | Iterable[int | Literal["all"]] | None
)

_N_COMPONENTS = 30
_ALPHAS = np.logspace(-7, 1, 17)
_FEWEST_NEIGHBORS = 10
_MOST_NEIGHBORS = 1000
_N_COUNTS = 6
# With fewer scans a sample, averaging changes too little to try.
_SCANS_TO_AVERAGE = 1.5


class _Design(NamedTuple):
    """The scores that slopes are fitted on, and those of the single scans."""

    projection: Projection
    scores: Floats
    scans: Floats

    @classmethod
    def of(cls, space: MetricSpace, size: int, averaged: bool) -> "_Design":
        points, rule = space.points, space.training.rule
        axes = (
            PrincipalAxes(sample_means(rule, points))
            if averaged
            else space.axes
        )
        projection = axes.leading(size)
        scans = projection.scores(points)
        scores = sample_means(rule, scans)[rule.samples] if averaged else scans
        return cls(projection, scores, scans)


class LocalLinear(SingleMetricEstimator):
    """What the regressor and the classifier share.

    A count of neighbours equal to the number of curves stands for equal
    weights on all of them.
    """

    def __init__(
        self,
        *,
        metric: MetricLike | None = None,
        kernel: Kernel = epanechnikov,
        n_neighbors: NeighborCounts = None,
        alpha: Numbers | None = None,
        n_components: int | None = None,
        max_components: int = _N_COMPONENTS,
        average_replicates: bool | None = None,
        max_samples: int | None = None,
        drop_gross_errors: bool = True,
        gap: int | None = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.metric = metric
        self.kernel = kernel
        self.n_neighbors = n_neighbors
        self.alpha = alpha
        self.n_components = n_components
        self.max_components = max_components
        self.average_replicates = average_replicates
        self.max_samples = max_samples
        self.drop_gross_errors = drop_gross_errors
        self.gap = gap
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _metric_for_covariates(self) -> MetricLike:
        return EuclideanSumDistance()

    def _select(self, scored: DistanceRows) -> None:
        check_kernel(self.kernel)
        check_euclidean(self._space.semimetric)
        check_several(len(scored.rule))
        scored = scored.subset(sample_rows(len(scored), self.max_samples))
        counts = _neighbor_counts(self.n_neighbors, scored.rule)
        alphas = (
            _ALPHAS
            if self.alpha is None
            else check_numbers(self.alpha, "alpha")
        )
        points = self._space.points
        most = check_integer(self.max_components, "max_components")
        size = count_components(self.n_components, points.shape, most)
        averaging = self._averaging(scored.rule)
        self._kernel = self.kernel

        y, spread = centered(self._training.response.matrix)
        designs = [_Design.of(self._space, size, a) for a in averaging]
        tables = np.array(
            [self._errors(d, scored, y, counts, alphas) for d in designs]
        )
        best = first_minimum(tables.ravel(), spread)
        design, row, column = map(int, np.unravel_index(best, tables.shape))
        self._design, errors = designs[design], tables[design]
        self.average_replicates_ = averaging[design]
        self.n_neighbors_, self.alpha_ = (
            int(counts[row]),
            float(alphas[column]),
        )
        self.n_components_ = self._design.scores.shape[1]
        self.criterion_ = pd.DataFrame(
            errors,
            index=pd.Index(counts, name="n_neighbors"),
            columns=pd.Index(alphas, name="alpha"),
        )

    @derived
    def _design(self) -> _Design:
        return _Design.of(
            self._space, self.n_components_, self.average_replicates_
        )

    @derived
    def _centered_values(self) -> tuple[Floats, Floats]:
        values = self._training.response.values
        offset = np.median(values, axis=0)
        return offset, values - offset

    @derived
    def _global_ridge(self) -> GlobalRidge:
        _, y = self._centered_values
        return GlobalRidge(self._design.scores, y, self._training.rule.weights)

    def _averaging(self, rule: HeldOutRule) -> list[bool]:
        if self.average_replicates is not None:
            return [check_flag(self.average_replicates, "average_replicates")]
        return (
            [False, True]
            if rule.scans_per_sample >= _SCANS_TO_AVERAGE
            else [False]
        )

    def _errors(
        self,
        design: _Design,
        scored: DistanceRows,
        y: Floats,
        counts: Indices,
        alphas: Floats,
    ) -> Floats:
        """Return the mean held-out errors, by count and penalty."""
        assert scored.own is not None
        own, local = scored.own, counts[counts < len(y)]
        queries, width = design.scans[own], len(alphas) * y.shape[1]

        def local_errors(block: Floats, rows: slice) -> Floats:
            fits = self._local_fits(
                design, y, queries, local, alphas, block, rows
            )
            return squared_norms(fits - y[own[rows], np.newaxis, np.newaxis])

        errors = np.empty((len(own), len(counts), len(alphas)))
        if len(local):
            errors[:, : len(local)] = scored.stack(
                local_errors, "Local fits", width=len(local) * width
            )
        if len(local) < len(counts):
            ridge = GlobalRidge(design.scores, y, scored.rule.weights)
            for rows in row_blocks(len(own), width):
                fits = ridge.held_out(
                    scored.rule, own[rows], queries[rows], alphas
                )
                errors[rows, -1] = squared_norms(
                    fits - y[own[rows], np.newaxis]
                )
        return scored.rule.mean(errors, own)

    def _smooth(self, distances: DistanceRows) -> Floats:
        offset, y = self._centered_values
        alphas = np.array([self.alpha_])
        queries = self._queries(distances)
        if self.n_neighbors_ < len(y):
            counts = np.array([self.n_neighbors_])
            work = partial(
                self._local_fits, self._design, y, queries, counts, alphas
            )
            return np.asarray(
                offset + distances.stack(work, "Predicting")[:, 0, 0]
            )
        ridge = self._global_ridge
        if distances.own is None:
            return np.asarray(offset + ridge.predict(queries, alphas)[:, 0])
        fits = ridge.held_out(distances.rule, distances.own, queries, alphas)
        return np.asarray(offset + fits[:, 0])

    def _influences(self, data: Data) -> Floats:
        distances, weights = self._rows(data), self._training.rule.weights
        queries, count = (
            self._queries(distances),
            np.array([self.n_neighbors_]),
        )

        def influences(block: Floats, rows: slice) -> Floats:
            local = np.broadcast_to(weights / weights.sum(), block.shape)
            if self.n_neighbors_ < len(weights):
                radii = neighbor_radii(block, count)[:, 0]
                local, _ = window_weights(block, radii, self._kernel, weights)
            return ridge_weights(
                self._design.scores, queries[rows], local, self.alpha_
            )

        return distances.stack(influences, "Weights")

    def _queries(self, distances: DistanceRows) -> Floats:
        if distances.own is not None:
            return self._design.scans[distances.own]
        points = self._space.semimetric.coordinates(distances.queries)
        return self._design.projection.scores(points)

    def _local_fits(
        self,
        design: _Design,
        y: Floats,
        queries: Floats,
        counts: Indices,
        alphas: Floats,
        block: Floats,
        rows: slice,
    ) -> Floats:
        order = (
            np.argsort(block, axis=1)
            if has_unbounded_support(self._kernel)
            else nearest_first(block, int(counts.max()) + 1)
        )
        block = np.take_along_axis(block, order, axis=1)
        row_weights = self._training.rule.weights[order]
        scores, fits = design.scores, []
        for radii in neighbor_radii(block, counts).T:
            weights, _ = window_weights(
                block, radii, self._kernel, row_weights
            )
            k = np.flatnonzero(weights.any(axis=0))[-1] + 1
            near, weights = order[:, :k], weights[:, :k]
            fits.append(
                local_ridge(scores, y, queries[rows], near, weights, alphas)
            )
        return np.stack(fits, axis=1)


class LocalLinearRegressor(Regressor, LocalLinear):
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
            ``"all"`` and six counts from 10 up to 1,000; ``"local"`` is
            three counts alone, which is faster.
        alpha: One positive penalty or several; by default 17 from
            :math:`10^{-7}` to 10.
        n_components: The number of scores; by default as many as there are,
            up to `max_components`.
        max_components: That limit.
        average_replicates: Fit the slopes on the mean of each sample's scans.
            By default the held-out error of single scans decides.
        max_samples: Score only this many curves, each against all.
        drop_gross_errors: Set aside the rows with a wild value in X or y.
        gap: Rows within this many positions of a row are held out with it.
            By default it is inferred; 0 turns it off.
        n_jobs: The number of joblib workers; threads unless configured.
        verbose: Whether to show progress bars.

    Attributes:
        groups\_: The group of each training row, given or inferred.
        gap\_: The gap in use.
        gross_errors\_: The positions of the rows with a wild value.
        by_target\_: If the targets were fitted separately, their estimators.
        X_fit\_: The training curves in use: of exact copies, maybe just one.
        support\_: Their rows in X.
        metric\_: The fitted copy of the metric.
        n_neighbors\_: The chosen count.
        alpha\_: The chosen penalty.
        average_replicates\_: Whether the scans were averaged.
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


class LocalLinearClassifier(LinearClassifier, LocalLinear):
    r"""Local linear regression on the one-hot classes.

    The scores are multiplied by a factor and moved to the nearest
    probabilities, which are then mixed with equal ones.
    The other arguments and attributes are those of
    :class:`LocalLinearRegressor`.

    Args:
        class_weight: ``"balanced"``, or a dict of weights by label.

    Attributes:
        classes\_: The labels, sorted.
        sharpness\_: The factor, from 1 to 2.5, with the best held-out score.
        doubt\_: The share of equal probabilities in that mix.

    Examples:
        >>> from skfda_bandwidth.datasets import load_tecator
        >>> X, y = load_tecator(return_X_y=True)
        >>> model = LocalLinearClassifier().fit(X[:160], y[:160, 0] > 20)
        >>> model.score(X[160:], y[160:, 0] > 20) > 0.9
        True
    """

    def __init__(
        self,
        *,
        metric: MetricLike | None = None,
        kernel: Kernel = epanechnikov,
        n_neighbors: NeighborCounts = None,
        alpha: Numbers | None = None,
        n_components: int | None = None,
        max_components: int = _N_COMPONENTS,
        average_replicates: bool | None = None,
        max_samples: int | None = None,
        class_weight: ClassWeight = None,
        drop_gross_errors: bool = True,
        gap: int | None = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        super().__init__(
            metric=metric,
            kernel=kernel,
            n_neighbors=n_neighbors,
            alpha=alpha,
            n_components=n_components,
            max_components=max_components,
            average_replicates=average_replicates,
            max_samples=max_samples,
            drop_gross_errors=drop_gross_errors,
            gap=gap,
            n_jobs=n_jobs,
            verbose=verbose,
        )
        self.class_weight = class_weight


def _neighbor_counts(
    n_neighbors: NeighborCounts, rule: HeldOutRule
) -> Indices:
    n, most = len(rule), min(rule.most_neighbors, _MOST_NEIGHBORS)
    scans = rule.scans_per_sample
    if n_neighbors is None:
        first = min(round(_FEWEST_NEIGHBORS * scans), n // 2)
        return np.append(geometric_counts(first, most, _N_COUNTS), n)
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
