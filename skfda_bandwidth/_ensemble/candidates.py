"""The fits that the automatic models try under each metric."""

from collections.abc import Hashable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from .._data.design import Design
from .._data.tables import holds_curves
from .._dependence.training import SCORED_CURVES, TrainingSet
from .._smoothers.base import Smoother
from .._smoothers.kernel_ridge import KernelRidgeSmoother
from .._smoothers.local_constant import LocalConstantSmoother
from .._smoothers.local_linear import LocalLinearSmoother
from .._typing import MetricLike
from ..metrics import (
    BandWeightedDistance,
    DerivativeDistance,
    EuclideanSumDistance,
    JointDistance,
    L2Distance,
    MultiViewDistance,
)
from ..metrics._foreign import as_semimetric
from ..selection import KNeighborsSelector
from .bank import leading_part

# Enough held-out rows to choose the window and the penalty of a linear fit.
_CHOOSING_CURVES = 200


class Candidate(NamedTuple):
    """A fit, its name in the report, and whether it is the favourite.

    With `linear` columns, the smoother is that of a partially linear model.
    """

    name: str
    smoother: Smoother
    is_favourite: bool = False
    linear: tuple[Hashable, ...] = ()


class Entry(NamedTuple):
    """A metric, its name in the report, and the candidates under it."""

    name: str
    metric: MetricLike
    candidates: list[Candidate]


def quick_candidates(
    metric: MetricLike, training: TrainingSet
) -> list[Candidate]:
    """Return the fits by which a metric is judged in a heat.

    Kernel ridge ranges from local to linear, at a fraction of their cost.
    """
    fits = [_local_constant(training)]
    if as_semimetric(metric).is_euclidean:
        fits.append(Candidate("kernel ridge", KernelRidgeSmoother()))
    return fits + _partially_linear(metric, training)


def candidates_under(
    metric: MetricLike, training: TrainingSet
) -> list[Candidate]:
    """Return a fit of each kind that suits the metric."""
    classifies = training.response.classes is not None
    fits = [_local_constant(training)]
    if not as_semimetric(metric).is_euclidean:
        return fits
    part = leading_part(metric)
    linear = LocalLinearSmoother(max_samples=_CHOOSING_CURVES)
    local = Candidate("local linear", replace(linear, n_neighbors="local"))
    if isinstance(metric, MultiViewDistance):
        learnt = replace(_ridge(), bandwidth="learnt")
        fits = [Candidate("kernel ridge", learnt, not classifies)]
    elif isinstance(
        part, BandWeightedDistance | JointDistance | MultiViewDistance
    ):
        # The fit that these are made for; under the others it gains nothing.
        is_favourite = classifies and isinstance(metric, JointDistance)
        fits = [Candidate("kernel ridge", _ridge(), is_favourite)]
    else:
        whole = replace(linear, n_neighbors="all", max_components=300)
        fits += [local, Candidate("linear", whole)]
    return fits + _partially_linear(metric, training)


def _ridge() -> KernelRidgeSmoother:
    return KernelRidgeSmoother(max_landmarks=SCORED_CURVES)


def _partially_linear(
    metric: MetricLike, training: TrainingSet
) -> list[Candidate]:
    if columns := _linear_columns(metric, training):
        return [Candidate("partially linear", _ridge(), linear=columns)]
    return []


def _local_constant(training: TrainingSet) -> Candidate:
    classifies = training.response.classes is not None
    selector = KNeighborsSelector(
        max_samples=SCORED_CURVES, calibrate=classifies
    )
    return Candidate(
        "local constant", LocalConstantSmoother(bandwidth=selector)
    )


def _linear_columns(
    metric: MetricLike, training: TrainingSet
) -> tuple[Hashable, ...]:
    """Return the covariates that a metric of just the curves leaves out."""
    frame, response = training.given, training.response
    if not (
        isinstance(frame, pd.DataFrame)
        and isinstance(metric, EuclideanSumDistance)
        and response.values.shape[1] == 1
        and response.classes is None
        and response.template is None
    ):
        return ()
    is_curve = [holds_curves(column) for _, column in frame.items()]
    part = leading_part(metric)
    # It is fitted once for each coefficient, so only the cheap views have it.
    if all(is_curve) or not (
        np.array_equal(np.asarray(metric.weights), is_curve)
        and isinstance(part, L2Distance | DerivativeDistance)
    ):
        return ()
    columns = frame.columns[np.logical_not(is_curve)]
    design = Design.of(frame := training.data, columns)
    # Each coefficient costs a fit, and needs about five rows.
    is_many = len(design.names) > min(20, len(frame) / 5)
    return () if is_many or design.redundant(frame) else tuple(columns)
