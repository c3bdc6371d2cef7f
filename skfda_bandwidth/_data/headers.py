"""Find the columns of a table whose labels form a grid.

A "run" is a set of labels that differ only by a number, a date or a time, such
as "900 nm", "910 nm", ... Its columns hold one curve in each row.

A "reading" is one way to parse a label, as a key and a grid point. The key is
the label with ``#`` for the number ("# nm"), or "date:" followed by a date
format. A label may have several readings, and a run consists of labels that
share a key. Labels that could easily be misread are refused.
"""

import datetime as dt
import functools
import itertools
import re
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd

from .._numerics.arrays import Floats, Indices
from .._numerics.grids import same_grid

# A number within a label. A sign or a point that follows a letter, as in
# "nm-900", is a separator and not part of the number.
NUMBER = re.compile(r"((?<![^\s_(=])[-+]?[.,]?)?\d+([.,]\d+)?([eE][-+]?\d+)?")
# The fewest labels in a run. Fewer, such as dose1 and dose2, name separate
# covariates.
SHORTEST_RUN = 5
# The date formats to try for each look of a label, in which 9 stands for a
# string of digits and a for a string of letters.
_DATE_FORMATS = {
    "9": ["%Y%m%d"],
    "9-9": ["%Y-%m"],
    "9/9/9": ["%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y"],
    "9-9-9": ["%d-%m-%Y", "%m-%d-%Y"],
    "9.9.9": ["%d.%m.%Y"],
    "a9.9.9": ["X%Y.%m.%d"],
    "a": ["%b", "%B"],
    "a 9": ["%b %d", "%b %Y", "%b %y"],
    "a-9": ["%b-%d", "%b-%Y", "%b-%y"],
    "a/9": ["%b/%d", "%b/%Y", "%b/%y"],
    "9-a": ["%d-%b", "%Y-%b", "%y-%b"],
    "9-a-9": ["%d-%b-%Y", "%d-%b-%y"],
    "a9": ["%b%d", "%b%Y", "%b%y"],
    "9a": ["%d%b"],
    "9 a": ["%d %b"],
}
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([ T].*)?")
_CLOCK = re.compile(r"(\d+):([0-5]\d)(?::([0-5]\d))?")
# The periods after which numbered hours, months, weeks and days start again.
_CYCLES = (12, 24, 52, 53, 365, 366)
# Labels are taken for those of overlapping detectors only if they form at most
# this many ordered stretches, each with at least this many points.
_MOST_DETECTORS = 4
_FEWEST_POINTS = 3
_DAY = pd.Timedelta(days=1)
_SECONDS_PER_HOUR = 3600
_SECONDS_PER_DAY = 86400
# The days from one month to the next.
_SHORTEST_MONTH = 28
_LONGEST_MONTH = 31
# Times that are all before 13:00, in days, may be those of a 12-hour clock.
_END_OF_12_HOUR_CLOCK = 13 / 24
# A tolerance factor on steps, as months differ in length by a tenth.
_STEP_TOLERANCE = 1.2
# Labels may have been rounded to at most this many decimals.
_MOST_DECIMALS = 3
# A number this close to its rounded value has no further decimals.
_FLOAT_ERROR = 1e-9
# The largest error of rounding, in units of the last decimal. It is a little
# over a half, as both grids may have been rounded.
_ROUNDING_ERROR = 0.55
# Beside labels that are all at least this large, "1.100" probably means 1100.
_HUNDREDS = 100
# On a grid whose upper quartile of steps exceeds this, "850.1" beside "850" is
# taken for a repeated label and not for a grid point.
_COARSE_STEP = 0.25
# The most labels that an error message lists.
_NAMED_LABELS = 10


class Run(NamedTuple):
    """Columns whose labels differ only by a number, a date or a time.

    Attributes:
        name: The labels with ``#`` for the number, or "dates".
        columns: The positions of the columns in the table.
        grid: The grid point of each column, in the same order. Dates and times
            count in days from the earliest.
    """

    name: str
    columns: Indices
    grid: Floats

    @property
    def only_counts(self) -> bool:
        """Whether the numbers just count the columns, from 0 or from 1."""
        offsets = np.sort(self.grid) - np.arange(len(self.grid))
        return bool((offsets == 0).all() or (offsets == 1).all())


