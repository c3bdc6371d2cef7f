"""The public estimator of the partially linear model.

The *linear* columns of a frame get coefficients. The others, usually curves,
go to an *inner* nonparametric regressor. See "Partially linear
models" in docs/methods.md.
"""

from collections.abc import Hashable, Sequence
from functools import partial
from typing import cast

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from .._data.covariates import Design, FrameForm
from .._data.form import InputForm
from .._data.headers import quoted
from .._data.inputs import read_training
from .._data.responses import Response
from .._data.tables import as_pandas, holds_covariates, holds_curves
from .._dependence.training import TrainingSet
from .._ensemble.adjustment import (
    AdditiveFit,
    UnderBestMetric,
    adjusting_metrics,
)
from .._models.metric_model import MetricModel
from .._models.partially_linear import (
    PartiallyLinear,
    Robinson,
    coefficient_table,
    without_columns,
)
from .._smoothers.kernel_ridge import KernelRidgeSmoother
from .._typing import Data, DataLike, MetricLike
from .._validation import check_not_class, check_number, warn
from ..metrics import EuclideanSumDistance
from ..metrics._foreign import as_semimetric, is_precomputed, read_for
from .base import Plan
from .kernel_ridge import KernelRidgeRegressor
from .regressor import Regressor
from .target_fit import TargetFit, by_target

