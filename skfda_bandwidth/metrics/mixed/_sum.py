"""The base class of the sums over mixed covariates, and its parts.

A covariate is a column of a frame (curves, numbers or categories) or one
coordinate of vector-valued curves. Each has a metric of its own. Its "operand"
is its values in the form that this metric takes.
"""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from skfda import FData, FDataGrid
from typing_extensions import Self

from ..._data.alignment import regular_curves
from ..._data.covariates import Column, read_column
from ..._data.form import InputForm
from ..._data.recordings import Resampled
from ..._numerics.arrays import Floats
from ..._typing import Data, DataLike, MetricLike
from ..._validation import check_memory, check_number
from ...selection._held_out import HeldOutRule
from .._base import Embedding, Semimetric
from .._foreign import (
    as_semimetric,
    fitted_clone,
    is_precomputed,
    learns_from_y,
)
from .._l2 import L2Distance
from .._learnt import AnySemimetric, LearntSemimetric, differs_only_by_rounding

MetricsByCovariate: TypeAlias = MetricLike | Mapping[Hashable, MetricLike]
Weights: TypeAlias = Sequence[float] | Floats | Mapping[Hashable, float]


class NumberDistance(Semimetric):
    """The absolute difference between two numbers."""

    is_euclidean = True

    def embed(self, X: DataLike) -> Floats:
        return np.asarray(X, dtype=np.float64).reshape(-1, 1)

    def compare(self, a: Floats, b: Floats) -> Floats:
        differences = a - b.T
        return np.abs(differences, out=differences)


class CategoryDistance(Semimetric):
    """The distance between the levels of a categorical covariate.

    It is 0 or 1 for unordered levels, and the difference of ranks for ordered
    ones. A level not seen in fit is at the largest distance from all seen
    ones.
    """

    is_euclidean = True

    uses_response = False

    def fit(self, X: DataLike, y: DataLike | None = None) -> Self:
        column = pd.Categorical(X)
        self.ordered_ = bool(column.ordered)
        self.levels_ = list(column.categories)
        return self

    def embed(self, X: DataLike) -> Floats:
        """Return the position of each level, or -1 for an unseen one."""
        values = np.asarray(X, dtype=object)
        position = {level: i for i, level in enumerate(self.levels_)}
        codes = [position.get(value, -1) for value in values]
        return np.array(codes, dtype=np.float64).reshape(-1, 1)

    def compare(self, a: Floats, b: Floats) -> Floats:
        if not self.ordered_:
            return np.asarray(a != b.T, dtype=np.float64)
        farthest = max(len(self.levels_) - 1, 1)
        return np.where((a < 0) != (b.T < 0), farthest, np.abs(a - b.T))

    def coordinates(self, codes: Floats) -> Floats:
        """Return ranks for ordered levels, and otherwise one-hot vectors.

        The vectors are scaled so that two seen levels are 1 apart. An unseen
        level gets the middle rank, or the zero vector.
        """
        size = len(self.levels_)
        if self.ordered_:
            return np.where(codes < 0, (size - 1) / 2, codes)
        check_memory(
            len(codes) * size, f"Encoding {size} categories", "Merge some"
        )
        return np.asarray((codes == np.arange(size)) / 2**0.5)


@dataclass(frozen=True, eq=False)
class Covariate:
    """One column or coordinate, with its fitted metric."""

    name: Hashable
    metric: AnySemimetric

    def embed(self, values: Column) -> Any:
        """Embed the values, naming this covariate if its metric fails."""
        try:
            return self.metric.embed(values)
        except ValueError as error:
            raise ValueError(
                f"For the covariate {self.name!r}: {error}"
            ) from error

    def is_constant(self, values: Column) -> bool:
        """Whether nothing but rounding tells these values apart."""
        if isinstance(values, pd.Categorical):
            return len(values.unique()) < 2
        return differs_only_by_rounding(self.metric, values)


