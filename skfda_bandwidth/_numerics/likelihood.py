"""The marginal likelihood of a kernel fit, from which metrics are learnt."""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from .arrays import Floats, Indices
from .components import principal_directions

# The logarithms of a, c, g and s below: a smooth fit with little noise.
START = np.array([0.0, 0, -2, -3])
# Those of a, c and g have a wide prior around it. Without one, rounding
# steers the search wherever the data leave them open.
_PRECISIONS = np.array([1, 1, 1, 0]) / 4**2
# The noise keeps the matrix far from singular.
BOUNDS = np.array([(-12, 12)] * 3 + [(-14, 2)])
# The many points of a curve response are not that much evidence.
_MOST_TARGETS = 10


@dataclass(frozen=True)
class Covariance:
    """The kernel of `posterior` as a function of r, over the noise variance.

    Its linear part is right up to terms that a free intercept takes up.
    """

    smooth: float
    linear: float

    def __call__(self, r: Floats) -> Floats:
        return np.asarray(
            self.smooth * (1 + r) * np.exp(-r) - self.linear / 2 * r**2
        )


class Posterior(NamedTuple):
    """Minus a log posterior, and what follows from it.

    Attributes:
        value: Itself.
        by_logs: Its gradient in the logarithms of a, c, g and s.
        by_linear: Its gradient in the lower cells of L.
        misfits: Each row's expected squared residual, over its noise variance.
    """

    value: float
    by_logs: Floats
    by_linear: Floats
    misfits: Floats


def posterior(
    logs: Floats, linear: Floats, y: Floats, noise: Floats
) -> Posterior | None:
    """Evaluate a Gaussian process; None if rounding leaves it singular.

    With L a Gram matrix and D its squared distances, the covariance is
    a L + c (1 + r) exp(-r) + 1 + s diag(noise), where r = sqrt(3 g D).

    Args:
        logs: The logarithms of a, c, g and s.
        linear: The `lower_cells` of L.
        y: The `standardized` responses, of shape (n, q).
        noise: The relative noise variance of each row.
    """
    (a, c, g, s), (n, q) = np.exp(logs), y.shape
    rows, columns, places, diagonal = _triangle(n)
    own = linear[diagonal]
    squares = (own[rows] + own[columns] - 2 * linear).clip(0)
    r = np.sqrt(3 * g * squares)
    decay = np.exp(-r)
    smooth = (1 + r) * decay
    packed = a * linear + c * smooth + 1
    packed[diagonal] += s * noise
    factor, failed = lapack.dpotrf(
        lapack.dtpttr(n, packed)[0], overwrite_a=True
    )
    if failed:
        return None
    solved = lapack.dpotrs(factor, y)[0]
    value = np.vdot(y, solved) / 2 + q * np.log(factor.diagonal()).sum()

    inverse = lapack.dpotri(factor, overwrite_c=True)[0]
    # A cell off the diagonal stands for two.
    by_covariance = (q * inverse.T - solved @ solved.T).take(places)
    by_covariance[diagonal] /= 2
    by_noise = s * by_covariance[diagonal] * noise
    by_squares = by_covariance * decay * (-1.5 * g * c)
    by_linear = a * by_covariance - 2 * by_squares
    by_linear[diagonal] += sum(
        np.bincount(ends, by_squares) for ends in (rows, columns)
    )
    by_logs = np.array(
        [
            a * (by_covariance @ linear),
            c * (by_covariance @ smooth),
            by_squares @ squares,
            by_noise.sum(),
        ]
    )
    pulls = (logs - START) * _PRECISIONS
    return Posterior(
        float(value + pulls @ (logs - START) / 2),
        by_logs + pulls,
        by_linear,
        q - 2 * by_noise,
    )


def lower_cells(matrices: Floats) -> Floats:
    """Return the lower triangle of each square matrix, row by row."""
    flat = matrices.reshape(*matrices.shape[:-2], -1)
    return flat.take(_triangle(matrices.shape[-1])[2], axis=-1)


def standardized(y: Floats) -> Floats | None:
    """Return the leading scores of responses, or None if all are equal."""
    y = y - y[0]
    y -= y.mean(axis=0)
    if not y.any():
        return None
    y /= np.abs(y).max()
    y = y @ principal_directions(y, _MOST_TARGETS)
    return np.asarray(y / y.std())


@lru_cache(maxsize=4)
def _triangle(n: int) -> tuple[Indices, Indices, Indices, Indices]:
    """Return the lower cells' rows, columns and flat places; the diagonal."""
    rows, columns = np.tril_indices(n)
    return rows, columns, rows * n + columns, np.flatnonzero(rows == columns)
