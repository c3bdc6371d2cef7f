"""A ridge regression on all curves, and its held-out fits in closed form."""

import numpy as np

from .._numerics.arrays import Floats, Indices, in_batches, squared_norms
from .._numerics.ridge import NO_VARIANCE, solve_many
from ..selection._held_out import HeldOutRule
from ..selection._splits import hidden_sets

# With less slack than this, the shortcut loses its digits.
_LEAST_SLACK = 1e-7
# The operations that could be done in the time that any refit takes.
_REFIT_COST = 10**5
# Sets and penalties come in batches that stay in the cache.
_BATCH_VALUES = 2**18


class GlobalRidge:
    """A weighted ridge regression on principal scores.

    Its penalty is a fraction of the trace of the scores' covariance.
    """

    def __init__(self, scores: Floats, y: Floats, weights: Floats) -> None:
        self._scores, self._y = scores, y
        self._weights = w = weights / weights.sum()
        self._center, self._level = scores[0] + w @ (scores - scores[0]), w @ y
        x = (scores - self._center) * np.sqrt(w)[:, np.newaxis]
        variances, self._axes = np.linalg.eigh(x.T @ x)
        self._variances = variances.clip(0)
        self._cross = self._axes.T @ ((x.T * np.sqrt(w)) @ (y - self._level))

    def predict(self, queries: Floats, alphas: Floats) -> Floats:
        """Return the predictions at new points, by point and penalty."""
        inverses = self._inverses(alphas * self._variances.sum())
        fits = self._turned(queries) @ (
            inverses[..., np.newaxis] * self._cross
        )
        return np.asarray(self._level + fits.transpose(1, 0, 2))

    def held_out(
        self, rule: HeldOutRule, rows: Indices, queries: Floats, alphas: Floats
    ) -> Floats:
        """Predict at each query without the rows hidden from its row."""
        result = np.full((len(rows), len(alphas), self._y.shape[1]), np.nan)
        n, p = self._scores.shape
        for places, hidden in hidden_sets(rule, rows):
            s = hidden.shape[1]
            if (
                len(alphas) * s**2 * (p + s)
                < p**2 * (n + 100 * p) + _REFIT_COST
            ):
                size = max(_BATCH_VALUES // (s * (p + s)), 1)
                for batch in in_batches(len(places), size):
                    at = places[batch]
                    result[at] = self._without(
                        hidden[batch], queries[at], alphas
                    )
            # Where a refit is faster, or safer.
            for i in np.flatnonzero(np.isnan(result[places[:, 0], 0, 0])):
                seen = np.delete(np.arange(n), hidden[i])
                refit = GlobalRidge(
                    self._scores[seen], self._y[seen], self._weights[seen]
                )
                result[places[i]] = refit.predict(queries[places[i]], alphas)
        return result

    def _without(
        self, hidden: Indices, queries: Floats, alphas: Floats
    ) -> Floats:
        """Take sets of rows out of the fit, by Woodbury's identity.

        Returns:
            The fits by set, query and penalty; NaN where they are unsafe.
        """
        x, z = self._turned(self._scores[hidden]), self._turned(queries)
        w, total = self._weights[hidden], self._variances.sum()
        shift = (w[:, np.newaxis] @ x)[:, 0]
        left = np.maximum(1 - w.sum(axis=1), _LEAST_SLACK)
        traces = (
            total - (w * squared_norms(x)).sum(1) - squared_norms(shift) / left
        )
        roots = np.sqrt(w)[..., np.newaxis]
        fits = np.empty((*z.shape[:2], len(alphas), self._y.shape[1]))
        is_safe = traces > _LEAST_SLACK * total
        identity = np.eye(hidden.shape[1])
        size = max(_BATCH_VALUES // x.size, 1)
        for batch in in_batches(len(alphas), size):
            inverses = self._inverses(np.outer(alphas[batch], traces))
            own, new = (v * inverses[:, :, np.newaxis] for v in (x, z))
            errors = self._y[hidden] - self._level - own @ self._cross
            slack = identity - roots * (1 + own @ x.mT) * roots.mT
            is_safe &= (
                slack.diagonal(0, -2, -1).min(axis=(0, 2)) > _LEAST_SLACK
            )
            slack[:, ~is_safe] = identity
            pulls = roots * solve_many(slack, roots * errors)
            fit = self._level + new @ self._cross - (1 + new @ x.mT) @ pulls
            fits[:, :, batch] = np.moveaxis(fit, 0, 2)
        fits[~is_safe] = np.nan
        return fits

    def _turned(self, points: Floats) -> Floats:
        flat = (points - self._center).reshape(-1, len(self._axes))
        return np.asarray((flat @ self._axes).reshape(points.shape))

    def _inverses(self, penalties: Floats) -> Floats:
        shrunk = self._variances + penalties[..., np.newaxis]
        is_flat = (shrunk <= 0) | (self._variances.sum() <= NO_VARIANCE)
        return 1 / np.where(is_flat, np.inf, shrunk)
