"""Weighted ridge regressions around many curves, for all penalties at once."""

import numpy as np

from .._core.euclidean import squared_norms
from .._core.typing import Floats, Indices

# Neighbourhoods are gathered in batches that stay in the cache.
_BATCH_VALUES = 2**18
# With less slack than this, the leave-one-out shortcut loses its digits.
_LEAST_SLACK = 1e-7
# Neighbours this alike differ by rounding, and give no slope.
_NO_VARIANCE = 1e-25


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
    step = max(1, _BATCH_VALUES // width)
    for start in range(0, len(queries), step):
        rows = slice(start, start + step)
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
            variances, axes = np.linalg.eigh(x @ x.mT)
            offsets = offsets @ x.mT
        else:
            variances, axes = np.linalg.eigh(x.mT @ x)
            targets = x.mT @ targets
        variances = variances.clip(0)[:, np.newaxis]
        trace = variances.sum(axis=2, keepdims=True)
        shrunk = variances + alphas[:, np.newaxis] * trace
        shrunk = np.where(trace > _NO_VARIANCE, shrunk, np.inf)
        result[rows] = level + (offsets @ axes / shrunk) @ (axes.mT @ targets)
    return result


class GlobalRidge:
    """The ridge regression with equal weights, on principal scores."""

    def __init__(self, scores: Floats, y: Floats) -> None:
        self._scores, self._y = scores, y
        self._center, self._level = scores.mean(axis=0), y.mean(axis=0)
        x = scores - self._center
        variances, self._axes = np.linalg.eigh(x.T @ x)
        self._variances = variances.clip(0)
        self._cross = self._axes.T @ (x.T @ (y - self._level))

    def predict(self, queries: Floats, alpha: float) -> Floats:
        """Return the predictions at new points."""
        shrunk = self._variances + alpha * self._variances.sum()
        x = (queries - self._center) @ self._axes
        slopes = self._cross / np.where(shrunk > 0, shrunk, np.inf)[:, None]
        return np.asarray(self._level + x @ slopes)

    def leave_one_out(self, rows: Indices, alphas: Floats) -> Floats:
        """Return what `local_ridge` gives on all other rows, much faster."""
        n = len(self._y)
        x = (self._scores[rows] - self._center) @ self._axes
        y = self._y[rows, np.newaxis]
        total = self._variances.sum()
        traces = total - squared_norms(x)[:, np.newaxis] * n / (n - 1)
        fitted = np.empty((len(rows), len(alphas), y.shape[2]))
        slack = np.empty((len(rows), len(alphas), 1))
        for i, alpha in enumerate(alphas):
            shrunk = self._variances + alpha * traces
            solved = x / np.where(shrunk > 0, shrunk, np.inf)
            fitted[:, i] = self._level + solved @ self._cross
            slack[:, i, 0] = 1 - 1 / n - (solved * x).sum(axis=1)
        result = y - (y - fitted) / np.maximum(slack, _LEAST_SLACK)

        unsafe = slack.min(axis=(1, 2)) < _LEAST_SLACK
        unsafe |= traces[:, 0] < _LEAST_SLACK * total
        for i in np.flatnonzero(unsafe).tolist():
            others = np.delete(np.arange(n), rows[i])[np.newaxis]
            result[i] = local_ridge(
                self._scores,
                self._y,
                self._scores[rows[[i]]],
                others,
                np.full(others.shape, 1 / (n - 1)),
                alphas,
            )[0]
        return np.asarray(result)
