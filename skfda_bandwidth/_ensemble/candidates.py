"""The fits that the automatic models try under each metric."""

from functools import partial
from typing import NamedTuple

from .._estimators.local_linear import (
    LocalLinearClassifier,
    LocalLinearRegressor,
)
from .._estimators.nadaraya_watson import (
    NadarayaWatsonClassifier,
    NadarayaWatsonRegressor,
)
from .._estimators.single import SingleMetricEstimator
from .._numerics.sampling import SCORED_CURVES
from .._typing import MetricLike
from ..metrics._foreign import as_semimetric
from ..selection import KNeighborsSelector
from .bank import prior_weight

_GLOBAL_COMPONENTS = 300


class Candidate(NamedTuple):
    """An estimator, its name in the report, and its weight beforehand."""

    name: str
    estimator: SingleMetricEstimator
    prior: float = 1


def candidates_under(
    metric: MetricLike, *, classifies: bool
) -> list[Candidate]:
    """Return an unfitted estimator of each kind that the metric allows."""
    constant = (
        NadarayaWatsonClassifier if classifies else NadarayaWatsonRegressor
    )
    found = [
        Candidate(
            "local constant",
            constant(
                metric=metric,
                bandwidth=KNeighborsSelector(
                    max_samples=SCORED_CURVES, calibrate=classifies
                ),
            ),
        )
    ]
    if as_semimetric(metric).is_euclidean:
        kind = LocalLinearClassifier if classifies else LocalLinearRegressor
        linear = partial(kind, metric=metric, drop_gross_errors=False)
        prior = prior_weight(metric, classifies=classifies)
        whole = linear(
            n_neighbors="all",
            max_samples=SCORED_CURVES,
            max_components=_GLOBAL_COMPONENTS,
        )
        found += [
            Candidate(
                "local linear",
                linear(n_neighbors="local", max_samples=SCORED_CURVES),
                prior,
            ),
            Candidate("linear", whole, prior),
        ]
    return found
