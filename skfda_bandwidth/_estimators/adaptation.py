"""Adapt a model to another instrument, by a few standards.

The steps are those of "Adapting a model" in the page of methods.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, cast

import numpy as np
import pandas as pd

from .._data.alignment import align
from .._data.form import CurveForm
from .._data.headers import listed, quoted
from .._data.inputs import take_rows
from .._data.transfer import (
    Transfer,
    by_point,
    movable_curves,
    stacked,
    with_curves,
)
from .._dependence.replicates import joined
from .._dependence.training import Source
from .._fdata.curves import Curves
from .._fitted_state import memo
from .._numerics.arrays import TIE, Floats, Indices, Mask, seeded_subset
from .._numerics.workers import SERIAL
from .._outliers.gross_errors import GrossErrorWarning
from .._typing import Data
from .._validation import warn
from ..selection._splits import renumbered
from .adapted_fit import AdaptedFit, Way
from .standards import (
    FEWEST_STANDARDS,
    Standards,
    response_distances,
    slips,
    warn_of_wrong_scale,
)
from .target_fit import TargetFit
from .way_weights import Jury, Trial, blended_fit, error_factor

# The maps between the instruments by name, and whether each has a gain.
_MAPS = {"shift": False, "gain": True}
# Fewer standards cannot carry a model by themselves.
_FEWEST_ALONE = 6
_MOST_FOLDS = 10
# A transfer is much worse at this many times the error at home; or at half
# that, if it is then no better than a constant.
_MUCH_WORSE = 3

FitTargets = Callable[[Source], list[TargetFit]]


def adapt(
    source: Source,
    fits: list[TargetFit],
    standards: Standards,
    fit_targets: FitTargets,
    *,
    drops: bool,
) -> tuple[Source, list[AdaptedFit]]:
    """Return the rows and the fits of the adapted model.

    Args:
        source: The old rows, with their groups; wrong ones have no weight.
        fits: The old model's fits.
        standards: What the new instrument measured.
        fit_targets: Fits the same kind of model, and keeps all rows.
        drops: Whether to set aside standards whose values seem wrong.
    """
    wrong = np.unique(np.concatenate([fit.gross_errors for fit in fits]))
    errors = _errors_at_home(fits)
    if standards.form is not source.form:
        like = cast(CurveForm, standards.form).like
        source = source._replace(
            data=align(cast(Curves, source.data), like), form=standards.form
        )
        if standards.paired is not None:
            paired = align(cast(Curves, standards.paired), like)
            standards = standards._replace(paired=paired)
        fits = fit_targets(source)

    task = _Task(source, fits, standards, standards.is_sample, fit_targets)
    if len(np.unique(standards.samples[task.in_use])) < FEWEST_STANDARDS:
        return task.by_the_map_alone(wrong)
    if len(rows := np.flatnonzero(task.check_values(errors))):
        fate = "were set aside" if drops else "are kept all the same"
        warn(
            f"The standards {listed(standards.labels[rows])} seem to have a "
            f"wrong value, and {fate}. Check them.",
            GrossErrorWarning,
        )
        places = standards.is_sample.cumsum()[rows] - 1
        wrong = np.append(wrong, len(source.data) + places)
        if drops:
            is_wrong = np.isin(np.arange(len(task.in_use)), rows)
            task = replace(task, in_use=task.in_use & ~is_wrong)
    both, adapted = task.by_all_ways(wrong)
    _warn_of_a_poor_transfer(both, adapted, errors)
    return both, adapted


class _Twins(NamedTuple):
    """The training rows that are the same samples as the k standards.

    The old model has seen them, and so would seem too good on the standards.

    Attributes:
        change: What holding each out adds to its prediction, as (k, q).
        strangeness: That of each among the other rows. Both are 0 for a
            standard that has no such row.
    """

    change: Floats
    strangeness: Floats

    @classmethod
    def of(cls, fit: TargetFit, rows: Indices) -> "_Twins":
        """Hold out these rows of X, of which -1 stands for none."""
        places = np.append(fit.training.representatives, -1)[rows]
        has_twin = places >= 0
        twins = cls(
            np.zeros((len(rows), fit.held_out.shape[1])), np.zeros(len(rows))
        )
        if has_twin.any():
            distinct, order = np.unique(places[has_twin], return_inverse=True)
            seen = take_rows(fit.training.data, distinct)
            change = fit.held_out_at(distinct, SERIAL)
            change -= fit.model.predict(seen, SERIAL.muted)
            twins.change[has_twin] = change[order]
            own = fit.own_strangeness(distinct) / fit.scatter.usual
            twins.strangeness[has_twin] = own[order]
        return twins


@dataclass(frozen=True, eq=False)
class _Task:
    """The old rows and the standards, both in the new instrument's form.

    Attributes:
        home: The old rows.
        fits: The old model's fits to them.
        standards: What the new instrument measured.
        in_use: Marks the standards whose responses count.
        fit_targets: Fits the same kind of model to other rows.
    """

    home: Source
    fits: list[TargetFit]
    standards: Standards
    in_use: Mask
    fit_targets: FitTargets

    def check_values(self, errors: Floats) -> Mask:
        """Warn of reference values on a wrong scale, and mark single slips.

        `errors` has the error of each target at home.
        """
        response = self.home.response
        standards = self.standards
        is_slip = np.zeros(len(standards.data), dtype=np.bool_)
        has_numbers = response.classes is None and response.template is None
        if not (has_numbers and standards.is_measured):
            return is_slip
        views = [self._at_home(way(standards.data)) for way in self._back]
        if standards.paired is not None:
            views.append(self._at_home(standards.paired))
        for j, name in enumerate(_target_names(self.home)):
            y = standards.values[:, j]
            known = response.values[self.home.weights > 0, j]
            columns = [view[:, j] for view in views]
            is_slip |= slips(y, columns, errors[j], float(np.nanstd(known)))
            paired = None if standards.paired is None else columns[-1]
            warn_of_wrong_scale(name, y, known, paired, errors[j])
        return is_slip

    def by_all_ways(self, wrong: Indices) -> tuple[Source, list[AdaptedFit]]:
        """Try each way, and blend them by their errors on the standards."""
        # Step 1: refit, on old rows that are moved in each way or not at all.
        sources = {"refit": self._with_standards(self.home.data)}
        for name, has_gain in self._maps.items():
            forth = Transfer.fit(*self._pairs, has_gain=has_gain)
            sources[name] = self._with_standards(forth(self.home.data))
        refits = {k: self.fit_targets(each) for k, each in sources.items()}
        juries = self._juries(refits["refit"])
        trials = [
            [jury.refit_trial(k, fits[i]) for k, fits in refits.items()]
            for i, jury in enumerate(juries)
        ]

        # The best of these gives the rows that the adapted model shows.
        totals = sum(map(Jury.shares, juries, trials), np.zeros(len(refits)))
        best = int(totals.argmax())
        both = list(sources.values())[best]
        for own in trials:
            own.insert(0, own.pop(best))

        # Step 2: correct the old model's predictions by slope and bias.
        for i, trial in self._line_trials(juries):
            trials[i].append(trial)

        # Step 3: fit the standards alone.
        for i, trial in self._trials_alone(both, juries, trials):
            trials[i].append(trial)

        # Step 4: blend.
        is_measured = self.standards.is_measured
        return both, [
            blended_fit(own, jury, wrong, is_measured)
            for own, jury in zip(trials, juries, strict=True)
        ]

    def by_the_map_alone(
        self, wrong: Indices
    ) -> tuple[Source, list[AdaptedFit]]:
        """Move the old rows by the map that fits held-out pairs best.

        What the map misses of each pair is then added to a training curve, to
        see how far that moves the prediction.
        """
        if not self._maps or self.standards.paired is None:
            raise ValueError(
                f"Fewer than {FEWEST_STANDARDS} standards are samples like "
                "the training ones, and X has no curves on a common grid to "
                "map. Pass more samples."
            )
        misses = {k: self._misses(gain) for k, gain in self._maps.items()}
        name = min(
            misses,
            key=lambda k: np.prod([np.std(m) for m in misses[k].values()]),
        )
        forth = Transfer.fit(*self._pairs, has_gain=self._maps[name])
        moved = forth(self.home.data)
        none = take_rows(moved, np.arange(0))
        data, form = stacked(moved, none, self.home.form)
        source = self.home._replace(data=data, form=form)

        size = len(self.standards.data)
        rows = np.flatnonzero(source.weights)
        some = np.resize(rows[seeded_subset(len(rows), size)], size)
        clean = take_rows(data, some)
        curves = movable_curves(clean)
        spoilt = with_curves(
            clean,
            {k: by_point(curves[k]) + m for k, m in misses[name].items()},
        )
        adapted = []
        for fit in self.fit_targets(source):
            before = fit.assess(clean, SERIAL.muted)
            after = fit.assess(spoilt, SERIAL.muted)
            factor = error_factor(fit, after.values - before.values, size)
            unit = np.hypot(after.novelty.strangeness.max(), 1)
            adapted.append(
                AdaptedFit.of(
                    [Way(name, fit, float(unit))],
                    np.arange(0),
                    before.values[:0],
                    wrong,
                    np.hypot(factor, 1),
                    is_measured=False,
                )
            )
        return source, adapted

    @property
    def _maps(self) -> dict[str, bool]:
        return _MAPS if movable_curves(self.home.data) else {}

    @memo
    def _nearest(self) -> Floats:
        """For each standard, equal shares in the rows of nearest response."""
        distances = response_distances(self.home, self.standards.values)
        least = distances.min(axis=1, keepdims=True)
        is_nearest = distances <= least + TIE**0.5
        return np.asarray(is_nearest / is_nearest.sum(axis=1, keepdims=True))

    @memo
    def _pairs(self) -> tuple[Data, Data]:
        """The standards on the old instrument, and on the new one.

        Without paired curves, the training curves of the nearest response
        stand in for the first.
        """
        if self.standards.paired is not None:
            return self.standards.paired, self.standards.data
        new = take_rows(self.standards.data, np.flatnonzero(self.in_use))
        shares = self._nearest[self.in_use]
        partners = {
            label: np.tensordot(shares, by_point(curves), 1)
            for label, curves in movable_curves(self.home.data).items()
        }
        return with_curves(new, partners), new

    @memo
    def _back(self) -> list[Transfer]:
        """No map at all, and each from the new instrument to the old one."""
        old, new = self._pairs
        maps = self._maps.values()
        return [
            Transfer({}),
            *(Transfer.fit(new, old, has_gain=gain) for gain in maps),
        ]

    def _at_home(self, data: Data) -> Floats:
        """Predict a curve for each standard by the old model."""
        found = [fit.assess(data, SERIAL.muted).values for fit in self.fits]
        return np.hstack(found) + np.hstack([t.change for t in self._twins])

    @memo
    def _twins(self) -> list[_Twins]:
        return [_Twins.of(fit, self.standards.twins) for fit in self.fits]

    def _with_standards(self, old: Data) -> Source:
        """Return these old rows, and then the standards that are samples."""
        home = self.home
        standards = self.standards
        n = len(old)
        rows = np.flatnonzero(standards.is_sample)
        data, form = stacked(old, take_rows(standards.data, rows), home.form)
        values = np.vstack([home.response.values, standards.values[rows]])
        weights = (self._nearest @ home.weights * self.in_use)[rows]

        # A sample that is among the training rows is held out with them.
        assert home.groups is not None
        own = n + standards.samples[rows]
        twins = np.where(standards.twins[rows] < 0, own, standards.twins[rows])
        groups = joined(
            renumbered(np.append(home.groups, own)),
            renumbered(np.append(np.arange(n), twins)),
        )
        labels = home.labels.append(standards.labels[rows])
        if isinstance(home.labels, pd.RangeIndex):
            labels = pd.RangeIndex(len(labels))
        return home._replace(
            form=form,
            data=data,
            response=replace(home.response, values=values),
            weights=np.append(home.weights, weights),
            groups=groups,
            labels=labels,
        )

    def _juries(self, fits: list[TargetFit]) -> list[Jury]:
        """Return the standards of each fit to all the rows."""
        is_sample = self.standards.is_sample
        rows = len(self.home.data) + np.arange(is_sample.sum())
        values = np.hsplit(self.standards.values[is_sample], len(fits))
        return [
            Jury(
                rows,
                observed,
                self.standards.samples[is_sample],
                fit.training.representatives[rows] >= 0,
            )
            for fit, observed in zip(fits, values, strict=True)
        ]

    def _line_trials(self, juries: list[Jury]) -> Iterator[tuple[int, Trial]]:
        """Yield trials of slope and bias, each with its target's number."""
        response = self.home.response
        if response.classes is not None or response.template is not None:
            return
        if len(self.fits) < response.n_targets:  # One fit serves them all.
            return
        is_sample = self.standards.is_sample
        names = ["", *(f"{name}, " for name in self._maps)]
        for name, back in zip(names, self._back, strict=True):
            moved = back(self.standards.data)
            for i, jury in enumerate(juries):
                if jury.size < FEWEST_STANDARDS:
                    continue
                found = self.fits[i].assess(moved, SERIAL.muted)
                twins = self._twins[i]
                strangeness = np.hypot(
                    found.novelty.strangeness, twins.strangeness
                )
                unit = jury.strangeness_unit(strangeness[is_sample])
                way = Way(f"{name}slope and bias", self.fits[i], unit, back)
                values = (found.values + twins.change)[is_sample]
                yield i, jury.line_trial(way, values)

    def _trials_alone(
        self, both: Source, juries: list[Jury], trials: list[list[Trial]]
    ) -> Iterator[tuple[int, Trial]]:
        """Yield trials of the standards alone, each with its target's number.

        So few rows make all the choices of that fit, that its own held-out
        errors are far too small. If it wins by those, it is fitted again
        without each fold of the standards.
        """
        rows = juries[0].rows
        samples = renumbered(juries[0].samples)
        is_few = min(jury.size for jury in juries) < _FEWEST_ALONE
        # A few labels carry no model, however well they are predicted.
        if is_few or both.response.classes is not None:
            return

        def fitted(kept: Indices) -> list[TargetFit]:
            is_kept = np.isin(np.arange(len(both.data)), kept)
            part = both._replace(weights=both.weights * is_kept)
            return self.fit_targets(part)

        try:
            winners = {}
            for i, fit in enumerate(fitted(rows)):
                trial = juries[i].refit_trial("standards alone", fit)
                if juries[i].shares([trial, *trials[i]]).argmax() == 0:
                    winners[i] = trial
            folds = samples % _MOST_FOLDS
            for fold in np.unique(folds) if winners else []:
                fits = fitted(rows[folds != fold])
                new = take_rows(both.data, rows[folds == fold])
                for i, trial in winners.items():
                    found = fits[i].assess(new, SERIAL.muted)
                    trial.predicted[folds == fold] = found.values
        except ValueError:  # The model's options ask for more rows.
            return
        yield from winners.items()

    def _misses(self, has_gain: bool) -> dict[object, Floats]:
        """Return what a map misses of each held-out pair, by set of curves."""
        samples = self.standards.samples
        old, new = self._pairs
        misses = {
            k: by_point(c).copy() for k, c in movable_curves(new).items()
        }
        for sample in np.unique(samples):
            own = np.flatnonzero(samples == sample)
            rest = np.flatnonzero(samples != sample)
            forth = Transfer.fit(
                take_rows(old, rest), take_rows(new, rest), has_gain=has_gain
            )
            found = movable_curves(forth(take_rows(old, own)))
            for label, curves in found.items():
                misses[label][own] -= by_point(curves)
        return misses


