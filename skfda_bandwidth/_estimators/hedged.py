"""A blend of two fits, where it is in doubt which rows are dependent."""

from dataclasses import dataclass, fields

import numpy as np

from .._calibration.novelty import Novelty
from .._numerics.arrays import Floats
from .._numerics.workers import Workers
from .._rows.hedge import LenientShare
from .._typing import Data
from .target import Assessment, TargetFit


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
