"""Conformal prediction intervals from held-out residuals."""

import math
from functools import partial

import numpy as np
from skfda.misc.kernels import epanechnikov

from .._engine.distances import DistanceRows
from .._engine.kernel_weights import window_means
from .._engine.neighbors import geometric_counts, neighbor_radii
from .._engine.workers import Workers
from .._numerics.euclidean import squared_norms
from .._numerics.ties import first_minimum
from .._typing import Data, Floats, Indices
from .._validation import warn
from ..metrics._space import MetricSpace

# With fewer neighbours the local noise level is itself mostly noise.
_FEWEST_NEIGHBORS = 20
_N_COUNTS = 8
# The share of the mean residual that every noise level keeps.
_FLOOR = 0.05


class Calibration:
    """Residuals, each in units of the noise level around its curve.

    The noise level is a nearest-neighbour mean of the absolute residuals,
    in whichever space and with whichever count predicts them best.
    """

    def __init__(
        self, spaces: list[MetricSpace], residuals: Floats, workers: Workers
    ) -> None:
        sizes = np.abs(residuals)
        self._rule = rule = spaces[0].training.rule
        self._unit = rule.mean(sizes)
        self._sizes = sizes / np.where(self._unit > 0, self._unit, 1)
        counts = geometric_counts(
            round(_FEWEST_NEIGHBORS * rule.scans_per_sample),
            rule.most_neighbors,
            _N_COUNTS,
        )
        errors = np.array(
            [
                rule.mean(
                    space.among_training(workers).stack(
                        partial(self._errors, counts),
                        "Noise levels",
                        width=len(counts) * sizes.shape[1],
                    )
                )
                for space in spaces
            ]
        )
        best = int(first_minimum(errors.ravel(), 1.0))
        self._space = spaces[best // len(counts)]
        self._count = counts[[best % len(counts)]]
        levels = self._noise_levels(self._space.among_training(workers))
        self._scores = self._sizes / levels

    def half_widths(
        self, data: Data, level: float, workers: Workers
    ) -> Floats:
        """Return the half width for each curve and target."""
        n = self._rule.n_independent
        share = level * (n + 1) / n - 1e-9
        if share > 1:
            warn(
                f"confidence_level={level:g} needs at least "
                f"{math.ceil(level / (1 - level) - 1e-9)} training curves "
                f"or groups; with {n:.3g} the intervals are infinite. Lower "
                "the level or add curves.",
            )
            return np.full((len(data), len(self._unit)), np.inf)
        levels = self._noise_levels(self._space.to_training(data, workers))
        ratios = np.quantile(
            self._scores,
            max(share, 0),
            axis=0,
            weights=self._rule.group_shares,
            method="inverted_cdf",
        )
        return np.asarray(levels * ratios * self._unit)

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

    def _errors(self, counts: Indices, block: Floats, rows: slice) -> Floats:
        means = self._local_means(counts, block, rows)
        return squared_norms(means - self._sizes[rows, np.newaxis])
