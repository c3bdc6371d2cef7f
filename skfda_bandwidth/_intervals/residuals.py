"""From held-out predictions to intervals, distributions, bands and sets."""

from collections.abc import Sequence
from typing import cast

import numpy as np
from scipy.stats import chi
from skfda.misc.kernels import epanechnikov

from .._dependence.training import TrainingSet
from .._fdata.curves import Curves
from .._numerics.arrays import TIE, Floats, Indices, Mask, first_minimum
from .._numerics.workers import Workers
from .._outliers.domain import stretch
from .._typing import MetricLike
from ..selection._distances import DistanceRows
from ..selection._splits import hidden_sums, rule_among
from ..selection._windows import neighbor_radii, window_means
from .distribution import ConditionalDistribution
from .peers import NewCurves, Peers, SpreadChoice, conformal_quantile
from .probabilities import class_scores

# What a gap hides of a response curve is smooth. A band holds all of it, by
# Scheffe's bound, if it varies in this many ways.
_HIDDEN_DIMENSIONS = 3


class Bands:
    """The largest residual along each curve, in units of its usual size.

    That size is a mean over the rows at each point, times a mean over the
    neighbours in whichever view and count predict it best.
    """

    def __init__(self, peers: Peers, choice: SpreadChoice | None) -> None:
        self._peers = peers
        rule = peers.training.rule
        response = peers.training.response
        sizes = np.abs(response.at_points(response.values - peers.held_out))
        total = rule.weights @ sizes
        mass = rule.weights.sum()
        self._widths = self._floored(total / mass)
        # A row's own residuals would widen the band just where it needs it.
        left = mass - hidden_sums(rule, np.ones((len(rule), 1)))
        others = (total - hidden_sums(rule, sizes)) / left.clip(TIE)
        self._largest = (sizes / self._floored(others)).max(1, keepdims=True)
        self.choice = choice or self._best_choice()
        self._count = np.array([self.choice.n_neighbors])
        own = self._levels(peers.among(self.choice.view), self._count)
        self._scores = self._largest / own

    def _best_choice(self) -> SpreadChoice:
        peers = self._peers
        levels = np.array(
            [self._levels(peers.among(v), peers.counts) for v in peers.views]
        )
        errors = peers.training.rule.mean(
            np.square(levels - self._largest).transpose(1, 0, 2)
        )
        best = int(first_minimum(errors.ravel(), 1))
        view, place = divmod(best, errors.shape[1])
        return SpreadChoice(view, int(peers.counts[place]))

    def interval(
        self, new: NewCurves, level: float, workers: Workers
    ) -> Floats:
        """Return the two ends, by curve and point."""
        training = self._peers.training
        ratio = conformal_quantile(self._scores, training.rule, level)
        local = self._levels(
            self._peers.to(self.choice.view, new, workers), self._count
        )
        radii = local * ratio * self._widths
        middle = training.response.at_points(new.values)
        known = training.response.at_points(training.response.values)
        reach = np.maximum(known.max(0) - middle, middle - known.min(0))
        radii *= new.novelty.spread[:, np.newaxis]
        radii *= stretch(new.novelty.excess[:, np.newaxis], reach / radii)
        hidden = chi.ppf(level, _HIDDEN_DIMENSIONS) * np.sqrt(new.hidden)
        radii = np.hypot(radii, hidden)
        return np.stack([middle - radii, middle + radii], axis=-1)

    def _levels(self, distances: DistanceRows, counts: Indices) -> Floats:
        """Return the neighbours' mean largest ratio, by row and count."""

        def means(block: Floats, rows: slice) -> Floats:
            radii = neighbor_radii(block, counts)
            weights = distances.rule.weights
            return window_means(
                block, self._largest, radii, epanechnikov, weights
            ).means[..., 0]

        return distances.stack(means, "Bands") + 0.05 * (
            self._largest.mean() or 1
        )

    def _floored(self, widths: Floats) -> Floats:
        """Keep each width above a twentieth of its coordinate's mean."""
        size = cast(
            Curves, self._peers.training.response.template
        ).dim_codomain
        by_point = widths.reshape(*widths.shape[:-1], -1, size)
        usual = by_point.mean(axis=-2, keepdims=True)
        least = 0.05 * np.where(usual > 0, usual, TIE)
        return np.maximum(by_point, least).reshape(widths.shape)


class ResidualModel:
    """How the responses scatter around a model's predictions.

    Attributes:
        peers: The held-out rows.
        distributions: For numbers, that of each target. Intervals are its
            central ranges.
        bands: For response curves.
        choices: What was chosen for those; given, they are not chosen again.
    """

    def __init__(
        self,
        training: TrainingSet,
        held_out: Floats,
        metrics: list[MetricLike],
        choices: list[SpreadChoice] | None,
    ) -> None:
        self.peers = Peers(training, held_out, metrics)
        response = training.response
        given: Sequence[SpreadChoice | None] = choices or [
            None for _ in range(response.n_targets)
        ]
        self.bands = None
        self.distributions = []
        if response.template is not None:
            self.bands = Bands(self.peers, given[0])
        elif response.classes is None:
            self.distributions = [
                ConditionalDistribution(self.peers, target, choice)
                for target, choice in enumerate(given)
            ]
        self.choices = [
            each.choice for each in (self.bands, *self.distributions) if each
        ]

    def interval(
        self, new: NewCurves, level: float, workers: Workers
    ) -> Floats:
        """Return the two ends, by curve and by target or point."""
        if self.bands is not None:
            return self.bands.interval(new, level, workers)
        return np.stack(
            [d.interval(new, level, workers) for d in self.distributions], 1
        )

    def likely_classes(
        self, new: NewCurves, level: float, workers: Workers, *, by_class: bool
    ) -> Mask:
        """Return conformal sets; each holds at least its likeliest class."""
        training = self.peers.training
        rule = self.peers.training.rule
        truth = training.response.values
        scores = class_scores(
            new.values, self.peers.to(1, new, workers), truth
        )
        own = class_scores(self.peers.held_out, self.peers.among(1), truth)
        given = -(own * truth).sum(axis=1)
        if by_class:
            bars = np.zeros(truth.shape[1])
            for j in np.flatnonzero(truth.any(axis=0)):
                rows = np.flatnonzero(truth[:, j])
                bars[j] = -conformal_quantile(
                    given[rows],
                    rule_among(rule, rows),
                    level,
                    "curves of each class",
                )
        else:
            bars = -conformal_quantile(given, rule, level)
        lowered = (
            bars.clip(0)
            * (
                (1 - new.novelty.outlyingness)
                / new.novelty.spread.clip(1) ** 2
            )[:, np.newaxis]
        )
        least = np.minimum(lowered, scores.max(axis=1, keepdims=True))
        return np.asarray(scores >= least * (1 - TIE))
