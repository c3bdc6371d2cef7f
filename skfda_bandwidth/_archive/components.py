"""How components are stored: metrics, selectors, transformers and bases.

Each is the name of its class, the parameters of its constructor, and what it
has learnt. The table here is the only link between those names and the code.
"""

from collections.abc import Callable, Mapping
from typing import NamedTuple, cast

import numpy as np
from skfda.misc import metrics as skfda_metrics
from skfda.representation import basis, extrapolation
from skfda.representation.interpolation import SplineInterpolation
from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator

from .. import metrics, selection
from .._ensemble.adjustment import PeakDistance, StepDistance
from .._numerics.likelihood import Covariance
from .._skfda.completer import CurveCompleter
from .._skfda.smoother import SelectorSmoother
from .._smoothers.along_domain import (
    GridSmoother,
    LocalPolynomial,
    PointMeasure,
)
from ..metrics._foreign import ForeignMetric
from ..metrics.mixed._sum import CategoryDistance, Covariate, NumberDistance
from ..metrics.shapes._pattern import PatternBank
from ..metrics.shapes._shapelet import ShapeletBank
from ..selection._argument import FixedBandwidth
from ..selection._held_out import HeldOutRule
from ..selection._weighting import Weighting
from .graph import Fields, Kind, Record
from .layout import Layout

WEIGHTING = Layout(Weighting, selector="selector", kernel="kernel")
_POLYNOMIAL = Layout(
    LocalPolynomial,
    points="points",
    degree="degree",
    point_weights="point_weights",
    n_neighbors="best_count",
    noise_variance="noise",
)
# The learnt fields that are records, or lists of records.
_RECORDS: Mapping[str, Layout[object]] = {
    "covariates": Layout(Covariate, name="name", metric="metric"),
    "patterns": Layout(
        PatternBank,
        filters="filters",
        step="step",
        thresholds="thresholds",
        order="order",
    ),
    "shapelets": Layout(
        ShapeletBank,
        filters="forms",
        step="step",
        thresholds="thresholds",
        is_normalized="is_normalized",
    ),
}


class _Component(NamedTuple):
    """One class of components.

    Attributes:
        cls: The class.
        learnt: The attribute that each learnt field holds.
        parameters: The attributes that the constructor takes, between spaces;
            by default those of ``get_params``.
    """

    cls: type
    learnt: Mapping[str, str] = {}
    parameters: str | None = None


_FORM = {"form": "_form"}
_FEATURES = _FORM | {
    "origin": "_origin",
    "units": "_units",
    "means": "_means",
    "scales": "scales_",
}
_PROJECTION = _FORM | {"means": "_mean", "directions": "directions_"}
_FROM_Y = _FORM | {"weights": "weights_", "learnt_rows": "learnt_rows"}
_METRICS = [
    _Component(metrics.L2Distance),
    _Component(metrics.DerivativeDistance),
    _Component(metrics.HausdorffDistance),
    _Component(metrics.WassersteinDistance),
    _Component(metrics.SpectrumDistance),
    _Component(metrics.DTWDistance),
    _Component(metrics.CallableDistance),
    _Component(StepDistance),
    _Component(PeakDistance),
    _Component(NumberDistance),
    _Component(CategoryDistance, {"levels": "levels_", "ordered": "ordered_"}),
    _Component(ForeignMetric),
    _Component(metrics.AutoscaledDistance, _FORM | {"scales": "scales_"}),
    _Component(metrics.FPCADistance, _PROJECTION),
    _Component(metrics.FPLSDistance, _PROJECTION),
    _Component(
        metrics.PatternDistance,
        _FEATURES | {"patterns": "_banks", "is_rich": "_is_rich"},
    ),
    _Component(metrics.ShapeletDistance, _FEATURES | {"shapelets": "_banks"}),
    _Component(metrics.IntervalDistance, _FEATURES | {"depth": "_depth"}),
    _Component(
        metrics.JointDistance,
        _FORM | {"metrics": "metrics_", "factors": "_factors"},
    ),
    _Component(
        metrics.BandWeightedDistance,
        _FROM_Y
        | {
            "metric": "_metric",
            "factors": "_factors",
            "directions": "_axes",
            "cuts": "_cuts",
        },
    ),
    _Component(
        metrics.MultiViewDistance,
        _FROM_Y
        | {
            "origin": "_origin",
            "units": "_units",
            "factors": "_factors",
            "covariance": "covariance_",
        },
    ),
    _Component(
        metrics.MovingAverageDistance,
        _FROM_Y
        | {
            "means": "_medians",
            "scales": "_spreads",
            "factors": "factors_",
            "covariance": "covariance_",
        },
    ),
    _Component(
        metrics.WeightedSumDistance,
        _FROM_Y
        | {
            "covariates": "_covariates",
            "factors": "_factors",
            "scales": "scales_",
        },
    ),
    _Component(
        metrics.EuclideanSumDistance,
        _FROM_Y | {"covariates": "_covariates", "factors": "factors_"},
    ),
]

