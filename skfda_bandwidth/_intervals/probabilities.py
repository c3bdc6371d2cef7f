"""Probabilities that own up to their smoothing, and sets of likely classes."""

from typing import NamedTuple

import numpy as np

from .._numerics.arrays import TIE, Floats, Mask, first_minimum, squared_norms
from .._validation import LARGEST_MAGNITUDE
from ..selection._distances import DistanceRows
from ..selection._held_out import HeldOutRule
from ..selection._splits import effective_size

_TIE_BREAK = 1e-6
# Enough of the first probabilities to settle a tie, and too little to see.
_CASTING_VOTE = 1e-3
_SMOOTHINGS = np.geomspace(1e-4, 0.99, 100)

# Ridge fits of classes are too timid; one of these factors undoes that.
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
            offsets = rule.mean(truth - held_out) * (np.ptp(rule.weights) > 0)
            tried = [cls(offsets, factor, 0) for factor in _SHARPNESS]
            if small_classes(truth, rule).any():
                # Least squares is most timid there. So let a class's own rows
                # average 1, and the others 0.
                own, other = (
                    rule.mean(held_out * rows) / rule.mean(rows).clip(TIE)
                    for rows in (truth, 1 - truth)
                )
                scales = 1 / (own - other).clip(0.1, 1)
                tried += [cls(-other, f, 0, scales) for f in _SHARPNESS]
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
    return np.asarray(shares < shares.mean() / 5)


def label_smoothed(probabilities: Floats, smoothing: Floats | float) -> Floats:
    """Mix in equal probabilities, which keeps the order of the classes."""
    equal = 1 / probabilities.shape[1]
    return np.asarray(probabilities + smoothing * (equal - probabilities))


def with_same_top_class(probabilities: Floats, first: Floats) -> Floats:
    """Return the nearest probabilities under which no predicted class changes.

    The likeliest class under `first` is pooled with any that have passed it,
    as in isotonic regression. Both arrays have the shape (curves, classes).
    """
    is_favorite = np.arange(first.shape[1]) == first.argmax(1)[:, np.newaxis]
    order = np.argsort(np.where(is_favorite, -np.inf, -probabilities), axis=1)
    totals = np.take_along_axis(probabilities, order, axis=1).cumsum(axis=1)
    means = totals / np.arange(1, first.shape[1] + 1)
    top = means.max(axis=1, keepdims=True)
    pooled = np.where(is_favorite, top, np.minimum(probabilities, top))
    return np.asarray(pooled + _CASTING_VOTE * (first - pooled))


def likeliest_smoothing(
    held_out: Floats, truth: Floats, rule: HeldOutRule
) -> float:
    """Return the smoothing under which the held-out labels are likeliest.

    One more row is taken to have been a complete surprise, so that a clean
    record on few rows is no certainty.
    """
    given = (held_out * truth).sum(axis=1, keepdims=True)
    mixed = given + _SMOOTHINGS * (1 / truth.shape[1] - given)
    scores = effective_size(rule) * rule.mean(np.log(mixed)) + np.log(
        _SMOOTHINGS
    )
    return float(_SMOOTHINGS[scores.argmax()])


def class_scores(
    probabilities: Floats, distances: DistanceRows, truth: Floats
) -> Floats:
    """Return the probabilities, with ties broken in favour of nearer classes.

    Few neighbours give few distinct values, which make sets far too large.
    """
    members = truth.T > 0

    def nearness(block: Floats, rows: slice) -> Floats:
        nearest = np.column_stack(
            [block[:, m].min(axis=1, initial=np.inf) for m in members]
        )
        closeness = 1 / nearest.clip(1 / LARGEST_MAGNITUDE)
        return np.asarray(
            closeness
            / closeness.sum(axis=1, keepdims=True).clip(
                1 / LARGEST_MAGNITUDE**2
            )
        )

    return probabilities + _TIE_BREAK * distances.stack(nearness, "Classes")


def nearest_probabilities(scores: Floats) -> Floats:
    """Return the probabilities closest to each row of `scores`."""
    scores = scores - scores.max(axis=1, keepdims=True)
    totals = np.cumsum(-np.sort(-scores, axis=1), axis=1) - 1
    cuts = totals / np.arange(1, scores.shape[1] + 1)
    return np.asarray((scores - cuts.max(axis=1, keepdims=True)).clip(0))
