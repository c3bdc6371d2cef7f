"""Mixtures of logistic distributions, one for each row."""

from typing import NamedTuple

import numpy as np
from scipy.optimize.elementwise import find_root
from scipy.special import expit, logit

from .._typing import Floats, Indices

# A mode is sought at this many quantiles of the centres, and then on ever
# finer grids around the best.
_STARTS = 100
_GRID = np.linspace(-1, 1, 9)
_REFINEMENTS = 10
_TINY = 1e-300


class Mixtures(NamedTuple):
    """Each row's mixture F, whose log-odds are then multiplied by a factor.

    Attributes:
        centers: Those of the components, of shape (rows, components).
        scales: Likewise.
        weights: Likewise; each row sums to 1.
        sharpness: The factor. Above 1 it thins the tails.
    """

    centers: Floats
    scales: Floats
    weights: Floats
    sharpness: float = 1

    def cdf(self, values: Floats) -> Floats:
        """Return the probability up to each of a row's values."""
        rows = np.arange(len(values))
        plain = np.column_stack([self._cdf(v, rows) for v in values.T])
        return np.asarray(expit(self.sharpness * logit(plain.clip(0, 1))))

    def density(self, values: Floats) -> Floats:
        """Return the density at each of a row's values."""
        columns, heights = [], self.weights / self.scales
        power = self.sharpness
        for column in values.T:
            gaps = (column[:, np.newaxis] - self.centers) / self.scales
            tails = np.exp(-np.abs(gaps))
            density = (heights * tails / (1 + tails) ** 2).sum(axis=1)
            if power != 1:
                below, above = (
                    (self.weights * expit(side)).sum(axis=1).clip(_TINY)
                    for side in (gaps, -gaps)
                )
                density *= power * (below * above) ** (power - 1)
                density /= (below**power + above**power) ** 2
            columns.append(density)
        return np.column_stack(columns)

    def quantiles(self, levels: Floats) -> Floats:
        """Return the values up to which the probability reaches the levels."""
        rows, columns = np.arange(len(self.centers)), []
        for level in expit(logit(levels) / self.sharpness):
            if level in (0, 1):
                columns.append(np.full(len(rows), logit(level)))
                continue
            # It lies between the quantiles of the components.
            own = self.centers + self.scales * logit(level)
            ends = (
                (own - self.scales).min(axis=1),
                (own + self.scales).max(axis=1),
            )
            found = find_root(
                lambda x, at, level=level: self._cdf(x, at) - level,
                ends,
                args=(rows,),
            )
            columns.append(found.x)
        return np.column_stack(columns)

    def mode(self) -> Floats:
        """Return the value of the highest density, as a column."""
        order = np.argsort(self.centers, axis=1)
        reached = np.take_along_axis(self.weights, order, 1).cumsum(axis=1)
        levels = (np.arange(_STARTS) + 0.5) / _STARTS
        starts = [
            o[np.searchsorted(r, levels)]
            for o, r in zip(order, reached, strict=True)
        ]
        values = np.take_along_axis(self.centers, np.array(starts), 1)
        reach = 4 * self.scales.min(axis=1, keepdims=True)
        for _ in range(_REFINEMENTS):
            best = self.density(values).argmax(axis=1, keepdims=True)
            mode = np.take_along_axis(values, best, 1)
            values, reach = mode + reach * _GRID, reach / 4
        return mode

    def _cdf(self, values: Floats, rows: Indices) -> Floats:
        gaps = (values[:, np.newaxis] - self.centers[rows]) / self.scales[rows]
        return np.asarray((self.weights[rows] * expit(gaps)).sum(axis=1))
