"""What the column labels of a table say: which of them form a grid."""

import datetime as dt
import functools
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
    "9:9": ["%H:%M"],
    "9:9:9": ["%H:%M:%S"],
    "a": ["%b", "%B"],
    "a 9": ["%b %d", "%b %Y"],
    "a9": ["%b%d"],
    "9a": ["%d%b"],
    "9 a": ["%d %b"],
}
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([ T].*)?")
_DAY = pd.Timedelta(days=1)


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
    found, expected = whole_run(labels), whole_run(columns)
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
        grid = np.array([readings[i][key] for i in columns])
        twin = re.sub("%d([/-])%m", r"%m\1%d", key)
        _check_grid(
            [labels[i] for i in columns],
            grid,
            key != twin and sizes[twin] == size,
        )
        is_date = key.startswith("date:")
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
    first, second = whole_run(labels), whole_run(others)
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
