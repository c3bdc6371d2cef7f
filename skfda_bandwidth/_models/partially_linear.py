"""A linear effect of some columns, beside any model of the others."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from typing import NamedTuple, cast

import numpy as np
import pandas as pd

from .._data.design import Design
from .._data.form import InputForm
from .._data.responses import Response
from .._numerics.arrays import Floats, Indices, sample_rows
from .._numerics.shared_work import shared_by
from .._numerics.workers import SERIAL, Workers
from .._rows.time_order import with_serial_gap
from .._rows.training import TrainingSet
from .._typing import Data, DataLike, MetricLike
from ..selection._held_out import HeldOutRule
from ..selection._splits import dependent_clusters
from .base import Method, Model
from .coefficients import LeastSquares, standard_errors

# The coefficients have settled when a step is this share of their standard
# errors, which usually takes two.
_SETTLED = 0.05
_MOST_STEPS = 6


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
    matrix, rule = design.matrix(training.data), training.rule
    y = training.response.values[:, 0]

    def smooth(values: Floats, workers: Workers = SERIAL) -> _InnerFit:
        part = replace(curves, response=Response(values[:, np.newaxis], True))
        model, held_out = method.inner.fit(part, np.arange(len(y)), workers)
        return _InnerFit(part, model, values - held_out[:, 0])

    def column(values: Floats) -> tuple[Floats, float]:
        fit = smooth(values)
        return fit.residuals, fit.leverage()

    own, leverages = np.empty(matrix.shape), np.empty(matrix.shape[1])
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
            rows := sample_rows(len(self.training), 200)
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
