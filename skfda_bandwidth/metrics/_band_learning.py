"""Learn a weight for each band by the marginal likelihood of a kernel fit."""

import numpy as np
from scipy.optimize import minimize

from .._numerics.arrays import TIE, Floats
from .._numerics.likelihood import (
    BOUNDS,
    START,
    lower_cells,
    posterior,
    standardized,
)

# More steps fit the noise of the training responses.
_STEPS = 30
# The standard deviation of the prior on the logarithm of each weight.
_PRIOR = 2
_LARGEST_LOG = 10
# The search stops early, so its last digits depend on rounding. They go.
_DECIMALS = 1


def neg_log_posterior(
    logs: Floats, grams: Floats, y: Floats, noise: Floats
) -> tuple[float, Floats]:
    """Return that of a weighted sum of `grams`, and its gradient.

    The `logs` are those that `posterior` takes, and then those of the weights.
    """
    weights, pulls = np.exp(logs[4:]), logs[4:] / _PRIOR**2
    found = posterior(logs[:4], weights @ grams, y, noise)
    if found is None:  # The search then steps back.
        return 1 / TIE, np.zeros(len(logs))
    by_weights = weights * (grams @ found.by_linear) + pulls
    return found.value + float(pulls @ logs[4:]) / 2, np.append(
        found.by_logs, by_weights
    )


def learn_band_weights(
    grams: Floats, y: Floats, row_weights: Floats
) -> Floats:
    """Return the weight of each band, given its (n, n) Gram matrix."""
    if (scores := standardized(y)) is None:
        return np.ones(len(grams))
    result = minimize(
        neg_log_posterior,
        np.append(START, np.zeros(len(grams))),
        args=(lower_cells(grams), scores, row_weights.mean() / row_weights),
        method="L-BFGS-B",
        jac=True,
        bounds=[*BOUNDS, *[(-_LARGEST_LOG, _LARGEST_LOG)] * len(grams)],
        options={"maxiter": _STEPS},
    )
    return np.asarray(np.exp(result.x[4:].round(_DECIMALS)))
