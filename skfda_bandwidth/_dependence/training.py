"""The data that an estimator learns from, and their held-out rule.

`Source` is all that fit was given. `TrainingSet` is the rows in use, with
their held-out rule: which rows are hidden when a row is predicted for
cross-validation, namely those of its group and those within `gap` positions.
The scored rows are the random subset whose held-out errors are computed.
"""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from .._data.form import InputForm
from .._data.headers import listed
from .._data.inputs import among_rows, is_every_row
from .._data.responses import Response
from .._data.rows import Rows, read_weights
from .._numerics.arrays import (
    Floats,
    Indices,
    seeded_subset,
    squared_norms,
)
from .._numerics.workers import SharedWork
from .._typing import Data, DataLike, Precomputed
from .._validation import warn
from ..selection._held_out import HeldOutRule
from ..selection._splits import (
    N_FOLDS,
    make_folds,
    renumbered,
    rule_among,
    shuffled_by,
)
from .inferred_rule import inferred_rules
from .neighbors import as_numbers, sketches
from .replicates import exact_copies

# The held-out errors of this many rows are enough to rank and calibrate fits.
# Each of them is still predicted from all the rows that it may see.
SCORED_CURVES = 1000


class Source(NamedTuple):
    """All that fit was given, as it was read.

    Attributes:
        form: How X was laid out.
        data: Its curves, covariates or distances.
        response: The encoded y.
        weights: How much each row counts; 0 drops it.
        groups: The group of each row, if they were given.
        labels: The user's names of the rows.
        names: The user's names of the targets, if any.
    """

    form: InputForm
    data: Data
    response: Response
    weights: Floats
    groups: Indices | None
    labels: pd.Index
    names: list[Hashable] | None = None

    @classmethod
    def read(
        cls,
        data: Data,
        form: InputForm,
        rows: Rows,
        *,
        classifies: bool,
        allow_missing: bool,
    ) -> "Source":
        """Encode y, and gather it with the rest of the input.

        With `allow_missing`, a numeric y may be NaN where it was not measured.
        If there is a single target, such rows get the weight 0, with a
        warning.
        """
        n = len(data)
        weights = rows.weights
        if classifies:
            response = Response.from_labels(rows.y, n)
        else:
            response = Response.from_targets(
                rows.y, n, allow_missing=allow_missing
            )
            is_absent = np.isnan(response.values).all(axis=1) & (weights > 0)
            if response.n_targets == 1 and is_absent.any():
                absent = listed(rows.labels[is_absent])
                warn(f"y is NaN in the rows {absent}, which were left out.")
                weights = read_weights(weights * ~is_absent, n)
        columns = getattr(rows.y, "columns", None)
        names = None if columns is None else list(columns)
        if isinstance(rows.y, pd.Series) and isinstance(rows.y.name, str):
            names = [rows.y.name]
        return cls(
            form, data, response, weights, rows.groups, rows.labels, names
        )

    @property
    def unseen(self) -> Floats:
        """The share of each row that was not observed, if X is just curves.

        In a frame it counts as 0, as a row's other columns still tell of y.
        """
        completion = self.form.completions.get(None)
        return completion.unseen if completion else np.zeros(len(self.data))

    def new_responses(self, y: DataLike | None, n_rows: int) -> Floats:
        """Return further responses, encoded as the training ones are."""
        if isinstance(y, pd.DataFrame) and self.names:
            if set(y) >= set(self.names):
                y = y[self.names]
            elif set(y) & set(self.names):
                raise ValueError(
                    f"y has the columns {list(y)}, but the model has the "
                    f"targets {self.names}. Pass them all, under those names."
                )
        values = self.response.encode(y, n_rows)
        if values.shape[1] != self.response.values.shape[1]:
            raise ValueError(
                f"y has {values.shape[1]} column(s), but the model has "
                f"{self.response.values.shape[1]} target(s). Pass them all."
            )
        return values

    def score(self, rows: Rows, predicted: Floats) -> float:
        """Return the accuracy or the R^2 of encoded predictions."""
        true = self.new_responses(rows.y, len(predicted))
        return self.response.score(true, predicted, rows.weights)


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """The rows in use: those with any weight, and one of each set of copies.

    Attributes:
        given: All the rows of X.
        rows: Which of them are in use.
        response: The responses of the rows in use.
        rule: Their groups, gap and weights. A row that stands for several
            copies has the sum of their weights.
        lenient_rule: A rule that hides only the rows that are surely
            dependent, where `rule` also hides those that may be.
        groups: For each row of X, its group; -1 without a weight.
        representatives: For each row of X, its place among the rows in use,
            or that of its copy; -1 if it has none.
        shared: While several targets are fitted, the work common to them.
    """

    given: Data
    rows: Indices
    response: Response
    rule: HeldOutRule
    lenient_rule: HeldOutRule
    groups: Indices
    representatives: Indices
    shared: SharedWork = field(default_factory=SharedWork)

    @classmethod
    def assemble(
        cls, source: Source, gap: int | None, *, merge: bool = True
    ) -> "TrainingSet":
        """Drop the rows without weight, make the rule, and merge copies."""
        n = len(source.data)
        rows = np.flatnonzero(source.weights)
        data = among_rows(source.data, rows)
        response = source.response.subset(rows)
        given = None if source.groups is None else source.groups[rows]
        copies = exact_copies(as_numbers(data), response.values)
        rule, lenient = inferred_rules(
            data,
            response.without_units(),
            copies,
            given,
            gap,
            source.labels[rows],
        )
        # Copies within one group become one row, with the sum of their
        # weights. `merged` is the place of each row after that.
        merged = np.arange(len(rows))
        if merge and rule.gap == 0 and not rule.few_copies:
            merged = renumbered(rule.groups * n + copies)
        groups = np.full(n, -1)
        representatives = np.full(n, -1)
        groups[rows] = rule.groups
        representatives[rows] = merged
        first = np.unique(merged, return_index=True)[1]
        totals = np.bincount(merged, source.weights[rows]).astype(np.float64)
        return cls(
            source.data,
            rows[first],
            response.subset(first).without_units(),
            rule_among(replace(rule, weights=totals[merged]), first),
            rule_among(replace(lenient, weights=totals[merged]), first),
            groups,
            representatives,
        )

    def __len__(self) -> int:
        return len(self.rule)

    @property
    def data(self) -> Data:
        """The curves in use, or the precomputed distances among them."""
        return among_rows(self.given, self.rows)

    @property
    def scored(self) -> Indices:
        """The rows whose held-out errors rank and calibrate fits."""
        return seeded_subset(len(self), SCORED_CURVES)

    @property
    def key(self) -> Hashable:
        """A cache key, equal for the same rows of X under the same rule."""
        rule = self.rule
        arrays = self.rows, rule.groups, rule.samples, rule.weights
        return rule.gap, rule.few_copies, *(a.tobytes() for a in arrays)

    def columns_of(self, new: Data) -> Data:
        """Keep the columns of precomputed distances that belong to these rows.

        New data of any other kind are returned as they are.
        """
        if isinstance(new, Precomputed) and not is_every_row(
            self.rows, len(self.given)
        ):
            return np.asarray(new)[:, self.rows].view(Precomputed)
        return new

    def folds(self, n_folds: int = N_FOLDS) -> list[tuple[Indices, Indices]]:
        """Return training and test rows that ignore the order of the rows."""
        return make_folds(self.rule, self.shuffled(), n_folds)

    def shuffled(self) -> Indices:
        """Return the rows in an order that depends on their values alone."""
        data = self.data
        is_matrix = isinstance(data, Precomputed)
        points = np.asarray(data) if is_matrix else sketches(data)[0]
        return shuffled_by(squared_norms(points), self.response.values)

    def subset(self, rows: Indices) -> "TrainingSet":
        """Keep some rows, given in ascending order."""
        if len(rows) == len(self):
            return self
        # The extra last entry maps a representative of -1 to -1.
        places = np.full(len(self) + 1, -1)
        places[rows] = np.arange(len(rows))
        return replace(
            self,
            rows=self.rows[rows],
            response=self.response.subset(rows).without_units(),
            rule=rule_among(self.rule, rows),
            lenient_rule=rule_among(self.lenient_rule, rows),
            representatives=places[self.representatives],
        )

    def under_rule(self, rule: HeldOutRule) -> "TrainingSet":
        """Return the same rows under another rule."""
        groups = np.append(rule.groups, -1)[self.representatives]
        return replace(self, rule=rule, lenient_rule=rule, groups=groups)

    def repeated(self, counts: Indices) -> "TrainingSet":
        """Repeat row i ``counts[i]`` times, and give all rows the weight 1."""
        rows = np.arange(len(self)).repeat(counts)
        unweighted = replace(
            self.rule, weights=np.ones(len(self)), n_given=len(rows)
        )
        rule = rule_among(unweighted, rows)
        return replace(
            self,
            rows=self.rows[rows],
            response=self.response.subset(rows),
            rule=rule,
            lenient_rule=rule,
        )

    def reweighted(self, factors: Floats) -> "TrainingSet":
        """Multiply the weights of the rows, and drop those that get 0."""
        weights = self.rule.weights * factors
        weights /= weights.mean()
        return replace(
            self,
            rule=replace(self.rule, weights=weights),
            lenient_rule=replace(self.lenient_rule, weights=weights),
        ).subset(np.flatnonzero(factors))
