"""Frames of mixed covariates, and their columns as a design matrix.

A column holds curves, numbers or categories. `FrameForm` records what each
column held in fit, and converts new frames to match. `Design` codes numbers
and categories for a linear model. `CompletionRecords` records where curves
were observed before their missing points were filled in, and `owner` is the
estimator's name, for error messages.
"""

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
from .completion import Completed, Completion, CompletionRecords, Seen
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
# A lower bound on a divisor, so that a constant column stays 0.
_TINY = 1e-300
# A scaled column with a smaller residual is collinear with the others. Data
# stored in single precision leave about this much of an exact relation.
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
    """What is remembered of a training table of covariates.

    Attributes:
        curves: The grid or basis of each column of curves.
        levels: The categories that fit saw in each categorical column.
    """

    curves: dict[Hashable, CurveForm]
    levels: dict[Hashable, list[Hashable]]

    @classmethod
    def read(
        cls, frame: pd.DataFrame, *, as_series: bool, keeps: bool
    ) -> tuple[pd.DataFrame, "FrameForm"]:
        """Return a checked copy of a table, and its form.

        With `as_series`, curves keep their original values beside those on the
        common grid. With `keeps`, the form stores the training curves, so that
        it can fill in the missing points of new ones.
        """
        check_columns(frame)
        form = cls(list(frame.columns), frame.shape[1], {}, {})
        columns: dict[Hashable, Column] = {}
        for label, column in frame.items():
            if holds_curves(column):
                columns[label], form.curves[label] = _read_curves(
                    column, as_series=as_series, keeps=keeps
                )
                continue
            values = read_column(column).copy()
            columns[label] = values
            if isinstance(values, pd.Categorical):
                if column.dtype != "category":
                    _check_text_is_categories(column)
                seen = values.categories if values.ordered else values.unique()
                form.levels[label] = list(seen)
        return pd.DataFrame(columns, copy=False), form

    def conform(self, X: DataLike, owner: str) -> pd.DataFrame:
        """Return a new table with the training columns, each in its form."""
        return self.observe(X, owner)[0]

    def observe(
        self, X: DataLike, owner: str
    ) -> tuple[pd.DataFrame, CompletionRecords]:
        """Return a new table in this form, and where its curves were seen."""
        frame = self._matched(X)
        if not isinstance(frame, pd.DataFrame):
            raise ValueError(
                f"X is a {type(X).__name__}, but {owner} was fitted on a "
                f"DataFrame. Pass one with the columns {self.columns}."
            )
        columns: dict[Hashable, Column] = {}
        gaps: CompletionRecords = []
        for label, column in frame.items():
            if label in self.curves and (
                holds_curves(column) or _is_absent(column).all()
            ):
                columns[label], completed = _observe_curves(
                    self.curves[label], column, owner
                )
                gaps += [each._replace(label=label) for each in completed]
            else:
                columns[label] = self._covariate(column)
        return pd.DataFrame(columns), gaps

    @property
    def completions(self) -> dict[Hashable, Completion]:
        """The model that fills in missing points, by column of curves."""
        return {
            label: form.completion
            for label, form in self.curves.items()
            if form.completion is not None
        }

    def setting_aside(self, rows: Indices) -> "FrameForm":
        """Return this form, with `rows` left out of its completion model."""
        curves = {k: f.setting_aside(rows) for k, f in self.curves.items()}
        return replace(self, curves=curves)

    def warn_of_new_categories(self, data: Data) -> None:
        """Warn of the categories that fit did not see."""
        frame: pd.DataFrame = data
        for label, levels in self.levels.items():
            column = frame[label]
            new = column[~column.isin(levels)].unique().tolist()
            if new:
                warn(
                    f"{_name(column)} has the new category "
                    f"{', '.join(map(quoted, new[:5]))}, which is taken to "
                    f"differ from all that fit saw, such as {levels[:5]}. "
                    "Check its spelling, or train on such rows too."
                )

    def _covariate(self, column: pd.Series) -> Column:
        """Read a new column of numbers or categories, coded as in fit.

        A column that held another kind of value in fit is refused.
        """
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
        # Map text to the training category that differs from it only by case
        # or outer spaces, if there is exactly one.
        spellings: dict[Hashable, list[Hashable]] = {}
        for level in levels:
            spellings.setdefault(_folded(level), []).append(level)
        unambiguous = {
            key: same[0] for key, same in spellings.items() if len(same) == 1
        }
        return pd.Categorical([unambiguous.get(_folded(v), v) for v in values])


