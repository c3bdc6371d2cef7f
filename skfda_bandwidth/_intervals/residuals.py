"""From held-out predictions to intervals, distributions, bands and sets.

`ResidualModel` serves all three kinds of response. Numbers get a conditional
distribution, curves a conformal band, and classes a conformal set. All rest on
the peers: training rows with their held-out predictions, among which
neighbours are found in two views, by prediction (0) or by curve (1).

See "Distributions, intervals and bands" in docs/methods.md.
"""

from collections.abc import Sequence

import numpy as np
from scipy.stats import chi
from skfda.misc.kernels import epanechnikov

from .._dependence.training import TrainingSet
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

# The error that missing points cause in a response curve is smooth. A band
# holds all of it, by Scheffe's bound, if it has this many dimensions.
_HIDDEN_DIMENSIONS = 3
# This share of the mean size is added to a local size, and is the floor on a
# width, so that no residual is divided by nearly 0.
_LEAST_SHARE = 0.05


class Bands:
    """Simultaneous conformal bands for response curves.

    A row's score is its largest absolute residual along the curve, in units of
    the usual size. That size is a product of two factors. The width is the
    mean absolute residual at each point. The local size is the mean, over the
    row's neighbours, of their largest ratio of residual to width.
    """

    def __init__(self, peers: Peers, choice: SpreadChoice | None) -> None:
        self._peers = peers
        rule = peers.training.rule
        response = peers.training.response
        # Step 1: find the width at each point. `sizes` is (rows, points).
        sizes = np.abs(response.at_points(response.values - peers.held_out))
        total = rule.weights @ sizes
        mass = rule.weights.sum()
        self._widths = self._floored(total / mass)
        # Step 2: divide each row's residuals by the widths of the rows that it
        # may see. Its own residuals would widen the band just where they are
        # large, and make its score too small.
        left = mass - hidden_sums(rule, np.ones((len(rule), 1)))
        others = (total - hidden_sums(rule, sizes)) / left.clip(TIE)
        self._largest_ratios = (sizes / self._floored(others)).max(
            1, keepdims=True
        )
        # Step 3: divide the largest ratio by the neighbours' mean of it.
        self.choice = choice or self._best_choice()
        self._count = np.array([self.choice.n_neighbors])
        own = self._local_sizes(peers.among(self.choice.view), self._count)
        self._scores = self._largest_ratios / own

    def _best_choice(self) -> SpreadChoice:
        """Choose the view and count that best predict the largest ratios."""
        peers = self._peers
        levels = np.array(
            [
                self._local_sizes(peers.among(v), peers.counts)
                for v in peers.views
            ]
        )
        errors = peers.training.rule.mean(
            np.square(levels - self._largest_ratios).transpose(1, 0, 2)
        )
        best = int(first_minimum(errors.ravel(), 1))
        view, place = divmod(best, errors.shape[1])
        return SpreadChoice(view, int(peers.counts[place]))

    def interval(
        self, new: NewCurves, level: float, workers: Workers
    ) -> Floats:
        """Return the lower and upper ends, of shape (curves, points, 2)."""
        training = self._peers.training
        ratio = conformal_quantile(self._scores, training.rule, level)
        local = self._local_sizes(
            self._peers.to(self.choice.view, new, workers), self._count
        )
        radii = local * ratio * self._widths
        middle = training.response.at_points(new.values)
        known = training.response.at_points(training.response.values)
        # Widen the bands of strange curves, and then add the error due to
        # missing points.
        reach = np.maximum(known.max(0) - middle, middle - known.min(0))
        radii *= new.novelty.spread[:, np.newaxis]
        radii *= stretch(new.novelty.excess[:, np.newaxis], reach / radii)
        hidden = chi.ppf(level, _HIDDEN_DIMENSIONS) * np.sqrt(new.hidden)
        radii = np.hypot(radii, hidden)
        return np.stack([middle - radii, middle + radii], axis=-1)

    def _local_sizes(self, distances: DistanceRows, counts: Indices) -> Floats:
        """Return the neighbours' mean largest ratio, as (rows, counts).

        `distances` go from those rows to the peers, and `counts` has the
        numbers of neighbours to average over.
        """

        def means(block: Floats, rows: slice) -> Floats:
            radii = neighbor_radii(block, counts)
            weights = distances.rule.weights
            return window_means(
                block, self._largest_ratios, radii, epanechnikov, weights
            ).means[..., 0]

        floor = _LEAST_SHARE * (self._largest_ratios.mean() or 1)
        return distances.stack(means, "Bands") + floor

    def _floored(self, widths: Floats) -> Floats:
        """Keep each width above a twentieth of its coordinate's mean.

        The last axis of `widths` runs over the points, and within each point
        over the coordinates of the response curves.
        """
        template = self._peers.training.response.template
        assert template is not None  # Only response curves have bands.
        size = template.dim_codomain
        by_point = widths.reshape(*widths.shape[:-1], -1, size)
        usual = by_point.mean(axis=-2, keepdims=True)
        least = _LEAST_SHARE * np.where(usual > 0, usual, TIE)
        return np.maximum(by_point, least).reshape(widths.shape)


class ResidualModel:
    """How the responses scatter around a model's predictions.

    Attributes:
        peers: The held-out rows.
        distributions: For numbers, the conditional distribution of each
            target. Intervals are its central ranges.
        bands: For response curves, their bands; otherwise None.
        choices: The settings of the bands or of each distribution. If they are
            passed in, as from a saved model, they are not chosen again.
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
        """Mark the classes in each conformal set, as (curves, classes).

        A set holds at least its likeliest class. With `by_class`, each class
        has its own threshold (Mondrian conformal prediction). See
        "Probabilities" in docs/methods.md.
        """
        training = self.peers.training
        rule = self.peers.training.rule
        truth = training.response.values
        scores = class_scores(
            new.values, self.peers.to(1, new, workers), truth
        )
        own = class_scores(self.peers.held_out, self.peers.among(1), truth)
        # Step 1: find the threshold that the held-out scores of the true
        # classes reach in this share of the rows.
        nonconformity = -(own * truth).sum(axis=1)
        if by_class:
            thresholds = np.zeros(truth.shape[1])
            for j in np.flatnonzero(truth.any(axis=0)):
                rows = np.flatnonzero(truth[:, j])
                thresholds[j] = -conformal_quantile(
                    nonconformity[rows],
                    rule_among(rule, rows),
                    level,
                    "curves of each class",
                )
        else:
            thresholds = -conformal_quantile(nonconformity, rule, level)
        # Step 2: lower it for strange curves, to 0 at the edge of the domain.
        factors = (1 - new.novelty.outlyingness) / new.novelty.spread.clip(
            1
        ) ** 2
        lowered = thresholds.clip(0) * factors[:, np.newaxis]
        least = np.minimum(lowered, scores.max(axis=1, keepdims=True))
        return np.asarray(scores >= least * (1 - TIE))
