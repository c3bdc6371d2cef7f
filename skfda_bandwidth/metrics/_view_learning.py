"""Learn a weight for each column of the views, by Adam's method."""

import numpy as np
from scipy import sparse
from scipy.linalg import blas, lapack

from .._numerics.arrays import Floats, sample_rows
from .._numerics.likelihood import BOUNDS, START, lower_cells, posterior
from ._learning_set import LEARNING_CURVES
from ._views import Views

# More and smaller steps do no better. The last few are averaged.
_STEPS, _AVERAGED = 25, 7
# The step of a weight's coefficients, and of the covariance's logarithms.
_RATE, _COVARIANCE_RATE = 0.3, 0.6
# How long Adam remembers the gradient, and its square.
_MEMORIES = np.array([[0.8], [0.95]])
# Keeps a gradient that is 0 but for rounding from making a full step.
_DAMPING = 1e-3
# Rows get Student's weights once the fit has taken shape.
_FREEDOM, _FIRST_REWEIGHTING = 4, 5


def weight_design(views: Views, n_coordinates: int) -> sparse.csr_array:
    """Return the map from standard normal coefficients to log weights.

    A column's weight has a part for its coordinate, one for its view, broken
    lines along the domain that all views share, and a coarse one of its view.
    """
    own = sparse.csr_array(np.eye(len(views.names))[views.owners])
    coarse = _broken_lines(views.places, 4)
    parts = [
        np.full((len(views.places), 1), 2.0),
        2 * own,
        *(_broken_lines(views.places, knots) for knots in (5, 17, 65)),
        *(own * line[:, np.newaxis] for line in coarse.T),
    ]
    one = sparse.hstack([sparse.csr_array(part) for part in parts])
    return sparse.csr_array(sparse.block_diag([one] * n_coordinates))


def loss_gradient(
    logs: Floats,
    design: sparse.csr_array,
    shares: Floats,
    points: Floats,
    y: Floats,
    noise: Floats,
) -> tuple[Floats, Floats] | None:
    """Return the gradient of `posterior`, and the rows' misfits.

    Args:
        logs: Those that `posterior` takes, then the design's coefficients.
        design: Gives the logarithms of the weights.
        shares: The variance of each column; the weighted sum is kept at 1.
        points: The columns, a row for each sample.
        y: The standardised responses.
        noise: The relative noise variance of each row.
    """
    weights = _weights(logs, design, shares)
    scaled = points * (roots := np.sqrt(weights))
    found = posterior(logs[:4], lower_cells(scaled @ scaled.T), y, noise)
    if found is None:
        return None
    upper = lapack.dtpttr(len(y), found.by_linear)[0]
    product = blas.dtrmm(1, upper, scaled.T, side=1, overwrite_b=True)
    by_columns = roots * np.einsum("ji,ij->j", product, points)
    by_columns -= by_columns.sum() * weights * shares
    return np.append(found.by_logs, by_columns @ design), found.misfits


def learn_view_weights(
    design: sparse.csr_array,
    shares: Floats,
    points: Floats,
    y: Floats,
    row_weights: Floats,
) -> tuple[Floats, Floats]:
    """Return the columns' weights, and a, c, g and s of the covariance."""
    logs, (n, q) = np.append(START, np.zeros(design.shape[1])), y.shape
    rates = np.where(np.arange(len(logs)) < 4, _COVARIANCE_RATE, _RATE)
    moments, trust, path = np.zeros((2, len(logs))), np.ones(n), []
    for step in range(_STEPS):
        rows = sample_rows(n, LEARNING_CURVES, step)
        noise = row_weights.mean() / (row_weights * trust)[rows]
        batch = points if len(rows) == n else points[rows]
        while not (
            found := loss_gradient(logs, design, shares, batch, y[rows], noise)
        ):
            logs[3] += 1  # Too little noise for rounding.
        gradient, misfits = found
        gradient[4:] += logs[4:] * len(rows) / n
        if step >= _FIRST_REWEIGHTING:
            trust[rows] = (_FREEDOM + q) / (_FREEDOM + misfits / trust[rows])
        moments += (1 - _MEMORIES) * ([gradient, gradient**2] - moments)
        mean, square = moments / (1 - _MEMORIES ** (step + 1))
        logs = logs - rates * mean / (np.sqrt(square) + _DAMPING)
        logs[:4] = logs[:4].clip(*BOUNDS.T)
        path.append(logs)
    logs = np.mean(path[-_AVERAGED:], axis=0)
    return _weights(logs, design, shares), np.exp(logs[:4])


def _weights(logs: Floats, design: sparse.csr_array, shares: Floats) -> Floats:
    weights = np.exp(design @ logs[4:])
    return np.asarray(weights / (weights @ shares or 1))


def _broken_lines(places: Floats, n_knots: int) -> Floats:
    offsets = places[:, np.newaxis] * (n_knots - 1) - np.arange(n_knots)
    return np.asarray((1 - np.abs(offsets)).clip(0))
