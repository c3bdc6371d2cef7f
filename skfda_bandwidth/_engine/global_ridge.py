"""A ridge regression on all curves, and its held-out fits in closed form."""

import numpy as np

from .._numerics.euclidean import squared_norms
from .._numerics.ridge import local_ridge
from .._typing import Floats, Indices
from .held_out import HeldOutRule

# With less slack than this, the shortcut loses its digits.
_LEAST_SLACK = 1e-7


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

    def held_out(
        self, rule: HeldOutRule, rows: Indices, alphas: Floats
    ) -> Floats:
        """Return what `local_ridge` gives on the visible rows, much faster."""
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
            others = rule.visible_to(rows[i])[np.newaxis]
            result[i] = local_ridge(
                self._scores,
                self._y,
                self._scores[rows[[i]]],
                others,
                np.full(others.shape, 1 / (n - 1)),
                alphas,
            )[0]
        return np.asarray(result)
