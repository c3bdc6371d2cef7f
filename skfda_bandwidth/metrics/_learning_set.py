"""The samples from which a metric learns its weights."""

from typing import NamedTuple

import numpy as np

from .._dependence.training import SCORED_CURVES
from .._numerics.arrays import Floats, Indices, sample_rows
from ..selection._held_out import HeldOutRule
from ..selection._splits import rule_among, sample_means, visible_to_all

# Each step of the learning costs the cube of this.
LEARNING_CURVES = 400
# Dependent rows in time order are thinned, but not below this many.
_FEWEST_THINNED = 60


class LearningSet(NamedTuple):
    """The rows of some samples whose noise is independent, and their rule."""

    rows: Indices
    rule: HeldOutRule

    @classmethod
    def of(
        cls, rule: HeldOutRule, most: int = LEARNING_CURVES
    ) -> "LearningSet":
        """Take `LEARNING_CURVES` samples; of unscored ones, up to `most`."""
        n_samples = int(rule.samples.max()) + 1
        step = max(min(1 + rule.gap // 2, n_samples // _FEWEST_THINNED), 1)
        samples, size = np.arange(0, n_samples, step), LEARNING_CURVES
        # Rows that the weights never saw can be scored without a refit.
        apart = visible_to_all(rule, sample_rows(len(rule), SCORED_CURVES))
        spare = np.intersect1d(samples, rule.samples[apart])
        if len(spare) >= size:
            samples, size = spare, most
        samples = samples[sample_rows(len(samples), size)]
        rows = np.flatnonzero(np.isin(rule.samples, samples))
        return cls(rows, rule_among(rule, rows))

    @property
    def weights(self) -> Floats:
        """How much each sample counts."""
        samples = self.rule.samples
        return np.bincount(samples, self.rule.weights) / np.bincount(samples)

    def means(self, values: Floats) -> Floats:
        """Return the mean over each sample's scans, of values at the rows."""
        return sample_means(self.rule, values)
