"""Complete curves that were seen at a few noisy visits each."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.interpolate import BSpline

from .arrays import Floats, Indices, Mask, seeded_subset
from .wild_rows import wild_rows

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
        moved = means - self.mean
        slogdet = np.linalg.slogdet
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
        order = order[seeded_subset(len(order), _MOST_SUBJECTS)]
        times = [times[i] for i in order]
        values = [values[i] for i in order]
        scaled = [(v - level) / unit for v in values]
        folds = np.arange(len(order)) % 3
        tried = []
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
