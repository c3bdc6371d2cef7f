"""Complete curves that were seen at a few noisy visits each.

Each curve belongs to a subject, and a visit is one reading of it at some time.
The model is a linear mixed model: B-splines whose coefficients are normal
across subjects, plus white noise. It is fitted by the EM algorithm, and a
curve is completed by its posterior mean.

`times` and `values` are lists with an array of visits for each subject. A root
of a covariance C is a matrix R with R'R = C. See "Completing curves" in
docs/methods.md.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.interpolate import BSpline

from .arrays import Floats, Indices, Mask, seeded_subset
from .wild_rows import wild_rows

# The numbers of splines that are tried, by cross-validation in these folds.
_BASIS_SIZES = (2, 3, 4, 5, 6, 8, 11, 15, 20, 28)
_N_FOLDS = 3
# The splines are cubic, if there are enough of them.
_DEGREE = 3
_EM_STEPS = 60
# The noise variance at which EM starts, in units of the values' variance.
_START_NOISE = 0.2
# The identity over this is added to the subjects' scatter matrix, so that
# their covariance stays invertible.
_RIDGE_DIVISOR = 100
# Subjects are sorted by a key with this many decimals, so that rounding
# error does not decide their order.
_KEY_DECIMALS = 9
# More subjects sharpen the covariance little.
_MOST_SUBJECTS = 1500
# The least noise variance, in units of the values' variance. It keeps the
# equations of noiseless curves well conditioned.
_LEAST_NOISE = 1e-6


class _Moments(NamedTuple):
    """Each subject's sufficient statistics.

    B holds the splines at the subject's times, and v the values there.

    Attributes:
        grams: B'B, of shape (subjects, splines, splines).
        products: B'v, of shape (subjects, splines).
        squares: v'v, of shape (subjects,).
        counts: The numbers of visits, of shape (subjects,).
    """

    grams: Floats
    products: Floats
    squares: Floats
    counts: Floats

    def subset(self, rows: Indices | Mask) -> "_Moments":
        return _Moments(*(part[rows] for part in self))


class SplineLaw(NamedTuple):
    """The normal law of the spline coefficients, and the noise variance."""

    mean: Floats
    covariance: Floats
    noise: float

    @classmethod
    def fit(cls, data: _Moments) -> "SplineLaw":
        """Maximise the likelihood by EM."""
        n, size = data.products.shape
        law = cls(np.zeros(size), (np.eye(size) + 1) / 2, _START_NOISE)
        for _ in range(_EM_STEPS):
            # E step: the posterior of each subject's coefficients.
            means, covariances, errors = law.posterior(data)
            deviations = means - means.mean(axis=0)
            errors += (data.grams * covariances).sum(axis=(1, 2))
            # M step: the noise, mean and covariance that the posteriors imply.
            noise = max(errors.sum() / data.counts.sum(), _LEAST_NOISE)
            scatter = deviations.T @ deviations + covariances.sum(axis=0)
            scatter += np.eye(size) / _RIDGE_DIVISOR
            law = cls(means.mean(axis=0), scatter / n, noise)
        return law

    def posterior(self, data: _Moments) -> tuple[Floats, Floats, Floats]:
        """Return the posterior of each subject's coefficients.

        Returns:
            The means, of shape (subjects, splines); the covariances, of shape
            (subjects, splines, splines); and each subject's residual sum of
            squares at its mean.
        """
        prior = np.linalg.inv(self.covariance)
        covariances = np.linalg.inv(prior + data.grams / self.noise)
        weighted_sums = prior @ self.mean + data.products / self.noise
        means = np.einsum("ijk,ik->ij", covariances, weighted_sums)
        # |v - B m|^2 = v'v + m' (B'B m - 2 B'v)
        terms = np.einsum("ijk,ik->ij", data.grams, means) - 2 * data.products
        return means, covariances, data.squares + (terms * means).sum(axis=1)

    def deviance(self, data: _Moments) -> float:
        """Return minus twice the log-likelihood, up to a constant."""
        means, covariances, errors = self.posterior(data)
        deviations = means - self.mean
        slogdet = np.linalg.slogdet
        terms = (
            errors / self.noise
            + data.counts * np.log(self.noise)
            + (deviations @ np.linalg.inv(self.covariance) * deviations).sum(
                axis=1
            )
            + slogdet(self.covariance)[1]
            - slogdet(covariances)[1]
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
        law: The distribution of the coefficients and of the noise.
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
        # Step 1: sort the subjects by a key from their own data. The folds
        # then depend neither on the order of the rows, nor on the units and
        # the origins of the times and the values.
        sums = [
            ((v - level) / unit).sum() + ((t - grid[0]) / np.ptp(grid)).sum()
            for t, v in zip(times, values, strict=True)
        ]
        order = np.argsort(np.round(sums, _KEY_DECIMALS), kind="stable")
        order = order[seeded_subset(len(order), _MOST_SUBJECTS)]
        times = [times[i] for i in order]
        values = [values[i] for i in order]
        scaled = [(v - level) / unit for v in values]

        # Step 2: cross-validate ever larger bases.
        folds = np.arange(len(order)) % _N_FOLDS
        tried = []
        for size in _BASIS_SIZES:
            data = _moments(_splines(grid, size), times, scaled)
            deviances = [
                SplineLaw.fit(data.subset(folds != k)).deviance(
                    data.subset(folds == k)
                )
                for k in range(_N_FOLDS)
            ]
            tried.append(sum(deviances))
            if np.argmin(tried) < len(tried) - 2:  # Two in a row were worse.
                break

        # Step 3: fit the best basis on all the folds.
        splines = _splines(grid, _BASIS_SIZES[np.argmin(tried)])
        law = SplineLaw.fit(_moments(splines, times, scaled))
        return cls(grid, level, unit, splines, law)

    def complete(
        self, times: list[Floats], values: list[Floats]
    ) -> tuple[Floats, Floats]:
        """Return the completed curves, and how uncertain each one is.

        The curves have the shape (subjects, grid). The uncertainty is the
        posterior variance over the prior variance, both summed over the grid.
        """
        means, covariances, _ = self.law.posterior(
            self._moments(times, values)
        )
        design = self.splines(self.grid)
        gram = design.T @ design
        prior_variance = (self.law.covariance * gram).sum()
        unseen = (covariances * gram).sum(axis=(1, 2)) / prior_variance
        return self.level + self.unit * (means @ design.T), unseen

    def root(self, times: Floats) -> Floats:
        """Return a root of the covariance of a curve, given visits at times.

        Its shape is (splines, grid), and its Gram matrix is the covariance.
        """
        design = self.splines(times.clip(*self.grid[[0, -1]]))
        prior = np.linalg.inv(self.law.covariance)
        information = design.T @ design / self.law.noise
        return self._root_on_grid(np.linalg.inv(prior + information))

    def usual_root(self, completed: Floats, most_unseen: float) -> Floats:
        """Return a root of the training subjects' mean posterior covariance.

        By the law of total variance, that mean is the model's covariance less
        the covariance of the `completed` curves, of shape (subjects, grid).
        The estimate has sampling error, so it is scaled down if its share of
        the variance exceeds `most_unseen`. The root has the shape (splines,
        grid).
        """
        completed = completed[~wild_rows(completed)]
        scaled = (completed - completed.mean(axis=0)) / self.unit
        means = np.linalg.lstsq(self.splines(self.grid), scaled.T)[0]
        covariance = self.law.covariance
        root = self._root_on_grid(
            covariance - means @ means.T / len(completed)
        )
        most = most_unseen**0.5 * np.linalg.norm(
            self._root_on_grid(covariance)
        )
        return root * min(1, float(most / (np.linalg.norm(root) or 1)))

    def _root_on_grid(self, covariance: Floats) -> Floats:
        """Return a root, on the grid, of a covariance of coefficients."""
        variances, axes = np.linalg.eigh(covariance)
        root = axes * np.sqrt(variances.clip(0))
        values: Floats = self.splines(self.grid) @ root
        return self.unit * values.T

    def _moments(self, times: list[Floats], values: list[Floats]) -> _Moments:
        """Standardise the values, and return their sufficient statistics."""
        scaled = [(v - self.level) / self.unit for v in values]
        return _moments(self.splines, times, scaled)


def _moments(
    splines: BSpline, times: list[Floats], values: list[Floats]
) -> _Moments:
    """Return each subject's sufficient statistics under these splines.

    A time outside the range of the splines counts as the nearest end.
    """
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
    """Drop the subjects without visits, or with a lone, extreme value."""
    rows = np.flatnonzero([len(t) for t in times])
    ranges = np.array([(values[i].min(), values[i].max()) for i in rows])
    rows = rows[~wild_rows(ranges)]
    return [times[i] for i in rows], [values[i] for i in rows]


def _splines(grid: Floats, size: int) -> BSpline:
    """Return this many B-splines, with knots at quantiles of the grid."""
    degree = min(size - 1, _DEGREE)
    knots = np.quantile(grid, np.linspace(0, 1, size - degree + 1))
    return BSpline(np.pad(knots, degree, mode="edge"), np.eye(size), degree)
