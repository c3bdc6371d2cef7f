"""What every fitted smoother offers, and its honest held-out predictions."""

import abc
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from .._core.distances import DistanceRows
from .._core.inputs import take_rows
from .._core.responses import Response
from .._core.typing import Floats, Indices
from .._core.workers import Workers
from .space import MetricSpace

N_FOLDS = 5


class Fit(abc.ABC):
    """Responses smoothed over a metric space."""

    space: MetricSpace
    response: Response

    @abc.abstractmethod
    def predict(self, distances: DistanceRows) -> Floats:
        """Return response values; a training curve is left out of its own."""


# Makes a fit from a space, the responses, and the distances of the training
# curves that it may score.
Recipe: TypeAlias = Callable[[MetricSpace, Response, DistanceRows], Fit]


def folds(order: Indices) -> list[tuple[Indices, Indices]]:
    """Deal shuffled rows into ascending training and test rows."""
    tests = [np.sort(order[i::N_FOLDS]) for i in range(N_FOLDS)]
    return [(np.setdiff1d(order, test), test) for test in tests if len(test)]


def cross_validated(
    metric: Any,
    recipes: Sequence[Recipe],
    data: Any,
    response: Response,
    order: Indices,
    workers: Workers,
) -> Floats:
    """Predict each curve by each recipe, with a metric that never saw it.

    A metric that learns from y has seen the curve that leave-one-out holds
    out, so only a refit gives an honest error.
    """
    predictions = np.empty((len(recipes), *response.values.shape))
    for train, test in folds(order):
        known = response.subset(train)
        if len(train) < 2:
            predictions[:, test] = known.values
            continue
        space = MetricSpace.fit(metric, take_rows(data, train), known)
        scored = space.among_training(workers).kept()
        held_out = space.to_training(take_rows(data, test), workers)
        for i, recipe in enumerate(recipes):
            predictions[i, test] = recipe(space, known, scored).predict(
                held_out
            )
    return predictions
