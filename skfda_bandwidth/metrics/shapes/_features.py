"""The base class and the helpers of the distances between shape features.

Such a distance computes many features of each curve, standardises them, and
takes the Euclidean distance. Most features come from a window that slides
along the curve. The window reads a few points, its "taps", which lie `step`
grid points apart (the dilation), and it moves on by a "stride".

Throughout, `values` has shape (curves, points, coordinates).
"""

import abc
from collections.abc import Iterator

import numpy as np
from typing_extensions import Self

from ..._data.alignment import on_even_steps
from ..._data.inputs import read_training, take_rows
from ..._fitted_state import fresh_fit
from ..._numerics.arrays import TIE, Floats, Mask, in_batches, seeded_subset
from ..._typing import DataLike
from .._learnt import LearntSemimetric

# How many curves `typical_curves` picks by default.
_TYPICAL_CURVES = 16
# A feature combines at most this many coordinates.
_MIXED_COORDINATES = 3
# At most this many different dilations are used.
_MOST_SCALES = 12
# On curves of this many points or more, dilated windows skip positions.
_PLACES = 1500
# Features are drawn and scaled on a random subset of this many curves.
SUBSET_CURVES = 2048
# Curves are worked on in batches that stay in the cache.
_BATCH_VALUES = 2**17
# A feature's scale is at least this share of the mean of its kind, so that one
# that hardly varied in training cannot dominate new distances.
_LEAST_SCALE = 0.1
# Thresholds lie this much above the values they were drawn from, relative to
# their size, so that no comparison depends on rounding.
CLEARANCE = 1e-5
# The terms that break ties in roughness are divided by this, to stay small.
_TIE_BREAK_DIVISOR = 100


class FeatureDistance(LearntSemimetric):
    """The Euclidean distance between standardised features."""

    uses_response = False

    @abc.abstractmethod
    def _draw(self, values: Floats) -> None:
        """Choose the features, given the training values."""

    @abc.abstractmethod
    def _features(self, values: Floats) -> Floats:
        """Return the features, of shape (curves, kinds, features)."""

    def fit(self, X: DataLike, y: DataLike | None = None) -> Self:
        """Choose the features and their scales, without looking at `y`."""
        self._fit_on_subset(X)
        return self

    def fit_embed(
        self, X: DataLike, y: DataLike | None = None, **options: object
    ) -> Floats:
        """Fit, and return the standardised features of the same curves."""
        features, is_all = self._fit_on_subset(X)
        return features if is_all else self.embed(X)

    def _fit_on_subset(self, X: DataLike) -> tuple[Floats, bool]:
        """Fit on a random subset of the curves.

        Returns:
            The standardised features of the subset, and whether it is all of
            X.
        """
        curves, form = read_training(X)
        subset = take_rows(curves, seeded_subset(len(curves), SUBSET_CURVES))
        values = on_even_steps(subset, type(self).__name__)
        with fresh_fit(self):
            self._form = form

            # 1. Bring each coordinate to an origin of 0 and a typical spread
            # of 1. If most curves are flat, the largest value is the unit.
            self._origin = np.median(values[:, 0], axis=0)
            values = values - self._origin
            spreads = np.median(values.std(axis=1), axis=0)
            self._units = np.where(
                spreads > TIE * np.abs(values).max(),
                spreads,
                np.abs(values).max() or 1,
            )
            values /= self._units

            # 2. Choose the features, and find their means and scales.
            self._draw(values)
            features = self._features(values)
            scales = self._scales(features, values.shape[1])
            self.scales_ = scales.ravel()
            self._means = features.mean(axis=0).ravel()
        return self._standardized(features), len(subset) == len(curves)

    def embed(self, X: DataLike) -> Floats:
        """Return the standardised features."""
        self._check_fitted()
        name = type(self).__name__
        values = on_even_steps(self._form.conform(X, name), name)
        features = self._features((values - self._origin) / self._units)
        return self._standardized(features)

    def _standardized(self, features: Floats) -> Floats:
        """Flatten each curve's features, and standardise them in place."""
        features = features.reshape(len(features), -1)
        features -= self._means
        features /= self.scales_
        return features

    def _scales(self, features: Floats, n_points: int) -> Floats:
        """Return each feature's standard deviation, with a lower limit.

        `features` has shape (curves, kinds, features), and the result (kinds,
        features). Subclasses may use `n_points`, the curves' length.
        """
        scales = features.std(axis=0)
        usual = scales.mean(axis=1, keepdims=True)
        # The values are about 1 in size, so a scale below `CLEARANCE` is
        # treated as rounding error.
        floored: Floats = np.maximum(
            scales, _LEAST_SCALE * usual.clip(CLEARANCE)
        )
        return floored


def typical_curves(values: Floats, size: int = _TYPICAL_CURVES) -> Floats:
    """Pick up to `size` curves, at even quantiles of their total variation.

    The choice does not depend on the order of the rows.
    """
    steps = np.diff(values, axis=1).reshape(len(values), -1)
    # Small irregular terms in the steps and the first value break the ties
    # between different curves of equal total variation.
    tilt = np.sin(np.arange(1, steps.shape[1] + 1) ** 2) / _TIE_BREAK_DIVISOR
    levels = values[:, 0].sum(axis=1) / (_TIE_BREAK_DIVISOR * np.pi)
    variation = np.abs(steps).sum(axis=1)
    order = np.argsort(variation + steps @ tilt + levels)
    ranks = (np.arange(size) + 0.5) * len(values) / size
    return values[order[np.unique(ranks.astype(np.intp))]]


def scale_steps(n_points: int, n_taps: int) -> list[int]:
    """Return the steps between taps, from 1 to what spans the whole curve."""
    widest = max((n_points - 1) // (n_taps - 1), 1)
    steps = np.unique(np.geomspace(1, widest, _MOST_SCALES).astype(int))
    return list(map(int, steps))


def coordinate_masks(
    generator: np.random.RandomState, size: int, n_coordinates: int
) -> Mask:
    """Choose a few coordinates at random for each of `size` features.

    The mask has shape (size, n_coordinates).
    """
    ranks = generator.random_sample((size, n_coordinates)).argsort(axis=1)
    return ranks <= generator.randint(_MIXED_COORDINATES, size=(size, 1))


def stride_at(n_points: int, step: int) -> int:
    """Return how far a window moves on, if `step` lies between its taps."""
    return min(step, 1 + n_points // _PLACES)


def tapped(values: Floats, n_taps: int, step: int, places: slice) -> Floats:
    """Return the values under a dilated window centred at each of `places`.

    The result has shape (curves, places, coordinates, n_taps). A tap beyond an
    end of the curve reads the value at that end.
    """
    at = np.arange(values.shape[1])[places]
    reach = step * (n_taps // 2)
    taps = at[:, np.newaxis] + np.arange(-reach, reach + 1, step)
    return np.ascontiguousarray(values.take(taps, axis=1, mode="clip").mT)


def batches(values: Floats, width: int) -> Iterator[slice]:
    """Cut curves into batches, for work that holds `width` numbers a point."""
    size = max(1, _BATCH_VALUES // (values.shape[1] * width))
    yield from in_batches(len(values), size)
