"""Judge each response by whether the other rows explain it.

A response is as far from its held-out prediction as some number of usual
residuals. That is its surprise; how rare the value is does not enter. Once a
row is doubtful, all that are more than ordinary count less.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from .._data.sketch import curve_sets, sketches
from .._data.tables import holds_curves
from .._numerics.arrays import (
    TIE,
    Floats,
    Indices,
    Mask,
    sample_rows,
    squared_norms,
)
from .._numerics.euclidean import EuclideanMeasure
from .._rows.replicates import equal_rows
from .._rows.training import SCORED_CURVES, TrainingSet
from .._smoothers.ridge import Ridge, whitening
from .._storage import memo
from ..kernels import matern

# In median absolute residuals; of normal noise, 1.5 make a standard deviation.
_ORDINARY, DOUBTFUL, _WRONG = 2.5, 8, 12
# The usual residual is a median over this many like rows.
_PEERS = 15
# Landmarks for the pilot, which need not be sharp.
_LANDMARKS = 150
_ALPHAS = np.logspace(-8, 0, 9)


def row_weights(surprises: Floats) -> Floats:
    """Return 0 for a wrong row; for the others 1, unless any is doubtful."""
    is_kept = surprises < _WRONG
    # Beside wrong values, milder errors are likelier.
    limit = DOUBTFUL if is_kept.all() else _WRONG / 2
    power = 4 * (surprises[is_kept].max() > limit)
    return np.asarray(
        is_kept * (_ORDINARY / surprises.clip(_ORDINARY)) ** power
    )


class _Scale(NamedTuple):
    """An arcsinh scale: linear near its centre, and logarithmic far out."""

    center: Floats
    unit: float

    def __call__(self, y: Floats) -> Floats:
        scaled = (y - self.center) / self.unit
        sizes = np.linalg.norm(scaled, axis=1, keepdims=True).clip(TIE)
        return np.asarray(scaled * np.arcsinh(sizes) / sizes)

    def inverse(self, z: Floats) -> Floats:
        sizes = np.linalg.norm(z, axis=1, keepdims=True).clip(TIE, 300)
        return np.asarray(self.center + self.unit * z * np.sinh(sizes) / sizes)


class ResponseJudge:
    """Measures how much each training response surprises the other rows."""

    def __init__(self, training: TrainingSet) -> None:
        self._training, self._y = training, training.response.matrix
        center = np.median(self._y, axis=0)
        sizes = np.linalg.norm(self._y - center, axis=1)
        # If most responses are one value, the spread is that of the rest.
        spread = np.median(sizes) or np.median(
            sizes[sizes > 0] if sizes.any() else 1
        )
        # Linear over two standard deviations, so that no code has much pull.
        self._bulk = _Scale(center, 3 * spread)

    @property
    def has_far_responses(self) -> bool:
        """Whether some lie over five standard deviations from the bulk."""
        return _n_far(self._bulk(self._y)) > 0

    def is_plainly_explained(self, rows: Indices, predicted: Floats) -> bool:
        """Whether no residual is doubtful even beside the overall median."""
        fitted = self._training.response.coordinates(predicted)
        sizes = np.linalg.norm(self._y[rows] - fitted, axis=1)
        return bool(sizes.max() < DOUBTFUL * np.median(sizes))

    def pilot_surprises(self) -> Floats:
        """Return each row's surprise under the pilot alone."""
        return self._surprises(np.arange(len(self._y)), self._pilot)

    def surprises(self, rows: Indices, predicted: Floats) -> Floats:
        """Return these rows' surprises, given their held-out predictions.

        A row that the pilot explains better is judged by the pilot.
        """
        return self._surprises(
            rows, self._training.response.coordinates(predicted)
        )

    def _surprises(self, rows: Indices, predicted: Floats) -> Floats:
        if len(rows) < 10:
            return np.zeros(len(rows))
        y = self._scale(self._y[rows])
        both = self._scale(predicted), self._scale(self._pilot[rows])
        # The better of the two sets the standard: an error may spoil either.
        fitted, other = sorted(
            both, key=lambda f: np.median(squared_norms(y - f))
        )
        residuals, step = y - fitted, other - fitted
        sizes = np.linalg.norm(residuals, axis=1)
        usual = _usual_sizes(sizes, fitted, y)
        if not len(far := np.flatnonzero(sizes > _ORDINARY * usual)):
            return np.asarray(sizes / usual)
        # In a noisy region, or beside a step, the nearest curves err as well.
        near, is_alone = self._nearest(rows, far)
        height = np.linalg.norm(np.ptp(fitted[near], axis=1), axis=1)
        beside = np.median(sizes[near], axis=1).clip(
            max=height / 4 + 3 * usual[far]
        )
        usual[far] = np.maximum(usual[far], beside)
        # The distance to the nearest point between the two predictions.
        along = (residuals * step).sum(1) / squared_norms(step).clip(TIE**2)
        left = residuals - along.clip(0, 1)[:, np.newaxis] * step
        # A curve with none near it cannot be contradicted.
        sizes[far] = np.linalg.norm(left[far], axis=1) * ~is_alone
        # A value among wild ones is wrong too, even if chance explains it.
        own = sizes / usual
        equal = pd.Series(own).groupby(equal_rows(y)).transform("median")
        like = _running_median(own, y, 7)
        return np.asarray(np.max([own, equal, like * (like > 2 * _WRONG)], 0))

    @memo
    def _scale(self) -> _Scale:
        """That on which right responses err about equally.

        They err by a factor in a tail that the curves explain, and may do so
        if they are positive. Otherwise the scale is all but linear.
        """
        center, unit = self._bulk
        if _n_far(self._bulk(self._pilot)) > 2:  # A pair may agree by chance.
            return self._bulk
        if len(center) == 1 and np.quantile(self._y, 0.25) >= 0:
            return _Scale(0 * center, unit)
        return _Scale(center, 4 * unit)

    @memo
    def _points(self) -> Floats:
        """The sketches and any covariates, each with a spread of 1."""
        data = self._training.data
        parts: list[Floats]
        if isinstance(data, np.ndarray):
            parts = [
                np.asarray(data, np.float64)[
                    :, sample_rows(len(data), _LANDMARKS)
                ]
            ]
        else:
            parts = sketches(data)
        if isinstance(data, pd.DataFrame) and curve_sets(data):
            others = [
                label for label, c in data.items() if not holds_curves(c)
            ]
            parts += [sketches(data[[label]])[0] for label in others]
        moved = [part - np.median(part, axis=0) for part in parts]
        return np.hstack(
            [p / (np.sqrt(squared_norms(p).mean()) or 1) for p in moved]
        )

    @memo
    def _pilot(self) -> Floats:
        """Held-out fits of a kernel ridge, with Student's weights on rows."""
        points, y = self._points, self._bulk(self._y)
        rule, rows = self._training.rule, np.arange(len(y))
        rule = replace(rule, groups=rule.samples, gap=0)
        marks = points[sample_rows(len(y), _LANDMARKS)]
        measure = EuclideanMeasure(marks)
        among = measure(marks, slice(None))
        width = 2 * np.sqrt(np.square(among).mean()) or 1
        features = matern(measure(points, slice(None)) / width)
        basis, weights = whitening(matern(among / width)), np.ones(len(y))
        before = np.inf
        for _ in range(20):
            ridge = Ridge.on_features(
                features.__getitem__, basis, y, weights * rule.weights
            )
            residuals = ridge.residuals(rule, rows, _ALPHAS)
            sizes = np.linalg.norm(residuals, axis=2)
            best = int(np.argmin(weights @ sizes))
            fitted = y - residuals[:, best]
            usual = _usual_sizes(sizes[:, best], fitted, y).min()
            # Four degrees of freedom; a deviation is 1.5 median residuals.
            weights = 1 / (1 + (sizes[:, best] / usual / 3) ** 2)
            if usual > 0.97 * before:
                break
            before = usual
        return self._bulk.inverse(fitted)

    def _nearest(self, rows: Indices, asked: Indices) -> tuple[Indices, Mask]:
        """Return the nearest of `rows` to some, and whether those are far."""
        pool = sample_rows(len(rows), SCORED_CURVES)
        asked, n = np.append(asked, sample_rows(len(rows), 50)), len(asked)
        points, samples = self._points[rows], self._training.rule.samples[rows]
        block = EuclideanMeasure(points[pool])(points[asked], slice(None))
        block[samples[asked, np.newaxis] == samples[pool]] = np.inf
        nearest = block.min(axis=1)
        is_alone = nearest[:n] > 3 * np.quantile(nearest[n:], 0.9)
        return pool[np.argsort(block[:n], axis=1)[:, :7]], is_alone


