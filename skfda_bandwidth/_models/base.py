"""The protocols of a fitted model, and of the method that fits one.

A model takes curves that were already checked, and predicts an encoded
response of q columns: targets, one-hot classes, or the values of a curve. The
*held-out rule* says which training rows are hidden when a training row is
predicted. *Strangeness* is a curve's scaled distance from the training curves;
see "Strangeness" in docs/methods.md.
"""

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
        """Return the encoded responses of m new curves, as (m, q)."""

    def assess(self, data: Data, workers: Workers) -> tuple[Floats, Floats]:
        """Return the predictions, (m, q), and the strangeness, (m,)."""

    def own_strangeness(self, rows: Indices) -> Floats:
        """Return how strange these training rows are among the others."""

    def held_out(self, rows: Indices, workers: Workers) -> Floats:
        """Predict training rows, each without the rows hidden from it."""

    def weights(self, data: Data, workers: Workers) -> Floats:
        """Return the weights of n training rows in m predictions, (m, n)."""

    def under_rule(self, rule: HeldOutRule) -> "Model":
        """Return a copy whose held-out predictions follow another rule."""


class Method(Protocol):
    """A recipe for fitting a model, as a frozen record of its parameters."""

    def fit(
        self, training: TrainingSet, rows: Indices, workers: Workers
    ) -> tuple[Model, Floats]:
        """Return the model, and its held-out predictions of `rows`."""
