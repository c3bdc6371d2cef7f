"""Learn the weights of a sum of distances by leave-one-out."""

import numpy as np
from scipy.optimize import minimize

from ..._numerics.arrays import TIE, Floats, centered, in_batches
from ...selection._held_out import HeldOutRule

# From a large start every weight but the nearest is 0, and so is the gradient.
_START = 1.0
_LARGEST_WEIGHT = 1e4
# A block this small is still in the cache when the gradient reads it again.
_BLOCK_VALUES = 2**17


def loss_and_gradient(
    weights: Floats, distances: Floats, y: Floats, rule: HeldOutRule
) -> tuple[float, Floats]:
    """Return the mean leave-one-out error under exp(-d), and its gradient.

    Args:
        weights: One for each covariate.
        distances: Of shape (n, covariates, n).
        y: The responses, of shape (n, q).
        rule: What each row may not see.
    """
    n = len(y)
    row_weights = rule.weights[:, np.newaxis]
    values = np.column_stack([y, np.ones(n)]) * row_weights
    loss, gradient = 0.0, np.zeros(len(weights))
    step = max(1, _BLOCK_VALUES // distances[0].size)
    for rows in in_batches(n, step):
        block = distances[rows]
        kernel = -weights @ block
        kernel[rule.hidden(np.arange(rows.start, rows.stop))] = -np.inf
        kernel -= kernel.max(axis=1, keepdims=True)
        sums = np.exp(kernel, out=kernel) @ values
        fitted = sums[:, :-1] / sums[:, -1:]
        residuals = y[rows] - fitted
        loss += float(np.vdot(residuals * row_weights[rows], residuals))
        residuals *= row_weights[rows]
        # d fitted_i / d w_j = -sum_l W_il D_ijl (y_l - fitted_i).
        offsets = -(residuals * fitted).sum(axis=1, keepdims=True)
        kernel *= (np.hstack([residuals, offsets]) / sums[:, -1:]) @ values.T
        gradient += (block @ kernel[..., np.newaxis]).sum(axis=(0, 2))
    return loss / n, 2 * gradient / n


def learn_weights(distances: Floats, y: Floats, rule: HeldOutRule) -> Floats:
    """Return the non-negative factors on `distances`, which it overwrites."""
    # The search runs in units of the median distance from the most central
    # curve, which no outlier can inflate. A constant covariate has no
    # gradient, and stays at 0.
    units = np.ones(distances.shape[1])
    start = np.zeros(len(units))
    for j, totals in enumerate(distances.sum(axis=2).T):
        central = distances[totals <= totals.min() * (1 + TIE), j]
        if central.any():
            units[j], start[j] = np.median(central[central > 0]), 1
    start *= _START / max(start.sum(), 1)
    targets, spread = centered(y)
    if spread == 0:
        return start / units
    distances /= units[:, np.newaxis]
    result = minimize(
        loss_and_gradient,
        start,
        args=(distances, targets / spread, rule),
        method="L-BFGS-B",
        jac=True,
        bounds=[(0, _LARGEST_WEIGHT)] * len(start),
        options={"ftol": 1e-10, "gtol": 1e-7, "maxiter": 200},
    )
    # A step to the bound may stop short by rounding.
    return np.asarray(np.where(result.x > TIE, result.x, 0) / units)
