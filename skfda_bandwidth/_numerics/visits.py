"""The conditional expectation of a curve, given a few noisy visits."""

from typing import NamedTuple

import numpy as np
from scipy.interpolate import BSpline

from .arrays import Floats, Indices, Mask, sample_rows

_SIZES = (2, 3, 4, 5, 6, 8, 11, 15, 20, 28)
_STEPS = 60
# More subjects sharpen the covariance little.
_MOST_SUBJECTS = 1500
# In units of the values' variance; it keeps exact curves well conditioned.
_LEAST_NOISE = 1e-6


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


class VisitModel:
    """Curves as splines with normal coefficients, which subjects share.

    The number of coefficients has the best likelihood on held-out subjects.
    """

    def __init__(
        self, times: list[Floats], values: list[Floats], grid: Floats
    ) -> None:
        pooled, self.grid = np.concatenate(values), grid
        self.level, self.unit = pooled.mean(), pooled.std() or 1
        # In an order that is the data's own, whatever that of the rows, and
        # whatever the units and the origins of the times and the values.
        sums = [
            ((v - self.level) / self.unit).sum()
            + ((t - grid[0]) / np.ptp(grid)).sum()
            for t, v in zip(times, values, strict=True)
        ]
        order = np.argsort(np.round(sums, 9), kind="stable")
        order = order[[len(times[i]) > 0 for i in order]]
        order = order[sample_rows(len(order), _MOST_SUBJECTS)]
        times, values = [times[i] for i in order], [values[i] for i in order]
        folds, tried = np.arange(len(order)) % 3, []
        for size in _SIZES:
            self.splines = _splines(grid, size)
            data = self._moments(times, values)
            deviances = [
                SplineLaw.fit(data.of(folds != k)).deviance(
                    data.of(folds == k)
                )
                for k in range(3)
            ]
            tried.append(sum(deviances))
            if np.argmin(tried) < len(tried) - 2:  # Two in a row were worse.
                break
        self.splines = _splines(grid, _SIZES[np.argmin(tried)])
        self.law = SplineLaw.fit(self._moments(times, values))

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

    def _moments(self, times: list[Floats], values: list[Floats]) -> _Moments:
        counts = np.array([len(t) for t in times])
        design = self.splines(np.concatenate(times).clip(*self.grid[[0, -1]]))
        scaled = (np.concatenate(values) - self.level) / self.unit
        parts = np.split(
            np.column_stack([design, scaled]), counts.cumsum()[:-1]
        )
        sums = np.array([part.T @ part for part in parts])
        return _Moments(
            sums[:, :-1, :-1], sums[:, -1, :-1], sums[:, -1, -1], counts
        )


def _splines(grid: Floats, size: int) -> BSpline:
    """Return this many B-splines, with knots at quantiles of the grid."""
    degree = min(size - 1, 3)
    knots = np.quantile(grid, np.linspace(0, 1, size - degree + 1))
    return BSpline(np.pad(knots, degree, mode="edge"), np.eye(size), degree)
