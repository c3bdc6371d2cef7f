"""Read a long table, which has a row for each observation, as curves.

The checks refuse two common mistakes: times that are not measured from each
curve's own origin, and several variables stacked in one column. A "subject" is
the number of the id, and so of the curve, that a row belongs to.
"""

import itertools
from collections.abc import Hashable

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from .._numerics.arrays import Floats
from .._typing import DataLike
from .headers import listed, quoted
from .rows import FROM_LONG, LongTable, id_key
from .tables import as_pandas, holds_numbers, to_floats

# A column with more distinct values is not taken for names of variables.
_MOST_VARIABLES = 50
# The overlap of fewer curves is not checked: they may lie apart by chance.
_FEWEST_TO_JUDGE = 5
# Curves that span less than this share of all the time may have too little in
# common to be compared.
_LEAST_SPAN = 0.25
# Values at different times are different variables if their means lie this
# many standard deviations apart; day and night lie about four apart.
_APART = 10


def curves_from_long(
    table: DataLike,
    *,
    id: Hashable | list[Hashable],
    time: Hashable,
    values: Hashable | list[Hashable],
    variable: Hashable = None,
    since_first: bool = False,
) -> pd.Series:
    """Turn a long table into a curve for each id.

    The rows may be in any order. Replicates at one time are averaged, and a
    missing value counts as not observed. A `y`, `sample_weight` or `groups`
    that is a Series or a DataFrame is matched to these curves by its index.

    Args:
        table: A DataFrame of any library.
        id: The column that names each curve, or a list of several.
        time: The column of numbers, durations or dates. The last two count in
            days, and dates from 1970.
        values: The column of values, or a list of several.
        variable: The column that says what each row measures, if `values`
            holds several variables.
        since_first: Count each curve's time from its own first row.

    Returns:
        The curves under their sorted ids. Each is a Series, or for several
        variables a DataFrame, indexed by time.

    Examples:
        >>> import pandas as pd
        >>> visits = pd.DataFrame(
        ...     {"child": ["b", "a", "b"], "age": [4, 2, 1], "kg": [16, 12, 9]}
        ... )
        >>> X = curves_from_long(visits, id="child", time="age", values="kg")
        >>> X["b"].to_dict()
        {1.0: 9.0, 4.0: 16.0}
    """
    frame = pd.DataFrame(as_pandas(table))
    id_columns = id if isinstance(id, list) else [id]
    value_columns = values if isinstance(values, list) else [values]
    keys = [*id_columns, time, *([] if variable is None else [variable])]
    _check_columns(frame, keys, value_columns)
    if variable is not None and isinstance(values, list):
        raise ValueError("With variable, values must name a single column.")
    frame = frame.reset_index(drop=True)
    ids, subjects = _numbered_ids(frame[id_columns])
    times = pd.Series(_numbers(_in_days(frame[time])), name=time)
    if since_first:
        times -= times.groupby(subjects).transform("min")
    else:
        _check_overlap(frame[time], times, subjects)

    # Average the replicates, with a column for each variable.
    numbers = pd.DataFrame({c: _numbers(frame[c]) for c in value_columns})
    if variable is None:
        others = frame.drop(columns=[*keys, *value_columns])
        for _, column in numbers.items():
            _check_one_variable(column, subjects, times, others)
        means = numbers.groupby([subjects, times]).mean()
    else:
        by = [subjects, times, frame[variable].astype(object)]
        means = numbers[values].groupby(by).mean().unstack()
    is_empty = means.notna().any(axis=1).groupby(level=0).sum() == 0
    if is_empty.any():
        raise ValueError(
            f"The ids {listed(ids[is_empty])} have no value. Drop their rows."
        )

    # Cut the means, which are sorted by subject and time, into curves.
    starts = np.flatnonzero(~means.index.get_level_values(0).duplicated())
    is_one_variable = variable is None and not isinstance(values, list)
    by_time = (means[values] if is_one_variable else means).droplevel(0)
    by_time.attrs[FROM_LONG] = tuple(LongTable(len(frame), len(ids)))
    cells = np.empty(len(ids), dtype=object)
    for i, (start, end) in enumerate(
        itertools.pairwise([*starts, len(means)])
    ):
        cells[i] = by_time.iloc[start:end]
    return pd.Series(cells, index=ids, name="curve")


def _check_columns(
    frame: pd.DataFrame, keys: list[Hashable], values: list[Hashable]
) -> None:
    """Refuse absent columns, and missing values in the `keys` columns."""
    for label in *keys, *values:
        if label not in frame.columns:
            raise ValueError(
                f"The table has no column {quoted(label)}. Choose among "
                f"{listed(frame.columns)}, or call reset_index() first."
            )
    for label in keys:
        if frame[label].isna().any():
            raise ValueError(
                f"Column {quoted(label)} is missing in the rows "
                f"{listed(frame.index[frame[label].isna()])}. Drop them."
            )


