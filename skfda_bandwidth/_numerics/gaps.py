"""Fill the gaps of curves on one grid, from the other curves."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from .arrays import TIE, Floats, Indices, Mask, sample_rows

# More curves, or more directions, cost time and change little.
_MOST_CURVES, _MOST_DIRECTIONS = 600, 200
_PENALTIES = np.logspace(-8, 1, 10)
# In further rounds, curves with the same gap only chase each other.
_ROUNDS = 3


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
