"""The figures of merit of a calibration, such as RMSEP, bias and recall.

Each function takes one target's table, with a row for each scan and the
columns ``observed`` and ``predicted``, and `samples`, the number of the sample
(physical specimen) of each row. Every sample counts once, however often it was
scanned.
"""

from functools import partial

import numpy as np
import pandas as pd
from scipy import stats

from .._data.alignment import gridded_curves
from .._estimators.reporting import NO_CLASS, OUT_OF_DOMAIN
from .._fdata.l2 import l2_coordinates
from .._numerics.arrays import Floats, Indices, Mask, squared_norms
from .._typing import Labels
from ..selection._splits import renumbered

# The level at which ISO 12099 tests a bias.
BIAS_LEVEL = 0.95


def number_scores(
    table: pd.DataFrame, samples: Indices, groups: Indices
) -> dict[str, float]:
    """Return the figures of numbers, whose errors depend within `groups`."""
    samples = renumbered(samples)
    shares = _row_weights(samples)
    mean = partial(np.average, weights=shares)
    y, fitted = table[["observed", "predicted"]].to_numpy(np.float64).T
    residuals = y - fitted
    rmsep = np.sqrt(mean(residuals**2))
    bias = mean(residuals)
    margin = _margin_of_mean(residuals - bias, shares, renumbered(groups))
    references = np.bincount(samples, y) / np.bincount(samples)
    n = len(references)
    fitted_centred = fitted - mean(fitted)
    y_centred = y - mean(y)
    with np.errstate(divide="ignore", invalid="ignore"):
        covariance = mean(fitted_centred * y_centred)
        scores = {
            "rmsep": rmsep,
            "bias": bias,
            "bias_lower": bias - margin,
            "bias_upper": bias + margin,
            "sep": np.sqrt(mean((residuals - bias) ** 2) * n / (n - 1)),
            "slope": covariance / mean(fitted_centred**2),
            "r2": 1 - rmsep**2 / mean(y_centred**2),
            "rpd": references.std(ddof=1) / rmsep,
            "rpiq": stats.iqr(references) / rmsep,
        }
    if "lower" in table:
        scores["coverage"] = mean(
            table["observed"].between(table["lower"], table["upper"])
        )
        scores["width"] = mean(table["upper"] - table["lower"])
    return scores


def _margin_of_mean(centred: Floats, shares: Floats, groups: Indices) -> float:
    """Return half a confidence interval, by the delete-a-group jackknife.

    With groups of one size it is Student's interval on their means.

    Args:
        centred: The residuals less their weighted mean, of shape (rows,).
        shares: The weight of each row; they sum to 1.
        groups: The group of each row, numbered from 0.
    """
    n = groups.max() + 1
    if n < 2:
        return np.nan
    totals = np.bincount(groups, shares)
    # How far the mean moves, up to its sign, when each group is left out.
    moves = np.bincount(groups, shares * centred) / (1 - totals)
    error = np.sqrt((n - 1) * np.mean(moves**2))
    # Limit the degrees of freedom to Kish's effective number of groups, which
    # is small if a few large groups dominate.
    freedom = min(n - 1, 1 / np.sum(totals**2))
    return float(stats.t.ppf((1 + BIAS_LEVEL) / 2, freedom) * error)


def curve_scores(table: pd.DataFrame, samples: Indices) -> dict[str, float]:
    """Return the figures of response curves, in the L2 norm."""
    mean = partial(np.average, axis=0, weights=_row_weights(samples))
    y = l2_coordinates(table["observed"].array)
    error = mean(squared_norms(y - l2_coordinates(table["predicted"].array)))
    spread = mean(squared_norms(y - mean(y)))
    scores = {"rmsep": np.sqrt(error), "r2": 1 - error / (spread or np.nan)}
    if "lower" in table:
        scores["coverage"] = mean(is_within_band(table))
        scores["width"] = mean(
            _on_grid(table["upper"]) - _on_grid(table["lower"])
        ).mean()
    return scores


def is_within_band(table: pd.DataFrame) -> Mask:
    """Mark the observed curves that stay between ``lower`` and ``upper``."""
    y = _on_grid(table["observed"])
    is_inside = (_on_grid(table["lower"]) <= y) & (
        y <= _on_grid(table["upper"])
    )
    return np.asarray(is_inside.all(axis=1))


def _on_grid(curves: pd.Series) -> Floats:
    """Return a column of curves as a matrix of shape (curves, values)."""
    return gridded_curves(curves.array).data_matrix.reshape(len(curves), -1)


def class_scores(
    table: pd.DataFrame, samples: Indices, classes: Labels
) -> dict[str, float]:
    """Return the figures of class labels."""
    mean = partial(np.average, weights=_row_weights(samples))
    hits = _hits(table, classes)
    recalls = scores_by_class(table, samples, classes)["recall"]
    scores = {
        "accuracy": mean(hits["recall"]),
        "balanced_accuracy": recalls.mean(),
    }
    if "set" in table:
        scores["coverage"] = mean(hits["coverage"])
        scores["set_size"] = mean(table["set"].map(len))
    return scores


def scores_by_class(
    table: pd.DataFrame, samples: Indices, classes: Labels
) -> pd.DataFrame:
    """Return each observed class's rows, recall and any coverage."""
    hits = _hits(table, classes)
    shares = pd.Series(_row_weights(samples))
    labels = pd.Index(table["observed"].to_numpy(object), name="observed")
    by_class = hits.mul(shares, axis=0).groupby(labels).sum()
    by_class = by_class.div(shares.groupby(labels).sum(), axis=0)
    by_class.insert(0, "rows", hits.groupby(labels).size())
    return by_class


def _hits(table: pd.DataFrame, classes: Labels) -> pd.DataFrame:
    """Mark the rows that are predicted right, and those in their set.

    These are the columns ``recall`` and, if there are sets, ``coverage``. For
    an observed class that is not among the model's `classes`, a missing
    prediction counts as right.
    """
    observed = table["observed"].to_numpy(object)
    predicted = table["predicted"].to_numpy(object)
    is_new = ~pd.Index(observed).isin(classes)
    hits = {"recall": (observed == predicted) | (is_new & pd.isna(predicted))}
    if "set" in table:
        hits["coverage"] = [
            y in s for y, s in zip(observed, table["set"], strict=True)
        ]
    return pd.DataFrame(hits)


def count_scores(table: pd.DataFrame, samples: Indices) -> dict[str, float]:
    """Count the rows and the samples, and any share of strange curves."""
    scores: dict[str, float] = {
        "rows": len(table),
        "samples": len(np.unique(samples)),
    }
    if "status" in table:
        is_strange = table["status"].str.contains(
            f"{OUT_OF_DOMAIN}|{NO_CLASS}"
        )
        scores["strange"] = is_strange.mean()
    return scores


def _row_weights(samples: Indices) -> Floats:
    """Return weights that sum to 1, and are equal for all samples."""
    weights = 1 / np.bincount(samples)[samples]
    return np.asarray(weights / weights.sum())
