"""The partially linear model y = Z b + r(x), by Robinson's method.

Z holds the coded *linear* columns, and r is an *inner* model of the other
columns, usually curves. The *held-out rule* says which rows are hidden when a
training row is predicted. A *cluster* is a set of rows whose errors may be
dependent: a group, or a stretch of the table. The standard errors come from
the jackknife over clusters.

In shapes, n counts the rows and p the columns of Z. See "Partially linear
models" in docs/methods.md.
"""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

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

# The most numbers in a batch of Gram matrices, which bounds the memory.
_BATCH_VALUES = 2**21
# A small ridge penalty. It keeps a coefficient finite when the only cluster
# that informs it is left out.
_RIDGE = 1e-8
# A coefficient counts as undetermined without a cluster if leaving that
# cluster out multiplies its variance by more than this.
_UNDETERMINED = 1e5
# The coefficients have converged when a step is at most this share of their
# standard errors, which usually takes two steps.
_SETTLED = 0.05
_MOST_STEPS = 6
# The number of rows on which a fit's leverage is estimated.
_LEVERAGE_ROWS = 200
# The cap on that leverage; a fit above it is taken to interpolate its rows.
_MOST_LEVERAGE = 0.3
# About half of a well tuned fit's error is smoothing, which two fits share.
# The rest is noise, which they do not.
_BIAS_SHARE = 0.5


