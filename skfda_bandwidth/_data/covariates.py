"""Frames of mixed covariates, and their columns as a design matrix."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias, cast

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype
from skfda import FData, FDataGrid

from .._fdata.curves import Curves, values_of, with_values
from .._numerics.arrays import Floats, Indices, Mask
from .._numerics.components import is_only_rounding
from .._typing import Data, DataLike
from .._validation import check_finite, warn
from .alignment import regular_curves
from .completion import Completed, Completion, Gaps, Seen
from .form import CurveForm, InputForm
from .headers import check_columns, quoted
from .tables import (
    check_not_numeric_text,
    holds_curves,
    holds_numbers,
    to_floats,
)

Column: TypeAlias = Curves | Floats | pd.Categorical

# With fewer rows, text that never repeats may well be categories.
_IDENTIFIER_ROWS = 10
_TINY = 1e-300
# Single precision, as in many files, leaves this much of an exact relation.
_ROUNDING = 1e-5


def read_column(column: pd.Series) -> Column:
    """Return a checked column as FData, floats or a Categorical."""
    name = _name(column)
    if holds_curves(column):
        return regular_curves(column, name)
    if holds_numbers(column):
        numbers = to_floats(column)
        check_finite(numbers, name)
        return numbers
    missing = np.flatnonzero(column.isna())
    if len(missing):
        raise ValueError(
            f"{name} contains NaN (a missing value) at row {missing[0]}. "
            "Drop that row, or fill in a category such as 'unknown'."
        )
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.array
    if column.dtype.kind in "mMc" or infer_dtype(column).startswith("date"):
        raise ValueError(
            f"{name} holds {column.dtype} values. Convert it to real "
            "numbers (such as days since a start) or to categories."
        )
    return pd.Categorical(column.to_numpy(dtype=object))


@dataclass(frozen=True, eq=False)
class FrameForm(InputForm):
    """A table of covariates.

    Attributes:
        curves: The form of each column of curves.
        levels: The categories that fit saw in each column of text.
    """

    curves: dict[Hashable, CurveForm]
    levels: dict[Hashable, list[Hashable]]

    @classmethod
    def read(
        cls, frame: pd.DataFrame, *, as_series: bool, keeps: bool
    ) -> tuple[pd.DataFrame, "FrameForm"]:
        """Return a checked copy of a table, and its form."""
        check_columns(frame)
        form = cls(list(frame.columns), frame.shape[1], {}, {})
        columns: dict[Hashable, Column] = {}
        for label, column in frame.items():
            if holds_curves(column):
                columns[label], form.curves[label] = _read_curves(
                    column, as_series=as_series, keeps=keeps
                )
                continue
            columns[label] = values = read_column(column).copy()
            if isinstance(values, pd.Categorical):
                if column.dtype != "category":
                    _check_text_is_categories(column)
                seen = values.categories if values.ordered else values.unique()
                form.levels[label] = list(seen)
        return pd.DataFrame(columns, copy=False), form

    def conform(self, X: DataLike, owner: str) -> pd.DataFrame:
        """Return a new table with the training columns, each in its form."""
        return self.observe(X, owner)[0]

    def observe(self, X: DataLike, owner: str) -> tuple[pd.DataFrame, Gaps]:
        """Return a new table in this form, and the gaps in its curves."""
        frame = self._matched(X)
        if not isinstance(frame, pd.DataFrame):
            raise ValueError(
                f"X is a {type(X).__name__}, but {owner} was fitted on a "
                f"DataFrame. Pass one with the columns {self.columns}."
            )
        columns: dict[Hashable, Column] = {}
        gaps: Gaps = []
        for label, column in frame.items():
            if label in self.curves and (
                holds_curves(column) or _is_absent(column).all()
            ):
                columns[label], own = _observe_curves(
                    self.curves[label], column, owner
                )
                gaps += [each._replace(label=label) for each in own]
            else:
                columns[label] = self._covariate(column)
        return pd.DataFrame(columns), gaps

    @property
    def completions(self) -> dict[Hashable, Completion]:
        """What fills the gaps of each column of curves."""
        return {
            label: form.completion
            for label, form in self.curves.items()
            if form.completion is not None
        }

    def setting_aside(self, rows: Indices) -> "FrameForm":
        """Return this form, told which training rows the fit did not trust."""
        curves = {k: f.setting_aside(rows) for k, f in self.curves.items()}
        return replace(self, curves=curves)

    def warn_of_new_categories(self, data: Data) -> None:
        """Name the categories that fit did not see."""
        for label, levels in self.levels.items():
            column = cast(pd.DataFrame, data)[label]
            new = column[~column.isin(levels)].unique().tolist()
            if new:
                warn(
                    f"{_name(column)} has the new category "
                    f"{', '.join(map(quoted, new[:5]))}, which is taken to "
                    f"differ from all that fit saw, such as {levels[:5]}. "
                    "Check its spelling, or train on such rows too."
                )

    def _covariate(self, column: pd.Series) -> Column:
        label = column.name
        levels = self.levels.get(column.name, [])
        values = None if holds_curves(column) else read_column(column)
        found = (
            "curves"
            if values is None
            else _kind(getattr(values, "categories", []))
        )
        expected = "curves" if label in self.curves else _kind(levels)
        if found != expected:
            raise ValueError(
                f"{_name(column)} holds {found}, but held {expected} in fit. "
                "Code it as in fit."
            )
        assert values is not None
        if found == "numbers":
            return values if levels else to_floats(column)
        spellings: dict[Hashable, list[Hashable]] = {}
        for level in levels:
            spellings.setdefault(_folded(level), []).append(level)
        sole = {k: same[0] for k, same in spellings.items() if len(same) == 1}
        return pd.Categorical([sole.get(_folded(v), v) for v in values])


def _is_absent(column: pd.Series) -> Mask:
    """Mark the cells that hold no curve, as after a join."""
    if isinstance(column.array, FData):
        return np.zeros(len(column), dtype=np.bool_)
    return np.asarray(column.isna())


def _read_curves(
    column: pd.Series, *, as_series: bool, keeps: bool
) -> tuple[Curves, CurveForm]:
    """Read a training column of curves; an absent one is their mean."""
    is_absent = _is_absent(column)
    curves, form = CurveForm.read(
        column[~is_absent] if is_absent.any() else column,
        _name(column),
        as_series=as_series,
        keeps=keeps or bool(is_absent.any()),
    )
    if not is_absent.any():
        return curves, form
    curves = _with_means(form, column, values_of(curves))
    completion = cast(Completion, form.completion)
    unseen = np.ones(len(column))
    unseen[~is_absent] = completion.unseen
    completion = replace(
        completion, curves=cast(FDataGrid, curves), unseen=unseen
    )
    return curves, replace(form, completion=completion)


def _observe_curves(
    form: CurveForm, column: pd.Series, owner: str
) -> tuple[Curves, Gaps]:
    """Return a column of new curves, and the gaps that were completed."""
    is_absent = _is_absent(column)
    if not is_absent.any():
        return form.observe(column, owner, _name(column))
    values = values_of(form.like)[:0]
    gaps: Gaps = []
    if not is_absent.all():
        present, gaps = form.observe(column[~is_absent], owner, _name(column))
        values = values_of(present)
    curves = _with_means(form, column, values)
    nothing: Seen = [np.zeros(0)] * form.like.dim_codomain
    of_present = iter(gaps[0].seen if gaps else [])
    seen = [
        nothing if lacks else next(of_present, None) for lacks in is_absent
    ]
    return curves, [Completed(None, cast(Completion, form.completion), seen)]


def _with_means(form: CurveForm, column: pd.Series, values: Floats) -> Curves:
    """Put the mean training curve between the `values` of the present ones."""
    is_absent = _is_absent(column)
    if form.completion is None or form.as_series:
        raise ValueError(
            f"{_name(column)} has no curve at row {is_absent.argmax()}. Drop "
            "that row: only curves on a common domain and grid are completed."
        )
    mean = form.completion.mean
    filled = np.repeat(mean[np.newaxis], len(column), axis=0)
    filled[~is_absent] = values
    return with_values(form.like, filled)


def _name(column: pd.Series) -> str:
    return f"Column {quoted(column.name)} of X"


def _kind(levels: Iterable[Hashable]) -> str:
    return "text" if any(isinstance(v, str) for v in levels) else "numbers"


def _folded(level: Hashable) -> Hashable:
    return level.strip().casefold() if isinstance(level, str) else level


def _check_text_is_categories(column: pd.Series) -> None:
    check_not_numeric_text(column)
    if len(column) >= _IDENTIFIER_ROWS and column.is_unique:
        raise ValueError(
            f"Column {quoted(column.name)} of X has a different text in "
            "every row, like an identifier. Drop it or make it the index."
        )


@dataclass(frozen=True, eq=False)
class Design:
    """Codes each category against the first of its column, the baseline.

    Attributes:
        shares: By column: None for numbers, or each category's share.
    """

    shares: dict[Hashable, pd.Series | None]

    @classmethod
    def of(cls, frame: pd.DataFrame, columns: Sequence[Hashable]) -> "Design":
        """Learn the categories of a checked frame."""
        shares: dict[Hashable, pd.Series | None] = dict.fromkeys(columns)
        for label in columns:
            if isinstance(frame[label].dtype, pd.CategoricalDtype):
                found = frame[label].value_counts(normalize=True, sort=False)
                shares[label] = found[found > 0]
        return cls(shares)

    @property
    def names(self) -> list[Hashable]:
        """The name of each column of the matrix."""
        names: list[Hashable] = []
        for label, shares in self.shares.items():
            if shares is None:
                names.append(label)
            else:
                baseline, *others = shares.index
                names += [
                    f"{label}: {level} vs {baseline}" for level in others
                ]
        return names

    def matrix(self, frame: pd.DataFrame) -> Floats:
        """Code a checked frame; a new category is the mean of the others."""
        parts = [np.empty((len(frame), 0))]
        for label, shares in self.shares.items():
            if shares is None:
                parts.append(to_floats(frame[label]))
                continue
            levels = pd.Index(list(shares.index), dtype=object)
            codes = levels.get_indexer(frame[label].astype(object))
            rows = np.vstack([np.eye(len(shares)), shares])
            parts.append(rows[codes, 1:])
        return np.column_stack(parts)

    def redundant(self, frame: pd.DataFrame) -> list[Hashable]:
        """Name the columns that a constant and the earlier ones determine."""
        lone = [
            k for k, s in self.shares.items() if s is not None and len(s) < 2
        ]
        matrix = self.matrix(frame)
        each = np.arange(matrix.shape[1])
        matrix = (matrix - matrix[0]) * ~is_only_rounding(
            np.copy, matrix, each
        )
        matrix -= matrix.mean(axis=0)
        matrix /= np.abs(matrix).max(axis=0).clip(_TINY)
        own = np.zeros(matrix.shape[1])
        own[: len(matrix)] = np.abs(np.linalg.qr(matrix).R.diagonal())
        return lone + [self.names[j] for j in np.flatnonzero(own < _ROUNDING)]
