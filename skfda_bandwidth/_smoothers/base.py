"""What a smoother is, and what it is fitted on."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol, TypeAlias

import numpy as np
from typing_extensions import Self

from .._numerics.arrays import (
    Floats,
    Indices,
    Measure,
    centered,
    first_minimum,
    squared_norms,
)
from .._numerics.components import PrincipalAxes
from .._numerics.workers import SERIAL, Workers
from .._storage import memo
from ..selection._distances import DistanceRows
from ..selection._held_out import HeldOutRule

# What a metric's ``embed`` gives: a row for each curve.
Embedded: TypeAlias = Any


class Geometry(Protocol):
    """The two things that a smoother asks of a metric."""

    def measure_to(self, b: Embedded) -> Measure:
        """Prepare for many comparisons with the embedded curves `b`."""

    def coordinates(self, embedding: Embedded) -> Floats:
        """Return points whose Euclidean distances are the metric's."""


@dataclass(frozen=True, eq=False)
class Sample:
    """Embedded training curves and their responses, for the length of a fit.

    The smoothers under one metric share one, and so its distances and axes.

    Attributes:
        geometry: Measures the embedded curves.
        embedding: The training curves.
        y: What is averaged, of shape (n, q).
        error_scale: The linear map under which errors of `y` are Euclidean.
        rule: The held-out rule.
        scored: The rows whose held-out errors choose the smoothing.
        workers: Who computes the blocks.
    """

    geometry: Geometry
    embedding: Embedded
    y: Floats
    error_scale: Callable[[Floats], Floats]
    rule: HeldOutRule
    scored: Indices
    workers: Workers = SERIAL

    @property
    def points(self) -> Floats:
        """The coordinates of the curves, under a Euclidean metric."""
        return self.geometry.coordinates(self.embedding)

    @property
    def level(self) -> Floats:
        """The weighted mean of `y`."""
        return np.asarray(self.y[0] + self.rule.mean(self.y - self.y[0]))

    @memo
    def measure(self) -> Measure:
        """Computes distances to the curves."""
        return self.geometry.measure_to(self.embedding)

    @memo
    def axes(self) -> PrincipalAxes:
        """The principal axes of `points`."""
        return PrincipalAxes(self.points)

    @memo
    def distances(self) -> DistanceRows:
        """The distances from the scored rows to all."""
        return self._from_rows(self.scored).in_memory()

    def among(self, rows: Indices) -> DistanceRows:
        """Return the distances from these rows, ascending, to all."""
        if np.isin(rows, self.scored).all():
            return self.distances.subset(np.searchsorted(self.scored, rows))
        return self._from_rows(rows)

    def mean_errors(self, residuals: Floats, rows: Indices) -> Floats:
        """Return the mean squared norm of residuals, by all middle axes."""
        scaled = self.error_scale(residuals.reshape(-1, residuals.shape[-1]))
        squares = squared_norms(scaled).reshape(residuals.shape[:-1])
        return self.rule.mean(squares, rows)

    def best(self, errors: Floats) -> tuple[int, ...]:
        """Return the place of the first least error, up to rounding."""
        spread = centered(self.error_scale(self.y))[1]
        first = first_minimum(errors.ravel(), spread)
        return tuple(map(int, np.unravel_index(first, errors.shape)))

    def _from_rows(self, rows: Indices) -> DistanceRows:
        is_all = len(rows) == len(self.rule)
        queries = self.embedding if is_all else self.embedding[rows]
        return DistanceRows(
            queries, self.measure, self.rule, rows, self.workers
        )


class Smoother(Protocol):
    """A fitted smoother: a frozen record of its choices, and an `index`.

    The index holds what follows from the embedded training curves alone, and
    is far larger than they are. So it is not stored, but built on loading.
    """

    @property
    def settled(self) -> Mapping[str, float]:
        """The options to keep when the metric is learnt again on a fold."""

    def indexed(self, sample: Sample | None) -> Self:
        """Return a copy with the index of this sample, or without any."""

    def predict(self, queries: Embedded, workers: Workers) -> Floats:
        """Return the fit at embedded curves."""

    def held_out(self, sample: Sample, rows: Indices) -> Floats:
        """Return the fit at training rows, without what each may not see."""

    def weights(self, sample: Sample, queries: Embedded) -> Floats:
        """Return what each training response counts in those fits."""


# Takes a sample and some of its rows. Gives the fitted smoother, and its
# held-out predictions of those rows.
SmootherRecipe: TypeAlias = partial[tuple[Smoother, Floats]]
