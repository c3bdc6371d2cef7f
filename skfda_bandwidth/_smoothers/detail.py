"""What a local selector must know of the values along a grid."""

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


def adapted_to_detail(
    fit: Fit,
    distances: DistanceRows,
    values: Floats,
    kernel: Kernel,
    n_axes: int,
) -> Fit:
    """Tell a local selector how narrow its windows may be, and the noise.

    If a grid point is best predicted by its nearest few alone, what spoils
    the prediction is detail rather than noise. Leave-one-out errors would then
    smooth that detail away, so the noise is estimated for a better criterion.
    """
    problem = Problem(distances, *centered(values), kernel, "squared")
    best = best_count(problem)
    adjacent = 2 * n_axes
    if best > 2 * adjacent:
        return replace(fit, best_count=best)
    count = min(adjacent, distances.rule.most_neighbors)
    errors = problem.errors(np.array([count]))
    q = values.shape[1]
    usual = np.median(errors) * q / stats.chi2.median(q)
    # A mean far above the median comes from a few places with fine detail.
    best = 1 if errors.mean() > 2 * usual else best
    return replace(fit, best_count=best, noise=usual / (1 + 1 / adjacent))
