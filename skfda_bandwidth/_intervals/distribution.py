"""The distribution of a response given its curve, as a logistic mixture.

`ConditionalDistribution` is a kernel estimate of the conditional density. Each
neighbour of a new curve, among training rows with held-out predictions (the
peers), gives one logistic component. `Mixtures` evaluates the result. An atom
is a value of y with a probability of its own, a point mass.

See "Distributions, intervals and bands" in docs/methods.md.
"""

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
# A scale below this share of the responses' mean would be lost to rounding.
_ROUNDING = 1e-14
# A value is a point mass if it has this share of the rows, and this many.
# Mere rounding seldom gives that.
_ATOM_SHARE = 0.08
_ATOM_ROWS = 6
# The first grid around a mode extends this many of the narrowest scales.
_MODE_REACH = 4
# Probabilities are kept this far from 0 and 1, where rounding would leave
# nothing of a tail: in a density, and in the log-odds of a response.
_DENSITY_TAIL = 1e-12
_LOG_ODDS_TAIL = 1e-15
# The tails are calibrated at 90%, for which a conformal quantile needs this
# many rows.
_FEWEST_TO_CALIBRATE = 9
# The log-odds from which the sharpness is computed are kept in this range.
_LOG_ODDS_RANGE = 0.1, 30
# Half of a normal distribution's central 90% range, in standard deviations.
_NORMAL_RADIUS = 1.645
# The held-out scores of this many rows are enough to choose the settings.
_CHOOSING_ROWS = 400


class Mixtures(NamedTuple):
    """Each row's mixture, whose log-odds are then multiplied by a factor.

    Attributes:
        centers: The components' centres, of shape (rows, components).
        scales: The components' logistic scales, of the same shape.
        weights: The components' weights, of the same shape. Together with the
            masses, each row sums to 1.
        atoms: The values that have a probability of their own.
        masses: The atoms' probabilities, of shape (rows, atoms).
        floor: A lower bound on y, if any. What the components have below it is
            reflected above it.
        sharpness: The factor on the log-odds of the distribution function.
            Above 1 it thins the tails. It is 1 if there are atoms.
    """

    centers: Floats
    scales: Floats
    weights: Floats
    atoms: Floats
    masses: Floats
    floor: float | None = None
    sharpness: float = 1

    def cdf(self, values: Floats) -> Floats:
        """Return the probability up to each of `values`, shaped (rows, k)."""
        rows = np.arange(len(values))
        plain = np.column_stack([self._cdf(v, rows) for v in values.T])
        return np.asarray(expit(self.sharpness * logit(plain.clip(0, 1))))

    def density(self, values: Floats) -> Floats:
        """Return the density at `values`, of shape (rows, k), atoms aside."""
        columns = []
        power = self.sharpness
        rows = np.arange(len(values))
        for column in values.T:
            density = self._density(column)
            if self.floor is not None:
                density += self._density(2 * self.floor - column)
                density *= column >= self.floor
            if power != 1:
                # The chain rule for F^p / (F^p + (1 - F)^p), which is the
                # distribution function F with its log-odds multiplied by p.
                below = self._cdf(column, rows).clip(
                    _DENSITY_TAIL, 1 - _DENSITY_TAIL
                )
                density *= power * (below * (1 - below)) ** (power - 1)
                density /= (below**power + (1 - below) ** power) ** 2
            columns.append(density)
        return np.column_stack(columns)

    def quantiles(self, levels: Floats) -> Floats:
        """Return the least values at which the probability reaches levels."""
        levels = expit(logit(levels) / self.sharpness)
        return np.column_stack([self._quantile(level) for level in levels])

    def mode(self) -> Floats:
        """Return the likeliest value of each row, of shape (rows, 1).

        If the atoms hold at least half of the probability, it is the likeliest
        atom. Otherwise it is the highest point of the density.
        """
        # Step 1: start from evenly spaced weighted quantiles of the centres.
        order = np.argsort(self.centers, axis=1)
        reached = np.take_along_axis(self.weights, order, 1).cumsum(axis=1)
        levels = (np.arange(_STARTS) + 0.5) / _STARTS
        starts = [
            o[np.searchsorted(r, levels * r[-1])]
            for o, r in zip(order, reached, strict=True)
        ]
        values = np.take_along_axis(self.centers, np.array(starts), 1)
        # Step 2: search ever finer grids around the best value so far. Each
        # grid spans one step of the last on either side.
        reach = _MODE_REACH * self.scales.min(axis=1, keepdims=True)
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
        """Return each row's quantile at one level, ignoring the sharpness."""
        rows = np.arange(len(self.centers))
        floor = self.floor
        if level in (0, 1):
            end = logit(level) if floor is None else max(logit(level), floor)
            return np.full(len(rows), end)
        # Step 1: the quantile is an atom if the level falls within its jump.
        found = np.full(len(rows), np.nan)
        for atom, masses in zip(self.atoms, self.masses.T, strict=True):
            top = self._cdf(np.full(len(rows), atom), rows)
            is_in_jump = (top - masses <= level) & (level <= top)
            found[is_in_jump & np.isnan(found)] = atom
        # Step 2: solve for the other rows, in a bracket that takes in every
        # component's own quantile and every atom.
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
        """Return the components' density at one value for each row.

        The floor, the atoms and the sharpness are ignored.
        """
        tails = np.exp(
            -np.abs(values[:, np.newaxis] - self.centers) / self.scales
        )
        heights = self.weights / self.scales * tails / (1 + tails) ** 2
        density: Floats = heights.sum(axis=1)
        return density

    def _cdf(self, values: Floats, rows: Indices) -> Floats:
        """Return the probability up to ``values[i]`` in the row ``rows[i]``.

        The floor and the atoms count, but the sharpness is ignored.
        """
        column = values[:, np.newaxis]
        centers = self.centers[rows]
        shares = expit((column - centers) / self.scales[rows])
        if self.floor is not None:
            shares -= expit(
                (2 * self.floor - column - centers) / self.scales[rows]
            )
        jumps = (self.masses[rows] * (column >= self.atoms)).sum(axis=1)
        continuous = (self.weights[rows] * shares.clip(0)).sum(axis=1)
        total: Floats = continuous + jumps
        return total