_SELECTOR = {
    "n_training": "_n_training",
    "spread": "_spread",
    "reach": "_reach",
}
_GLOBAL = _SELECTOR | {"candidates": "candidates_", "errors": "criterion_"}
_LOCAL = _SELECTOR | {"candidates": "candidates_", "errors": "errors_"}
_SMOOTHS = {"y": "_y", "row_weights": "_weights", "kernel": "_kernel"}
_SELECTORS = [
    _Component(FixedBandwidth),
    _Component(
        selection.LeaveOneOutSelector, _GLOBAL | {"bandwidth": "bandwidth_"}
    ),
    _Component(
        selection.PenalizedSelector, _GLOBAL | {"bandwidth": "bandwidth_"}
    ),
    _Component(
        selection.KNeighborsSelector, _GLOBAL | {"n_neighbors": "n_neighbors_"}
    ),
    _Component(
        selection.LocalKNeighborsSelector,
        _LOCAL | {"n_neighbors": "n_neighbors_"},
    ),
    _Component(
        selection.LocalCVSelector,
        _LOCAL
        | {
            "fewest": "_fewest",
            "narrowest": "_narrowest",
            "row_weights": "_weights",
        },
    ),
    _Component(
        selection.ChagnyRocheSelector,
        _SELECTOR
        | _SMOOTHS
        | {
            "noise_variance": "noise_variance_",
            "variance_scale": "_variance_scale",
            "quantiles": "_levels",
            "candidates": "_counts",
        },
    ),
    _Component(
        selection.BootstrapSelector,
        _SELECTOR
        | _SMOOTHS
        | {
            "candidates": "candidates_",
            "n_neighbors": "pilot_neighbors_",
            "pilot": "_fitted",
            "noise_variance": "_noise",
        },
    ),
]

_TRANSFORMER = _FORM | {
    "n_features": "n_features_in_",
    "feature_names": "feature_names_in_",
    "output": "_sklearn_output_config",
}
_TRANSFORMERS = [
    _Component(CurveCompleter, _TRANSFORMER | {"output_grid": "grid_points_"}),
    _Component(
        SelectorSmoother,
        _TRANSFORMER
        | {
            "input_grid": "input_points_",
            "output_grid": "output_points_",
            "gap": "gap_",
            "bandwidths": "bandwidths_",
            "selector": "selector_",
            "gross_errors": "gross_errors_",
            "derivative": "_derivative",
            "smoother": "_smoother",
        },
    ),
]

