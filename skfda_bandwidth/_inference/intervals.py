"""Conformal prediction intervals from held-out residuals."""

from functools import partial

import numpy as np
from skfda.misc.kernels import epanechnikov

from .._engine.distances import DistanceRows
from .._engine.kernel_weights import window_means
from .._engine.neighbors import geometric_counts, neighbor_radii
from .._engine.workers import Workers
from .._numerics.euclidean import EuclideanMeasure, squared_norms
from .._numerics.sampling import sample_rows
from .._numerics.ties import TIE, first_minimum
from .._typing import Data, Floats, Indices
from ..metrics._space import MetricSpace
from .conformal import conformal_quantile
from .domain import Novelty

# With fewer neighbours the local noise level is itself mostly noise.
_FEWEST_NEIGHBORS = 20
_N_COUNTS = 8
# Enough rows to choose where the noise level is measured.
_CHOOSING_ROWS = 500
# The share of the mean residual that every noise level keeps.
_FLOOR = 0.05
# The two sides of an interval start equal, with the weight of this many rows.
_SYMMETRIC_ROWS = 20
# Responses that are never negative and this skewed end at 0.
_SKEWNESS = 1


class PredictionIntervals:
    """Residuals, each in units of the noise level on its side of its curve.

    The noise level is a nearest-neighbour mean of the absolute residuals,
    in whichever space and with whichever count predicts them best. One space
    is that of the predictions, as noise often grows with the response.
    """

    def __init__(
        self, spaces: list[MetricSpace], held_out: Floats, workers: Workers
    ) -> None:
        training = spaces[0].training
        self._rule, y = training.rule, training.response.values
        rule, residuals = self._rule, y - held_out
        unit = rule.mean(np.abs(residuals))
        self._unit, self._held_out = np.where(unit > 0, unit, 1), held_out
        self._sizes = np.abs(residuals) / self._unit
        self._choose([None, *spaces], workers)

        ratios = (
            residuals
            / self._unit
            / self._noise_levels(self._among(self._space, workers))
        )
        share = _SYMMETRIC_ROWS / rule.n_independent
        both = share * rule.mean(ratios**2)
        self._sides = np.sqrt(
            [
                (rule.mean(side * ratios**2) + both)
                / (rule.mean(side.astype(np.float64)) + share)
                for side in (ratios < 0, ratios > 0)
            ]
        ).clip(TIE)
        self._scores = np.abs(ratios) / np.where(ratios < 0, *self._sides)
        standard = (y - y.mean(axis=0)) / np.where(
            np.ptp(y, axis=0), y.std(axis=0), 1
        )
        self._ends_at_0 = (y.min(axis=0) >= 0) & (
            (standard**3).mean(axis=0) > _SKEWNESS
        )

    def around(
        self,
        centers: Floats,
        data: Data,
        novelty: Novelty,
        level: float,
        workers: Workers,
    ) -> Floats:
        """Return the two ends, by curve and target."""
        ratios = conformal_quantile(self._scores, self._rule, level)
        if self._space is None:
            distances = self._to_predictions(centers, None, workers)
        else:
            distances = self._space.to_training(data, workers)
        radii = self._noise_levels(distances) * ratios * self._unit
        radii *= novelty.stretch[:, np.newaxis]
        is_bounded = self._ends_at_0 & np.isfinite(radii)
        is_bounded &= novelty.strangeness[:, np.newaxis] < 1
        low = centers - radii * self._sides[0] - novelty.drift
        high = centers + radii * self._sides[1] + novelty.drift
        shift = is_bounded * (-centers).clip(0)
        return np.stack(
            [np.where(is_bounded, low.clip(0), low), high + shift], axis=-1
        )

    def _choose(
        self, spaces: list[MetricSpace | None], workers: Workers
    ) -> None:
        rule = self._rule
        fewest = round(_FEWEST_NEIGHBORS * rule.scans_per_sample)
        counts = geometric_counts(fewest, rule.most_neighbors, _N_COUNTS)
        own = sample_rows(len(rule), _CHOOSING_ROWS)

        def errors(block: Floats, rows: slice) -> Floats:
            means = self._local_means(counts, block, rows)
            return squared_norms(means - self._sizes[own[rows], np.newaxis])

        width = len(counts) * self._sizes.shape[1]
        table = [
            rule.mean(
                self._among(space, workers)
                .subset(own)
                .stack(errors, "Noise levels", width=width),
                own,
            )
            for space in spaces
        ]
        space, count = divmod(
            int(first_minimum(np.ravel(table), 1)), len(counts)
        )
        self._space, self._count = spaces[space], counts[[count]]

    def _among(
        self, space: MetricSpace | None, workers: Workers
    ) -> DistanceRows:
        if space is not None:
            return space.among_training(workers)
        own = np.arange(len(self._rule))
        return self._to_predictions(self._held_out, own, workers)

    def _to_predictions(
        self, centers: Floats, own: Indices | None, workers: Workers
    ) -> DistanceRows:
        measure = EuclideanMeasure(self._held_out / self._unit)
        return DistanceRows(
            centers / self._unit, measure, self._rule, own, workers
        )

    def _noise_levels(self, distances: DistanceRows) -> Floats:
        work = partial(self._local_means, self._count)
        return np.asarray(distances.stack(work, "Noise levels")[:, 0] + _FLOOR)

    def _local_means(
        self, counts: Indices, block: Floats, rows: slice
    ) -> Floats:
        radii = neighbor_radii(block, counts)
        return window_means(
            block, self._sizes, radii, epanechnikov, self._rule.weights
        ).means
