"""Complete the missing points of curves on a grid, from the other curves."""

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
# The errors of this many curves tell their size to about 5%.
_DONORS = 200
# The prior is on the values, or on their first or second differences.
_ORDERS = 3
_PENALTIES = np.logspace(-8, 1, 10)
# In further rounds, curves with the same gap only chase each other.
_ROUNDS = 3


class GapPrior(NamedTuple):
    """What was chosen for a `GapModel`.

    Attributes:
        rows: The training curves that it is fitted on.
        order: That of the differences which the prior takes for white noise.
        penalty: The weight of the prior.
    """

    rows: Indices
    order: int
    penalty: float


class GapModel(NamedTuple):
    """A normal law: the curves' own covariance, plus a prior on roughness.

    The prior is white noise in the values or in their first or second
    differences, so what the other curves do not explain is interpolated.

    Attributes:
        mean: The mean curve.
        roughness: The prior's precision, times its penalty.
        bands: Its diagonals, from which a gap's part is cut far faster.
        loadings: Their Gram matrix is what the curves take off it.
        prior: The choices that it follows from.
    """

    mean: Floats
    roughness: sparse.csr_array
    bands: Floats
    loadings: Floats
    prior: GapPrior

    @classmethod
    def under(cls, prior: GapPrior, values: Floats) -> "GapModel":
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
    ) -> "GapModel":
        """Choose the prior that best predicts a point of a held-out curve.

        Wild curves are left out. Those among the rows that are `set_aside`
        are left out even if they resemble one another.
        """
        rows = seeded_subset(len(values), _MOST_CURVES)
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
        gaps = np.isnan(values)
        return self.refill(np.where(gaps, start, values), gaps, np.arange(0))

    def refill(self, values: Floats, gaps: Mask, own: Indices) -> Floats:
        """Replace the values in the gaps by their conditional expectations.

        The `own` rows are those of the fit, and each is held out of it.
        """
        filled = values.copy()
        alike: dict[bytes, list[int]] = {}
        for row in np.flatnonzero(gaps.any(axis=1)).tolist():
            alike.setdefault(gaps[row].tobytes(), []).append(row)
        for rows in alike.values():
            at = np.flatnonzero(gaps[rows[0]])
            solve = self.solver(at)
            # One by one, so that not even rounding depends on the batch.
            for row in rows:
                curve = values[row] - self.mean
                pull = self.times_precision(curve)
                step = solve(pull[at])
                if row in own:
                    leverage = (
                        pull @ curve - pull[at] @ step
                    ) / self.prior.penalty
                    step /= _shrinkage(leverage, len(own))
                filled[row, at] -= step
        return filled

    def times_precision(self, curves: Floats) -> Floats:
        """Multiply a centred curve, or each row, by the precision matrix."""
        explained = curves @ self.loadings.T @ self.loadings
        return np.asarray((self.roughness @ curves.T).T - explained)

    def solver(self, at: Indices) -> Callable[[Floats], Floats]:
        """Return what divides by the precision matrix among these points."""
        return banded_solver(bands_among(self.bands, at), self.loadings[:, at])


def mean_curve(values: Floats, set_aside: Sequence[int] = ()) -> Floats:
    """Return the mean of the rows, without those wild to `GapModel.fit`."""
    is_used = ~np.isin(np.arange(len(values)), set_aside)
    return np.asarray(values[~wild_rows(values, is_used)].mean(axis=0))


def donor_rows(groups: Indices, rows: Indices) -> Indices:
    """Return whole groups among the `rows` that a `GapModel` was fitted on.

    The rows of the group -1 are left out, unless there are no others.
    """
    if (groups[rows] >= 0).any():
        rows = rows[groups[rows] >= 0]
    names = np.unique(groups[rows])
    size = math.ceil(len(names) * _DONORS / len(rows))
    return rows[np.isin(groups[rows], names[seeded_subset(len(names), size)])]


