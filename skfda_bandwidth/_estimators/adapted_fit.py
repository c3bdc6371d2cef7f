"""The fit of a model that was adapted to another instrument.

The *standards* are the few samples that the new instrument measured. A *way*
is one recipe for predicting its curves, such as a refit or a slope and bias
correction, and the fit is a weighted mean of ways. *Strangeness* is a curve's
scaled distance from the training curves. See "Adapting a
model" in docs/methods.md.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from .._data.inputs import take_rows
from .._data.transfer import Transfer
from .._numerics.arrays import Floats, Indices
from .._numerics.workers import Workers
from .._typing import Data
from .target_fit import Assessment, Review, TargetFit


class Line(NamedTuple):
    """The slope and bias correction: least squares on the standards.

    Attributes:
        rows: The positions of the standards among the rows of X.
        predicted: What the old model predicts for them, as a vector.
        observed: Their reference values, as a vector.
    """

    rows: Indices
    predicted: Floats
    observed: Floats

    def weights(self, predicted: Floats) -> Floats:
        """Return the weight of each of k standards in m corrected values.

        The least-squares line is linear in the reference values, with these
        weights. `predicted` has the shape (m, 1), and the result (m, k).
        """
        mean = self.predicted.mean()
        centered = self.predicted - mean
        slope_weights = centered / (centered @ centered or 1)
        weights: Floats = (
            1 / len(centered) + (predicted - mean) * slope_weights
        )
        return weights

    def __call__(self, predicted: Floats) -> Floats:
        """Correct a column of the old model's predictions."""
        return self.weights(predicted) @ self.observed[:, np.newaxis]


class Way(NamedTuple):
    """One way to predict the new instrument's curves.

    Attributes:
        name: What it is called in ``ways_``.
        fit: Predicts the curves.
        strangeness_unit: How strange the standards are to that fit, or 1
            if they are no stranger than its training curves.
        transfer: If any, first moves the curves to the old instrument.
        line: If any, corrects the predictions.
        share: Its weight in the mean of all ways.
    """

    name: str
    fit: TargetFit
    strangeness_unit: float
    transfer: Transfer | None = None
    line: Line | None = None
    share: float = 1

    def assess(self, data: Data, workers: Workers) -> Assessment:
        """Predict new curves, and judge how strange they are to the fit."""
        found = self.fit.assess(self._moved(data), workers)
        if self.line is None:
            return found
        return found._replace(values=self.line(found.values))

    def weights(self, data: Data, workers: Workers) -> tuple[Indices, Floats]:
        """Return r rows of X, and their weights in m predictions, (m, r)."""
        if self.line is None:
            return self.fit.training.rows, self.fit.weights(data, workers)
        predicted = self.fit.assess(self._moved(data), workers).values
        return self.line.rows, self.line.weights(predicted)

    def _moved(self, data: Data) -> Data:
        """Return the curves after the transfer, if this way has one."""
        return data if self.transfer is None else self.transfer(data)


@dataclass(frozen=True, eq=False, kw_only=True)
class AdaptedFit(TargetFit):
    """Predicts by a weighted mean of ways; all else is the first way's fit.

    Attributes:
        ways: The ways. The first was fitted on the old rows and the standards.
        standards: The k rows of X that are standards, with a weight or not.
        predicted: The blend's held-out predictions of the standards, a row for
            each; NaN for those without a weight.
        error_factor: Widens the first way's intervals to match the errors on
            the standards.
        is_measured: Whether the standards' responses are reference values, and
            not the old model's predictions.
    """

    ways: list[Way]
    standards: Indices
    predicted: Floats
    error_factor: float
    is_measured: bool

    @classmethod
    def of(
        cls,
        ways: list[Way],
        standards: Indices,
        predicted: Floats,
        gross_errors: Indices,
        error_factor: float,
        is_measured: bool,
    ) -> "AdaptedFit":
        """Build the blend, taking the inherited fields from the first way."""
        first = ways[0].fit
        return cls(
            first.training,
            first.model,
            first.held_out,
            gross_errors,
            first.error_weights,
            first.spreads,
            first.scales,
            ways=ways,
            standards=standards,
            predicted=predicted,
            error_factor=float(error_factor),
            is_measured=is_measured,
        )

    @property
    def shares(self) -> pd.Series:
        """The weight of each way that has any, heaviest first."""
        shares = {way.name: way.share for way in self.ways if way.share}
        return pd.Series(shares, name="weight").sort_values(ascending=False)

    def assess(self, data: Data, workers: Workers) -> Assessment:
        """Predict new curves, and judge how strange they are."""
        found = [way.assess(data, workers) for way in self.ways]
        shares = np.array([way.share for way in self.ways])
        units = np.array([way.strangeness_unit for way in self.ways])
        values = np.tensordot(shares, [each.values for each in found], 1)

        # Average the ways' strangeness, each in units of its standards'.
        by_way = [each.novelty.strangeness for each in found]
        strangeness = (shares / units) @ by_way
        scatter = self.ways[0].fit.scatter
        novelty = scatter.novelty(strangeness * scatter.usual)
        novelty.spread[:] = self.error_factor * found[0].novelty.spread
        return found[0]._replace(values=values, novelty=novelty)

    def weights(self, data: Data, workers: Workers) -> Floats:
        """Return the training rows' weights, as (new curves, rows in use)."""
        total = np.zeros((len(self.training), len(data)))
        for way in self.ways:
            rows, weights = way.weights(data, workers)
            places = self.training.representatives[rows]
            np.add.at(total, places, way.share * weights.T)
        return total.T

    def review(self, workers: Workers) -> Review:
        """Predict and judge every row of X, be it in use or not."""
        review = self.ways[0].fit.review(workers)
        review.predicted[self.standards] = self.predicted
        unused = self.standards[np.isnan(self.predicted).any(axis=1)]
        if len(unused):
            new = take_rows(self.training.given, unused)
            review.predicted[unused] = self.assess(new, workers).values
        # Standards have larger errors than the old rows, so a large residual
        # does not make one suspect. They were checked during the adaptation.
        review.suspects[self.standards] = False
        review.suspects[self.gross_errors] = True
        return review

    def __reduce__(self) -> tuple[object, ...]:
        return AdaptedFit.of, (
            self.ways,
            self.standards,
            self.predicted,
            self.gross_errors,
            self.error_factor,
            self.is_measured,
        )
