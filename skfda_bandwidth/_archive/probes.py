"""Curves that show whether a loaded model still says what it said."""

from typing import NamedTuple, cast

import numpy as np
import pandas as pd
from skfda import FDataGrid
from sklearn.base import BaseEstimator

from .._data.curves import own_series
from .._data.inputs import take_rows
from .._data.recordings import Resampled
from .._data.tables import holds_curves
from .._estimators.base import KernelEstimator
from .._estimators.target_fit import Assessment, TargetFit
from .._fdata.curves import Curves, on_grid, values_of, with_values
from .._intervals.peers import NewCurves
from .._numerics.arrays import TIE, Floats, seeded_subset
from .._numerics.workers import SERIAL
from .._typing import Data, Precomputed
from ..selection._splits import effective_size, rule_among

# Of the spread of the responses: far above what another machine's rounding
# does, and far below any error of a model.
TOLERANCE = 1e-6
_N_PROBES = 5
# The share of a second curve in each. It is no simple fraction, so that the
# mixture is not tied between two training curves.
_SHARE = 0.382
_LEVEL = 0.9


class Answers(NamedTuple):
    """What a model says of n curves.

    Attributes:
        predictions: Of shape (n, values): numbers, probabilities or curves.
        intervals: Their 90% intervals, as (n, values, 2). It has no values
            for classes, or if the training rows are too few.
        strangeness: Of shape (n, fits).
    """

    predictions: Floats
    intervals: Floats
    strangeness: Floats


def probes_of(model: BaseEstimator) -> Data:
    """Return a few mixtures of two training rows each.

    A training curve would not do: as its own nearest neighbour it is
    predicted alike under any metric.
    """
    if not isinstance(model, KernelEstimator):
        like = cast(Curves, model._form.like)
        return _mixed(like, with_values(like, values_of(like)[:, ::-1]))
    rows = model.support_[seeded_subset(len(model.support_), _N_PROBES)]
    data = model._source.data
    return _mixed(take_rows(data, rows), take_rows(data, np.roll(rows, 1)))


def answers_of(model: BaseEstimator, probes: Data) -> Answers:
    """Return what a model says of these curves."""
    n = len(probes)
    if not isinstance(model, KernelEstimator):
        values = on_grid(model.transform(probes)).data_matrix.reshape(n, -1)
        return Answers(values, np.empty((n, 0, 2)), np.empty((n, 0)))
    found = [fit.assess(probes, SERIAL.muted) for fit in model._fits]
    return Answers(
        np.hstack([each.values for each in found]),
        np.hstack([_intervals(each) for each in found]),
        np.column_stack([each.novelty.strangeness for each in found]),
    )


def answer_spread(model: BaseEstimator, predictions: Floats) -> float:
    """Return the spread of the training responses, or of transformed curves.

    It is not below the rounding of the stored `predictions`.
    """
    values = predictions
    if isinstance(model, KernelEstimator):
        values = model._source.response.values
        values = values - np.nanmean(values, axis=0)
    least = TIE**0.5 * np.abs(predictions).max()
    return float(max(np.nanstd(values), least)) or 1


def change(found: Floats, before: Floats, unit: float) -> float:
    """Return the largest change of some values, in the given unit."""
    if found.shape != before.shape:
        return np.inf
    is_moved = found != before
    moves = np.abs(found[is_moved] - before[is_moved])
    return float(moves.max(initial=0) / unit)


def _intervals(found: Assessment) -> Floats:
    def interval(fit: TargetFit, new: NewCurves) -> Floats:
        return fit.residuals.interval(new, _LEVEL, SERIAL.muted)

    for fit, _ in found.readings:
        rule = rule_among(fit.training.rule, fit.training.scored)
        is_few = effective_size(rule) < 1 / (1 - _LEVEL)
        if is_few or fit.training.response.classes is not None:
            return np.empty((len(found.values), 0, 2))
    return found.by_reading(interval)


def _mixed(first: Data, second: Data) -> Data:
    """Mix two sets of rows; categories stay those of the first."""
    if isinstance(first, Precomputed):
        return cast(Data, first + _SHARE * (second - first))
    if isinstance(first, pd.DataFrame):
        columns = {label: column.array for label, column in first.items()}
        for label, other in cast(pd.DataFrame, second).items():
            if holds_curves(other):
                columns[label] = _mixed(columns[label], other.array)
            elif other.dtype.kind == "f":
                own = columns[label].to_numpy()
                columns[label] = own + _SHARE * (other.to_numpy() - own)
        return pd.DataFrame(columns)
    curves = cast(Curves, first)
    values = values_of(curves)
    steps = values_of(cast(Curves, second)) - values
    mixed = with_values(curves, values + _SHARE * steps)
    if isinstance(first, Resampled):
        return Resampled.of(cast(FDataGrid, mixed), own_series(mixed))
    return mixed
