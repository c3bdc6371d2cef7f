"""A linear effect of some columns, beside any model of the others."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, cast

import numpy as np
import pandas as pd
from scipy import stats

from .._data.covariates import Design
from .._data.form import InputForm
from .._data.responses import Response
from .._dependence.inferred_rule import with_serial_gap
from .._dependence.training import TrainingSet
from .._numerics.arrays import Floats, Indices, Mask, in_batches, seeded_subset
from .._numerics.workers import SERIAL, Workers, shared_by
from .._typing import Data, DataLike, MetricLike
from ..selection._held_out import HeldOutRule
from ..selection._splits import dependent_clusters
from .base import Method, Model

_BATCH_VALUES = 2**21
# Keeps a coefficient finite without the only cluster that tells of it.
_RIDGE = 1e-8
# Its variance then grows by more than this factor.
_UNDETERMINED = 1e5
# The coefficients have settled when a step is this share of their standard
# errors, which usually takes two.
_SETTLED = 0.05
_MOST_STEPS = 6


class LeastSquares:
    """Weighted regressions on one matrix, without an intercept."""

    def __init__(self, matrix: Floats, rule: HeldOutRule) -> None:
        largest = np.abs(matrix).max(axis=0)
        self._units = np.where(largest > 0, largest, 1)
        self._matrix = matrix / self._units
        self._clusters = dependent_clusters(rule)
        self._weighted = self._matrix * rule.weights[:, np.newaxis]
        self._inner = self._weighted.T @ self._matrix
        self._inner += _RIDGE * np.eye(len(largest))

    def solve(self, y: Floats) -> Floats:
        """Return the coefficients."""
        found = np.linalg.solve(self._inner, self._weighted.T @ y)
        return np.asarray(found / self._units)

    def shifts(self, residuals: Floats) -> Floats:
        """Return how the coefficients move without each cluster."""
        shifts = [
            np.linalg.solve(
                inners,
                -np.array([residuals[m] @ self._weighted[m] for m in members])[
                    ..., np.newaxis
                ],
            )
            for members, inners in self._without_each()
        ]
        return np.asarray(np.vstack(shifts)[..., 0] / self._units)

    def rests_on_one_cluster(self) -> Mask:
        """Mark the coefficients that are undetermined without some cluster."""
        variances = [
            np.linalg.inv(inners).diagonal(0, 1, 2).max(axis=0)
            for _, inners in self._without_each()
        ]
        usual = np.linalg.inv(self._inner).diagonal()
        return np.asarray(np.max(variances, axis=0) > _UNDETERMINED * usual)

    def _without_each(self) -> Iterator[tuple[list[Indices], Floats]]:
        """Yield batches of clusters, and the inner products without each."""
        order = np.argsort(self._clusters)
        size = max(len(self._inner), 1)
        members = np.split(order, np.bincount(self._clusters).cumsum()[:-1])
        for batch in in_batches(len(members), _BATCH_VALUES // size**2):
            own = [
                self._weighted[m].T @ self._matrix[m] for m in members[batch]
            ]
            yield members[batch], self._inner - np.array(own)


def standard_errors(shifts: Floats) -> Floats:
    """Return the jackknife's, from a row of shifts for each cluster."""
    return np.asarray(np.hypot.reduce(shifts) * (1 - 1 / len(shifts)) ** 0.5)


def coefficient_table(
    values: pd.Series, errors: Floats, freedom: int, level: float
) -> pd.DataFrame:
    """Return Student's intervals and two-sided p-values."""
    reach = stats.t.ppf((1 + level) / 2, freedom) * errors
    with np.errstate(divide="ignore", invalid="ignore"):
        p_values = 2 * stats.t.sf(np.abs(values / errors), freedom)
    return pd.DataFrame(
        {
            "coefficient": values,
            "std_error": errors,
            "lower": values - reach,
            "upper": values + reach,
            "p_value": p_values,
        }
    )