def _is_absent(column: pd.Series) -> Mask:
    """Mark the cells that hold no curve, as after a join."""
    if isinstance(column.array, FData):
        return np.zeros(len(column), dtype=np.bool_)
    return np.asarray(column.isna())


def _read_curves(
    column: pd.Series, *, as_series: bool, keeps: bool
) -> tuple[Curves, CurveForm]:
    """Read a training column of curves; an empty cell gets their mean."""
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
) -> tuple[Curves, CompletionRecords]:
    """Return a column of new curves, and a record of any completion.

    An empty cell gets the mean training curve, and is recorded as observed at
    no point.
    """
    is_absent = _is_absent(column)
    if not is_absent.any():
        return form.observe(column, owner, _name(column))
    values = values_of(form.like)[:0]
    gaps: CompletionRecords = []
    if not is_absent.all():
        present, gaps = form.observe(column[~is_absent], owner, _name(column))
        values = values_of(present)
    curves = _with_means(form, column, values)
    no_points: Seen = [np.zeros(0)] * form.like.dim_codomain
    seen_of_present = iter(gaps[0].seen if gaps else [])
    seen = [
        no_points if lacks else next(seen_of_present, None)
        for lacks in is_absent
    ]
    return curves, [Completed(None, cast(Completion, form.completion), seen)]


def _with_means(form: CurveForm, column: pd.Series, values: Floats) -> Curves:
    """Return a curve for every cell, with the training mean in empty ones.

    `values` belong to the cells that hold a curve, and have shape (present
    curves, points, coordinates).
    """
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
    """Return what an error message calls the column."""
    return f"Column {quoted(column.name)} of X"


def _kind(levels: Iterable[Hashable]) -> str:
    """Return "text" if any category is a string, and otherwise "numbers"."""
    return "text" if any(isinstance(v, str) for v in levels) else "numbers"


def _folded(level: Hashable) -> Hashable:
    """Return text without case or outer spaces, and anything else as is."""
    return level.strip().casefold() if isinstance(level, str) else level


def _check_text_is_categories(column: pd.Series) -> None:
    """Refuse text that is really numbers, or an identifier of the rows."""
    check_not_numeric_text(column)
    if len(column) >= _IDENTIFIER_ROWS and column.is_unique:
        raise ValueError(
            f"Column {quoted(column.name)} of X has a different text in "
            "every row, like an identifier. Drop it or make it the index."
        )


@dataclass(frozen=True, eq=False)
class Design:
    """The design matrix of a linear model, with treatment (dummy) coding.

    The first category of each column is the baseline, and each other category
    has an indicator. There is no column for the intercept.

    Attributes:
        shares: For each column of the frame: None if it holds numbers, or else
            each category's share of the training rows.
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
        """Return the design matrix of a checked frame, a column per name.

        A category that fit did not see gets the training mean of each
        indicator.
        """
        parts = [np.empty((len(frame), 0))]
        for label, shares in self.shares.items():
            if shares is None:
                parts.append(to_floats(frame[label]))
                continue
            levels = pd.Index(list(shares.index), dtype=object)
            codes = levels.get_indexer(frame[label].astype(object))
            # A new category has the code -1, which selects the last row.
            rows = np.vstack([np.eye(len(shares)), shares])
            parts.append(rows[codes, 1:])
        return np.column_stack(parts)

    def redundant(self, frame: pd.DataFrame) -> list[Hashable]:
        """Name the columns that a constant and the earlier ones determine."""
        single_category = [
            label
            for label, shares in self.shares.items()
            if shares is not None and len(shares) < 2
        ]

        # Set the columns that vary only by rounding to 0; centre and scale.
        matrix = self.matrix(frame)
        each_column = np.arange(matrix.shape[1])
        is_constant = is_only_rounding(np.copy, matrix, each_column)
        matrix = (matrix - matrix[0]) * ~is_constant
        matrix -= matrix.mean(axis=0)
        matrix /= np.abs(matrix).max(axis=0).clip(_TINY)

        # In a QR decomposition, the diagonal of R holds the norm of each
        # column's residual on the earlier columns.
        residuals = np.zeros(matrix.shape[1])
        residuals[: len(matrix)] = np.abs(np.linalg.qr(matrix).R.diagonal())
        collinear = np.flatnonzero(residuals < _ROUNDING)
        return single_category + [self.names[j] for j in collinear]
