"""The base class and the helpers of the semimetrics that learn from data.

`LearningSet` chooses the samples that a metric learns from. A sample is a
specimen with one measured response, and its rows are its scans. The choice
follows the held-out rule, which hides from each row its own group and the rows
within `gap` positions of it.

The scored rows are the random subset of at most `SCORED_CURVES` training rows
on which held-out errors are computed.
"""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._dependence.training import SCORED_CURVES
from .._fdata.curves import Curves, values_of, with_values
from .._fitted_state import VersionedEstimator
from .._numerics.arrays import Floats, Indices, seeded_subset
from .._numerics.components import is_only_rounding
from .._typing import DataLike
from ..selection._held_out import HeldOutRule
from ..selection._splits import rule_among, sample_means, visible_to_all
from ._base import Embedding, Semimetric
from ._wasserstein import WassersteinDistance

# The number of samples that one step of learning uses. The time of a step
# grows with the cube of it.
LEARNING_CURVES = 400
# Serially dependent samples are thinned, but not below this many.
_FEWEST_THINNED = 60


class LearntSemimetric(VersionedEstimator, Semimetric[Embedding]):
    """A semimetric whose ``embed`` puts X in the form seen in ``fit``.

    Attributes:
        learnt_rows: The only rows whose responses fit saw, if it keeps to a
            subset. The other rows can be scored without a refit.
    """

    learnt_rows: Indices | None = None

    def _embed_pair(self, X: DataLike, Y: DataLike | None) -> tuple[Any, Any]:
        """Embed X and Y (by default X), each in the form seen in fit."""
        a = self.embed(X)
        return a, a if Y is None else self.embed(Y)

    def _keeps_its_fit(self, y: DataLike | None) -> bool:
        """Whether `fit` should return at once, and keep what it has learnt.

        scikit-fda's neighbours estimators refit their metric without y. A
        metric that needs y then keeps its earlier fit, or raises a ValueError
        if it has none.
        """
        if y is not None or not self.uses_response:
            return False
        if not any(name.endswith("_") for name in vars(self)):
            raise ValueError(
                f"{type(self).__name__} needs y to learn from, and "
                "scikit-fda's estimators pass none. Call its fit(X, y) first."
            )
        return True

    def _check_fitted(self) -> None:
        check_is_fitted(
            self,
            msg="This %(name)s learns from data and is not fitted. Call its "
            "fit method first: KernelRegression, KMeans and "
            "AgglomerativeClustering do not.",
        )


AnySemimetric: TypeAlias = Semimetric[Any]


def check_euclidean(metric: AnySemimetric) -> None:
    """Refuse a metric that has no coordinates."""
    if not metric.is_euclidean:
        raise ValueError(
            f"metric={metric!r} has no Euclidean embedding, which is needed "
            "here. Use L2Distance, DerivativeDistance, FPCADistance, "
            "WassersteinDistance(p=2) or, for a mixed frame, "
            "EuclideanSumDistance; NadarayaWatsonRegressor takes any metric."
        )


def differs_only_by_rounding(
    metric: AnySemimetric, X: Curves | Floats
) -> bool:
    """Whether the rows of X differ only by rounding, under a fitted metric.

    X holds curves or numbers. The test perturbs their last digits, and
    compares how far that moves the metric's coordinates with how far apart the
    rows are.

    A metric without coordinates may jump at the least change, as one that
    counts mismatches does. For such a metric the test uses the values of X.
    """
    has_points = metric.is_euclidean or isinstance(metric, WassersteinDistance)

    def view(values: Floats) -> Floats:
        if not has_points:
            return values
        rows = values if isinstance(X, np.ndarray) else with_values(X, values)
        return metric.coordinates(metric.embed(rows))

    values = X if isinstance(X, np.ndarray) else values_of(X)
    return bool(is_only_rounding(view, values).all())


class LearningSet(NamedTuple):
    """The training rows that a metric learns from.

    Attributes:
        rows: All scans of the chosen samples, ascending. The samples are
            spaced so that their noise is roughly independent.
        rule: The held-out rule among those rows.
    """

    rows: Indices
    rule: HeldOutRule

    @classmethod
    def of(
        cls, rule: HeldOutRule, most: int = LEARNING_CURVES
    ) -> "LearningSet":
        """Choose up to `LEARNING_CURVES` samples at random.

        If at least that many samples are hidden from none of the scored rows,
        choose among them only, and take up to `most`.
        """
        # Thin serially dependent samples to about one in every half gap.
        n_samples = int(rule.samples.max()) + 1
        step = max(min(1 + rule.gap // 2, n_samples // _FEWEST_THINNED), 1)
        samples = np.arange(0, n_samples, step)

        # Prefer samples that are independent of the scored rows. Those rows
        # then give an honest error without a refit of the metric.
        size = LEARNING_CURVES
        scored = seeded_subset(len(rule), SCORED_CURVES)
        apart = visible_to_all(rule, scored)
        unscored = np.intersect1d(samples, rule.samples[apart])
        if len(unscored) >= size:
            samples = unscored
            size = most
        samples = samples[seeded_subset(len(samples), size)]
        rows = np.flatnonzero(np.isin(rule.samples, samples))
        return cls(rows, rule_among(rule, rows))

    @property
    def weights(self) -> Floats:
        """The mean weight of each sample's scans, of shape (samples,)."""
        samples = self.rule.samples
        return np.bincount(samples, self.rule.weights) / np.bincount(samples)

    def means(self, values: Floats) -> Floats:
        """Average each sample's scans: from (rows, p) to (samples, p)."""
        return sample_means(self.rule, values)
