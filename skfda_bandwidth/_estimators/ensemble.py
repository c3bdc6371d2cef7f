"""A weighted mean of local constant and local linear fits."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from skfda.misc.kernels import epanechnikov

from .._core.euclidean import squared_norms
from .._core.neighbors import first_minimum, largest_count
from .._core.responses import Response, centered
from .._core.typing import Floats, Indices
from .._core.workers import Workers
from ..selection import KNeighborsSelector
from .bank import View
from .base import Model
from .fits import N_FOLDS, Fit, Recipe, folds, held_out
from .local_constant import LocalConstantFit
from .local_linear import MOST_NEIGHBORS, LocalLinearFit
from .space import MetricSpace
from .stacking import combination_weights, nearest_probabilities

_SCORED_CURVES = 1000
_GLOBAL_COMPONENTS = 300
# Ridge fits of classes are too timid; one of these factors undoes that.
_SHARPNESS = (1.0, 1.25, 1.6, 2.0, 2.5)
# How far beyond the range of y a linear fit may go, as a share of the range.
_OVERSHOOT = 0.5


@dataclass(eq=False)
class _Candidate:
    view: str
    kind: str
    recipe: Recipe
    fit: Fit
    prior: float
    sharpness: float = 1.0
    weight: float = 0.0

    def finish(self, values: Floats) -> Floats:
        """Turn the fit's raw values into plausible responses."""
        response = self.fit.response
        if response.classes is not None:
            return nearest_probabilities(values * self.sharpness)
        low, high = response.values.min(axis=0), response.values.max(axis=0)
        margin = _OVERSHOOT * (high - low)
        return np.asarray(values.clip(low - margin, high + margin))


class Ensemble(Model):
    """Fits every view, and weighs the fits by their held-out errors."""

    def __init__(
        self,
        views: dict[str, View],
        data: Any,
        response: Response,
        seed: int,
        workers: Workers,
    ) -> None:
        self.response, self._seed = response, seed
        first = MetricSpace.fit(
            next(iter(views.values())).metric, data, response
        )
        order = first.shuffled(seed, response, workers.quiet())[
            :_SCORED_CURVES
        ]
        self._scored = np.sort(order)
        work = partial(self._try_view, data)
        tried = [
            pair
            for pairs in workers.each(work, list(views.items()), "Metrics")
            for pair in pairs
        ]
        candidates = [candidate for candidate, _ in tried]
        values = np.array([predictions for _, predictions in tried])

        truth = response.values[self._scored]
        residuals = np.array([response.coordinates(v - truth) for v in values])
        classifies = response.classes is not None
        spread = 1.0 if classifies else centered(response.matrix)[1] or 1.0
        weigh = partial(
            combination_weights,
            priors=np.array([candidate.prior for candidate in candidates]),
            classifies=classifies,
        )
        weights = weigh(residuals / spread)
        # The weights have seen these responses too, so intervals need them
        # cross-validated.
        self._nested = np.empty_like(truth)
        for train, test in folds(np.searchsorted(self._scored, order)):
            others = weigh(residuals[:, train] / spread)
            self._nested[test] = np.tensordot(others, values[:, test], 1)

        self.report = _report(candidates, residuals, weights)
        members: dict[str, list[_Candidate]] = {}
        for weight, candidate in zip(weights, candidates, strict=True):
            if weight > 0:
                candidate.weight = weight
                members.setdefault(candidate.view, []).append(candidate)
        self._members = list(members.values())

    def predict(self, data: Any, workers: Workers) -> Floats:
        """Return the weighted mean of the members' predictions."""
        work = partial(self._predict_view, data)
        views = list(range(len(self._members)))
        return np.asarray(sum(workers.each(work, views, "Predicting")))

    def held_out(self, workers: Workers) -> Floats:
        """Predict each training curve by fits and weights that left it out."""
        total = np.zeros_like(self.response.values)
        if len(self._scored) < len(total):
            for members in self._members:
                rows = members[0].fit.space.among_training(workers)
                raw = self._held_out(members, rows)
                for member, values in zip(members, raw, strict=True):
                    total += member.weight * member.finish(values)
        total[self._scored] = self._nested
        return total

    def spaces(self) -> list[MetricSpace]:
        """Return the space of each view in use."""
        return [members[0].fit.space for members in self._members]

    def _predict_view(self, data: Any, view: int) -> Floats:
        members = self._members[view]
        rows = members[0].fit.space.to_training(data, Workers())
        parts = (m.weight * m.finish(m.fit.predict(rows)) for m in members)
        return np.asarray(sum(parts))

    def _held_out(self, candidates: list[_Candidate], rows: Any) -> Floats:
        fits = [(candidate.recipe, candidate.fit) for candidate in candidates]
        return held_out(fits, rows, self._seed)

    def _try_view(
        self, data: Any, item: tuple[str, View]
    ) -> list[tuple[_Candidate, Floats]]:
        """Return the view's candidates, and their held-out predictions."""
        name, (metric, prior) = item
        response = self.response
        space = MetricSpace.fit(metric, data, response)
        rows = space.among_training(Workers()).subset(self._scored).kept()
        candidates = [
            _Candidate(
                name,
                kind,
                recipe,
                recipe(space, response, rows),
                1.0 if kind == "local constant" else prior,
            )
            for kind, recipe in _recipes(space).items()
        ]
        results = []
        raw = self._held_out(candidates, rows)
        for candidate, values in zip(candidates, raw, strict=True):
            if (
                response.classes is not None
                and candidate.kind != "local constant"
            ):
                truth = response.values[self._scored]
                candidate.sharpness = _best_sharpness(values, truth)
            results.append((candidate, candidate.finish(values)))
        return results


def _recipes(space: MetricSpace) -> dict[str, Recipe]:
    recipes: dict[str, Recipe] = {
        "local constant": partial(
            LocalConstantFit,
            bandwidth=KNeighborsSelector(),
            kernel=epanechnikov,
        )
    }
    if space.semimetric.is_euclidean:
        recipes["local linear"] = _local_linear
        recipes["linear"] = partial(
            LocalLinearFit,
            kernel=epanechnikov,
            n_neighbors="all",
            default_components=_GLOBAL_COMPONENTS,
        )
    return recipes


def _local_linear(space: MetricSpace, response: Response, rows: Any) -> Fit:
    most = min(largest_count(len(space)), MOST_NEIGHBORS)
    counts: Indices = np.array([max(8, most // 8), max(12, most // 3), most])
    return LocalLinearFit(
        space,
        response,
        rows,
        kernel=epanechnikov,
        n_neighbors=counts.clip(1, most),
    )


def _best_sharpness(scores: Floats, truth: Floats) -> float:
    errors = [
        squared_norms(nearest_probabilities(scores * factor) - truth).mean()
        for factor in _SHARPNESS
    ]
    return _SHARPNESS[int(first_minimum(np.array(errors), 1.0))]


def _report(
    candidates: list[_Candidate], residuals: Floats, weights: Floats
) -> pd.DataFrame:
    report = pd.DataFrame(
        {
            "metric": [candidate.view for candidate in candidates],
            "fit": [candidate.kind for candidate in candidates],
            "error": squared_norms(residuals).mean(axis=1),
            "weight": weights,
            "validation": [
                f"{N_FOLDS}-fold"
                if candidate.fit.space.semimetric.uses_response
                else "leave-one-out"
                for candidate in candidates
            ],
        }
    )
    return report.sort_values(
        ["weight", "error"], ascending=[False, True], ignore_index=True
    )
