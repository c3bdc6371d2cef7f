"""The input and output of the classes that wrap scikit-fda's estimators.

`WindowData` reads the training data, and finds their held-out rule: which rows
are hidden from each row in cross-validation. These are its group, and the rows
within `gap` positions of it. `CurveOutput` gives transformers scikit-learn's
``set_output``.
"""

from dataclasses import dataclass, replace

import narwhals as nw
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from skfda import FData, FDataGrid
from typing_extensions import Self

from .._data.inputs import take_rows
from .._data.rows import matched, read_rows, row_labels
from .._dependence.inferred_rule import warn_of_inference
from .._dependence.neighbors import as_numbers
from .._dependence.training import Source, TrainingSet
from .._numerics.arrays import Indices
from .._smoothers.base import SmoothingProblem
from .._smoothers.embedding import embed, problem_under
from .._typing import Data, DataLike, MetricLike, Precomputed
from .._validation import check_memory
from ..metrics._foreign import ForeignMetric, as_semimetric, read_for

_CONTAINERS = ("default", "pandas", "polars")


@dataclass(frozen=True, eq=False)
class WindowData:
    """Training data under a metric.

    Attributes:
        source: All that fit was given, once checked.
        training: The rows in use, and their held-out rule.
        metric: The metric.
        curves: The rows in use, as the metric takes them.
    """

    source: Source
    training: TrainingSet
    metric: MetricLike
    curves: Data

    @classmethod
    def read(
        cls,
        X: DataLike,
        y: DataLike,
        metric: MetricLike,
        weights: ArrayLike | None,
        groups: ArrayLike | None,
        gap: int | None,
        *,
        classifies: bool = False,
        merge: bool = True,
        repeats: bool = False,
    ) -> "WindowData":
        """Read the data as this package's estimators do, but fit no metric.

        Args:
            X: The curves.
            y: Their responses or labels.
            metric: The metric, which decides the form that X is read in.
            weights: The weight of each row, if any.
            groups: The group of each row; None infers the groups.
            gap: How many rows on either side are held out; None infers it.
            classifies: Whether y holds labels.
            merge: Whether exact copies may become one row.
            repeats: Whether the weights say how often each row is repeated.
        """
        data, form = read_for([metric], X)
        n = len(data)
        rows = read_rows(X, n, y, sample_weight=weights, groups=groups)
        source = Source.read(
            data, form, rows, classifies=classifies, allow_missing=False
        )
        training = TrainingSet.assemble(source, gap, merge=merge)
        # One bandwidth cannot be a compromise between two held-out rules. So a
        # regression uses the lenient rule, which holds out only the rows that
        # are surely dependent.
        if not classifies:
            training = training.under_rule(training.lenient_rule)

        # Warn of groups and of a gap only if they were inferred.
        inferred = groups is None and not training.rule.few_copies
        inferred_groups = training.groups if inferred else np.arange(0)
        inferred_gap = training.rule.gap if gap is None else 0
        warn_of_inference(inferred_groups, inferred_gap, n)

        if repeats and weights is not None:
            counts = _counts(matched(X, weights, "sample_weight"), n)
            training = training.repeated(counts[training.rows])
        if _takes_vectors(metric, X):
            vectors = as_numbers(training.data).reshape(-1, *np.shape(X)[1:])
            return cls(source, training, metric, vectors)
        return cls(source, training, metric, training.data)

    def problem(self) -> SmoothingProblem:
        """Return the embedded training data; the metric must be fitted.

        Embedding does the metric's work on each curve once, so that distances
        can then be computed quickly.
        """
        embedding = embed(self.metric, self.curves)
        return problem_under(self.metric, self.training, embedding=embedding)

    def subset(self, rows: Indices) -> "WindowData":
        """Keep some of the curves in use, given in ascending order."""
        training = self.training.subset(rows)
        curves = take_rows(self.curves, rows)
        return replace(self, training=training, curves=curves)

    def conform(self, X: DataLike, owner: str) -> Data:
        """Return new curves in the layout of the training curves.

        `owner` is the name of the estimator, for error messages.
        """
        data = self.training.columns_of(self.source.form.conform(X, owner))
        if isinstance(self.curves, Precomputed | FData | pd.DataFrame):
            return data
        return as_numbers(data).reshape(len(data), *self.curves.shape[1:])


def _takes_vectors(metric: MetricLike, X: DataLike) -> bool:
    """Whether the metric should get the rows of X as plain vectors.

    A metric from outside this package reads an array so, and not as curves.
    """
    is_foreign = isinstance(as_semimetric(metric), ForeignMetric)
    return is_foreign and isinstance(X, np.ndarray) and X.dtype != object


def _counts(weights: ArrayLike, n_rows: int) -> Indices:
    """Return weights as numbers of repeats; refuse any that is not whole."""
    values = np.broadcast_to(np.asarray(weights, dtype=np.float64), n_rows)
    if (values != values.round()).any():
        raise ValueError(
            "The estimator takes no weights, so sample_weight says how often "
            "each curve is repeated. Pass whole numbers; or, in place of the "
            "search, use NadarayaWatsonRegressor, NadarayaWatsonClassifier or "
            "LocalLinearRegressor, which take any weights."
        )
    total = int(values.sum())
    what = f"Repeating the curves to make {total} rows"
    check_memory(total**2, what, "Pass smaller numbers as sample_weight")
    return values.astype(np.intp)


class CurveOutput:
    """A mixin for ``set_output``: returns curves as a table on request."""

    # scikit-learn's own name for the setting, which ``clone`` carries over.
    _sklearn_output_config: dict[str, str]

    def set_output(self, *, transform: str | None = None) -> Self:
        """Choose ``"pandas"``, ``"polars"`` or ``"default"`` for the result.

        A table has a column for each grid point. Curves that are passed as
        FData stay curves, as do surfaces and those of several coordinates.
        """
        if transform is None:
            return self
        if transform not in _CONTAINERS:
            raise ValueError(
                f"transform must be one of {_CONTAINERS}, got {transform!r}."
            )
        self._sklearn_output_config = {"transform": transform}
        return self

    def _in_container(
        self, curves: FDataGrid, X: DataLike
    ) -> FDataGrid | pd.DataFrame:
        """Return the transform of X in the form that was asked for."""
        config = getattr(self, "_sklearn_output_config", {})
        container = config.get("transform", "default")
        fits_a_table = curves.dim_domain == curves.dim_codomain == 1
        if container == "default" or isinstance(X, FData) or not fits_a_table:
            return curves
        rows = row_labels(X, X, len(curves))
        values = curves.data_matrix[..., 0]
        table = pd.DataFrame(values, rows, curves.grid_points[0])
        if container == "pandas":
            return table
        return nw.from_native(table.rename(columns=str)).to_polars()
