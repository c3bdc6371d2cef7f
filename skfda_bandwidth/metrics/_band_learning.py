"""Learn a weight for each band by the marginal likelihood of a kernel fit."""

from functools import lru_cache

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import minimize

from .._numerics.arrays import TIE, Floats, Indices
from .._numerics.components import principal_directions

# More steps fit the noise of the training responses.
_STEPS = 30
# The standard deviation of the prior on the logarithm of each weight.
_PRIOR = 2
# The logarithms of a, c, g and s below: a smooth fit with little noise.
_START = (0, 0, -2, -3)
# Those of a, c and g have a wide prior around it. Without one, rounding
# steers the search wherever the data leave them open.
_WIDE_PRIOR = 4
# The noise keeps the matrix far from singular.
_BOUNDS = [(-12, 12)] * 3 + [(-14, 2)]
_LARGEST_LOG = 10
_MOST_TARGETS = 10
# The search stops early, so its last digits depend on rounding. They go.
_DECIMALS = 1


def neg_log_posterior(
    logs: Floats, grams: Floats, y: Floats, noise: Floats
) -> tuple[float, Floats]:
    """Return minus the log posterior of a Gaussian process, and its gradient.

    With L the sum of the weighted `grams` and D its squared distances, the
    covariance is a L + c (1 + r) exp(-r) + 1 + s diag(noise), r = sqrt(3 g D).

    Args:
        logs: The logarithms of a, c, g, s and the weights.
        grams: The lower triangle of each band's Gram matrix, row by row.
        y: The standardised responses, of shape (n, q).
        noise: The relative noise variance of each row.
    """
    (a, c, g, s), weights, (n, q) = np.exp(logs[:4]), np.exp(logs[4:]), y.shape
    rows, columns, places, diagonal = _triangle(n)
    linear = weights @ grams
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
    if failed:  # Too little noise for rounding; the search then steps back.
        return 1 / TIE, np.zeros(len(logs))
    solved = lapack.dpotrs(factor, y)[0]
    value = np.vdot(y, solved) / 2 + q * np.log(factor.diagonal()).sum()

    inverse = lapack.dpotri(factor, overwrite_c=True)[0]
    # A cell off the diagonal stands for two.
    by_covariance = (q * inverse.T - solved @ solved.T).take(places)
    by_covariance[diagonal] /= 2
    by_squares = by_covariance * decay * (-1.5 * g * c)
    by_linear = a * by_covariance - 2 * by_squares
    by_linear[diagonal] += sum(
        np.bincount(ends, by_squares) for ends in (rows, columns)
    )
    gradient = np.r_[
        a * by_covariance @ linear,
        c * by_covariance @ smooth,
        by_squares @ squares,
        s * by_covariance[diagonal] @ noise,
        weights * (grams @ by_linear),
    ]
    pulls = np.r_[
        (logs[:3] - _START[:3]) / _WIDE_PRIOR**2, 0, logs[4:] / _PRIOR**2
    ]
    penalty = pulls @ (logs - np.pad(_START, (0, len(weights)))) / 2
    return float(value + penalty), gradient + pulls


@lru_cache(maxsize=4)
def _triangle(n: int) -> tuple[Indices, Indices, Indices, Indices]:
    """Return the lower cells' rows, columns and flat places; the diagonal."""
    rows, columns = np.tril_indices(n)
    return rows, columns, rows * n + columns, np.flatnonzero(rows == columns)


def learn_band_weights(
    grams: Floats, y: Floats, row_weights: Floats
) -> Floats:
    """Return the weight of each band, given its (n, n) Gram matrix."""
    y = y - y[0]
    y -= y.mean(axis=0)
    if not y.any():
        return np.ones(len(grams))
    y /= np.abs(y).max()
    # The many points of a curve response are not that much evidence.
    y = y @ principal_directions(y, _MOST_TARGETS)
    result = minimize(
        neg_log_posterior,
        np.append(_START, np.zeros(len(grams))),
        args=(
            grams.reshape(len(grams), -1).take(_triangle(len(y))[2], axis=1),
            y / y.std(),
            row_weights.mean() / row_weights,
        ),
        method="L-BFGS-B",
        jac=True,
        bounds=_BOUNDS + [(-_LARGEST_LOG, _LARGEST_LOG)] * len(grams),
        options={"maxiter": _STEPS},
    )
    return np.asarray(np.exp(result.x[4:].round(_DECIMALS)))
