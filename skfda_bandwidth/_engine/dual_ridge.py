"""Ridge regression on a kernel matrix, for all penalties at once.

The intercept is free, and a penalty is a fraction of the centred trace.
"""

import abc
from collections.abc import Callable

import numpy as np
from scipy import linalg

from .._numerics.arrays import Floats, Indices, in_batches
from .._numerics.ridge import solve_many
from ..selection._held_out import HeldOutRule
from ..selection._splits import hidden_sets

# Eigenvalues below this share of the largest are rounding.
_NEGLIGIBLE = 1e-13
_NOT_DEFINITE = 1e-6
_BATCH_VALUES = 2**20
# The operations of an eigendecomposition, over the cube of its size.
_EIGH_COST = 12


class DualRidge(abc.ABC):
    """The spectrum of a centred, weighted kernel matrix, and y within it.

    Attributes:
        mean_row: The weighted mean of the kernel's rows.
    """

    mean_row: Floats
    _values: Floats
    # From the eigenvectors to what a centred kernel row is multiplied by.
    _back: Floats
    # The products of the eigenvectors with the weighted responses.
    _parts: Floats
    # 1 if some directions are not fitted at all, and 0 otherwise.
    _rest: float

    def __init__(self, y: Floats, weights: Floats) -> None:
        self._shares = weights / weights.sum()
        self._roots = np.sqrt(self._shares)[:, np.newaxis]
        self._target = self._roots * (y - self._shares @ y)

    @abc.abstractmethod
    def _vectors(self, rows: Indices) -> Floats:
        """Return these rows of the eigenvectors."""

    def coefficients(self, alpha: float) -> Floats:
        """Return what the centred kernel row of a curve is multiplied by."""
        return np.asarray(self._back * self._gains(alpha) @ self._parts)

    def influences(self, gram: Floats, alpha: float) -> Floats:
        """Return the weight of each response, given kernel rows."""
        left = (gram - self.mean_row) @ self._back * self._gains(alpha)
        n = len(self._shares)
        pulls = [
            left @ self._vectors(np.arange(rows.start, rows.stop)).T
            for rows in self._batches(n, 1)
        ]
        return np.asarray(self._shares + np.hstack(pulls) * self._roots.T)

    def held_out(
        self, rule: HeldOutRule, rows: Indices, alphas: Floats
    ) -> Floats:
        """Return the held-out residuals, by row, penalty and column."""
        penalties = alphas[:, np.newaxis] * (self._values.sum() or 1)
        result = np.empty((len(rows), len(alphas), self._target.shape[1]))
        for places, hidden in hidden_sets(rule, rows):
            for batch in self._batches(*hidden.shape):
                sets, at = hidden[batch], places[batch]
                found = self._without(sets, penalties) / self._roots[sets]
                own = [
                    np.searchsorted(members, rows[wanted])
                    for members, wanted in zip(sets, at, strict=True)
                ]
                result[at] = np.moveaxis(
                    found[:, np.arange(len(sets))[:, None], own], 0, 2
                )
        return result

    def _without(self, sets: Indices, penalties: Floats) -> Floats:
        """Return the weighted residuals of held-out sets, by penalty.

        With R the matrix that turns y into residuals, those of a set I are
        the solution of R[I, I] e = (R y)[I].
        """
        (_, size), roots, rank = (
            sets.shape,
            self._roots[sets],
            len(self._values),
        )
        if (
            len(penalties) * size**2 * (2 * rank + size)
            > _EIGH_COST * rank**3
            > 0
        ):
            return np.stack(
                [self._refit(rows, penalties) for rows in sets], axis=1
            )
        distinct, places = np.unique(sets, return_inverse=True)
        u = self._vectors(distinct)[places]
        flat = u.reshape(sets.size, rank)
        factors = penalties / (self._values + penalties) - self._rest
        fitted = flat @ (factors[..., np.newaxis] * self._parts)
        residuals = self._rest * self._target[sets] + fitted.reshape(
            len(factors), *sets.shape, -1
        )
        if size == 1:
            blocks = (factors @ flat.T**2)[..., np.newaxis, np.newaxis]
            return solve_many(blocks + self._rest * (1 - roots**2), residuals)
        unfitted = self._rest * (np.eye(size) - roots * roots.mT)
        return np.array(
            [
                solve_many(u * f @ u.mT + unfitted, r)
                for f, r in zip(factors, residuals, strict=True)
            ]
        )

    def _refit(self, rows: Indices, penalties: Floats) -> Floats:
        """Do the same for one large set, by a fit without it."""
        lengths = np.sqrt(self._values)
        x, y, roots = (
            self._vectors(rows) * lengths,
            self._target[rows],
            self._roots[rows],
        )
        # All rows together have means of 0, so the others' follow from these.
        left = 1 - np.vdot(roots, roots)
        x_mean, y_mean = -roots.T @ x / left, -roots.T @ y / left
        inner = np.diag(self._values) - x.T @ x - left * x_mean.T @ x_mean
        cross = (
            lengths[:, np.newaxis] * self._parts
            - x.T @ y
            - left * x_mean.T @ y_mean
        )
        values, axes = np.linalg.eigh(inner)
        slopes = axes.T @ cross / (values.clip(0) + penalties)[..., np.newaxis]
        return np.asarray(
            y - roots * y_mean - (x - roots * x_mean) @ axes @ slopes
        )

    def _gains(self, alpha: float) -> Floats:
        return np.asarray(
            1 / (self._values + alpha * (self._values.sum() or 1))
        )

    def _batches(self, n_sets: int, size: int) -> list[slice]:
        values = size * len(self.mean_row)
        return in_batches(n_sets, _BATCH_VALUES // values)


class CompleteRidge(DualRidge):
    """The exact fit, on the kernel between all rows."""

    _rest = 0.0

    def __init__(self, gram: Floats, y: Floats, weights: Floats) -> None:
        super().__init__(y, weights)
        self.mean_row, outer = self._shares @ gram, self._roots * self._roots.T
        centered = gram - self.mean_row
        centered -= (centered @ self._shares)[:, np.newaxis]
        centered *= outer
        # This makes the constant the first eigenvector, even among zeros.
        shift = np.linalg.norm(centered) + _NEGLIGIBLE
        values, vectors = np.linalg.eigh(centered - shift * outer)
        self._values, self._all = _definite(values[1:]), vectors[:, 1:]
        self._back = self._roots * self._all
        if self._values.sum() < _NEGLIGIBLE * gram.max():  # Equal curves.
            self._values[:] = self._back[:] = 0
        self._parts = self._all.T @ self._target

    def _vectors(self, rows: Indices) -> Floats:
        return self._all[rows]


class LandmarkRidge(DualRidge):
    """Nyström's fit, which holds no more than a batch of the kernel.

    Args:
        gram: Gives the kernel between some rows and the landmarks.
        landmarks: Their rows.
        y: The responses.
        weights: The weight of each row.
    """

    _rest = 1.0

    def __init__(
        self,
        gram: Callable[[Indices], Floats],
        landmarks: Indices,
        y: Floats,
        weights: Floats,
    ) -> None:
        super().__init__(y, weights)
        self._gram, among = gram, gram(landmarks)
        self.mean_row = among.mean(axis=0)
        whiten = _whitening(among)
        inner, cross = np.zeros((2, 1, 1))
        shift = np.zeros(len(landmarks))
        for batch in self._batches(len(y), 1):
            centered = gram(np.arange(batch.start, batch.stop)) - self.mean_row
            shift += self._shares[batch] @ centered
            features = centered @ whiten * self._roots[batch]
            inner = inner + features.T @ features
            cross = cross + features.T @ self._target[batch]
        self.mean_row += shift
        inner -= np.outer(shift @ whiten, shift @ whiten)
        values, turn = np.linalg.eigh(inner)
        kept = (values > _NEGLIGIBLE * values[-1]) & (
            values.sum() > _NEGLIGIBLE * among.max()
        )
        self._values, turn = values[kept], turn[:, kept]
        self._back = whiten @ turn * np.sqrt(self._values)
        self._parts = (turn / np.sqrt(self._values)).T @ cross

    def _vectors(self, rows: Indices) -> Floats:
        centered = self._gram(rows) - self.mean_row
        return np.asarray(
            centered @ self._back / self._values * self._roots[rows]
        )


def _whitening(gram: Floats) -> Floats:
    """Return W with W' gram W = I, on the rows that others do not span."""
    factor, pivots, rank, _ = linalg.lapack.dpstrf(
        gram, tol=_NEGLIGIBLE * gram.trace()
    )
    inverse = linalg.lapack.dtrtri(np.triu(factor[:rank, :rank]))[0]
    whiten = np.zeros((len(gram), rank))
    whiten[pivots[:rank] - 1] = inverse
    return whiten


def _definite(values: Floats) -> Floats:
    if len(values) and values[0] < -_NOT_DEFINITE * values[-1] - _NEGLIGIBLE:
        raise ValueError(
            "kernel is not positive definite on these curves, as a ridge fit "
            "needs. Use the default, exponential or scikit-fda's normal."
        )
    return values.clip(0)
