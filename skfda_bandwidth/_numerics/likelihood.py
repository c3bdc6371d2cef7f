"""The marginal likelihood of a Gaussian process, for learning a metric.

With L the Gram matrix of the curves under the metric, and D their squared
distances, the covariance of the responses is

    a L + c (1 + r) exp(-r) + 1 + s diag(noise),   r = sqrt(3 g D).

The terms are a linear kernel, a Matérn kernel of order 3/2, an intercept and
noise. Symmetric matrices are passed as their lower cells: the lower triangle,
row by row, so that cell (i, j) is at i (i + 1) / 2 + j. A name such as `by_x`
holds a gradient with respect to x.

See "Band weights" and "All views at once" in docs/methods.md.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from .arrays import Floats, Indices
from .compiled import compiled
from .components import principal_directions

# The logarithms of a, c, g and s at which a search starts: a smooth fit with
# little noise.
START = np.array([0.0, 0, -2, -3])
# The logarithms of a, c and g have a wide normal prior around START. Without
# one, rounding steers the search wherever the data leave them open.
_PRECISIONS = np.array([1, 1, 1, 0]) / 4**2
# The bounds of the logarithms. The least noise keeps the covariance matrix
# far from singular.
BOUNDS = np.array([(-12, 12)] * 3 + [(-14, 2)])
# Responses are reduced to this many principal scores, as the many points of a
# curve response are not independent pieces of evidence.
_MOST_TARGETS = 10


@dataclass(frozen=True)
class Covariance:
    """The learnt kernel as a function of r, in units of the noise variance.

    The linear kernel is written as minus half a squared distance. The two
    differ only by terms that an unpenalised intercept absorbs.

    Attributes:
        smooth: The weight of the Matérn kernel.
        linear: The weight of the linear kernel.
    """

    smooth: float
    linear: float

    def __call__(self, r: Floats) -> Floats:
        return self.smooth * (1 + r) * np.exp(-r) - self.linear / 2 * r**2


class Posterior(NamedTuple):
    """Minus a log posterior, and what follows from it.

    Attributes:
        value: Minus the log posterior, up to a constant.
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
    """Return minus the log posterior of a Gaussian process, with gradients.

    The result is None if rounding leaves the covariance singular.

    With L a Gram matrix and D its squared distances, the covariance is
    a L + c (1 + r) exp(-r) + 1 + s diag(noise), where r = sqrt(3 g D).

    Args:
        logs: The logarithms of a, c, g and s.
        linear: The `lower_cells` of L.
        y: The `standardized` responses, of shape (n, q).
        noise: The relative noise variance of each row.
    """
    a, c, g, s = np.exp(logs)
    n, q = y.shape
    # Step 1: minus the log-likelihood, by a Cholesky factor.
    r = _scaled_distances(linear, n, 3 * g)
    decay = np.exp(-r)
    covariance = _covariance(linear, r, decay, a, c, s * noise)
    factor, failed = lapack.dpotrf(covariance.T, clean=False, overwrite_a=True)
    if failed:
        return None
    solved = lapack.dpotrs(factor, y)[0]
    value = np.vdot(y, solved) / 2 + q * np.log(factor.diagonal()).sum()

    # Step 2: its gradients. With K the covariance, twice the gradient in K is
    # q inverse(K) - solved solved'. `slopes` holds its lower triangle.
    inverse = lapack.dpotri(factor, overwrite_c=True)[0]
    slopes = blas.dsyrk(-1, solved, q, inverse, overwrite_c=True).T
    by_noise = s * slopes.diagonal() / 2 * noise
    by_linear, by_logs = _chain_rule(slopes, linear, r, decay, a, c, 3 * g)
    by_logs = np.append(by_logs, by_noise.sum())

    # Step 3: add the prior.
    prior_gradient = (logs - START) * _PRECISIONS
    return Posterior(
        float(value + prior_gradient @ (logs - START) / 2),
        by_logs + prior_gradient,
        by_linear,
        q - 2 * by_noise,
    )


