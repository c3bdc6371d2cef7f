"""The semimetrics that the automatic estimators try."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from skfda import FData, FDataBasis
from sklearn.base import clone

from .._core.alignment import gridded_curves
from .._core.typing import Curves
from ..metrics import (
    DerivativeDistance,
    EuclideanSumDistance,
    HausdorffDistance,
    L2Distance,
    PatternDistance,
    SpectrumDistance,
    WeightedSumDistance,
)
from ..metrics._relevance import RelevanceDistance
from ..metrics._wasserstein import BinnedWassersteinDistance

# The fewest grid points on which shapes and frequencies mean anything.
_SHAPE_POINTS = 9
# Above this many curves the metrics that are slow to compare sit out.
_SLOW_METRIC_CURVES = 1000


class View(NamedTuple):
    """A metric, and the head start of its linear fits."""

    metric: Any
    prior: float = 1.0


def default_views(
    data: Any, seed: int, *, classifies: bool
) -> dict[str, View]:
    """Return the views that suit curves or a mixed frame, by name."""
    if isinstance(data, pd.DataFrame):
        return _frame_views(data, seed, classifies)
    views = _curve_views(data, seed, classifies)
    if data.dim_codomain > 1:
        views["L2, scaled coordinates"] = View(EuclideanSumDistance(), 3)
        if len(data) <= _SLOW_METRIC_CURVES:
            metric = RelevanceDistance(random_state=seed)
            views["L2, learnt weights"] = View(metric)
    return views


def given_views(metrics: Any) -> dict[str, View]:
    """Name the user's metric, list of metrics or dict of them."""
    if isinstance(metrics, Mapping):
        return {str(name): View(metric) for name, metric in metrics.items()}
    listed = metrics if isinstance(metrics, list | tuple) else [metrics]
    views: dict[str, View] = {}
    for position, metric in enumerate(listed):
        name = " ".join(repr(metric).split())
        views[f"{name} [{position}]" if name in views else name] = View(metric)
    return views


def _curve_views(
    curves: Curves, seed: int, classifies: bool
) -> dict[str, View]:
    m = len(gridded_curves(curves[:1]).grid_points[0])
    fine, medium = min(m // 4, 150), min(m // 10, 50)
    coarse = max(min(m // 25, 16), 3)
    views = {"L2": View(L2Distance(), 3)}
    for order in (1, 2):
        for name, normalize in (("", False), (", normalized", True)):
            views[f"derivative {order}{name}"] = View(
                DerivativeDistance(
                    order=order, n_knots=fine, normalize=normalize
                )
            )
    if coarse < fine and not isinstance(curves, FDataBasis):
        views["derivative 1, smooth"] = View(
            DerivativeDistance(n_knots=coarse)
        )
    views["Wasserstein of values"] = View(BinnedWassersteinDistance(p=2))
    views["Wasserstein of derivative 1"] = View(
        BinnedWassersteinDistance(p=2, order=1, n_knots=medium)
    )
    if len(curves) <= _SLOW_METRIC_CURVES and curves.dim_codomain == 1:
        views["Hausdorff of values"] = View(HausdorffDistance(time_scale=0))
    if m >= _SHAPE_POINTS:
        views["spectrum"] = View(SpectrumDistance())
        views["patterns"] = View(
            PatternDistance(random_state=seed), 10 if classifies else 3
        )
    return {
        name: view
        for name, view in views.items()
        if _takes(view.metric, curves)
    }


def _takes(metric: Any, curves: Curves) -> bool:
    """Whether the metric suits this kind of grid, basis or surface."""
    try:
        clone(metric).fit(curves[:1]).embed(curves[:1])
    except ValueError:
        return False
    return True


def _frame_views(
    frame: pd.DataFrame, seed: int, classifies: bool
) -> dict[str, View]:
    by_column = {
        label: _curve_views(column.array, seed, classifies)
        for label, column in frame.items()
        if isinstance(column.array, FData)
    }
    is_curve = np.array([label in by_column for label in frame.columns], float)
    groups = {"all columns": np.ones(len(is_curve))}
    if 0 < len(by_column) < len(is_curve):
        groups["curves only"] = is_curve

    views = {}
    named = {"L2": View(L2Distance(), 3)}
    for found in by_column.values():
        named |= found
    for name, view in named.items():
        if view.metric.is_euclidean:
            metrics = {
                label: found[name].metric
                for label, found in by_column.items()
                if name in found
            }
            for group, weights in groups.items():
                metric = EuclideanSumDistance(metrics=metrics, weights=weights)
                views[f"{name}, {group}"] = View(metric, view.prior)
    if len(groups) > 1:
        views["no curves"] = View(EuclideanSumDistance(weights=1 - is_curve))
    views["weighted sum"] = View(WeightedSumDistance(random_state=seed))
    views["L2, learnt weights"] = View(RelevanceDistance(random_state=seed))
    return views
