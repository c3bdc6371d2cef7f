"""Weighted ridge regression, for all penalties at once.

The intercept is not penalised. A penalty `alpha` is a fraction of the trace of
the features' covariance, so that units do not matter.

`Ridge` is one regression on all rows. A single eigendecomposition gives its
slopes and its held-out residuals under every penalty. A held-out rule says
which rows are hidden when a row is predicted; they are its hidden set.
`local_weights` fits a separate regression around each query, and `Whitening`
builds the features of Nyström's approximation of a kernel.

In shapes, n counts the training rows, p the features, q the columns of y, and
rank the eigenvectors that are kept. See "Kernel ridge" and "Local linear
regression" in docs/methods.md.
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
# A negative eigenvalue beyond this share of the largest is not rounding: the
# kernel is not positive definite.
_NEGATIVE_TOLERANCE = 1e-6
# The mean of this many rows is near enough to serve as an origin.
_ORIGIN_ROWS = 32
# An eigendecomposition of size m takes about this many times m^3 operations.
_EIGH_COST = 12


def penalized_solve(inner: Floats, right: Floats, penalties: Floats) -> Floats:
    """Solve ``(inner + penalty * I) x = right`` for stacks of systems.

    The shapes are (..., p, p), (..., p, q) and (..., penalties), and that of
    the result is (..., p, penalties, q).
    """
    if penalties.shape[-1] == 1:  # Ten times faster than a decomposition.
        shifted = inner + penalties[..., np.newaxis] * np.eye(inner.shape[-1])
        solution = np.asarray(np.linalg.solve(shifted, right))
        return solution[..., np.newaxis, :]
    values, axes = np.linalg.eigh(inner)
    shifted = values.clip(0)[..., np.newaxis] + penalties[..., np.newaxis, :]
    parts = (axes.mT @ right)[..., np.newaxis, :] / shifted[..., np.newaxis]
    solved: Floats = axes @ parts.reshape(*parts.shape[:-2], -1)
    return solved.reshape(parts.shape)


def local_weights(
    points: Floats,
    queries: Floats,
    neighbors: Indices,
    weights: Floats,
    alphas: Floats,
) -> Iterator[tuple[slice, Floats]]:
    """Yield batches of queries, and their neighbours' weights in a local fit.

    Each query gets its own weighted ridge regression on its k neighbours. The
    prediction is a weighted sum of their responses, with these weights.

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
        # Step 1: centre and weight the neighbours. One of them is subtracted
        # first, so that equal curves centre to exact zeros.
        anchor = points[near[:, :1]]
        x = points[near] - anchor
        center = w.mT @ x
        roots = np.sqrt(w)
        x -= center
        x *= roots
        offset = (queries[rows, np.newaxis] - anchor - center).mT

        # Step 2: solve the smaller system, the dual (k by k) or the primal.
        if k < p:
            inner = x @ x.mT
            right = x @ offset
        else:
            inner = x.mT @ x
            right = offset
        trace = inner.trace(axis1=1, axis2=2)[:, np.newaxis]
        has_slope = trace > _ROUNDING**2  # Or the neighbours are all equal.
        penalties = alphas.clip(_ROUNDING) * np.where(has_slope, trace, 1)
        solved = penalized_solve(inner, right, penalties)[..., 0]
        solved = solved if k < p else x @ solved

        # Step 3: add the part of the slopes to the weights of the local mean.
        yield rows, w + roots * has_slope[..., np.newaxis] * solved


