"""Read data as scikit-fda's estimators take them, for our smoothers."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .._data.form import InputForm
from .._data.responses import Response
from .._data.rows import read_groups, read_weights
from .._models.embedding import embed, sample_under
from .._rows.hedge import under_rule
from .._rows.inferred_rule import warn_of_inference
from .._rows.training import Source, TrainingSet
from .._smoothers.base import Sample
from .._typing import Data, DataLike, MetricLike
from ..metrics._foreign import ForeignMetric, as_semimetric
from ..metrics._reader import read_for


@dataclass(frozen=True, eq=False)
class WindowData:
    """Training data under a fitted metric.

    Attributes:
        form: How X was laid out.
        training: The rows in use, and their held-out rule.
        metric: The fitted metric.
    """

    form: InputForm
    training: TrainingSet
    metric: MetricLike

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
    ) -> "WindowData":
        """Read the data as our estimators do; the metric stays as it is."""
        data, form = read_for([metric], X)
        n, read = (
            len(data),
            Response.from_labels if classifies else Response.from_targets,
        )
        source = Source(
            form,
            data,
            read(y, n),
            read_weights(weights, n),
            read_groups(groups, n),
            pd.RangeIndex(n),
        )
        training = TrainingSet.assemble(source, gap, merge=merge)
        # One bandwidth cannot hedge, so numbers are held out only on evidence.
        if not classifies:
            training = under_rule(training, training.lenient_rule)
        rule, n = training.rule, len(training.groups)
        inferred = groups is None and not rule.few_copies
        warn_of_inference(
            training.groups if inferred else np.arange(0),
            rule.gap * (gap is None),
            n,
        )
        return cls(form, training, metric)

    def sample(self, X: DataLike) -> Sample:
        """Return the sample of the X that was read."""
        embedding = embed(self.metric, self.in_use(X))
        return sample_under(self.metric, self.training, embedding=embedding)

    def in_use(self, X: DataLike) -> Data:
        """Return the rows in use of that X, as the metric takes them."""
        if self._takes_vectors(X):
            return np.asarray(X, dtype=np.float64)[self.training.rows]
        return self.training.data

    def conform(self, X: DataLike, owner: str) -> Data:
        """Return new curves as the metric takes them."""
        data = self.training.columns_of(self.form.conform(X, owner))
        return np.asarray(X, np.float64) if self._takes_vectors(X) else data

    def _takes_vectors(self, X: DataLike) -> bool:
        """Whether X is an array, which to scikit-fda's metrics is no curve."""
        is_foreign = isinstance(as_semimetric(self.metric), ForeignMetric)
        return is_foreign and isinstance(X, np.ndarray) and X.dtype != object
