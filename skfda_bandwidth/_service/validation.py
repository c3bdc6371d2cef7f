"""Compare predictions with reference values, and say what was compared.

`validate` gathers an `Evidence`, the table of observed and predicted values
with the sample (physical specimen) of each row. The helpers here score it for
each target, and write the report's heading. A row is "set aside" if fit left
it out as wrong, and standards are the samples with which a model was adapted
to a new instrument.
"""

from collections.abc import Hashable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from .._data.headers import listed, quoted
from .._data.responses import Response
from .._estimators.base import KernelEstimator
from .._estimators.reporting import of_target
from .._inspection.base import check_fitted_model, confusion_counts
from .._numerics.arrays import Floats, Mask
from .._typing import DataLike
from .._validation import check_number
from .report import (
    CROSS_VALIDATED,
    NEW_ROWS,
    STANDARDS,
    ValidationReport,
    figure,
)
from .scores import (
    class_scores,
    count_scores,
    curve_scores,
    number_scores,
    scores_by_class,
)
from .validation_rows import (
    Evidence,
    held_out_evidence,
    new_evidence,
    rows_set_aside,
)


def validate(
    model: BaseEstimator,
    X: DataLike | None = None,
    y: DataLike | None = None,
    *,
    groups: ArrayLike | None = None,
    confidence_level: float = 0.9,
) -> ValidationReport:
    """Compare a fitted model's predictions with reference values.

    For numbers the scores are ``rmsep``; ``bias``, the mean residual, observed
    less predicted, with its 95% interval from ``bias_lower`` to
    ``bias_upper``; ``sep``, the standard deviation of the residuals; the
    ``slope`` of observed on predicted; ``r2``; ``rpd`` and ``rpiq``, the
    standard deviation and the interquartile range of the observed values over
    ``rmsep``; and the intervals' ``coverage`` and mean ``width``. For classes
    they are ``accuracy``, ``balanced_accuracy``, ``coverage`` and
    ``set_size``. All have the numbers of ``rows`` and ``samples``, and the
    share of ``strange`` curves. Each sample counts once, with the mean squared
    error of its single scans.

    Without X and y the figures are cross-validated: on the training rows, or
    for an adapted model on its standards alone. The error is then called
    ``rmsecv``, and ``rmsep`` is an alias of it. The rows that fit set aside
    are named and counted as ``set_aside``, and enter only ``rmsecv_all`` or
    ``accuracy_all``. Coverage is left out, as those rows set the intervals.

    Args:
        model: A fitted estimator of this package.
        X: Curves that it was not trained on.
        y: Their reference values; numbers that are NaN are skipped.
        groups: The sample or batch of each row. Groups within which `y` varies
            are batches: each is one observation in the interval of the bias.
            By default scans are found as in :func:`select_samples`.
        confidence_level: That of the prediction intervals or sets.

    Examples:
        >>> from skfda_bandwidth import KernelRidgeRegressor
        >>> from skfda_bandwidth.datasets import load_tecator
        >>> X, y = load_tecator(return_X_y=True)
        >>> model = KernelRidgeRegressor().fit(X[:160], y[:160, 0])
        >>> bool(validate(model, X[160:], y[160:, 0]).scores["rpd"] > 3)
        True
    """
    estimator = check_fitted_model(model)
    level = check_number(confidence_level, "confidence_level", below=1)
    if (X is None) != (y is None):
        raise ValueError(
            "Pass both X and y, or neither for the held-out training rows."
        )
    if X is None or y is None:
        evidence = held_out_evidence(estimator, groups)
    else:
        evidence = new_evidence(estimator, X, y, groups, level)

    response = estimator._source.response
    is_scored = evidence.is_known & ~evidence.is_aside
    confusion = None
    by_class = None
    if response.classes is not None:
        rows = is_scored[:, 0]
        table = evidence.table[rows]
        confusion = confusion_counts(table, response.classes)
        by_class = scores_by_class(
            table, evidence.samples[rows], response.classes
        )
    return ValidationReport(
        _all_scores(response, evidence, is_scored),
        evidence.table,
        confusion,
        by_class,
        about=_heading(estimator, evidence, level),
        basis=evidence.basis,
        target=evidence.name,
        confidence_level=level if evidence.basis == NEW_ROWS else None,
    )


def _target_names(evidence: Evidence) -> list[Hashable]:
    """Return the name of each target; a single one may be None."""
    observed = evidence.table["observed"]
    is_single = isinstance(observed, pd.Series)
    return [evidence.name] if is_single else list(observed)


def _all_scores(
    response: Response, evidence: Evidence, is_scored: Mask
) -> pd.Series | pd.DataFrame:
    """Score each target that has enough reference values.

    `is_scored` marks the values that count, and has the shape (rows, targets).
    The result is a Series for one target, and otherwise has a column for each.
    """
    names = _target_names(evidence)
    counts = [len(np.unique(evidence.samples[rows])) for rows in is_scored.T]
    # A spread needs two values, a share of right labels only one.
    fewest = 2 if response.classes is None else 1
    if max(counts) < fewest:
        raise ValueError(
            f"There are reference values of {max(counts)} sample(s). A "
            f"validation needs at least {fewest}; groups says which rows are "
            "one sample."
        )
    by_target = {}
    for j in np.flatnonzero(np.array(counts) >= fewest):
        own = evidence._replace(table=of_target(evidence.table, names[j]))
        scores = _scores(response, own, is_scored[:, j])
        if evidence.basis != NEW_ROWS:
            of_all = _scores(response, own, evidence.is_known[:, j])
            scores = _cross_validated(scores, of_all)
        by_target[names[j]] = pd.Series(
            scores, dtype=np.float64, name=evidence.basis
        )
    if len(names) == 1:
        return by_target[names[0]]
    return pd.DataFrame(by_target)