@dataclass(frozen=True, eq=False)
class Ridge:
    """A ridge regression, decomposed so that any penalty is cheap.

    With X the centred features, each row times the root of its weight, this
    holds the eigendecomposition ``X X' = U diag(values) U'``.

    Attributes:
        center: The weighted mean of the features, of shape (p,).
        values: The eigenvalues, of shape (rank,).
        vectors: Gives some rows of U, of shape (rows, rank).
        loadings: Of shape (p, rank), with ``X @ loadings = U * values``.
        is_complete: Whether the columns of U span every centred response.
        shares: The weights of the rows, which sum to 1.
        y: The centred responses times the roots of `shares`, of shape (n, q).
        parts: The product ``U' y``, of shape (rank, q).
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
        """Decompose a kernel matrix, whose rows then serve as features.

        The shapes are (n, n) for `gram`, (n, q) for `y` and (n,) for
        `weights`.
        """
        shares, roots, y = _weighted_responses(y, weights)
        # Centre the rows and the columns, and weight both.
        center = shares @ gram
        outer = roots * roots.T
        inner = gram - center
        inner -= (inner @ shares)[:, np.newaxis]
        inner *= outer
        # The direction of the intercept has the eigenvalue 0, as others may.
        # Shifting it below all others makes it the first, to be dropped.
        shift = np.linalg.norm(inner) + _ROUNDING
        values, vectors = np.linalg.eigh(inner - shift * outer)
        values = values[1:]
        vectors = vectors[:, 1:]
        if (
            len(values)
            and values[0] < -_NEGATIVE_TOLERANCE * values[-1] - _ROUNDING
        ):
            raise ValueError(
                "kernel is not positive definite on these curves, as a ridge "
                "fit needs. Use matern, exponential or scikit-fda's normal."
            )
        # If the curves differ only by rounding, the fit is the mean alone.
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

        Args:
            features: Gives the features of some rows, of shape (rows, p).
            y: The responses, of shape (n, q).
            weights: The weights of the rows, of shape (n,).
            whiten: A linear map of the features, after which the slopes are
                penalised. By default it is the identity.
        """
        shares, roots, y = _weighted_responses(y, weights)
        # Step 1: sum the products of the features, about an origin near their
        # mean, as a large offset would add rounding error.
        first = features(seeded_subset(len(y), _ORIGIN_ROWS))
        origin = first[0] + (first - first[0]).mean(axis=0)
        basis = whiten(np.eye(len(origin)))
        inner = np.zeros((1, 1))  # Both broadcast to the shape of their terms.
        cross = np.zeros((1, 1))
        shift = np.zeros(len(basis))
        for rows in _batches(len(y), len(basis)):
            moved = features(rows) - origin
            shift += shares[rows] @ moved
            x = whiten(moved) * roots[rows]
            inner = inner + x.T @ x
            cross = cross + x.T @ y[rows]

        # Step 2: decompose the covariance about the true mean, and drop the
        # directions that are only rounding.
        mean = shift @ basis
        values, axes = np.linalg.eigh(inner - np.outer(mean, mean))
        is_real = values > _ROUNDING * max(values[-1], _ROUNDING)
        values = values[is_real]
        axes = axes[:, is_real]
        center = origin + shift
        loadings = basis @ axes * np.sqrt(values)

        def vectors(rows: Indices) -> Floats:
            scaled: Floats = (features(rows) - center) @ loadings / values
            return scaled * roots[rows]

        parts = (axes / np.sqrt(values)).T @ cross
        return cls(center, values, vectors, loadings, False, shares, y, parts)

    def with_responses(self, y: Floats) -> "Ridge":
        """Return the fit of other responses on the same features."""
        y = _weighted_responses(y, self.shares)[2]
        batches = _batches(len(y), len(self.center))
        parts = sum(self.vectors(rows).T @ y[rows] for rows in batches)
        return replace(self, y=y, parts=np.asarray(parts))

    def slopes(self, alpha: float) -> Floats:
        """Return the coefficients of the centred features, of shape (p, q)."""
        return self.loadings * self._inverse_eigenvalues(alpha) @ self.parts

    def weights(self, features: Floats, alpha: float) -> Floats:
        """Return the weight of each response in the fits at some features.

        The features have the shape (rows, p), and the result (rows, n).
        """
        left = (
            (features - self.center)
            @ self.loadings
            * self._inverse_eigenvalues(alpha)
        )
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
        """Return the held-out residuals, of shape (rows, penalties, q).

        Args:
            rule: Says which rows are hidden from each row.
            rows: The rows to predict.
            alphas: The penalties.
            own_trace: Whether a penalty is a fraction of the trace without the
                hidden rows, as in a true refit, and not of the whole trace.
            moves: If given, each row is predicted at its own features plus
                these, of shape (rows, p).
        """
        result = np.empty((len(rows), len(alphas), self.y.shape[1]))
        # Each line of `hidden` is a set of rows, and the same line of `places`
        # says which of `rows` are predicted without that set.
        for places, hidden in hidden_sets(rule, rows):
            width = hidden.shape[1] * len(self.center)
            for batch in _batches(len(hidden), width):
                sets = hidden[batch]
                at = places[batch]
                # Step 1: the residuals of all the rows of each hidden set.
                distinct, inverse = np.unique(sets, return_inverse=True)
                u = self.vectors(distinct)[inverse.reshape(sets.shape)]
                kept = self._kept_trace(sets, u) if own_trace else np.ones(1)
                penalties = self._penalties(np.outer(alphas, kept))
                errors = self._set_residuals(sets, u, penalties)

                # Step 2: pick out the wanted rows, and undo their weighting.
                own = (sets[:, np.newaxis] == rows[at, np.newaxis]).argmax(2)
                found = errors[:, np.arange(len(sets))[:, np.newaxis], own]
                found /= np.sqrt(self.shares[rows[at], np.newaxis])
                if moves is not None:
                    # Step 3: follow the held-out slopes along the moves. They
                    # are those of a fit on all rows, in which the responses of
                    # the set are replaced by their held-out predictions.
                    gains = 1 / (self.values + penalties[..., np.newaxis])
                    left = moves[at] @ self.loadings * gains[:, :, np.newaxis]
                    found -= left @ self.parts - left @ u.mT @ errors
                result[at] = np.moveaxis(found, 0, 2)
        return result

    def _kept_trace(self, sets: Indices, u: Floats) -> Floats:
        """Return the share of the trace that is left without each set.

        `sets` has the shape (sets, size), and their rows `u` of the
        eigenvectors (sets, size, rank).
        """
        roots = np.sqrt(self.shares[sets])[:, np.newaxis]
        kept_weight = (1 - squared_norms(roots)).clip(_ROUNDING)
        # A set takes away its own squares, and also shifts the mean.
        shift = (roots @ u)[:, 0] ** 2 / kept_weight
        lost = ((u**2).sum(axis=1) + shift) @ self.values
        kept: Floats = 1 - lost / (self.values.sum() or 1)
        return kept

    def _set_residuals(
        self, sets: Indices, u: Floats, penalties: Floats
    ) -> Floats:
        """Return the weighted residuals of sets of rows, each held out whole.

        Let R be the identity less the hat matrix. The held-out residuals e of
        a set I solve ``R[I, I] e = (R y)[I]``, which extends the leave-one-out
        formula to blocks.

        Args:
            sets: The rows of each set, of shape (sets, size).
            u: Their rows of the eigenvectors, of shape (sets, size, rank).
            penalties: In the units of `values`, of shape (penalties, sets) or
                (penalties, 1).

        Returns:
            An array of shape (penalties, sets, size, q).
        """
        size, rank = u.shape[1:]
        refit_cost = _EIGH_COST * min(rank, len(self.y) - size) ** 3
        formula_cost = len(penalties) * size**2 * (2 * rank + size)
        if size > 1 and formula_cost > refit_cost > 0:
            return self._refit_residuals(sets, u, penalties)

        # R is U diag(penalty / (values + penalty)) U', plus the projection on
        # what neither U nor the intercept spans. `rest` is 0 if that is
        # nothing, and 1 otherwise.
        roots = np.sqrt(self.shares[sets, np.newaxis])
        rest = 1 - self.is_complete
        outside = rest * (np.eye(size) - roots * roots.mT)
        y = rest * self.y[sets]
        penalties = penalties[..., np.newaxis, np.newaxis]
        if size == penalties.shape[1] == 1:  # Two products serve all rows.
            factors = penalties[:, 0] / (self.values + penalties[:, 0]) - rest
            r_times_y = u[:, 0] @ (factors.mT * self.parts) + y[:, 0]
            inside = factors[:, 0] @ u[:, 0].T ** 2
            r_diagonal = inside[..., np.newaxis] + outside[:, 0]
            held_out: Floats = r_times_y / r_diagonal.clip(_ROUNDING**2)
            return held_out[:, :, np.newaxis]
        residuals = []
        for penalty in penalties:
            scaled = u * (penalty / (self.values + penalty) - rest)
            inside = scaled.reshape(sets.size, rank) @ self.parts
            r_times_y = inside.reshape(y.shape) + y
            r_block = scaled @ u.mT + outside
            residuals.append(
                r_times_y / r_block.clip(_ROUNDING**2)
                if size == 1
                else np.linalg.solve(r_block, r_times_y)
            )
        return np.array(residuals)

    def _refit_residuals(
        self, sets: Indices, u: Floats, penalties: Floats
    ) -> Floats:
        """Return the weighted residuals of sets, by a new fit without each.

        For large sets this is cheaper than the formula of `_set_residuals`,
        whose arguments and result it shares. The features of the new fits are
        the principal scores.
        """
        lengths = np.sqrt(self.values)
        roots = np.sqrt(self.shares[sets, np.newaxis])
        x = u * lengths
        y = self.y[sets]
        kept_weight = 1 - roots.mT @ roots
        # The means over all rows are 0, so those of the kept rows follow from
        # the sums over the hidden ones.
        x_mean = -roots.mT @ x / kept_weight
        y_mean = -roots.mT @ y / kept_weight
        every = np.arange(len(self.y))
        if len(every) - sets.shape[1] < len(lengths):
            # Fewer rows are kept than there are features: solve the dual.
            rest = np.array([np.delete(every, hidden) for hidden in sets])
            scale = np.sqrt(self.shares[rest, np.newaxis])
            known = self.vectors(every)[rest] * lengths - scale * x_mean
            dual = penalized_solve(
                known @ known.mT, self.y[rest] - scale * y_mean, penalties.T
            )
            slopes = np.moveaxis(known.mT @ np.moveaxis(dual, 2, 0), 0, 2)
        else:
            # Take the hidden rows out of the normal equations of all rows.
            inner = np.diag(self.values) - x.mT @ x
            inner = inner - kept_weight * x_mean.mT @ x_mean
            cross = lengths[:, np.newaxis] * self.parts - x.mT @ y
            cross -= kept_weight * x_mean.mT @ y_mean
            slopes = penalized_solve(inner, cross, penalties.T)
        fits = (x - roots * x_mean) @ np.moveaxis(slopes, 2, 0)
        residuals: Floats = y - roots * y_mean - fits
        return residuals

    def _penalties(self, alphas: Floats) -> Floats:
        """Turn fractions of the trace into the units of the eigenvalues."""
        penalties: Floats = alphas.clip(_ROUNDING) * (self.values.sum() or 1)
        return penalties

    def _inverse_eigenvalues(self, alpha: float) -> Floats:
        """Return 1 / (eigenvalue + penalty), of shape (rank,)."""
        return 1 / (self.values + self._penalties(np.array([alpha])))