# The most landmarks (Nyström's method) of the default kernel ridge fit. Its
# cost is the square of this, for each row and linear column.
_LANDMARKS = 750
# Curves that lack a smaller share of their points are completed well enough.
_NEGLIGIBLE_UNSEEN = 0.2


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
            :class:`KernelRidgeRegressor`, under whichever of seven metrics
            best predicts the response. They compare the curves' values and
            slopes, in place and sorted, and the places of their extremes. A
            linear column is predicted by a sum of such fits, and of one under
            a learnt :class:`~skfda_bandwidth.metrics.MovingAverageDistance`.
        linear: The names of the linear columns; by default all that do not
            hold curves. The estimator gets the others. A category is coded
            against the first of its column: the first in sorted order, or in
            the order of a Categorical.
        drop_gross_errors: Set aside the rows that seem wrong in X or y.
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
        >>> bool(table.loc["water", "coefficient"] < 0)
        True
    """

    # A blend of two fits would have no single set of coefficients.
    _adds_lenient_fit = False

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
        for unequal noise and for dependence within a group. They also allow
        for the bias that smoothing leaves.

        Curves that were completed, as from a few visits, can be adjusted for
        only as far as they were observed. A warning and a further column,
        ``interval_of``, then say so.
        """
        check_is_fitted(self)
        level = check_number(confidence_level, "confidence_level", below=1)
        models = [cast(PartiallyLinear, fit.main_model) for fit in self._fits]
        tables = [
            coefficient_table(_coefficients(m), m.errors, m.freedom, level)
            for m in models
        ]
        table = by_target(tables, self._source)
        if len(lone := table.index[table["std_error"].isna()]):
            warn(
                f"The coefficients {list(lone)} rest on a single row, group "
                "or stretch of rows, so they have no standard error. Merge "
                "rare categories, and do not use one column as both a "
                "covariate and the groups."
            )
        if _is_partly_observed(cast(FrameForm, self._source.form)):
            table["interval_of"] = (
                "effect given the visits, not the whole curve"
            )
            warn(
                "The curves were completed from a few visits or across gaps, "
                "so these intervals are of the effects given the observed "
                "points, not given the whole curves. If the curves drive both "
                "a linear column and y, its coefficient is biased, and may be "
                "significant without any effect. Observe the curves more "
                "fully, or randomise that column."
            )
        return table

    def _read_covariates(self, X: DataLike) -> tuple[Data, InputForm]:
        """Read X as a frame, as the linear columns are known by name."""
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
            keeps=True,
            by_column=self.linear is not None or holds_covariates(table),
            as_series=any(
                m is not None and as_semimetric(m).takes_any_length
                for m in self._given_metrics()
            ),
        )

    def _given_gap(self) -> int | None:
        return self._inner().gap if self.gap is None else self.gap

    def _plan(self, training: TrainingSet) -> Plan:
        """Check the linear columns, and set up Robinson's method."""
        if training.response.template is not None:
            raise ValueError(
                "A partially linear model needs numbers as y, but y holds "
                "curves. Fit on a number from each curve."
            )
        frame = training.data
        read = partial(read_for, self._given_metrics())
        linear = self._linear_columns(frame)
        if redundant := Design.of(frame, linear).redundant(frame):
            raise ValueError(
                f"The linear column {', '.join(map(quoted, redundant))} is "
                "constant, or follows from the columns before it, in these "
                f"{len(training)} samples. So it has no coefficient: drop it."
            )
        rest, _ = without_columns(training, linear, read)
        inner = self._inner()._plan(rest)
        adjust = None
        if self.estimator is None:
            ridge = KernelRidgeSmoother(max_landmarks=_LANDMARKS)
            best = UnderBestMetric(adjusting_metrics(rest.data), ridge)
            inner = inner._replace(method=best)
            adjust = AdditiveFit.of(rest.data, best)
        method = Robinson(
            linear=linear,
            read=read,
            inner=inner.method,
            infers_gap=self._given_gap() is None,
            adjust=adjust,
        )
        return Plan(inner.metrics, method, EuclideanSumDistance(), linear)

    def _set_attributes(self, fits: list[TargetFit]) -> None:
        models = [cast(PartiallyLinear, fit.main_model) for fit in fits]
        rows = list(map(_coefficients, models))
        if len(fits) > 1:
            self.coef_ = pd.DataFrame(
                rows, self._source.names or range(len(rows))
            )
            return

        # With one target, show the fit of the curves as an estimator of its
        # own, whose response is y minus the linear part.
        (model,) = models
        (self.coef_,) = rows
        source = self._source
        training = model.training
        y = source.response.values
        response = Response(y - model.linear_part(source.data), is_flat=True)
        source = source._replace(
            form=model.form, data=training.given, response=response, names=None
        )
        fit = TargetFit(
            training, model.inner, model.inner_held_out[training.scored]
        )
        estimator = clone(self._inner())
        if self.estimator is None:
            chosen = cast(MetricModel, model.inner)
            ridge = cast(KernelRidgeSmoother, chosen.terms[0].smoother)
            estimator.set_params(
                metric=clone(chosen.metric), max_landmarks=ridge.max_landmarks
            )
        self.estimator_ = estimator._set_fitted_state(source, [fit])

    def _linear_columns(self, data: Data) -> list[Hashable]:
        """Return the checked names of the columns that enter linearly."""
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
        """Return the unfitted regressor of the columns that are not linear."""
        check_not_class(self.estimator, "estimator")
        if self.estimator is None:
            return KernelRidgeRegressor(n_jobs=self.n_jobs)
        if not isinstance(self.estimator, Regressor):
            raise TypeError(
                "estimator must be a regressor of this package, such as "
                f"KernelRidgeRegressor(), got {self.estimator!r}."
            )
        return self.estimator

    def _given_metrics(self) -> list[MetricLike | None]:
        return self._inner()._given_metrics()


def _is_partly_observed(form: FrameForm) -> bool:
    """Whether any column of curves came as a few visits, or with wide gaps."""
    completions = [curves.completion for curves in form.curves.values()]
    return any(
        each.visits or np.mean(each.unseen) > _NEGLIGIBLE_UNSEEN
        for each in completions
        if each is not None
    )


def _coefficients(model: PartiallyLinear) -> pd.Series:
    """Return the coefficients, indexed by the names of the coded columns."""
    names = pd.Index(model.design.names, dtype=object, tupleize_cols=False)
    return pd.Series(model.coefficients, names, name="coefficient")