def _scores(
    response: Response, evidence: Evidence, rows: Mask
) -> dict[str, float]:
    """Return the figures of these rows of one target."""
    table = evidence.table[rows]
    samples = evidence.samples[rows]
    if response.classes is not None:
        scores = class_scores(table, samples, response.classes)
    elif response.template is not None:
        scores = curve_scores(table, samples)
    else:
        scores = number_scores(table, samples, evidence.groups[rows])
    return scores | count_scores(table, samples)


def _cross_validated(
    scores: dict[str, float], of_all: dict[str, float]
) -> dict[str, float]:
    """Return `scores` with the entries that a cross-validated report adds.

    `scores` leaves out the rows that fit set aside, and `of_all` includes
    them. The result starts with ``rmsecv`` or ``accuracy``, followed by that
    figure for all rows, and ends with the number of rows set aside.
    """
    key = "rmsep" if "rmsep" in scores else "accuracy"
    name = key.replace("rmsep", "rmsecv")
    first = {name: scores[key], f"{name}_all": of_all[key]}
    return first | scores | {"set_aside": of_all["rows"] - scores["rows"]}


def _heading(
    model: KernelEstimator, evidence: Evidence, level: float
) -> dict[str, str]:
    """Return the report's heading, as a text for each topic."""
    response = model._source.response
    names = _target_names(evidence)
    description = " ".join(repr(model).split())
    if hasattr(model, "standards_"):
        description += ", adapted"
    heading = {
        "Target": "; ".join("y" if k is None else str(k) for k in names),
        "Model": f"{description}, from "
        f"{np.count_nonzero(model.groups_ >= 0)} training rows",
        "Data": _data_in_words(model, evidence),
    }
    if evidence.leaks:
        heading["Caution"] = (
            "rows of one sample or batch helped to predict each other, so "
            "new ones will err more. Pass their groups to fit."
        )
    if response.classes is None and response.template is None:
        heading["Range"] = _by_target(names, _ranges(model, evidence))
    kind = "intervals" if response.classes is None else "sets"
    heading["Confidence level"] = (
        f"{100 * level:g}% for the prediction {kind}"
        if evidence.basis == NEW_ROWS
        else f"none; these rows set the prediction {kind}, so only new "
        "samples can check them"
    )
    labels = model._source.labels
    aside = rows_set_aside(model)
    heading["Set aside in fit"] = "none"
    if aside.any():
        listings = [_listing(labels[rows]) for rows in aside.T]
        heading["Set aside in fit"] = _by_target(names, listings)
    if not evidence.is_known.all():
        counts = np.count_nonzero(~evidence.is_known, axis=0)
        heading["No reference"] = _by_target(
            names, [f"{count} row(s)" for count in counts]
        )
    unused = labels[model._source.weights == 0]
    if evidence.basis == CROSS_VALIDATED and len(unused):
        heading["No weight or value"] = f"row(s) {listed(unused)}"
    return heading


def _data_in_words(model: KernelEstimator, evidence: Evidence) -> str:
    """Say which rows were scored, how many, and how they were held out."""
    n_samples = len(np.unique(evidence.samples))
    n_groups = len(np.unique(evidence.groups))
    size = f"{len(evidence.table)} rows of {n_samples} samples"
    if n_groups < n_samples:
        size += f" in {n_groups} batch(es)"
    if evidence.basis == NEW_ROWS:
        return f"validation data, {size}"
    if evidence.basis == STANDARDS:
        known = evidence.samples[evidence.is_known.any(axis=1)]
        return (
            f"only the {len(np.unique(known))} standards of the "
            "adaptation, cross-validated: each was held out in turn. So few "
            "give rough figures; sign off on new samples."
        )
    gap = f", with {model.gap_} rows on either side" if model.gap_ else ""
    return (
        f"the training data, {size}, cross-validated: each row was held out "
        f"with its group{gap}"
    )


def _ranges(model: KernelEstimator, evidence: Evidence) -> list[str]:
    """Give each target's range in the scored rows, and in the training."""
    shape = evidence.is_known.shape
    observed = evidence.table["observed"].to_numpy(np.float64).reshape(shape)
    scored = np.where(evidence.is_aside, np.nan, observed)
    trained = [
        column
        for fit in model._fits
        for column in fit.training.response.values.T
    ]
    if evidence.basis == CROSS_VALIDATED:
        return [_span(column) for column in scored.T]
    return [
        f"{_span(own)} (calibrated on {_span(known)})"
        for own, known in zip(scored.T, trained, strict=True)
    ]


def _span(values: Floats) -> str:
    """Write the range of the values that are not NaN, or "none"."""
    if np.isnan(values).all():
        return "none"
    return f"{figure(np.nanmin(values))} to {figure(np.nanmax(values))}"


def _listing(labels: pd.Index) -> str:
    """Name all of these rows, as an auditor has to look up each."""
    if len(labels) == 0:
        return "none"
    return f"row(s) {', '.join(map(quoted, labels.unique()))}"


def _by_target(names: list[Hashable], texts: list[str]) -> str:
    """Join the targets' texts, naming the targets if there are several."""
    if len(names) == 1:
        return texts[0]
    return "; ".join(f"{k}: {t}" for k, t in zip(names, texts, strict=True))
