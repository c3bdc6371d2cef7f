"""The data that an estimator learns from, and their held-out rule."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from .._data.form import InputForm
from .._data.inputs import take_rows
from .._data.responses import Response
from .._data.sketch import as_numbers, curve_sets, sketches
from .._numerics.arrays import Floats, Indices, sample_rows, squared_norms
from .._numerics.sampling import SCORED_CURVES
from .._storage import Rebuilding, derived
from .._typing import Data, DataLike
from .._validation import check_integer
from ..selection._held_out import HeldOutRule
from ..selection._splits import renumbered, rule_among, shuffled_by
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


class Source(NamedTuple):
    """All that fit was given, as it was read."""

    form: InputForm
    data: Data
    response: Response
    weights: Floats
    groups: Indices | None
    labels: pd.Index


@dataclass(frozen=True, eq=False)
class TrainingSet(Rebuilding):
    """Checked curves and responses, and the rule that holds rows out.

    Attributes:
        source: All the rows, with the groups that were given or inferred.
        response: The responses of the rows in use: those with any weight, and
            one of each set of copies, which takes the weights of the others.
        rule: Their groups, gap and weights.
        rows: Where they stood in X.
        stand_ins: For each row of X, the row in use that stands for it, or -1.
    """

    source: Source
    response: Response
    rule: HeldOutRule
    rows: Indices
    stand_ins: Indices

    @classmethod
    def assemble(cls, source: Source, gap: int | None) -> "TrainingSet":
        """Drop the rows without weight, make the rule, and merge copies."""
        n, rows = len(source.data), np.flatnonzero(source.weights)
        data, response = (
            _among(source.data, rows),
            source.response.subset(rows),
        )
        given = None if source.groups is None else source.groups[rows]
        copies = exact_copies(as_numbers(data), response.values)
        rule = inferred_rule(
            data, response.without_units(), copies, given, gap
        )
        merged = np.arange(len(rows))
        if rule.gap == 0 and not rule.few_copies:
            merged = renumbered(rule.groups * n + copies)
        groups, stand_ins = np.full((2, n), -1)
        groups[rows], stand_ins[rows] = rule.groups, merged
        first = np.unique(merged, return_index=True)[1]
        totals = np.bincount(merged, source.weights[rows]).astype(np.float64)
        return cls(
            source._replace(groups=groups),
            response.subset(first).without_units(),
            rule_among(replace(rule, weights=totals[merged]), first),
            rows[first],
            stand_ins,
        )

    def __len__(self) -> int:
        return len(self.rule)

    @derived
    def data(self) -> Data:
        """The curves of the rows in use."""
        return _among(self.source.data, self.rows)

    @derived
    def scored(self) -> Indices:
        """The rows whose held-out errors rank and calibrate fits."""
        return sample_rows(len(self), SCORED_CURVES)

    @derived
    def shuffled(self) -> Indices:
        """The rows in a random order that ignores their given order."""
        data = self.data
        points = data if isinstance(data, np.ndarray) else sketches(data)[0]
        return shuffled_by(squared_norms(points), self.response.values)

    @property
    def targets(self) -> "Targets":
        """What a metric gets as `y`."""
        return Targets.under(self.rule, self.response.matrix)

    def subset(self, rows: Indices) -> "TrainingSet":
        """Keep some rows, given in ascending order."""
        if len(rows) == len(self):
            return self
        places = np.full(len(self) + 1, -1)
        places[rows] = np.arange(len(rows))
        return TrainingSet(
            self.source,
            self.response.subset(rows).without_units(),
            rule_among(self.rule, rows),
            self.rows[rows],
            places[self.stand_ins],
        )


class Targets(np.ndarray[tuple[int, ...], np.dtype[np.float64]]):
    """A response matrix that brings its held-out rule to a learnt metric.

    So the rule also passes through a user's ``fit(X, y)`` that calls ours.
    """

    rule: HeldOutRule | None = None

    @classmethod
    def under(cls, rule: HeldOutRule, matrix: Floats) -> "Targets":
        """Return a copy of the matrix, with its rule."""
        targets = matrix.copy().view(cls)
        targets.rule = rule
        return targets


def read_targets(data: Data, y: DataLike) -> Targets:
    """Return a learnt metric's `y`, and the rule it brings or suggests."""
    if isinstance(y, Targets) and y.rule is not None:
        return y
    response = Response.from_any(y, len(data))
    copies = exact_copies(as_numbers(data), response.values)
    rule = inferred_rule(data, response, copies, None, None)
    return Targets.under(rule, response.matrix)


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
    distinct = _among(data, first)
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


def _among(data: Data, rows: Indices) -> Data:
    """Keep some rows, and of a matrix of distances those columns."""
    if len(rows) == len(data):
        return data
    if isinstance(data, np.ndarray):
        return np.asarray(data)[np.ix_(rows, rows)]
    return take_rows(data, rows)
