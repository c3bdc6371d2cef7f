"""The fits that the automatic models try under each metric."""

from collections.abc import Callable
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
from .._typing import MetricLike
from ..metrics._foreign import as_semimetric
from ..selection import KNeighborsSelector
from .bank import prior_weight

# Enough to rank the fits; each is still predicted from all the curves.
SCORED_CURVES = 1000
_GLOBAL_COMPONENTS = 300
# How far beyond the range of y a linear fit may go, as a share of the range.
_OVERSHOOT = 0.5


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
                bandwidth=KNeighborsSelector(max_samples=SCORED_CURVES),
            ),
        )
    ]
    if as_semimetric(metric).is_euclidean:
        linear: Callable[..., SingleMetricEstimator] = (
            partial(LocalLinearClassifier, metric=metric)
            if classifies
            else partial(
                LocalLinearRegressor, metric=metric, overshoot=_OVERSHOOT
            )
        )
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