_OTHERS = [
    _Component(Covariance, parameters="smooth linear"),
    _Component(FrozenEstimator, parameters="estimator"),
    _Component(skfda_metrics.LpDistance, parameters="p vector_norm"),
    _Component(SplineInterpolation, parameters="interpolation_order monotone"),
    _Component(extrapolation.BoundaryExtrapolation, parameters=""),
    _Component(extrapolation.ExceptionExtrapolation, parameters=""),
    _Component(extrapolation.PeriodicExtrapolation, parameters=""),
    _Component(extrapolation.FillExtrapolation, parameters="fill_value"),
    _Component(
        basis.BSplineBasis, parameters="domain_range n_basis order knots"
    ),
    _Component(basis.FourierBasis, parameters="domain_range n_basis period"),
    _Component(basis.MonomialBasis, parameters="domain_range n_basis"),
    _Component(basis.ConstantBasis, parameters="domain_range"),
    _Component(basis.CustomBasis, parameters="fdata"),
    _Component(basis.TensorBasis, parameters="basis_list"),
    _Component(basis.VectorValuedBasis, parameters="basis_list"),
    _Component(
        basis.FiniteElementBasis, parameters="vertices cells domain_range"
    ),
]
COMPONENTS = {
    each.cls.__name__: each
    for each in (*_METRICS, *_SELECTORS, *_TRANSFORMERS, *_OTHERS)
}
# These are imported only to load one, as that changes scikit-fda's dispatch.
SKFDA_METRICS = {
    "AngularDistance": "angular_distance",
    "FisherRaoDistance": "fisher_rao_distance",
}


def _is_component(value: object) -> bool:
    cls = type(value)
    if cls.__name__ in SKFDA_METRICS:
        return cls.__module__.startswith("skfda.")
    known = COMPONENTS.get(cls.__name__)
    return known is not None and known.cls is cls


def _write(component: object) -> Fields:
    name = type(component).__name__
    if name in SKFDA_METRICS:
        return {"type": name, "parameters": Record(), "learnt": Record()}
    _, learnt, names = COMPONENTS[name]
    if names is None:
        parameters = cast(BaseEstimator, component).get_params(deep=False)
    else:
        parameters = {k: getattr(component, k) for k in names.split()}
    state = vars(component)
    found = {
        k: _write_learnt(k, state[a]) for k, a in learnt.items() if a in state
    }
    return {
        "type": name,
        "parameters": Record(parameters),
        "learnt": Record(found),
    }


def _read(type: str, parameters: Fields, learnt: Fields) -> object:
    if type in SKFDA_METRICS:
        return getattr(skfda_metrics, SKFDA_METRICS[type])
    cls, attributes, _ = COMPONENTS[type]
    component = cls(**parameters)
    for name, value in learnt.items():
        vars(component)[attributes[name]] = _read_learnt(name, value)
    return component


def _write_learnt(name: str, value: object) -> object:
    if isinstance(value, GridSmoother):
        polynomial = _POLYNOMIAL.write(value.polynomial)
        return Record(
            polynomial | WEIGHTING.write(value.weighting), rule=value.rule
        )
    if name in _RECORDS:
        return [
            _RECORDS[name].write(each) for each in cast(list[object], value)
        ]
    return value


def _read_learnt(name: str, value: object) -> object:
    if name == "smoother":
        record = cast(Fields, value)
        polynomial = _POLYNOMIAL.read(record)
        return GridSmoother(
            polynomial,
            PointMeasure(polynomial.points),
            cast(HeldOutRule, record["rule"]),
            WEIGHTING.read(record),
        )
    if name in _RECORDS:
        return [
            _RECORDS[name].read(each) for each in cast(list[Fields], value)
        ]
    return value


def _write_generator(generator: np.random.RandomState) -> Fields:
    return {"state": list(generator.get_state())}


def _read_generator(state: list[object]) -> np.random.RandomState:
    generator = np.random.RandomState()
    cast(Callable[[object], None], generator.set_state)(tuple(state))
    return generator


COMPONENT_KINDS = [
    Kind("component", _is_component, _write, _read),
    Kind(
        "random state",
        lambda value: type(value) is np.random.RandomState,
        _write_generator,
        _read_generator,
    ),
]
