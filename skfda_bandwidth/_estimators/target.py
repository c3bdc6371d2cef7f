"""The fit of one target, or of several that share it."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from .._calibration.novelty import Novelty, Scatter
from .._calibration.peers import NewCurves
from .._calibration.residuals import ResidualModel
from .._data.inputs import take_rows
from .._models.base import Model, Recipe
from .._models.domain import Domain, judged_rows
from .._models.embedding import plain_metric
from .._models.rare_classes import RareClasses, with_common_pooled
from .._models.wrong_responses import (
    may_be_wrong,
    suspect_responses,
    wrong_responses,
)
from .._numerics.arrays import TIE, Floats, Indices, Mask, squared_norms
from .._numerics.workers import SERIAL, Workers
from .._rows.hedge import LenientShare, other_reading
from .._rows.training import TrainingSet
from .._rows.wrong_curves import wrong_curves
from .._storage import memo
from .._typing import Data, MetricLike
from ..selection._splits import effective_size, rule_among

S = TypeVar("S", bound=np.generic)

# A metric may be blind to zeros or wrong units. So the plain distance counts
# too, but only so far that valid changes of level stay within the domain.
_PLAIN_SHARE = 1 / 3


class Review(NamedTuple):
    """What one fit makes of all the given rows."""

    predicted: Floats
    typicality: Floats
    suspects: Mask


class Correction(NamedTuple):
    """What held-out standards from another instrument say of a fit.

    Attributes:
        error_factor: Their errors, over those of the training rows.
        strangeness_factor: Their strangeness, likewise.
    """

    error_factor: float
    strangeness_factor: float


class Assessment(NamedTuple):
    """New curves, their predictions, and how strange they are.

    Attributes:
        data: The curves.
        values: The predicted response values.
        novelty: How each compares with the training curves.
        readings: The fits whose residuals apply, each with its rows.
    """

    data: Data
    values: Floats
    novelty: Novelty
    readings: list[tuple["TargetFit", Indices]]

    def by_reading(
        self, function: Callable[["TargetFit", NewCurves], NDArray[S]]
    ) -> NDArray[S]:
        """Join the results of `function` on the curves of each reading."""
        results = [
            function(
                fit,
                NewCurves(
                    take_rows(self.data, rows),
                    self.values[rows],
                    Novelty(*(x[rows] for x in self.novelty)),
                    rows,
                ),
            )
            for fit, rows in self.readings
        ]
        order = np.argsort(np.concatenate([rows for _, rows in self.readings]))
        return np.concatenate(results)[order]


@dataclass(frozen=True, eq=False)
class TargetFit:
    """What a fitted estimator consists of, beside the data that it read.

    The scatter and the residual model only summarise these fields. They would
    take longer than a Nadaraya-Watson fit itself, so they are computed when a
    prediction needs them, and are not stored.

    Attributes:
        training: The rows in use.
        model: The fitted smoother.
        held_out: Its held-out predictions of the scored rows.
        gross_errors: The rows of X with a wrong value.
        discounts: In a saved model, any factors by which doubtful rows were
            weighted down.
        hedge: If it is in doubt which rows are dependent, a fit that holds
            less out, and its share in each prediction.
        rare: The fit that answers for rare classes, if there are any.
        correction: For an adapted model, what its standards say.
    """

    training: TrainingSet
    model: Model
    held_out: Floats
    gross_errors: Indices = field(default_factory=lambda: np.arange(0))
    discounts: Floats | None = None
    hedge: tuple["TargetFit", LenientShare] | None = None
    rare: RareClasses | None = None
    correction: Correction | None = None

    @memo
    def scatter(self) -> Scatter:
        """How strange the training curves are among themselves."""
        rows = judged_rows(self.training.rule)
        return Scatter(
            self.own_strangeness(rows), rule_among(self.training.rule, rows)
        )

    @memo
    def residuals(self) -> ResidualModel:
        """How responses scatter, judged on the scored rows."""
        return self._residual_model(self.training.scored)

    @memo
    def all_residuals(self) -> ResidualModel:
        """The same, judged on all rows."""
        return self._residual_model(np.arange(len(self.training)))

    def residuals_at(self, level: float) -> ResidualModel:
        """Return `residuals`, unless too few would lie beyond the level."""
        n = len(self.held_out)
        # A quantile with under ten rows beyond it is unsteady.
        is_enough = n == len(self.training) or n * (1 - level) >= 10
        return self.residuals if is_enough else self.all_residuals

    def assess(self, data: Data, workers: Workers) -> Assessment:
        """Predict new curves, and judge how strange they are."""
        values, strangeness = self.model.assess(data, workers)
        if self.rare is not None:
            found = self.rare.model.predict(data, workers)
            values = self.rare.joined(values, found)
        plain = self._plain_domain.strangeness_of(data)
        strangeness = np.maximum(strangeness, _PLAIN_SHARE * plain)
        errors, usual = self.correction or (1, 1)
        novelty, rows = (
            self.scatter.novelty(strangeness / usual),
            np.arange(len(data)),
        )
        novelty.spread[:] = errors
        if self.hedge is None:
            return Assessment(data, values, novelty, [(self, rows)])
        other, share = self.hedge[0].assess(data, workers), self.hedge[1](data)
        values += share[:, np.newaxis] * (other.values - values)
        is_near = self.hedge[1].is_decisive(share)
        readings = [(self, rows[~is_near]), (self.hedge[0], rows[is_near])]
        novelty = Novelty(*np.where(is_near, other.novelty, novelty))
        return Assessment(
            data, values, novelty, [r for r in readings if len(r[1])]
        )

    def weights(self, data: Data, workers: Workers) -> Floats:
        """Return what each row in use counts in the predictions."""
        weights = self.model.weights(data, workers)
        if self.hedge is not None:
            other, share = (
                self.hedge[0].weights(data, workers),
                self.hedge[1](data),
            )
            weights += share[:, np.newaxis] * (other - weights)
        return weights

    def held_out_at(self, rows: Indices, workers: Workers) -> Floats:
        """Return the held-out predictions of any training rows."""
        scored = self.training.scored
        values = np.empty((len(rows), self.held_out.shape[1]))
        is_known = np.isin(rows, scored)
        values[is_known] = self.held_out[
            np.searchsorted(scored, rows[is_known])
        ]
        if not is_known.all():
            found = self.model.held_out(rest := rows[~is_known], workers)
            if self.rare is not None:
                rare = self.rare.model.held_out(rest, workers)
                found = self.rare.joined(found, rare)
            values[~is_known] = found
        return values

    def review(self, workers: Workers) -> Review:
        """Predict and judge every row of X, be it in use or not."""
        training, every = self.training, np.arange(len(self.training))
        places, held_out = (
            training.representatives,
            self.held_out_at(every, workers),
        )
        typicality = self.scatter.p_values(self.own_strangeness(every), 0)
        suspects = suspect_responses(training, held_out)
        review = Review(
            held_out[places],
            typicality[places],
            suspects[places] & (places >= 0),
        )
        review.suspects[self.gross_errors] = True
        if len(unused := np.flatnonzero(places < 0)):
            new = self.assess(take_rows(training.given, unused), workers)
            review.predicted[unused] = new.values
            review.typicality[unused] = new.novelty.typicality
        return review

    def spread_if_unseen(self, unseen: Floats, known: Floats) -> Floats:
        """Return the factor on the errors of curves with this share unseen.

        The squared error is linear in that share, which is `known` for the
        rows of X. With nothing seen, it is the variance of the response.
        """
        scored, response = self.training.scored, self.training.response
        y, own = response.matrix[scored], known[self.training.rows[scored]]
        error = squared_norms(y - response.coordinates(self.held_out)).mean()
        ratio = y.var(axis=0).sum() / error if error else 1
        slope = max(ratio - 1, 0) / max(1 - own.mean(), TIE)
        # Well-seen curves keep the noise, which is some part of the error.
        least = 0.5 if own.any() else 1
        squares = 1 + slope * (unseen - own.mean())
        return np.asarray(np.sqrt(squares.clip(least)))

    def has_no_skill(self) -> bool:
        """Whether the held-out error is not clearly below that of a constant.

        The least of many errors is optimistic, so a small gain must also be
        two standard errors large.
        """
        scored, response = self.training.scored, self.training.response
        rule, y = (
            rule_among(self.training.rule, scored),
            response.matrix[scored],
        )
        y, fitted = y - y[0], response.coordinates(self.held_out) - y[0]
        unit, n = np.abs(y).max(), effective_size(rule)
        if (
            unit == 0
            or n < 10
            or (self.hedge and not self.hedge[0].has_no_skill())
        ):
            return False
        plain = squared_norms((y - rule.mean(y)) / unit)
        gains = plain - squared_norms((y - fitted) / unit)
        error = np.sqrt(rule.mean((gains - rule.mean(gains)) ** 2) / n)
        return bool(rule.mean(gains) < min(2 * error, 0.15 * rule.mean(plain)))

    def __reduce__(self) -> tuple[object, ...]:
        return TargetFit, tuple(getattr(self, f.name) for f in fields(self))

    @memo
    def _plain_domain(self) -> Domain:
        return Domain(plain_metric(self.training), self.training)

    def own_strangeness(self, rows: Indices) -> Floats:
        """Return how strange these training rows are among the others."""
        plain = _PLAIN_SHARE * self._plain_domain.own_strangeness(rows)
        return np.asarray(np.maximum(self.model.own_strangeness(rows), plain))

    def _residual_model(self, rows: Indices) -> ResidualModel:
        held_out = self.held_out_at(rows, SERIAL)
        training = self.training
        if self.discounts is not None:  # New rows may err as much as those.
            training = training.reweighted(1 / self.discounts)
        return ResidualModel(
            training.subset(rows), held_out, self.model.metrics
        )


def fit_target(
    whole: TrainingSet,
    recipe: Recipe,
    judging_metric: MetricLike,
    workers: Workers,
    *,
    drops: bool,
    hedges: bool,
    minds_rare: bool,
) -> TargetFit:
    """Fit, without the rows that seem wrong if it `drops` them."""
    is_sound = ~wrong_curves(whole.data, whole.response, whole.rule)
    sound = whole.subset(np.flatnonzero(is_sound))
    if drops:
        is_sound[is_sound] = ~wrong_responses(sound, judging_metric)
        training = whole.subset(np.flatnonzero(is_sound))
        fit = _fit(training, recipe, workers, minds_rare)
    else:
        fit = _fit(whole, recipe, workers, minds_rare)
        if may_be_wrong(whole, fit.held_out):
            is_sound[is_sound] = ~wrong_responses(sound, judging_metric)
    wrong = np.flatnonzero(np.append(~is_sound, False)[whole.representatives])
    hedge = None
    if hedges and (other := other_reading(fit.training)):
        lenient, share = other
        hedge = _fit(lenient, recipe, workers, minds_rare), share
    return replace(fit, gross_errors=wrong, hedge=hedge)


def _fit(
    training: TrainingSet, recipe: Recipe, workers: Workers, minds_rare: bool
) -> TargetFit:
    model, held_out = recipe(training, training.scored, workers)
    has_classes = training.response.classes is not None
    if not (
        minds_rare and has_classes and (found := with_common_pooled(training))
    ):
        return TargetFit(training, model, held_out)
    second, values = recipe(found[1], training.scored, workers)
    rare = RareClasses(found[0], second)
    return TargetFit(training, model, rare.joined(held_out, values), rare=rare)
