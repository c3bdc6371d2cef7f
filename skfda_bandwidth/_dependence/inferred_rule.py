"""Make the held-out rule, inferring what the user left open.

Rows are surely dependent if they share a measurement: equal rows, scans with
one response, windows that overlap. Rows that only look alike, or follow one
another, may be. So there are two rules, and the estimators hedge between them.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from .._data.inputs import among_rows
from .._data.responses import Response
from .._data.rows import read_rows
from .._numerics.arrays import Floats, Indices
from .._typing import Data, DataLike
from .._validation import check_integer, warn
from ..selection._held_out import HeldOutRule
from ..selection._splits import renumbered
from .neighbors import Neighbors, as_numbers, curve_sets
from .replicates import (
    can_coincide,
    dissolved,
    exact_copies,
    joined,
    look_alikes,
    share_in_groups,
    with_shared_responses,
    without_classes,
)
from .time_order import drift_gap, overlap, widest_gap


class DependentRowsWarning(UserWarning):
    """Some training rows seem dependent, and were held out together.

    The estimator's ``groups_`` and ``gap_`` show which. Pass ``groups`` and
    ``gap`` to say so yourself, or to say that they are independent.

    Examples:
        >>> import warnings
        >>> from skfda_bandwidth import NadarayaWatsonRegressor
        >>> from skfda_bandwidth.datasets import load_tecator
        >>> X, y = load_tecator(return_X_y=True)
        >>> twice = [*range(50), *range(50)]
        >>> with warnings.catch_warnings(record=True) as caught:
        ...     warnings.simplefilter("always")
        ...     model = NadarayaWatsonRegressor().fit(X[twice], y[twice, 0])
        >>> caught[0].category is DependentRowsWarning
        True
    """


class Rules(NamedTuple):
    """The rule for all that may be dependent, and for what surely is."""

    strict: HeldOutRule
    lenient: HeldOutRule


def inferred_rules(
    data: Data,
    response: Response,
    copies: Indices,
    groups: Indices | None,
    gap: int | None,
) -> Rules:
    """Return both rules, with what the user left open found from the data."""
    # Distinct rows only: copies would hide any other pattern.
    first = np.unique(copies, return_index=True)[1]
    distinct, y, n = among_rows(data, first), response.subset(first), len(data)
    if groups is None or gap is None:
        neighbors = Neighbors(distinct)
    few_copies = False
    if groups is None:
        sure = likely = np.arange(len(first))
        if y.classes is None:
            sure = likely = with_shared_responses(neighbors, y.values, sure)
        is_table = isinstance(data, pd.DataFrame) and not curve_sets(data)
        if not is_table and not can_coincide(as_numbers(distinct)):
            if y.classes is None:
                alike = look_alikes(neighbors, y.values)
            else:
                alike = without_classes(look_alikes(neighbors, None), y.values)
            likely = joined(sure, alike)
        # The papers' data have some copies, which stay separate rows there.
        few_copies = (
            share_in_groups(copies) < 0.25 and share_in_groups(likely) == 0
        )
        sure, likely = renumbered(sure[copies]), renumbered(likely[copies])
    else:
        sure = likely = renumbered(groups)
    if gap is None:
        widest, shared = widest_gap(renumbered(likely[first])), 0
        if widest:
            shared = min(
                max(map(overlap, curve_sets(distinct)), default=0), widest
            )
        wide = shared or drift_gap(neighbors, y, renumbered(likely[first]))
        gaps = [math.ceil(g * n / len(first)) for g in (wide, shared)]
    else:
        gaps = [check_integer(gap, "gap", minimum=0)] * 2
    strict, lenient = (
        replace(
            HeldOutRule.leave_one_out(n),
            groups=codes,
            gap=width,
            samples=_samples(codes, response.values),
            few_copies=few_copies and width == 0,
        )
        for codes, width in zip((likely, sure), gaps, strict=True)
    )
    if n > 1 and strict.n_hidden.max() == n:
        raise ValueError(
            f"With {likely.max() + 1} group(s) and gap={strict.gap}, some of "
            f"the {n} rows have no other row to be predicted from. Pass at "
            "least 2 groups, and a gap well below half of the rows."
        )
    return Rules(strict, lenient)


def warn_of_inference(groups: Indices, gap: int, n_rows: int) -> None:
    """Say what was inferred: the groups of `n_rows` rows, and the gap."""
    sizes = np.bincount(groups[groups >= 0], minlength=1)
    sets, found = sizes[sizes > 1], []
    if len(sets):
        found.append(f"{sets.sum()} look like {len(sets)} sets of replicates")
    if gap:
        found.append(f"each depends on about {gap} on either side")
    if found:
        warn(
            f"Of the {n_rows} training rows, {' and '.join(found)}, so they "
            "were held out together. Say how they belong with fit(X, y, "
            "groups=...) and gap=...; for independent rows, pass "
            "groups=range(len(y)) and gap=0.",
            DependentRowsWarning,
        )


def targets_and_rule(
    X: DataLike, data: Data, y: DataLike, rule: HeldOutRule | None
) -> tuple[Floats, HeldOutRule]:
    """Return a learnt metric's `y` as a matrix, and a rule if it has none.

    `data` is X as it was read.
    """
    response = Response.from_any(read_rows(X, len(data), y).y, len(data))
    if rule is None:
        copies = exact_copies(as_numbers(data), response.values)
        rule = inferred_rules(data, response, copies, None, None).strict
    return response.matrix, rule


def _samples(groups: Indices, y: Floats) -> Indices:
    """Split the groups whose responses differ into their rows."""
    first = np.unique(groups, return_index=True)[1]
    differs = np.bincount(groups, (y != y[first][groups]).any(axis=1)) > 0
    return dissolved(groups, differs[groups])
