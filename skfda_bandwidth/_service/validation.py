"""The figures on which a calibration is signed off."""

from dataclasses import dataclass

import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from .._data.responses import Response
from .._data.rows import read_rows, training_groups
from .._estimators.assessment import of_target, row_table
from .._estimators.base import KernelEstimator
from .._fdata.curves import Curves
from .._inspection.base import check_estimator
from .._numerics.arrays import Indices
from .._rows.batches import batch_samples
from .._typing import DataLike, Labels
from .._validation import check_number
from .scores import class_scores, curve_scores, number_scores


@dataclass(frozen=True, eq=False, repr=False)
class ValidationReport:
    """What :func:`validate` found. It prints as text, and in a notebook.

    Attributes:
        scores: The figures, as a Series; with several targets, a DataFrame
            with a column for each.
        table: For each row, ``observed`` beside what ``assess`` says of it.
        confusion: For classes, the rows by observed and predicted class.
        by_class: Each class's ``rows``, ``recall`` and ``coverage``.

    Examples:
        >>> from skfda_bandwidth import LocalLinearClassifier
        >>> from skfda_bandwidth.datasets import load_tecator
        >>> X, y = load_tecator(return_X_y=True)
        >>> model = LocalLinearClassifier().fit(X, y[:, 0] > 20)
        >>> validate(model).by_class["rows"].tolist()
        [138, 77]
    """

    scores: pd.Series | pd.DataFrame
    table: pd.DataFrame
    confusion: pd.DataFrame | None = None
    by_class: pd.DataFrame | None = None

    def __repr__(self) -> str:
        return "\n\n".join(
            t.to_string(float_format=_figure) for t in self._parts()
        )

    def _repr_html_(self) -> str:
        return "".join(t.to_html(float_format=_figure) for t in self._parts())

    def _parts(self) -> list[pd.DataFrame]:
        parts = pd.DataFrame(self.scores), self.by_class, self.confusion
        return [part for part in parts if part is not None]


def validate(
    model: BaseEstimator,
    X: DataLike | None = None,
    y: DataLike | None = None,
    *,
    groups: ArrayLike | None = None,
    confidence_level: float = 0.9,
) -> ValidationReport:
    """Compare a fitted model's predictions with reference values.

    For numbers the scores are ``rmsep``; ``bias``, the mean of predicted less
    observed, with its 95% interval from ``bias_lower`` to ``bias_upper``;
    ``sep``, the standard deviation of the errors; the ``slope`` of observed on
    predicted; ``r2``; ``rpd`` and ``rpiq``, the standard deviation and the
    interquartile range of the observed values over ``rmsep``; and the
    intervals' ``coverage`` and mean ``width``. For classes they are
    ``accuracy``, ``balanced_accuracy``, ``coverage`` and ``set_size``. All
    have the numbers of ``rows`` and ``samples``, and the share of ``strange``
    curves.

    Args:
        model: A fitted estimator of this package.
        X: Curves that it was not trained on. By default, the held-out
            predictions of its training rows are scored, but for any that were
            set aside. Their coverage holds by construction, and is left out.
        y: Their reference values; numbers that are NaN are skipped.
        groups: The sample or batch of each row. Each group counts equally, and
            as one observation in the interval of the bias. By default the
            scans of a sample are one group.
        confidence_level: That of the prediction intervals or sets.

    Examples:
        >>> from skfda_bandwidth import KernelRidgeRegressor
        >>> from skfda_bandwidth.datasets import load_tecator
        >>> X, y = load_tecator(return_X_y=True)
        >>> model = KernelRidgeRegressor().fit(X[:160], y[:160, 0])
        >>> bool(validate(model, X[160:], y[160:, 0]).scores["rpd"] > 3)
        True
    """
    estimator = check_estimator(model)
    level = check_number(confidence_level, "confidence_level", below=1)
    response = estimator._source.response
    if (X is None) != (y is None):
        raise ValueError(
            "Pass both X and y, or neither for the held-out training rows."
        )
    if X is None or y is None:
        table, samples = _held_out_rows(estimator, groups)
    else:
        table, samples = _new_rows(estimator, X, y, groups, level)
    if response.classes is not None:
        scores, confusion, by_class = class_scores(
            table, samples, response.classes
        )
        return ValidationReport(scores, table, confusion, by_class)
    if response.template is not None:
        return ValidationReport(curve_scores(table, samples), table)
    if response.n_targets == 1:
        return ValidationReport(number_scores(table, samples), table)
    by_target = {
        name: number_scores(of_target(table, name), samples)
        for name in table["observed"]
        if table["observed"][name].notna().any()
    }
    return ValidationReport(pd.DataFrame(by_target), table)


def _held_out_rows(
    model: KernelEstimator, groups: ArrayLike | None
) -> tuple[pd.DataFrame, Indices]:
    """Return the diagnosis of the rows in use, and their groups."""
    given = training_groups(model._source.labels, groups)
    samples = model.groups_ if given is None else given
    is_used = model._source.weights > 0
    if model.drop_gross_errors:
        is_used[model.gross_errors_] = False
    return model.diagnose()[is_used], samples[is_used]


def _new_rows(
    model: KernelEstimator,
    X: DataLike,
    y: DataLike,
    groups: ArrayLike | None,
    level: float,
) -> tuple[pd.DataFrame, Indices]:
    source = model._source
    table = model.assess(X, level)
    rows = read_rows(X, len(table), y, groups=groups)
    encoded = source.new_responses(rows.y, len(table))
    observed: Curves | Labels
    if source.response.classes is None:
        observed, measured = source.response.decode(encoded), encoded
    else:
        given = Response.from_labels(rows.y, len(table))
        observed, measured = given.decode_labels(given.values), None
    first = row_table(source, {"observed": observed}, {})
    table = pd.concat([first, table.reset_index(drop=True)], axis=1)
    samples = batch_samples(model.conform(X), rows, measured)
    return table.set_axis(rows.labels), samples


def _figure(value: float) -> str:
    return (
        f"{value:.0f}"
        if abs(value) >= 1000 and value % 1 == 0
        else f"{value:.4g}"
    )
