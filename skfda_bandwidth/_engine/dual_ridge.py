"""Ridge regression on a kernel matrix, for all penalties at once."""

import numpy as np
from sklearn.utils import gen_batches

from .._numerics.ridge import solve_many
from .._typing import Floats, Indices
from .held_out import HeldOutRule

# Eigenvalues below this share of the largest are rounding.
_NEGLIGIBLE = 1e-13
_NOT_DEFINITE = 1e-6
_BATCH_VALUES = 2**20


class DualRidge:
    """The spectrum of a centred, weighted kernel matrix.

    The intercept is free, and a penalty is a fraction of the matrix's trace.

    Args:
        gram: The kernel between all rows and the landmarks.
        landmarks: Their rows. If they are not all, the matrix is Nyström's.
        weights: The weight of each row.
    """

    def __init__(
        self, gram: Floats, landmarks: Indices, weights: Floats
    ) -> None:
        self._shares = weights / weights.sum()
        self._roots = roots = np.sqrt(self._shares)[:, np.newaxis]
        self.mean_row = self._shares @ gram
        self._is_complete = len(landmarks) == len(gram)
        centered = gram - self.mean_row
        if self._is_complete:
            centered -= (centered @ self._shares)[:, np.newaxis]
            centered *= roots * roots.T
            # This makes the constant the first eigenvector, even among zeros.
            shift = np.linalg.norm(centered) + _NEGLIGIBLE
            values, vectors = np.linalg.eigh(
                centered - shift * roots * roots.T
            )
            self._values, self._vectors = _definite(values[1:]), vectors[:, 1:]
            self._back = roots * self._vectors
        else:
            sizes, axes = np.linalg.eigh(gram[landmarks])
            kept = _definite(sizes) > _NEGLIGIBLE * sizes[-1]
            whiten = axes[:, kept] / np.sqrt(sizes[kept])
            features = centered @ whiten * roots
            values, turn = np.linalg.eigh(features.T @ features)
            kept = values > _NEGLIGIBLE * values[-1]
            self._values = values[kept]
            self._vectors = features @ (turn[:, kept] / np.sqrt(self._values))
            self._back = whiten @ (turn[:, kept] * np.sqrt(self._values))
        self._trace = self._values.sum() or 1

    def coefficients(self, y: Floats, alpha: float) -> Floats:
        """Return what the centred kernel row of a curve is multiplied by."""
        gains = 1 / (self._values + alpha * self._trace)
        return np.asarray(
            self._back * gains @ (self._vectors.T @ (self._roots * y))
        )

    def influences(self, rows: Floats, alpha: float) -> Floats:
        """Return the weight of each response, given kernel rows."""
        gains = 1 / (self._values + alpha * self._trace)
        pulls = (rows - self.mean_row) @ self._back * gains @ self._vectors.T
        return np.asarray(self._shares + pulls * self._roots.T)

    def held_out(
        self, y: Floats, rule: HeldOutRule, rows: Indices, alphas: Floats
    ) -> Floats:
        """Return the held-out residuals, by row, penalty and column.

        With R the matrix that turns y into residuals, those of a held-out
        set I are the solution of R[I, I] e = (R y)[I].
        """
        u, roots = self._vectors, self._roots
        target = roots * (y - self._shares @ y)
        parts = u.T @ target
        penalties = alphas[:, np.newaxis] * self._trace
        kept = penalties / (self._values + penalties)
        # Landmarks leave some directions unfitted, and wholly in R.
        rest = float(not self._is_complete)
        residuals = rest * target + u @ (
            (kept - rest)[..., np.newaxis] * parts
        )
        result = np.empty((len(rows), len(alphas), y.shape[1]))
        for places, hidden in rule.hidden_sets(rows):
            s = hidden.shape[1]
            for batch in gen_batches(
                len(hidden), max(_BATCH_VALUES // (s * len(y)), 1)
            ):
                sets, at = hidden[batch], places[batch]
                if s == 1:
                    blocks = ((kept - rest) @ u[sets[:, 0]].T ** 2)[
                        ..., None, None
                    ]
                else:
                    blocks = np.array(
                        [u[sets] * k @ u[sets].mT for k in kept - rest]
                    )
                blocks += rest * (np.eye(s) - roots[sets] * roots[sets].mT)
                found = solve_many(blocks, residuals[:, sets]) / roots[sets]
                own = (
                    sets[:, np.newaxis] == rows[at][..., np.newaxis]
                ).argmax(axis=2)
                result[at] = np.moveaxis(
                    found[:, np.arange(len(sets))[:, None], own], 0, 2
                )
        return result


def _definite(values: Floats) -> Floats:
    if len(values) and values[0] < -_NOT_DEFINITE * values[-1] - _NEGLIGIBLE:
        raise ValueError(
            "kernel is not positive definite on these curves, as a ridge fit "
            "needs. Use the default, exponential or scikit-fda's normal."
        )
    return values.clip(0)