def quoted(label: Hashable) -> str:
    """Return a label as a message should show it."""
    return repr(str(label)) if isinstance(label, str) else str(label)


def listed(labels: pd.Index) -> str:
    """Name the first few rows or columns, for a message."""
    labels = labels.unique()
    names = ", ".join(map(quoted, labels[:_NAMED_LABELS]))
    rest = len(labels) - _NAMED_LABELS
    return f"{names} and {rest} more" if rest > 0 else names


def check_columns(frame: pd.DataFrame) -> None:
    """Refuse a frame that is empty or repeats a label."""
    if frame.empty:
        raise ValueError(
            f"X is empty: it has shape {frame.shape}. Pass at least one row "
            "and one column."
        )
    if frame.columns.has_duplicates:
        label = frame.columns[frame.columns.duplicated()][0]
        raise ValueError(
            f"X has more than one column {quoted(label)}. Rename or drop one."
        )


def find_runs(labels: Iterable[Hashable]) -> list[Run]:
    """Return the runs among the labels, longest first."""
    return _runs(tuple(str(label).strip() for label in labels))


def whole_run(labels: Sequence[Hashable]) -> Run | None:
    """Return the run that holds all the labels, if there is one."""
    runs = find_runs(labels)
    return runs[0] if runs and len(runs[0].columns) == len(labels) else None


def match_columns(
    frame: pd.DataFrame, columns: Sequence[Hashable]
) -> pd.DataFrame:
    """Put the columns of `frame` in the order of the labels `columns`."""
    check_columns(frame)
    labels = list(frame.columns)
    if labels == list(columns):
        return frame
    found = whole_run(labels)
    expected = whole_run(columns)
    # Files differ in how they spell and round a grid: 850, 850.0, " 850".
    if (
        found
        and expected
        and found.name == expected.name != "dates"
        and same_grid(np.sort(found.grid), np.sort(expected.grid))
    ):
        expected_ranks = expected.grid.argsort().argsort()
        order = found.grid.argsort()[expected_ranks]
        return frame.iloc[:, order].set_axis(list(columns), axis="columns")
    given = {_spelling(label): label for label in labels}
    wanted = {_spelling(label): label for label in columns}
    if given.keys() != wanted.keys() or len(given) != len(columns):
        missing = [label for key, label in wanted.items() if key not in given]
        unknown = [label for key, label in given.items() if key not in wanted]
        raise ValueError(
            "The columns of X differ from those expected: "
            f"{missing[:5]} are missing and {unknown[:5]} are new. Pass the "
            "same columns, in any order, or an FDataGrid for another grid."
        )
    ordered = frame[[given[key] for key in wanted]]
    return ordered.set_axis(list(columns), axis="columns")


def _spelling(label: Hashable) -> str:
    """Return a label as text, without outer spaces or a time of midnight."""
    return str(label).strip().removesuffix(" 00:00:00")


@functools.lru_cache(maxsize=16)
def _runs(labels: tuple[str, ...]) -> list[Run]:
    """Group the labels into runs greedily, taking the longest first."""
    readings = [dict(_readings(label)) for label in _with_one_number(labels)]
    runs = []
    left = set(range(len(labels)))
    while sizes := Counter(key for i in sorted(left) for key in readings[i]):
        # Take the commonest key. A short run counts only if it is the whole
        # table and its labels are plain numbers.
        key, size = sizes.most_common(1)[0]
        is_all_numbers = key == "#" and size == len(labels) > 1
        if size < SHORTEST_RUN and not is_all_numbers:
            break
        columns = np.array([i for i in sorted(left) if key in readings[i]])
        left -= set(columns.tolist())

        # Read the grid, and refuse it if it is ambiguous.
        is_date = key.startswith("date:")
        if is_date:
            key = _most_even_date_key(key, [readings[i] for i in columns])
        grid = np.array([readings[i][key] for i in columns])
        texts = [labels[i] for i in columns]
        month_first = re.sub("%d([/-])%m", r"%m\1%d", key)
        could_swap = key != month_first and sizes[month_first] == size
        _check_grid(texts, grid, could_swap)

        # Handle steps backwards. In labels sorted as text, they are expected.
        if is_date:
            grid = _unwrapped(grid, key)
        elif texts != sorted(texts):
            _check_steps_back(texts, grid)
        origin = is_date * grid.min()  # Only dates count from the earliest.
        runs.append(Run("dates" if is_date else key, columns, grid - origin))
    return runs


