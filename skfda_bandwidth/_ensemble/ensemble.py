"""A weighted mean of models, which is a model itself.

`EnsembleMethod` fits candidates, each a smoother under one metric of a bank (a
dict of metrics by name), and keeps those that earn weight as the members of an
`Ensemble`. The weights come from held-out predictions of the scored rows, a
random subset of the training rows.

See "The automatic models" in docs/methods.md.
"""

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
from .._numerics.workers import ONE_BLAS_THREAD, SERIAL, Workers
from .._typing import Data, MetricLike
from .._validation import check_several
from ..selection._held_out import HeldOutRule
from .candidates import entries_of
from .screening import screen_and_fit

# Curves are predicted this many at a time, as the features that some metrics
# compute take far more memory than the curves.
_BATCH_CURVES = 1024
# Up to this many curves are predicted before parallel workers would start.
_SERIAL_CURVES = 16


class Member(NamedTuple):
    """One candidate's model, its weight, and its held-out predictions."""

    model: MetricModel | PartiallyLinear
    weight: float
    held_out: Floats


@dataclass(frozen=True, eq=False)
class Ensemble:
    """Fitted candidates, and the report of all that were tried.

    Attributes:
        parts: Pairs of a weight and a model. The smoothers under one metric
            are the terms of one model, so that they share its embedding (the
            features that the metric computes from each curve).
        places: For each candidate in use, heaviest first, the number of its
            part, and of its term there.
        held_out_by_member: The held-out predictions of the scored rows, of
            shape (members, rows, q).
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
        return self._weighted_mean(
            lambda m, part: m.predict(part, SERIAL), data, workers
        )

    def assess(self, data: Data, workers: Workers) -> tuple[Floats, Floats]:
        """Return the predictions at new curves, and the curves' strangeness.

        The strangeness is a scaled distance from the training curves, averaged
        over the models with their weights.
        """
        both = self._weighted_mean(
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
        """Return this fit with another held-out rule, without refitting."""
        parts = [(w, model.under_rule(rule)) for w, model in self.parts]
        return replace(self, parts=parts)

    def _weighted_mean(
        self,
        function: Callable[[Model, Data], Floats],
        data: Data,
        workers: Workers,
    ) -> Floats:
        """Return the weighted mean of ``function(model, data)`` over parts."""
        batches = in_batches(len(data), _BATCH_CURVES)

        def weighted(part: tuple[float, Model]) -> Floats:
            weight, model = part
            return weight * np.vstack(
                [function(model, take_rows(data, b)) for b in batches]
            )

        workers = workers if len(data) > _SERIAL_CURVES else SERIAL
        return np.asarray(
            sum(workers.each(weighted, self.parts, "Predicting"))
        )


@dataclass(frozen=True, eq=False)
class EnsembleMethod:
    """Screens the candidates under a bank of metrics, and weighs the best.

    Attributes:
        bank: The metrics to try, by name.
        choices: Lets two fits of the same rows, under different held-out
            rules, share their screening and their learnt metrics.
    """

    bank: dict[str, MetricLike]
    choices: SharedChoices = OWN_CHOICES

    @ONE_BLAS_THREAD
    def fit(
        self, training: TrainingSet, rows: Indices, workers: Workers
    ) -> tuple[Ensemble, Floats]:
        """Return the model, and its held-out predictions of `rows`."""
        check_several(len(training))
        # Step 1: fit and weigh the candidates. They come heaviest first, so
        # those without weight are at the end.
        entries = entries_of(self.bank, training)
        trials, stack, report = screen_and_fit(
            entries, training, rows, workers, self.choices
        )
        weights = np.trim_zeros(report["weight"].to_numpy())
        used = trials[: len(weights)]

        # Step 2: keep each model's terms in use, with weights that sum to 1.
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
                # A model fitted in another process has its own copy of the
                # training set. Rebuild it on ours, to keep only one.
                model = MetricModel(model.metric, training, terms)
            parts.append((total, model))

        # Step 3: combine the members' held-out predictions.
        by_member = np.array([trial.held_out for trial in used])
        held_out = np.tensordot(weights, by_member, 1)
        # The weights saw the scored rows, so there they are cross-validated.
        held_out[np.isin(rows, training.scored)] = stack.cross_validated()
        scored = by_member[:, np.isin(rows, training.scored)]
        return Ensemble(parts, places, scored, self.bank, report), held_out
