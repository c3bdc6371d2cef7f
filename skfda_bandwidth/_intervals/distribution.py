"""The distribution of a response given its curve, as a mixture."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.optimize.elementwise import find_root
from scipy.special import expit, logit
from skfda.misc.kernels import epanechnikov

from .._numerics.arrays import (
    TIE,
    Floats,
    Indices,
    first_minimum,
    seeded_subset,
)
from .._numerics.workers import Workers
from .._outliers.domain import stretch
from ..selection._held_out import HeldOutRule
from ..selection._splits import effective_size, group_shares
from ..selection._weighting import nearest_first, window_weights
from ..selection._windows import neighbor_radii
from .peers import NewCurves, Peers, SpreadChoice, conformal_quantile

# A mode is sought at this many quantiles of the centres, and then on ever
# finer grids around the best.
_STARTS = 32
_GRID = np.linspace(-1, 1, 7)
_REFINEMENTS = 8
# The bandwidth in y, as a share of the local standard deviation.
_SHARES = (0.95, 0.6, 0.3, 0.12, 0.05)
# The scale of a logistic distribution with a standard deviation of 1.
_LOGISTIC = 3**0.5 / np.pi
# Equal responses have no spread, and count as having this share of the whole.
_LEAST_SPREAD = 0.02
_ROUNDING = 1e-14
# A value is a point mass if it has this share of the rows, and this many.
# Mere rounding seldom gives that.
_ATOM_SHARE = 0.08
_ATOM_ROWS = 6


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
        columns = []
        power = self.sharpness
        rows = np.arange(len(values))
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
            values = mode + reach * _GRID
            reach = reach / 3
        for row in np.flatnonzero(self.masses.sum(axis=1) >= 0.5):
            mode[row] = self.atoms[self.masses[row].argmax()]
        return mode

    def _quantile(self, level: float) -> Floats:
        rows = np.arange(len(self.centers))
        floor = self.floor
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
        column = values[:, np.newaxis]
        centers = self.centers[rows]
        shares = expit((column - centers) / self.scales[rows])
        if self.floor is not None:
            shares -= expit(
                (2 * self.floor - column - centers) / self.scales[rows]
            )
        jumps = (self.masses[rows] * (column >= self.atoms)).sum(axis=1)
        return np.asarray(
            (self.weights[rows] * shares.clip(0)).sum(axis=1) + jumps
        )


class _Window(NamedTuple):
    """Some curves' neighbours, their weights, and the mass of each atom."""

    near: Indices
    weights: Floats
    masses: Floats


