"""Probability calibration: rescaling and label smoothing.

A classifier smooths the one-hot classes, which gives scores of shape (rows,
classes). Those of a linear fit are rescaled and projected onto the simplex.
All are then mixed with equal probabilities, which is label smoothing.
Throughout, `truth` holds the one-hot classes of the training rows, and
`held_out` their cross-validated scores, both of that shape.

See "Probabilities" in docs/methods.md.
"""

from typing import NamedTuple

import numpy as np

from .._numerics.arrays import TIE, Floats, Mask, first_minimum, squared_norms
from .._validation import LARGEST_MAGNITUDE
from ..selection._distances import DistanceRows
from ..selection._held_out import HeldOutRule
from ..selection._splits import effective_size

# The weight of a class's nearness in its score; enough only to break ties.
_TIE_BREAK = 1e-6
# This share of the original probabilities is mixed into pooled ones. It
# settles their tie, and is too small to see.
_ORIGINAL_SHARE = 1e-3
# The shares of label smoothing that are tried.
_SMOOTHINGS = np.geomspace(1e-4, 0.99, 100)
# A class is small if the mean class size is over this many times its own.
_SMALL_CLASS_RATIO = 5
# A floor on the difference that rescaling divides by, to limit the factor.
_LEAST_CONTRAST = 0.1
# Ridge fits shrink the scores of classes; one of these factors undoes that.
_SHARPNESS = (1.0, 1.25, 1.6, 2.0, 2.5)


class ClassCalibration(NamedTuple):
    """Turns smoothed one-hot classes into probabilities.

    Attributes:
        offsets: Added to the scores of a linear fit; None for a local mean.
        sharpness: The factor on those scores.
        smoothing: The share of equal probabilities that is mixed in.
        scales: A further factor for each class.
    """

    offsets: Floats | None
    sharpness: float
    smoothing: float
    scales: Floats | float = 1

    @classmethod
    def fit(
        cls,
        held_out: Floats,
        truth: Floats,
        rule: HeldOutRule,
        *,
        is_linear: bool,
    ) -> "ClassCalibration":
        """Return the calibration that suits the held-out scores best."""
        best = cls(None, 1, 0)
        if is_linear:
            # A fit in many dimensions all but ignores the weights of its rows.
            # So with unequal weights, add the weighted mean residual.
            offsets = rule.mean(truth - held_out) * (np.ptp(rule.weights) > 0)
            tried = [cls(offsets, factor, 0) for factor in _SHARPNESS]
            if small_classes(truth, rule).any():
                # Least squares shrinks a small class most. So also try scales
                # under which a class's own rows average 1, and the others 0.
                own, other = (
                    rule.mean(held_out * rows) / rule.mean(rows).clip(TIE)
                    for rows in (truth, 1 - truth)
                )
                scales = 1 / (own - other).clip(_LEAST_CONTRAST, 1)
                tried += [cls(-other, f, 0, scales) for f in _SHARPNESS]
            # Keep the calibration with the least Brier score.
            errors = [
                rule.mean(squared_norms(c(held_out) - truth)) for c in tried
            ]
            best = tried[first_minimum(np.array(errors), 1)]
        return best._replace(
            smoothing=likeliest_smoothing(best(held_out), truth, rule)
        )

    def __call__(self, scores: Floats) -> Floats:
        """Return the probabilities."""
        if self.offsets is not None:
            scores = nearest_probabilities(
                (scores + self.offsets) * self.scales * self.sharpness
            )
        return label_smoothed(scores, self.smoothing)


def small_classes(truth: Floats, rule: HeldOutRule) -> Mask:
    """Mark the classes with under a fifth of the mean class size."""
    shares = rule.mean(truth)
    return np.asarray(shares < shares.mean() / _SMALL_CLASS_RATIO)


def label_smoothed(probabilities: Floats, smoothing: Floats | float) -> Floats:
    """Mix in equal probabilities, which keeps the order of the classes."""
    equal = 1 / probabilities.shape[1]
    return np.asarray(probabilities + smoothing * (equal - probabilities))


def with_same_top_class(probabilities: Floats, first: Floats) -> Floats:
    """Return the nearest probabilities under which no predicted class changes.

    The likeliest class under `first` is pooled with any that have passed it,
    as in isotonic regression. Both arrays have the shape (curves, classes).
    """
    is_top_class = np.arange(first.shape[1]) == first.argmax(1)[:, np.newaxis]
    order = np.argsort(np.where(is_top_class, -np.inf, -probabilities), axis=1)
    totals = np.take_along_axis(probabilities, order, axis=1).cumsum(axis=1)
    means = totals / np.arange(1, first.shape[1] + 1)
    top = means.max(axis=1, keepdims=True)
    pooled = np.where(is_top_class, top, np.minimum(probabilities, top))
    return np.asarray(pooled + _ORIGINAL_SHARE * (first - pooled))


def likeliest_smoothing(
    held_out: Floats, truth: Floats, rule: HeldOutRule
) -> float:
    """Return the label smoothing under which the true labels are likeliest.

    The likelihood includes one imaginary row whose true class got the
    probability 0. So a few rows without an error do not give a smoothing of 0.
    """
    of_true_class = (held_out * truth).sum(axis=1, keepdims=True)
    mixed = of_true_class + _SMOOTHINGS * (1 / truth.shape[1] - of_true_class)
    log_likelihoods = effective_size(rule) * rule.mean(np.log(mixed))
    scores = log_likelihoods + np.log(_SMOOTHINGS)
    return float(_SMOOTHINGS[scores.argmax()])


def class_scores(
    probabilities: Floats, distances: DistanceRows, truth: Floats
) -> Floats:
    """Return the probabilities, with ties broken in favour of nearer classes.

    Few neighbours give few distinct values, which make sets far too large.

    `probabilities` has the shape (curves, classes), and `distances` go from
    those curves to the training rows.
    """
    members = truth.T > 0

    def nearness(block: Floats, rows: slice) -> Floats:
        """Return each class's inverse distance, scaled to sum to 1."""
        nearest = np.column_stack(
            [block[:, m].min(axis=1, initial=np.inf) for m in members]
        )
        closeness = 1 / nearest.clip(1 / LARGEST_MAGNITUDE)
        totals = closeness.sum(axis=1, keepdims=True)
        shares: Floats = closeness / totals.clip(1 / LARGEST_MAGNITUDE**2)
        return shares

    return probabilities + _TIE_BREAK * distances.stack(nearness, "Classes")


def nearest_probabilities(scores: Floats) -> Floats:
    """Return the Euclidean projection of each row onto the simplex.

    One threshold is subtracted from a row's scores, and what is then negative
    becomes 0. Sorting finds the threshold at which the rest sums to 1.
    """
    scores = scores - scores.max(axis=1, keepdims=True)
    totals = np.cumsum(-np.sort(-scores, axis=1), axis=1) - 1
    cuts = totals / np.arange(1, scores.shape[1] + 1)
    return np.asarray((scores - cuts.max(axis=1, keepdims=True)).clip(0))
