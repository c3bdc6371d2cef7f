"""A weighted mean of models, which is a model itself."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from .._data.inputs import take_rows
from .._dependence.training import TrainingSet
from .._models.base import Model
from .._models.metric_model import MetricModel
from .._models.partially_linear import PartiallyLinear
from .._models.shared_choices import OWN_CHOICES, SharedChoices
from .._numerics.arrays import Floats, Indices, in_batches
from .._numerics.workers import SERIAL, Workers
from .._typing import Data, MetricLike
from .._validation import check_several
from ..selection._held_out import HeldOutRule
from .candidates import entries_of
from .screening import race

# The views of shape are far larger than the curves, so few are held at once.
_BATCH_CURVES = 1024


class Member(NamedTuple):
    """One candidate's model, its weight, and its held-out predictions."""

    model: MetricModel | PartiallyLinear
    weight: float
    held_out: Floats


@dataclass(frozen=True, eq=False)
class Ensemble:
    """Fitted candidates, and the report of all that were tried.

    Attributes:
        parts: The weight of each model. The smoothers under one metric make
            one model, so that they share its embedding.
        places: For each candidate in use, heaviest first, the number of its
            part, and of its term there.
        held_out_by_member: Their held-out predictions of the scored rows.
        bank: The metrics that were tried, by name.
        report: A row for each candidate.
    """

    parts: list[tuple[float, MetricModel | PartiallyLinear]]
    places: list[tuple[int, int]]
    held_out_by_member: Floats
    bank: dict[str, MetricLike]
    report: pd.DataFrame

    @property
    def metrics(self) -> list[MetricLike]:
        """The fitted metrics in use, heaviest first."""
        return [metric for _, part in self.parts for metric in part.metrics]

    def members(self) -> Iterator[Member]:
        """Yield the candidates in use, heaviest first."""
        for (number, term), held_out in zip(
            self.places, self.held_out_by_member, strict=True
        ):
            weight, model = self.parts[number]
            if isinstance(model, MetricModel):
                weight *= model.terms[term].weight
                model = replace(
                    model, terms=[model.terms[term]._replace(weight=1)]
                )
            yield Member(model, weight, held_out)

    def predict(self, data: Data, workers: Workers) -> Floats:
        """Return the response values at new curves."""
        return self._mean(
            lambda m, part: m.predict(part, SERIAL), data, workers
        )

    def assess(self, data: Data, workers: Workers) -> tuple[Floats, Floats]:
        """Return those, and how strange each curve is to the members."""
        both = self._mean(
            lambda m, part: np.column_stack(m.assess(part, SERIAL)),
            data,
            workers,
        )
        return both[:, :-1], both[:, -1]

    def own_strangeness(self, rows: Indices) -> Floats:
        """Return how strange these training rows are among the others."""
        return np.asarray(
            sum(w * m.own_strangeness(rows) for w, m in self.parts)
        )

    def held_out(self, rows: Indices, workers: Workers) -> Floats:
        """Predict these training rows, without what each may not see."""
        return np.asarray(
            sum(w * m.held_out(rows, workers) for w, m in self.parts)
        )

    def weights(self, data: Data, workers: Workers) -> Floats:
        """Return what each training response counts in the predictions."""
        return np.asarray(
            sum(w * m.weights(data, workers) for w, m in self.parts)
        )

    def under_rule(self, rule: HeldOutRule) -> "Ensemble":
        """Return the same fit, but for what its held-out rows may not see."""
        parts = [(w, model.under_rule(rule)) for w, model in self.parts]
        return replace(self, parts=parts)

    def _mean(
        self,
        function: Callable[[Model, Data], Floats],
        data: Data,
        workers: Workers,
    ) -> Floats:
        batches = in_batches(len(data), _BATCH_CURVES)

        def weighted(part: tuple[float, Model]) -> Floats:
            weight, model = part
            return weight * np.vstack(
                [function(model, take_rows(data, b)) for b in batches]
            )

        # A few curves are predicted before workers would have started.
        workers = workers if len(data) > 16 else SERIAL
        return np.asarray(
            sum(workers.each(weighted, self.parts, "Predicting"))
        )


@dataclass(frozen=True, eq=False)
class EnsembleMethod:
    """Races the candidates under a bank of metrics, and weighs them."""

    bank: dict[str, MetricLike]
    choices: SharedChoices = OWN_CHOICES

    def fit(
        self, training: TrainingSet, rows: Indices, workers: Workers
    ) -> tuple[Ensemble, Floats]:
        """Return the model, and its held-out predictions of `rows`."""
        check_several(len(training))
        entries = entries_of(self.bank, training)
        trials, stack, report = race(
            entries, training, rows, workers, self.choices
        )
        weights = np.trim_zeros(report["weight"].to_numpy())
        used = trials[: len(weights)]
        models = list(dict.fromkeys(trial.model for trial in used))
        parts: list[tuple[float, MetricModel | PartiallyLinear]] = []
        places = [(0, 0)] * len(used)
        for number, model in enumerate(models):
            own = [i for i, trial in enumerate(used) if trial.model is model]
            total = float(weights[own].sum())
            for term, i in enumerate(own):
                places[i] = number, term
            if isinstance(model, MetricModel):
                terms = [
                    model.terms[used[i].term]._replace(
                        weight=weights[i] / total
                    )
                    for i in own
                ]
                # Another process sends back its own copy of the curves.
                model = MetricModel(model.metric, training, terms)
            parts.append((total, model))

        by_member = np.array([trial.held_out for trial in used])
        held_out = np.tensordot(weights, by_member, 1)
        # The weights saw the scored rows, so there they are cross-validated.
        held_out[np.isin(rows, training.scored)] = stack.cross_validated()
        scored = by_member[:, np.isin(rows, training.scored)]
        return Ensemble(parts, places, scored, self.bank, report), held_out
