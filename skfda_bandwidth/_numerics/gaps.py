"""Complete curves from the others: those with gaps, and with few visits."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.interpolate import BSpline

from .arrays import TIE, Floats, Indices, Mask, sample_rows
from .banded import banded_solver, bands_among, lower_bands
from .breaks import wild_rows

# More curves, or more directions, cost time and change little.
_MOST_CURVES, _MOST_DIRECTIONS = 600, 200
# The errors of this many curves tell their size to about 5%.
_DONORS = 200
# The prior is on the values, or on their first or second differences.
_ORDERS = 3
_PENALTIES = np.logspace(-8, 1, 10)
# In further rounds, curves with the same gap only chase each other.
_ROUNDS = 3
_SIZES = (2, 3, 4, 5, 6, 8, 11, 15, 20, 28)
_STEPS = 60
# More subjects sharpen the covariance little.
_MOST_SUBJECTS = 1500
# In units of the values' variance; it keeps exact curves well conditioned.
_LEAST_NOISE = 1e-6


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
        rows = sample_rows(len(values), _MOST_CURVES)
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
    return rows[np.isin(groups[rows], names[sample_rows(len(names), size)])]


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
    gaps, filled = np.isnan(values), interpolated(values)
    sampled = sample_rows(len(values), _MOST_CURVES)
    is_sampled = np.isin(np.arange(len(values)), sampled)
    for is_last in [False] * (_ROUNDS - 1) + [True]:
        model = GapModel.fit(filled, ~gaps)
        asked = gaps & (is_last | is_sampled)[:, np.newaxis]
        filled = model.refill(filled, asked, model.prior.rows)
    return filled


def interpolated(values: Floats) -> Floats:
    """Join the values of each row by straight lines, and level at the ends."""
    filled, every = values.copy(), np.arange(values.shape[1])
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
    return np.asarray(np.clip(1 - 1 / n - leverage, TIE, 1))


class _Moments(NamedTuple):
    """By subject, with its design B and values v: B'B, B'v, v'v, visits."""

    grams: Floats
    products: Floats
    squares: Floats
    counts: Floats

    def of(self, rows: Indices | Mask) -> "_Moments":
        return _Moments(*(part[rows] for part in self))


class SplineLaw(NamedTuple):
    """Normal spline coefficients, seen through white noise."""

    mean: Floats
    covariance: Floats
    noise: float

    @classmethod
    def fit(cls, data: _Moments) -> "SplineLaw":
        """Maximise the likelihood by EM."""
        n, size = data.products.shape
        law = cls(np.zeros(size), (np.eye(size) + 1) / 2, 0.2)
        for _ in range(_STEPS):
            means, spreads, errors = law.posterior(data)
            moved = means - means.mean(axis=0)
            errors += (data.grams * spreads).sum(axis=(1, 2))
            noise = max(errors.sum() / data.counts.sum(), _LEAST_NOISE)
            # A hundredth of a subject's worth of the start keeps it regular.
            scatter = (
                moved.T @ moved + spreads.sum(axis=0) + np.eye(size) / 100
            )
            law = cls(means.mean(axis=0), scatter / n, noise)
        return law

    def posterior(self, data: _Moments) -> tuple[Floats, Floats, Floats]:
        """Return the coefficients' means, covariances and squared errors."""
        prior = np.linalg.inv(self.covariance)
        spreads = np.linalg.inv(prior + data.grams / self.noise)
        pulls = prior @ self.mean + data.products / self.noise
        means = np.einsum("ijk,ik->ij", spreads, pulls)
        fits = np.einsum("ijk,ik->ij", data.grams, means) - 2 * data.products
        return means, spreads, data.squares + (fits * means).sum(axis=1)

    def deviance(self, data: _Moments) -> float:
        """Return minus twice the log-likelihood, up to a constant."""
        means, spreads, errors = self.posterior(data)
        moved, slogdet = means - self.mean, np.linalg.slogdet
        terms = (
            errors / self.noise
            + data.counts * np.log(self.noise)
            + (moved @ np.linalg.inv(self.covariance) * moved).sum(axis=1)
            + slogdet(self.covariance)[1]
            - slogdet(spreads)[1]
        )
        return float(terms.sum())


