"""scikit-fda's KernelSmoother, with a bandwidth that a selector chooses.

The grid points take the place of training rows, and a point's window is the
set of grid points within its bandwidth. In cross-validation each point is held
out together with the `gap` points on either side of it. See "Smoothing along
the domain" in docs/methods.md.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from skfda import FDataGrid
from skfda.misc.kernels import uniform
from skfda.misc.metrics import PairwiseMetric
from skfda.preprocessing.smoothing import KernelSmoother

from .._data.form import CurveForm
from .._data.rows import read_weights
from .._numerics.arrays import TIE, Floats, Indices
from .._numerics.grids import grid_as_points
from .._smoothers.along_domain import (
    GridSmoother,
    LocalPolynomial,
    by_curve,
    by_point,
)
from .._typing import DataLike
from ..metrics._foreign import is_l2
from ..selection import BandwidthSelector
from ..selection._argument import FixedBandwidth
from ..selection._weighting import Weighting
from .smoother import (
    check_one_grid,
    gridded_only,
    output_grid,
    select_along_grid,
)
from .windows import LastNeighborSelector, UpToLastNeighbor, Window


@dataclass(frozen=True, eq=False)
class WindowSmoother:
    """Smooths as a ``KernelSmoother`` does, with selected windows.

    Attributes:
        form: How X was laid out.
        curves: The training curves.
        points: The indices of the grid points that have any weight.
        output: The grid of the result.
        selector: The fitted selector.
        smoother: This package's smoother, with the windows in use.
        spiked: The curves with a spike, which were left out of the selection.
        params: What the selector's choice sets in the estimator, if anything.
        plain: scikit-fda's estimator fitted with `params`; None without any.
        delegates: Whether `transform` calls `plain`. It does where scikit-fda
            has rules of its own: for tied neighbours, and for the weights of a
            local line.
    """

    form: CurveForm
    curves: FDataGrid
    points: Indices
    output: tuple[Floats, ...]
    selector: BandwidthSelector
    smoother: GridSmoother
    spiked: Indices
    params: dict[str, float]
    plain: KernelSmoother | None
    delegates: bool

    @classmethod
    def fit(
        cls,
        estimator: KernelSmoother,
        selector: BandwidthSelector | None,
        X: DataLike,
        gap: int | None,
    ) -> "WindowSmoother":
        """Fit the selector, and then the estimator itself."""
        # 1. Read the curves, and keep the grid points that have any weight.
        window = Window.of(estimator)
        check_one_grid(X)
        data, form = CurveForm.read(X)
        curves = gridded_only(data)
        output = output_grid(estimator.output_points, curves)
        grid = grid_as_points(curves.grid_points)
        weights = read_weights(estimator.weights, len(grid))
        kept = np.flatnonzero(weights)
        if window.counts_neighbors and len(kept) < len(grid):
            raise ValueError(
                "A KNeighborsHatMatrix counts points of weight 0 as "
                "neighbours. Drop them, or use a NadarayaWatsonHatMatrix."
            )
        if len(kept) < window.degree + 2:
            raise ValueError(
                f"X has {len(kept)} grid point(s): too few to smooth along."
            )

        # 2. Run the selector. Its choice may be the one number that the
        # estimator takes: a bandwidth, or a count of neighbours.
        sets_parameter = selector is None or window.takes_choice_of(selector)
        sets_count = sets_parameter and window.counts_neighbors
        weights = weights[kept] / weights[kept].mean()
        measure = partial(_between_points, estimator.metric, grid[kept])
        smoother, spiked = select_along_grid(
            X,
            curves,
            LocalPolynomial(grid[kept], window.degree, weights),
            selector,
            window.kernel,
            gap,
            points=kept,
            measure=None if is_l2(estimator.metric) else measure,
            scored_fit=UpToLastNeighbor() if sets_count else None,
        )
        selector = smoother.weighting.selector

        # 3. Translate such a choice into the estimator's parameter.
        params: dict[str, float] = {}
        windows = selector
        if sets_count:
            count = _with_hidden_points(smoother, selector.n_neighbors_)
            params[window.parameter] = count
            windows = LastNeighborSelector(count)
        elif sets_parameter:
            bandwidth = _wide_enough(smoother, grid_as_points(output))
            params[window.parameter] = bandwidth
            windows = FixedBandwidth(bandwidth=bandwidth)
        has_own_rule = window.degree == 1 or (
            sets_count and window.kernel is uniform
        )
        weighting = Weighting(windows, window.kernel)
        plain = estimator.set_params(**params).fit(curves) if params else None
        return cls(
            form=form,
            curves=curves,
            points=kept,
            output=output,
            selector=selector,
            smoother=replace(smoother, weighting=weighting),
            spiked=spiked,
            params=params,
            plain=plain,
            delegates=sets_parameter and has_own_rule,
        )

    def transform(self, curves: FDataGrid) -> Floats:
        """Return the smoothed values of curves on the training grid."""
        if self.delegates:
            assert self.plain is not None
            return self.plain.transform(curves).data_matrix
        at = grid_as_points(self.output)
        values = self.smoother.smooth(at, by_point(curves)[self.points])
        return by_curve(values, self.output, len(curves))

    def score_of(self, curves: FDataGrid) -> float:
        """Return minus the mean squared error at held-out points."""
        # The count that was set in the estimator includes the points that are
        # held out here, so go back to the count that the selector chose.
        windows = self.selector
        if isinstance(self.smoother.weighting.selector, LastNeighborSelector):
            windows = LastNeighborSelector(self.selector.n_neighbors_)
        selected = replace(self.smoother.weighting, selector=windows)
        smoother = replace(self.smoother, weighting=selected)
        return smoother.score(by_point(curves)[self.points])


def _between_points(
    metric: Callable[..., Floats],
    points: Floats,
    queries: Floats,
    columns: slice,
) -> Floats:
    """Return a scikit-fda metric's distances between points of the domain.

    `points` has shape (n, dimensions) and `queries` (rows, dimensions). The
    result has a row for each query, and a column for each of
    ``points[columns]``.
    """
    pairwise: PairwiseMetric[Floats] = PairwiseMetric(metric)
    return np.array(pairwise(queries, points[columns]), np.float64, order="C")


def _with_hidden_points(smoother: GridSmoother, count: int) -> int:
    """Convert a count of neighbours from cross-validation to scikit-fda's.

    The selector's `count` leaves out the point itself, and the points held out
    with it. scikit-fda counts those too, and neighbours tied with the last.
    The result is the median of that total over the grid points.
    """

    def sizes(block: Floats, rows: slice) -> Indices:
        last = np.partition(block, count - 1, axis=1)[:, [count - 1]]
        n_within: Indices = (block <= last * (1 + TIE)).sum(axis=1)
        return n_within

    visible = smoother.distances(None).stack(sizes, "Windows")
    return int(np.median(visible + smoother.rule.n_hidden))


def _wide_enough(smoother: GridSmoother, at: Floats) -> float:
    """Return the chosen bandwidth, widened if a local line needs it.

    scikit-fda needs enough grid points to fit a line in the window of every
    output point. `at` holds those points, of shape (points, dimensions).
    """
    chosen = smoother.bandwidths(at[:1])
    kernel = smoother.weighting.kernel
    if smoother.polynomial.degree == 0:
        return float(chosen.item())

    def widths(block: Floats, rows: slice) -> Floats:
        return smoother.polynomial.widened(block, chosen, kernel)

    return float(smoother.distances(at).stack(widths, "Windows").max())
