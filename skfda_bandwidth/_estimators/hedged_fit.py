"""A blend of two fits, where it is in doubt which rows are dependent."""

from dataclasses import dataclass, fields, replace

import numpy as np
from sklearn.isotonic import IsotonicRegression

from .._dependence.neighbors import Neighbors, Sketcher
from .._dependence.training import TrainingSet
from .._fitted_state import memo
from .._numerics.arrays import Floats, Indices, Mask, Measure
from .._numerics.euclidean import EuclideanMeasure
from .._numerics.workers import Workers
from .._outliers.domain import Novelty
from .._typing import Data, Precomputed
from ..selection._distances import DistanceRows, copy_columns
from .target_fit import Assessment, TargetFit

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
        sketcher: Makes the sketches; None for distances, or a single chance.
    """

    training: TrainingSet
    sketch: int
    distances: Floats
    shares: Floats
    sketcher: Sketcher | None = None

    @classmethod
    def fit(cls, training: TrainingSet) -> "LenientShare":
        """Compare the nearest distances under the two rules."""
        neighbors = Neighbors(training.data)
        rules = (training.lenient_rule, training.rule)
        found = [
            [d[:, 0] for _, d in neighbors.nearest(1, r.groups, r.gap)]
            for r in rules
        ]
        lenient, strict = np.array(found)
        ratios = lenient / np.where(strict > 0, strict, 1)
        best = int(ratios.mean(axis=1).argmin())
        x = np.append(lenient[best], strict[best])
        unit = strict[best].max() or 1
        is_lenient = np.arange(len(x)) < len(x) / 2
        curve = IsotonicRegression(increasing=False).fit(x / unit, is_lenient)
        data = training.data
        sketcher = (
            None if isinstance(data, Precomputed) else Sketcher.fit(data)[0]
        )
        distances = unit * curve.X_thresholds_
        return cls(training, best, distances, curve.y_thresholds_, sketcher)

    def __call__(self, data: Data) -> Floats:
        """Return the chance for each new curve."""
        if len(self.shares) == 1:
            return np.full(len(data), self.shares[0])
        if self.sketcher is None:
            queries = np.asarray(self.training.columns_of(data))
        else:
            queries = self.sketcher(data)[self.sketch]
        return self._chances(queries)

    def held_out(self) -> Floats:
        """Return the chance for each training row, were its group new."""
        n = len(self.training)
        if len(self.shares) == 1:
            return np.full(n, self.shares[0])
        return self._chances(self._known[0], np.arange(n))

    def __reduce__(self) -> tuple[object, ...]:
        return LenientShare, tuple(getattr(self, f.name) for f in fields(self))

    @memo
    def _known(self) -> tuple[Floats, Measure]:
        """The training rows' sketch and the distance to it; never stored."""
        data = self.training.data
        if self.sketcher is None:
            return np.asarray(data), copy_columns
        points = self.sketcher(data)[self.sketch]
        return points, EuclideanMeasure(points)

    def _chances(self, queries: Floats, own: Indices | None = None) -> Floats:
        """Look up the nearest distances; the `own` rows are held out."""
        rows = DistanceRows(queries, self._known[1], self.training.rule, own)
        nearest = rows.stack(lambda block, _: block.min(axis=1), "")
        return np.asarray(np.interp(nearest, self.distances, self.shares))

    def is_decisive(self, shares: Floats) -> Mask:
        """Mark the curves whose errors are clearly those of the lenient rule.

        Given groups are the user's word on how new curves will relate to them.
        """
        return (shares > 2 / 3) & (len(self.shares) > 1)


def other_reading(
    training: TrainingSet,
) -> tuple[TrainingSet, LenientShare] | None:
    """Return the rows under a lenient rule and its share, if one is in doubt.

    That is so where the two rules differ, and where the groups are a few
    large batches: the lenient rule then holds out single samples.
    """
    strict = training.rule
    lenient = training.lenient_rule
    n_groups, n_samples = (
        int(c.max()) + 1 for c in (strict.groups, strict.samples)
    )
    if strict.gap > lenient.gap or n_groups <= lenient.groups.max():
        return training.under_rule(lenient), LenientShare.fit(training)
    if n_groups < _FEW_GROUPS < n_samples:
        share = np.array([_FEW_GROUPS / (_FEW_GROUPS + n_groups)])
        by_sample = replace(strict, groups=strict.samples)
        return training.under_rule(by_sample), LenientShare(
            training, 0, np.zeros(1), share
        )
    return None


@dataclass(frozen=True, eq=False, kw_only=True)
class HedgedFit(TargetFit):
    """The fit under the strict rule, blended with one that holds less out.

    Attributes:
        lenient: The fit under the lenient rule.
        share: Gives its share in each prediction.
    """

    lenient: TargetFit
    share: LenientShare

    @classmethod
    def of(
        cls, strict: TargetFit, lenient: TargetFit, share: LenientShare
    ) -> "HedgedFit":
        """Wrap the two fits."""
        own = {f.name: getattr(strict, f.name) for f in fields(TargetFit)}
        return cls(**own, lenient=lenient, share=share)

    def assess(self, data: Data, workers: Workers) -> Assessment:
        """Predict new curves, and judge how strange they are."""
        strict = super().assess(data, workers)
        lenient = self.lenient.assess(data, workers)
        shares = self.share(data)
        is_near = self.share.is_decisive(shares)
        readings = [
            (self, np.flatnonzero(~is_near)),
            (self.lenient, np.flatnonzero(is_near)),
        ]
        return Assessment(
            data,
            _blend(strict.values, lenient.values, shares),
            Novelty(*np.where(is_near, lenient.novelty, strict.novelty)),
            [(fit, rows) for fit, rows in readings if len(rows)],
        )

    def weights(self, data: Data, workers: Workers) -> Floats:
        """Return what each row in use counts in the predictions."""
        return _blend(
            super().weights(data, workers),
            self.lenient.weights(data, workers),
            self.share(data),
        )

    def cross_validated(self, workers: Workers) -> Floats:
        """Predict each row in use as if its group were new."""
        values = super().cross_validated(workers)
        shares = self.share.held_out()
        if len(rows := np.flatnonzero(shares)):
            model = self.lenient.model.under_rule(self.training.rule)
            lenient = model.held_out(rows, workers)
            values[rows] = _blend(values[rows], lenient, shares[rows])
        return values

    def has_no_skill(self) -> bool:
        """Whether neither fit's error is clearly below that of a constant."""
        return self.lenient.has_no_skill() and super().has_no_skill()

    def __reduce__(self) -> tuple[object, ...]:
        strict = TargetFit(*(getattr(self, f.name) for f in fields(TargetFit)))
        return HedgedFit.of, (strict, self.lenient, self.share)


def _blend(strict: Floats, lenient: Floats, shares: Floats) -> Floats:
    return strict + shares[:, np.newaxis] * (lenient - strict)
