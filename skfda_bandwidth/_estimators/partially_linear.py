"""Partially linear regression."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import cast

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from .._data.design import Design
from .._data.form import InputForm
from .._data.headers import quoted
from .._data.inputs import read_training, take_rows
from .._data.responses import Response
from .._data.tables import as_pandas, holds_covariates, holds_curves
from .._engine.time_order import with_serial_gap
from .._engine.training import Source, TrainingSet
from .._inference.coefficients import (
    LeastSquares,
    coefficient_table,
    standard_errors,
)
from .._numerics.arrays import Floats, Indices, sample_rows
from .._typing import Data, DataLike, MetricLike
from .._validation import check_not_class, check_number, warn
from ..metrics._foreign import is_precomputed
from ..metrics._space import MetricSpace
from ..selection._splits import dependent_clusters
from .kernel_ridge import KernelRidgeRegressor
from .regressor import Regressor

# The coefficients have settled when a step is this share of their standard
# errors, which usually takes two.
_SETTLED = 0.05
_MOST_STEPS = 6
_LEVERAGE_ROWS = 200
# A fit that follows its rows more than this is taken to interpolate them.
_MOST_LEVERAGE = 0.3


class PartiallyLinearRegressor(Regressor):
    r"""A linear effect of some columns, beside any effect of the curves.

    .. math::
        Y = z^\top \beta + r(x) + \varepsilon

    The estimator first predicts each linear column from the curves, under the
    held-out rule. What it cannot predict identifies :math:`\beta`, as in
    Robinson's method, and :math:`r` is its fit to :math:`Y - z^\top \beta`.
    So it is fitted once for each coefficient, and a few times more.

    Args:
        estimator: Any regressor of this package, for :math:`r`. By default
            :class:`KernelRidgeRegressor`.
        linear: The names of the linear columns; by default all that do not
            hold curves. The estimator gets the others. A category is coded
            against the first of its column: the first in sorted order, or in
            the order of a Categorical.
        drop_gross_errors: Set aside the rows with a wild value in X or y.
        gap: Rows within this many positions of a row are held out with it.
            By default it is the estimator's, or inferred; 0 turns it off.
        n_jobs: The number of joblib workers; threads unless configured.
        verbose: Whether to show progress bars.

    Attributes:
        coef\_: The :math:`\beta`, as a Series; with several targets, a
            DataFrame with a row for each.
        estimator\_: The fitted :math:`r`, which takes the other columns. The
            weights of :meth:`predict_weights` are its own. ``groups_`` and the
            other shared attributes are as in :class:`LocalLinearRegressor`.

    Examples:
        >>> from skfda_bandwidth.datasets import load_tecator
        >>> X = load_tecator(as_frame=True).frame
        >>> fat = X.pop("fat")
        >>> table = PartiallyLinearRegressor().fit(X, fat).summary()
        >>> bool(table.loc["water", "upper"] < 0)
        True
    """

    _separate_targets = np.inf

    def __init__(
        self,
        *,
        estimator: Regressor | None = None,
        linear: Sequence[Hashable] | None = None,
        drop_gross_errors: bool = True,
        gap: int | None = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.estimator = estimator
        self.linear = linear
        self.drop_gross_errors = drop_gross_errors
        self.gap = gap
        self.n_jobs = n_jobs
        self.verbose = verbose

    @property
    def metric(self) -> MetricLike | None:
        """The metric of the estimator."""
        return getattr(self.estimator, "metric", None)

    def summary(self, confidence_level: float = 0.95) -> pd.DataFrame:
        """Return a row for each coefficient, and for each target if several.

        The columns are ``coefficient``, ``std_error``, the ends ``lower`` and
        ``upper`` of its confidence interval, and the ``p_value`` of its being
        0. The errors come from leaving out one group at a time, so they allow
        for unequal noise and for dependence within a group.
        """
        check_is_fitted(self)
        level = check_number(confidence_level, "confidence_level", below=1)
        tables = [
            coefficient_table(part.coef_, part._errors, part._freedom, level)
            for part in self._parts()
        ]
        table = (
            pd.concat(tables, keys=self._target_names)
            if hasattr(self, "by_target_")
            else tables[0]
        )
        if len(lone := table.index[table["std_error"].isna()]):
            warn(
                f"The coefficients {list(lone)} rest on a single row, group "
                "or stretch of rows, so they have no standard error. Merge "
                "rare categories, and do not use one column as both a "
                "covariate and the groups."
            )
        return table

    def _read_training(self, X: DataLike) -> tuple[Data, InputForm]:
        if any(map(is_precomputed, self._given_metrics())):
            raise ValueError(
                "The estimator's metric cannot be 'precomputed', as X also "
                "holds the linear columns. Pass a metric object."
            )
        table = as_pandas(X)
        if not isinstance(table, pd.DataFrame):
            raise TypeError(
                "X must be a DataFrame with a column of curves and the linear "
                f"covariates, got {type(X).__name__}."
            )
        return read_training(
            table,
            by_column=self.linear is not None or holds_covariates(table),
            as_series=self._takes_any_length(),
        )

    def _read_response(self, y: DataLike, n_curves: int) -> Response:
        response = super()._read_response(y, n_curves)
        if response.template is not None:
            raise ValueError(
                "A partially linear model needs numbers as y, but y holds "
                "curves. Fit on a number from each curve."
            )
        return response

    def _assemble(self, source: Source) -> TrainingSet:
        gap = self._inner().gap if self.gap is None else self.gap
        training = TrainingSet.assemble(source, gap)
        design = Design.of(training.data, self._linear_columns(training.data))
        if redundant := design.redundant(training.data):
            raise ValueError(
                f"The linear column {', '.join(map(quoted, redundant))} is "
                "constant, or follows from the columns before it, in these "
                f"{len(training)} samples. So it has no coefficient: drop it."
            )
        return training

    def _fit(self, training: TrainingSet) -> None:
        self._design, curves = self._split(training)
        self._curve_form = curves.source.form
        matrix = self._design.matrix(training.source.data)
        y, rows = training.source.response.values[:, 0], training.rows

        def unexplained(values: Floats) -> tuple[Regressor, Floats]:
            """Fit to values of all the rows; return the held-out residuals."""
            fit = _fitted(self._inner(), curves, values)
            return fit, values[rows] - fit._held_out(np.arange(len(rows)))[
                :, 0
            ]

        def column(values: Floats) -> tuple[Floats, float]:
            fit, residuals = unexplained(values)
            return residuals, _leverage(fit)

        own, leverages = (
            np.empty(matrix[rows].shape),
            np.empty(matrix.shape[1]),
        )
        columns = self._workers.each(column, list(matrix.T), "Linear columns")
        for j, found in enumerate(columns):
            own[:, j], leverages[j] = found
        regression, centered = (
            LeastSquares(own, training.rule),
            y[rows] - y[rows[0]],
        )
        step = regression.solve(centered - training.rule.mean(centered))
        coefficients = np.zeros_like(step)
        for _ in range(_MOST_STEPS):
            coefficients += step
            self.estimator_, residuals = unexplained(y - matrix @ coefficients)
            step = regression.solve(residuals)
            shifts = regression.shifts(residuals - own @ step)
            if (np.abs(step) <= _SETTLED * standard_errors(shifts)).all():
                break
        moves = (own * (shifts + step)[dependent_clusters(training.rule)]).sum(
            axis=1
        )
        self._held_out_fits = (y[rows] - residuals + moves)[:, np.newaxis]
        names = pd.Index(self._design.names, dtype=object, tupleize_cols=False)
        self.coef_ = pd.Series(coefficients, names, name="coefficient")

        errors = self._jackknife(matrix[rows], own, residuals - own @ step)
        # Held-out residuals of neighbours are dependent, as far as both fits
        # follow single rows. What is left of the step is doubt too.
        errors /= np.sqrt(
            1 - np.minimum(leverages, _leverage(self.estimator_))
        )
        self._errors = np.hypot(errors, step)

    def _jackknife(
        self, matrix: Floats, own: Floats, residuals: Floats
    ) -> Floats:
        """Return the standard errors; NaN where the data cannot tell."""
        rule, response = self._training.rule, self._training.response
        if self.gap is None and self._inner().gap is None:
            rule = with_serial_gap(rule, response, residuals[:, np.newaxis])
        shifts = LeastSquares(own, rule).shifts(residuals)
        self._freedom = max(min(len(shifts), len(own) - own.shape[1]) - 1, 1)
        whole = np.column_stack(
            [matrix - matrix.mean(axis=0), np.ones(len(own))]
        )
        is_lone = LeastSquares(whole, rule).rests_on_one_cluster()[:-1]
        return np.where(is_lone, np.nan, standard_errors(shifts))

    def _gather(self, source: Source) -> None:
        super()._gather(source)
        parts = [part.coef_ for part in self.by_target_]
        self.coef_ = pd.DataFrame(parts, index=self._target_names)

    def _split(self, training: TrainingSet) -> tuple[Design, TrainingSet]:
        """Return the linear columns' design, and the rest to learn from."""
        source, linear = training.source, self._linear_columns(training.data)
        rest = cast(pd.DataFrame, source.data).drop(columns=linear)
        data, form = self._inner()._read_training(rest)
        curves = replace(
            training, source=source._replace(data=data, form=form)
        )
        return Design.of(training.data, linear), curves

    def _linear_columns(self, data: Data) -> list[Hashable]:
        frame = data if isinstance(data, pd.DataFrame) else pd.DataFrame()
        plain = [label for label, c in frame.items() if not holds_curves(c)]
        given = [self.linear] if isinstance(self.linear, str) else self.linear
        linear = plain if given is None else list(given)
        if unknown := [label for label in linear if label not in plain]:
            raise ValueError(
                f"linear names {quoted(unknown[0])}, which is not a column of "
                f"numbers or categories in X. Choose from {plain}."
            )
        if not 0 < len(linear) < frame.shape[1]:
            raise ValueError(
                "X must have at least one linear column and one for the "
                "estimator, such as a column of curves. Use pack_curves(X) if "
                "a curve spans many columns, or name the columns in linear."
            )
        return linear

    def _inner(self) -> Regressor:
        check_not_class(self.estimator, "estimator")
        if self.estimator is None:
            return KernelRidgeRegressor(n_jobs=self.n_jobs)
        if not isinstance(self.estimator, Regressor):
            raise TypeError(
                "estimator must be a regressor of this package, such as "
                f"KernelRidgeRegressor(), got {self.estimator!r}."
            )
        return self.estimator

    def _predict(self, data: Data) -> Floats:
        linear = self._design.matrix(data) @ self.coef_.to_numpy()
        return np.asarray(
            self.estimator_._predict(self._curves(data))
            + linear[:, np.newaxis]
        )

    def _predict_held_out(
        self, rows: Indices, *, refit: bool = True
    ) -> Floats:
        return np.asarray(self._held_out_fits[rows])

    def _influences(self, data: Data) -> Floats:
        return self.estimator_._influences(self._curves(data))

    def _curves(self, data: Data) -> Data:
        rest = cast(pd.DataFrame, data).drop(columns=list(self._design.shares))
        return self._curve_form.conform(rest, type(self).__name__)

    def _given_metrics(self) -> list[MetricLike | None]:
        return self._inner()._given_metrics()

    def _metrics_for(self, data: Data) -> list[MetricLike]:
        return self._inner()._metrics_for(data)

    def _spaces(self) -> list[MetricSpace]:
        return []  # The estimator's take other columns.


def _fitted(
    estimator: Regressor, curves: TrainingSet, values: Floats
) -> Regressor:
    """Fit a copy of the estimator to a value for each row of X."""
    response = Response(values[:, np.newaxis], is_flat=True)
    source = curves.source._replace(response=response)
    training = replace(
        curves, source=source, response=response.subset(curves.rows)
    )
    return estimator._fitted_copy(training)


def _leverage(fit: Regressor) -> float:
    """Return by what share a row's residual shrinks when the fit sees it."""
    training = fit._training
    rows = sample_rows(len(training), _LEVERAGE_ROWS)
    y = training.response.values[rows]
    seen = np.abs(y - fit._predict(take_rows(training.data, rows))).sum()
    held_out = np.abs(y - fit._held_out(np.arange(len(training)))[rows]).sum()
    return float(np.clip(1 - seen / (held_out or 1), 0, _MOST_LEVERAGE))
