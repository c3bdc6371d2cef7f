"""A second fit for the classes that are too rare to steer the first."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._calibration.probabilities import small_classes
from .._data.responses import Response
from .._numerics.arrays import Floats, Mask
from .._rows.training import TrainingSet
from .base import Model


class RareClasses(NamedTuple):
    """Some classes, and a model of them against all others pooled.

    They hardly move the error of all rows, so a metric and a smoothing that
    are chosen by that error may be blind to what marks them.
    """

    is_rare: Mask
    model: Model

    def joined(self, common: Floats, rare: Floats) -> Floats:
        """Take these classes from `rare`, and share out what they leave."""
        total = common[:, ~self.is_rare].sum(axis=1, keepdims=True)
        values = common * rare[:, -1:] / total
        values[:, self.is_rare] = rare[:, :-1]
        return np.asarray(values)


def with_common_pooled(
    training: TrainingSet,
) -> tuple[Mask, TrainingSet] | None:
    """Return the rare classes, and the rows with one label for the others."""
    truth = training.response.values
    is_small = small_classes(truth, training.rule)
    is_rare = is_small & (truth.sum(axis=0) > 2)  # Fewer cannot be validated.
    if not is_rare.any() or np.count_nonzero(~is_small) < 2:
        return None
    values = np.column_stack([truth[:, is_rare], truth[:, ~is_rare].sum(1)])
    pooled = Response(values, classes=np.arange(values.shape[1]))
    return is_rare, replace(training, response=pooled)
