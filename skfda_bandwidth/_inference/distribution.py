"""The distribution of a response given its curve."""

import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import logit
from skfda.misc.kernels import epanechnikov

from .._engine.kernel_weights import window_weights
from .._engine.neighbors import nearest_first, neighbor_radii
from .._engine.workers import Workers
from .._numerics.mixtures import Mixtures
from .._numerics.sampling import sample_rows
from .._numerics.ties import TIE, first_minimum
from .._typing import Data, Floats, Indices
from .calibration import Calibration
from .domain import Novelty
from .noise import CHOOSING_ROWS, noise_counts

# The bandwidth in y, as a share of the local standard deviation.
_SHARES = (0.95, 0.7, 0.5, 0.3, 0.17, 0.1, 0.05)
# The scale of a logistic distribution with a standard deviation of 1.
_LOGISTIC = 3**0.5 / np.pi
# The views after these belong to light members of an automatic model.
_MOST_VIEWS = 4
# Equal responses have no spread, and count as having this share of the whole.
_LEAST_SPREAD = 0.02
_ROUNDING = 1e-14
# The range that the tails are adjusted to, and the log-odds of its end.
_CENTRAL = 0.9
_REACH = float(logit((1 + _CENTRAL) / 2))
# The sharpness starts at 1 with the weight of this many rows. Many equal
# responses may not move it far.
_PRIOR_ROWS = 20
_MOST_SHARPNESS = 1.5


class _Window(NamedTuple):
    """The neighbours of some curves, and their weights."""

    near: Indices
    weights: Floats


