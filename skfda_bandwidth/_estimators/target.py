"""The fit of one target, or of several that share it."""

from dataclasses import dataclass, field

import numpy as np

from .._calibration.domain import Domain
from .._calibration.residuals import ResidualModel
from .._data.inputs import take_rows
from .._models.base import Model, Recipe
from .._numerics.arrays import Floats, Indices
from .._numerics.workers import SERIAL, Workers
from .._rows.gross_errors import gross_curves, gross_responses
from .._rows.training import TrainingSet
from .._storage import memo
from .diagnosis import Review


@dataclass(frozen=True, eq=False)
class TargetFit:
    """What a fitted estimator consists of, beside the data that it read.

    The domain and the residual model only summarise these fields. They would
    take longer than a Nadaraya-Watson fit itself, so they are computed when a
    prediction needs them, and are not stored.

    Attributes:
        training: The rows in use.
        model: The fitted smoother.
        held_out: Its held-out predictions of the rows ``training.checked``.
        gross_errors: The rows of X with a wild value.
    """

    training: TrainingSet
    model: Model
    held_out: Floats
    gross_errors: Indices = field(default_factory=lambda: np.arange(0))

    @memo
    def domain(self) -> Domain:
        """Where the training curves lie."""
        return Domain(self.training, SERIAL)

    @memo
    def residuals(self) -> ResidualModel:
        """How responses scatter, judged on the scored rows."""
        return self._residual_model(self.training.scored)

    @memo
    def all_residuals(self) -> ResidualModel:
        """The same, judged on all rows."""
        return self._residual_model(np.arange(len(self.training)))

    def residuals_at(self, level: float) -> ResidualModel:
        """Return `residuals`, unless too few would lie beyond the level."""
        n = len(self.training.scored)
        # A quantile with under ten rows beyond it is unsteady.
        is_enough = n == len(self.training) or n * (1 - level) >= 10
        return self.residuals if is_enough else self.all_residuals

    def held_out_at(self, rows: Indices, workers: Workers) -> Floats:
        """Return the held-out predictions of any training rows."""
        checked = self.training.checked
        values = np.empty((len(rows), self.held_out.shape[1]))
        is_known = np.isin(rows, checked)
        values[is_known] = self.held_out[
            np.searchsorted(checked, rows[is_known])
        ]
        if not is_known.all():
            values[~is_known] = self.model.held_out(rows[~is_known], workers)
        return values

    def review(self, workers: Workers) -> Review:
        """Predict and judge every row of X, be it in use or not."""
        places, every = (
            self.training.representatives,
            np.arange(len(self.training)),
        )
        predicted = self.held_out_at(every, workers)[places]
        typicality = self.domain.own_typicality(workers)[places]
        if len(unused := np.flatnonzero(places < 0)):
            data = take_rows(self.training.given, unused)
            predicted[unused] = self.model.predict(data, workers)
            typicality[unused] = self.domain.of_new(data, workers).typicality
        return Review(predicted, typicality, self.gross_errors)

    def __reduce__(self) -> tuple[object, ...]:
        return TargetFit, (
            self.training,
            self.model,
            self.held_out,
            self.gross_errors,
        )

    def _residual_model(self, rows: Indices) -> ResidualModel:
        held_out = self.held_out_at(rows, SERIAL)
        return ResidualModel(
            self.training.subset(rows), held_out, self.model.metrics
        )


def fit_target(
    whole: TrainingSet, recipe: Recipe, workers: Workers, *, drops: bool
) -> TargetFit:
    """Fit, and if it `drops` them, again without the gross errors found."""
    is_wrong = gross_curves(whole.data, whole.response)
    # An error may hide a smaller one until it is gone.
    for may_find_more in True, True, False:
        kept = np.flatnonzero(~(is_wrong & drops))
        training = whole.subset(kept)
        rows, response = training.checked, training.response
        model, held_out = recipe(training, rows, workers)
        if not may_find_more or response.classes is not None:
            break
        found = gross_responses(
            response.matrix[rows], response.coordinates(held_out)
        )
        is_wrong[kept[rows[found]]] = True
        if not (drops and found.any()):
            break
    wrong = np.flatnonzero(np.append(is_wrong, False)[whole.representatives])
    return TargetFit(training, model, held_out, wrong)