def _readings(label: str) -> Iterator[tuple[str, float]]:
    """Yield each way to parse a label, as a key and a grid point.

    "900 nm" gives ("# nm", 900.0). Dates and times are in days. They are
    yielded before plain numbers, so that they win a tie between keys.
    """
    if _ISO_DATE.fullmatch(label):
        moment = pd.to_datetime(label, utc=True, errors="coerce")
        if pd.notna(moment):
            yield "date:iso", moment.timestamp() / _DAY.total_seconds()
    elif clock := _CLOCK.fullmatch(label):
        hours, minutes, seconds = map(int, clock.groups("0"))
        total_seconds = hours * _SECONDS_PER_HOUR + minutes * 60 + seconds
        yield "date:clock", total_seconds / _SECONDS_PER_DAY
    elif re.fullmatch(r"-?\d+ days \+?[\d:.]+", label):
        yield "date:span", pd.Timedelta(label) / _DAY
    elif not NUMBER.fullmatch(label) or re.fullmatch(r"(19|20)\d{6}", label):
        look = re.sub(r"\d+", "9", re.sub("[A-Za-z]+", "a", label))
        for pattern in _DATE_FORMATS.get(look, []):
            text = label
            full_pattern = pattern
            if "y" not in pattern.lower():
                # Supply a leap year, so that 29 February can be read.
                text = f"{label} 2000"
                full_pattern = f"{pattern} %Y"
            with suppress(ValueError):
                date = dt.datetime.strptime(text, full_pattern)
                elapsed = date - dt.datetime(2000, 1, 1)
                yield f"date:{pattern}", elapsed / dt.timedelta(days=1)
    for match in NUMBER.finditer(label):
        with suppress(ValueError):
            number = float(match[0].replace(",", "."))
            yield f"{label[: match.start()]}#{label[match.end() :]}", number


def _most_even_date_key(key: str, readings: list[dict[str, float]]) -> str:
    """Choose the date format that gives the most evenly spaced grid.

    In a label such as Jan-16, the number may be a day or a year. Ties go to a
    format that puts the labels in order, and then to one that makes them
    consecutive months.

    Args:
        key: The key that the labels share. It is returned as it is unless it
            has an abbreviated month.
        readings: For each label, its grid point under each of its keys.
    """
    if "%b" not in key:
        return key
    keys = [
        k for k in readings[0] if "%b" in k and all(k in r for r in readings)
    ]

    def misfit(key: str) -> tuple[float, bool, bool]:
        grid = _unwrapped(np.array([r[key] for r in readings]), key)
        steps = np.diff(np.sort(grid))
        is_in_order = abs(np.sign(np.diff(grid)).sum()) == len(steps)
        # Jul-15 to Jun-16 are about as evenly spaced if 15 and 16 are read as
        # days, so monthly steps with a year are preferred.
        are_months = (
            "%y" in key
            and _SHORTEST_MONTH <= np.median(steps) <= _LONGEST_MONTH
        )
        # The coefficient of variation of the steps. It is rounded, so that the
        # unequal lengths of months and years do not decide.
        unevenness = round(float(steps.std() / (steps.mean() or 1)), 1)
        return unevenness, not is_in_order, not are_months

    return min(keys, key=misfit)