def _target_names(source: Source) -> list[object]:
    size = source.response.n_targets
    return [None] if size == 1 else list(source.names or range(size))


def _by_target(fit: TargetFit, residuals: Floats) -> Floats:
    """Return the root mean square of residuals, for each target of a fit."""
    response = fit.training.response
    if response.n_targets > 1:
        return np.asarray(np.sqrt(np.square(residuals).mean(axis=0)))
    squares = np.square(response.coordinates(residuals))
    return np.sqrt([squares.sum(axis=1).mean()])


def _errors_at_home(fits: list[TargetFit]) -> Floats:
    """Return the root mean squared held-out error of each target."""
    errors = []
    for fit in fits:
        observed = fit.training.response.values[fit.training.scored]
        factor = fit.error_factor if isinstance(fit, AdaptedFit) else 1
        errors.append(factor * _by_target(fit, fit.held_out - observed))
    return np.concatenate(errors)


def _warn_of_a_poor_transfer(
    source: Source, fits: list[AdaptedFit], at_home: Floats
) -> None:
    errors = []
    spreads = []
    parts = np.hsplit(source.response.values, len(fits))
    for fit, observed in zip(fits, parts, strict=True):
        residuals = fit.predicted - observed[fit.standards]
        residuals = residuals[~np.isnan(residuals).any(axis=1)]
        if len(residuals) == 0:
            residuals = np.zeros((1, observed.shape[1]))
        y = fit.training.response.values
        errors += _by_target(fit, residuals).tolist()
        spreads += _by_target(fit, y - y.mean(axis=0)).tolist()
    size = len(fits[0].standards)
    if source.response.classes is not None:  # One miss is no evidence.
        at_home = np.hypot(at_home, size**-0.5)
    for name, error, usual, spread in zip(
        _target_names(source), errors, at_home, spreads, strict=True
    ):
        bar = np.clip(spread, _MUCH_WORSE / 2 * usual, _MUCH_WORSE * usual)
        if error > max(bar, TIE**0.5 * spread):
            of = "" if name is None else f" of {quoted(name)}"
            warn(
                f"The transfer{of} is much worse than the model at home: the "
                f"{size} held-out standards err by {error:.3g}, and its own "
                f"rows by {usual:.3g}. Check the standards' values and their "
                "order, measure more of them, or calibrate anew."
            )