class LeastSquares:
    """Weighted regressions on one (n, p) matrix, without an intercept.

    The rule gives the rows' weights and clusters. Each column is scaled to a
    largest value of 1, so that the small ridge acts on all alike.
    """

    def __init__(self, matrix: Floats, rule: HeldOutRule) -> None:
        largest = np.abs(matrix).max(axis=0)
        self._units = np.where(largest > 0, largest, 1)
        self._matrix = matrix / self._units
        self._clusters = dependent_clusters(rule)
        self._weighted = self._matrix * rule.weights[:, np.newaxis]
        self._gram = self._weighted.T @ self._matrix
        self._gram += _RIDGE * np.eye(len(largest))

    def solve(self, y: Floats) -> Floats:
        """Return the p coefficients for a response of shape (n,)."""
        found = np.linalg.solve(self._gram, self._weighted.T @ y)
        coefficients: Floats = found / self._units
        return coefficients

    def shifts(self, residuals: Floats) -> Floats:
        """Return how the coefficients change when each cluster is left out.

        `residuals`, of shape (n,), are those of the fit to all rows. The
        result has the shape (clusters, p).
        """
        batches = []
        for members, grams in self._without_each():
            scores = np.array(
                [residuals[m] @ self._weighted[m] for m in members]
            )
            batches.append(np.linalg.solve(grams, -scores[..., np.newaxis]))
        shifts: Floats = np.vstack(batches)[..., 0] / self._units
        return shifts

    def rests_on_one_cluster(self) -> Mask:
        """Mark the coefficients that are undetermined without some cluster."""
        variances = [
            np.linalg.inv(grams).diagonal(0, 1, 2).max(axis=0)
            for _, grams in self._without_each()
        ]
        usual = np.linalg.inv(self._gram).diagonal()
        is_undetermined: Mask = (
            np.max(variances, axis=0) > _UNDETERMINED * usual
        )
        return is_undetermined

    def _without_each(self) -> Iterator[tuple[list[Indices], Floats]]:
        """Yield batches of clusters, and the Gram matrix without each one.

        A batch is a list with the rows of each cluster, and an array of shape
        (clusters in the batch, p, p).
        """
        order = np.argsort(self._clusters)
        size = max(len(self._gram), 1)
        members = np.split(order, np.bincount(self._clusters).cumsum()[:-1])
        for batch in in_batches(len(members), _BATCH_VALUES // size**2):
            own = [
                self._weighted[m].T @ self._matrix[m] for m in members[batch]
            ]
            yield members[batch], self._gram - np.array(own)


def standard_errors(shifts: Floats) -> Floats:
    """Return p jackknife standard errors, from (clusters, p) shifts.

    A shift is the change of the coefficients when a cluster is left out.
    """
    errors: Floats = np.hypot.reduce(shifts) * (1 - 1 / len(shifts)) ** 0.5
    return errors


def coefficient_table(
    values: pd.Series, errors: Floats, freedom: int, level: float
) -> pd.DataFrame:
    """Tabulate coefficients with Student's intervals and two-sided p-values.

    `errors` has their standard errors, and `freedom` the degrees of freedom.
    """
    half_width = stats.t.ppf((1 + level) / 2, freedom) * errors
    with np.errstate(divide="ignore", invalid="ignore"):
        p_values = 2 * stats.t.sf(np.abs(values / errors), freedom)
    return pd.DataFrame(
        {
            "coefficient": values,
            "std_error": errors,
            "lower": values - half_width,
            "upper": values + half_width,
            "p_value": p_values,
        }
    )


@dataclass(frozen=True, eq=False)
class PartiallyLinear:
    """A fitted partially linear model of one target.

    Attributes:
        design: Codes the linear columns as the matrix Z.
        coefficients: The effects of those columns, of shape (p,).
        errors: Their standard errors; NaN where the data cannot tell.
        freedom: The degrees of freedom of the errors.
        effect_range: The least and the greatest linear part in training.
        form: The layout of the other columns.
        training: The other columns, with y minus the linear part as response.
        inner: The model fitted to `training`.
        inner_held_out: The inner model's held-out predictions, as (n, 1).
        all_held_out: The whole model's held-out predictions, as (n, 1).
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
        """An empty list, as the inner metrics do not take the whole frame."""
        return []

    def linear_part(self, data: Data) -> Floats:
        """Return the effect of the linear columns, as a column."""
        return self.design.matrix(data) @ self.coefficients[:, np.newaxis]

    def predict(self, data: Data, workers: Workers) -> Floats:
        """Return the response values at new rows."""
        values = self.inner.predict(self._rest(data), workers)
        return values + self.linear_part(data)

    def assess(self, data: Data, workers: Workers) -> tuple[Floats, Floats]:
        """Return the predictions, and how far each row is from the domain.

        A row is strange if its curves are, or if its linear part lies outside
        the training range.
        """
        values, strangeness = self.inner.assess(self._rest(data), workers)
        low, high = self.effect_range
        effects = self.linear_part(data)
        # The distance from the middle of the training range, in half ranges.
        width = high - low or np.inf
        beyond = np.abs(2 * effects[:, 0] - low - high) / width
        strangeness = np.where(
            beyond > 1, np.maximum(strangeness, beyond), strangeness
        )
        return values + effects, strangeness

    def own_strangeness(self, rows: Indices) -> Floats:
        """Return how strange these training rows are among the others."""
        return self.inner.own_strangeness(rows)

    def held_out(self, rows: Indices, workers: Workers) -> Floats:
        """Predict training rows, each without the rows hidden from it."""
        return self.all_held_out[rows]

    def weights(self, data: Data, workers: Workers) -> Floats:
        """Return the weights of the inner model."""
        return self.inner.weights(self._rest(data), workers)

    def under_rule(self, rule: HeldOutRule) -> "PartiallyLinear":
        """Return a copy whose held-out predictions follow another rule."""
        inner = self.inner.under_rule(rule)
        held_out = inner.held_out(np.arange(len(rule)), SERIAL)
        return replace(
            self,
            inner=inner,
            inner_held_out=held_out,
            all_held_out=self.all_held_out - self.inner_held_out + held_out,
        )

    def _rest(self, data: Data) -> Data:
        """Return the columns that are not linear, read for the inner model."""
        frame: pd.DataFrame = data
        rest = frame.drop(columns=list(self.design.shares))
        return self.form.conform(rest, "PartiallyLinearRegressor")


def without_columns(
    training: TrainingSet,
    linear: list[Hashable],
    read: Callable[[DataLike], tuple[Data, InputForm]],
) -> tuple[TrainingSet, InputForm]:
    """Drop the linear columns; return the training set and its new layout.

    `read` turns the remaining columns into the inner model's input.
    """
    frame: pd.DataFrame = training.given
    data, form = read(frame.drop(columns=linear))
    return replace(training, given=data), form


class InnerFit(NamedTuple):
    """The inner model of one response, and its (n,) held-out residuals."""

    training: TrainingSet
    model: Model
    residuals: Floats

    @classmethod
    def by(
        cls, method: Method, training: TrainingSet, workers: Workers = SERIAL
    ) -> "InnerFit":
        """Fit the response of the training rows."""
        rows = np.arange(len(training))
        model, held_out = method.fit(training, rows, workers)
        residuals = training.response.values - held_out
        return cls(training, model, residuals[:, 0])

    def leverage(self) -> float:
        """Return by what share a residual shrinks if the fit sees its row."""
        rows = seeded_subset(len(self.training), _LEVERAGE_ROWS)
        part = self.training.subset(rows)
        fitted = self.model.predict(part.data, SERIAL)
        fitted_error = np.abs(part.response.values - fitted).sum()
        held_out_error = np.abs(self.residuals[rows]).sum()
        share = 1 - fitted_error / (held_out_error or 1)
        return float(np.clip(share, 0, _MOST_LEVERAGE))


class Adjusted(NamedTuple):
    """A linear column's (n,) held-out residuals, and its fit's leverage."""

    residuals: Floats
    leverage: float


@dataclass(frozen=True, eq=False)
class Robinson:
    """Fits a partially linear model to a frame, for one target.

    Attributes:
        linear: The names of the linear columns.
        read: Reads the other columns.
        inner: Fits y, less the linear part, on those.
        infers_gap: Whether serial correlation may widen the standard errors.
        adjust: Fits a linear column on those; by default as `inner` does.
    """

    linear: list[Hashable]
    read: Callable[[DataLike], tuple[Data, InputForm]]
    inner: Method
    infers_gap: bool
    adjust: Callable[[TrainingSet], Adjusted] | None = None

    def fit(
        self, training: TrainingSet, rows: Indices, workers: Workers
    ) -> tuple[PartiallyLinear, Floats]:
        """Return the model, and its held-out predictions of `rows`."""
        curves, form = without_columns(training, self.linear, self.read)
        design = Design.of(training.data, self.linear)
        # The inner model is fitted to each linear column, and several times to
        # y, for which the zeros stand. Those fits share their work on X.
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
    """Estimate the coefficients by Robinson's method, on held-out residuals.

    Args:
        method: The options, with the method that fits the inner model.
        training: The rows, with all their columns.
        curves: The same rows without the linear columns.
        form: The layout of `curves`.
        design: Codes the linear columns.
        workers: Runs the inner fits.
    """
    matrix = design.matrix(training.data)
    rule = training.rule
    y = training.response.values[:, 0]

    def explaining(values: Floats) -> TrainingSet:
        """Return the curves with a response of shape (n,)."""
        return replace(curves, response=Response(values[:, np.newaxis], True))

    def column(values: Floats) -> Adjusted:
        if method.adjust is not None:
            return method.adjust(explaining(values))
        fit = InnerFit.by(method.inner, explaining(values))
        return Adjusted(fit.residuals, fit.leverage())

    # Step 1: take from each linear column what the curves predict of it.
    column_residuals = np.empty(matrix.shape)
    leverages = np.empty(matrix.shape[1])
    results = workers.each(column, list(matrix.T), "Linear columns")
    for j, found in enumerate(results):
        column_residuals[:, j], leverages[j] = found

    # Step 2: update the coefficients by least squares, until the held-out
    # residuals of y minus the linear part are orthogonal to the columns'.
    regression = LeastSquares(column_residuals, rule)
    step = regression.solve(y - y[0] - rule.mean(y - y[0]))
    coefficients = np.zeros_like(step)
    for _ in range(_MOST_STEPS):
        coefficients += step
        rest = explaining(y - matrix @ coefficients)
        fit = InnerFit.by(method.inner, rest, workers.quiet)
        step = regression.solve(fit.residuals)
        residuals = fit.residuals - column_residuals @ step
        shifts = regression.shifts(residuals)
        if (np.abs(step) <= _SETTLED * standard_errors(shifts)).all():
            break

    # Step 3: correct each held-out prediction to the coefficients that would
    # be found without its cluster.
    changes = (shifts + step)[dependent_clusters(rule)]
    moves = (column_residuals * changes).sum(axis=1)
    held_out = (y - fit.residuals + moves)[:, np.newaxis]

    # Step 4: jackknife the standard errors, over longer stretches of rows if
    # the residuals are serially correlated.
    if method.infers_gap:
        rule = with_serial_gap(
            rule, training.response, residuals[:, np.newaxis]
        )
    errors, freedom = _jackknife(matrix, column_residuals, residuals, rule)

    # Step 5: what both fits miss of the curves' effect biases the coefficient.
    # That is at most the product of their errors, over the column's variance.
    # A fit's squared error is about its leverage times its residual variance.
    leverages = np.minimum(leverages, fit.leverage())
    roots = np.sqrt(rule.weights)
    noise = np.hypot.reduce(roots * residuals)
    spreads = np.hypot.reduce(roots * column_residuals.T, axis=1)
    largest_bias = leverages * noise / np.where(spreads > 0, spreads, np.inf)
    errors = np.hypot(errors, _BIAS_SHARE * largest_bias)
    # Neighbours' held-out residuals are dependent, to the extent that both the
    # column's fit and y's follow single rows. Inflate the errors for that.
    errors /= np.sqrt(1 - leverages)
    inner_held_out = (
        fit.training.response.values - fit.residuals[:, np.newaxis]
    )
    effects = matrix @ coefficients
    return PartiallyLinear(
        design,
        coefficients,
        # The last step was not taken, so it adds to the uncertainty.
        np.hypot(errors, step),
        freedom,
        (effects.min(), effects.max()),
        form,
        fit.training,
        fit.model,
        inner_held_out,
        held_out,
    )


def _jackknife(
    matrix: Floats,
    column_residuals: Floats,
    residuals: Floats,
    rule: HeldOutRule,
) -> tuple[Floats, int]:
    """Return the p standard errors, and their degrees of freedom.

    The error is NaN for a coefficient that rests on a single cluster.

    Args:
        matrix: The coded linear columns, of shape (n, p).
        column_residuals: Their held-out residuals given the curves, (n, p).
        residuals: The residuals of the whole model, of shape (n,).
        rule: Gives the rows' weights and clusters.
    """
    n_rows, n_columns = column_residuals.shape
    shifts = LeastSquares(column_residuals, rule).shifts(residuals)
    freedom = max(min(len(shifts), n_rows - n_columns) - 1, 1)
    whole = np.column_stack([matrix - matrix.mean(axis=0), np.ones(n_rows)])
    is_lone = LeastSquares(whole, rule).rests_on_one_cluster()[:-1]
    return np.where(is_lone, np.nan, standard_errors(shifts)), freedom
