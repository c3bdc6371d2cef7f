"""The scores of a table of observed and predicted responses."""

from collections.abc import Mapping
from functools import partial

import numpy as np
import pandas as pd
from scipy import stats

from .._data.alignment import gridded_curves
from .._estimators.assessment import NO_CLASS, OUT_OF_DOMAIN
from .._fdata.l2 import l2_coordinates
from .._numerics.arrays import Floats, Indices, squared_norms
from .._typing import Labels
from ..selection._splits import renumbered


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