@dataclass(frozen=True, eq=False)
class PartiallyLinear:
    """Robinson's estimator, on held-out residuals.

    Attributes:
        design: Codes the linear columns.
        coefficients: Their effects.
        errors: The standard errors of those; NaN where the data cannot tell.
        freedom: The degrees of freedom of the errors.
        effect_range: The least and the greatest linear part in training.
        form: The form of the other columns.
        training: Those columns, and what the linear ones leave of y.
        inner: The model of that.
        inner_held_out: Its held-out predictions of all rows.
        all_held_out: Those of the whole model.
    """

    design: Design
    coefficients: Floats
    errors: Floats
    freedom: int
    effect_range: tuple[float, float]
    form: InputForm
    training: TrainingSet
    inner: Model
    inner_held_out: Floats
    all_held_out: Floats

    @property
    def metrics(self) -> list[MetricLike]:
        """None, as the inner model's take other columns."""
        return []

    def linear_part(self, data: Data) -> Floats:
        """Return the effect of the linear columns, as a column."""
        return self.design.matrix(data) @ self.coefficients[:, np.newaxis]

    def predict(self, data: Data, workers: Workers) -> Floats:
        """Return the response values at new rows."""
        return self.inner.predict(
            self._rest(data), workers
        ) + self.linear_part(data)

    def assess(self, data: Data, workers: Workers) -> tuple[Floats, Floats]:
        """Return those, and how strange each row's curves or columns are."""
        values, strangeness = self.inner.assess(self._rest(data), workers)
        low, high = self.effect_range
        effects = self.linear_part(data)
        beyond = np.abs(2 * effects[:, 0] - low - high) / (
            high - low or np.inf
        )
        return values + effects, np.where(
            beyond > 1, np.maximum(strangeness, beyond), strangeness
        )

    def own_strangeness(self, rows: Indices) -> Floats:
        """Return how strange these training rows are among the others."""
        return self.inner.own_strangeness(rows)

    def held_out(self, rows: Indices, workers: Workers) -> Floats:
        """Predict these training rows, without what each may not see."""
        return self.all_held_out[rows]

    def weights(self, data: Data, workers: Workers) -> Floats:
        """Return the weights of the inner model."""
        return self.inner.weights(self._rest(data), workers)

    def under_rule(self, rule: HeldOutRule) -> "PartiallyLinear":
        """Return the same fit, but for what its held-out rows may not see."""
        inner = self.inner.under_rule(rule)
        held_out = inner.held_out(np.arange(len(rule)), SERIAL)
        return replace(
            self,
            inner=inner,
            inner_held_out=held_out,
            all_held_out=self.all_held_out - self.inner_held_out + held_out,
        )

    def _rest(self, data: Data) -> Data:
        rest = cast(pd.DataFrame, data).drop(columns=list(self.design.shares))
        return self.form.conform(rest, "PartiallyLinearRegressor")


def without_columns(
    training: TrainingSet,
    linear: list[Hashable],
    read: Callable[[DataLike], tuple[Data, InputForm]],
) -> tuple[TrainingSet, InputForm]:
    """Return what the inner model learns from, as `read` makes it."""
    data, form = read(cast(pd.DataFrame, training.given).drop(columns=linear))
    return replace(training, given=data), form


@dataclass(frozen=True, eq=False)
class Robinson:
    """Fits a partially linear model to a frame, for one target.

    Attributes:
        linear: The names of the linear columns.
        read: Reads the other columns.
        inner: Fits a model on those.
        infers_gap: Whether serial correlation may widen the standard errors.
    """

    linear: list[Hashable]
    read: Callable[[DataLike], tuple[Data, InputForm]]
    inner: Method
    infers_gap: bool

    def fit(
        self, training: TrainingSet, rows: Indices, workers: Workers
    ) -> tuple[PartiallyLinear, Floats]:
        """Return the model, and its held-out predictions of `rows`."""
        curves, form = without_columns(training, self.linear, self.read)
        design = Design.of(training.data, self.linear)
        # The inner model is fitted to each column, and several times to y.
        columns = np.column_stack(
            [design.matrix(training.given), np.zeros(len(training.given))]
        )
        with shared_by(columns) as shared:
            curves = replace(curves, shared=shared)
            model = _robinson(self, training, curves, form, design, workers)
        return model, model.all_held_out[rows]