def _n_far(compressed: Floats) -> int:
    return int(np.sum(squared_norms(compressed) > np.arcsinh(2.5) ** 2))


def _running_median(values: Floats, keys: Floats, size: int) -> Floats:
    """Return each row's median over those beside it in the order of `keys`."""
    order, size = np.argsort(keys.sum(axis=1)), min(size, len(values))
    windows = np.lib.stride_tricks.sliding_window_view(values[order], size)
    starts = (np.argsort(order) - size // 2).clip(0, len(windows) - 1)
    return np.asarray(np.median(windows, axis=1)[starts])


def _usual_sizes(sizes: Floats, fitted: Floats, y: Floats) -> Floats:
    """Return the median residual: of all rows, or of like predictions.

    On top comes a small share of the spread, and of the prediction's own
    distance, so that exact fits are not held to a rounding error.
    """
    center = np.median(y, axis=0)
    spread, own = (np.linalg.norm(v - center, axis=1) for v in (y, fitted))
    # Blanks are easy to predict, and no standard for the other rows.
    varied = spread > 0 if spread.any() else spread == 0
    local = np.maximum(
        _running_median(sizes, fitted, _PEERS), np.median(sizes[varied])
    )
    least = 0.015 * (np.median(spread[varied]) or 1)
    return np.asarray(local + least + 0.03 * own)
