"""The local constant fit of Nadaraya and Watson: a kernel-weighted mean.

A selector chooses the bandwidths by held-out errors, for which each row is
predicted without the rows that the held-out rule hides from it. Curves arrive
embedded, that is, already transformed by the metric.

See "The estimator" in docs/methods.md.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from skfda.misc.kernels import epanechnikov
from typing_extensions import Self

from .._numerics.arrays import (
    TIE,
    Floats,
    Indices,
    Measure,
    centered,
    seeded_subset,
)
from .._numerics.workers import Workers
from ..selection._argument import Bandwidth, fitted_selector
from ..selection._distances import DistanceRows
from ..selection._held_out import HeldOutRule
from ..selection._kernels import Kernel, check_kernel, kernel_reach
from ..selection._local import geometric_counts
from ..selection._weighting import Weighting
from ..selection._windows import neighbor_radii, window_means
from .base import Embedded, FittedSmoother, SmoothingProblem

# The pilot fit that balances several targets scores this many rows and counts
# of neighbours, so that it costs less than the selection itself.
_PILOT_ROWS = 200
_PILOT_COUNTS = 12
# The unexplained share of a target's variance is capped at this, so that the
# factors stay positive even if no target can be predicted.
_MOST_UNEXPLAINED = 0.99


@dataclass(frozen=True, eq=False)
class LocalConstant:
    """The mean of the responses, under the weights that a selector gives.

    Attributes:
        weighting: The kernel, and the fitted selector of the bandwidths.
        y: The training responses, of shape (n, q).
        rule: The held-out rule, which also holds the weights of the rows.
        index: Computes distances to the training curves. It is not saved, but
            rebuilt by `indexed`.
        settled: The options to keep in refits on folds: none.
    """

    weighting: Weighting
    y: Floats
    rule: HeldOutRule
    index: Measure | None = None
    settled: ClassVar[Mapping[str, float]] = {}

    def indexed(self, problem: SmoothingProblem | None) -> Self:
        """Return a copy with the index of `problem`; for None, without one."""
        return replace(
            self, index=None if problem is None else problem.measure
        )

    def distances(self, queries: Embedded, workers: Workers) -> DistanceRows:
        """Return the distances from embedded curves to the training ones."""
        assert self.index is not None
        return DistanceRows(queries, self.index, self.rule, None, workers)

    def predict(self, queries: Embedded, workers: Workers) -> Floats:
        """Return the fit at embedded curves."""
        distances = self.distances(queries, workers)
        return self.weighting.average(distances, self.y, warns=workers.warns)

    def held_out(self, problem: SmoothingProblem, rows: Indices) -> Floats:
        """Predict training rows, each without the rows hidden from it."""
        if len(rows) == 0 or len(self.y) == 1:
            return self.y[rows]
        return self.weighting.average(problem.among(rows), self.y)

    def weights(self, problem: SmoothingProblem, queries: Embedded) -> Floats:
        """Return the kernel weights, which sum to 1 in each row."""
        return self.weighting.weights(self.distances(queries, problem.workers))


@dataclass(frozen=True, eq=False)
class LocalConstantSmoother:
    """The kernel mean, with the parameters of `NadarayaWatsonRegressor`.

    With `balance_targets`, the columns of y are separate quantities (targets),
    which are rescaled for the choice of their common bandwidth.
    """

    bandwidth: Bandwidth = None
    kernel: Kernel = epanechnikov
    balance_targets: bool = False
    is_linear: ClassVar[bool] = False

    def fit(
        self, problem: SmoothingProblem, rows: Indices
    ) -> tuple[FittedSmoother, Floats]:
        """Return the best fit, and its held-out predictions of `rows`."""
        y = selection_targets(
            problem, self.kernel, balances=self.balance_targets
        )
        selector = fitted_selector(
            self.bandwidth, problem.distances, y, self.kernel
        )
        weighting = Weighting(selector, self.kernel)
        fit = LocalConstant(weighting, problem.y, problem.rule).indexed(
            problem
        )
        return fit, fit.held_out(problem, rows)


def selection_targets(
    problem: SmoothingProblem, kernel: Kernel, *, balances: bool
) -> Floats:
    """Return the responses on the scale on which a selector scores them."""
    check_kernel(kernel)
    y = problem.error_scale(problem.y)
    if balances and len(y) > 1:
        return y * _target_factors(problem.distances, y, kernel)
    return y


def _target_factors(
    distances: DistanceRows, y: Floats, kernel: Kernel
) -> Floats:
    """Return a factor for each column of y, for the choice of one bandwidth.

    A rough pilot fit finds the share u of each column's variance that its best
    number of neighbours leaves unexplained. The factor is proportional to ``(1
    - u) / sqrt(u)``. So a column counts relative to its own best error, and a
    column of pure noise has almost no effect. `y` has the shape (n, q).
    """
    rule = distances.rule
    y = centered(y)[0]
    pilot = distances.subset(seeded_subset(len(distances), _PILOT_ROWS))
    counts = geometric_counts(1, rule.most_neighbors, _PILOT_COUNTS)
    own = pilot.own  # The training row of each row of the pilot.
    assert own is not None

    def squares(block: Floats, rows: slice) -> Floats:
        widths = neighbor_radii(block, counts) / kernel_reach(kernel)
        fits = window_means(block, y, widths, kernel, rule.weights)
        return (fits.means - y[own[rows], np.newaxis]) ** 2

    table = pilot.stack(squares, "Targets", width=len(counts) * y.shape[1])
    errors = rule.mean(table, own).min(axis=0)
    variances = rule.mean((y - rule.mean(y)) ** 2)
    unexplained = errors / np.where(variances > 0, variances, 1)
    unexplained = unexplained.clip(TIE, _MOST_UNEXPLAINED)
    factors = (1 - unexplained) / unexplained**0.5
    relative: Floats = factors / factors.max()
    return relative
