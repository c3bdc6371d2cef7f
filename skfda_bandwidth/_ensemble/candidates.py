"""The metrics that the automatic models try, and the fits under each.

The bank is the dict of those metrics by name, and a view is the aspect of the
curves that a metric compares, such as their derivatives. A candidate is one
smoother under one metric. The metrics are first compared by quick fits on a
subset of the rows, in a screening round.

Two kinds of candidate skip that round. A favourite is a fit on many features,
which gets half of the weight unless it is clearly worse. An anchor is a plain
linear fit, which keeps some weight while it does well.

See "The automatic models" in docs/methods.md.
"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from skfda import FDataGrid

from .._data.alignment import gridded_curves, regular_curves
from .._data.covariates import Design
from .._data.tables import holds_curves
from .._dependence.training import SCORED_CURVES, TrainingSet
from .._fdata.curves import Curves, values_of
from .._numerics.components import PrincipalAxes
from .._smoothers.base import Smoother
from .._smoothers.kernel_ridge import KernelRidgeSmoother
from .._smoothers.local_constant import LocalConstantSmoother
from .._smoothers.local_linear import LocalLinearSmoother
from .._typing import MetricLike
from ..metrics import (
    AutoscaledDistance,
    BandWeightedDistance,
    DerivativeDistance,
    EuclideanSumDistance,
    JointDistance,
    L2Distance,
    MovingAverageDistance,
    MultiViewDistance,
    PatternDistance,
    Semimetric,
    SpectrumDistance,
    WassersteinDistance,
    WeightedSumDistance,
)
from ..metrics._derivative import has_derivative
from ..metrics._foreign import as_semimetric, learns_from_y
from ..metrics._learnt import (
    AnySemimetric,
    LearntSemimetric,
    differs_only_by_rounding,
)
from ..selection import KNeighborsSelector

Metrics: TypeAlias = (
    MetricLike | Sequence[MetricLike] | Mapping[str, MetricLike]
)

# The fewest grid points on which shapes and frequencies mean anything.
_SHAPE_POINTS = 9
# How many patterns serve regression, and classification.
_PATTERNS = 1000, 3000
# Curves times patterns is at most this, which takes 500 MB.
_PATTERN_VALUES = 2**26
# Fewer curves or points cannot tell which bands matter.
_FEWEST_TO_LEARN = 16
# Up to this many samples, a metric that learns from y may fit noise. Plain
# linear fits then steady the ensemble, and local linear ones do more harm than
# good.
_FEW_SAMPLES = 120
# Enough held-out rows to choose the window and the penalty of a linear fit.
_CHOOSING_CURVES = 200
# Curves that span at most this many dimensions, as those completed from a few
# visits do, amount to that many numbers. Thousands of features of them add
# only time.
_FEW_DIMENSIONS = 6
# The global linear fit uses at most this many principal components.
_LINEAR_COMPONENTS = 300
# Each coefficient of a partially linear fit costs a fit, and needs some rows.
_MOST_COEFFICIENTS = 20
_ROWS_PER_COEFFICIENT = 5


def default_metrics(training: TrainingSet, seed: int) -> dict[str, MetricLike]:
    """Return the metrics that suit curves or a mixed frame, by name."""
    data = training.data
    classifies = training.response.classes is not None
    n_samples = training.rule.samples.max() + 1
    if isinstance(data, pd.DataFrame):
        return _frame_metrics(data, seed, classifies)
    curves = regular_curves(data)
    if differs_only_by_rounding(L2Distance(), curves):
        # Unlike L2 by itself, a sum can give such curves no weight.
        return {"L2": EuclideanSumDistance()}
    metrics: dict[str, MetricLike] = {
        **curve_metrics(curves, seed, classifies)
    }
    if not classifies and {"patterns", "all views"} <= metrics.keys():
        # "all views" already includes the quantiles of the slopes.
        metrics.pop("Wasserstein of derivative 1", None)
        metrics["moving averages"] = MovingAverageDistance()
        if n_samples <= _FEW_SAMPLES:
            for name in "L2", "derivative 1, normalized":
                if isinstance(plain := metrics.get(name), Semimetric):
                    scaled = AutoscaledDistance(metric=plain)
                    metrics[f"{name}, autoscaled"] = scaled
    if curves.dim_codomain > 1:
        metrics["L2, scaled coordinates"] = EuclideanSumDistance()
        metrics["L2, learnt weights"] = _learnt_sum(seed)
    return metrics


def named_metrics(metrics: Metrics) -> dict[str, MetricLike]:
    """Name the user's metric, list of metrics or dict of them."""
    if isinstance(metrics, Mapping):
        return {str(name): metric for name, metric in metrics.items()}
    listed = metrics if isinstance(metrics, list | tuple) else [metrics]
    named: dict[str, MetricLike] = {}
    for position, metric in enumerate(listed):
        name = " ".join(repr(metric).split())
        named[f"{name} [{position}]" if name in named else name] = metric
    return named


