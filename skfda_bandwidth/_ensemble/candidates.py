"""The fits that the automatic models try under each metric."""

from collections.abc import Hashable
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from .._data.design import Design
from .._data.tables import holds_curves
from .._rows.training import SCORED_CURVES, TrainingSet
from .._smoothers.base import SmootherRecipe
from .._smoothers.kernel_ridge import fit_kernel_ridge
from .._smoothers.local_constant import fit_local_constant
from .._smoothers.local_linear import fit_local_linear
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
from .bank import leading_part


class Candidate(NamedTuple):
    """A fit, its name in the report, and whether it is the favourite.

    With `linear` columns, the smoother is that of a partially linear model.
    """

    name: str
    recipe: SmootherRecipe
    is_favourite: bool = False
    linear: tuple[Hashable, ...] = ()


class Entry(NamedTuple):
    """A metric, its name in the report, and the candidates under it."""

    name: str
    metric: MetricLike
    candidates: list[Candidate]


def candidates_under(
    metric: MetricLike, training: TrainingSet
) -> list[Candidate]:
    """Return a fit of each kind that suits the metric."""
    classifies = training.response.classes is not None
    selector = KNeighborsSelector(
        max_samples=SCORED_CURVES, calibrate=classifies
    )
    constant = partial(
        fit_local_constant,
        bandwidth=selector,
        balance_targets=training.response.n_targets > 1,
    )
    fits = [Candidate("local constant", constant)]
    if not as_semimetric(metric).is_euclidean:
        return fits
    part = leading_part(metric)
    linear = partial(fit_local_linear, max_samples=SCORED_CURVES)
    local = Candidate("local linear", partial(linear, n_neighbors="local"))
    ridge = partial(fit_kernel_ridge, max_landmarks=SCORED_CURVES)
    if isinstance(part, BandWeightedDistance | JointDistance):
        # The fit that these are made for; under the others it gains nothing.
        is_favourite = classifies and isinstance(metric, JointDistance)
        fits = [Candidate("kernel ridge", ridge, is_favourite)]
        # Beyond its landmarks it gains little from more curves; local fits do.
        if (
            isinstance(part, BandWeightedDistance)
            and len(training) > SCORED_CURVES
        ):
            fits.append(local)
    else:
        whole = partial(linear, n_neighbors="all", max_components=300)
        fits += [local, Candidate("linear", whole)]
    if columns := _linear_columns(metric, training):
        fits.append(Candidate("partially linear", ridge, linear=columns))
    return fits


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
    # It is fitted once for each coefficient, so only the cheap views have it,
    # and on few curves the plainest with bands.
    is_few = len(training) <= SCORED_CURVES
    if isinstance(part, BandWeightedDistance) and is_few and not part.whiten:
        part = part.metric if isinstance(part.metric, L2Distance) else part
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