def _unwrapped(days: Floats, key: str) -> Floats:
    """Make times or dates continue past midnight or New Year.

    Labels without a date, or without a year, start again after one period. If
    they are in order but for one such step back, the period is added to all
    later labels (or subtracted, in descending order).

    Args:
        days: The grid point of each label in days, in the order of the
            columns.
        key: "date:" followed by the format in which they were read.
    """
    if key == "date:clock":
        periods = [0.5, 1.0] if days.max() < _END_OF_12_HOUR_CLOCK else [1.0]
    elif "%b" in key.lower() and "%y" not in key.lower():
        periods = [366.0]  # Such labels were read in a leap year.
    else:
        return days
    for direction, period in itertools.product([1, -1], periods):
        steps = direction * np.diff(days)
        if np.count_nonzero(steps < 0) != 1:
            continue
        step_across = steps.min() + period
        # Labels that are sorted as text may also step back once. After a true
        # wrap, the part of the period that the labels leave uncovered is at
        # least about as long as the step across its end.
        uncovered = direction * (days[0] - days[-1])
        if 0 < step_across <= _STEP_TOLERANCE * uncovered:
            is_later = np.arange(len(days)) > steps.argmin()
            return days + direction * period * is_later
    return days


def _check_steps_back(labels: list[str], grid: Floats) -> None:
    """Refuse numbers in a few ordered stretches, which sorting would mix.

    Two cases are refused: a cycle that starts again, as in hours 22, 23, 0, 1,
    and detectors whose ranges overlap. `grid` holds the number in each of the
    `labels`, in the order of the columns.
    """
    direction = np.sign(np.median(np.diff(grid)))
    cuts = np.flatnonzero(direction * np.diff(grid) < 0) + 1
    parts = np.split(direction * grid, cuts)
    if not 1 < len(parts) <= _MOST_DETECTORS:
        return
    last, first = labels[cuts[0] - 1 : cuts[0] + 1]
    step = f"The column labels of X step back from {last!r} to {first!r}"
    steps = np.diff(grid)
    median_step = np.median(steps)
    # A cycle: all steps are equal but one, which falls short by a period.
    if (
        len(parts) == 2
        and np.isclose(steps, median_step).sum() == len(steps) - 1
        and np.isclose(median_step - steps[cuts[0] - 1], _CYCLES).any()
        and grid.min() <= max(median_step, 1)
    ):
        raise ValueError(
            f"{step}, as if they passed midnight or New Year. Set X.columns "
            "to numbers that count on; or, if they do not, sort the columns."
        )
    # Detectors: neighbouring stretches overlap by less than half of each.
    if min(map(len, parts)) >= _FEWEST_POINTS and all(
        np.median(low) < high[0] and low[-1] < np.median(high)
        for low, high in itertools.pairwise(parts)
    ):
        raise ValueError(
            f"{step}, as where two detectors overlap. Sorting would mix "
            "their readings: drop the columns of one in the overlap."
        )


def differ_by_rounding(new: Floats, known: Floats) -> bool:
    """Whether one of two ascending grids is the other with fewer decimals."""
    if len(new) != len(known) or len(new) < 2:
        return False
    step = np.diff(known).min()
    # A known grid of round numbers that is merely shifted is another grid.
    is_shifted = same_grid(new - new[0], known - known[0])
    cases = [(new, known)] if is_shifted else [(new, known), (known, new)]
    for rounded, precise in cases:
        for decimals in range(_MOST_DECIMALS + 1):
            unit = 10.0**-decimals
            if unit > step or not np.allclose(
                rounded, rounded.round(decimals), rtol=0, atol=_FLOAT_ERROR
            ):
                continue
            excess = (precise - rounded) / unit
            is_truncated = (excess >= 0).all() and (excess < 1).all()
            if is_truncated or np.abs(excess).max() <= _ROUNDING_ERROR:
                return True
    return False


