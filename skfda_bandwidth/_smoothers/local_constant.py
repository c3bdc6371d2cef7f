"""The local constant fit of Nadaraya and Watson."""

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


@dataclass(frozen=True, eq=False)
class LocalConstant:
    """The mean of the responses, under the weights that a selector gives."""

    weighting: Weighting
    y: Floats
    rule: HeldOutRule
    index: Measure | None = None
    settled: ClassVar[Mapping[str, float]] = {}

    def indexed(self, problem: SmoothingProblem | None) -> Self:
        """Return a copy that measures distances to this sample, or to none."""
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
        """Return the fit at training rows, without what each may not see."""
        if len(rows) == 0 or len(self.y) == 1:
            return self.y[rows]
        return self.weighting.average(problem.among(rows), self.y)

    def weights(self, problem: SmoothingProblem, queries: Embedded) -> Floats:
        """Return the kernel weights, which sum to 1 in each row."""
        return self.weighting.weights(self.distances(queries, problem.workers))


@dataclass(frozen=True, eq=False)
class LocalConstantSmoother:
    """The kernel mean, with the parameters of `NadarayaWatsonRegressor`.

    With `balance_targets`, the columns of y are separate quantities.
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
    """Return factors under which several targets can share one bandwidth.

    Each counts relative to its own best error, and as far as it can be
    predicted at all, so that a target of pure noise has no effect.
    """
    rule = distances.rule
    y = centered(y)[0]
    # A rough pilot, which must not cost as much as the selection itself.
    pilot = distances.subset(seeded_subset(len(distances), 200))
    counts = geometric_counts(1, rule.most_neighbors, 12)
    own = np.asarray(pilot.own)

    def squares(block: Floats, rows: slice) -> Floats:
        widths = neighbor_radii(block, counts) / kernel_reach(kernel)
        fits = window_means(block, y, widths, kernel, rule.weights)
        return (fits.means - y[own[rows], np.newaxis]) ** 2

    table = pilot.stack(squares, "Targets", width=len(counts) * y.shape[1])
    errors = rule.mean(table, own).min(axis=0)
    variances = rule.mean((y - rule.mean(y)) ** 2)
    unexplained = (errors / np.where(variances > 0, variances, 1)).clip(
        TIE, 0.99
    )
    factors = (1 - unexplained) / unexplained**0.5
    return np.asarray(factors / factors.max())
