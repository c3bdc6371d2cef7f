"""The fits that the automatic models try under each metric."""

from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from .._data.design import Design
from .._data.tables import holds_curves
from .._engine.training import TrainingSet
from .._estimators.base import KernelEstimator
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
from .._estimators.partially_linear import PartiallyLinearRegressor
from .._numerics.sampling import SCORED_CURVES
from .._typing import MetricLike
from ..metrics import (
    BandWeightedDistance,
    DerivativeDistance,
    EuclideanSumDistance,
    JointDistance,
    L2Distance,
)
from ..metrics._foreign import as_semimetric
from ..selection import KNeighborsSelector
from .bank import leading_part, prior_weight

_GLOBAL_COMPONENTS = 300
# Each coefficient of a partially linear fit costs time, and needs rows.
_MOST_COEFFICIENTS = 20
_ROWS_PER_COEFFICIENT = 5


class Candidate(NamedTuple):
    """An estimator, its name in the report, and its weight beforehand."""

    name: str
    estimator: KernelEstimator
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


def partially_linear_under(
    metric: MetricLike, training: TrainingSet
) -> list[Candidate]:
    """Return a fit with linear covariates, for a metric of the curves."""
    frame, response = training.data, training.response
    if not (
        isinstance(frame, pd.DataFrame)
        and isinstance(metric, EuclideanSumDistance)
        and response.values.shape[1] == 1
        and response.classes is None
        and response.template is None
    ):
        return []
    is_curve = [holds_curves(column) for _, column in frame.items()]
    part = leading_part(metric)
    # It is fitted once for each coefficient, so only the cheap views have it,
    # and on few curves the plainest with bands.
    is_few = len(frame) <= SCORED_CURVES
    if isinstance(part, BandWeightedDistance) and is_few and not part.whiten:
        part = part.metric if isinstance(part.metric, L2Distance) else part
    if all(is_curve) or not (
        np.array_equal(np.asarray(metric.weights), is_curve)
        and isinstance(part, L2Distance | DerivativeDistance)
    ):
        return []
    design = Design.of(frame, frame.columns[np.logical_not(is_curve)])
    most = min(_MOST_COEFFICIENTS, len(frame) / _ROWS_PER_COEFFICIENT)
    if len(design.names) > most or design.redundant(frame):
        return []
    ridge = KernelRidgeRegressor(
        metric=EuclideanSumDistance(metrics=metric.metrics),
        max_landmarks=SCORED_CURVES,
    )
    fit = PartiallyLinearRegressor(estimator=ridge, drop_gross_errors=False)
    return [
        Candidate(
            "partially linear", fit, prior_weight(metric, classifies=False)
        )
    ]