def _robinson(
    method: Robinson,
    training: TrainingSet,
    curves: TrainingSet,
    form: InputForm,
    design: Design,
    workers: Workers,
) -> PartiallyLinear:
    matrix = design.matrix(training.data)
    rule = training.rule
    y = training.response.values[:, 0]

    def smooth(values: Floats, workers: Workers = SERIAL) -> _InnerFit:
        part = replace(curves, response=Response(values[:, np.newaxis], True))
        model, held_out = method.inner.fit(part, np.arange(len(y)), workers)
        return _InnerFit(part, model, values - held_out[:, 0])

    def column(values: Floats) -> tuple[Floats, float]:
        fit = smooth(values)
        return fit.residuals, fit.leverage()

    own = np.empty(matrix.shape)
    leverages = np.empty(matrix.shape[1])
    for j, found in enumerate(
        workers.each(column, list(matrix.T), "Linear columns")
    ):
        own[:, j], leverages[j] = found
    regression = LeastSquares(own, rule)
    step = regression.solve(y - y[0] - rule.mean(y - y[0]))
    coefficients = np.zeros_like(step)
    for _ in range(_MOST_STEPS):
        coefficients += step
        fit = smooth(y - matrix @ coefficients, workers.quiet)
        step = regression.solve(fit.residuals)
        residuals = fit.residuals - own @ step
        shifts = regression.shifts(residuals)
        if (np.abs(step) <= _SETTLED * standard_errors(shifts)).all():
            break
    moves = (own * (shifts + step)[dependent_clusters(rule)]).sum(axis=1)
    held_out = (y - fit.residuals + moves)[:, np.newaxis]

    if method.infers_gap:
        rule = with_serial_gap(
            rule, training.response, residuals[:, np.newaxis]
        )
    errors, freedom = _jackknife(matrix, own, residuals, rule)
    # Held-out residuals of neighbours are dependent, as far as both fits
    # follow single rows. What is left of the step is doubt too.
    errors /= np.sqrt(1 - np.minimum(leverages, fit.leverage()))
    inner_held_out = (
        fit.training.response.values - fit.residuals[:, np.newaxis]
    )
    effects = matrix @ coefficients
    return PartiallyLinear(
        design,
        coefficients,
        np.hypot(errors, step),
        freedom,
        (effects.min(), effects.max()),
        form,
        fit.training,
        fit.model,
        inner_held_out,
        held_out,
    )


class _InnerFit(NamedTuple):
    training: TrainingSet
    model: Model
    residuals: Floats

    def leverage(self) -> float:
        """Return by what share a residual shrinks if the fit sees its row."""
        part = self.training.subset(
            rows := seeded_subset(len(self.training), 200)
        )
        seen = np.abs(
            part.response.values - self.model.predict(part.data, SERIAL)
        )
        share = 1 - seen.sum() / (np.abs(self.residuals[rows]).sum() or 1)
        # A fit that follows its rows more than this interpolates them.
        return float(np.clip(share, 0, 0.3))


def _jackknife(
    matrix: Floats, own: Floats, residuals: Floats, rule: HeldOutRule
) -> tuple[Floats, int]:
    """Return the standard errors, and their degrees of freedom."""
    shifts = LeastSquares(own, rule).shifts(residuals)
    freedom = max(min(len(shifts), len(own) - own.shape[1]) - 1, 1)
    whole = np.column_stack([matrix - matrix.mean(axis=0), np.ones(len(own))])
    is_lone = LeastSquares(whole, rule).rests_on_one_cluster()[:-1]
    return np.where(is_lone, np.nan, standard_errors(shifts)), freedom
