"""Mixtures of logistic distributions and point masses, one for each row."""

from typing import NamedTuple

import numpy as np
from scipy.optimize.elementwise import find_root
from scipy.special import expit, logit

from .arrays import Floats, Indices

# A mode is sought at this many quantiles of the centres, and then on ever
# finer grids around the best.
_STARTS = 32
_GRID = np.linspace(-1, 1, 7)
_REFINEMENTS = 8


class Mixtures(NamedTuple):
    """Each row's mixture, whose log-odds are then multiplied by a factor.

    Attributes:
        centers: Those of the components, of shape (rows, components).
        scales: Likewise.
        weights: Likewise; with the masses, each row sums to 1.
        atoms: The values that have a probability of their own.
        masses: Those probabilities, of shape (rows, atoms).
        floor: What the components have below this is mirrored above it.
        sharpness: The factor; 1 with atoms. Above 1 it thins the tails.
    """

    centers: Floats
    scales: Floats
    weights: Floats
    atoms: Floats
    masses: Floats
    floor: float | None = None
    sharpness: float = 1

    def cdf(self, values: Floats) -> Floats:
        """Return the probability up to each of a row's values."""
        rows = np.arange(len(values))
        plain = np.column_stack([self._cdf(v, rows) for v in values.T])
        return np.asarray(expit(self.sharpness * logit(plain.clip(0, 1))))

    def density(self, values: Floats) -> Floats:
        """Return the density at each of a row's values, atoms aside."""
        columns, power, rows = [], self.sharpness, np.arange(len(values))
        for column in values.T:
            density = self._density(column)
            if self.floor is not None:
                density += self._density(2 * self.floor - column)
                density *= column >= self.floor
            if power != 1:
                # Beyond this, rounding would leave nothing of a tail.
                below = self._cdf(column, rows).clip(1e-12, 1 - 1e-12)
                density *= power * (below * (1 - below)) ** (power - 1)
                density /= (below**power + (1 - below) ** power) ** 2
            columns.append(density)
        return np.column_stack(columns)

    def quantiles(self, levels: Floats) -> Floats:
        """Return the least values at which the probability reaches levels."""
        levels = expit(logit(levels) / self.sharpness)
        return np.column_stack([self._quantile(level) for level in levels])

    def mode(self) -> Floats:
        """Return the likeliest value as a column: an atom, if they prevail."""
        order = np.argsort(self.centers, axis=1)
        reached = np.take_along_axis(self.weights, order, 1).cumsum(axis=1)
        levels = (np.arange(_STARTS) + 0.5) / _STARTS
        starts = [
            o[np.searchsorted(r, levels * r[-1])]
            for o, r in zip(order, reached, strict=True)
        ]
        values = np.take_along_axis(self.centers, np.array(starts), 1)
        reach = 4 * self.scales.min(axis=1, keepdims=True)
        for _ in range(_REFINEMENTS):
            values = values if self.floor is None else values.clip(self.floor)
            best = self.density(values).argmax(axis=1, keepdims=True)
            mode = np.take_along_axis(values, best, 1)
            values, reach = mode + reach * _GRID, reach / 3
        for row in np.flatnonzero(self.masses.sum(axis=1) >= 0.5):
            mode[row] = self.atoms[self.masses[row].argmax()]
        return mode

    def _quantile(self, level: float) -> Floats:
        rows, floor = np.arange(len(self.centers)), self.floor
        if level in (0, 1):
            end = logit(level) if floor is None else max(logit(level), floor)
            return np.full(len(rows), end)
        found = np.full(len(rows), np.nan)
        for atom, masses in zip(self.atoms, self.masses.T, strict=True):
            top = self._cdf(np.full(len(rows), atom), rows)
            found[
                (top - masses <= level) & (level <= top) & np.isnan(found)
            ] = atom
        # The others lie between the components' quantiles and the atoms.
        reach = self.scales * (abs(logit(level)) + 2)
        centers = (
            self.centers
            if floor is None
            else floor + abs(self.centers - floor)
        )
        low = (centers - reach).min(
            axis=1, initial=self.atoms.min(initial=np.inf)
        )
        high = (centers + reach).max(
            axis=1, initial=self.atoms.max(initial=-np.inf)
        )
        rest = rows[np.isnan(found)]
        found[rest] = find_root(
            lambda x, at: self._cdf(x, at) - level,
            ((low - reach.max(axis=1))[rest], high[rest]),
            args=(rest,),
        ).x
        return found

    def _density(self, values: Floats) -> Floats:
        tails = np.exp(
            -np.abs(values[:, np.newaxis] - self.centers) / self.scales
        )
        heights = self.weights / self.scales * tails / (1 + tails) ** 2
        return np.asarray(heights.sum(axis=1))

    def _cdf(self, values: Floats, rows: Indices) -> Floats:
        column, centers = values[:, np.newaxis], self.centers[rows]
        shares = expit((column - centers) / self.scales[rows])
        if self.floor is not None:
            shares -= expit(
                (2 * self.floor - column - centers) / self.scales[rows]
            )
        jumps = (self.masses[rows] * (column >= self.atoms)).sum(axis=1)
        return np.asarray(
            (self.weights[rows] * shares.clip(0)).sum(axis=1) + jumps
        )
