"""A second fit for the classes that are too rare to influence the first.

A class is rare if it has under a fifth of the mean class size.
See "Probabilities" in docs/methods.md.
"""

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

# A class with fewer rows cannot be validated, and gets no second fit.
_FEWEST_ROWS = 3


@dataclass(frozen=True, eq=False)
class WithRareClasses:
    """A model of all classes, and one of the rare ones against the rest.

    Rare classes hardly move the error of all rows, so a metric and a smoothing
    that are chosen by that error may miss what distinguishes them.

    Attributes:
        main: The model of all the classes.
        is_rare: Marks the rare classes.
        rare: The model of each rare class and, last, of all the others pooled.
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
        """Return the probabilities, and the strangeness of each curve.

        Strangeness is the main model's scaled distance from the training
        curves.
        """
        values, strangeness = self.main.assess(data, workers)
        rare = self.rare.predict(data, workers)
        return self.joined(values, rare), strangeness

    def own_strangeness(self, rows: Indices) -> Floats:
        """Return how strange these training rows are among the others."""
        return self.main.own_strangeness(rows)

    def held_out(self, rows: Indices, workers: Workers) -> Floats:
        """Predict training rows, each without the rows hidden from it."""
        return self.joined(
            self.main.held_out(rows, workers),
            self.rare.held_out(rows, workers),
        )

    def weights(self, data: Data, workers: Workers) -> Floats:
        """Return the weights of the main model."""
        return self.main.weights(data, workers)

    def under_rule(self, rule: HeldOutRule) -> "WithRareClasses":
        """Return a copy whose held-out predictions follow another rule."""
        return WithRareClasses(
            self.main.under_rule(rule),
            self.is_rare,
            self.rare.under_rule(rule),
        )

    def joined(self, main: Floats, rare: Floats) -> Floats:
        """Combine the two models' probabilities, as (curves, classes).

        The rare classes take theirs from `rare`, of shape (curves, rare
        classes + 1). Its last column is divided among the other classes in
        proportion to `main`, of shape (curves, classes).
        """
        total = main[:, ~self.is_rare].sum(axis=1, keepdims=True)
        values: Floats = main * rare[:, -1:] / total
        values[:, self.is_rare] = rare[:, :-1]
        return values


@dataclass(frozen=True, eq=False)
class RareClassMethod:
    """Fits by the `inner` method, and once more if some classes are rare."""

    inner: Method

    def fit(
        self, training: TrainingSet, rows: Indices, workers: Workers
    ) -> tuple[Model, Floats]:
        """Return the model, and its held-out predictions of `rows`."""
        main, held_out = self.inner.fit(training, rows, workers)
        truth = training.response.values
        is_small = small_classes(truth, training.rule)
        is_rare = is_small & (truth.sum(axis=0) >= _FEWEST_ROWS)
        # The second fit needs a rare class, and two large ones to pool.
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
