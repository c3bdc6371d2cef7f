"""Make the held-out rule, inferring what the user left open."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd

from .._data.inputs import among_rows
from .._data.responses import Response
from .._data.sketch import as_numbers, curve_sets
from .._numerics.arrays import Floats, Indices
from .._typing import Data, DataLike
from .._validation import check_integer
from ..selection._held_out import HeldOutRule
from ..selection._splits import renumbered
from .replicates import (
    can_coincide,
    dissolved,
    exact_copies,
    look_alikes,
    share_in_groups,
    with_shared_responses,
)
from .survey import Survey
from .time_order import inferred_gap

# Exact copies in fewer of the rows stay separate rows, as in the papers' data.
_FEW_COPIES = 0.25


def inferred_rule(
    data: Data,
    response: Response,
    copies: Indices,
    groups: Indices | None,
    gap: int | None,
) -> HeldOutRule:
    """Return the rule, with what the user left open found from the data."""
    n, few_copies = len(data), False
    # Distinct rows only: copies would hide any other pattern.
    first = np.unique(copies, return_index=True)[1]
    distinct = among_rows(data, first)
    y = response.subset(first)
    if groups is None or gap is None:
        survey = Survey(distinct)
    if groups is None:
        found = np.arange(len(first))
        is_table = isinstance(data, pd.DataFrame) and not curve_sets(data)
        if not is_table and not can_coincide(as_numbers(distinct)):
            found = look_alikes(survey, y)
        if y.classes is None:
            found = with_shared_responses(survey, y.values, found)
        groups = found[copies]
        is_few = share_in_groups(copies) < _FEW_COPIES
        few_copies = is_few and int(found.max()) + 1 == len(first)
    groups = renumbered(groups)
    if gap is None:
        gap = inferred_gap(distinct, survey, y, renumbered(groups[first]))
        gap = math.ceil(gap * n / len(first))
    rule = replace(
        HeldOutRule.leave_one_out(n),
        groups=groups,
        gap=check_integer(gap, "gap", minimum=0),
        samples=_samples(groups, response.values),
        few_copies=few_copies and gap == 0,
    )
    if n > 1 and rule.n_hidden.max() == n:
        raise ValueError(
            f"With {groups.max() + 1} group(s) and gap={gap}, some of the {n} "
            "rows have no other row to be predicted from. Pass at least 2 "
            "groups, and a gap well below half of the rows."
        )
    return rule


def _samples(groups: Indices, y: Floats) -> Indices:
    """Split the groups whose responses differ into their rows."""
    first = np.unique(groups, return_index=True)[1]
    differs = np.bincount(groups, (y != y[first][groups]).any(axis=1)) > 0
    return dissolved(groups, differs[groups])


def targets_and_rule(
    data: Data, y: DataLike, rule: HeldOutRule | None
) -> tuple[Floats, HeldOutRule]:
    """Return a learnt metric's `y` as a matrix, and a rule if it has none."""
    response = Response.from_any(y, len(data))
    if rule is None:
        copies = exact_copies(as_numbers(data), response.values)
        rule = inferred_rule(data, response, copies, None, None)
    return response.matrix, rule
