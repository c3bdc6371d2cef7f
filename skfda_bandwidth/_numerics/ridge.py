"""Weighted ridge regressions around many curves, for all penalties at once."""

import numpy as np

from .arrays import TIE, Floats, Indices, in_batches

# Neighbourhoods are gathered in batches that stay in the cache.
_BATCH_VALUES = 2**18
# Neighbours this alike differ by rounding, and give no slope.
NO_VARIANCE = 1e-25


def local_ridge(
    scores: Floats,
    y: Floats,
    queries: Floats,
    neighbors: Indices,
    weights: Floats,
    alphas: Floats,
) -> Floats:
    """Return predictions, by query, penalty and response column.

    Args:
        scores: The training points, of shape (n, p) and of size about 1.
        y: Their responses, of shape (n, q).
        queries: Where to predict, of shape (rows, p).
        neighbors: Each query's training rows, of shape (rows, k).
        weights: Their weights, which sum to 1 in each row.
        alphas: The penalties, as fractions of the local covariance's trace.
    """
    result = np.empty((len(queries), len(alphas), y.shape[1]))
    width = neighbors.shape[1] * (scores.shape[1] + y.shape[1])
    for rows in in_batches(len(queries), _BATCH_VALUES // width):
        w, near = weights[rows, np.newaxis], neighbors[rows]
        # From a neighbour first, so that equal curves centre to exact zeros.
        anchor = scores[near[:, :1]]
        x, targets = scores[near] - anchor, y[near]
        center, level = w @ x, w @ targets
        roots = np.sqrt(w).mT
        x -= center
        x *= roots
        targets = (targets - level) * roots
        offsets = queries[rows, np.newaxis] - anchor - center
        if x.shape[1] < x.shape[2]:  # Fewer neighbours than dimensions.
            inner, offsets = x @ x.mT, offsets @ x.mT
        else:
            inner, targets = x.mT @ x, x.mT @ targets
        result[rows] = level + _shrunk_products(
            offsets, inner, targets, alphas
        )
    return result


def _shrunk_products(
    left: Floats, inner: Floats, right: Floats, alphas: Floats
) -> Floats:
    """Return ``left @ inv(inner + alpha * trace * I) @ right``, by alpha."""
    trace = inner.trace(axis1=1, axis2=2)[:, np.newaxis, np.newaxis]
    has_slope = trace > NO_VARIANCE
    if len(alphas) == 1 and alphas[0] > TIE:  # Ten times faster.
        penalties = np.where(has_slope, alphas * trace, 1)
        inner = inner + penalties * np.eye(inner.shape[1])
        return np.asarray(
            has_slope * np.linalg.solve(inner, left.mT).mT @ right
        )
    variances, axes = np.linalg.eigh(inner)
    shrunk = variances.clip(0)[:, np.newaxis] + alphas[:, np.newaxis] * trace
    shrunk = np.where(has_slope, shrunk, np.inf)
    return np.asarray((left @ axes / shrunk) @ (axes.mT @ right))


def ridge_weights(
    scores: Floats, queries: Floats, weights: Floats, alpha: float
) -> Floats:
    """Return what each response counts in `local_ridge`'s fits."""
    result = weights.copy()
    for query, w, row in zip(queries, weights, result, strict=True):
        near = np.flatnonzero(w)
        center = w[near] @ scores[near]
        x = scores[near] - center
        covariance = x.T * w[near] @ x
        if (trace := covariance.trace()) > NO_VARIANCE:
            covariance += alpha * trace * np.eye(len(query))
            row[near] *= 1 + x @ np.linalg.solve(covariance, query - center)
    return result


def solve_many(matrices: Floats, targets: Floats) -> Floats:
    """Solve a stack of systems; those of size 1 by a plain division."""
    if matrices.shape[-1] == 1:
        return targets / matrices
    return np.asarray(np.linalg.solve(matrices, targets))
