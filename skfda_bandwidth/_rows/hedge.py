"""How far each new curve may rely on a fit that held less out."""

from dataclasses import dataclass, replace

import numpy as np
from sklearn.isotonic import IsotonicRegression

from .._data.sketch import sketches
from .._numerics.arrays import Floats, Mask, Measure
from .._numerics.euclidean import EuclideanMeasure
from .._typing import Data, Precomputed
from ..selection._distances import DistanceRows, copy_columns
from ..selection._held_out import HeldOutRule
from .neighbors import Neighbors
from .training import TrainingSet

# With fewer groups, their errors are too few to choose a fit by alone.
_FEW_GROUPS = 9


@dataclass(frozen=True, eq=False)
class LenientShare:
    """The chance that a new curve has look-alikes among the training rows.

    A held-out training row lies nearer to the rest under the lenient rule
    than under the strict one. A new curve is like one kind or the other by
    its own distance, so each gets the fit that was validated at that distance.

    Attributes:
        training: The rows, with both rules.
        sketch: The sketch in which the two kinds differ most.
        distances: Distances to the nearest training row, ascending.
        shares: The chance at each.
    """

    training: TrainingSet
    sketch: int
    distances: Floats
    shares: Floats

    @classmethod
    def fit(cls, training: TrainingSet) -> "LenientShare":
        """Compare the nearest distances under the two rules."""
        neighbors, rules = (
            Neighbors(training.data),
            (training.lenient_rule, training.rule),
        )
        found = [
            [d[:, 0] for _, d in neighbors.nearest(1, r.groups, r.gap)]
            for r in rules
        ]
        lenient, strict = np.array(found)
        ratios = lenient / np.where(strict > 0, strict, 1)
        best = int(ratios.mean(axis=1).argmin())
        x, unit = (
            np.append(lenient[best], strict[best]),
            strict[best].max() or 1,
        )
        is_lenient = np.arange(len(x)) < len(x) / 2
        curve = IsotonicRegression(increasing=False).fit(x / unit, is_lenient)
        return cls(
            training, best, unit * curve.X_thresholds_, curve.y_thresholds_
        )

    def __call__(self, data: Data) -> Floats:
        """Return the chance for each new curve."""
        if len(self.shares) == 1:
            return np.full(len(data), self.shares[0])
        known = self.training.data
        measure: Measure = copy_columns
        if isinstance(known, Precomputed):
            queries = np.asarray(self.training.columns_of(data))
        else:
            measure = EuclideanMeasure(sketches(known)[self.sketch])
            queries = sketches(data, known)[self.sketch]
        rows = DistanceRows(queries, measure, self.training.rule)
        nearest = rows.stack(lambda block, _: block.min(axis=1), "")
        return np.asarray(np.interp(nearest, self.distances, self.shares))

    def held_out(self) -> Floats:
        """Return the chance for each training row, were its group new."""
        rule = self.training.rule
        if len(self.shares) == 1:
            return np.full(len(rule), self.shares[0])
        _, nearest = Neighbors(self.training.data).nearest(
            1, rule.groups, rule.gap, of_all=True
        )[self.sketch]
        shares = np.interp(nearest[:, 0], self.distances, self.shares)
        return np.asarray(shares)

    def is_decisive(self, shares: Floats) -> Mask:
        """Mark the curves whose errors are clearly those of the lenient rule.

        Given groups are the user's word on how new curves will relate to them.
        """
        return np.asarray((shares > 2 / 3) & (len(self.shares) > 1))


def other_reading(
    training: TrainingSet,
) -> tuple[TrainingSet, LenientShare] | None:
    """Return the rows under a lenient rule and its share, if one is in doubt.

    That is so where the two rules differ, and where the groups are a few
    large batches: the lenient rule then holds out single samples.
    """
    strict, lenient = training.rule, training.lenient_rule
    n_groups, n_samples = (
        int(c.max()) + 1 for c in (strict.groups, strict.samples)
    )
    if strict.gap > lenient.gap or n_groups <= lenient.groups.max():
        return under_rule(training, lenient), LenientShare.fit(training)
    if n_groups < _FEW_GROUPS < n_samples:
        share = np.array([_FEW_GROUPS / (_FEW_GROUPS + n_groups)])
        by_sample = replace(strict, groups=strict.samples)
        return under_rule(training, by_sample), LenientShare(
            training, 0, np.zeros(1), share
        )
    return None


def under_rule(training: TrainingSet, rule: HeldOutRule) -> TrainingSet:
    """Return the same rows under another rule."""
    groups = np.append(rule.groups, -1)[training.representatives]
    return replace(training, rule=rule, lenient_rule=rule, groups=groups)
