"""How large the residuals are around a curve."""

from functools import partial

import numpy as np
from skfda.misc.kernels import epanechnikov

from .._numerics.arrays import (
    Floats,
    Indices,
    first_minimum,
    sample_rows,
    squared_norms,
)
from .._numerics.workers import Workers
from .._typing import Data
from ..selection._distances import DistanceRows
from ..selection._held_out import HeldOutRule
from ..selection._local import geometric_counts
from ..selection._windows import neighbor_radii, window_means
from .calibration import Calibration

# With fewer neighbours the local noise level is itself mostly noise.
_FEWEST_NEIGHBORS = 20
_N_COUNTS = 8
# Enough rows to choose where the noise level is measured.
CHOOSING_ROWS = 500
# The share of the mean size that every noise level keeps.
_FLOOR = 0.05


def noise_counts(rule: HeldOutRule) -> Indices:
    """Return the numbers of neighbours from which noise may be measured."""
    fewest = round(_FEWEST_NEIGHBORS * rule.scans_per_sample)
    return geometric_counts(fewest, rule.most_neighbors, _N_COUNTS)


class NoiseLevels:
    """A nearest-neighbour mean of the sizes of the residuals.

    It uses whichever view and count predict those sizes best.

    Attributes:
        own: The level at each calibrating row, without that row.
    """

    def __init__(
        self, calibration: Calibration, sizes: Floats, workers: Workers
    ) -> None:
        self._calibration, rule = calibration, calibration.training.rule
        unit = rule.mean(sizes)
        self._unit = np.where(unit > 0, unit, 1)
        self._sizes = sizes / self._unit
        counts, own = noise_counts(rule), sample_rows(len(rule), CHOOSING_ROWS)

        def errors(block: Floats, rows: slice) -> Floats:
            means = self._local_means(counts, block, rows)
            return squared_norms(means - self._sizes[own[rows], np.newaxis])

        width = len(counts) * sizes.shape[1]
        table = [
            rule.mean(
                calibration.among(view, own, workers).stack(
                    errors, "Noise levels", width=width
                ),
                own,
            )
            for view in calibration.views
        ]
        self._view, count = divmod(
            int(first_minimum(np.ravel(table), 1)), len(counts)
        )
        self._count = counts[[count]]
        self.own = self._levels(
            calibration.among(self._view, np.arange(len(rule)), workers)
        )

    def at(self, data: Data, predicted: Floats, workers: Workers) -> Floats:
        """Return the level at new curves."""
        return self._levels(
            self._calibration.to(self._view, data, predicted, workers)
        )

    def _levels(self, distances: DistanceRows) -> Floats:
        means = distances.stack(
            partial(self._local_means, self._count), "Noise levels"
        )
        return np.asarray((means[:, 0] + _FLOOR) * self._unit)

    def _local_means(
        self, counts: Indices, block: Floats, rows: slice
    ) -> Floats:
        radii, rule = (
            neighbor_radii(block, counts),
            self._calibration.training.rule,
        )
        return window_means(
            block, self._sizes, radii, epanechnikov, rule.weights
        ).means
