"""Put training curves under a metric, as a sample for the smoothers."""

import numpy as np
import pandas as pd

from .._data.inputs import take_rows
from .._numerics.arrays import Indices, in_batches
from .._numerics.workers import SERIAL, Workers
from .._rows.training import TrainingSet
from .._smoothers.base import Embedded, Sample
from .._typing import Data, MetricLike
from ..metrics import EuclideanSumDistance, L2Distance
from ..metrics._foreign import as_semimetric, fit_and_embed, fitted_clone

# More curves are embedded in batches, as a metric makes several copies.
_BATCH_CURVES = 2048


def fit_metric(
    metric: MetricLike, training: TrainingSet, workers: Workers = SERIAL
) -> tuple[MetricLike, Embedded]:
    """Return a fitted copy of the metric, and its embedding of the curves."""
    data, y = training.data, training.response.matrix.copy()
    if len(data) > _BATCH_CURVES:
        fitted = fitted_clone(metric, data, y, training.rule)
        return fitted, embed(fitted, data, workers)
    fitted, embedding = fit_and_embed(metric, data, y, training.rule)
    return fitted, _checked(embedding, data)


def learnt_on(
    metric: MetricLike, training: TrainingSet, rows: Indices
) -> MetricLike:
    """Return a copy of the metric that has seen only these rows."""
    known = training.subset(rows)
    try:
        return fitted_clone(
            metric, known.data, known.response.matrix, known.rule
        )
    except ValueError as error:
        raise ValueError(
            f"A metric that learns from y is judged by refits on "
            f"{len(rows)} of {len(training)} curves, and there: {error}"
        ) from error


def embed(
    metric: MetricLike, data: Data, workers: Workers = SERIAL
) -> Embedded:
    """Return a fitted metric's embedding of checked data."""
    semimetric, n = as_semimetric(metric), len(data)
    if n <= _BATCH_CURVES or not semimetric.is_euclidean:
        return _checked(semimetric.embed(data), data)

    def embed_rows(rows: slice) -> Embedded:
        batch = take_rows(data, rows)
        return _checked(semimetric.embed(batch), batch)

    first, *rest = in_batches(n, _BATCH_CURVES // 2)
    part = embed_rows(first)
    if not isinstance(part, np.ndarray):
        return _checked(semimetric.embed(data), data)
    result = np.empty((n, *part.shape[1:]), part.dtype)
    result[first] = part
    for rows, part in zip(
        rest, workers.threads(embed_rows, rest, ""), strict=True
    ):
        result[rows] = part
    return result


def sample_under(
    metric: MetricLike,
    training: TrainingSet,
    workers: Workers = SERIAL,
    scored: Indices | None = None,
    embedding: Embedded | None = None,
) -> Sample:
    """Return the sample of a fitted metric; by default all rows are scored."""
    return Sample(
        as_semimetric(metric),
        embed(metric, training.data, workers)
        if embedding is None
        else embedding,
        training.response.values,
        training.response.coordinates,
        training.rule,
        np.arange(len(training)) if scored is None else scored,
        workers,
    )


def _checked(embedding: Embedded, data: Data) -> Embedded:
    if len(embedding) != len(data):
        raise ValueError(
            f"The metric's embed returned {len(embedding)} rows for "
            f"{len(data)} curves. Make its shape start with the curves."
        )
    return embedding


def plain_metric(training: TrainingSet) -> MetricLike:
    """Return the fitted metric that takes the data as they are."""
    if isinstance(training.given, np.ndarray):
        return "precomputed"
    is_frame = isinstance(training.given, pd.DataFrame)
    plain = EuclideanSumDistance() if is_frame else L2Distance()
    return fit_metric(plain, training)[0]
