"""From held-out predictions to intervals, distributions, bands and sets."""

import numpy as np

from .._numerics.arrays import TIE, Floats, Mask
from .._numerics.workers import Workers
from .._rows.training import TrainingSet
from .._typing import MetricLike
from ..selection._splits import rule_among
from .bands import Bands
from .conformal import conformal_quantile
from .distribution import ConditionalDistribution
from .peers import NewCurves, Peers
from .probabilities import class_scores


class ResidualModel:
    """How the responses scatter around a model's predictions.

    Attributes:
        peers: The held-out rows.
        distributions: For numbers, that of each target. Intervals are its
            central ranges.
        bands: For response curves.
    """

    def __init__(
        self,
        training: TrainingSet,
        held_out: Floats,
        metrics: list[MetricLike],
    ) -> None:
        self.peers, response = (
            Peers(training, held_out, metrics),
            training.response,
        )
        self.bands = None if response.template is None else Bands(self.peers)
        has_numbers = response.template is None and response.classes is None
        self.distributions = [
            ConditionalDistribution(self.peers, target)
            for target in range(response.n_targets * has_numbers)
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
        training, rule = self.peers.training, self.peers.training.rule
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
            * ((1 - new.novelty.doubt) / new.novelty.spread.clip(1) ** 2)[
                :, np.newaxis
            ]
        )
        least = np.minimum(lowered, scores.max(axis=1, keepdims=True))
        return np.asarray(scores >= least * (1 - TIE))
