"""Weighted ridge regression, for all penalties at once.

The intercept is free. A penalty `alpha` is a fraction of the trace of the
features' covariance, so that units do not matter.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg

from .._numerics.arrays import (
    Floats,
    Indices,
    in_batches,
    seeded_subset,
    squared_norms,
)
from ..selection._held_out import HeldOutRule
from ..selection._splits import hidden_sets

# Eigenvalues, and penalties, below this share of the trace are rounding.
_ROUNDING = 1e-13
# Work is cut into batches of this many numbers, which stay in the cache.
_BATCH_VALUES = 2**19
# A triangular matrix is multiplied by this many columns at a time.
_PANEL = 128


def penalized_solve(inner: Floats, right: Floats, penalties: Floats) -> Floats:
    """Solve ``(inner + penalty * I) x = right`` for stacks of systems.

    The shapes are (..., p, p), (..., p, q) and (..., penalties), and that of
    the result is (..., p, penalties, q).
    """
    if penalties.shape[-1] == 1:  # Ten times faster than a decomposition.
        shifted = inner + penalties[..., np.newaxis] * np.eye(inner.shape[-1])
        return np.asarray(np.linalg.solve(shifted, right)[..., np.newaxis, :])
    values, axes = np.linalg.eigh(inner)
    shifted = values.clip(0)[..., np.newaxis] + penalties[..., np.newaxis, :]
    parts = (axes.mT @ right)[..., np.newaxis, :] / shifted[..., np.newaxis]
    solved = axes @ parts.reshape(*parts.shape[:-2], -1)
    return np.asarray(solved.reshape(parts.shape))


def local_weights(
    points: Floats,
    queries: Floats,
    neighbors: Indices,
    weights: Floats,
    alphas: Floats,
) -> Iterator[tuple[slice, Floats]]:
    """Yield batches of queries, and what each neighbour counts in its ridge.

    Args:
        points: The training points, of shape (n, p) and of size about 1.
        queries: Where to predict, of shape (rows, p).
        neighbors: Each query's training rows, of shape (rows, k).
        weights: Their kernel weights, which sum to 1 in each row.
        alphas: The penalties; the result has shape (rows, k, penalties).
    """
    k = neighbors.shape[1]
    p = points.shape[1]
    for rows in in_batches(
        len(queries), _BATCH_VALUES // (k * (p + len(alphas)))
    ):
        w = weights[rows, :, np.newaxis]
        near = neighbors[rows]
        # From a neighbour first, so that equal curves centre to exact zeros.
        anchor = points[near[:, :1]]
        x = points[near] - anchor
        center = w.mT @ x
        roots = np.sqrt(w)
        x -= center
        x *= roots
        offset = (queries[rows, np.newaxis] - anchor - center).mT
        inner, right = (x @ x.mT, x @ offset) if k < p else (x.mT @ x, offset)
        trace = inner.trace(axis1=1, axis2=2)[:, np.newaxis]
        has_slope = trace > _ROUNDING**2  # Or the neighbours are all equal.
        penalties = alphas.clip(_ROUNDING) * np.where(has_slope, trace, 1)
        solved = penalized_solve(inner, right, penalties)[..., 0]
        solved = solved if k < p else x @ solved
        yield rows, w + roots * has_slope[..., np.newaxis] * solved


@dataclass(frozen=True, eq=False)
class Ridge:
    """The spectrum of the centred, weighted features, and y within it.

    Attributes:
        center: The weighted mean of the features.
        values: The eigenvalues of their covariance.
        vectors: Gives some rows of the eigenvectors of their Gram matrix.
        loadings: Maps centred features to the eigenvectors, times `values`.
        is_complete: Whether the eigenvectors span every centred response.
        shares: The weights of the rows, which sum to 1.
        y: The centred responses, times the roots of those weights.
        parts: The products of the eigenvectors with `y`.
    """

    center: Floats
    values: Floats
    vectors: Callable[[Indices], Floats]
    loadings: Floats
    is_complete: bool
    shares: Floats
    y: Floats
    parts: Floats

    @classmethod
    def on_gram(cls, gram: Floats, y: Floats, weights: Floats) -> "Ridge":
        """Decompose a kernel matrix, whose rows then serve as features."""
        shares, roots, y = _weighted(y, weights)
        center = shares @ gram
        outer = roots * roots.T
        inner = gram - center
        inner -= (inner @ shares)[:, np.newaxis]
        inner *= outer
        # This makes the constant the first eigenvector, even among zeros.
        shift = np.linalg.norm(inner) + _ROUNDING
        values, vectors = np.linalg.eigh(inner - shift * outer)
        values = values[1:]
        vectors = vectors[:, 1:]
        if len(values) and values[0] < -1e-6 * values[-1] - _ROUNDING:
            raise ValueError(
                "kernel is not positive definite on these curves, as a ridge "
                "fit needs. Use matern, exponential or scikit-fda's normal."
            )
        varies = values.clip(0).sum() >= _ROUNDING * gram.max()
        values = varies * values.clip(0)
        loadings = varies * roots * vectors
        return cls(
            center,
            values,
            vectors.__getitem__,
            loadings,
            True,
            shares,
            y,
            vectors.T @ y,
        )

    @classmethod
    def on_features(
        cls,
        features: Callable[[Indices], Floats],
        y: Floats,
        weights: Floats,
        whiten: Callable[[Floats], Floats] = np.asarray,
    ) -> "Ridge":
        """Decompose ``whiten(features(rows))``, a batch of rows at a time.

        `whiten` must be linear.
        """
        shares, roots, y = _weighted(y, weights)
        # Any origin near the mean keeps an offset from costing digits.
        first = features(seeded_subset(len(y), 32))
        origin = first[0] + (first - first[0]).mean(axis=0)
        basis = whiten(np.eye(len(origin)))
        inner, cross = np.zeros((2, 1, 1))
        shift = np.zeros(len(basis))
        for rows in _batches(len(y), len(basis)):
            moved = features(rows) - origin
            shift += shares[rows] @ moved
            x = whiten(moved) * roots[rows]
            inner = inner + x.T @ x
            cross = cross + x.T @ y[rows]
        values, axes = np.linalg.eigh(inner - np.outer(*[shift @ basis] * 2))
        is_real = values > _ROUNDING * max(values[-1], _ROUNDING)
        values = values[is_real]
        axes = axes[:, is_real]
        center = origin + shift
        loadings = basis @ axes * np.sqrt(values)

        def vectors(rows: Indices) -> Floats:
            scaled = (features(rows) - center) @ loadings / values
            return np.asarray(scaled * roots[rows])

        parts = (axes / np.sqrt(values)).T @ cross
        return cls(center, values, vectors, loadings, False, shares, y, parts)

    def with_responses(self, y: Floats) -> "Ridge":
        """Return the fit of other responses on the same features."""
        y = _weighted(y, self.shares)[2]
        batches = _batches(len(y), len(self.center))
        parts = sum(self.vectors(rows).T @ y[rows] for rows in batches)
        return replace(self, y=y, parts=np.asarray(parts))

    def slopes(self, alpha: float) -> Floats:
        """Return what the centred features of a point are multiplied by."""
        return self.loadings * self._gains(alpha) @ self.parts

    def weights(self, features: Floats, alpha: float) -> Floats:
        """Return what each response counts in the fit at these features."""
        left = (features - self.center) @ self.loadings * self._gains(alpha)
        batches = _batches(len(self.y), len(self.center))
        slopes = np.hstack([left @ self.vectors(rows).T for rows in batches])
        return self.shares + slopes * np.sqrt(self.shares)

    def residuals(
        self,
        rule: HeldOutRule,
        rows: Indices,
        alphas: Floats,
        *,
        own_trace: bool = False,
        moves: Floats | None = None,
    ) -> Floats:
        """Return the held-out residuals, by row, penalty and column of y.

        Args:
            rule: What each row may not see.
            rows: The rows to predict.
            alphas: The penalties.
            own_trace: Take the trace without the hidden rows too.
            moves: How far from its own features each row is predicted.
        """
        result = np.empty((len(rows), len(alphas), self.y.shape[1]))
        for places, hidden in hidden_sets(rule, rows):
            width = hidden.shape[1] * len(self.center)
            for batch in _batches(len(hidden), width):
                sets = hidden[batch]
                at = places[batch]
                distinct, inverse = np.unique(sets, return_inverse=True)
                u = self.vectors(distinct)[inverse.reshape(sets.shape)]
                kept = self._kept_trace(sets, u) if own_trace else np.ones(1)
                penalties = self._penalties(np.outer(alphas, kept))
                errors = self._set_residuals(sets, u, penalties)
                own = (sets[:, np.newaxis] == rows[at, np.newaxis]).argmax(2)
                found = errors[:, np.arange(len(sets))[:, np.newaxis], own]
                found /= np.sqrt(self.shares[rows[at], np.newaxis])
                if moves is not None:
                    # Hiding a set is replacing its y by their held-out fits.
                    gains = 1 / (self.values + penalties[..., np.newaxis])
                    left = moves[at] @ self.loadings * gains[:, :, np.newaxis]
                    found -= left @ self.parts - left @ u.mT @ errors
                result[at] = np.moveaxis(found, 0, 2)
        return result

    def _kept_trace(self, sets: Indices, u: Floats) -> Floats:
        """Return the share of the trace that is left without each set."""
        roots = np.sqrt(self.shares[sets])[:, np.newaxis]
        shift = (roots @ u)[:, 0] ** 2 / (1 - squared_norms(roots)).clip(
            _ROUNDING
        )
        lost = ((u**2).sum(axis=1) + shift) @ self.values
        return np.asarray(1 - lost / (self.values.sum() or 1))

    def _set_residuals(
        self, sets: Indices, u: Floats, penalties: Floats
    ) -> Floats:
        """Return the weighted residuals of hidden sets, by penalty.

        With R the matrix that turns y into residuals, those of a set I are
        the solution of R[I, I] e = (R y)[I]. The penalties have one column,
        or one for each set.
        """
        size, rank = u.shape[1:]
        # An eigendecomposition takes about 12 m^3 operations.
        refit = 12 * min(rank, len(self.y) - size) ** 3
        if (
            size > 1
            and len(penalties) * size**2 * (2 * rank + size) > refit > 0
        ):
            return self._refit_residuals(sets, u, penalties)
        roots = np.sqrt(self.shares[sets, np.newaxis])
        rest = 1 - self.is_complete
        outside = rest * (np.eye(size) - roots * roots.mT)
        y = rest * self.y[sets]
        penalties = penalties[..., np.newaxis, np.newaxis]
        if size == penalties.shape[1] == 1:  # Two products serve all rows.
            factors = penalties[:, 0] / (self.values + penalties[:, 0]) - rest
            fits = u[:, 0] @ (factors.mT * self.parts) + y[:, 0]
            slack = (factors[:, 0] @ u[:, 0].T ** 2)[
                ..., np.newaxis
            ] + outside[:, 0]
            return np.asarray(fits / slack.clip(_ROUNDING**2))[
                :, :, np.newaxis
            ]
        residuals = []
        for penalty in penalties:
            scaled = u * (penalty / (self.values + penalty) - rest)
            fits = (scaled.reshape(sets.size, rank) @ self.parts).reshape(
                y.shape
            ) + y
            slack = scaled @ u.mT + outside
            residuals.append(
                fits / slack.clip(_ROUNDING**2)
                if size == 1
                else np.linalg.solve(slack, fits)
            )
        return np.array(residuals)

    def _refit_residuals(
        self, sets: Indices, u: Floats, penalties: Floats
    ) -> Floats:
        """Do the same for large sets, by a fit without each."""
        lengths = np.sqrt(self.values)
        roots = np.sqrt(self.shares[sets, np.newaxis])
        x = u * lengths
        y = self.y[sets]
        left = 1 - roots.mT @ roots
        # All rows together have means of 0, so the others' follow from these.
        x_mean = -roots.mT @ x / left
        y_mean = -roots.mT @ y / left
        every = np.arange(len(self.y))
        if len(every) - sets.shape[1] < len(lengths):  # Fewer rows than axes.
            rest = np.array([np.delete(every, hidden) for hidden in sets])
            scale = np.sqrt(self.shares[rest, np.newaxis])
            known = self.vectors(every)[rest] * lengths - scale * x_mean
            dual = penalized_solve(
                known @ known.mT, self.y[rest] - scale * y_mean, penalties.T
            )
            slopes = np.moveaxis(known.mT @ np.moveaxis(dual, 2, 0), 0, 2)
        else:
            inner = np.diag(self.values) - x.mT @ x - left * x_mean.mT @ x_mean
            cross = lengths[:, np.newaxis] * self.parts - x.mT @ y
            cross -= left * x_mean.mT @ y_mean
            slopes = penalized_solve(inner, cross, penalties.T)
        fits = (x - roots * x_mean) @ np.moveaxis(slopes, 2, 0)
        return np.asarray(y - roots * y_mean - fits)

    def _penalties(self, alphas: Floats) -> Floats:
        return np.asarray(alphas.clip(_ROUNDING) * (self.values.sum() or 1))

    def _gains(self, alpha: float) -> Floats:
        return 1 / (self.values + self._penalties(np.array([alpha])))


@dataclass(frozen=True, eq=False)
class Whitening:
    """Maps kernel values at landmarks to Nyström's features.

    As a matrix W it has W' gram W = I, by a pivoted Cholesky factor.

    Attributes:
        pivots: The landmarks that the others do not span.
        inverse: The inverse of their factor, an upper triangular matrix.
        centers: Whether each column of W is made to sum to 0.
    """

    pivots: Indices
    inverse: Floats
    centers: bool

    @classmethod
    def of(cls, gram: Floats, *, centers: bool = False) -> "Whitening":
        """Factorise the kernel matrix of the landmarks."""
        if centers:
            gram = gram - gram.mean(axis=0)
            gram -= gram.mean(axis=1, keepdims=True)
        factor, pivots, rank, _ = linalg.lapack.dpstrf(
            gram, tol=_ROUNDING * gram.trace()
        )
        inverse = linalg.lapack.dtrtri(np.triu(factor[:rank, :rank]))[0]
        return cls(pivots[:rank] - 1, inverse, centers)

    def __call__(self, kernel: Floats) -> Floats:
        """Return ``kernel @ W``, without the work on the zeros of W."""
        x = kernel.take(self.pivots, axis=1)
        if self.centers:
            x -= kernel.mean(axis=1, keepdims=True)
        # From the last panel, as none needs the columns to its right.
        for panel in in_batches(len(self.pivots), _PANEL)[::-1]:
            x[:, panel] = (
                x[:, : panel.stop] @ self.inverse[: panel.stop, panel]
            )
        return x


def _weighted(y: Floats, weights: Floats) -> tuple[Floats, Floats, Floats]:
    shares = weights / weights.sum()
    y = y - y[0]
    roots = np.sqrt(shares)[:, np.newaxis]
    return shares, roots, roots * (y - shares @ y)


def _batches(n_rows: int, width: int) -> list[Indices]:
    rows = np.arange(n_rows)
    return [rows[b] for b in in_batches(n_rows, 2 * _BATCH_VALUES // width)]