class ConditionalDistribution:
    """A kernel density of the neighbours' responses, for one target.

    The neighbours give either their responses, or their held-out residuals
    around the new prediction. That choice, the view, the number of neighbours
    and the bandwidth in y have the best held-out logarithmic score. Last,
    the tails are adjusted to hold their share of the held-out responses.
    """

    def __init__(
        self, calibration: Calibration, target: int, workers: Workers
    ) -> None:
        self._calibration, self._target = calibration, target
        self._rule = rule = calibration.training.rule
        y = calibration.training.response.values[:, target]
        # In these units nothing overflows, and the choice is free of them.
        self._origin = y[0] + rule.mean(y - y[0])
        self._unit = np.abs(y - self._origin).max() or TIE * (abs(y[0]) or 1)
        self._y = (y - self._origin) / self._unit
        self._held_out = (
            calibration.held_out[:, target] - self._origin
        ) / self._unit
        self._spreads = [
            max(float(rule.mean(self._draws(moved) ** 2)) ** 0.5, TIE)
            for moved in (False, True)
        ]

        counts, own = (
            noise_counts(rule)[::-1],
            sample_rows(len(y), CHOOSING_ROWS),
        )
        options = list(itertools.product(counts, (True, False), _SHARES))

        def losses(block: Floats, rows: slice) -> Floats:
            predicted, truth = (
                self._held_out[own[rows]],
                self._y[own[rows], np.newaxis],
            )
            windows = {count: self._window(block, count) for count in counts}
            densities = [
                self._mixtures(
                    windows[count], predicted, moved, share
                ).density(truth)
                for count, moved, share in options
            ]
            return np.asarray(-np.log(np.hstack(densities).clip(TIE**2)))

        table = np.array(
            [
                rule.mean(
                    calibration.among(view, own, workers).stack(
                        losses, "Distributions"
                    ),
                    own,
                )
                for view in calibration.views[:_MOST_VIEWS]
            ]
        )
        best = int(first_minimum(np.exp(table - table.min()).ravel(), 1))
        self._view, option = divmod(best, len(options))
        self._count, self._is_moved, self._share = options[option]
        self._sharpness = self._calibrated_sharpness(workers)

    def _calibrated_sharpness(self, workers: Workers) -> float:
        """Make the central range hold its share of the held-out responses."""

        def ranks(block: Floats, rows: slice) -> Floats:
            window = self._window(block, self._count)
            mixtures = self._mixtures(
                window, self._held_out[rows], self._is_moved, self._share
            )
            return mixtures.cdf(self._y[rows, np.newaxis])[:, 0]

        own, n = np.arange(len(self._y)), self._rule.n_independent
        found = self._calibration.among(self._view, own, workers).stack(
            ranks, "Distributions"
        )
        usual = np.quantile(
            np.abs(logit(found)),
            min(_CENTRAL * (n + 1) / n, 1),
            weights=self._rule.group_shares,
            method="inverted_cdf",
        )
        reach = np.clip(usual / _REACH, 1 / _MOST_SHARPNESS, _MOST_SHARPNESS)
        return float(reach ** (-n / (n + _PRIOR_ROWS)))

    def evaluate(
        self,
        function: Callable[[Mixtures, slice], Floats],
        data: Data,
        predicted: Floats,
        novelty: Novelty,
        workers: Workers,
    ) -> Floats:
        """Join ``function(mixtures, rows)`` over blocks of new curves."""
        means = (predicted[:, self._target] - self._origin) / self._unit
        drifts = novelty.allowance(predicted)[:, [self._target]]

        def work(block: Floats, rows: slice) -> Floats:
            centers, scales, weights, _ = self._mixtures(
                self._window(block, self._count),
                means[rows],
                self._is_moved,
                self._share,
            )
            middle, stretch = (
                centers[:, -1:],
                novelty.stretch[rows, np.newaxis],
            )
            centers = self._origin + self._unit * (
                middle + stretch * (centers - middle)
            )
            scales = self._unit * stretch * scales + drifts[rows] / _REACH
            scales = scales.clip(_ROUNDING * abs(self._origin))
            return function(
                Mixtures(centers, scales, weights, self._sharpness), rows
            )

        distances = self._calibration.to(self._view, data, predicted, workers)
        return distances.stack(work, "Distributions")

    def _draws(self, is_moved: bool) -> Floats:
        return np.asarray(self._y - is_moved * self._held_out)

    def _window(self, block: Floats, count: int) -> _Window:
        near = nearest_first(block, count + 1)
        block = np.take_along_axis(block, near, axis=1)
        radii = neighbor_radii(block, np.array([count]))[:, 0]
        weights, _ = window_weights(
            block, radii, epanechnikov, self._rule.weights[near]
        )
        size = np.flatnonzero(weights.any(axis=0))[-1] + 1
        return _Window(near[:, :size], weights[:, :size])

    def _mixtures(
        self, window: _Window, predicted: Floats, is_moved: bool, share: float
    ) -> Mixtures:
        """Return a component for each neighbour, and last a wide one."""
        draws, weights = self._draws(is_moved)[window.near], window.weights
        mean = (weights * draws).sum(axis=1, keepdims=True)
        draws -= mean
        whole = self._spreads[is_moved]
        spread = np.sqrt((weights * draws**2).sum(axis=1, keepdims=True))
        # A new draw lies farther from the local mean than those it came from.
        doubt = (weights**2).sum(
            axis=1, keepdims=True
        ) * self._rule.scans_per_sample
        growth = np.sqrt(1 + 2 * doubt)
        centers, scales, masses = np.zeros((3, len(draws), draws.shape[1] + 1))
        # The centres draw together by as much as the bandwidth adds.
        centers[:, :-1] = draws * (growth * (1 - share**2) ** 0.5)
        centers += mean + is_moved * predicted[:, np.newaxis]
        scales[:, :-1] = (
            _LOGISTIC * share * growth * spread.clip(_LEAST_SPREAD * whole)
        )
        # One more row is taken to have been a surprise.
        surprise = 1 / (self._rule.n_independent + 1)
        scales[:, -1:] = np.maximum(spread, whole)
        masses[:, :-1], masses[:, -1] = weights * (1 - surprise), surprise
        return Mixtures(centers, scales, masses)
