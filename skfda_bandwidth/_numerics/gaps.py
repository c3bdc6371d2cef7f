"""Complete curves from the others: those with gaps, and with few visits."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.interpolate import BSpline

from .arrays import TIE, Floats, Indices, Mask, sample_rows

# More curves, or more directions, cost time and change little.
_MOST_CURVES, _MOST_DIRECTIONS = 600, 200
_PENALTIES = np.logspace(-8, 1, 10)
# In further rounds, curves with the same gap only chase each other.
_ROUNDS = 3
_SIZES = (2, 3, 4, 5, 6, 8, 11, 15, 20, 28)
_STEPS = 60
# More subjects sharpen the covariance little.
_MOST_SUBJECTS = 1500
# In units of the values' variance; it keeps exact curves well conditioned.
_LEAST_NOISE = 1e-6


class GapModel(NamedTuple):
    """A normal law: the curves' own covariance, plus a prior on roughness.

    The prior is white noise in the values or in their first or second
    differences, so what the other curves do not explain is interpolated.

    Attributes:
        mean: The mean curve.
        roughness: The prior's precision, times `penalty`.
        loadings: Their Gram matrix is what the curves take off that.
        penalty: The weight of the prior.
        doubt: Turns an inverse precision into a share of the whole variance.
    """

    mean: Floats
    roughness: sparse.csr_array
    loadings: Floats
    penalty: float
    doubt: float

    @classmethod
    def fit(cls, values: Floats, is_seen: Mask | bool = True) -> "GapModel":
        """Choose the prior that best predicts a point of a held-out curve."""
        rows = sample_rows(len(values), _MOST_CURVES)
        is_seen = np.broadcast_to(is_seen, values.shape)[rows]
        return min(_candidates(values[rows], is_seen), key=lambda c: c[0])[1]

    def complete(self, values: Floats) -> tuple[Floats, Floats]:
        """Fill in each NaN; return also the share of variance left unknown."""
        start = self.mean + interpolated(values - self.mean)
        gaps = np.isnan(values)
        return self.refill(np.where(gaps, start, values), gaps, np.arange(0))

    def refill(
        self, values: Floats, gaps: Mask, own: Indices
    ) -> tuple[Floats, Floats]:
        """Do that from a start; the `own` rows of the fit are held out."""
        filled, unseen = values.copy(), np.zeros(len(values))
        for row in np.flatnonzero(gaps.any(axis=1)):
            at, curve = np.flatnonzero(gaps[row]), values[row] - self.mean
            pull = (
                self.roughness @ curve - self.loadings @ curve @ self.loadings
            )
            part = self.loadings[:, at]
            precision = self.roughness[at][:, at].toarray() - part.T @ part
            covariance = np.linalg.inv(precision + TIE * np.eye(len(at)))
            step = covariance @ pull[at]
            if row in own:
                leverage = (pull @ curve - pull[at] @ step) / self.penalty
                step /= _shrinkage(leverage, len(own))
            filled[row, at] -= step
            unseen[row] = min(self.doubt * covariance.trace(), 1)
        return filled, unseen


def completed_rows(values: Floats) -> tuple[Floats, Floats]:
    """Fill each curve from the others, in rounds, as those have gaps too."""
    gaps, filled = np.isnan(values), interpolated(values)
    own = sample_rows(len(values), _MOST_CURVES)
    for is_last in [False] * (_ROUNDS - 1) + [True]:
        model = GapModel.fit(filled, ~gaps)
        asked = gaps & (is_last | np.isin(np.arange(len(gaps)), own))[:, None]
        filled, unseen = model.refill(filled, asked, own)
    return filled, unseen


def interpolated(values: Floats) -> Floats:
    """Join the values of each row by straight lines, and level at the ends."""
    filled, every = values.copy(), np.arange(values.shape[1])
    for row in np.flatnonzero(np.isnan(values).any(axis=1)):
        seen = ~np.isnan(values[row])
        filled[row] = np.interp(every, every[seen], values[row, seen])
    return filled


def _candidates(
    values: Floats, is_seen: Mask
) -> Iterator[tuple[float, GapModel]]:
    (n, m), mean = values.shape, values.mean(axis=0)
    centered, root = values - mean, sparse.eye_array(m, format="csr")
    total = np.square(centered).sum() / n or 1
    for _ in range(min(3, m)):
        left, sizes, right = np.linalg.svd(
            centered @ root.T, full_matrices=False
        )
        axes, rough = right[:_MOST_DIRECTIONS] @ root, (root.T @ root).tocsr()
        left, sizes = left[:, : len(axes)], sizes[: len(axes)]
        plain = centered @ rough
        for penalty in _PENALTIES * (sizes[0] ** 2 or 1):
            shares = sizes**2 / (sizes**2 + penalty)
            pulls = plain - (left * sizes * shares) @ axes
            precisions = (rough.diagonal() - shares @ axes**2).clip(TIE)
            steps = pulls / precisions
            norms = (pulls * centered).sum(axis=1, keepdims=True)
            errors = steps / _shrinkage((norms - steps * pulls) / penalty, n)
            # Single points understate the error of a wide gap.
            shown = np.mean(errors**2 * precisions, where=is_seen)
            doubt = max(shown, penalty / n) / total
            loadings = np.sqrt(shares[:, np.newaxis]) * axes
            yield (
                np.abs(errors).mean(where=is_seen),
                GapModel(mean, rough, loadings, penalty, doubt),
            )
        root = root[1:] - root[:-1]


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