def judging_metric(bank: dict[str, MetricLike]) -> MetricLike:
    """Return the metric of the bank under which wrong responses are sought.

    It is the one that is likeliest to explain the responses by itself.
    """
    for name in "all views", "all views, all columns":
        if name in bank:
            return bank[name]
    return next(iter(bank.values()))


def leading_part(metric: MetricLike) -> MetricLike:
    """Return the metric that a sum over a frame's columns uses for curves.

    If there are several, it is the first. Any other metric is returned as is.
    """
    if not isinstance(metric, EuclideanSumDistance):
        return metric
    if isinstance(metric.metrics, Mapping):
        return next(iter(metric.metrics.values()), L2Distance())
    is_plain = metric.metrics is None and metric.weights is None
    return L2Distance() if is_plain else metric.metrics or metric


def curve_metrics(
    curves: Curves, seed: int, classifies: bool
) -> dict[str, AnySemimetric]:
    """Return the metrics that suit one set of curves, by name.

    A metric is left out if the curves have too few points for it, or if they
    differ under it only by rounding.
    """
    m = len(gridded_curves(curves[:1]).grid_points[0])
    # Three numbers of spline knots for derivatives. Each is one knot for so
    # many of the m grid points, up to a limit; fewer knots smooth more.
    fine = min(m // 4, 150)
    medium = min(m // 10, 50)
    coarse = max(min(m // 25, 16), 3)
    is_curve = curves.dim_domain == 1
    bank: dict[str, AnySemimetric] = {"L2": L2Distance()}
    for q in 1, 2:
        if not (is_curve and has_derivative(curves, q, fine)):
            continue
        bank[f"derivative {q}"] = DerivativeDistance(order=q, n_knots=fine)
        # Normalizing a constant derivative leaves only its sign, so rounding
        # would decide which curves are near. Skip that case.
        if not has_derivative(curves, q + 1) or not differs_only_by_rounding(
            DerivativeDistance(order=q + 1, n_knots=0), curves
        ):
            bank[f"derivative {q}, normalized"] = DerivativeDistance(
                order=q, n_knots=fine, normalize=True
            )
    if is_curve and coarse < fine and isinstance(curves, FDataGrid):
        bank["derivative 1, smooth"] = DerivativeDistance(n_knots=coarse)
    bank["Wasserstein of values"] = WassersteinDistance(
        p=2, of="values", binned=True
    )
    if is_curve and has_derivative(gridded_curves(curves[:1]), 1, medium):
        bank["Wasserstein of derivative 1"] = WassersteinDistance(
            of="values", p=2, order=1, n_knots=medium, binned=True
        )
    if is_curve and m >= _SHAPE_POINTS:
        bank["spectrum"] = SpectrumDistance()
        bank["patterns"] = PatternDistance(
            n_patterns=min(
                _PATTERNS[classifies], _PATTERN_VALUES // len(curves)
            ),
            random_state=seed,
        )
        if classifies:
            bank["shapes"] = JointDistance(random_state=seed)
    if is_curve and min(m, len(curves)) >= _FEWEST_TO_LEARN:
        bank["all views"] = MultiViewDistance()
        if not classifies:
            bank["L2, standardized, bands"] = BandWeightedDistance(
                metric=L2Distance(standardize=True), whiten=True
            )
        if not classifies and "derivative 1" in bank:
            bank["derivative 1, bands"] = BandWeightedDistance(
                metric=DerivativeDistance(n_knots=fine), whiten=True
            )
    # Drop the metrics that see only rounding, which a fit would magnify. The
    # learnt metrics check that themselves, and L2 stays so that the bank is
    # never empty.
    return {
        name: metric
        for name, metric in bank.items()
        if name == "L2"
        or isinstance(metric, LearntSemimetric)
        or not differs_only_by_rounding(metric, curves)
    }


def _frame_metrics(
    frame: pd.DataFrame, seed: int, classifies: bool
) -> dict[str, MetricLike]:
    """Return the metrics for a frame of curves and covariates, by name.

    Each Euclidean view of the curves gives a sum over all columns, and one
    over the curves alone. There are also the covariates alone, and two sums
    whose weights are learnt.
    """
    by_view: dict[str, dict[Hashable, MetricLike]] = {"L2": {}}
    for label, column in frame.items():
        if holds_curves(column):
            is_simple = _span_few_dimensions(column.array)
            for name, metric in curve_metrics(
                column.array, seed, classifies
            ).items():
                is_rich = isinstance(metric, LearntSemimetric)
                if metric.is_euclidean and not (is_simple and is_rich):
                    by_view.setdefault(name, {})[label] = metric
    is_curve = np.array([label in by_view["L2"] for label in frame], float)
    parts = {"all columns": np.ones(len(is_curve))}
    if 0 < is_curve.mean() < 1:
        parts["curves only"] = is_curve

    bank: dict[str, MetricLike] = {
        f"{name}, {part}": EuclideanSumDistance(
            metrics=metrics, weights=weights
        )
        for name, metrics in by_view.items()
        for part, weights in parts.items()
    }
    if len(parts) > 1:
        bank["no curves"] = EuclideanSumDistance(weights=1 - is_curve)
    bank["weighted sum"] = WeightedSumDistance(random_state=seed)
    bank["L2, learnt weights"] = _learnt_sum(seed)
    return bank


def _span_few_dimensions(curves: Curves) -> bool:
    """Whether many curves span only a few dimensions, but for rounding."""
    if len(curves) < _FEWEST_TO_LEARN:
        return False
    values = values_of(regular_curves(curves)).reshape(len(curves), -1)
    axes = PrincipalAxes(values).leading(_FEW_DIMENSIONS + 1).directions
    return len(axes.T) <= _FEW_DIMENSIONS


def _learnt_sum(seed: int) -> EuclideanSumDistance:
    """Return the Euclidean sum over columns, with weights learnt from y."""
    return EuclideanSumDistance(weights="learnt", random_state=seed)


class Candidate(NamedTuple):
    """One fit that the ensemble tries under a metric.

    Attributes:
        name: Its name in the report.
        smoother: The smoother to fit.
        is_favourite: Whether it gets half of the weight unless clearly worse.
        linear: The columns that enter linearly. If there are any, the smoother
            is that of a partially linear model.
        is_anchor: Whether it is a plain linear fit that keeps some weight
            while it does well.
    """

    name: str
    smoother: Smoother
    is_favourite: bool = False
    linear: tuple[Hashable, ...] = ()
    is_anchor: bool = False


class Entry(NamedTuple):
    """A metric, its name in the report, and the candidates under it."""

    name: str
    metric: MetricLike
    candidates: list[Candidate]


def entries_of(
    bank: dict[str, MetricLike], training: TrainingSet
) -> list[Entry]:
    """Return the candidates under each metric.

    If there are both a favourite and anchors, local linear fits are left out.
    """
    found = {k: candidates_under(m, training) for k, m in bank.items()}
    every = [c for candidates in found.values() for c in candidates]
    if any(c.is_anchor for c in every) and any(c.is_favourite for c in every):
        for candidates in found.values():
            candidates[:] = [c for c in candidates if c.name != "local linear"]
    return [Entry(name, bank[name], found[name]) for name in bank]


def screened_as(metric: MetricLike) -> MetricLike:
    """Return the metric that stands for this one in the screening round.

    Moving averages are screened with equal weights, as learning their weights
    is worth the time only if they already do well.
    """
    if isinstance(metric, MovingAverageDistance):
        return MovingAverageDistance(learn_weights=False)
    return metric


def quick_candidates(
    metric: MetricLike, training: TrainingSet
) -> list[Candidate]:
    """Return the fits by which a metric is judged in a screening round.

    Kernel ridge stands in for the local and the global linear fit, as it
    ranges between the two at a fraction of their cost.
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
    whole = replace(
        linear, n_neighbors="all", max_components=_LINEAR_COMPONENTS
    )
    if isinstance(metric, AutoscaledDistance) and not classifies:
        fits = [Candidate("linear", whole, is_anchor=True)]
    elif isinstance(
        metric, MultiViewDistance | MovingAverageDistance
    ) and learns_from_y(metric):
        learnt = replace(_ridge(), bandwidth="learnt")
        fits = [Candidate("kernel ridge", learnt, is_favourite=not classifies)]
    elif isinstance(
        part, BandWeightedDistance | JointDistance | MultiViewDistance
    ):
        # These metrics are made for kernel ridge. Under the other metrics,
        # kernel ridge gains nothing over the fits below.
        is_favourite = classifies and isinstance(metric, JointDistance)
        fits = [Candidate("kernel ridge", _ridge(), is_favourite)]
    else:
        fits += [local, Candidate("linear", whole)]
    return fits + _partially_linear(metric, training)


def _ridge() -> KernelRidgeSmoother:
    return KernelRidgeSmoother(max_landmarks=SCORED_CURVES)


def _partially_linear(
    metric: MetricLike, training: TrainingSet
) -> list[Candidate]:
    """Return a list of one partially linear candidate, if that suits."""
    if columns := _linear_columns(metric, training):
        return [Candidate("partially linear", _ridge(), linear=columns)]
    return []


def _local_constant(training: TrainingSet) -> Candidate:
    """Return the Nadaraya-Watson fit with a k-nearest-neighbour bandwidth."""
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
    """Return the covariates that can enter linearly beside this metric.

    They are the columns that a metric of just the curves leaves out. There are
    none unless y is one number, and the covariates are few and not collinear.
    """
    frame = training.given
    response = training.response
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
    # The smoother is fitted once for each coefficient, so only the cheap
    # metrics get a partially linear fit.
    if all(is_curve) or not (
        np.array_equal(np.asarray(metric.weights), is_curve)
        and isinstance(part, L2Distance | DerivativeDistance)
    ):
        return ()
    columns = frame.columns[np.logical_not(is_curve)]
    frame = training.data
    design = Design.of(frame, columns)
    most = min(_MOST_COEFFICIENTS, len(frame) / _ROWS_PER_COEFFICIENT)
    is_many = len(design.names) > most
    return () if is_many or design.redundant(frame) else tuple(columns)
