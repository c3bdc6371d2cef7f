"""Fit a metric, embed the curves, and build the smoothers' training data.

An embedding is what a metric computes once for each curve, such as its
derivative, so that distances are then cheap. A `SmoothingProblem` holds the
embedded training curves with their responses. Its scored rows are those whose
held-out errors choose the smoothing.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from .._data.inputs import among_rows, take_rows
from .._dependence.training import TrainingSet
from .._numerics.arrays import Indices, in_batches, seeded_subset
from .._numerics.workers import SERIAL, Workers
from .._typing import Data, MetricLike, Precomputed
from ..metrics import EuclideanSumDistance, L2Distance
from ..metrics._foreign import (
    as_semimetric,
    fit_and_embed,
    fitted_clone,
)
from .base import Embedded, OnDemand, SmoothingProblem

# More curves than this are embedded in batches, to bound the memory: a metric
# makes several copies of what it embeds.
_BATCH_CURVES = 2048


def fit_metric(
    metric: MetricLike, training: TrainingSet, workers: Workers = SERIAL
) -> tuple[MetricLike, Embedded]:
    """Return a fitted copy of the metric, and its embedding of the curves."""
    data = training.data
    y = training.response.matrix.copy()
    if len(data) > _BATCH_CURVES:
        fitted = fitted_clone(metric, data, y, training.rule)
        return fitted, _training_embedding(fitted, data, workers)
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
    """Return a fitted metric's embedding of data that have been validated.

    Many curves are embedded in batches, if the metric is Euclidean and its
    embedding is a plain array.
    """
    semimetric = as_semimetric(metric)
    n = len(data)
    if n <= _BATCH_CURVES or not semimetric.is_euclidean:
        return _checked(semimetric.embed(data), data)

    def embed_rows(rows: slice) -> Embedded:
        batch = take_rows(data, rows)
        return _checked(semimetric.embed(batch), batch)

    # The first batch tells the type and the shape of the embedding.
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


def problem_under(
    metric: MetricLike,
    training: TrainingSet,
    workers: Workers = SERIAL,
    scored: Indices | None = None,
    embedding: Embedded | None = None,
) -> SmoothingProblem:
    """Return the training data as embedded by a fitted metric.

    By default all rows are scored, and the embedding is computed here.
    """
    if embedding is None:
        embedding = _training_embedding(metric, training.data, workers)
    return SmoothingProblem(
        as_semimetric(metric),
        embedding,
        training.response.values,
        training.response.coordinates,
        training.rule,
        np.arange(len(training)) if scored is None else scored,
        workers,
    )


def fitted_problem(
    metric: MetricLike,
    training: TrainingSet,
    workers: Workers,
    scored: Indices | None,
) -> tuple[MetricLike, SmoothingProblem]:
    """Return a fitted copy of a metric, and the training data embedded by it.

    The metric must not learn from y. With several targets (responses that each
    get a fit of their own), it is fitted once, and they all share the result.
    """

    def fit() -> tuple[MetricLike, SmoothingProblem]:
        fitted, embedding = fit_metric(metric, training, workers)
        return fitted, problem_under(
            fitted, training, workers, scored, embedding
        )

    if (targets := training.shared.targets) is None:
        return fit()
    key = training.key, None if scored is None else scored.tobytes()
    fitted, problem = training.shared.once(metric, key, fit)
    return fitted, replace(
        problem, y=training.response.values, targets=targets[training.rows]
    )


def _training_embedding(
    metric: MetricLike, data: Data, workers: Workers
) -> Embedded:
    """Embed the training curves; of many, a subset, and others on demand."""
    if len(data) <= _BATCH_CURVES or not as_semimetric(metric).is_euclidean:
        return embed(metric, data, workers)

    def embed_rows(rows: Indices) -> Embedded:
        return embed(metric, among_rows(data, rows), workers)

    # Every smaller seeded subset, such as the landmarks of kernel ridge, lies
    # within this one, and so needs no further embedding.
    kept = seeded_subset(len(data), _BATCH_CURVES)
    return OnDemand(embed_rows, kept, embed_rows(kept))


def _checked(embedding: Embedded, data: Data) -> Embedded:
    """Return the embedding, or raise unless it has a row for each curve."""
    if len(embedding) != len(data):
        raise ValueError(
            f"The metric's embed returned {len(embedding)} rows for "
            f"{len(data)} curves. Make its shape start with the curves."
        )
    return embedding


def plain_metric(training: TrainingSet) -> MetricLike:
    """Return the fitted metric that takes the data as they are."""
    if isinstance(training.given, Precomputed):
        return "precomputed"
    is_frame = isinstance(training.given, pd.DataFrame)
    plain = EuclideanSumDistance() if is_frame else L2Distance()
    return fitted_clone(plain, training.data, None, None)