class GapErrors:
    """Cross-validates the completion of any gap, on some training curves.

    Args:
        model: The law of the curves.
        values: The curves that it was given, of shape (curves, points).
        donors: The rows to complete, from `donor_rows`.
        groups: The group of each donor, which is held out with it.
    """

    def __init__(
        self, model: GapModel, values: Floats, donors: Indices, groups: Indices
    ) -> None:
        self._model = model
        self._n_fitted = len(model.prior.rows)
        self._curves = values[donors] - model.mean
        self._pulls = model.times_precision(self._curves)
        self._products = self._pulls @ self._curves.T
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
        pulls = self._pulls[:, at]
        errors = self._model.solver(at)(pulls.T).T
        # Completion is a ridge regression on the other points. So a group's
        # residuals, over the identity less its block of the hat matrix, are
        # those of a fit without it.
        hat = (self._products - pulls @ errors.T) / self._model.prior.penalty
        rest = np.eye(len(hat)) - hat - 1 / self._n_fitted
        for rows in self._by_size:
            blocks = rest[rows[:, :, np.newaxis], rows[:, np.newaxis]]
            factors, axes = np.linalg.eigh(blocks)
            scaled = axes / factors.clip(TIE, 1)[:, np.newaxis]
            errors[rows] = scaled @ (axes.mT @ errors[rows])
        return errors


def completed_rows(values: Floats) -> Floats:
    """Fill each curve from the others, in rounds, as those have gaps too."""
    gaps = np.isnan(values)
    filled = interpolated(values)
    sampled = seeded_subset(len(values), _MOST_CURVES)
    is_sampled = np.isin(np.arange(len(values)), sampled)
    for is_last in [False] * (_ROUNDS - 1) + [True]:
        model = GapModel.fit(filled, ~gaps)
        asked = gaps & (is_last | is_sampled)[:, np.newaxis]
        filled = model.refill(filled, asked, model.prior.rows)
    return filled


def interpolated(values: Floats) -> Floats:
    """Join the values of each row by straight lines, and level at the ends."""
    filled = values.copy()
    every = np.arange(values.shape[1])
    for row in np.flatnonzero(np.isnan(values).any(axis=1)):
        seen = ~np.isnan(values[row])
        filled[row] = np.interp(every, every[seen], values[row, seen])
    return filled


class _Differences:
    """The principal axes of some curves' differences of one order."""

    def __init__(self, values: Floats, rows: Indices, order: int) -> None:
        self._rows = rows
        self._order = order
        self._mean = values[rows].mean(axis=0)
        self._centered = values[rows] - self._mean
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
        self._prior_pulls = self._centered @ self._roughness

    def model(self, penalty: float) -> GapModel:
        """Return the law under a prior of this weight."""
        loadings = np.sqrt(self._shares(penalty)[:, np.newaxis]) * self._axes
        prior = GapPrior(self._rows, self._order, penalty)
        return GapModel(
            self._mean, self._roughness, self._bands, loadings, prior
        )

    def error(self, penalty: float, is_seen: Mask) -> float:
        """Return the mean error at a held-out point of a held-out curve."""
        shares = self._shares(penalty)
        explained = (self._left * self.sizes * shares) @ self._axes
        pulls = self._prior_pulls - explained
        precisions = (self._bands[0] - shares @ self._axes**2).clip(TIE)
        steps = pulls / precisions
        norms = (pulls * self._centered).sum(axis=1, keepdims=True)
        leverages = (norms - steps * pulls) / penalty
        errors = steps / _shrinkage(leverages, len(self._rows))
        return float(np.abs(errors).mean(where=is_seen))

    def _shares(self, penalty: float) -> Floats:
        return np.asarray(self.sizes**2 / (self.sizes**2 + penalty))


def _shrinkage(leverage: Floats, n: int) -> Floats:
    """Return the factor by which a fit shrinks the residual of its own row."""
    return np.clip(1 - 1 / n - leverage, TIE, 1)
