"""What the column labels of a table say: which of them form a grid."""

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

# A sign or a point that follows a letter only joins the parts of a label.
NUMBER = re.compile(r"((?<![^\s_(=])[-+]?[.,]?)?\d+([.,]\d+)?([eE][-+]?\d+)?")
# Fewer labels, such as dose1 and dose2, name separate covariates.
SHORTEST_RUN = 5
# By the look of a label, with 9 for digits and a for letters.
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
# Hours, months, weeks and days of the year, as whole numbers.
_CYCLES = (12, 24, 52, 53, 365, 366)
# Detectors are few, and each has several points.
_MOST_DETECTORS = 4
_FEWEST_POINTS = 3
_DAY = pd.Timedelta(days=1)
# A longer list would bury the message.
_NAMED_LABELS = 10


class Run(NamedTuple):
    """Columns whose labels differ only by a number, a date or a time."""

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
        order = found.grid.argsort()[expected.grid.argsort().argsort()]
        return frame.iloc[:, order].set_axis(list(columns), axis="columns")
    given, wanted = ({_spelling(c): c for c in cs} for cs in (labels, columns))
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
    return str(label).strip().removesuffix(" 00:00:00")


@functools.lru_cache(maxsize=16)
def _runs(labels: tuple[str, ...]) -> list[Run]:
    readings = [dict(_readings(label)) for label in _with_one_number(labels)]
    runs = []
    left = set(range(len(labels)))
    while sizes := Counter(key for i in sorted(left) for key in readings[i]):
        key, size = sizes.most_common(1)[0]
        if size < SHORTEST_RUN and not (
            key == "#" and size == len(labels) > 1
        ):
            break
        columns = np.array([i for i in sorted(left) if key in readings[i]])
        left -= set(columns.tolist())
        if key.startswith("date:"):
            key = _evenest(key, [readings[i] for i in columns])
        grid = np.array([readings[i][key] for i in columns])
        twin = re.sub("%d([/-])%m", r"%m\1%d", key)
        _check_grid(
            [labels[i] for i in columns],
            grid,
            key != twin and sizes[twin] == size,
        )
        is_date = key.startswith("date:")
        texts = [labels[i] for i in columns]
        if is_date:
            grid = _unwrapped(grid, key)
        elif texts != sorted(texts):
            _check_steps_back(texts, grid)
        runs.append(
            Run(
                "dates" if is_date else key,
                columns,
                grid - is_date * grid.min(),
            )
        )
    return runs


def _readings(label: str) -> Iterator[tuple[str, float]]:
    """Yield each way to read a label as a pattern and a point; days first."""
    if _ISO_DATE.fullmatch(label):
        moment = pd.to_datetime(label, utc=True, errors="coerce")
        if pd.notna(moment):
            yield "date:iso", moment.timestamp() / _DAY.total_seconds()
    elif clock := _CLOCK.fullmatch(label):
        hours, minutes, seconds = map(int, clock.groups("0"))
        yield "date:clock", (hours * 3600 + minutes * 60 + seconds) / 86400
    elif re.fullmatch(r"-?\d+ days \+?[\d:.]+", label):
        yield "date:span", pd.Timedelta(label) / _DAY
    elif not NUMBER.fullmatch(label) or re.fullmatch(r"(19|20)\d{6}", label):
        look = re.sub(r"\d+", "9", re.sub("[A-Za-z]+", "a", label))
        for pattern in _DATE_FORMATS.get(look, []):
            # In a leap year, where no year is given.
            text, full = (
                (label, pattern)
                if "y" in pattern.lower()
                else (f"{label} 2000", f"{pattern} %Y")
            )
            with suppress(ValueError):
                elapsed = dt.datetime.strptime(text, full) - dt.datetime(
                    2000, 1, 1
                )
                yield f"date:{pattern}", elapsed / dt.timedelta(days=1)
    for match in NUMBER.finditer(label):
        with suppress(ValueError):
            number = float(match[0].replace(",", "."))
            yield f"{label[: match.start()]}#{label[match.end() :]}", number


def _evenest(key: str, readings: list[dict[str, float]]) -> str:
    """Tell days from years in labels such as Jan-16, by their steps."""
    if "%b" not in key:
        return key
    keys = [
        k for k in readings[0] if "%b" in k and all(k in r for r in readings)
    ]

    def misfit(key: str) -> tuple[float, bool, bool]:
        grid = _unwrapped(np.array([r[key] for r in readings]), key)
        steps = np.diff(np.sort(grid))
        is_in_order = abs(np.sign(np.diff(grid)).sum()) == len(steps)
        # Jul-15 to Jun-16 are as even if read as days, but start elsewhere.
        are_months = "%y" in key and 28 <= np.median(steps) <= 31
        # Rounded, as months and years differ in length.
        unevenness = round(float(steps.std() / steps.mean()), 1)
        return unevenness, not is_in_order, not are_months

    return min(keys, key=misfit)


