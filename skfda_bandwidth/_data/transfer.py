"""Calibration transfer: convert curves from one instrument to another.

The curves may be all of X, or columns of a frame. `stacked` appends new rows
to the training data, for a refit. See "Adapting a model" in docs/methods.md.
"""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np
import pandas as pd
from skfda import FDataGrid

from .._fdata.curves import Curves, values_of, with_values
from .._numerics.arrays import Floats
from .._numerics.instruments import InstrumentMap
from .._typing import Data
from .covariates import Column, FrameForm
from .form import CurveForm, InputForm
from .recordings import Resampled
from .tables import holds_curves


class Transfer(NamedTuple):
    """An `InstrumentMap` for each set of curves in X that has one.

    Attributes:
        maps: By the label of the column; under None if X is just curves.
    """

    maps: Mapping[Hashable, InstrumentMap]

    @classmethod
    def fit(cls, before: Data, after: Data, *, has_gain: bool) -> "Transfer":
        """Learn the maps from the same samples measured on two instruments.

        Args:
            before: The curves from the instrument to convert from.
            after: The matching rows from the other instrument, on the same
                grid or basis.
            has_gain: Whether a map also rescales each curve's deviation from
                the mean. Otherwise it only adds the mean difference.
        """
        maps = {}
        targets = movable_curves(after)
        for label, curves in movable_curves(before).items():
            source = by_point(curves)
            target = by_point(targets[label])
            is_grid = isinstance(curves, FDataGrid) and curves.dim_domain == 1
            maps[label] = (
                InstrumentMap.gain(source, target, is_grid=is_grid)
                if has_gain
                else InstrumentMap.shift(source, target)
            )
        return cls(maps)

    def __call__(self, data: Data) -> Data:
        """Return the rows as the other instrument would have measured them."""
        curves = movable_curves(data)
        return with_curves(
            data,
            {k: move(by_point(curves[k])) for k, move in self.maps.items()},
        )


def movable_curves(data: Data) -> dict[Hashable, Curves]:
    """Return the curves of X by column, or under None if X is just curves.

    Series of any length are left out, as their points do not correspond.
    """
    found: dict[Hashable, Curves]
    if isinstance(data, pd.DataFrame):
        found = {k: c.array for k, c in data.items() if holds_curves(c)}
    else:
        found = {None: cast(Curves, data)}
    return {k: c for k, c in found.items() if not isinstance(c, Resampled)}


def by_point(curves: Curves) -> Floats:
    """Return values or coefficients, as (curves, points, coordinates)."""
    width = curves.dim_codomain if isinstance(curves, FDataGrid) else 1
    return values_of(curves).reshape(len(curves), -1, width)


def with_curves(data: Data, values: Mapping[Hashable, Floats]) -> Data:
    """Return a copy of X with new values for some of its curves.

    `values` has the keys of `movable_curves`, and arrays shaped as `by_point`
    returns them.
    """
    old = movable_curves(data)
    new = {
        label: with_values(old[label], v.reshape(values_of(old[label]).shape))
        for label, v in values.items()
    }
    if isinstance(data, pd.DataFrame):
        return pd.DataFrame({k: new.get(k, c.array) for k, c in data.items()})
    return new.get(None, data)


def stacked(
    first: Data, second: Data, form: InputForm
) -> tuple[Data, InputForm]:
    """Append the rows of `second` to those of `first`.

    Both must already have the grids, bases and columns that `form` records.
    The second result is that form, updated with the new rows' categories and
    curves.
    """
    if isinstance(form, CurveForm):
        return _stacked_curves(cast(Curves, first), cast(Curves, second), form)
    assert isinstance(form, FrameForm)
    assert isinstance(first, pd.DataFrame)
    assert isinstance(second, pd.DataFrame)
    columns: dict[Hashable, Column] = {}
    forms = {}
    for label, column in first.items():
        appended = second[label]
        if label in form.curves:
            columns[label], forms[label] = _stacked_curves(
                column.array, appended.array, form.curves[label]
            )
        elif label in form.levels:
            levels = list(dict.fromkeys([*column.cat.categories, *appended]))
            columns[label] = pd.Categorical(
                [*column, *appended], levels, column.cat.ordered
            )
        else:
            columns[label] = np.append(column, appended)
    seen = {
        label: list(dict.fromkeys([*levels, *second[label]]))
        for label, levels in form.levels.items()
    }
    return pd.DataFrame(columns), replace(form, curves=forms, levels=seen)


def _stacked_curves(
    first: Curves, second: Curves, form: CurveForm
) -> tuple[Curves, CurveForm]:
    """Append curves to curves, and update the form's model of completion.

    The appended curves count as fully observed. The model's priors are
    dropped, so that they are chosen again from all the curves.
    """
    values = np.vstack([values_of(first), values_of(second)])
    curves = with_values(form.like, values)
    completion = form.completion
    if completion is not None:
        unseen = np.zeros(len(values))
        if len(completion.unseen) == len(first):
            unseen[: len(first)] = completion.unseen
        completion = replace(
            completion,
            curves=cast(FDataGrid, curves),
            unseen=unseen,
            priors=None,
        )
    if isinstance(first, Resampled):
        series = first.series + cast(Resampled, second).series
        curves = Resampled.of(cast(FDataGrid, curves), series)
    return curves, replace(form, completion=completion)
