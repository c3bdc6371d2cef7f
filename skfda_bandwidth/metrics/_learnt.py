"""What the semimetrics that learn from data share."""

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

# Each step of the learning costs the cube of this.
LEARNING_CURVES = 400
# Dependent rows in time order are thinned, but not below this many.
_FEWEST_THINNED = 60


class LearntSemimetric(VersionedEstimator, Semimetric[Embedding]):
    """A semimetric whose ``embed`` puts X in the form seen in ``fit``.

    Attributes:
        learnt_rows: The only rows whose responses fit saw, if it keeps to a
            sample. The other rows can be scored without a refit.
    """

    learnt_rows: Indices | None = None

    def _embed_pair(self, X: DataLike, Y: DataLike | None) -> tuple[Any, Any]:
        a = self.embed(X)
        return a, a if Y is None else self.embed(Y)

    def _keeps_its_fit(self, y: DataLike | None) -> bool:
        """Whether this is a refit without the y that it learnt from.

        scikit-fda's neighbours estimators refit their metric that way.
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


def sees_only_rounding(metric: AnySemimetric, X: Curves | Floats) -> bool:
    """Whether curves or numbers are equal under a fitted metric but for that.

    A metric without coordinates may jump at the least change, as one that
    counts mismatches does. For it the values themselves are judged.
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
    """The rows of some samples whose noise is independent, and their rule."""

    rows: Indices
    rule: HeldOutRule

    @classmethod
    def of(
        cls, rule: HeldOutRule, most: int = LEARNING_CURVES
    ) -> "LearningSet":
        """Take `LEARNING_CURVES` samples; of unscored ones, up to `most`."""
        n_samples = int(rule.samples.max()) + 1
        step = max(min(1 + rule.gap // 2, n_samples // _FEWEST_THINNED), 1)
        samples = np.arange(0, n_samples, step)
        size = LEARNING_CURVES
        # Rows that the weights never saw can be scored without a refit.
        apart = visible_to_all(rule, seeded_subset(len(rule), SCORED_CURVES))
        spare = np.intersect1d(samples, rule.samples[apart])
        if len(spare) >= size:
            samples = spare
            size = most
        samples = samples[seeded_subset(len(samples), size)]
        rows = np.flatnonzero(np.isin(rule.samples, samples))
        return cls(rows, rule_among(rule, rows))

    @property
    def weights(self) -> Floats:
        """How much each sample counts."""
        samples = self.rule.samples
        return np.bincount(samples, self.rule.weights) / np.bincount(samples)

    def means(self, values: Floats) -> Floats:
        """Return the mean over each sample's scans, of values at the rows."""
        return sample_means(self.rule, values)