def _unwrapped(days: Floats, key: str) -> Floats:
    """Count on past midnight or New Year, where labels in order cross it."""
    if key == "date:clock":
        periods = [0.5, 1.0] if days.max() < 13 / 24 else [1.0]
    elif "%b" in key.lower() and "%y" not in key.lower():
        periods = [366.0]  # Such labels were read in a leap year.
    else:
        return days
    for direction, period in itertools.product([1, -1], periods):
        steps = direction * np.diff(days)
        if np.count_nonzero(steps < 0) != 1:
            continue
        across = steps.min() + period
        # Labels that are sorted as text may also step back once, but by less
        # than is left of the period. Months differ in length by a tenth.
        left = direction * (days[0] - days[-1])
        if 0 < across <= 1.2 * left:
            is_later = np.arange(len(days)) > steps.argmin()
            return days + direction * period * is_later
    return days


def _check_steps_back(labels: list[str], grid: Floats) -> None:
    """Refuse numbers in a few ordered stretches, which sorting would mix."""
    direction = np.sign(np.median(np.diff(grid)))
    cuts = np.flatnonzero(direction * np.diff(grid) < 0) + 1
    parts = np.split(direction * grid, cuts)
    if not 1 < len(parts) <= _MOST_DETECTORS:
        return
    last, first = labels[cuts[0] - 1 : cuts[0] + 1]
    step = f"The column labels of X step back from {last!r} to {first!r}"
    steps = np.diff(grid)
    usual = np.median(steps)
    if (
        len(parts) == 2
        and np.isclose(steps, usual).sum() == len(steps) - 1
        and np.isclose(usual - steps[cuts[0] - 1], _CYCLES).any()
        and grid.min() <= max(usual, 1)
    ):
        raise ValueError(
            f"{step}, as if they passed midnight or New Year. Set X.columns "
            "to numbers that count on; or, if they do not, sort the columns."
        )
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
    for short, long in [(new, known), (known, new)][: 2 - is_shifted]:
        for decimals in range(4):
            unit = 10.0**-decimals
            if unit > step or not np.allclose(
                short, short.round(decimals), 0, 1e-9
            ):
                continue
            excess = (long - short) / unit
            is_cut = (excess >= 0).all() and (excess < 1).all()
            # A little over half, as both may have been rounded.
            if is_cut or np.abs(excess).max() <= 0.55:
                return True
    return False


def _check_grid(labels: list[str], grid: Floats, could_swap: bool) -> None:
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
        and grid[np.logical_not(is_dotted)].min() >= 100
    ):
        raise ValueError(
            f"{span} seem to have a point between thousands. Set X.columns to "
            "plain numbers."
        )
    repeated = set(labels) & {f"{label}.1" for label in labels}
    if repeated and np.quantile(np.diff(np.sort(grid)), 0.75) > 0.25:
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
    """Whether two tables are runs of one kind, on different real grids."""
    first = whole_run(labels)
    second = whole_run(others)
    if not first or not second or first.only_counts or second.only_counts:
        return False
    return first.name == second.name != "dates" and not same_grid(
        np.sort(first.grid), np.sort(second.grid)
    )


def _with_one_number(labels: tuple[str, ...]) -> tuple[str, ...]:
    """Rewrite ``x852_02``, and drop a count beside the real grid point."""
    decimal = re.compile(r"^(\D*\d\d+)_(\d+)$")
    marked = [decimal.match(label) for label in labels]
    if len({match[1] for match in marked if match}) >= SHORTEST_RUN:
        joined = tuple(decimal.sub(r"\1.\2", label) for label in labels)
        heads = Counter(match[1] for match in marked if match)
        tails = Counter(match[2] for match in marked if match)
        # Not if they count two things, such as channels and times.
        if len(heads) * len(tails) > sum(heads.values()) or len(tails) == 1:
            labels = joined
    shapes = [NUMBER.sub("#", label) for label in labels]
    rewritten = list(labels)
    for shape, size in Counter(shapes).items():
        if shape.count("#") != 2 or size < SHORTEST_RUN:
            continue
        rows = [i for i, own in enumerate(shapes) if own == shape]
        pairs = [[m[0] for m in NUMBER.finditer(labels[i])] for i in rows]
        texts = list(zip(*pairs, strict=True))
        if all(len(set(column)) == size for column in texts) and re.search(
            "[A-Za-z]", shape
        ):
            is_count = [
                all(t.isdigit() for t in c) and max(map(int, c)) <= size
                for c in texts
            ]
            for i, text in zip(
                rows, texts[0 if is_count == [False, True] else 1], strict=True
            ):
                rewritten[i] = f"{shape.replace('#', '')} {text}"
    return tuple(rewritten)
