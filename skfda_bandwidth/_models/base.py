"""What the estimators hold: a smoother that takes checked data."""

from collections.abc import Callable
from typing import Protocol, TypeAlias

from .._numerics.arrays import Floats, Indices
from .._numerics.workers import Workers
from .._rows.training import TrainingSet
from .._typing import Data, MetricLike


class Model(Protocol):
    """A fitted smoother of curves: under one metric, or made of others."""

    @property
    def metrics(self) -> list[MetricLike]:
        """The fitted metrics that its predictions rest on."""

    def predict(self, data: Data, workers: Workers) -> Floats:
        """Return the response values at new curves."""

    def assess(self, data: Data, workers: Workers) -> tuple[Floats, Floats]:
        """Return those, and how strange each curve is to this model."""

    def own_strangeness(self, rows: Indices) -> Floats:
        """Return how strange these training rows are among the others."""

    def held_out(self, rows: Indices, workers: Workers) -> Floats:
        """Predict these training rows, without what each may not see."""

    def weights(self, data: Data, workers: Workers) -> Floats:
        """Return what each training response counts in the predictions."""


# Fits a model, and returns it with its held-out predictions of some rows.
Recipe: TypeAlias = Callable[
    [TrainingSet, Indices, Workers], tuple[Model, Floats]
]
