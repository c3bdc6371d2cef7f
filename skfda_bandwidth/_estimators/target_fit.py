"""The fit of one target, and the split of several into fits of their own.

- The *rows in use* are the rows of X that have a weight and were not set
  aside; exact copies may be merged into one.
- A *held-out* prediction of a row is made without that row, its group, and its
  neighbours within the gap.
- The *scored rows* are the subset of the rows in use whose held-out errors
  rank and calibrate fits.
- *Strangeness* is a curve's scaled distance from the training curves, and
  *typicality* its conformal p-value. See "Strangeness" in docs/methods.md.

In shapes, q counts the columns of the encoded response.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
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
    StrangenessDistribution,
    judged_rows,
)
from .._outliers.wrong_responses import suspect_responses
from .._smoothers.embedding import plain_metric
from .._typing import Data
from ..selection._splits import effective_size, renumbered, rule_among

S = TypeVar("S", bound=np.generic)

# A fitted metric may not notice a curve of zeros, or one in wrong units. So
# the strangeness under the plain distance counts too, times this factor, which
# keeps valid changes of level within the domain.
_PLAIN_SHARE = 1 / 3
# A quantile with fewer rows beyond it is unsteady.
_FEWEST_IN_TAIL = 10
# With fewer independent rows, a fit is never said to have no skill.
_FEWEST_TO_TEST_SKILL = 10
# A fit has skill if its gain over a constant reaches this many standard
# errors, or this share of the constant's squared error.
_SKILL_STANDARD_ERRORS = 2
_SKILL_SHARE = 0.15


class Review(NamedTuple):
    """One fit's diagnosis of each of the n rows of X.

    Attributes:
        predicted: The held-out predictions, of shape (n, q).
        typicality: How like the other training curves each is, as (n,).
        suspects: Marks the rows that seem wrong, as (n,).
    """

    predicted: Floats
    typicality: Floats
    suspects: Mask


class Assessment(NamedTuple):
    """The predictions of m new curves, and how strange the curves are.

    Attributes:
        data: The curves.
        values: The predicted encoded responses, of shape (m, q).
        novelty: How each compares with the training curves.
        readings: Pairs of a fit and the curves to which its residuals apply. A
            plain fit has one pair; a blend of two fits may have two.
        hidden: A variance that adds to that of the residuals, such as that due
            to missing points. It is by curve and by target, class or point.
    """

    data: Data
    values: Floats
    novelty: Novelty
    readings: list[tuple["TargetFit", Indices]]
    hidden: Floats | float = 0.0

    def by_reading(
        self, function: Callable[["TargetFit", NewCurves], NDArray[S]]
    ) -> NDArray[S]:
        """Call `function` on each fit in `readings`, with that fit's curves.

        The results have a row for each curve, and are joined in the curves'
        original order.
        """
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
    """The fitted model of a target, with its held-out errors and its domain.

    `scatter` and `residuals` would take longer than a Nadaraya-Watson fit
    itself, so they are computed when a prediction first needs them.

    Attributes:
        training: The rows in use.
        model: The fitted smoother.
        held_out: Its held-out predictions, of shape (scored rows, q).
        gross_errors: The rows of X with a wrong value.
        error_weights: Any factors on the rows' weights in the residual model.
        spreads: The residual model's choices, if they were made before.
        scales: The scales of `plain_domain`, if they were chosen before.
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
        """The model without any second fit for rare classes."""
        model = self.model
        return model.main if isinstance(model, WithRareClasses) else model

    @memo
    def scatter(self) -> StrangenessDistribution:
        """The distribution of strangeness among held-out training curves."""
        rows = judged_rows(self.training.rule)
        return StrangenessDistribution(
            self.own_strangeness(rows), rule_among(self.training.rule, rows)
        )

    @memo
    def residuals(self) -> ResidualModel:
        """The model of the errors, fitted on the scored rows."""
        return self._residual_model(self.training.scored, self.spreads)

    @memo
    def all_residuals(self) -> ResidualModel:
        """The model of the errors on all rows, with the same choices."""
        every = np.arange(len(self.training))
        return self._residual_model(every, self.residuals.choices)

    def residuals_at(self, level: float) -> ResidualModel:
        """Return the model of the errors to use at a confidence level.

        It is that of the scored rows, unless too few of them would lie beyond
        the level. All the rows in use then serve.
        """
        n = len(self.held_out)
        is_enough = (
            n == len(self.training) or n * (1 - level) >= _FEWEST_IN_TAIL
        )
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
        """Return the training rows' weights, as (new curves, rows in use)."""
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
        # Rows that the fit did not use are predicted as new curves.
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
        """Divide variances by the mean squared held-out error.

        `variances` has a row for each curve, and a column for each target,
        class or point of a response curve. Classes and points are summed
        first, so the result has the shape (curves, targets).
        """
        errors = self.squared_errors
        response = self.training.response
        if response.n_targets == 1:
            variances = variances.sum(axis=1, keepdims=True)
            errors = errors.sum(keepdims=True)
        if response.classes is not None:
            # Add 1 / n to the Brier score, because no error on n rows does not
            # mean that the true error is 0.
            errors = errors + 1 / effective_size(self.training.rule)
        # A target without error, such as a constant, gets the ratio 0: any
        # variance of its predictions is rounding.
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

        The fit was chosen for the least of many errors, which is optimistic.
        So a small gain counts only if it is also statistically significant.
        """
        scored = self.training.scored
        response = self.training.response
        rule = rule_among(self.training.rule, scored)
        y = response.matrix[scored]
        # Shift and scale, so that a constant y is exactly 0 and no square
        # overflows.
        fitted = response.coordinates(self.held_out) - y[0]
        y = y - y[0]
        unit = np.abs(y).max()
        n = effective_size(rule)
        if unit == 0 or n < _FEWEST_TO_TEST_SKILL:
            return False
        baseline = squared_norms((y - rule.mean(y)) / unit)
        gains = baseline - squared_norms((y - fitted) / unit)
        mean_gain = rule.mean(gains)
        standard_error = np.sqrt(rule.mean((gains - mean_gain) ** 2) / n)
        needed = min(
            _SKILL_STANDARD_ERRORS * standard_error,
            _SKILL_SHARE * rule.mean(baseline),
        )
        return bool(mean_gain < needed)

    def __reduce__(self) -> tuple[object, ...]:
        return TargetFit, tuple(getattr(self, f.name) for f in fields(self))

    @memo
    def plain_domain(self) -> Domain:
        """Where the training curves lie under a plain distance, such as L2."""
        return Domain(plain_metric(self.training), self.training, self.scales)

    def own_strangeness(self, rows: Indices) -> Floats:
        """Return how strange these training rows are among the others."""
        plain = _PLAIN_SHARE * self.plain_domain.own_strangeness(rows)
        return np.maximum(self.model.own_strangeness(rows), plain)

    def _residual_model(
        self, rows: Indices, choices: list[SpreadChoice] | None
    ) -> ResidualModel:
        """Build the model of the errors on these rows; reuse any `choices`."""
        held_out = self.held_out_at(rows, SERIAL)
        training = self.training
        if self.error_weights is not None:
            training = training.reweighted(self.error_weights)
        return ResidualModel(
            training.subset(rows), held_out, self.model.metrics, choices
        )


def joint_scatter(fits: list[TargetFit]) -> StrangenessDistribution:
    """Return each training curve's largest strangeness under any of the fits.

    Ranking a new curve's largest among these is one test for all targets,
    where the least of their own p-values would raise too many alarms.
    """
    fullest = max(fits, key=lambda fit: len(fit.training))
    rows = fullest.training.rows[judged_rows(fullest.training.rule)]
    largest = np.max([fit.row_strangeness[rows] for fit in fits], axis=0)
    return StrangenessDistribution(largest, fullest.scatter.rule)


def split_targets(source: Source, separates: bool) -> list[Source]:
    """Return a source for each target, or the one that they all share.

    The targets are split if `separates` is true, and also if y has missing
    values, because each target then has its own rows.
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
        names = source.names and [name]
        parts.append(
            source._replace(response=response, weights=weights, names=names)
        )
    return parts


