"""The fit of a target, and the split of several into fits of their own."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from typing import NamedTuple, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .._data.headers import quoted
from .._data.inputs import take_rows
from .._data.responses import Response
from .._dependence.replicates import dissolved, joined
from .._dependence.training import Source, TrainingSet
from .._fitted_state import memo
from .._intervals.peers import NewCurves, SpreadChoice
from .._intervals.residuals import ResidualModel
from .._models.base import Model
from .._models.rare_classes import WithRareClasses
from .._numerics.arrays import Floats, Indices, Mask, squared_norms
from .._numerics.workers import SERIAL, Workers
from .._outliers.domain import (
    Domain,
    DomainScales,
    Novelty,
    Scatter,
    judged_rows,
)
from .._outliers.gross_errors import (
    suspect_responses,
)
from .._smoothers.embedding import plain_metric
from .._typing import Data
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


class Assessment(NamedTuple):
    """New curves, their predictions, and how strange they are.

    Attributes:
        data: The curves.
        values: The predicted response values.
        novelty: How each compares with the training curves.
        readings: The fits whose residuals apply, each with its rows.
        hidden: A variance that adds to that of the residuals, as for a gap, by
            curve and by target, class or point.
    """

    data: Data
    values: Floats
    novelty: Novelty
    readings: list[tuple["TargetFit", Indices]]
    hidden: Floats | float = 0.0

    def by_reading(
        self, function: Callable[["TargetFit", NewCurves], NDArray[S]]
    ) -> NDArray[S]:
        """Join the results of `function` on the curves of each reading."""
        width = self.readings[0][0].squared_errors.size
        hidden = np.broadcast_to(self.hidden, (len(self.values), width))
        results = [
            function(
                fit,
                NewCurves(
                    take_rows(self.data, rows),
                    self.values[rows],
                    Novelty(*(x[rows] for x in self.novelty)),
                    rows,
                    hidden[rows],
                ),
            )
            for fit, rows in self.readings
        ]
        order = np.argsort(np.concatenate([rows for _, rows in self.readings]))
        return np.concatenate(results)[order]


@dataclass(frozen=True, eq=False)
class TargetFit:
    """What a fitted estimator consists of, beside the data that it read.

    The scatter and the residual model would take longer than a Nadaraya-Watson
    fit itself, so they are computed when a prediction needs them.

    Attributes:
        training: The rows in use.
        model: The fitted smoother.
        held_out: Its held-out predictions of the scored rows.
        gross_errors: The rows of X with a wrong value.
        error_weights: Any factors on the rows' weights in the residual model.
        spreads: The choices of that model, if they were made before.
        scales: Likewise, those of the domain under the plain distance.
    """

    training: TrainingSet
    model: Model
    held_out: Floats
    gross_errors: Indices = field(default_factory=lambda: np.arange(0))
    error_weights: Floats | None = None
    spreads: list[SpreadChoice] | None = None
    scales: DomainScales | None = None

    @property
    def main_model(self) -> Model:
        """The model whose choices the estimator shows."""
        model = self.model
        return model.main if isinstance(model, WithRareClasses) else model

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
        return self._residual_model(self.training.scored, self.spreads)

    @memo
    def all_residuals(self) -> ResidualModel:
        """The residual model with the same choices, judged on all rows."""
        every = np.arange(len(self.training))
        return self._residual_model(every, self.residuals.choices)

    def residuals_at(self, level: float) -> ResidualModel:
        """Return `residuals`, unless too few would lie beyond the level."""
        n = len(self.held_out)
        # A quantile with under ten rows beyond it is unsteady.
        is_enough = n == len(self.training) or n * (1 - level) >= 10
        return self.residuals if is_enough else self.all_residuals

    def assess(self, data: Data, workers: Workers) -> Assessment:
        """Predict new curves, and judge how strange they are."""
        values, strangeness = self.model.assess(data, workers)
        plain = self.plain_domain.strangeness_of(data)
        strangeness = np.maximum(strangeness, _PLAIN_SHARE * plain)
        novelty = self.scatter.novelty(strangeness)
        return Assessment(
            data, values, novelty, [(self, np.arange(len(data)))]
        )

    def weights(self, data: Data, workers: Workers) -> Floats:
        """Return what each row in use counts in the predictions."""
        return self.model.weights(data, workers)

    def held_out_at(self, rows: Indices, workers: Workers) -> Floats:
        """Return the held-out predictions of any training rows."""
        scored = self.training.scored
        values = np.empty((len(rows), self.held_out.shape[1]))
        is_known = np.isin(rows, scored)
        values[is_known] = self.held_out[
            np.searchsorted(scored, rows[is_known])
        ]
        if not is_known.all():
            values[~is_known] = self.model.held_out(rows[~is_known], workers)
        return values

    def cross_validated(self, workers: Workers) -> Floats:
        """Predict each row in use as if its group were new."""
        return self.held_out_at(np.arange(len(self.training)), workers)

    def review(self, workers: Workers) -> Review:
        """Predict and judge every row of X, be it in use or not."""
        training = self.training
        every = np.arange(len(self.training))
        places = training.representatives
        held_out = self.cross_validated(workers)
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

    @memo
    def squared_errors(self) -> Floats:
        """The mean squared held-out error, by target, class or point."""
        scored = self.training.scored
        response = self.training.response
        errors = response.at_points(response.values[scored] - self.held_out)
        return self.training.rule.mean(errors**2, scored)

    def relative(self, variances: Floats) -> Floats:
        """Divide variances by the `squared_errors`, by curve and target.

        The classes, or the points of a response curve, are summed first.
        """
        errors = self.squared_errors
        response = self.training.response
        if response.n_targets == 1:
            variances = variances.sum(axis=1, keepdims=True)
            errors = errors.sum(keepdims=True)
        if response.classes is not None:
            # Add 1 / n to the Brier score, as a clean record is no certainty.
            errors = errors + 1 / effective_size(self.training.rule)
        # Where nothing was missed, as of a constant, only rounding varies.
        return variances / np.where(errors > 0, errors, np.inf)

    @memo
    def row_strangeness(self) -> Floats:
        """How strange each row of X is, on the scale of new curves."""
        places = self.training.representatives
        own = self.own_strangeness(np.arange(len(self.training)))
        found = own[places] / self.scatter.usual
        if len(unused := np.flatnonzero(places < 0)):
            data = take_rows(self.training.given, unused)
            found[unused] = self.assess(data, SERIAL.muted).novelty.strangeness
        return found

    def has_no_skill(self) -> bool:
        """Whether the held-out error is not clearly below that of a constant.

        The least of many errors is optimistic, so a small gain must also be
        two standard errors large.
        """
        scored = self.training.scored
        response = self.training.response
        rule = rule_among(self.training.rule, scored)
        y = response.matrix[scored]
        y, fitted = y - y[0], response.coordinates(self.held_out) - y[0]
        unit = np.abs(y).max()
        n = effective_size(rule)
        if unit == 0 or n < 10:
            return False
        plain = squared_norms((y - rule.mean(y)) / unit)
        gains = plain - squared_norms((y - fitted) / unit)
        error = np.sqrt(rule.mean((gains - rule.mean(gains)) ** 2) / n)
        return bool(rule.mean(gains) < min(2 * error, 0.15 * rule.mean(plain)))

    def __reduce__(self) -> tuple[object, ...]:
        return TargetFit, tuple(getattr(self, f.name) for f in fields(self))

    @memo
    def plain_domain(self) -> Domain:
        """Where the training curves lie, taken as they are."""
        return Domain(plain_metric(self.training), self.training, self.scales)

    def own_strangeness(self, rows: Indices) -> Floats:
        """Return how strange these training rows are among the others."""
        plain = _PLAIN_SHARE * self.plain_domain.own_strangeness(rows)
        return np.maximum(self.model.own_strangeness(rows), plain)

    def _residual_model(
        self, rows: Indices, choices: list[SpreadChoice] | None
    ) -> ResidualModel:
        held_out = self.held_out_at(rows, SERIAL)
        training = self.training
        if self.error_weights is not None:
            training = training.reweighted(self.error_weights)
        return ResidualModel(
            training.subset(rows), held_out, self.model.metrics, choices
        )


def joint_scatter(fits: list[TargetFit]) -> Scatter:
    """Return each training curve's largest strangeness under any of the fits.

    Ranking a new curve's largest among these is one test for all targets,
    where the least of their own p-values would raise too many alarms.
    """
    fullest = max(fits, key=lambda fit: len(fit.training))
    rows = fullest.training.rows[judged_rows(fullest.training.rule)]
    largest = np.max([fit.row_strangeness[rows] for fit in fits], axis=0)
    return Scatter(largest, fullest.scatter.rule)


def split_targets(source: Source, separates: bool) -> list[Source]:
    """Return a source for each target, or the one that they all share.

    Targets with gaps are separate in any case.
    """
    y = source.response.values
    size = source.response.n_targets
    if size == 1 or not (separates or np.isnan(y).any()):
        return [source]
    parts = []
    for name, target in zip(source.names or range(size), y.T, strict=True):
        weights = source.weights * ~np.isnan(target)
        if np.count_nonzero(weights) < min(2, len(y)):
            raise ValueError(
                f"The target {quoted(name)} is NaN in all rows, or all but 1 "
                "sample. Drop that column of y."
            )
        response = Response(target[:, np.newaxis], is_flat=True)
        parts.append(
            source._replace(response=response, weights=weights, names=None)
        )
    return parts


def common_groups(groups: list[Indices]) -> Indices:
    """Return the groups of one fit; of several, those that any of them has."""
    if len(groups) == 1:
        return groups[0]
    return functools.reduce(joined, [dissolved(g, g < 0) for g in groups])


def by_target(tables: list[pd.DataFrame], source: Source) -> pd.DataFrame:
    """Return the table of one fit; of several, all under their targets."""
    if len(tables) == 1:
        return tables[0]
    keys = source.names or range(len(tables))
    return pd.concat(tables, keys=keys, names=["target"])
