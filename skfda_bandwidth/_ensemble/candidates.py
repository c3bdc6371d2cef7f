"""The fits that the automatic models try under each metric."""

from functools import partial
from typing import NamedTuple

from .._estimators.kernel_ridge import (
    KernelRidgeClassifier,
    KernelRidgeRegressor,
)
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
from ..metrics import BandWeightedDistance, JointDistance
from ..metrics._foreign import as_semimetric
from ..selection import KNeighborsSelector
from .bank import leading_part, prior_weight

_GLOBAL_COMPONENTS = 300


class Candidate(NamedTuple):
    """An estimator, its name in the report, and its weight beforehand."""

    name: str
    estimator: SingleMetricEstimator
    prior: float = 1
    is_favourite: bool = False


def candidates_under(
    metric: MetricLike, n_curves: int, *, classifies: bool
) -> list[Candidate]:
    """Return an unfitted estimator of each kind that suits the metric."""
    constant, linear, ridge = (
        (
            NadarayaWatsonClassifier,
            LocalLinearClassifier,
            KernelRidgeClassifier,
        )
        if classifies
        else (
            NadarayaWatsonRegressor,
            LocalLinearRegressor,
            KernelRidgeRegressor,
        )
    )
    selector = KNeighborsSelector(
        max_samples=SCORED_CURVES, calibrate=classifies
    )
    fits = [
        Candidate(
            "local constant", constant(metric=metric, bandwidth=selector)
        )
    ]
    if not as_semimetric(metric).is_euclidean:
        return fits
    prior = prior_weight(metric, classifies=classifies)
    part = leading_part(metric)
    shared = partial(
        linear,
        metric=metric,
        max_samples=SCORED_CURVES,
        drop_gross_errors=False,
    )
    local = Candidate("local linear", shared(n_neighbors="local"), prior)
    if not isinstance(part, BandWeightedDistance | JointDistance):
        whole = shared(n_neighbors="all", max_components=_GLOBAL_COMPONENTS)
        return [*fits, local, Candidate("linear", whole, prior)]
    # The fit that these are made for; under the others it gains nothing.
    fit = ridge(
        metric=metric, max_landmarks=SCORED_CURVES, drop_gross_errors=False
    )
    is_favourite = classifies and isinstance(metric, JointDistance)
    fits = [Candidate("kernel ridge", fit, prior, is_favourite)]
    # Beyond its landmarks it gains little from more curves; a local fit does.
    if isinstance(part, BandWeightedDistance) and n_curves > SCORED_CURVES:
        fits.append(local)
    return fits
