"""What every fitted smoother offers, and its honest held-out predictions."""

import abc
from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from .._core.distances import DistanceRows
from .._core.inputs import take_rows
from .._core.responses import Response
from .._core.typing import Floats, Indices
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


def held_out(
    fits: Sequence[tuple[Recipe, Fit]], rows: DistanceRows, seed: int
) -> Floats:
    """Predict training curves by fits of one space, without their responses.

    A metric that learns from y has seen the curve that leave-one-out holds
    out. Then only a refit on folds, by each fit's recipe, is honest.
    """
    space, response = fits[0][1].space, fits[0][1].response
    if not space.semimetric.uses_response:
        return np.array([fit.predict(rows) for _, fit in fits])

    workers = rows.workers
    predictions = np.empty((len(fits), *response.values.shape))
    for train, test in folds(space.shuffled(seed, response, workers)):
        known = response.subset(train)
        if len(train) < 2:
            predictions[:, test] = known.values
            continue
        try:
            part = MetricSpace.fit(
                space.metric, take_rows(space.data, train), known
            )
            scored = part.among_training(workers).kept()
            refits = [recipe(part, known, scored) for recipe, _ in fits]
        except ValueError as error:
            raise ValueError(
                f"A metric that learns from y is judged by refits on "
                f"{len(train)} of the {len(space)} curves, and there: {error}"
            ) from error
        new = part.to_training(take_rows(space.data, test), workers)
        predictions[:, test] = [refit.predict(new) for refit in refits]
    return predictions[:, rows.own]