@compiled
def _scaled_distances(linear: Floats, n: int, scale: float) -> Floats:
    """Return the lower cells of sqrt(scale D), given those of L."""
    rows = np.arange(n)
    own = linear[rows * (rows + 3) // 2]  # The diagonal of L.
    r = np.empty_like(linear)
    for i in range(n):
        start = i * (i + 1) // 2
        products = linear[start:]
        distances = r[start:]
        for j in range(i + 1):
            square = own[i] + own[j] - 2 * products[j]
            distances[j] = np.sqrt(scale * max(square, 0.0))
    return r


@compiled
def _covariance(
    linear: Floats, r: Floats, decay: Floats, a: float, c: float, noise: Floats
) -> Floats:
    """Return the covariance as a square matrix, zero above the diagonal.

    `linear`, `r` and `decay` are the lower cells of L, r and exp(-r). `noise`
    is the noise variance of each row.
    """
    matrix = np.zeros((len(noise), len(noise)))
    for i in range(len(noise)):
        start = i * (i + 1) // 2
        for j in range(i + 1):
            k = np.uint64(start + j)  # Spares the check for a negative index.
            matrix[i, j] = a * linear[k] + c * (1 + r[k]) * decay[k] + 1
        matrix[i, i] += noise[i]
    return matrix


@compiled
def _chain_rule(
    slopes: Floats,
    linear: Floats,
    r: Floats,
    decay: Floats,
    a: float,
    c: float,
    scale: float,
) -> tuple[Floats, Floats]:
    """Return the gradient in the lower cells of L, and in log a, c and g.

    The lower triangle of `slopes`, of shape (n, n), is twice the gradient in
    the covariance. `linear`, `r` and `decay` are the lower cells of L, r and
    exp(-r), and `scale` is 3 g.
    """
    by_linear = np.empty_like(linear)
    by_diagonal = np.zeros(len(slopes))
    by_a = 0.0
    by_c = 0.0
    by_g = 0.0
    for i in range(len(slopes)):
        start = i * (i + 1) // 2
        row_total = 0.0
        for j in range(i + 1):
            k = np.uint64(start + j)
            # A cell off the diagonal stands for two.
            slope = slopes[i, j] if j < i else slopes[i, j] / 2
            damped = c * slope * decay[k]
            by_a += slope * linear[k]
            by_c += damped * (1 + r[k])
            by_g -= damped * r[k] ** 2 / 2
            # D[i, j] = L[i, i] + L[j, j] - 2 L[i, j], so the gradient in this
            # squared distance goes to one cell of L and two of its diagonal.
            by_square = -damped * scale / 2
            by_linear[k] = a * slope - 2 * by_square
            by_diagonal[j] += by_square
            row_total += by_square
        by_diagonal[i] += row_total
    for i in range(len(slopes)):
        by_linear[i * (i + 3) // 2] += by_diagonal[i]
    return by_linear, np.array([a * by_a, by_c, by_g])


def lower_cells(matrices: Floats) -> Floats:
    """Return the lower triangle of each square matrix, row by row."""
    flat = matrices.reshape(*matrices.shape[:-2], -1)
    return flat.take(_lower_places(matrices.shape[-1]), axis=-1)


def standardized(y: Floats) -> Floats | None:
    """Return the leading principal scores of responses, scaled to variance 1.

    One factor scales all the columns. If all rows are equal, return None.
    """
    y = y - y[0]
    y -= y.mean(axis=0)
    if not y.any():
        return None
    y /= np.abs(y).max()
    y = y @ principal_directions(y, _MOST_TARGETS)
    scaled: Floats = y / y.std()
    return scaled


@lru_cache(maxsize=4)
def _lower_places(n: int) -> Indices:
    """Return the places of the lower cells in a flattened square matrix."""
    return np.flatnonzero(np.tri(n, dtype=np.bool_))
