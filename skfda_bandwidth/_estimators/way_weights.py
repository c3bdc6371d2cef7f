"""The ways to adapt one target, and their weights from held-out standards."""

from typing import NamedTuple

import numpy as np
from scipy import stats

from .._intervals.probabilities import nearest_probabilities
from .._numerics.arrays import TIE, Floats, Indices, Mask, squared_norms
from .._numerics.workers import SERIAL
from .adapted_fit import AdaptedFit, Line, Way
from .target_fit import TargetFit

# A way's weight falls as its squared error to this power, times the root of
# the number of standards. So few are averaged, and many choose.
_CONFIDENCE = 0.6
# Ways below this share of the heaviest add nothing but time.
_LEAST_WEIGHT = 0.05
# A way to which the standards are strange curves extrapolates. Its weight is
# divided by their strangeness, up to this, so that its errors still decide.
_STRANGEST = 3
# A standard over this many times as strange as most vouches for no new curve.
_WILD = 3
# The level at which the intervals are matched to the standards' errors.
_LEVEL = 0.9
_TINY = float(np.finfo(np.float64).tiny)


class Trial(NamedTuple):
    """A way, and its held-out predictions of all k standards, as (k, q)."""

    way: Way
    predicted: Floats


class Jury(NamedTuple):
    """The k standards, which judge the ways to predict one target.

    Attributes:
        rows: Their positions among the rows of X.
        observed: Their encoded responses, of shape (k, q).
        samples: The sample of each; its scans are held out together.
        counts: Whether each has a response, and was not set aside.
    """

    rows: Indices
    observed: Floats
    samples: Indices
    counts: Mask

    @property
    def size(self) -> int:
        """The number of samples that count."""
        return len(np.unique(self.samples[self.counts]))

    @property
    def optimism(self) -> float:
        """Each standard helps to fit the map, and hides 1 / k of its error."""
        return self.size / (self.size - 1) if self.size > 1 else 1

    def strangeness_unit(self, strangeness: Floats) -> float:
        """Return the unit in which the standards are of usual strangeness."""
        if not self.counts.any():
            return 1
        # About one new curve in k + 1 is stranger than the strangest of k.
        found = np.sort(strangeness[self.counts])
        usual = min(found[-1], _WILD * np.median(found))
        return float(max(self.optimism * usual, 1))

    def refit_trial(self, name: str, fit: TargetFit) -> Trial:
        """Hold the standards out of a fit that has them among its rows."""
        places = fit.training.representatives[self.rows]
        distinct, order = np.unique(places[self.counts], return_inverse=True)
        predicted = np.full(self.observed.shape, np.nan)
        strangeness = np.zeros(len(places))
        if len(distinct):
            observed = self.observed[self.counts]
            errors = fit.held_out_at(distinct, SERIAL)[order] - observed
            found = observed + self.optimism * errors
            if fit.training.response.classes is not None:
                found = nearest_probabilities(found)
            predicted[self.counts] = found
            own = fit.own_strangeness(distinct)[order]
            strangeness[self.counts] = own / fit.scatter.usual
        way = Way(name, fit, self.strangeness_unit(strangeness))
        return Trial(way, predicted)

    def line_trial(self, way: Way, uncorrected: Floats) -> Trial:
        """Correct the old model's predictions, a column, by slope and bias."""

        def line(among: Mask) -> Line:
            return Line(
                self.rows[among],
                uncorrected[among, 0],
                self.observed[among, 0],
            )

        predicted = np.full(self.observed.shape, np.nan)
        for own, others in self._folds():
            predicted[own] = line(others)(uncorrected[own])
        return Trial(way._replace(line=line(self.counts)), predicted)

    def squared_errors(self, trial: Trial) -> Floats:
        """Return the squared norm of each residual; 0 if it does not count."""
        residuals = np.where(
            self.counts[:, np.newaxis], trial.predicted - self.observed, 0
        )
        response = trial.way.fit.training.response
        if response.n_targets > 1:  # Each fit has its own units of these.
            spreads = self.observed[self.counts].std(axis=0)
            return squared_norms(residuals / np.where(spreads, spreads, 1))
        return squared_norms(response.coordinates(residuals))

    def shares(self, trials: list[Trial], among: Mask | None = None) -> Floats:
        """Return the weights of the ways, by the errors on some standards."""
        among = self.counts if among is None else among
        errors = np.array([self.squared_errors(t) @ among for t in trials])
        errors += TIE * errors.max() + _TINY
        if trials[0].way.fit.training.response.classes is not None:
            errors += 1  # One more miss, so that a lucky 0 cannot take all.
        units = [trial.way.strangeness_unit for trial in trials]
        priors = 1 / np.minimum(units, _STRANGEST)
        power = _CONFIDENCE * self.size**0.5
        shares = priors * (errors.min() / errors) ** power
        shares[shares < _LEAST_WEIGHT * shares.max()] = 0
        return np.asarray(shares / shares.sum())

    def blend(self, trials: list[Trial]) -> Trial:
        """Return held-out predictions of the blend, with the first way.

        Each standard is predicted with the weights that the others give.
        """
        predicted = np.full(self.observed.shape, np.nan)
        for own, others in self._folds():
            found = [trial.predicted[own] for trial in trials]
            predicted[own] = np.tensordot(
                self.shares(trials, others), found, 1
            )
        return Trial(trials[0].way, predicted)

    def _folds(self) -> list[tuple[Mask, Mask]]:
        """Mark the rows of each sample that counts, and those of the rest."""
        return [
            (
                self.counts & (self.samples == sample),
                self.counts & (self.samples != sample),
            )
            for sample in np.unique(self.samples[self.counts])
        ]


def blended_fit(
    trials: list[Trial], jury: Jury, gross_errors: Indices, is_measured: bool
) -> AdaptedFit:
    """Weigh the ways, of which the first has the old rows and the standards.

    If the standards' responses were not measured, they show only the error
    of the transfer, which adds to the model's own.
    """
    shares = jury.shares(trials)
    ways = [
        trial.way._replace(share=float(share))
        for trial, share in zip(trials, shares, strict=True)
        if share > 0 or trial is trials[0]
    ]
    predicted = jury.blend(trials).predicted
    residuals = (predicted - jury.observed)[jury.counts]
    factor = error_factor(ways[0].fit, residuals, jury.size)
    factor = max(factor, 1) if is_measured else np.hypot(factor, 1)
    return AdaptedFit.of(
        ways, jury.rows, predicted, gross_errors, factor, is_measured
    )


def error_factor(fit: TargetFit, residuals: Floats, n_samples: int) -> float:
    """Return the size of some residuals over that of a fit's held-out ones.

    For numbers and curves, Student's range allows for how few they are.
    """
    if len(residuals) == 0:
        return 1
    response = fit.training.response
    own = fit.held_out - response.values[fit.training.scored]
    usual = squared_norms(response.coordinates(own))
    needed = squared_norms(response.coordinates(residuals)).mean() ** 0.5
    if response.classes is None:
        needed *= stats.t.ppf((1 + _LEVEL) / 2, max(n_samples - 1, 1))
        given = np.quantile(usual, _LEVEL) ** 0.5
    else:
        given = usual.mean() ** 0.5
    return float(needed / max(given, TIE * needed, _TINY))
