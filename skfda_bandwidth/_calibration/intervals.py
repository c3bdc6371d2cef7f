"""Conformal prediction intervals and bands, from held-out residuals."""

import numpy as np

from .._numerics.arrays import TIE, Floats, Mask
from .._numerics.workers import Workers
from .._typing import Data
from ..selection._splits import effective_size, hidden_sums
from .calibration import Calibration
from .conformal import conformal_quantile
from .domain import Novelty
from .noise import NoiseLevels

# The two sides of an interval start equal, with the weight of this many rows.
_SYMMETRIC_ROWS = 20
# Responses that are never negative end at 0 if they are often 0, or this
# skewed.
_SKEWNESS = 1
# Nowhere is a band narrower than this share of its coordinate's mean width.
_LEAST_WIDTH = 0.05


def ends_at_zero(y: Floats) -> Mask:
    """Mark the targets that pile up against 0."""
    standard = (y - y.mean(axis=0)) / np.where(
        np.ptp(y, axis=0), y.std(axis=0), 1
    )
    is_skewed = (standard**3).mean(axis=0) > _SKEWNESS
    return np.asarray(
        (y.min(axis=0) >= 0) & (is_skewed | ((y == 0).sum(axis=0) > 1))
    )


class PredictionIntervals:
    """Residuals, each in units of the noise level on its side of its curve."""

    def __init__(self, calibration: Calibration, workers: Workers) -> None:
        self._rule = rule = calibration.training.rule
        y = calibration.training.response.values
        residuals = y - calibration.held_out
        self._noise = NoiseLevels(calibration, np.abs(residuals), workers)
        ratios = residuals / self._noise.own
        share = _SYMMETRIC_ROWS / effective_size(rule)
        both = share * rule.mean(ratios**2)
        self._sides = np.sqrt(
            [
                (rule.mean(side * ratios**2) + both)
                / (rule.mean(side.astype(np.float64)) + share)
                for side in (ratios < 0, ratios > 0)
            ]
        ).clip(TIE)
        self._scores = np.abs(ratios) / np.where(ratios < 0, *self._sides)
        self._ends_at_0 = ends_at_zero(y)

    def around(
        self,
        centers: Floats,
        data: Data,
        novelty: Novelty,
        level: float,
        workers: Workers,
    ) -> Floats:
        """Return the two ends, by curve and target."""
        ratios = conformal_quantile(self._scores, self._rule, level)
        radii = self._noise.at(data, centers, workers) * ratios
        radii *= novelty.stretch[:, np.newaxis]
        is_bounded = self._ends_at_0 & np.isfinite(radii)
        is_bounded &= novelty.strangeness[:, np.newaxis] < 1
        allowance = novelty.allowance(centers)
        low = centers - radii * self._sides[0] - allowance
        high = centers + radii * self._sides[1] + allowance
        shift = is_bounded * (-centers).clip(0)
        return np.stack(
            [np.where(is_bounded, low.clip(0), low), high + shift], axis=-1
        )


class PredictionBands:
    """The largest residual along each curve, in units of its usual size."""

    def __init__(self, calibration: Calibration, workers: Workers) -> None:
        self._rule = rule = calibration.training.rule
        self._response = response = calibration.training.response
        sizes = np.abs(
            response.at_points(response.values - calibration.held_out)
        )
        total, mass = rule.weights @ sizes, rule.weights.sum()
        self._widths = self._floored(total / mass)
        # A row's own residuals would widen the band just where it needs it.
        own, own_mass = (
            hidden_sums(rule, sizes),
            hidden_sums(rule, np.ones((len(rule), 1))),
        )
        largest = (
            sizes / self._floored((total - own) / (mass - own_mass).clip(TIE))
        ).max(axis=1, keepdims=True)
        self._noise = NoiseLevels(calibration, largest, workers)
        self._scores = largest / self._noise.own

    def around(
        self,
        centers: Floats,
        data: Data,
        novelty: Novelty,
        level: float,
        workers: Workers,
    ) -> Floats:
        """Return the two ends, by curve and point."""
        ratio = conformal_quantile(self._scores, self._rule, level)
        radii = self._noise.at(data, centers, workers) * ratio * self._widths
        middle = self._response.at_points(centers)
        radii = radii * novelty.stretch[:, np.newaxis] + novelty.allowance(
            middle
        )
        return np.stack([middle - radii, middle + radii], axis=-1)

    def _floored(self, widths: Floats) -> Floats:
        assert self._response.template is not None
        size = self._response.template.dim_codomain
        by_point = widths.reshape(*widths.shape[:-1], -1, size)
        usual = by_point.mean(axis=-2, keepdims=True)
        least = _LEAST_WIDTH * np.where(usual > 0, usual, TIE)
        return np.asarray(np.maximum(by_point, least).reshape(widths.shape))
