"""A model of one metric and one smoother."""

from typing import Any

import numpy as np
import pandas as pd

from .._core.responses import Response
from .._core.typing import Floats
from .._core.workers import Workers
from ..metrics import L2Distance
from .base import Model
from .fits import Recipe, held_out
from .space import MetricSpace


def metric_or_default(metric: Any, data: Any, for_frames: Any) -> Any:
    """Return the user's metric, or the default for this form of data."""
    if metric is not None:
        return metric
    return for_frames if isinstance(data, pd.DataFrame) else L2Distance()


class SingleModel(Model):
    """One recipe, fitted under one metric."""

    def __init__(
        self,
        metric: Any,
        recipe: Recipe,
        data: Any,
        response: Response,
        workers: Workers,
    ) -> None:
        self.response, self._recipe = response, recipe
        self.space = MetricSpace.fit(metric, data, response)
        scored = self.space.among_training(workers)
        self.fit: Any = recipe(self.space, response, scored)

    def predict(self, data: Any, workers: Workers) -> Floats:
        """Return the response values at new curves."""
        values: Floats = self.fit.predict(
            self.space.to_training(data, workers)
        )
        return values

    def held_out(self, workers: Workers) -> Floats:
        """Leave one out or, if the metric saw y, cross-validate."""
        rows = self.space.among_training(workers)
        return np.asarray(held_out([(self._recipe, self.fit)], rows, 0)[0])

    def spaces(self) -> list[MetricSpace]:
        """Return the one space."""
        return [self.space]
