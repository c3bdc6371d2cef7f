"""Probabilities that own up to their doubt, and sets of likely classes."""

import numpy as np

from .._engine.training import TrainingSet
from .._numerics.arrays import TIE, Floats, Mask
from .._validation import LARGEST_MAGNITUDE
from ..selection._distances import DistanceRows
from ..selection._held_out import HeldOutRule
from ..selection._splits import effective_size
from .conformal import conformal_quantile
from .domain import Novelty

_TIE_BREAK = 1e-6
_DOUBTS = np.geomspace(1e-4, 0.99, 100)


def with_doubt(probabilities: Floats, doubt: Floats | float) -> Floats:
    """Mix in equal probabilities, which keeps the order of the classes."""
    equal = 1 / probabilities.shape[1]
    return np.asarray(probabilities + doubt * (equal - probabilities))


def likeliest_doubt(
    held_out: Floats, truth: Floats, rule: HeldOutRule
) -> float:
    """Return the doubt under which the held-out labels are likeliest.

    One more row is taken to have been a complete surprise, so that a clean
    record on few rows is no certainty.
    """
    given = (held_out * truth).sum(axis=1, keepdims=True)
    mixed = given + _DOUBTS * (1 / truth.shape[1] - given)
    scores = effective_size(rule) * rule.mean(np.log(mixed)) + np.log(_DOUBTS)
    return float(_DOUBTS[scores.argmax()])


def class_scores(
    probabilities: Floats, distances: DistanceRows, training: TrainingSet
) -> Floats:
    """Return the probabilities, with ties broken in favour of nearer classes.

    Few neighbours give few distinct values, which make sets far too large.
    """
    members = training.response.values.T > 0

    def nearness(block: Floats, rows: slice) -> Floats:
        reach = np.column_stack(
            [block[:, m].min(axis=1, initial=np.inf) for m in members]
        )
        closeness = 1 / reach.clip(1 / LARGEST_MAGNITUDE)
        return np.asarray(
            closeness
            / closeness.sum(axis=1, keepdims=True).clip(
                1 / LARGEST_MAGNITUDE**2
            )
        )

    return probabilities + _TIE_BREAK * distances.stack(nearness, "Classes")


def likely_classes(
    scores: Floats,
    held_out: Floats,
    training: TrainingSet,
    novelty: Novelty,
    level: float,
) -> Mask:
    """Return conformal sets; each holds at least its likeliest class."""
    given = (held_out * training.response.values).sum(axis=1)
    least = max(-float(conformal_quantile(-given, training.rule, level)), 0)
    bars = np.minimum(least * (1 - novelty.strangeness), scores.max(axis=1))
    return np.asarray(scores >= bars[:, np.newaxis] * (1 - TIE))


def nearest_probabilities(scores: Floats) -> Floats:
    """Return the probabilities closest to each row of `scores`."""
    scores = scores - scores.max(axis=1, keepdims=True)
    totals = np.cumsum(-np.sort(-scores, axis=1), axis=1) - 1
    cuts = totals / np.arange(1, scores.shape[1] + 1)
    return np.asarray((scores - cuts.max(axis=1, keepdims=True)).clip(0))
