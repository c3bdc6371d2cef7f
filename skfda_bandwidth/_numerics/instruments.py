"""Calibration transfer: maps from one instrument's curves to another's.

A map is fitted on pairs: the curves of one sample on both instruments. See
"Adapting a model" in docs/methods.md.
"""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d

from .arrays import TIE, Floats

# Fewer points cannot tell a tilt, a shift of the axis or a blur from a gain.
_FEWEST_POINTS = 20
# Slopes are compared after smoothing over this share of the points.
_SMOOTHING = 0.02
# A pair is left out of a shift if its difference departs from the median
# difference by over this many times the median departure.
_OUTLIER_FACTOR = 5
# The number of terms that rescale the values, and leave the axis alone.
_N_GAINS = 3
# The curvatures on two instruments are mostly noise if they correlate less.
_LEAST_CORRELATION = 0.5


class InstrumentMap(NamedTuple):
    """Moves curves from one mean to another, and rescales their deviations.

    Attributes:
        source: The mean curve before, of shape (points, coordinates).
        target: The mean curve after, of the same shape.
        gains: Of shape (terms, coordinates). The first term is a plain
            gain. Any others let it vary as a parabola along the axis, shift
            and stretch the axis, and blur or sharpen the curve.
    """

    source: Floats
    target: Floats
    gains: Floats

    @classmethod
    def shift(cls, before: Floats, after: Floats) -> "InstrumentMap":
        """Return the map that adds the mean difference of the pairs.

        Both arrays have the shape (pairs, points, coordinates).
        """
        differences = after - before
        departures = differences - np.median(differences, axis=0)
        sizes = np.linalg.norm(departures, axis=(1, 2))
        is_usual = sizes <= _OUTLIER_FACTOR * np.median(sizes)
        return cls(
            before[is_usual].mean(axis=0),
            after[is_usual].mean(axis=0),
            np.ones((1, before.shape[2])),
        )

    @classmethod
    def gain(
        cls, before: Floats, after: Floats, *, is_grid: bool
    ) -> "InstrumentMap":
        """Return the map whose gains fit the pairs best, by least squares.

        Both arrays have the shape (pairs, points, coordinates). Unless the
        points are those of a grid on a line, there is only the plain gain.
        """
        has_all_terms = is_grid and before.shape[1] >= _FEWEST_POINTS
        gains = [
            _fitted_gains(before[..., j], after[..., j], has_all_terms)
            for j in range(before.shape[2])
        ]
        return cls(
            before.mean(axis=0), after.mean(axis=0), np.transpose(gains)
        )

    def __call__(self, values: Floats) -> Floats:
        """Map values of the shape (curves, points, coordinates)."""
        terms = _terms(values - self.source, has_all_terms=len(self.gains) > 1)
        moved = (g * term for g, term in zip(self.gains, terms, strict=True))
        return self.target + sum(moved)


def _terms(values: Floats, *, has_all_terms: bool) -> list[Floats]:
    """Return the arrays that the gains multiply, each shaped like `values`.

    The points are on the second axis of `values`. The first term is the values
    themselves. With `has_all_terms` five more follow, which model other
    differences between instruments to first order.
    """
    if not has_all_terms:
        return [values]
    axis = np.linspace(-1, 1, values.shape[1])
    axis = axis.reshape(-1, *[1] * (values.ndim - 2))
    slopes = np.gradient(values, axis=1)
    return [
        values,
        values * axis,  # A gain that changes linearly along the axis.
        values * axis**2,  # A gain that changes as a parabola.
        slopes,  # A shift of the axis.
        slopes * axis,  # A stretch of the axis.
        np.gradient(slopes, axis=1),  # A blur.
    ]


def _fitted_gains(
    before: Floats, after: Floats, has_all_terms: bool
) -> Floats:
    """Return the gains of one coordinate, by weighted least squares.

    Both arrays have the shape (pairs, points). They give two sets of
    equations. The deviations from the mean curves tell the gains if each pair
    truly shows one sample. The mean curves tell them if the instruments differ
    by no curved offset. Either may fail, so each set is divided by the norm of
    its own residuals before the two are solved together.
    """

    def flattened(values: Floats) -> Floats:
        if not has_all_terms:
            return values.ravel()
        # Compare smoothed slopes, as each scan has a baseline of its own.
        width = max(_SMOOTHING * values.shape[1], 1)
        return np.ravel(np.diff(gaussian_filter1d(values, width)))

    old_mean = before.mean(axis=0, keepdims=True)
    new_mean = after.mean(axis=0, keepdims=True)
    systems = []
    has_bands = False
    for old, new in (
        (before - old_mean, after - new_mean),
        (old_mean, new_mean),
    ):
        columns = [*_terms(old, has_all_terms=has_all_terms), new]
        system = np.column_stack([flattened(each) for each in columns])
        misfit = np.linalg.norm(system @ np.append(_least_squares(system), -1))
        least = TIE * np.linalg.norm(system)
        systems.append(system / (max(misfit, least) or 1))
        old_bends = system[:, -2]
        new_bends = flattened(_terms(new, has_all_terms=has_all_terms)[-1])
        sizes = np.linalg.norm(old_bends) * np.linalg.norm(new_bends)
        has_bands |= abs(old_bends @ new_bends) > _LEAST_CORRELATION * sizes
    both = np.vstack(systems)
    if not has_bands:
        # Flat objects, such as grey tiles, show nothing of the axis. A blur
        # would be fitted to smooth their noise, and would spoil real bands.
        both[:, _N_GAINS:-1] = 0
    return _least_squares(both)


def _least_squares(system: Floats) -> Floats:
    """Return the least-squares coefficients of the last column on the rest."""
    return np.asarray(np.linalg.lstsq(system[:, :-1], system[:, -1])[0])
