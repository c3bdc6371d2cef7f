"""Score the ways to adapt one target, and weight them by their errors.

The *standards* are the k samples or scans that a new instrument measured. A
*way* is one recipe for predicting that instrument's curves, often after a
*map* that moves curves between the instruments. *Strangeness* is a curve's
scaled distance from a fit's training curves, of which 95% are within 1. In
shapes, q counts the columns of the encoded response. See "Adapting a
model" in docs/methods.md.
"""

from typing import NamedTuple

import numpy as np
from scipy import stats

from .._intervals.probabilities import nearest_probabilities
from .._numerics.arrays import TIE, Floats, Indices, Mask, squared_norms
from .._numerics.workers import SERIAL
from .adapted_fit import AdaptedFit, Line, Way
from .target_fit import TargetFit

# A way's weight is its squared error to the power of minus this number times
# the root of the number of standards. So with few standards the ways are
# nearly averaged, and with many the best one dominates.
_WEIGHT_POWER = 0.6
# Ways below this share of the heaviest weight are dropped, to save time.
_LEAST_WEIGHT = 0.05
# A way extrapolates if the standards are far from its training curves. Its
# weight is divided by their strangeness, but by no more than this, so that its
# errors still decide.
_MOST_STRANGENESS_PENALTY = 3
# The unit of strangeness is at most this many times the standards' median, so
# that one outlying standard cannot make outlying new curves seem usual.
_MOST_OVER_MEDIAN = 3
# The level at which the intervals are matched to the standards' errors.
_LEVEL = 0.9
_TINY = float(np.finfo(np.float64).tiny)


class Trial(NamedTuple):
    """A way, and its held-out predictions of all k standards, as (k, q)."""

    way: Way
    predicted: Floats


class ValidationSet(NamedTuple):
    """The k standards, as the validation set for the ways of one target.

    Attributes:
        rows: Their positions among the rows of X.
        observed: Their encoded responses, of shape (k, q).
        samples: The sample of each; its scans are held out together.
        is_used: Whether each has a response, and was not set aside.
    """

    rows: Indices
    observed: Floats
    samples: Indices
    is_used: Mask

    @property
    def size(self) -> int:
        """The number of distinct samples in use."""
        return len(np.unique(self.samples[self.is_used]))

    @property
    def optimism_correction(self) -> float:
        """The factor s / (s - 1) on held-out errors, for s samples.

        A standard is held out of a refit, but it still helped to fit the map.
        That makes its error too small by a share of 1 / s.
        """
        return self.size / (self.size - 1) if self.size > 1 else 1

    def strangeness_unit(self, strangeness: Floats) -> float:
        """Return the divisor that makes the standards' strangeness usual.

        It is about the largest of the k given values, and at least 1.
        """
        if not self.is_used.any():
            return 1
        # About one new curve in k + 1 is stranger than the strangest of k.
        found = np.sort(strangeness[self.is_used])
        usual = min(found[-1], _MOST_OVER_MEDIAN * np.median(found))
        return float(max(self.optimism_correction * usual, 1))

    def refit_trial(self, name: str, fit: TargetFit) -> Trial:
        """Score a fit that has the standards among its rows, each held out."""
        places = fit.training.representatives[self.rows]
        distinct, order = np.unique(places[self.is_used], return_inverse=True)
        predicted = np.full(self.observed.shape, np.nan)
        strangeness = np.zeros(len(places))
        if len(distinct):
            observed = self.observed[self.is_used]
            errors = fit.held_out_at(distinct, SERIAL)[order] - observed
            found = observed + self.optimism_correction * errors
            if fit.training.response.classes is not None:
                found = nearest_probabilities(found)
            predicted[self.is_used] = found
            own = fit.own_strangeness(distinct)[order]
            strangeness[self.is_used] = own / fit.scatter.usual
        way = Way(name, fit, self.strangeness_unit(strangeness))
        return Trial(way, predicted)

    def line_trial(self, way: Way, uncorrected: Floats) -> Trial:
        """Give a way a slope and bias correction, and cross-validate it.

        `uncorrected` has the old model's predictions of the standards, of
        shape (k, 1). Each sample is corrected by the line through the others.
        """

        def line(among: Mask) -> Line:
            return Line(
                self.rows[among],
                uncorrected[among, 0],
                self.observed[among, 0],
            )

        predicted = np.full(self.observed.shape, np.nan)
        for own, others in self._folds():
            predicted[own] = line(others)(uncorrected[own])
        return Trial(way._replace(line=line(self.is_used)), predicted)

    def squared_errors(self, trial: Trial) -> Floats:
        """Return each standard's squared residual norm; 0 if not in use."""
        residuals = np.where(
            self.is_used[:, np.newaxis], trial.predicted - self.observed, 0
        )
        response = trial.way.fit.training.response
        if response.n_targets > 1:
            # Each fit scales the targets differently, so use a common scale.
            spreads = self.observed[self.is_used].std(axis=0)
            return squared_norms(residuals / np.where(spreads, spreads, 1))
        return squared_norms(response.coordinates(residuals))

    def shares(self, trials: list[Trial], among: Mask | None = None) -> Floats:
        """Return a weight for each trial; the weights sum to 1.

        They fall as a power of the squared error on the standards that `among`
        marks, by default all those in use.
        """
        among = self.is_used if among is None else among
        errors = np.array([self.squared_errors(t) @ among for t in trials])
        # Keep the errors positive, and let those at rounding level tie.
        errors += TIE * errors.max() + _TINY
        if trials[0].way.fit.training.response.classes is not None:
            # Add about one misclassification, so that a way with no error by
            # chance cannot take all the weight.
            errors += 1
        units = [trial.way.strangeness_unit for trial in trials]
        priors = 1 / np.minimum(units, _MOST_STRANGENESS_PENALTY)
        power = _WEIGHT_POWER * self.size**0.5
        shares = priors * (errors.min() / errors) ** power
        shares[shares < _LEAST_WEIGHT * shares.max()] = 0
        normalized: Floats = shares / shares.sum()
        return normalized

    def blend(self, trials: list[Trial]) -> Trial:
        """Return the blend's held-out predictions, with the first way.

        Each sample is predicted with the weights that the other samples give,
        so the errors include the cost of choosing the weights.
        """
        predicted = np.full(self.observed.shape, np.nan)
        for own, others in self._folds():
            found = [trial.predicted[own] for trial in trials]
            predicted[own] = np.tensordot(
                self.shares(trials, others), found, 1
            )
        return Trial(trials[0].way, predicted)

    def _folds(self) -> list[tuple[Mask, Mask]]:
        """Return leave-one-sample-out folds, as (test, training) masks."""
        return [
            (
                self.is_used & (self.samples == sample),
                self.is_used & (self.samples != sample),
            )
            for sample in np.unique(self.samples[self.is_used])
        ]


