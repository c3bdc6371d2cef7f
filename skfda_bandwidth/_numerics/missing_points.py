"""Complete the missing points of curves on a grid, from the other curves.

The curves are taken for a Gaussian process (`CompletionModel`), and a gap in a
curve is filled with its conditional expectation given the other points. With P
the precision matrix and x a centred curve, P x is the gradient of x' P x / 2.
Whatever values x has at the missing points m, subtracting ``inverse(P[m, m])
(P x)[m]`` from them gives that expectation.

`CompletionErrors` cross-validates the completion. See "Completing curves" in
docs/methods.md.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from .arrays import TIE, Floats, Indices, Mask, seeded_subset
from .banded import banded_solver, bands_among, lower_bands
from .wild_rows import wild_rows

# More curves, or more directions, cost time and change little.
_MOST_CURVES = 600
_MOST_DIRECTIONS = 200
# The errors of completion are measured on about this many training curves,
# the donors. That tells their size to about 5%.
_DONORS = 200
# The prior is on the values, or on their first or second differences.
_ORDERS = 3
# The weights of the prior, relative to the largest squared singular value.
_PENALTIES = np.logspace(-8, 1, 10)
# In further rounds, curves that miss the same points only feed each other's
# guesses back, so completion stops after this many.
_ROUNDS = 3


class CompletionPrior(NamedTuple):
    """What was chosen for a `CompletionModel`.

    Attributes:
        rows: The training curves that it is fitted on.
        order: The order of the differences that are white noise in the prior.
        penalty: The weight of the prior.
    """

    rows: Indices
    order: int
    penalty: float


class CompletionModel(NamedTuple):
    """A normal law: the curves' own covariance, plus a prior on roughness.

    The prior is white noise in the values or in their first or second
    differences, so what the other curves do not explain is interpolated. Up to
    a factor, the precision matrix is ``roughness - loadings.T @ loadings``.

    Attributes:
        mean: The mean curve, of shape (points,).
        roughness: The matrix D'D, where D takes the prior's differences.
        bands: The diagonals of `roughness`, from which the rows and columns of
            some points are cut far faster.
        loadings: The part that the curves explain, of shape (rank, points).
        prior: The choices that the model follows from.
    """

    mean: Floats
    roughness: sparse.csr_array
    bands: Floats
    loadings: Floats
    prior: CompletionPrior

    @classmethod
    def under(
        cls, prior: CompletionPrior, values: Floats
    ) -> "CompletionModel":
        """Return the law of curves, given as (curves, points), by a prior."""
        return _Differences(values, prior.rows, prior.order).model(
            prior.penalty
        )

    @classmethod
    def fit(
        cls,
        values: Floats,
        is_seen: Mask | bool = True,
        set_aside: Sequence[int] = (),
        left_out: Sequence[int] = (),
    ) -> "CompletionModel":
        """Choose the prior that best predicts a point of a held-out curve.

        Wild curves, the lone outliers that would dominate the covariance, are
        left out.

        Args:
            values: Complete curves, of shape (curves, points).
            is_seen: Marks the values that were measured; only they are scored.
            set_aside: Rows that are left out if they are outliers, even when
                they resemble other outliers.
            left_out: Rows that are left out in any case.
        """
        rows = np.delete(np.arange(len(values)), list(left_out))
        rows = rows[seeded_subset(len(rows), _MOST_CURVES)]
        rows = rows[~wild_rows(values[rows], ~np.isin(rows, set_aside))]
        is_seen = np.broadcast_to(is_seen, values.shape)[rows]
        best = []
        for order in range(min(_ORDERS, values.shape[1])):
            spectrum = _Differences(values, rows, order)
            penalties = _PENALTIES * (spectrum.sizes[0] ** 2 or 1)
            errors = [spectrum.error(each, is_seen) for each in penalties]
            model = spectrum.model(float(penalties[np.argmin(errors)]))
            best.append((min(errors), model))
        return min(best, key=lambda pair: pair[0])[1]

    def complete(self, values: Floats) -> Floats:
        """Fill in each NaN of new curves, of shape (curves, points)."""
        start = self.mean + interpolated(values - self.mean)
        is_missing = np.isnan(values)
        return self.refill(
            np.where(is_missing, start, values), is_missing, np.arange(0)
        )

    def refill(self, values: Floats, is_missing: Mask, own: Indices) -> Floats:
        """Replace the guesses at missing points by conditional expectations.

        Args:
            values: Curves without NaN, of shape (curves, points).
            is_missing: Marks the values to replace, in the same shape.
            own: The rows that the model was fitted on. Each is completed as if
                it had been left out of that fit.
        """
        filled = values.copy()
        rows_by_pattern: dict[bytes, list[int]] = {}
        for row in np.flatnonzero(is_missing.any(axis=1)).tolist():
            rows_by_pattern.setdefault(is_missing[row].tobytes(), []).append(
                row
            )
        for rows in rows_by_pattern.values():
            at = np.flatnonzero(is_missing[rows[0]])
            solve = self.solver(at)
            # One by one, so that not even rounding depends on the batch.
            for row in rows:
                curve = values[row] - self.mean
                gradient = self.times_precision(curve)
                step = solve(gradient[at])
                if row in own:
                    # The quadratic form of the measured points alone gives
                    # the row's leverage, for the leave-one-out formula.
                    seen_form = gradient @ curve - gradient[at] @ step
                    leverage = seen_form / self.prior.penalty
                    step /= _shrinkage(leverage, len(own))
                filled[row, at] -= step
        return filled

    def times_precision(self, curves: Floats) -> Floats:
        """Multiply a centred curve, or each row, by the precision matrix."""
        explained = curves @ self.loadings.T @ self.loadings
        products: Floats = (self.roughness @ curves.T).T - explained
        return products

    def solver(self, at: Indices) -> Callable[[Floats], Floats]:
        """Return a solver for the precision matrix among the points `at`."""
        return banded_solver(bands_among(self.bands, at), self.loadings[:, at])


def mean_curve(values: Floats, set_aside: Sequence[int] = ()) -> Floats:
    """Return the mean curve, without the outliers that `wild_rows` marks.

    The rows `set_aside` cannot escape that by resembling other outliers.
    """
    is_used = ~np.isin(np.arange(len(values)), set_aside)
    mean: Floats = values[~wild_rows(values, is_used)].mean(axis=0)
    return mean


def donor_rows(groups: Indices, rows: Indices) -> Indices:
    """Choose the donors: the curves on which completion is cross-validated.

    They are about `_DONORS` of the `rows` that a `CompletionModel` was fitted
    on, taken in whole groups. `groups` has an entry for each training curve.
    The rows of the group -1 are left out, unless there are no others.
    """
    if (groups[rows] >= 0).any():
        rows = rows[groups[rows] >= 0]
    names = np.unique(groups[rows])
    size = math.ceil(len(names) * _DONORS / len(rows))
    return rows[np.isin(groups[rows], names[seeded_subset(len(names), size)])]


class CompletionErrors:
    """Cross-validates the completion of any set of points, on training curves.

    Args:
        model: The law of the curves.
        values: The curves that it was given, of shape (curves, points).
        donors: The rows to complete, from `donor_rows`.
        groups: The group of each donor, which is held out with it.
    """

    def __init__(
        self,
        model: CompletionModel,
        values: Floats,
        donors: Indices,
        groups: Indices,
    ) -> None:
        self._model = model
        self._n_fitted = len(model.prior.rows)
        self._curves = values[donors] - model.mean
        self._gradients = model.times_precision(self._curves)
        self._products = self._gradients @ self._curves.T
        members = [np.flatnonzero(groups == g) for g in np.unique(groups)]
        # Groups of one size are held out in one call.
        self._by_size = [
            np.array([rows for rows in members if len(rows) == size])
            for size in {len(rows) for rows in members}
        ]

    def __call__(self, at: Indices) -> Floats:
        """Return the errors at these points, of shape (donors, points)."""
        if len(at) == self._curves.shape[1]:  # Such a curve gets the mean.
            return self._curves
        gradients = self._gradients[:, at]
        errors = self._model.solver(at)(gradients.T).T
        # Completion is a ridge regression on the other points. So a group's
        # residuals, over the identity less its block of the hat matrix, are
        # those of a fit without it.
        hat = (
            self._products - gradients @ errors.T
        ) / self._model.prior.penalty
        rest = np.eye(len(hat)) - hat - 1 / self._n_fitted
        for rows in self._by_size:
            blocks = rest[rows[:, :, np.newaxis], rows[:, np.newaxis]]
            factors, axes = np.linalg.eigh(blocks)
            scaled = axes / factors.clip(TIE, 1)[:, np.newaxis]
            errors[rows] = scaled @ (axes.mT @ errors[rows])
        return errors


def completed_rows(values: Floats) -> Floats:
    """Fill in each NaN of the training curves, from the other curves.

    `values` has the shape (curves, points). The other curves have missing
    points too, so this starts from linear interpolation, and then alternates
    between fitting a model and filling in.
    """
    is_missing = np.isnan(values)
    filled = interpolated(values)
    subset = seeded_subset(len(values), _MOST_CURVES)
    is_in_subset = np.isin(np.arange(len(values)), subset)
    for is_last in [False] * (_ROUNDS - 1) + [True]:
        model = CompletionModel.fit(filled, ~is_missing)
        # Until the last round, only the rows that the next fit uses matter.
        asked = is_missing & (is_last | is_in_subset)[:, np.newaxis]
        filled = model.refill(filled, asked, model.prior.rows)
    return filled


def interpolated(values: Floats) -> Floats:
    """Fill in each NaN linearly; at the ends, repeat the nearest value."""
    filled = values.copy()
    every = np.arange(values.shape[1])
    for row in np.flatnonzero(np.isnan(values).any(axis=1)):
        seen = ~np.isnan(values[row])
        filled[row] = np.interp(every, every[seen], values[row, seen])
    return filled


class _Differences:
    """The singular value decomposition of some curves' differences.

    One decomposition gives the `CompletionModel` and its error under every
    penalty.

    Args:
        values: Complete curves, of shape (curves, points).
        rows: The curves to decompose.
        order: The order of the differences; 0 for the values themselves.
    """

    def __init__(self, values: Floats, rows: Indices, order: int) -> None:
        self._rows = rows
        self._order = order
        self._mean = values[rows].mean(axis=0)
        self._centered = values[rows] - self._mean
        # The matrix that takes the differences, a root of the roughness.
        root = sparse.eye_array(values.shape[1], format="csr")
        for _ in range(order):
            root = root[1:] - root[:-1]
        left, sizes, right = np.linalg.svd(
            self._centered @ root.T, full_matrices=False
        )
        self._axes = right[:_MOST_DIRECTIONS] @ root
        self._left = left[:, : len(self._axes)]
        self.sizes = sizes[: len(self._axes)]
        self._roughness = (root.T @ root).tocsr()
        self._bands = lower_bands(self._roughness)
        self._prior_gradients = self._centered @ self._roughness

    def model(self, penalty: float) -> CompletionModel:
        """Return the law under a prior of this weight."""
        loadings = (
            np.sqrt(self._explained_shares(penalty)[:, np.newaxis])
            * self._axes
        )
        prior = CompletionPrior(self._rows, self._order, penalty)
        return CompletionModel(
            self._mean, self._roughness, self._bands, loadings, prior
        )

    def error(self, penalty: float, is_seen: Mask) -> float:
        """Return the mean absolute error of leave-one-out completion.

        Each point is predicted from the other points of its curve, by a model
        without that curve. The mean is over the values that `is_seen` marks,
        in the shape (rows, points).
        """
        shares = self._explained_shares(penalty)
        explained = (self._left * self.sizes * shares) @ self._axes
        gradients = self._prior_gradients - explained
        precisions = (self._bands[0] - shares @ self._axes**2).clip(TIE)
        # The residual of each point, given the other points of its curve.
        steps = gradients / precisions
        # Correct it for the curve's own part in the fit.
        norms = (gradients * self._centered).sum(axis=1, keepdims=True)
        leverages = (norms - steps * gradients) / penalty
        errors = steps / _shrinkage(leverages, len(self._rows))
        return float(np.abs(errors).mean(where=is_seen))

    def _explained_shares(self, penalty: float) -> Floats:
        """Return the ridge factor, between 0 and 1, of each direction."""
        shares: Floats = self.sizes**2 / (self.sizes**2 + penalty)
        return shares


def _shrinkage(leverage: Floats, n: int) -> Floats:
    """Return the factor by which a fit shrinks the residual of its own row.

    Dividing by it gives the leave-one-out residual. The mean of the n rows
    adds 1 / n to the `leverage`.
    """
    return np.clip(1 - 1 / n - leverage, TIE, 1)