def _check_grid(labels: list[str], grid: Floats, could_swap: bool) -> None:
    """Refuse a run whose labels are ambiguous or repeat a grid point.

    Args:
        labels: The labels of the run.
        grid: The grid point that was read from each.
        could_swap: Whether they are dates that are equally valid with the day
            and the month swapped.
    """
    span = f"The column labels of X ({labels[0]!r} to {labels[-1]!r})"
    if could_swap:
        raise ValueError(
            f"{span} may have the day or the month first. Convert them with "
            "pandas.to_datetime(X.columns, dayfirst=...)."
        )
    has_thousands = any(
        re.search(r"\d,\d{3}(?!\d)", label) for label in labels
    )
    is_dotted = [
        bool(re.search(r"(?<!\d)[1-9]\.\d{3}(?!\d)", label))
        for label in labels
    ]
    if (
        any(is_dotted)
        and not all(is_dotted)
        and grid[np.logical_not(is_dotted)].min() >= _HUNDREDS
    ):
        raise ValueError(
            f"{span} seem to have a point between thousands. Set X.columns to "
            "plain numbers."
        )
    repeated = set(labels) & {f"{label}.1" for label in labels}
    if repeated and np.quantile(np.diff(np.sort(grid)), 0.75) > _COARSE_STEP:
        raise ValueError(
            f"{span} hold {min(repeated)!r}, which pandas makes of a repeated "
            "label. Drop or average the repeats, or set X.columns to numbers."
        )
    in_order = abs(np.sign(np.diff(grid)).sum()) == len(grid) - 1
    if len(set(grid)) < len(grid) or (has_thousands and not in_order):
        raise ValueError(
            f"{span} repeat a grid point or have ambiguous commas. Set "
            "X.columns to distinct numbers."
        )


def is_another_grid(
    labels: Sequence[Hashable], others: Sequence[Hashable]
) -> bool:
    """Whether two sets of labels share a pattern but give different grids.

    Dates, and labels that only count the columns, never qualify.
    """
    first = whole_run(labels)
    second = whole_run(others)
    if not first or not second or first.only_counts or second.only_counts:
        return False
    return first.name == second.name != "dates" and not same_grid(
        np.sort(first.grid), np.sort(second.grid)
    )


def _with_one_number(labels: tuple[str, ...]) -> tuple[str, ...]:
    """Rewrite labels that hold two numbers to keep only the grid point.

    An underscore may stand for a decimal point: ``x852_02`` becomes
    ``x852.02``. Or one number may only count the columns. It is dropped, and
    the other moves to the end: ``band3 920nm`` becomes ``band nm 920``. Each
    rule needs `SHORTEST_RUN` such labels. Other labels are returned unchanged.
    """
    # Step 1: turn underscores into decimal points.
    decimal = re.compile(r"^(\D*\d\d+)_(\d+)$")
    marked = [decimal.match(label) for label in labels]
    if len({match[1] for match in marked if match}) >= SHORTEST_RUN:
        joined = tuple(decimal.sub(r"\1.\2", label) for label in labels)
        heads = Counter(match[1] for match in marked if match)
        tails = Counter(match[2] for match in marked if match)
        # If every head occurs with each of several tails, the numbers index
        # two things, such as channels and times, and are not joined.
        if len(heads) * len(tails) > sum(heads.values()) or len(tails) == 1:
            labels = joined

    # Step 2: where both numbers differ in every label, keep one of them. It is
    # the second, unless only the second looks like a count of the columns.
    shapes = [NUMBER.sub("#", label) for label in labels]
    rewritten = list(labels)
    for shape, size in Counter(shapes).items():
        if shape.count("#") != 2 or size < SHORTEST_RUN:
            continue
        rows = [i for i, own in enumerate(shapes) if own == shape]
        pairs = [[m[0] for m in NUMBER.finditer(labels[i])] for i in rows]
        texts = list(zip(*pairs, strict=True))
        are_distinct = all(len(set(column)) == size for column in texts)
        if are_distinct and re.search("[A-Za-z]", shape):
            is_count = [
                all(text.isdigit() for text in column)
                and max(map(int, column)) <= size
                for column in texts
            ]
            points = texts[0] if is_count == [False, True] else texts[1]
            for i, text in zip(rows, points, strict=True):
                rewritten[i] = f"{shape.replace('#', '')} {text}"
    return tuple(rewritten)
