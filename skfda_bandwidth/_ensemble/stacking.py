"""Weights that combine candidates, from their held-out residuals."""

import numpy as np
from scipy.optimize import nnls

from .._data.responses import Response, centered
from .._numerics.euclidean import squared_norms
from .._typing import Floats, Indices

# These constants come from repeated random splits and simulations.
_CONFIDENCE = 0.6
_STACKING_CURVES = 300
_STACKING_RIDGE = 10
_NEGLIGIBLE_WEIGHT = 0.002
_ROUNDING = 1e-16


class Stack:
    """The held-out predictions of all candidates, and how to weigh them."""

    def __init__(
        self, predictions: Floats, truth: Response, priors: Floats
    ) -> None:
        self._predictions, self._priors = predictions, priors
        self._classifies = truth.classes is not None
        residuals = np.array(
            [truth.coordinates(p - truth.values) for p in predictions]
        )
        self.errors: Floats = squared_norms(residuals).mean(axis=1)
        spread = 1 if self._classifies else centered(truth.matrix)[1] or 1
        self._residuals = residuals / spread

    def weights(self, rows: Indices | slice = slice(None)) -> Floats:
        """Return the weights that these rows give."""
        return _combination_weights(
            self._residuals[:, rows], self._priors, classifies=self._classifies
        )

    def cross_validated(self, folds: list[tuple[Indices, Indices]]) -> Floats:
        """Combine the predictions of each fold with the others' weights."""
        combined = np.empty(self._predictions.shape[1:])
        for train, test in folds:
            combined[test] = np.tensordot(
                self.weights(train), self._predictions[:, test], 1
            )
        return combined


def _combination_weights(
    residuals: Floats, priors: Floats, *, classifies: bool
) -> Floats:
    """Return non-negative weights that sum to 1.

    Least-squares stacking can exploit candidates that err in different
    ways, but overfits a few dozen curves. Weights that only fall with each
    candidate's own error are steady. Their blend moves from the second kind
    to the first as the number of curves grows.

    Args:
        residuals: Of shape (candidates, n, q); of numbers, in units of
            their spread.
        priors: Each candidate's prior weight.
        classifies: Whether the residuals are those of probabilities.
    """
    n = residuals.shape[1]
    squares = squared_norms(residuals)
    if classifies:  # One curve's worth of doubt: luck near 0 counts little.
        errors = typical = squares.mean(axis=1) + 1 / n
    else:  # By absolute errors, so that one wrong response decides nothing.
        errors = squares.mean(axis=1) + _ROUNDING
        typical = np.sqrt(squares).mean(axis=1) ** 2 + _ROUNDING
    steady = priors * (typical.min() / typical) ** (_CONFIDENCE * n**0.5)
    ratios = errors / errors.min()
    scaled = residuals.reshape(len(errors), -1).T / (n * errors.min()) ** 0.5
    stacked = _on_simplex(scaled, (_STACKING_RIDGE / n) ** 0.5 * ratios)
    share = n / (n + _STACKING_CURVES)
    weights = (1 - share) * steady / steady.sum() + share * stacked
    # What hardly counts is not worth its time in predict.
    weights[weights < _NEGLIGIBLE_WEIGHT * weights.max()] = 0
    return np.asarray(weights / weights.sum())


def _on_simplex(matrix: Floats, ridge: Floats) -> Floats:
    """Minimise ``|matrix @ w|^2 + |ridge * w|^2`` over the simplex."""
    # Both terms are homogeneous, so asking only that w sum to nearly 1
    # leaves its direction exact.
    system = np.vstack(
        [np.linalg.qr(matrix).R, np.diag(ridge), np.ones(len(ridge))]
    )
    target = np.append(np.zeros(len(system) - 1), 1)
    sizes = np.linalg.norm(system, axis=0)
    weights = nnls(system / sizes, target, maxiter=10_000)[0] / sizes
    return np.asarray(weights / weights.sum())