class ConditionalDistribution:
    """A kernel density of the neighbours' responses, for one target.

    The neighbours give either their responses, or their held-out residuals
    around the new prediction. That choice, the view, the number of neighbours
    and the bandwidth in y have the best held-out logarithmic score. Last,
    the tails are adjusted to hold their share of the held-out responses.
    A value that many rows have, such as a count, stays a point mass.
    """

    def __init__(
        self, peers: Peers, target: int, choice: SpreadChoice | None = None
    ) -> None:
        self._peers = peers
        self._target = target
        self._rule = rule = peers.training.rule
        y = peers.training.response.values[:, target]
        self._atoms = np.array(choice.atoms) if choice else _atoms(y, rule)
        self._on_atoms = y[:, np.newaxis] == self._atoms
        self._atom_shares = group_shares(rule) @ self._on_atoms
        self._ends_at_0 = choice.ends_at_zero if choice else _ends_at_zero(y)
        # In these units nothing overflows, and the choice is free of them.
        self._origin = 0 if self._ends_at_0 else y[0] + rule.mean(y - y[0])
        self._unit = np.abs(y - self._origin).max() or TIE * (abs(y[0]) or 1)
        self._y = self._scaled(y)
        self._held_out = self._scaled(peers.held_out[:, target])
        self._spreads = [
            max(float(np.std(self._draws(moved))), TIE)
            for moved in (False, True)
        ]
        self.choice = choice or self._best_choice()
        self._log_odds = self._held_out_log_odds()
        self._sharpness = 1.0
        if len(self._atoms) == 0 and round(effective_size(rule)) >= 9:
            # So the range from 5% to 95% is the conformal interval of 90%.
            usual = conformal_quantile(self._log_odds, rule, 0.9)
            self._sharpness = float(logit(0.95) / usual.clip(0.1, 30))

    def interval(
        self, new: NewCurves, level: float, workers: Workers
    ) -> Floats:
        """Return the central range that held this share of held-out rows."""
        log_odds = float(conformal_quantile(self._log_odds, self._rule, level))
        if log_odds == np.inf:
            return np.tile([-np.inf, np.inf], (len(new.rows), 1))

        def central(odds: float) -> Floats:
            levels = expit(np.array([-1, 1]) * odds)
            return self.evaluate(
                lambda found, _: found._replace(sharpness=1).quantiles(levels),
                new,
                workers,
            )

        bounds = central(log_odds)
        # One atom may hold enough held-out rows for a range of no width, which
        # says nothing of a curve whose gaps hide its atom.
        nominal = float(logit((1 + level) / 2))
        is_open = self._hidden_shares(new) > 1 - level
        if len(self._atoms) and log_odds < nominal and is_open.any():
            return np.where(is_open, central(nominal), bounds)
        return bounds

    def evaluate(
        self,
        function: Callable[[Mixtures, Indices], Floats],
        new: NewCurves,
        workers: Workers,
    ) -> Floats:
        """Join ``function(mixtures, rows)`` over blocks of new curves."""
        means = self._scaled(new.values[:, self._target])
        _, excess, doubts, spreads, _ = (x[:, np.newaxis] for x in new.novelty)
        reach = np.maximum(self._y.max() - means, means - self._y.min())
        hidden = np.sqrt(new.hidden[:, [self._target]]) / self._unit
        doubts = np.maximum(doubts, self._hidden_shares(new))

        def work(block: Floats, rows: slice) -> Floats:
            window = self._window(block, self.choice.n_neighbors)
            plain = self._mixtures(window, means[rows], self.choice)
            middle = plain.centers[:, -1:]
            doubt = doubts[rows]
            offsets = plain.centers - middle
            squares = offsets**2 + (plain.scales / _LOGISTIC) ** 2
            # Half of a normal 90% range, leaving the wide component aside.
            radius = 1.645 * np.sqrt((plain.weights * squares)[:, :-1].sum(1))
            needed = reach[rows] / radius.clip(TIE)
            factor = spreads[rows] * stretch(
                excess[rows], needed[:, np.newaxis]
            )
            centers = middle + factor * offsets
            # The hidden part is convolved with each component. The sharpness
            # corrects the residuals alone, so it is undone for that part.
            added = self._sharpness * _LOGISTIC * hidden[rows]
            scales = self._unit * np.hypot(factor * plain.scales, added)
            # A strange or half-seen curve may have a response that is no atom.
            plain.weights[:, -1] += (doubt * plain.masses).sum(axis=1)
            found = plain._replace(
                centers=self._origin + self._unit * centers,
                scales=scales.clip(_ROUNDING * abs(self._origin)),
                atoms=self._atoms,
                masses=(1 - doubt) * plain.masses,
                sharpness=self._sharpness,
            )
            return function(found, new.rows[rows])

        return self._peers.to(self.choice.view, new, workers).stack(
            work, "Distributions"
        )

    def _hidden_shares(self, new: NewCurves) -> Floats:
        """Return the hidden share of each curve's variance, as a column."""
        hidden = new.hidden[:, [self._target]] / self._unit / self._unit
        return hidden / (hidden + self._spreads[True] ** 2)

    def _held_out_log_odds(self) -> Floats:
        """Return how far in a tail of its distribution each response lies."""

        def log_odds(block: Floats, rows: slice) -> Floats:
            window = self._window(block, self.choice.n_neighbors)
            found = self._mixtures(window, self._held_out[rows], self.choice)
            top = found.cdf(self._y[rows, np.newaxis])[:, 0]
            # On a point mass, the place that is nearest to the middle.
            mass = (found.masses * self._on_atoms[rows]).sum(axis=1)
            place = np.clip(0.5, top - mass, top).clip(1e-15, 1 - 1e-15)
            return np.asarray(np.abs(logit(place)))

        return self._peers.among(self.choice.view).stack(
            log_odds, "Distributions"
        )

    def _best_choice(self) -> SpreadChoice:
        counts = self._peers.counts[::-1]
        peers = self._peers
        own = seeded_subset(len(self._y), 400)  # Enough to choose by.
        choices = [
            SpreadChoice(0, int(count), is_moved, share)
            for count in counts
            for is_moved in (True, False)
            for share in _SHARES
        ]

        def losses(block: Floats, rows: slice) -> Floats:
            windows = {count: self._window(block, count) for count in counts}
            at = own[rows]
            likelihoods = []
            for choice in choices:
                found = self._mixtures(
                    windows[choice.n_neighbors], self._held_out[at], choice
                )
                mass = (found.masses * self._on_atoms[at]).sum(axis=1)
                density = found.density(self._y[at, np.newaxis])[:, 0]
                likelihoods.append(np.where(mass > 0, mass, density))
            return np.asarray(-np.log(np.transpose(likelihoods).clip(TIE**2)))

        table = np.array(
            [
                self._rule.mean(
                    peers.among(view, own).stack(losses, "Distributions"), own
                )
                for view in peers.views
            ]
        )
        best = int(first_minimum(np.exp(table - table.min()).ravel(), 1))
        return choices[best % len(choices)]._replace(
            view=best // len(choices),
            atoms=tuple(self._atoms.tolist()),
            ends_at_zero=self._ends_at_0,
        )

    def _scaled(self, values: Floats) -> Floats:
        scaled = (values - self._origin) / self._unit
        return scaled.clip(0) if self._ends_at_0 else scaled

    def _draws(self, is_moved: bool) -> Floats:
        return self._y - is_moved * self._held_out

    def _window(self, block: Floats, count: int) -> _Window:
        near = nearest_first(block, count + 1)
        block = np.take_along_axis(block, near, axis=1)
        radii = neighbor_radii(block, np.array([count]))[:, 0]
        weights, _ = window_weights(
            block, radii, epanechnikov, self._rule.weights[near]
        )
        size = np.flatnonzero(weights.any(axis=0))[-1] + 1
        near = near[:, :size]
        weights = weights[:, :size]
        on_atoms = self._on_atoms[near]
        masses = (weights[..., np.newaxis] * on_atoms).sum(axis=1)
        return _Window(near, weights * ~on_atoms.any(axis=2), masses)

    def _mixtures(
        self, window: _Window, predicted: Floats, choice: SpreadChoice
    ) -> Mixtures:
        """Return a component for each neighbour, and last a wide one."""
        is_moved = choice.is_moved
        share = choice.share
        total = window.weights.sum(axis=1, keepdims=True)
        draws = self._draws(is_moved)[window.near]
        weights = window.weights / total.clip(TIE)
        mean = (weights * draws).sum(axis=1, keepdims=True)
        draws -= mean
        whole = self._spreads[is_moved]
        spread = np.sqrt((weights * draws**2).sum(axis=1, keepdims=True))
        # A new draw lies farther from the local mean than those it came from.
        doubt = (weights**2).sum(axis=1, keepdims=True)
        growth = np.sqrt(1 + 2 * doubt * self._rule.scans_per_sample)
        centers, scales, parts = np.zeros((3, len(draws), draws.shape[1] + 1))
        # The centres draw together by as much as the bandwidth adds.
        centers[:, :-1] = draws * (growth * (1 - share**2) ** 0.5)
        centers += mean + is_moved * predicted[:, np.newaxis]
        scales[:, :-1] = (
            _LOGISTIC * share * growth * spread.clip(_LEAST_SPREAD * whole)
        )
        # One more row is taken to have been a surprise.
        surprise = 1 / (effective_size(self._rule) + 1)
        scales[:, -1:] = np.maximum(spread, whole)
        parts[:, :-1] = window.weights * (1 - surprise)
        parts[:, -1] = surprise * max(1 - self._atom_shares.sum(), 0)
        masses = window.masses * (1 - surprise) + surprise * self._atom_shares
        floor = 0 if self._ends_at_0 else None
        return Mixtures(
            centers, scales, parts, self._scaled(self._atoms), masses, floor
        )


def _atoms(y: Floats, rule: HeldOutRule) -> Floats:
    """Return the values that so many rows have as to be point masses."""
    values, codes = np.unique(y, return_inverse=True)
    shares = np.bincount(codes, group_shares(rule))
    least = max(_ATOM_SHARE, _ATOM_ROWS / effective_size(rule))
    is_atom = shares >= least * (1 - TIE)
    if shares[is_atom].sum() > 0.5:  # Counts or scores: so are the rest.
        is_atom = np.bincount(codes) > rule.scans_per_sample
    return values[is_atom]


def _ends_at_zero(y: Floats) -> bool:
    """Whether a target is never negative, and skewed or often 0."""
    standard = (y - y.mean()) / (y.std() if np.ptp(y) else 1)
    is_skewed = (standard**3).mean() > 1
    return bool(y.min() >= 0 and (is_skewed or (y == 0).sum() > 1))