def blended_fit(
    trials: list[Trial],
    validation: ValidationSet,
    gross_errors: Indices,
    is_measured: bool,
) -> AdaptedFit:
    """Return the weighted mean of the ways, with its intervals widened.

    The first trial must be a fit to the old rows and the standards. If the
    standards' responses were not measured but predicted by the old model,
    their residuals show only the error of the transfer, which is then added in
    quadrature to the model's own.
    """
    shares = validation.shares(trials)
    ways = [
        trial.way._replace(share=float(share))
        for trial, share in zip(trials, shares, strict=True)
        # The first way stays in any case, as it supplies the intervals.
        if share > 0 or trial is trials[0]
    ]
    predicted = validation.blend(trials).predicted
    residuals = (predicted - validation.observed)[validation.is_used]
    factor = error_factor(ways[0].fit, residuals, validation.size)
    factor = max(factor, 1) if is_measured else np.hypot(factor, 1)
    return AdaptedFit.of(
        ways, validation.rows, predicted, gross_errors, factor, is_measured
    )


def error_factor(fit: TargetFit, residuals: Floats, n_samples: int) -> float:
    """Return the factor by which a fit's intervals must grow for new errors.

    For numbers and curves it is the half-width of Student's 90% range of the
    new residuals, over the 90% quantile of the fit's own held-out ones. For
    classes it is the ratio of their root mean squares.

    Args:
        fit: The fit whose held-out residuals are the reference.
        residuals: The new residuals, of shape (rows, q).
        n_samples: The number of samples that those rows come from.
    """
    if len(residuals) == 0:
        return 1
    response = fit.training.response
    own_residuals = fit.held_out - response.values[fit.training.scored]
    own_squares = squared_norms(response.coordinates(own_residuals))
    needed = squared_norms(response.coordinates(residuals)).mean() ** 0.5
    if response.classes is None:
        needed *= stats.t.ppf((1 + _LEVEL) / 2, max(n_samples - 1, 1))
        given = np.quantile(own_squares, _LEVEL) ** 0.5
    else:
        given = own_squares.mean() ** 0.5
    return float(needed / max(given, TIE * needed, _TINY))
