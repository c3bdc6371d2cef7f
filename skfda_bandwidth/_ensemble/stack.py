"""Weigh the candidates by their held-out residuals."""

from dataclasses import replace

import numpy as np
from scipy.optimize import nnls

from .._data.responses import Response
from .._numerics.arrays import TIE, Floats, Indices, centered, squared_norms
from ..selection._held_out import HeldOutRule
from ..selection._splits import (
    effective_size,
    make_folds,
    rule_among,
    shuffled_by,
)

# The exponent of the steady weights is this, times the root of the rows.
_CONFIDENCE = 0.6
# With this many rows, stacking and the steady weights count equally.
_STACKING_CURVES = 300
# The ridge on the stacking weights is worth this many rows.
_STACKING_RIDGE = 10
# Members below this share of the heaviest add nothing but time.
_LEAST_WEIGHT = 0.05
# The anchors get this weight up to this many times the blend's squared error.
# Beyond that it falls as this power of their error.
_ANCHOR_WEIGHT = 0.25
_ANCHOR_SLACK = 1.5
_ANCHOR_POWER = 4


class Stack:
    """The held-out predictions of all candidates, and how to weigh them."""

    def __init__(
        self,
        predictions: Floats,
        truth: Response,
        rule: HeldOutRule,
        favourites: list[int],
        anchors: list[int],
    ) -> None:
        self._favourites = favourites
        self._anchors = anchors if len(anchors) < len(predictions) else []
        self._rule = rule
        self._truth = truth.values
        self._predictions = predictions
        self._classifies = truth.classes is not None
        residuals = np.array(
            [truth.coordinates(p - truth.values) for p in predictions]
        )
        self.errors: Floats = rule.mean(squared_norms(residuals).T)
        spread = 1 if self._classifies else centered(truth.matrix)[1] or 1
        self._residuals = residuals / spread

    def weights(self, rows: Indices | None = None) -> Floats:
        """Return the weights that these rows give; by default all."""
        if rows is None or len(rows) == 0:
            rows = np.arange(len(self._rule))
        residuals = self._residuals[:, rows]
        rule = rule_among(self._rule, rows)
        weights = np.zeros(len(residuals))
        rivals = np.delete(np.arange(len(residuals)), self._anchors)
        weights[rivals] = _combination_weights(
            residuals[rivals], rule, classifies=self._classifies
        )
        errors = rule.mean(squared_norms(residuals).T)
        if self._favourites:
            best = self._favourites[errors[self._favourites].argmin()]
            weights = _with_favourite(weights, best, residuals, rule)
        if self._anchors:
            weights = _with_anchors(weights, self._anchors, residuals, rule)
        return weights

    def cross_validated(self) -> Floats:
        """Combine the predictions of each fold with the others' weights."""
        combined = np.empty(self._predictions.shape[1:])
        sizes = squared_norms(self._residuals).sum(axis=0)
        for train, test in make_folds(
            self._rule, shuffled_by(sizes, self._truth)
        ):
            combined[test] = np.tensordot(
                self.weights(train), self._predictions[:, test], 1
            )
        return combined


def _combination_weights(
    residuals: Floats, rule: HeldOutRule, *, classifies: bool
) -> Floats:
    """Return non-negative weights that sum to 1.

    Least-squares stacking can exploit candidates that err in different
    ways, but overfits a few dozen curves. Weights that only fall with each
    candidate's own error are steady. Their blend moves from the second kind
    to the first as the number of curves grows.

    Args:
        residuals: Of shape (candidates, n, q); of numbers, in units of
            their spread.
        rule: The rows' weights, and how many are independent.
        classifies: Whether the residuals are those of probabilities.
    """
    # A batch tells more of the candidates than one row, and less than all.
    by_sample = replace(rule, groups=rule.samples)
    n = (effective_size(rule) * effective_size(by_sample)) ** 0.5
    squares = squared_norms(residuals).T
    if classifies:  # One curve's worth of doubt: luck near 0 counts little.
        errors = typical = rule.mean(squares) + 1 / n
    else:  # By absolute errors, so that one wrong response decides nothing.
        errors = rule.mean(squares) + TIE**2
        typical = rule.mean(np.sqrt(squares)) ** 2 + TIE**2
    steady = (typical.min() / typical) ** (_CONFIDENCE * n**0.5)
    ratios = errors / errors.min()
    roots = np.sqrt(rule.weights / len(rule) / errors.min())[:, np.newaxis]
    scaled = (residuals * roots).reshape(len(errors), -1).T
    stacked = _on_simplex(scaled, (_STACKING_RIDGE / n) ** 0.5 * ratios)
    share = n / (n + _STACKING_CURVES)
    weights = (1 - share) * steady / steady.sum() + share * stacked
    weights[weights < _LEAST_WEIGHT * weights.max()] = 0
    return np.asarray(weights / weights.sum())


def _with_favourite(
    weights: Floats, favourite: int, residuals: Floats, rule: HeldOutRule
) -> Floats:
    """Give half the weight to one candidate, unless the data reject it.

    They do if its error is two standard errors above that of the blend.
    On a few dozen curves many fits make no error, and the luckiest wins. The
    one with the most features is then the likeliest to hold up.
    """
    own = residuals[favourite]
    mixed = np.tensordot(weights, residuals, 1)
    excess = squared_norms(own) - squared_norms(mixed)
    n = effective_size(rule)
    mean = rule.mean(excess)
    doubt = 2 * np.sqrt(rule.mean((excess - mean) ** 2) / n) + 1 / n
    if weights[favourite] >= 0.5 or mean > doubt:
        return weights
    weights = weights * 0.5 / (1 - weights[favourite])
    weights[favourite] = 0.5
    return np.asarray(weights)


def _with_anchors(
    weights: Floats, anchors: list[int], residuals: Floats, rule: HeldOutRule
) -> Floats:
    """Mix in the plain linear fits, as far as they do about as well.

    The blend's held-out error is the least of many, and theirs is not. They
    yield where the relation is not linear, as their error then soars.
    """
    mixed = np.tensordot(weights, residuals, 1)
    bar = _ANCHOR_SLACK * rule.mean(squared_norms(mixed))
    errors = rule.mean(squared_norms(residuals[anchors]).T) + TIE**2
    trust = (bar / errors) ** _ANCHOR_POWER
    added = _ANCHOR_WEIGHT * trust / max(trust.sum(), 1)
    added[added < _LEAST_WEIGHT * weights.max()] = 0
    weights = weights * (1 - added.sum())
    weights[anchors] = added
    return np.asarray(weights)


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
