"""What the estimators hold: a smoother that takes checked data."""

from typing import Protocol

from .._dependence.training import TrainingSet
from .._numerics.arrays import Floats, Indices
from .._numerics.workers import Workers
from .._typing import Data, MetricLike
from ..selection._held_out import HeldOutRule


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

    def under_rule(self, rule: HeldOutRule) -> "Model":
        """Return the same fit, but for what its held-out rows may not see."""


class Method(Protocol):
    """A way to fit a model: a frozen record of its parameters."""

    def fit(
        self, training: TrainingSet, rows: Indices, workers: Workers
    ) -> tuple[Model, Floats]:
        """Return the model, and its held-out predictions of `rows`."""
