"""How far a curve lies from the training curves, under one metric."""

import numpy as np
import pandas as pd

from .._data.inputs import take_rows
from .._numerics.arrays import (
    TIE,
    Floats,
    Indices,
    in_batches,
    row_blocks,
    sample_rows,
)
from .._rows.training import TrainingSet
from .._smoothers.base import Embedded
from .._typing import Data, MetricLike
from ..metrics._foreign import as_semimetric, is_precomputed
from ..selection._held_out import HeldOutRule
from ..selection._splits import hidden_sets, visible_to_all
from .embedding import embed, sample_under

# The curves that outline the domain, and further ones that show its scatter.
_REFERENCE_CURVES = 400
_FURTHER_CURVES = 1600
# Directions with less of the variance than this count as having this much. A
# ridge fit ignores them too, and so does this measure the dust of resampling.
_LEAST_VARIANCE = 1e-5


def judged_rows(rule: HeldOutRule) -> Indices:
    """Return the training rows with which new curves are compared."""
    reference = sample_rows(len(rule), _REFERENCE_CURVES)
    others = visible_to_all(rule, reference)
    return np.union1d(
        reference, others[sample_rows(len(others), _FURTHER_CURVES)]
    )


class Domain:
    """Two distances from the training curves, in units of their own.

    That to the third nearest curve shows a curve between or beyond them.
    Under a Euclidean metric, Mahalanobis's shows one that differs in a way in
    which they hardly do. The strangeness is the larger of the two, where 1 is
    what 95% of the held-out training curves stay within.
    """

    def __init__(self, metric: MetricLike, training: TrainingSet) -> None:
        self._metric, self._training = metric, training
        self._reference = sample_rows(len(training), _REFERENCE_CURVES)
        sample = sample_under(metric, training.subset(self._reference))
        rule, self._measure = sample.rule, sample.measure
        # The third sample, so that a pair of strange curves explains nothing.
        self._rank = (
            min(round(3 * rule.scans_per_sample), rule.most_neighbors) - 1
        )
        distances = sample.distances.to_array()
        self._radius = np.median(distances) or distances.max() or 1
        self._inverse: Floats | None = None
        distances /= self._radius
        self._own = np.zeros((len(rule), 2))
        # A new category is a new direction, but no sign of a fault.
        if as_semimetric(metric).is_euclidean and not _has_categories(
            training
        ):
            self._own[:, 1] = self._held_out_mahalanobis(distances**2, rule)
        if len(rule) > 1:
            distances[rule.hidden(np.arange(len(rule)))] = np.inf
        self._own[:, 0] = np.partition(distances, self._rank, 1)[:, self._rank]
        # Curves that come in equal sets have no scatter of their own.
        least = 0.01, (_LEAST_VARIANCE / len(rule)) ** 0.5
        self._units = np.maximum(np.quantile(self._own, 0.95, axis=0), least)

    def strangeness(self, queries: Embedded) -> Floats:
        """Return that of embedded new curves."""
        if is_precomputed(self._metric):
            queries = queries[:, self._reference]
        blocks = row_blocks(len(queries), len(self._reference))
        found = np.vstack([self._distances(queries[b]) for b in blocks])
        return np.asarray((found / self._units).max(axis=1))

    def strangeness_of(self, data: Data) -> Floats:
        """Return that of new curves, which are embedded a batch at a time."""
        data = self._training.columns_of(data)
        batches = (take_rows(data, b) for b in in_batches(len(data), 4096))
        return np.concatenate(
            [self.strangeness(embed(self._metric, b)) for b in batches]
        )

    def own_strangeness(self, rows: Indices) -> Floats:
        """Return that of training rows, among the others."""
        result, is_own = np.empty(len(rows)), np.isin(rows, self._reference)
        own = self._own[np.searchsorted(self._reference, rows[is_own])]
        result[is_own] = (own / self._units).max(axis=1)
        if not is_own.all():
            data = take_rows(self._training.data, rows[~is_own])
            result[~is_own] = self.strangeness(embed(self._metric, data))
        return result

    def _distances(self, queries: Embedded) -> Floats:
        block = self._measure(queries, slice(None)) / self._radius
        found = np.zeros((len(block), 2))
        found[:, 0] = np.partition(block, self._rank, axis=1)[:, self._rank]
        if self._inverse is not None:
            products, norms = self._products(block.clip(max=1e20) ** 2)
            explained = (products @ self._inverse * products).sum(axis=1)
            found[:, 1] = np.sqrt((norms - explained).clip(0))
        return found

    def _held_out_mahalanobis(
        self, squares: Floats, rule: HeldOutRule
    ) -> Floats:
        """Invert the Gram matrix; return each row's distance from the rest."""
        # From the most central curve, which no wild one can drag away.
        self._origin = int(np.median(squares, axis=1).argmin())
        self._from_origin = squares[self._origin]
        gram, _ = self._products(squares)
        noise = _LEAST_VARIANCE * len(gram) / 2 + TIE**1.3 * gram.trace()
        self._inverse = inverse = np.linalg.inv(
            gram + noise * np.eye(len(gram))
        )
        variances, rows = np.empty(len(gram)), np.arange(len(gram))
        for places, hidden in hidden_sets(rule, rows):
            blocks = inverse[hidden[..., np.newaxis], hidden[:, np.newaxis]]
            own = (hidden[:, np.newaxis] == places[..., np.newaxis]).argmax(2)
            diagonals = np.linalg.inv(blocks).diagonal(0, 1, 2)
            variances[places] = np.take_along_axis(diagonals, own, 1)
        return np.asarray(np.sqrt((variances - noise).clip(0)))

    def _products(self, squares: Floats) -> tuple[Floats, Floats]:
        """Return inner products from squared distances, with a free level."""
        norms = squares[:, self._origin]
        products = (norms[:, np.newaxis] + self._from_origin - squares) / 2
        return products + 1, norms + 1


def _has_categories(training: TrainingSet) -> bool:
    data = training.given
    return isinstance(data, pd.DataFrame) and any(
        isinstance(dtype, pd.CategoricalDtype) for dtype in data.dtypes
    )
