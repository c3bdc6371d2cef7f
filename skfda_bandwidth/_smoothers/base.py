"""The interface of a smoother, and the training data that it is fitted on.

A `Smoother` holds parameters. Its `fit` takes a `SmoothingProblem`, and
returns a `FittedSmoother`. These terms recur:

    embedding: What a metric computes once for each curve, such as its
        derivative, so that distances are then cheap.
    held-out rule: Which training rows are hidden when a row is predicted in
        cross-validation: itself, its group, and maybe adjacent rows.
    scored rows: The training rows whose held-out errors choose the smoothing.
    target: One of several responses that each get a fit of their own.
    landmarks: A subset of the training rows that stands for all of them in
        an approximate fit.
"""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import Field, dataclass, field, replace
from typing import Any, ClassVar, Protocol, TypeAlias, TypeVar, cast

import numpy as np
from typing_extensions import Self

from .._numerics.arrays import (
    Floats,
    Indices,
    Measure,
    centered,
    first_minimum,
    in_batches,
    squared_norms,
)
from .._numerics.components import PrincipalAxes
from .._numerics.workers import SERIAL, Workers
from ..selection._distances import DistanceRows
from ..selection._held_out import HeldOutRule
from ..selection._splits import rule_among

# What a metric's ``embed`` gives: a row for each curve.
Embedded: TypeAlias = Any
T = TypeVar("T")

# Held-out errors are computed for this many targets together. With more, the
# tables of errors would take more memory than the distances.
_TARGETS_AT_ONCE = 32
# Curves are embedded in batches, as an embedding may be far larger than they.
_EMBEDDED_AT_ONCE = 2048


@dataclass(frozen=True, eq=False)
class OnDemand:
    """An embedding that keeps some rows, and computes the others when asked.

    A fit through landmarks then holds few embedded curves in memory, however
    many training curves there are.

    Attributes:
        embed: Computes the embedding of any rows.
        rows: The rows that are kept, in ascending order.
        embedded: The embedding of the kept rows.
    """

    embed: Callable[[Indices], Embedded]
    rows: Indices
    embedded: Embedded

    def __getitem__(self, rows: Indices) -> Embedded:
        if np.isin(rows, self.rows).all():
            return self.embedded[np.searchsorted(self.rows, rows)]
        return self.embed(rows)


class Geometry(Protocol):
    """The two things that a smoother asks of a metric."""

    def measure_to(self, b: Embedded) -> Measure:
        """Prepare for many comparisons with the embedded curves `b`."""

    def coordinates(self, embedding: Embedded) -> Floats:
        """Return points whose Euclidean distances are the metric's."""


