"""The judge: a quick kernel ridge fit that tells which rows do harm.

It predicts all training rows from any subset of them, so that the model itself
is fitted only once. See "Wrong responses" in docs/methods.md.
"""

from dataclasses import replace

import numpy as np

from .._data.responses import Response
from .._dependence.training import TrainingSet
from .._numerics.arrays import (
    Floats,
    Mask,
    row_blocks,
    seeded_subset,
)
from .._numerics.euclidean import EuclideanMeasure
from .._smoothers.embedding import fit_metric, problem_under
from .._smoothers.ridge import Ridge, Whitening
from .._typing import MetricLike
from ..kernels import matern
from ..metrics._multi_view import MultiViewDistance, RoughMultiViewDistance
from ..selection._splits import rule_among

# The local error is the median of this many neighbours' errors, which gives it
# to within about a third. The neighbours are sought among a subset of the
# rows, to save time.
_NEIGHBORS = 15
_NEIGHBOR_CANDIDATES = 2000
# The judge need not be as accurate as the model. So it has few landmarks (the
# rows on which its kernels are centred), a coarse grid of ridge penalties, and
# a fixed kernel width, in units of the root mean square distance.
_LANDMARKS = 250
_ALPHAS = np.logspace(-10, 0, 11)
_WIDTH = 2
# Up to this many rows, the judge's metric is learnt roughly, to save time.
# With more, learning it is a small part of a fit, and a rough one would
# mistake more rows for wrong.
_ROUGH_ROWS = 2500


def quick_metric(metric: MetricLike, n_rows: int) -> MetricLike:
    """Return the metric, or one like it that is learnt in less time."""
    is_rough = type(metric) is MultiViewDistance and n_rows <= _ROUGH_ROWS
    return RoughMultiViewDistance() if is_rough else metric


class Judge:
    """Held-out kernel ridge fits to any subset of the training rows.

    The metric is learnt once, from the `y` given here. It yields fixed
    Nystroem features of a Matern kernel, so each fit is a cheap ridge
    regression.
    """

    def __init__(
        self, training: TrainingSet, metric: MetricLike, y: Floats
    ) -> None:
        # Only the scans of one sample share a measurement of y.
        self._rule = replace(
            training.rule, groups=training.rule.samples, gap=0
        )
        training = replace(training, response=Response(y), rule=self._rule)
        fitted, embedding = fit_metric(metric, training)
        problem = problem_under(fitted, training, embedding=embedding)
        landmarks = seeded_subset(len(y), _LANDMARKS)
        distances = problem.to_landmarks(landmarks)
        largest = distances.max() or 1
        distances /= largest
        width = _WIDTH * np.sqrt(np.square(distances).mean()) or 1
        kernel = matern(distances / width)
        whiten = Whitening.of(kernel[landmarks])
        self._features = whiten(kernel - kernel.mean(axis=0))

    def predict(self, y: Floats, is_kept: Mask) -> Floats:
        """Predict all rows of `y` (n, q) from the rows that `is_kept` marks.

        A kept row is predicted without the scans of its own sample. The
        penalty is the one with the least held-out error.
        """
        rows = np.flatnonzero(is_kept)
        rule = rule_among(self._rule, rows)
        features = self._features[rows]
        ridge = Ridge.on_features(features.__getitem__, y[rows], rule.weights)
        residuals = ridge.residuals(rule, np.arange(len(rows)), _ALPHAS)
        best = int(rule.mean(np.square(residuals).sum(axis=2)).argmin())
        slopes = ridge.slopes(_ALPHAS[best])
        predicted: Floats = (
            rule.mean(y[rows]) + (self._features - ridge.center) @ slopes
        )
        predicted[rows] = y[rows] - residuals[:, best]
        return predicted

    def local_errors(self, errors: Floats, is_kept: Mask) -> Floats:
        """Return, for each row that is not kept, its neighbours' median error.

        `errors` and `is_kept` have the shape (n,). The neighbours are the
        nearest kept rows of other samples, with one scan for each sample.
        """
        samples = self._rule.samples
        suspects = np.flatnonzero(~is_kept)
        kept = np.flatnonzero(is_kept)
        scans = kept[np.unique(samples[kept], return_index=True)[1]]
        scans = scans[seeded_subset(len(scans), _NEIGHBOR_CANDIDATES)]
        count = min(_NEIGHBORS, len(scans))
        measure = EuclideanMeasure(self._features[scans])
        medians = np.empty(len(suspects))
        for block in row_blocks(len(suspects), len(scans)):
            rows = suspects[block]
            distances = measure(self._features[rows], slice(None))
            distances[samples[rows, np.newaxis] == samples[scans]] = np.inf
            nearest = distances.argpartition(count - 1)[:, :count]
            medians[block] = np.median(errors[scans[nearest]], axis=1)
        return medians