def _numbered_ids(columns: pd.DataFrame) -> tuple[pd.Index, pd.Series]:
    """Return the sorted ids, and the number of each row's id among them."""
    for label, column in columns.items():
        distinct = pd.Index(column.unique().tolist(), dtype=object)
        # '007' and '7' may be different ids. But 'S1' and 'S1 ', or 7 and '7',
        # are probably one id written in two ways.
        spellings = distinct.map(lambda each: str(each).strip())
        if spellings.has_duplicates:
            twins = distinct[spellings.duplicated(keep=False)]
            raise ValueError(
                f"Column {quoted(label)} has the ids "
                f"{listed(twins[twins.map(id_key).astype(str).argsort()])}, "
                "which differ only by spaces or by type. Convert it with "
                "astype(str).str.strip()."
            )
    by_id = columns.groupby(list(columns), observed=True)
    return by_id.size().index, by_id.ngroup()


def _check_overlap(
    given: pd.Series, times: pd.Series, subjects: pd.Series
) -> None:
    """Refuse curves that share hardly any of their time.

    They are refused if the median curve spans a small share of all the time,
    and either the times are dates or most curves end before the next begins.

    Args:
        given: The time column as the user gave it.
        times: That column as numbers.
        subjects: The curve that each row belongs to.
    """
    spans = times.groupby(subjects).agg(["min", "max"]).sort_values("min")
    starts, ends = spans[spans["max"] > spans["min"]].to_numpy().T
    if len(starts) < _FEWEST_TO_JUDGE:
        return
    are_apart = np.mean(ends[:-1] <= starts[1:]) > 0.5
    share = np.median(ends - starts) / np.ptp(times)
    if share < _LEAST_SPAN and (are_apart or _holds_dates(given)):
        raise ValueError(
            f"The curves hardly overlap in {quoted(given.name)}: the usual "
            f"one spans {share:.1%} of all the time. Pass since_first=True, "
            "or make a column with the time since each curve's own origin, "
            "such as the hour of the day or the age."
        )


def _check_one_variable(
    values: pd.Series,
    subjects: pd.Series,
    times: pd.Series,
    others: pd.DataFrame,
) -> None:
    """Refuse a column of values that seems to stack several variables.

    Each other column with a few distinct values (levels) is tested as the one
    that names the variables. All arguments have a row for each observation.

    Args:
        values: The measured values.
        subjects: The curve that each row belongs to.
        times: The time of each row.
        others: The columns of the table that the call did not name.
    """
    # The variance among the rows that share a subject and a time.
    among_repeats = values.groupby([subjects, times]).var().mean()
    for label, column in others.items():
        kind = column.dtype.kind
        if kind in "mM" or (kind == "f" and (column % 1 > 0).any()):
            continue  # Times and fractional numbers are not names.
        levels = column.astype(str)
        if not 1 < levels.nunique() <= min(_MOST_VARIABLES, len(levels) / 2):
            continue
        variances = values.groupby(levels).var()
        if levels.groupby([subjects, times]).nunique().max() > 1:
            # Levels occur at the same time. True replicates would vary much
            # less than the values of one level do over times and subjects.
            is_stacked = among_repeats > variances.mean() / 2
        else:
            # Levels occur at different times. They are variables if their
            # means lie far apart and the subjects switch back and forth.
            means = values.groupby(levels).mean()
            distance = means.max() - means.min()
            are_apart = distance > _APART * variances.min() ** 0.5 > 0
            is_stacked = are_apart and _levels_alternate(
                levels, subjects, times
            )
        if is_stacked:
            raise ValueError(
                f"Column {quoted(values.name)} seems to hold several "
                f"variables, which column {quoted(label)} names: "
                f"{listed(pd.Index(levels))}. Pass variable={quoted(label)}. "
                "If it tells curves apart, add it to id, as a list. If its "
                "rows are replicates, drop that column."
            )


def _levels_alternate(
    levels: pd.Series, subjects: pd.Series, times: pd.Series
) -> bool:
    """Whether most subjects return to a level that they had left.

    Variables that are measured in turn do so, whereas successive phases of an
    experiment do not. Each argument has an entry for each row of the table.
    """
    order = np.lexsort([times, subjects])
    by_subject = levels.iloc[order].groupby(subjects.iloc[order])
    is_start = levels.iloc[order].ne(by_subject.shift())
    n_runs = is_start.groupby(subjects.iloc[order]).sum()
    return bool((n_runs > by_subject.nunique()).mean() > 0.5)


def _holds_dates(column: pd.Series) -> bool:
    return bool(infer_dtype(column).startswith("date"))


def _in_days(column: pd.Series) -> pd.Series:
    """Convert durations to days, and dates to days since 1970."""
    if _holds_dates(column):
        column = pd.to_datetime(column, utc=True) - pd.Timestamp(0, tz="UTC")
    return (
        column / pd.Timedelta(days=1) if column.dtype.kind == "m" else column
    )


def _numbers(column: pd.Series) -> Floats:
    """Return a column as floats, or refuse it if it holds no numbers."""
    if not holds_numbers(column):
        raise ValueError(
            f"Column {quoted(column.name)} holds {infer_dtype(column)} values."
            " Convert it with pandas.to_numeric, or times with to_datetime."
        )
    return to_floats(column)