class CovariateSum(LearntSemimetric[Embedding]):
    """A distance made of one distance per covariate."""

    takes_covariates = True
    metrics: MetricsByCovariate | None
    _form: InputForm
    _covariates: list[Covariate]

    def _fit_covariates(
        self, data: Data, y: Floats | None, rule: HeldOutRule | None
    ) -> tuple[list[Covariate], list[Column]]:
        """Fit a copy of each covariate's metric.

        Args:
            data: The training frame or curves.
            y: The encoded responses, of shape (n, q), if there are any.
            rule: Which rows are hidden from each row, for the metrics that
                learn.

        Returns:
            The fitted covariates, and the operand of each.
        """
        columns = _split(data)
        chosen = self.metrics if isinstance(self.metrics, Mapping) else {}
        _check_names(chosen, list(columns), "metrics")
        covariates = []
        operands = []
        for name, values in columns.items():
            metric = chosen.get(name)
            if metric is None:
                metric = self._default_metric(values)
            if is_precomputed(metric):
                raise ValueError(
                    "metrics cannot hold 'precomputed'. Pass metric objects."
                )
            operands.append(_as_operand(values, metric))
            metric = as_semimetric(fitted_clone(metric, operands[-1], y, rule))
            covariates.append(Covariate(name, metric))
        return covariates, operands

    def _default_metric(self, values: Column) -> MetricLike:
        """Return the metric of a covariate that `metrics` does not name."""
        if isinstance(values, pd.Categorical):
            return CategoryDistance()
        if not isinstance(values, FData):
            return NumberDistance()
        if self.metrics is None or isinstance(self.metrics, Mapping):
            return L2Distance()
        return self.metrics

    @property
    def takes_any_length(self) -> bool:  # type: ignore[override]
        """Whether a covariate's metric compares series as they are."""
        return any(
            as_semimetric(m).takes_any_length for m in self._given_metrics()
        )

    def _metrics_use_response(self) -> bool:
        return any(map(learns_from_y, self._given_metrics()))

    def _given_metrics(self) -> list[MetricLike]:
        """Return the metrics that the user passed, as a list."""
        metrics = self.metrics
        given = metrics.values() if isinstance(metrics, Mapping) else [metrics]
        return [metric for metric in given if metric is not None]

    def _given_weights(self, given: Weights, names: list[Hashable]) -> Floats:
        """Check the user's weights; return them in the order of `names`."""
        weights = given
        if isinstance(weights, Mapping | pd.Series):
            weights = dict(weights)
            _check_names(weights, names, "weights")
            weights = [weights[name] for name in names if name in weights]
        if np.shape(weights) != (len(names),):
            raise ValueError(
                f"weights must hold one number for each of the covariates "
                f"{names}, got {given!r}."
            )
        values = [check_number(w, "weights", minimum=0) for w in weights]
        if not any(values):
            raise ValueError("weights are all 0. Make one of them positive.")
        return np.array(values)

    def metric_of(self, covariate: Hashable) -> AnySemimetric:
        """Return the fitted metric of one covariate."""
        self._check_fitted()
        return {c.name: c.metric for c in self._covariates}[covariate]

    def as_curves(self, X: DataLike) -> FDataGrid:
        """Return what the metric of each coordinate compares."""
        first, *others = (
            covariate.metric.as_curves(values)
            for covariate, values in zip(
                self._covariates, self._operands(X), strict=True
            )
        )
        return first.concatenate(*others, as_coordinates=True)

    def _operands(self, X: DataLike) -> list[Column]:
        """Return the values of each covariate of a new X."""
        self._check_fitted()
        columns = _split(self._form.conform(X, type(self).__name__))
        return [
            _as_operand(values, covariate.metric)
            for covariate, values in zip(
                self._covariates, columns.values(), strict=True
            )
        ]


def _split(data: Data) -> dict[Hashable, Column]:
    """Return each covariate's values for all the rows, by its name.

    A frame gives its columns, as curves, floats or a Categorical. Curves give
    one FData for each coordinate. If a coordinate's name is missing or
    repeated, the keys are the positions 0, 1, ... instead.
    """
    if isinstance(data, pd.DataFrame):
        return {label: read_column(column) for label, column in data.items()}
    assert isinstance(data, FData)
    names: list[Hashable] = list(data.coordinate_names)
    if None in names or len(set(names)) < len(names):
        names = list(range(len(names)))
    if len(names) == 1:
        return {names[0]: data}
    parts = [data.coordinates[i] for i in range(len(names))]
    # Series that were resampled to a grid also carry their original values.
    if isinstance(data, Resampled):
        parts = [
            Resampled.of(part, [s[:, [i]] for s in data.series])
            for i, part in enumerate(parts)
        ]
    return dict(zip(names, parts, strict=True))


def _as_operand(values: Column, metric: MetricLike) -> Column:
    """Return a covariate's values in the form that `metric` takes.

    For a metric between curves, each number becomes a curve of one point.
    """
    if isinstance(values, np.ndarray) and not isinstance(
        metric, NumberDistance | CategoryDistance
    ):
        return regular_curves(np.reshape(values, (-1, 1)))
    return values


def _check_names(
    given: Iterable[Hashable], names: list[Hashable], of: str
) -> None:
    """Refuse a key of the argument called `of` that names no covariate."""
    unknown = [name for name in given if name not in names]
    if unknown:
        raise ValueError(
            f"{of} names {unknown[0]!r}, which is not a covariate of X. Use "
            f"the names {names}."
        )
