"""Adapt a local bandwidth selector to fine detail in values on a grid.

When curves are smoothed along their domain, the grid points take the place of
the training curves. "Detail" is real variation on the scale of one grid step,
such as a narrow peak, as opposed to noise.
"""

from dataclasses import replace
from typing import TypeVar

import numpy as np
from scipy import stats

from .._numerics.arrays import Floats, centered
from ..selection._base import Problem
from ..selection._distances import DistanceRows
from ..selection._fit import LocalFit
from ..selection._kernels import Kernel
from ..selection._local import best_count

Fit = TypeVar("Fit", bound=LocalFit)

# A mean error above this multiple of the robust estimate comes from a few
# places with fine detail.
_DETAIL_RATIO = 2


def adapted_to_detail(
    fit: Fit,
    distances: DistanceRows,
    values: Floats,
    kernel: Kernel,
    n_axes: int,
) -> Fit:
    """Return `fit` with the best number of neighbours, and maybe the noise.

    The best number tells a local selector how narrow its windows may be. If a
    grid point is best predicted by its nearest few alone, its leave-one-out
    error measures detail rather than noise, and minimising it would smooth
    that detail away. The noise variance is then set too, so that the selector
    uses Stein's unbiased risk estimate instead.

    Args:
        fit: The fit that the selector will score.
        distances: Between the m grid points.
        values: Of shape (m, q), a column for each curve and coordinate.
        kernel: The kernel.
        n_axes: The dimension of the domain.
    """
    # Step 1: the best number of neighbours. If its window reaches beyond two
    # points on either side, leave-one-out errors serve as they are.
    problem = Problem(distances, *centered(values), kernel, "squared")
    best = best_count(problem)
    n_adjacent = 2 * n_axes
    if best > 2 * n_adjacent:
        return replace(fit, best_count=best)

    # Step 2: predict each point from the adjacent ones. Under Gaussian noise
    # the errors are a multiple of chi-squared with q degrees of freedom, so
    # their median gives an estimate of their mean that detail hardly affects.
    count = min(n_adjacent, distances.rule.most_neighbors)
    errors = problem.errors(np.array([count]))
    q = values.shape[1]
    robust_mean = np.median(errors) * q / stats.chi2.median(q)
    if errors.mean() > _DETAIL_RATIO * robust_mean:
        best = 1

    # Step 3: an error holds the noise of the point, and that of the mean of
    # the adjacent points.
    noise = robust_mean / (1 + 1 / n_adjacent)
    return replace(fit, best_count=best, noise=noise)
