"""Leave-one-out errors of every training curve under every candidate."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .._core.euclidean import squared_norms
from .._core.neighbors import neighbor_radii
from .._core.typing import Floats, Kernel
from .._core.windows import own_weights, window_means
from ._base import Problem


def leave_one_out_errors(
    problem: Problem,
    candidates: Any,
    factor: Callable[[Floats], Floats] | None = None,
) -> Floats:
    """Return the squared errors, by scored curve and candidate.

    Args:
        problem: The distances, responses and kernel.
        candidates: Ascending bandwidths or, if integers, neighbour counts.
        factor: Maps a curve's weight in its own fit to a factor on its error.
    """
    distances, y, _, kernel = problem
    work = partial(
        _block_errors, y, y[distances.own], kernel, candidates, factor
    )
    width = len(candidates) * (y.shape[1] + 1)
    return distances.stack(work, "Leave-one-out errors", width=width)


def _block_errors(
    y: Floats,
    targets: Floats,
    kernel: Kernel,
    candidates: Any,
    factor: Callable[[Floats], Floats] | None,
    block: Floats,
    rows: slice,
) -> Floats:
    bandwidths = candidates
    if np.issubdtype(candidates.dtype, np.integer):
        bandwidths = neighbor_radii(block, candidates)
    fits = window_means(block, y, bandwidths, kernel)
    errors = squared_norms(fits.means - targets[rows, np.newaxis])
    if factor is not None:
        errors *= factor(own_weights(block, bandwidths, kernel, fits))
    return errors
