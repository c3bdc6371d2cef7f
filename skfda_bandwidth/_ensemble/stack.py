"""Weigh the candidate fits of an ensemble by their held-out residuals.

The weights blend least-squares stacking with steady weights, which depend only
on each candidate's own error. Two kinds of candidate are then treated apart,
because on few rows some other fit often wins by chance. A favourite is a fit
on many features, which gets at least half of the weight unless it is clearly
worse. An anchor is a plain linear fit, which keeps some weight while it does
about as well as the blend.

See "The automatic models" in docs/methods.md.
"""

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

# A steady weight is proportional to error ** -(this * sqrt(n)), for n rows.
_STEADY_EXPONENT = 0.6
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
# The weight that a favourite gets at least, unless it is clearly worse.
_FAVOURITE_WEIGHT = 0.5
# The limit on the iterations of non-negative least squares.
_MOST_ITERATIONS = 10_000


class Stack:
    """The held-out predictions of all candidates, and how to weigh them.

    Args:
        predictions: Of shape (candidates, n, q).
        truth: The responses of the n rows.
        rule: The rows' weights and groups.
        favourites: The places of the favourites among the candidates.
        anchors: The places of the anchors. If all candidates are anchors, they
            are weighed as ordinary ones.

    Attributes:
        errors: The mean squared error of each candidate.
    """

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
        """Return the candidates' weights, learnt from `rows` or from all."""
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
        """Return the ensemble's predictions, with cross-validated weights.

        Each fold is combined with weights that were learnt on the other folds.
        The result has the shape (n, q).
        """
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
    # A group of several samples is worth more than one of them, and less than
    # all. So n is the geometric mean of the numbers of groups and of samples.
    by_sample = replace(rule, groups=rule.samples)
    n = (effective_size(rule) * effective_size(by_sample)) ** 0.5
    squares = squared_norms(residuals).T

    # Step 1: the steady weights.
    if classifies:
        # Add 1/n to each Brier score, so that a score of 0 by chance cannot
        # take all the weight.
        errors = typical = rule.mean(squares) + 1 / n
    else:
        # Use absolute errors, so that one wrong response decides nothing.
        errors = rule.mean(squares) + TIE**2
        typical = rule.mean(np.sqrt(squares)) ** 2 + TIE**2
    steady = (typical.min() / typical) ** (_STEADY_EXPONENT * n**0.5)

    # Step 2: stacking, with a ridge that grows with each candidate's error.
    ratios = errors / errors.min()
    roots = np.sqrt(rule.weights / len(rule) / errors.min())[:, np.newaxis]
    scaled = (residuals * roots).reshape(len(errors), -1).T
    stacked = _on_simplex(scaled, (_STACKING_RIDGE / n) ** 0.5 * ratios)

    # Step 3: blend the two, and drop the candidates with little weight.
    share = n / (n + _STACKING_CURVES)
    weights = (1 - share) * steady / steady.sum() + share * stacked
    weights[weights < _LEAST_WEIGHT * weights.max()] = 0
    return np.asarray(weights / weights.sum())


def _with_favourite(
    weights: Floats, favourite: int, residuals: Floats, rule: HeldOutRule
) -> Floats:
    """Raise the favourite's weight to a half, unless it is clearly worse.

    It is clearly worse if its squared error exceeds that of the blend by two
    standard errors plus 1/n. On a few dozen curves many fits make no error,
    and chance decides between them. The one with the most features is then the
    likeliest to do well on new curves.

    `weights` has the shape (candidates,), and `residuals` (candidates, n, q).
    """
    own = residuals[favourite]
    mixed = np.tensordot(weights, residuals, 1)
    excess = squared_norms(own) - squared_norms(mixed)
    n = effective_size(rule)
    mean = rule.mean(excess)
    margin = 2 * np.sqrt(rule.mean((excess - mean) ** 2) / n) + 1 / n
    if weights[favourite] >= _FAVOURITE_WEIGHT or mean > margin:
        return weights
    rest = 1 - _FAVOURITE_WEIGHT
    raised: Floats = weights * rest / (1 - weights[favourite])
    raised[favourite] = _FAVOURITE_WEIGHT
    return raised


def _with_anchors(
    weights: Floats, anchors: list[int], residuals: Floats, rule: HeldOutRule
) -> Floats:
    """Mix in the plain linear fits, as far as they do about as well.

    The blend's held-out error is optimistic, as it was chosen among many, and
    the anchors' error is not. So they may be somewhat worse and still get
    their weight. Where the relation is not linear, their error is far larger
    and their weight vanishes.

    `weights` has the shape (candidates,), and `residuals` (candidates, n, q).
    """
    mixed = np.tensordot(weights, residuals, 1)
    tolerated_error = _ANCHOR_SLACK * rule.mean(squared_norms(mixed))
    errors = rule.mean(squared_norms(residuals[anchors]).T) + TIE**2
    trust = (tolerated_error / errors) ** _ANCHOR_POWER
    added = _ANCHOR_WEIGHT * trust / max(trust.sum(), 1)
    added[added < _LEAST_WEIGHT * weights.max()] = 0
    anchored: Floats = weights * (1 - added.sum())
    anchored[anchors] = added
    return anchored


def _on_simplex(matrix: Floats, ridge: Floats) -> Floats:
    """Minimise ``|matrix @ w|^2 + |ridge * w|^2`` over the simplex.

    `matrix` has the shape (rows, candidates), and `ridge` (candidates,).
    """
    # Solve by non-negative least squares, with one more equation asking that w
    # sum to 1. That holds only nearly. But both terms are homogeneous in w, so
    # the direction of w is exact, and dividing by its sum gives the answer.
    system = np.vstack(
        [np.linalg.qr(matrix).R, np.diag(ridge), np.ones(len(ridge))]
    )
    target = np.append(np.zeros(len(system) - 1), 1)
    sizes = np.linalg.norm(system, axis=0)
    weights = nnls(system / sizes, target, maxiter=_MOST_ITERATIONS)[0] / sizes
    return np.asarray(weights / weights.sum())