class _Window(NamedTuple):
    """The neighbours of some curves, with their kernel weights.

    Attributes:
        near: The neighbours' row numbers, of shape (curves, neighbours).
        weights: Their weights, of the same shape; 0 if the response is an
            atom.
        masses: The neighbours' weight on each atom, of shape (curves, atoms).
    """

    near: Indices
    weights: Floats
    masses: Floats


class ConditionalDistribution:
    """A kernel density of the neighbours' responses, for one target.

    The neighbours give either their responses, or their held-out residuals
    added to the new prediction. They are the nearest rows in one of two views:
    by prediction, or by curve. These two choices, the number of neighbours and
    the bandwidth in y are made by the held-out logarithmic score, unless
    `choice` gives them. Last, the tails are adjusted to hold their share of
    the held-out responses. A value that many rows have, such as a count, stays
    a point mass.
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
        # Work with (y - origin) / unit, so that nothing overflows and no
        # choice depends on the units of y.
        self._origin = 0 if self._ends_at_0 else y[0] + rule.mean(y - y[0])
        self._unit = np.abs(y - self._origin).max() or TIE * (abs(y[0]) or 1)
        self._y = self._scaled(y)
        self._held_out = self._scaled(peers.held_out[:, target])
        # The standard deviations of the responses, and of the residuals. The
        # list is indexed by `is_moved`.
        self._spreads = [
            max(float(np.std(self._draws(moved))), TIE)
            for moved in (False, True)
        ]
        self.choice = choice or self._best_choice()
        self._log_odds = self._held_out_log_odds()
        self._sharpness = 1.0
        if (
            len(self._atoms) == 0
            and round(effective_size(rule)) >= _FEWEST_TO_CALIBRATE
        ):
            # Choose the sharpness that makes the range from 5% to 95% equal to
            # the conformal interval of 90%.
            usual = conformal_quantile(self._log_odds, rule, 0.9)
            self._sharpness = float(logit(0.95) / usual.clip(*_LOG_ODDS_RANGE))

    def interval(
        self, new: NewCurves, level: float, workers: Workers
    ) -> Floats:
        """Return conformal intervals of this level, of shape (curves, 2).

        Each is the central range of the curve's distribution, between the two
        quantiles that enclosed this share of the held-out responses.
        """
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
        # One atom may hold so many held-out rows that the range has no width.
        # That is too narrow for a curve whose missing points leave its atom
        # uncertain, so such a curve gets the range at the nominal level.
        nominal = float(logit((1 + level) / 2))
        is_uncertain = self._hidden_shares(new) > 1 - level
        if len(self._atoms) and log_odds < nominal and is_uncertain.any():
            return np.where(is_uncertain, central(nominal), bounds)
        return bounds

    def evaluate(
        self,
        function: Callable[[Mixtures, Indices], Floats],
        new: NewCurves,
        workers: Workers,
    ) -> Floats:
        """Apply a function to the distributions of new curves, block by block.

        ``function(mixtures, rows)`` gets a block's mixtures, in the units of
        y, and its places in the batch. The results are stacked. The mixtures
        are widened for curves that are strange or have missing points.
        """
        means = self._scaled(new.values[:, self._target])
        excess = new.novelty.excess[:, np.newaxis]
        outlyingness = new.novelty.outlyingness[:, np.newaxis]
        spreads = new.novelty.spread[:, np.newaxis]
        # The distance from each prediction to the farthest training response.
        reach = np.maximum(self._y.max() - means, means - self._y.min())
        hidden = np.sqrt(new.hidden[:, [self._target]]) / self._unit
        # A strange or incomplete curve may have a response that is no atom. So
        # this share of the atoms' mass moves to the wide last component.
        released_shares = np.maximum(outlyingness, self._hidden_shares(new))

        def work(block: Floats, rows: slice) -> Floats:
            window = self._window(block, self.choice.n_neighbors)
            plain = self._mixtures(window, means[rows], self.choice)
            # Step 1: stretch the mixture of a strange curve around its mean.
            middle = plain.centers[:, -1:]
            offsets = plain.centers - middle
            squares = offsets**2 + (plain.scales / _LOGISTIC) ** 2
            # Half of a normal 90% range, leaving the wide component aside.
            radius = _NORMAL_RADIUS * np.sqrt(
                (plain.weights * squares)[:, :-1].sum(1)
            )
            needed = reach[rows] / radius.clip(TIE)
            factor = spreads[rows] * stretch(
                excess[rows], needed[:, np.newaxis]
            )
            centers = middle + factor * offsets
            # Step 2: add the variance due to missing points to each component.
            # The sharpness is meant for the residuals alone, so this part is
            # enlarged to offset it.
            added = self._sharpness * _LOGISTIC * hidden[rows]
            scales = self._unit * np.hypot(factor * plain.scales, added)
            # Step 3: move mass from the atoms, and return to the units of y.
            released = released_shares[rows]
            plain.weights[:, -1] += (released * plain.masses).sum(axis=1)
            found = plain._replace(
                centers=self._origin + self._unit * centers,
                scales=scales.clip(_ROUNDING * abs(self._origin)),
                atoms=self._atoms,
                masses=(1 - released) * plain.masses,
                sharpness=self._sharpness,
            )
            return function(found, new.rows[rows])

        return self._peers.to(self.choice.view, new, workers).stack(
            work, "Distributions"
        )

    def _hidden_shares(self, new: NewCurves) -> Floats:
        """Return the share of each curve's variance due to its missing points.

        The rest is the variance of the residuals. The shape is (curves, 1).
        """
        hidden = new.hidden[:, [self._target]] / self._unit / self._unit
        return hidden / (hidden + self._spreads[True] ** 2)

    def _held_out_log_odds(self) -> Floats:
        """Return the conformal score of each training row.

        It is the absolute log-odds of the row's held-out distribution function
        at its response: 0 at the median, and large in either tail.
        """

        def log_odds(block: Floats, rows: slice) -> Floats:
            window = self._window(block, self.choice.n_neighbors)
            found = self._mixtures(window, self._held_out[rows], self.choice)
            top = found.cdf(self._y[rows, np.newaxis])[:, 0]
            # At an atom the function jumps; take the level nearest to 1/2.
            mass = (found.masses * self._on_atoms[rows]).sum(axis=1)
            place = np.clip(0.5, top - mass, top).clip(
                _LOG_ODDS_TAIL, 1 - _LOG_ODDS_TAIL
            )
            return np.asarray(np.abs(logit(place)))

        return self._peers.among(self.choice.view).stack(
            log_odds, "Distributions"
        )

    def _best_choice(self) -> SpreadChoice:
        """Return the settings with the best held-out logarithmic score."""
        counts = self._peers.counts[::-1]
        peers = self._peers
        subset = seeded_subset(len(self._y), _CHOOSING_ROWS)
        choices = [
            SpreadChoice(0, int(count), is_moved, share)
            for count in counts
            for is_moved in (True, False)
            for share in _SHARES
        ]

        def losses(block: Floats, rows: slice) -> Floats:
            """Return negative log-likelihoods, of shape (rows, choices)."""
            windows = {count: self._window(block, count) for count in counts}
            at = subset[rows]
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
                    peers.among(view, subset).stack(losses, "Distributions"),
                    subset,
                )
                for view in peers.views
            ]
        )
        # `table` has the shape (views, choices). first_minimum needs positive
        # errors, hence the exponential.
        best = int(first_minimum(np.exp(table - table.min()).ravel(), 1))
        return choices[best % len(choices)]._replace(
            view=best // len(choices),
            atoms=tuple(self._atoms.tolist()),
            ends_at_zero=self._ends_at_0,
        )

    def _scaled(self, values: Floats) -> Floats:
        """Convert values of y to the working units, clipping at any floor."""
        scaled = (values - self._origin) / self._unit
        return scaled.clip(0) if self._ends_at_0 else scaled

    def _draws(self, is_moved: bool) -> Floats:
        """Return the held-out residuals if `is_moved`, else the responses."""
        return self._y - is_moved * self._held_out

    def _window(self, block: Floats, count: int) -> _Window:
        """Weigh the `count` nearest rows by the Epanechnikov kernel.

        `block` holds distances, of shape (curves, training rows).
        """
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
        """Return a component for each neighbour, and last a wide one.

        `predicted` has the shape (curves,). It and the result are in the
        working units of `_scaled`.
        """
        is_moved = choice.is_moved
        share = choice.share

        # Step 1: find the neighbours' weighted mean and standard deviation.
        total = window.weights.sum(axis=1, keepdims=True)
        draws = self._draws(is_moved)[window.near]
        weights = window.weights / total.clip(TIE)
        mean = (weights * draws).sum(axis=1, keepdims=True)
        draws -= mean
        whole = self._spreads[is_moved]
        spread = np.sqrt((weights * draws**2).sum(axis=1, keepdims=True))
        # A new draw lies farther from the local mean than the draws that gave
        # that mean, the more so the fewer they are.
        inverse_count = (weights**2).sum(axis=1, keepdims=True)
        growth = np.sqrt(1 + 2 * inverse_count * self._rule.scans_per_sample)

        # Step 2: place a component at each neighbour's draw.
        shape = len(draws), draws.shape[1] + 1
        centers = np.zeros(shape)
        scales = np.zeros(shape)
        component_weights = np.zeros(shape)
        # Shrink the centres, to offset the variance that the bandwidth adds.
        centers[:, :-1] = draws * (growth * (1 - share**2) ** 0.5)
        centers += mean + is_moved * predicted[:, np.newaxis]
        scales[:, :-1] = (
            _LOGISTIC * share * growth * spread.clip(_LEAST_SPREAD * whole)
        )

        # Step 3: give the weight of one more row, 1 / (n + 1), to a wide
        # component and the atoms, for a response unlike any neighbour's.
        extra_weight = 1 / (effective_size(self._rule) + 1)
        scales[:, -1:] = np.maximum(spread, whole)
        component_weights[:, :-1] = window.weights * (1 - extra_weight)
        component_weights[:, -1] = extra_weight * max(
            1 - self._atom_shares.sum(), 0
        )
        masses = (
            window.masses * (1 - extra_weight)
            + extra_weight * self._atom_shares
        )
        floor = 0 if self._ends_at_0 else None
        return Mixtures(
            centers,
            scales,
            component_weights,
            self._scaled(self._atoms),
            masses,
            floor,
        )


def _atoms(y: Floats, rule: HeldOutRule) -> Floats:
    """Return the values that so many rows have as to be point masses."""
    values, codes = np.unique(y, return_inverse=True)
    shares = np.bincount(codes, group_shares(rule))
    least = max(_ATOM_SHARE, _ATOM_ROWS / effective_size(rule))
    is_atom = shares >= least * (1 - TIE)
    # If atoms hold most rows, y is a count or a score, and every value that is
    # repeated is an atom.
    if shares[is_atom].sum() > 0.5:
        is_atom = np.bincount(codes) > rule.scans_per_sample
    return values[is_atom]


def _ends_at_zero(y: Floats) -> bool:
    """Whether a target is never negative, and skewed or often 0."""
    standard = (y - y.mean()) / (y.std() if np.ptp(y) else 1)
    is_skewed = (standard**3).mean() > 1
    return bool(y.min() >= 0 and (is_skewed or (y == 0).sum() > 1))