@dataclass(frozen=True, eq=False)
class Whitening:
    """Maps kernel values at landmarks to Nyström's features.

    The landmarks are the training rows at which the kernel is evaluated. The
    map is a matrix W with W' gram W = I, for their kernel matrix gram. It
    comes from a pivoted Cholesky factor.

    Attributes:
        pivots: A largest set of landmarks that are linearly independent.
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
        # In place, from the last columns to the first: each panel of the
        # product needs only its own columns and those to its left.
        for panel in in_batches(len(self.pivots), _PANEL)[::-1]:
            x[:, panel] = (
                x[:, : panel.stop] @ self.inverse[: panel.stop, panel]
            )
        return x


def _weighted_responses(
    y: Floats, weights: Floats
) -> tuple[Floats, Floats, Floats]:
    """Centre the responses, and scale each row by the root of its weight.

    Returns:
        The weights scaled to sum to 1, of shape (n,); their square roots, of
        shape (n, 1); and the centred, scaled responses, of shape (n, q).
    """
    shares = weights / weights.sum()
    y = y - y[0]
    roots = np.sqrt(shares)[:, np.newaxis]
    return shares, roots, roots * (y - shares @ y)


def _batches(n_rows: int, width: int) -> list[Indices]:
    """Cut the rows into batches, for work on `width` numbers in each row."""
    rows = np.arange(n_rows)
    return [rows[b] for b in in_batches(n_rows, 2 * _BATCH_VALUES // width)]
