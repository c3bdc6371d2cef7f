"""Calibration transfer: adapt a fitted model to another instrument.

The *standards* are a few objects that the new instrument measured. The *old
rows* are the model's training rows. A *map* moves curves from one instrument
to the other, by a shift alone or also by a gain. A *way* is one recipe for
predicting the new instrument's curves, and a *trial* is a way with its
held-out predictions of the standards. The adapted model is a weighted mean of
the ways.

In shapes, k counts the standards, n the old rows, and q the columns of the
encoded response. See "Adapting a model" in docs/methods.md.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import cycle
from typing import NamedTuple, cast

import numpy as np
import pandas as pd

from .._data.alignment import align
from .._data.form import CurveForm
from .._data.headers import listed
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
from .adaptation_checks import (
    FEWEST_TO_JUDGE,
    old_model_errors,
    outlying_values,
    target_names,
    warn_of_a_poor_transfer,
    warn_of_wrong_labels,
    warn_of_wrong_scale,
)
from .adapted_fit import AdaptedFit, Way
from .standards import FEWEST_STANDARDS, Standards, response_distances
from .target_fit import TargetFit
from .way_weights import Trial, ValidationSet, blended_fit, error_factor

# The maps between the instruments by name, and whether each has a gain.
_MAPS = {"shift": False, "gain": True}
# The least number of standards to which a model is fitted without old rows.
_FEWEST_ALONE = 6
# The most folds in the cross-validation of that model; each costs a fit.
_MOST_FOLDS = 10
# A standard's curve is wrong if it is this many times as strange as the usual
# one. A new curve that strange gets an interval as wide as the responses.
_WRONG_CURVE_RATIO = 5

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
        drops: Whether to set aside standards that seem wrong.
    """
    wrong = [fit.gross_errors for fit in fits]
    errors = old_model_errors(fits)

    # If the new instrument has another grid, put the old curves on that grid
    # and fit the old model again.
    if standards.form is not source.form:
        like = cast(CurveForm, standards.form).like
        source = source._replace(
            data=align(cast(Curves, source.data), like), form=standards.form
        )
        if standards.paired is not None:
            paired = align(cast(Curves, standards.paired), like)
            standards = standards._replace(paired=paired)
        fits = fit_targets(source)

    adaptation = _Adaptation(
        source, fits, standards, standards.is_sample, fit_targets
    )
    if adaptation.n_samples < FEWEST_STANDARDS:
        return adaptation.by_the_map_alone(wrong)

    # Report the standards that seem wrong. The curves come first, as a wrong
    # one spoils the maps by which the values are checked.
    is_wrong = adaptation.check_curves()
    is_wrong |= adaptation.without(is_wrong).check_values(errors)
    if is_wrong.any():
        fate = "were set aside" if drops else "are kept all the same"
        warn(
            f"The standards {listed(standards.labels[is_wrong])} seem to have "
            f"a wrong value in X or y, and {fate}. Check them.",
            GrossErrorWarning,
        )
        # In the adapted model, the standards that are samples follow the old
        # rows.
        places = np.flatnonzero(is_wrong[standards.is_sample])
        wrong = [np.append(w, len(source.data) + places) for w in wrong]
        if drops:
            adaptation = adaptation.without(is_wrong)

    both, adapted = adaptation.by_all_ways(wrong)
    warn_of_a_poor_transfer(both, adapted, errors)
    return both, adapted


