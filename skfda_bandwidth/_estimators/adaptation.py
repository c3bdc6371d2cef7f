"""Let held-out standards choose an adapted fit, its intervals and alarms."""

from dataclasses import replace

import numpy as np
from scipy import stats

from .._numerics.arrays import TIE, Floats, Indices
from .._numerics.workers import SERIAL
from .._rows.standards import Standards
from .._rows.training import Source
from .hedged import HedgedFit
from .target import Correction, TargetFit

_TINY = float(np.finfo(np.float64).tiny)


def are_familiar(
    standards: Standards, source: Source, fits: list[TargetFit]
) -> bool:
    """Whether most standards lie within the domain as they are."""
    if standards.form is not source.form:
        return False
    found = [fit.assess(standards.data, SERIAL.muted) for fit in fits]
    doubts = [each.novelty.doubt for each in found]
    return bool(np.median(doubts) < 1)


def best_adapted(
    tried: list[tuple[Source, list[TargetFit]]], n_old: int, is_measured: bool
) -> tuple[Source, list[TargetFit]]:
    """Return the fits that err least on the standards, with their corrections.

    Args:
        tried: Data whose standards follow `n_old` rows, and their fits.
        n_old: The number of training rows.
        is_measured: Whether the standards' responses are. If not, they show
            only the error of the transfer, which adds to the model's own.
    """
    # A product, so that the units of several targets do not matter.
    losses = [
        sum(
            np.log(
                np.hypot.reduce(
                    _errors(f, _standards(f, n_old)), initial=_TINY
                )
            )
            for f in fits
        )
        for _, fits in tried
    ]
    source, fits = tried[int(np.argmin(losses))]
    return source, [_corrected(fit, n_old, is_measured) for fit in fits]


def _corrected(fit: TargetFit, n_old: int, is_measured: bool) -> TargetFit:
    if len(rows := _standards(fit, n_old)) == 0:
        return fit
    own, usual = _errors(fit, rows), _errors(fit, fit.training.scored)
    k = max(len(np.unique(fit.training.rule.groups[rows])), 2)
    needed, given = (np.sqrt(np.square(each).mean()) for each in (own, usual))
    if fit.training.response.classes is None:  # Half a 90% interval.
        needed, given = (
            needed * stats.t.ppf(0.95, k - 1),
            np.quantile(usual, 0.9),
        )
    # Each standard had a part in the shift, and hides that share of it.
    optimism = k / (k - 1)
    ratio = optimism * needed / max(given, TIE * needed, _TINY)
    strangeness = optimism * np.quantile(fit.own_strangeness(rows), 0.9)
    correction = Correction(
        float(max(ratio, 1) if is_measured else np.hypot(ratio, 1)),
        float(max(strangeness / fit.scatter.usual, 1)),
    )
    if isinstance(fit, HedgedFit):
        fit = replace(fit, lenient=_corrected(fit.lenient, n_old, is_measured))
    return replace(fit, correction=correction)


def _standards(fit: TargetFit, n_old: int) -> Indices:
    places = np.unique(fit.training.representatives[n_old:])
    return np.asarray(places[places >= 0])


def _errors(fit: TargetFit, rows: Indices) -> Floats:
    response = fit.training.response
    if len(rows) == 0:
        return np.zeros(0)
    residuals = response.values[rows] - fit.held_out_at(rows, SERIAL)
    return np.asarray(np.linalg.norm(response.coordinates(residuals), axis=1))
