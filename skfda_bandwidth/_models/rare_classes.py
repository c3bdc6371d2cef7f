"""A second fit for the classes that are too rare to steer the first."""

from dataclasses import dataclass, replace

import numpy as np

from .._data.responses import Response
from .._dependence.training import TrainingSet
from .._intervals.probabilities import small_classes
from .._numerics.arrays import Floats, Indices, Mask
from .._numerics.workers import Workers
from .._typing import Data, MetricLike
from ..selection._held_out import HeldOutRule
from .base import Method, Model


@dataclass(frozen=True, eq=False)
class WithRareClasses:
    """A model of all classes, and one of the rare ones against the rest.

    Rare classes hardly move the error of all rows, so a metric and a smoothing
    that are chosen by that error may be blind to what marks them.
    """

    main: Model
    is_rare: Mask
    rare: Model

    @property
    def metrics(self) -> list[MetricLike]:
        """The fitted metrics of the main model."""
        return self.main.metrics

    def predict(self, data: Data, workers: Workers) -> Floats:
        """Return the class probabilities of new curves."""
        return self.joined(
            self.main.predict(data, workers), self.rare.predict(data, workers)
        )

    def assess(self, data: Data, workers: Workers) -> tuple[Floats, Floats]:
        """Return those, and how strange each curve is to the main model."""
        values, strangeness = self.main.assess(data, workers)
        rare = self.rare.predict(data, workers)
        return self.joined(values, rare), strangeness

    def own_strangeness(self, rows: Indices) -> Floats:
        """Return how strange these training rows are among the others."""
        return self.main.own_strangeness(rows)

    def held_out(self, rows: Indices, workers: Workers) -> Floats:
        """Predict these training rows, without what each may not see."""
        return self.joined(
            self.main.held_out(rows, workers),
            self.rare.held_out(rows, workers),
        )

    def weights(self, data: Data, workers: Workers) -> Floats:
        """Return the weights of the main model."""
        return self.main.weights(data, workers)

    def under_rule(self, rule: HeldOutRule) -> "WithRareClasses":
        """Return the same fit, but for what its held-out rows may not see."""
        return WithRareClasses(
            self.main.under_rule(rule),
            self.is_rare,
            self.rare.under_rule(rule),
        )

    def joined(self, main: Floats, rare: Floats) -> Floats:
        """Take the rare classes from `rare`, and share out what they leave."""
        total = main[:, ~self.is_rare].sum(axis=1, keepdims=True)
        values = main * rare[:, -1:] / total
        values[:, self.is_rare] = rare[:, :-1]
        return np.asarray(values)


@dataclass(frozen=True, eq=False)
class RareClassMethod:
    """Fits by another method, and by it again if some classes are rare."""

    inner: Method

    def fit(
        self, training: TrainingSet, rows: Indices, workers: Workers
    ) -> tuple[Model, Floats]:
        """Return the model, and its held-out predictions of `rows`."""
        main, held_out = self.inner.fit(training, rows, workers)
        truth = training.response.values
        is_small = small_classes(truth, training.rule)
        # A class with fewer rows cannot be validated.
        is_rare = is_small & (truth.sum(axis=0) > 2)
        if not is_rare.any() or np.count_nonzero(~is_small) < 2:
            return main, held_out
        others = truth[:, ~is_rare].sum(axis=1)
        values = np.column_stack([truth[:, is_rare], others])
        pooled = Response(values, classes=np.arange(values.shape[1]))
        rare, rare_held_out = self.inner.fit(
            replace(training, response=pooled), rows, workers
        )
        model = WithRareClasses(main, is_rare, rare)
        return model, model.joined(held_out, rare_held_out)