class _Twins(NamedTuple):
    """Corrections for the standards that are also training samples.

    A standard's *twin* is the training row of the same sample. The old model
    has seen the twin, and so would seem too good on that standard. Both
    corrections are 0 for a standard without a twin.

    Attributes:
        change: The twin's held-out prediction minus its fitted value, of shape
            (k, q).
        strangeness: How far the twin lies from the other training rows, of
            shape (k,); 95% of the training rows are within 1.
    """

    change: Floats
    strangeness: Floats

    @classmethod
    def of(cls, fit: TargetFit, rows: Indices) -> "_Twins":
        """Compute the corrections from each twin's row of X, or -1."""
        # The appended -1 keeps a row of -1 at -1.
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
class _Adaptation:
    """The old rows and the standards, both in the new instrument's form.

    Attributes:
        old_rows: The old model's training rows.
        fits: The old model's fits to those rows.
        standards: What the new instrument measured.
        in_use: Marks the standards whose responses count.
        fit_targets: Fits the same kind of model to other rows.
    """

    old_rows: Source
    fits: list[TargetFit]
    standards: Standards
    in_use: Mask
    fit_targets: FitTargets

    @property
    def n_samples(self) -> int:
        """The number of samples among the standards in use."""
        return len(np.unique(self.standards.samples[self.in_use]))

    def without(self, is_wrong: Mask) -> "_Adaptation":
        """Leave the marked standards out of the maps and of the fits."""
        if not is_wrong.any():
            return self
        return replace(self, in_use=self.in_use & ~is_wrong)

    def check_curves(self) -> Mask:
        """Mark the standards whose curve is far stranger than the others'.

        They are judged by the old model, after the map that suits most of
        them. A sample that was as strange on the old instrument is sound.
        """
        is_wrong = np.zeros_like(self.in_use)
        if self.n_samples < FEWEST_TO_JUDGE:
            return is_wrong

        def strangeness(data: Data) -> Floats:
            found = [fit.assess(data, SERIAL.muted) for fit in self.fits]
            by_fit = [each.novelty.strangeness for each in found]
            return np.asarray(np.max(by_fit, axis=0)[self.in_use])

        moved = (to_old(self.standards.data) for to_old in self._maps_to_old)
        found = min(map(strangeness, moved), key=lambda s: float(np.median(s)))
        usual = np.full(len(found), max(np.median(found), 1))
        if self.standards.paired is not None:
            usual = np.maximum(usual, strangeness(self.standards.paired))
        is_wrong[self.in_use] = found > _WRONG_CURVE_RATIO * usual
        return is_wrong

    def check_values(self, errors: Floats) -> Mask:
        """Mark the standards whose curve does not tell their value, as (k,).

        It also warns if a target's values seem to be on a wrong scale, or the
        classes to be mixed up. `errors` has the old model's root mean squared
        error for each target.
        """
        response = self.old_rows.response
        standards = self.standards
        is_outlying = np.zeros_like(self.in_use)
        if response.template is not None or not standards.is_measured:
            return is_outlying
        paired = None
        if standards.paired is not None:
            paired = self._predict_by_old_model(standards.paired)
        if response.classes is not None:
            if paired is not None:
                warn_of_wrong_labels(
                    standards.values[self.in_use],
                    paired[self.in_use],
                    self.fits[0],
                )
            return is_outlying
        predictions = [
            self._predict_by_old_model(to_old(standards.data))
            for to_old in self._maps_to_old
        ]
        for j, name in enumerate(target_names(self.old_rows)):
            y = np.where(self.in_use, standards.values[:, j], np.nan)
            known = response.values[self.old_rows.weights > 0, j]
            columns = [each[:, j] for each in predictions]
            spread = float(np.nanstd(known))
            if self.n_samples >= FEWEST_TO_JUDGE:
                is_outlying |= outlying_values(y, columns, errors[j], spread)
            at_home = None if paired is None else paired[:, j]
            warn_of_wrong_scale(name, y, known, at_home, errors[j])
        return is_outlying

    def by_all_ways(
        self, wrong: list[Indices]
    ) -> tuple[Source, list[AdaptedFit]]:
        """Try each way, and blend them by their errors on the standards.

        Args:
            wrong: The rows to report as gross errors, for each old fit.

        Returns:
            The old rows followed by the standards, and each target's fit.
        """
        # Step 1: refit on the old rows and the standards together, with the
        # old curves as they are and after each map.
        sources = {"refit": self._with_standards(self.old_rows.data)}
        for name, has_gain in self._maps.items():
            to_new = Transfer.fit(*self._pairs, has_gain=has_gain)
            sources[name] = self._with_standards(to_new(self.old_rows.data))
        refits = {k: self.fit_targets(each) for k, each in sources.items()}
        validations = self._validation_sets(refits["refit"])
        trials = [
            [validation.refit_trial(k, fits[i]) for k, fits in refits.items()]
            for i, validation in enumerate(validations)
        ]

        # The refit with the most weight over all targets goes first in each
        # list of trials. Its rows become the adapted model's training rows.
        shares = map(ValidationSet.shares, validations, trials)
        totals = sum(shares, np.zeros(len(refits)))
        best = int(totals.argmax())
        both = list(sources.values())[best]
        for of_target in trials:
            of_target.insert(0, of_target.pop(best))

        # Step 2: correct the old model's predictions by slope and bias.
        for i, trial in self._line_trials(validations):
            trials[i].append(trial)

        # Step 3: fit the standards alone.
        for i, trial in self._trials_alone(both, validations, trials):
            trials[i].append(trial)

        # Step 4: weight the ways by their held-out errors.
        is_measured = self.standards.is_measured
        return both, [
            blended_fit(*each, is_measured)
            # One old fit may have served all the targets.
            for each in zip(trials, validations, cycle(wrong), strict=False)
        ]

    def by_the_map_alone(
        self, wrong: list[Indices]
    ) -> tuple[Source, list[AdaptedFit]]:
        """Adapt by a map alone, as too few standards have a response.

        This serves paired objects such as glass tiles. No error of prediction
        can be measured on them, so the errors of the map are propagated
        through the model instead. `wrong` has the rows to report as gross
        errors, for each fit.
        """
        if not self._maps or self.standards.paired is None:
            raise ValueError(
                f"Fewer than {FEWEST_STANDARDS} standards are samples like "
                "the training ones, and X has no curves on a common grid to "
                "map. Pass more samples."
            )

        # Step 1: choose the map with the least held-out residuals.
        map_residuals = {
            k: self._map_residuals(gain) for k, gain in self._maps.items()
        }

        def residual_size(name: str) -> float:
            by_column = map_residuals[name].values()
            return float(np.prod([np.std(each) for each in by_column]))

        name = min(map_residuals, key=residual_size)

        # Step 2: move the old curves to the new instrument. Stacking them with
        # no further rows gives their new form.
        to_new = Transfer.fit(*self._pairs, has_gain=self._maps[name])
        moved = to_new(self.old_rows.data)
        no_rows = take_rows(moved, np.arange(0))
        data, form = stacked(moved, no_rows, self.old_rows.form)
        source = self.old_rows._replace(data=data, form=form)

        # Step 3: add each pair's residual to one of a subset of the training
        # curves.
        size = len(self.standards.data)
        rows = np.flatnonzero(source.weights)
        subset = np.resize(rows[seeded_subset(len(rows), size)], size)
        clean = take_rows(data, subset)
        curves = movable_curves(clean)
        perturbed = with_curves(
            clean,
            {
                k: by_point(curves[k]) + m
                for k, m in map_residuals[name].items()
            },
        )

        # Step 4: refit, and widen the intervals by the change that the
        # residuals make to the predictions. It adds in quadrature to the fit's
        # own error, which is 1 in these units.
        adapted = []
        for fit, own in zip(self.fit_targets(source), wrong, strict=True):
            before = fit.assess(clean, SERIAL.muted)
            after = fit.assess(perturbed, SERIAL.muted)
            factor = error_factor(fit, after.values - before.values, size)
            unit = np.hypot(after.novelty.strangeness.max(), 1)
            adapted.append(
                AdaptedFit.of(
                    [Way(name, fit, float(unit))],
                    np.arange(0),
                    before.values[:0],
                    own,
                    np.hypot(factor, 1),
                    is_measured=False,
                )
            )
        return source, adapted

    @property
    def _maps(self) -> dict[str, bool]:
        """The maps to try; none unless X has curves on a common grid."""
        return _MAPS if movable_curves(self.old_rows.data) else {}

    @memo
    def _partner_weights(self) -> Floats:
        """Weights that average the old rows nearest in response, as (k, n).

        The rows that tie for nearest to a standard share a weight of 1.
        """
        distances = response_distances(self.old_rows, self.standards.values)
        least = distances.min(axis=1, keepdims=True)
        is_nearest = distances <= least + TIE**0.5
        weights: Floats = is_nearest / is_nearest.sum(axis=1, keepdims=True)
        return weights

    @memo
    def _pairs(self) -> tuple[Data, Data]:
        """The standards on the old instrument, and on the new one.

        If the old instrument did not measure them, the mean training curve of
        the nearest response stands in for each.
        """
        rows = np.flatnonzero(self.in_use | ~self.standards.is_sample)
        new = take_rows(self.standards.data, rows)
        if self.standards.paired is not None:
            return take_rows(self.standards.paired, rows), new
        shares = self._partner_weights[self.in_use]
        partners = {
            label: np.tensordot(shares, by_point(curves), 1)
            for label, curves in movable_curves(self.old_rows.data).items()
        }
        return with_curves(new, partners), new

    @memo
    def _maps_to_old(self) -> list[Transfer]:
        """The identity, then each map from the new instrument to the old."""
        old, new = self._pairs
        maps = self._maps.values()
        return [
            Transfer({}),
            *(Transfer.fit(new, old, has_gain=gain) for gain in maps),
        ]

    def _predict_by_old_model(self, data: Data) -> Floats:
        """Predict one curve for each standard by the old model, as (k, q).

        The prediction is corrected as if the standard's own training row had
        been held out.
        """
        found = [fit.assess(data, SERIAL.muted).values for fit in self.fits]
        return np.hstack(found) + np.hstack([t.change for t in self._twins])

    @memo
    def _twins(self) -> list[_Twins]:
        """For each fit, the corrections for standards that it has seen."""
        return [_Twins.of(fit, self.standards.twins) for fit in self.fits]

    def _with_standards(self, old: Data) -> Source:
        """Return the old rows, followed by the standards that are samples.

        `old` has the curves to use for the old rows, moved by a map or not.
        """
        old_rows = self.old_rows
        standards = self.standards
        n = len(old)
        rows = np.flatnonzero(standards.is_sample)
        data, form = stacked(
            old, take_rows(standards.data, rows), old_rows.form
        )
        values = np.vstack([old_rows.response.values, standards.values[rows]])
        # A standard takes the weight of the old rows of nearest response.
        inherited = self._partner_weights @ old_rows.weights
        weights = (inherited * self.in_use)[rows]

        # A sample that is among the training rows is held out with them.
        assert old_rows.groups is not None
        own = n + standards.samples[rows]
        twins = np.where(standards.twins[rows] < 0, own, standards.twins[rows])
        groups = joined(
            renumbered(np.append(old_rows.groups, own)),
            renumbered(np.append(np.arange(n), twins)),
        )
        labels = old_rows.labels.append(standards.labels[rows])
        if isinstance(old_rows.labels, pd.RangeIndex):
            labels = pd.RangeIndex(len(labels))
        return old_rows._replace(
            form=form,
            data=data,
            response=replace(old_rows.response, values=values),
            weights=np.append(old_rows.weights, weights),
            groups=groups,
            labels=labels,
        )

    def _validation_sets(self, fits: list[TargetFit]) -> list[ValidationSet]:
        """Return for each fit the standards on which its ways are scored.

        The `fits` are to the old rows followed by the standards.
        """
        is_sample = self.standards.is_sample
        rows = len(self.old_rows.data) + np.arange(is_sample.sum())
        values = np.hsplit(self.standards.values[is_sample], len(fits))
        return [
            ValidationSet(
                rows,
                observed,
                self.standards.samples[is_sample],
                fit.training.representatives[rows] >= 0,
            )
            for fit, observed in zip(fits, values, strict=True)
        ]

    def _line_trials(
        self, validations: list[ValidationSet]
    ) -> Iterator[tuple[int, Trial]]:
        """Yield trials of slope and bias, each with its target's number.

        Such a way moves new curves to the old instrument, predicts them by the
        old model, and corrects the result by a line fitted to the standards.
        It needs numeric targets, each with a fit of its own.
        """
        response = self.old_rows.response
        if response.classes is not None or response.template is not None:
            return
        if len(self.fits) < response.n_targets:  # One fit serves them all.
            return
        is_sample = self.standards.is_sample
        names = ["", *(f"{name}, " for name in self._maps)]
        for name, to_old in zip(names, self._maps_to_old, strict=True):
            moved = to_old(self.standards.data)
            for i, validation in enumerate(validations):
                if validation.size < FEWEST_STANDARDS:
                    continue
                found = self.fits[i].assess(moved, SERIAL.muted)
                twins = self._twins[i]
                strangeness = np.hypot(
                    found.novelty.strangeness, twins.strangeness
                )
                unit = validation.strangeness_unit(strangeness[is_sample])
                way = Way(f"{name}slope and bias", self.fits[i], unit, to_old)
                values = (found.values + twins.change)[is_sample]
                yield i, validation.line_trial(way, values)

    def _trials_alone(
        self,
        both: Source,
        validations: list[ValidationSet],
        trials: list[list[Trial]],
    ) -> Iterator[tuple[int, Trial]]:
        """Yield trials of the standards alone, each with its target's number.

        A fit to so few rows is tuned on the very rows that score it, so its
        own held-out errors are far too small. It is dropped unless it beats
        the other `trials` by those errors, and is then cross-validated whole.
        `both` has the old rows followed by the standards.
        """
        rows = validations[0].rows
        samples = renumbered(validations[0].samples)
        fewest = min(validation.size for validation in validations)
        is_few = fewest < _FEWEST_ALONE
        # A few labels are too little for a classifier, however well it
        # predicts them.
        if is_few or both.response.classes is not None:
            return

        def fitted(kept: Indices) -> list[TargetFit]:
            is_kept = np.isin(np.arange(len(both.data)), kept)
            part = both._replace(weights=both.weights * is_kept)
            return self.fit_targets(part)

        try:
            # Keep the targets for which this way would be the heaviest.
            winners = {}
            for i, fit in enumerate(fitted(rows)):
                trial = validations[i].refit_trial("standards alone", fit)
                if validations[i].shares([trial, *trials[i]]).argmax() == 0:
                    winners[i] = trial

            # Replace the winners' held-out predictions by those of a
            # cross-validation that repeats the whole fit.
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

    def _map_residuals(self, has_gain: bool) -> dict[object, Floats]:
        """Return a map's residuals on the pairs, leaving out each sample.

        A residual is the new instrument's curve minus the mapped old one.
        There is an array for each column of curves, with a row for each pair.
        """
        samples = self.standards.samples
        old, new = self._pairs
        map_residuals = {
            k: by_point(c).copy() for k, c in movable_curves(new).items()
        }
        for sample in np.unique(samples):
            own = np.flatnonzero(samples == sample)
            rest = np.flatnonzero(samples != sample)
            to_new = Transfer.fit(
                take_rows(old, rest), take_rows(new, rest), has_gain=has_gain
            )
            found = movable_curves(to_new(take_rows(old, own)))
            for label, curves in found.items():
                map_residuals[label][own] -= by_point(curves)
        return map_residuals
