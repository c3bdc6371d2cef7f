"""The training rows that tell how far a new prediction may be off.

The peers are training rows with held-out predictions, each made without the
row itself and those that depend on it. Intervals rest on the residuals of a
new curve's nearest peers, and on a conformal quantile of their scores.

See "Distributions, intervals and bands" in docs/methods.md.
"""

import math
from typing import NamedTuple

import numpy as np

from .._dependence.training import TrainingSet
from .._numerics.arrays import Floats, Indices
from .._numerics.euclidean import EuclideanMeasure
from .._numerics.workers import Workers
from .._outliers.domain import Novelty
from .._smoothers.embedding import embed, plain_metric, problem_under
from .._typing import Data, MetricLike
from .._validation import warn
from ..metrics._foreign import learns_from_y
from ..selection._distances import DistanceRows
from ..selection._held_out import HeldOutRule
from ..selection._local import geometric_counts
from ..selection._splits import effective_size, group_shares

# With fewer neighbours, the local spread is itself mostly noise. More cost
# time in every interval, and add little.
_FEWEST_NEIGHBORS = 20
_MOST_NEIGHBORS = 400
# The numbers of neighbours that are tried between those two.
_COUNTS_TRIED = 5
# Keeps rounding from moving a level that falls exactly on a rank.
_LEVEL_TOLERANCE = 1e-9


def conformal_quantile(
    scores: Floats,
    rule: HeldOutRule,
    level: float,
    of: str = "training curves",
) -> Floats:
    """Return the bound that a new score stays within with probability `level`.

    It is the quantile of the held-out `scores`, of shape (n,) or (n, columns),
    at level * (n + 1) / n. Here n is the effective number of rows under
    `rule`, and each group counts once. With too few rows the bound is
    infinite, and a warning calls the rows by the words `of`.
    """
    n = effective_size(rule)
    share = level * (n + 1) / n - _LEVEL_TOLERANCE
    if share > 1:
        warn(
            f"confidence_level={level:g} needs at least "
            f"{math.ceil(level / (1 - level) - _LEVEL_TOLERANCE)} "
            f"{of} or "
            f"groups; with {n:.3g} the intervals are infinite, and sets hold "
            "the classes in any case. Lower the level or add curves."
        )
        return np.full(scores.shape[1:], np.inf)
    return np.quantile(
        scores,
        max(share, 0),
        axis=0,
        weights=group_shares(rule),
        method="inverted_cdf",
    )


class SpreadChoice(NamedTuple):
    """What was chosen to tell how far a response may lie from its prediction.

    Attributes:
        view: 0 if neighbours are found by prediction, and 1 if by curve.
        n_neighbors: The number of neighbours that give the spread.
        is_moved: For numbers, whether the neighbours give their residuals,
            moved to the new prediction, and not their responses.
        share: The bandwidth in y, over the local standard deviation.
        atoms: The values of y that have a probability of their own.
        ends_at_zero: Whether y cannot be negative.
    """

    view: int
    n_neighbors: int
    is_moved: bool = True
    share: float = 0
    atoms: tuple[float, ...] = ()
    ends_at_zero: bool = False


class NewCurves(NamedTuple):
    """Some rows of a batch, their predictions, and how strange they are.

    Attributes:
        data: The curves.
        values: The predicted response values.
        novelty: How each compares with the training curves.
        rows: Their places in the batch.
        hidden: A variance that adds to that of the residuals, as for a curve
            with missing points; of shape (curves, targets or points).
    """

    data: Data
    values: Floats
    novelty: Novelty
    rows: Indices
    hidden: Floats


class Peers:
    """Training rows with their held-out predictions, in two views.

    Rows are alike in view 0 if their predictions are, as noise often grows
    with the response, and in view 1 if their curves are.
    """

    views = 0, 1

    def __init__(
        self,
        training: TrainingSet,
        held_out: Floats,
        metrics: list[MetricLike],
    ) -> None:
        self.training = training
        self.held_out = held_out
        # Under a metric that learnt from y, the training rows' neighbours
        # depend on their errors, unlike those of new curves. So avoid one.
        blind = [metric for metric in metrics if not learns_from_y(metric)]
        self._metric = blind[0] if blind else plain_metric(training)
        problem = problem_under(self._metric, training)
        points = training.response.coordinates(held_out)
        self._views = (
            (points, EuclideanMeasure(points)),
            (problem.whole, problem.measure),
        )

    @property
    def counts(self) -> Indices:
        """The numbers of neighbours from which a spread may be measured."""
        rule = self.training.rule
        fewest = round(_FEWEST_NEIGHBORS * rule.scans_per_sample)
        most = min(rule.most_neighbors, max(_MOST_NEIGHBORS, fewest))
        return geometric_counts(fewest, most, _COUNTS_TRIED)

    def among(self, view: int, rows: Indices | None = None) -> DistanceRows:
        """Return the distances from some of the rows, or all, to all."""
        own = np.arange(len(self.training)) if rows is None else rows
        points, measure = self._views[view]
        return DistanceRows(points[own], measure, self.training.rule, own)

    def to(self, view: int, new: NewCurves, workers: Workers) -> DistanceRows:
        """Return the distances from new curves to the rows."""
        if view:
            queries = embed(self._metric, self.training.columns_of(new.data))
        else:
            queries = self.training.response.coordinates(new.values)
        return DistanceRows(
            queries, self._views[view][1], self.training.rule, None, workers
        )