@dataclass(frozen=True, eq=False)
class SmoothingProblem:
    """Embedded training curves and their responses, for the length of a fit.

    All smoothers under one metric share a problem, so that its distances and
    principal axes are computed once.

    Attributes:
        geometry: Measures the embedded curves.
        embedding: The training curves; many may be embedded on demand.
        y: What is averaged, of shape (n, q).
        error_scale: The linear map under which errors of `y` are Euclidean.
        rule: The held-out rule.
        scored: The rows whose held-out errors choose the smoothing.
        workers: Runs the work on blocks of rows, maybe in parallel.
        targets: The responses of all the targets, of shape (n, targets). `y`
            may be one of its columns.
        kept: A cache of work that does not depend on `y`. The copies of this
            problem for other targets share it.
    """

    geometry: Geometry
    embedding: Embedded
    y: Floats
    error_scale: Callable[[Floats], Floats]
    rule: HeldOutRule
    scored: Indices
    workers: Workers = SERIAL
    targets: Floats | None = None
    kept: dict[Hashable, object] = field(default_factory=dict)

    def once(self, key: Hashable, build: Callable[[], T]) -> T:
        """Cache the result of `build`, which must not depend on `y`."""
        if key not in self.kept:
            self.kept[key] = build()
        return cast(T, self.kept[key])

    @property
    def whole(self) -> Embedded:
        """All the embedded curves at once."""
        if not isinstance(self.embedding, OnDemand):
            return self.embedding
        every = np.arange(len(self.rule))
        return self.once("whole", lambda: self.embedding[every])

    @property
    def points(self) -> Floats:
        """The coordinates of the curves, under a Euclidean metric."""
        return self.geometry.coordinates(self.whole)

    def embedded(self, rows: Indices) -> Embedded:
        """Return some of the embedded curves, given in ascending order."""
        if len(rows) == len(self.rule):
            return self.whole
        embedding: Embedded = self.kept.get("whole", self.embedding)
        return embedding[rows]

    def subset(self, rows: Indices) -> "SmoothingProblem":
        """Keep some rows, given in ascending order, and score them all."""
        part = self.once(
            ("subset", rows.tobytes()),
            lambda: replace(
                self,
                embedding=self.embedded(rows),
                rule=rule_among(self.rule, rows),
                scored=np.arange(len(rows)),
                kept={},
                targets=None if self.targets is None else self.targets[rows],
            ),
        )
        return replace(part, y=self.y[rows])

    @property
    def level(self) -> Floats:
        """The weighted mean of `y`."""
        # Relative to the first row, so that a constant `y` is kept exactly.
        level: Floats = self.y[0] + self.rule.mean(self.y - self.y[0])
        return level

    @property
    def measure(self) -> Measure:
        """The function that computes distances to the training curves."""
        return self.once(
            "measure", lambda: self.geometry.measure_to(self.whole)
        )

    @property
    def axes(self) -> PrincipalAxes:
        """The principal axes of `points`."""
        return self.once("axes", lambda: PrincipalAxes(self.points))

    @property
    def distances(self) -> DistanceRows:
        """The distances from the scored rows to all training rows."""
        return self.once(
            "distances", lambda: self._from_rows(self.scored).in_memory()
        )

    def among(self, rows: Indices) -> DistanceRows:
        """Return the distances from ascending `rows` to all training rows."""
        if np.isin(rows, self.scored).all():
            return self.distances.subset(np.searchsorted(self.scored, rows))
        return self._from_rows(rows)

    def to_landmarks(self, landmarks: Indices) -> Floats:
        """Return the distances from all curves to the rows `landmarks`.

        The landmarks must ascend. The result has the shape (n, landmarks).
        """
        measure = self.geometry.measure_to(self.embedded(landmarks))
        every = np.arange(len(self.rule))
        blocks = in_batches(len(every), _EMBEDDED_AT_ONCE)
        distances = np.vstack(
            [
                measure(self.embedded(every[rows]), slice(None))
                for rows in blocks
            ]
        )
        # Precomputed distances come with all their columns.
        is_whole = distances.shape[1] > len(landmarks)
        return distances[:, landmarks] if is_whole else distances

    def with_other_targets(
        self, key: Hashable, errors: Callable[[Floats], Floats]
    ) -> Floats:
        """Return a table of errors for `y`, sharing the work between targets.

        If `y` is one of the `targets`, the tables of a whole batch of targets
        are computed together and cached, so the others find theirs ready.

        Args:
            key: Identifies the table in the cache.
            errors: Takes responses of shape (n, targets, columns), and returns
                their tables, with the targets on the last axis.
        """
        targets = self.y[:, :0] if self.targets is None else self.targets
        own = np.flatnonzero((targets == self.y[:, :1]).all(axis=0))
        if len(own) == 0:
            return errors(self.error_scale(self.y)[:, np.newaxis])[..., 0]
        start = own[0] - own[0] % _TARGETS_AT_ONCE
        batch = targets[:, start : start + _TARGETS_AT_ONCE, np.newaxis]
        tables = self.once((key, start), lambda: errors(batch))
        return tables[..., own[0] - start]

    def mean_errors(self, residuals: Floats, rows: Indices) -> Floats:
        """Return the weighted mean, over `rows`, of squared residual norms.

        The residuals have the shape (rows, ..., q), and the result keeps the
        axes in the middle.
        """
        scaled = self.error_scale(residuals.reshape(-1, residuals.shape[-1]))
        squares = squared_norms(scaled).reshape(residuals.shape[:-1])
        return self.rule.mean(squares, rows)

    def best(self, errors: Floats) -> tuple[int, ...]:
        """Return the index of the least error; of near ties, the first."""
        spread = centered(self.error_scale(self.y))[1]
        first = first_minimum(errors.ravel(), spread)
        return tuple(map(int, np.unravel_index(first, errors.shape)))

    def _from_rows(self, rows: Indices) -> DistanceRows:
        """Return the distances from `rows` to all rows, without caching."""
        # This embeds and caches all curves, so `rows` are not embedded twice.
        measure = self.measure
        return DistanceRows(
            self.embedded(rows), measure, self.rule, rows, self.workers
        )


class FittedSmoother(Protocol):
    """A fitted smoother: a frozen record of its choices, and an `index`.

    The index holds what follows from the embedded training curves alone, and
    is far larger than they are. So it is not stored, but built on loading.
    """

    @property
    def settled(self) -> Mapping[str, float]:
        """The options to keep when the metric is learnt again on a fold."""

    def indexed(self, problem: SmoothingProblem | None) -> Self:
        """Return a copy with the index of `problem`; for None, without one."""

    def predict(self, queries: Embedded, workers: Workers) -> Floats:
        """Return the fit at embedded curves."""

    def held_out(self, problem: SmoothingProblem, rows: Indices) -> Floats:
        """Predict training rows, each without the rows hidden from it."""

    def weights(self, problem: SmoothingProblem, queries: Embedded) -> Floats:
        """Return the responses' weights in the fits, of shape (queries, n)."""


class Smoother(Protocol):
    """A way to smooth: a frozen record of its parameters.

    Attributes:
        is_linear: Whether it fits slopes, and so needs a Euclidean metric and
            may leave the range of the responses.
    """

    is_linear: ClassVar[bool]
    __dataclass_fields__: ClassVar[dict[str, Field[object]]]

    def fit(
        self, problem: SmoothingProblem, rows: Indices
    ) -> tuple[FittedSmoother, Floats]:
        """Return the fit, and its held-out predictions of `rows`."""
