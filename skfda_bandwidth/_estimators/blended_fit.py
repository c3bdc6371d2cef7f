"""A blend of two fits, for when it is unclear which rows are dependent.

A *held-out rule* says which training rows are hidden when a row is predicted.
The *strict* rule hides all that may depend on the row, and the *lenient* rule
only those that surely do. A model is tuned under each, and a new curve gets
more of the lenient fit the nearer it is to a training curve. Nearness is
measured in a *sketch*, a cheap vector summary of each curve. See "Dependent
rows" in docs/methods.md.
"""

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

# Fewer groups give too few held-out errors to choose a fit by those alone.
_FEW_GROUPS = 9
# Above this share, a curve takes its intervals and its strangeness from the
# lenient fit.
_DECISIVE_SHARE = 2 / 3


@dataclass(frozen=True, eq=False)
class LenientShare:
    """The lenient fit's weight, by a curve's distance to the training rows.

    A held-out training row lies nearer to the rest under the lenient rule than
    under the strict one. Isotonic regression gives the probability that a row
    at some distance was held out by the lenient rule. With that as the weight,
    each new curve gets the fit that was validated at its distance.

    Attributes:
        training: The rows, with both rules.
        sketch: The number of the sketch in which the two rules differ most.
        distances: Distances to the nearest training row, ascending.
        shares: The weight at each distance; a single value holds for all.
        sketcher: Makes the sketches. It is None for precomputed distances, and
            is not needed for a single share.
    """

    training: TrainingSet
    sketch: int
    distances: Floats
    shares: Floats
    sketcher: Sketcher | None = None

    @classmethod
    def fit(cls, training: TrainingSet) -> "LenientShare":
        """Compare the nearest distances under the two rules."""
        # Step 1: find each row's distance to its nearest visible row, under
        # each rule. `lenient` and `strict` have the shape (sketches, rows).
        neighbors = Neighbors(training.data)
        rules = (training.lenient_rule, training.rule)
        found = [
            [d[:, 0] for _, d in neighbors.nearest(1, r.groups, r.gap)]
            for r in rules
        ]
        lenient, strict = np.array(found)

        # Step 2: take the sketch in which the two rules differ most.
        ratios = lenient / np.where(strict > 0, strict, 1)
        best = int(ratios.mean(axis=1).argmin())

        # Step 3: regress the rule, 1 for lenient, on the distance.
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
        """Return the lenient fit's weight for each new curve."""
        if len(self.shares) == 1:
            return np.full(len(data), self.shares[0])
        if self.sketcher is None:
            queries = np.asarray(self.training.columns_of(data))
        else:
            queries = self.sketcher(data)[self.sketch]
        return self._shares_at(queries)

    def held_out(self) -> Floats:
        """Return the weight for each training row, were its group new."""
        n = len(self.training)
        if len(self.shares) == 1:
            return np.full(n, self.shares[0])
        return self._shares_at(self._reference[0], np.arange(n))

    def __reduce__(self) -> tuple[object, ...]:
        return LenientShare, tuple(getattr(self, f.name) for f in fields(self))

    @memo
    def _reference(self) -> tuple[Floats, Measure]:
        """The training rows' sketch, and the measure of distances to it.

        It is computed on first use, and is never saved.
        """
        data = self.training.data
        if self.sketcher is None:
            return np.asarray(data), copy_columns
        points = self.sketcher(data)[self.sketch]
        return points, EuclideanMeasure(points)

    def _shares_at(
        self, queries: Floats, own: Indices | None = None
    ) -> Floats:
        """Interpolate the shares at each query's nearest training distance.

        `queries` has a row for each curve: its sketch, or its precomputed
        distances. For training rows, `own` gives their positions, and the rows
        that the strict rule hides from each are skipped.
        """
        rows = DistanceRows(
            queries, self._reference[1], self.training.rule, own
        )
        nearest = rows.stack(lambda block, _: block.min(axis=1), "")
        shares: Floats = np.interp(nearest, self.distances, self.shares)
        return shares

    def is_decisive(self, shares: Floats) -> Mask:
        """Mark the curves to which the lenient fit's residuals apply.

        A constant share, as for a few large groups, marks none: the groups are
        then taken to say how new curves will relate to the training rows.
        """
        return (shares > _DECISIVE_SHARE) & (len(self.shares) > 1)


def lenient_alternative(
    training: TrainingSet,
) -> tuple[TrainingSet, LenientShare] | None:
    """Return the rows under a lenient rule and its share, or None.

    A second fit is worth making in two cases. Either the strict rule hides
    more than the lenient one. Or the groups are a few large batches, and the
    second fit then holds out single samples and has a constant share.
    """
    strict = training.rule
    lenient = training.lenient_rule
    n_groups = int(strict.groups.max()) + 1
    n_samples = int(strict.samples.max()) + 1
    has_fewer_groups = n_groups <= lenient.groups.max()
    if strict.gap > lenient.gap or has_fewer_groups:
        return training.under_rule(lenient), LenientShare.fit(training)
    if n_groups < _FEW_GROUPS < n_samples:
        share = np.array([_FEW_GROUPS / (_FEW_GROUPS + n_groups)])
        by_sample = replace(strict, groups=strict.samples)
        constant = LenientShare(
            training, sketch=0, distances=np.zeros(1), shares=share
        )
        return training.under_rule(by_sample), constant
    return None


@dataclass(frozen=True, eq=False, kw_only=True)
class BlendedFit(TargetFit):
    """The fit under the strict rule, blended with one that holds less out.

    Attributes:
        lenient: The fit under the lenient rule.
        share: Gives the lenient fit's weight in each prediction.
    """

    lenient: TargetFit
    share: LenientShare

    @classmethod
    def of(
        cls, strict: TargetFit, lenient: TargetFit, share: LenientShare
    ) -> "BlendedFit":
        """Build the blend, taking the inherited fields from the strict fit."""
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
        """Return the training rows' weights, as (new curves, rows in use)."""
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
        return BlendedFit.of, (strict, self.lenient, self.share)


def _blend(strict: Floats, lenient: Floats, shares: Floats) -> Floats:
    """Mix two (m, q) arrays by row; `shares`, (m,), weights the lenient."""
    return strict + shares[:, np.newaxis] * (lenient - strict)
