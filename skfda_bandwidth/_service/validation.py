"""The figures on which a calibration is signed off, and their picture."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats
from sklearn.base import BaseEstimator

from .._data.alignment import gridded_curves
from .._data.responses import Response
from .._data.rows import read_rows, training_groups
from .._data.tables import holds_curves
from .._dependence.replicates import batch_samples
from .._estimators.base import KernelEstimator
from .._estimators.findings import (
    NO_CLASS,
    OUT_OF_DOMAIN,
    of_target,
    row_table,
)
from .._fdata.curves import Curves, check_not_surfaces
from .._fdata.l2 import l2_coordinates
from .._inspection.base import Display, check_estimator, draw_confusion
from .._numerics.arrays import Floats, Indices, squared_norms
from .._typing import DataLike, Labels
from .._validation import check_number
from ..selection._splits import renumbered

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def number_scores(table: pd.DataFrame, samples: Indices) -> pd.Series:
    """Return the figures of one target."""
    is_known = table["observed"].notna().to_numpy()
    table, samples = table[is_known], renumbered(samples[is_known])
    if (n := len(np.unique(samples))) < 2:
        raise ValueError(
            f"There are reference values of {n} sample(s) or group(s). A "
            "validation needs at least 2."
        )
    shares = _shares(samples)
    mean = partial(np.average, weights=shares)
    y, fitted = table[["observed", "predicted"]].to_numpy(np.float64).T
    errors, moved, spread = fitted - y, fitted - mean(fitted), y - mean(y)
    # The scans of a sample share one reference value; the rows of a batch not.
    measured = np.unique([samples, y], axis=1)[1]
    rmsep, bias = np.sqrt(mean(errors**2)), mean(errors)
    unbiased = len(measured) / (len(measured) - 1)
    margin = stats.t.ppf(0.975, n - 1) * stats.sem(
        n * np.bincount(samples, shares * errors)
    )
    with np.errstate(divide="ignore", invalid="ignore"):
        scores = {
            "rmsep": rmsep,
            "bias": bias,
            "bias_lower": bias - margin,
            "bias_upper": bias + margin,
            "sep": np.sqrt(unbiased * mean((errors - bias) ** 2)),
            "slope": mean(moved * spread) / mean(moved**2),
            "r2": 1 - rmsep**2 / mean(spread**2),
            "rpd": np.sqrt(unbiased * mean(spread**2)) / rmsep,
            "rpiq": stats.iqr(measured) / rmsep,
        }
    if "lower" in table:
        scores["coverage"] = mean(
            table["observed"].between(table["lower"], table["upper"])
        )
        scores["width"] = mean(table["upper"] - table["lower"])
    return _with_counts(scores, table, samples)


def curve_scores(table: pd.DataFrame, samples: Indices) -> pd.Series:
    """Return the figures of response curves, in the L2 norm."""
    mean = partial(np.average, axis=0, weights=_shares(samples))
    y, fitted = (
        l2_coordinates(table[k].array) for k in ("observed", "predicted")
    )
    error, spread = (mean(squared_norms(y - x)) for x in (fitted, mean(y)))
    scores = {"rmsep": np.sqrt(error), "r2": 1 - error / (spread or np.nan)}
    if "lower" in table:
        true, lower, upper = (
            gridded_curves(table[k].array).data_matrix.reshape(len(y), -1)
            for k in ("observed", "lower", "upper")
        )
        scores["coverage"] = mean(((lower <= true) & (true <= upper)).all(1))
        scores["width"] = mean(upper - lower).mean()
    return _with_counts(scores, table, samples)


def class_scores(
    table: pd.DataFrame, samples: Indices, classes: Labels
) -> tuple[pd.Series, pd.DataFrame, pd.DataFrame]:
    """Return the figures, the confusion matrix, and the figures by class.

    A class that the model does not know is rightly called none of its own.
    """
    observed = table["observed"].to_numpy(object)
    predicted = table["predicted"].to_numpy(object)
    is_none, shares = pd.isna(predicted), _shares(samples)
    is_new = ~pd.Index(observed).isin(classes)
    hits = pd.DataFrame(
        {"recall": (observed == predicted) | (is_new & is_none)}
    )
    if "set" in table:
        hits["coverage"] = [
            y in s for y, s in zip(observed, table["set"], strict=True)
        ]
    labels = pd.Index(observed, name="observed")
    by_class = hits.mul(shares, axis=0).groupby(labels).sum()
    by_class = by_class.div(pd.Series(shares).groupby(labels).sum(), axis=0)
    by_class.insert(0, "rows", hits.groupby(labels).size())
    scores = {
        "accuracy": shares @ hits["recall"],
        "balanced_accuracy": by_class["recall"].mean(),
    }
    if "set" in table:
        scores["coverage"] = shares @ hits["coverage"]
        scores["set_size"] = shares @ table["set"].map(len)
    counts = (predicted[:, np.newaxis] == classes.astype(object)).astype(int)
    confusion = pd.DataFrame(
        counts, columns=pd.Index(classes, name="predicted")
    )
    if is_none.any():
        confusion[NO_CLASS] = is_none.astype(int)
    return (
        _with_counts(scores, table, samples),
        confusion.groupby(labels).sum(),
        by_class,
    )


def _shares(samples: Indices) -> Floats:
    """Return weights that sum to 1, and are equal for all samples."""
    weights = 1 / np.bincount(samples)[samples]
    return np.asarray(weights / weights.sum())


def _with_counts(
    scores: Mapping[str, object], table: pd.DataFrame, samples: Indices
) -> pd.Series:
    counts: dict[str, object] = {
        "rows": len(table),
        "samples": len(np.unique(samples)),
    }
    if "status" in table:
        counts["strange"] = (
            table["status"].isin([OUT_OF_DOMAIN, NO_CLASS]).mean()
        )
    name = "validation" if "status" in table else "held out"
    return pd.Series({**scores, **counts}, dtype=np.float64, name=name)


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
        observed = source.response.decode(encoded)
        samples = batch_samples(model.conform(X), rows, encoded)
    else:
        given = Response.from_labels(rows.y, len(table))
        observed = given.decode_labels(given.values)
        samples = batch_samples(model.conform(X), rows, classes=given.values)
    first = row_table(source, {"observed": observed}, {})
    table = pd.concat([first, table.reset_index(drop=True)], axis=1)
    return table.set_axis(rows.labels), samples


def _figure(value: float) -> str:
    return (
        f"{value:.0f}"
        if abs(value) >= 1000 and value % 1 == 0
        else f"{value:.4g}"
    )


class ValidationDisplay(Display):
    """Draw predictions and their intervals against the reference values.

    Those whose interval misses are red. For classes it draws the confusion
    matrix, and for response curves the errors along the domain.

    Args:
        report: What :func:`validate` returned.
        target: One of several targets; by default the first.

    Examples:
        >>> from skfda_bandwidth import LocalLinearRegressor
        >>> from skfda_bandwidth.datasets import load_tecator
        >>> X, y = load_tecator(return_X_y=True)
        >>> model = LocalLinearRegressor().fit(X[:160], y[:160, 0])
        >>> new, fat = X[160:], y[160:, 0]
        >>> shown = ValidationDisplay.from_estimator(model, new, fat)
        >>> shown.ax_.get_xlabel()
        'Observed'
    """

    def __init__(
        self, *, report: ValidationReport, target: Hashable = None
    ) -> None:
        self.report = report
        self.target = target

    @classmethod
    def from_estimator(
        cls,
        model: BaseEstimator,
        X: DataLike | None = None,
        y: DataLike | None = None,
        *,
        groups: ArrayLike | None = None,
        target: Hashable = None,
        ax: "Axes | None" = None,
    ) -> "ValidationDisplay":
        """Draw :func:`validate` with these arguments."""
        return cls(
            report=validate(model, X, y, groups=groups), target=target
        ).plot(ax)

    def _draw(self, *axes: "Axes") -> None:
        (ax,), table = axes, of_target(self.report.table, self.target)
        if self.report.confusion is not None:
            draw_confusion(ax, self.report.confusion)
            return
        y, fitted = table["observed"], table["predicted"]
        if holds_curves(y):
            errors = gridded_curves(fitted.array - y.array)
            check_not_surfaces(errors, "ValidationDisplay")
            ax.plot(
                errors.grid_points[0],
                np.hstack(list(errors.data_matrix)),
                "C0",
                alpha=0.3,
            )
            ax.set(xlabel="Domain", ylabel="Predicted less observed")
            return
        colors = np.full(len(table), "C0")
        if "lower" in table:
            colors[~y.between(table["lower"], table["upper"])] = "C3"
        ax.scatter(y, fitted, 16, colors, zorder=3)
        ax.axline((y.median(), y.median()), slope=1, color="0.6", zorder=0)
        if "lower" in table:
            ax.set_ylim(ax.get_ylim())  # A strange curve's interval is huge.
            ax.vlines(
                y, table["lower"], table["upper"], list(colors), alpha=0.3
            )
        ax.set(xlabel="Observed", ylabel="Predicted")