@dataclass(frozen=True, eq=False)
class VisitModel:
    """Curves as splines with normal coefficients, which subjects share.

    Attributes:
        grid: Where curves are completed.
        level: What is taken off the values.
        unit: What they are then divided by.
        splines: The basis, a function for each coefficient.
        law: That of the coefficients and of the noise.
    """

    grid: Floats
    level: float
    unit: float
    splines: BSpline
    law: SplineLaw

    @classmethod
    def fit(
        cls, times: list[Floats], values: list[Floats], grid: Floats
    ) -> "VisitModel":
        """Choose the number of splines by held-out likelihood."""
        times, values = _without_wild_subjects(times, values)
        pooled = np.concatenate(values)
        level = float(pooled.mean())
        unit = float(pooled.std()) or 1
        # In an order that is the data's own, whatever that of the rows, and
        # whatever the units and the origins of the times and the values.
        sums = [
            ((v - level) / unit).sum() + ((t - grid[0]) / np.ptp(grid)).sum()
            for t, v in zip(times, values, strict=True)
        ]
        order = np.argsort(np.round(sums, 9), kind="stable")
        order = order[sample_rows(len(order), _MOST_SUBJECTS)]
        times, values = [times[i] for i in order], [values[i] for i in order]
        scaled = [(v - level) / unit for v in values]
        folds, tried = np.arange(len(order)) % 3, []
        for size in _SIZES:
            data = _moments(_splines(grid, size), times, scaled)
            deviances = [
                SplineLaw.fit(data.of(folds != k)).deviance(
                    data.of(folds == k)
                )
                for k in range(3)
            ]
            tried.append(sum(deviances))
            if np.argmin(tried) < len(tried) - 2:  # Two in a row were worse.
                break
        splines = _splines(grid, _SIZES[np.argmin(tried)])
        law = SplineLaw.fit(_moments(splines, times, scaled))
        return cls(grid, level, unit, splines, law)

    def complete(
        self, times: list[Floats], values: list[Floats]
    ) -> tuple[Floats, Floats]:
        """Return the curves on the grid, and the share of variance unknown."""
        means, spreads, _ = self.law.posterior(self._moments(times, values))
        design = self.splines(self.grid)
        gram = design.T @ design
        unseen = (spreads * gram).sum(axis=(1, 2)) / (
            self.law.covariance * gram
        ).sum()
        return self.level + self.unit * (means @ design.T), unseen

    def root(self, times: Floats) -> Floats:
        """Return a root of the covariance of a curve, given visits at times.

        Its shape is (splines, grid), and its Gram matrix is the covariance.
        """
        design = self.splines(times.clip(*self.grid[[0, -1]]))
        prior = np.linalg.inv(self.law.covariance)
        information = design.T @ design / self.law.noise
        return self._on_grid(np.linalg.inv(prior + information))

    def usual_root(self, completed: Floats, most_unseen: float) -> Floats:
        """Return what `root` does, for the training subjects on average.

        By the law of total variance, their mean conditional covariance is what
        the `completed` curves lack of the whole. Sampling error may not raise
        its share of the variance above `most_unseen`.
        """
        completed = completed[~wild_rows(completed)]
        scaled = (completed - completed.mean(axis=0)) / self.unit
        means = np.linalg.lstsq(self.splines(self.grid), scaled.T)[0]
        covariance = self.law.covariance
        root = self._on_grid(covariance - means @ means.T / len(completed))
        most = most_unseen**0.5 * np.linalg.norm(self._on_grid(covariance))
        return root * min(1, float(most / (np.linalg.norm(root) or 1)))

    def _on_grid(self, covariance: Floats) -> Floats:
        """Turn a covariance of coefficients into a root of that of values."""
        variances, axes = np.linalg.eigh(covariance)
        values = self.splines(self.grid) @ (axes * np.sqrt(variances.clip(0)))
        return np.asarray(self.unit * values.T)

    def _moments(self, times: list[Floats], values: list[Floats]) -> _Moments:
        scaled = [(v - self.level) / self.unit for v in values]
        return _moments(self.splines, times, scaled)


def _moments(
    splines: BSpline, times: list[Floats], values: list[Floats]
) -> _Moments:
    counts = np.array([len(t) for t in times])
    design = splines(np.concatenate(times).clip(*splines.t[[0, -1]]))
    both = np.column_stack([design, np.concatenate(values)])
    parts = np.split(both, counts.cumsum()[:-1])
    sums = np.array([part.T @ part for part in parts])
    return _Moments(
        sums[:, :-1, :-1], sums[:, -1, :-1], sums[:, -1, -1], counts
    )


def _without_wild_subjects(
    times: list[Floats], values: list[Floats]
) -> tuple[list[Floats], list[Floats]]:
    """Keep the subjects that have any visit, and no wild value."""
    rows = np.flatnonzero([len(t) for t in times])
    ranges = np.array([(values[i].min(), values[i].max()) for i in rows])
    rows = rows[~wild_rows(ranges)]
    return [times[i] for i in rows], [values[i] for i in rows]


def _splines(grid: Floats, size: int) -> BSpline:
    """Return this many B-splines, with knots at quantiles of the grid."""
    degree = min(size - 1, 3)
    knots = np.quantile(grid, np.linspace(0, 1, size - degree + 1))
    return BSpline(np.pad(knots, degree, mode="edge"), np.eye(size), degree)
