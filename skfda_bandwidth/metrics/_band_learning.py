"""Learn a weight for each band by the marginal likelihood of a kernel fit."""

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import minimize

from .._numerics.components import principal_directions
from .._numerics.ties import TIE
from .._typing import Floats

# More steps fit the noise of the training responses.
_STEPS = 30
# The standard deviation of the prior on the logarithm of each weight.
_PRIOR = 2
# The logarithms of a, c, g and s below: a smooth fit with little noise.
_START = (0, 0, -2, -3)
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
        grams: The flattened Gram matrix of each band.
        y: The standardised responses, of shape (n, q).
        noise: The relative noise variance of each row.
    """
    (a, c, g, s), weights, (n, q) = np.exp(logs[:4]), np.exp(logs[4:]), y.shape
    linear = (weights @ grams).reshape(n, n)
    squares = (
        linear.diagonal()[:, np.newaxis] + linear.diagonal() - 2 * linear
    ).clip(0)
    r = np.sqrt(3 * g * squares)
    decay = np.exp(-r)
    smooth = (1 + r) * decay
    covariance = a * linear + c * smooth + 1
    covariance.flat[:: n + 1] += s * noise
    factor, failed = lapack.dpotrf(covariance.T, lower=True, overwrite_a=True)
    if failed:  # Too little noise for rounding; the search then steps back.
        return 1 / TIE, np.zeros(len(logs))
    inverse = lapack.dpotri(factor, lower=True)[0]
    inverse = inverse + inverse.T - np.diag(inverse.diagonal())
    solved = inverse @ y
    value = np.vdot(y, solved) / 2 + q * np.log(factor.diagonal()).sum()

    by_covariance = (q * inverse - solved @ solved.T) / 2
    by_squares = by_covariance * decay * (-1.5 * g * c)
    by_linear = a * by_covariance - 2 * by_squares
    by_linear.flat[:: n + 1] += 2 * by_squares.sum(axis=1)
    gradient = np.r_[
        a * np.vdot(by_covariance, linear),
        c * np.vdot(by_covariance, smooth),
        np.vdot(by_squares, squares),
        s * by_covariance.diagonal() @ noise,
        weights * (grams @ by_linear.ravel()) + logs[4:] / _PRIOR**2,
    ]
    return float(value + logs[4:] @ logs[4:] / (2 * _PRIOR**2)), gradient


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
            grams.reshape(len(grams), -1),
            y / y.std(),
            row_weights.mean() / row_weights,
        ),
        method="L-BFGS-B",
        jac=True,
        bounds=_BOUNDS + [(-_LARGEST_LOG, _LARGEST_LOG)] * len(grams),
        options={"maxiter": _STEPS},
    )
    return np.asarray(np.exp(result.x[4:].round(_DECIMALS)))