def without_gross_errors(source: Source, fits: list[TargetFit]) -> Source:
    """Return the source without the values that its fits found wrong.

    A row that is wrong for all the fits loses its weight. One that is wrong
    for some targets gets NaN there, and still serves the others.
    """
    rows = np.arange(len(source.data))
    is_wrong = np.column_stack([np.isin(rows, f.gross_errors) for f in fits])
    y = source.response.values
    is_lost = np.asarray((is_wrong | np.isnan(y)).all(axis=1))
    values = np.where(is_wrong & ~is_lost[:, np.newaxis], np.nan, y)
    return source._replace(
        response=replace(source.response, values=values),
        weights=source.weights * ~is_lost,
    )


def common_groups(groups: list[Indices]) -> Indices:
    """Merge the fits' groups: rows are together if any fit joins them.

    Each array has a group for each row of X, and -1 for a row not in use.
    """
    if len(groups) == 1:
        return groups[0]
    merged = functools.reduce(joined, [dissolved(g, g < 0) for g in groups])
    is_used = np.max(groups, axis=0) >= 0
    merged[is_used] = renumbered(merged[is_used])
    return np.where(is_used, merged, -1)


def by_target(tables: list[pd.DataFrame], source: Source) -> pd.DataFrame:
    """Stack the fits' tables under their targets' names, if several."""
    if len(tables) == 1:
        return tables[0]
    keys = source.names or range(len(tables))
    return pd.concat(tables, keys=keys, names=["target"])
