"""How estimators, their fits and their models are stored."""

from collections.abc import Hashable, Mapping
from typing import cast

import pandas as pd

from .._data.covariates import Design
from .._data.transfer import Transfer
from .._dependence.neighbors import Sketcher, SketchScales
from .._dependence.training import Source, TrainingSet
from .._ensemble.ensemble import Ensemble
from .._estimators.adapted_fit import AdaptedFit, Line, Way
from .._estimators.auto import AutoKernelClassifier, AutoKernelRegressor
from .._estimators.base import KernelEstimator
from .._estimators.blended_fit import BlendedFit, LenientShare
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
from .._estimators.target_fit import TargetFit
from .._intervals.peers import SpreadChoice
from .._intervals.probabilities import ClassCalibration
from .._models.metric_model import MetricModel, Term
from .._models.partially_linear import PartiallyLinear
from .._models.rare_classes import WithRareClasses
from .._numerics.components import Projection
from .._numerics.instruments import InstrumentMap
from .._outliers.domain import DomainScales
from .._smoothers.base import FittedSmoother, Smoother
from .._smoothers.kernel_ridge import (
    KernelRidge,
    KernelRidgeSmoother,
    RidgeChoice,
)
from .._smoothers.local_constant import LocalConstant, LocalConstantSmoother
from .._smoothers.local_linear import (
    GlobalLinear,
    LinearChoice,
    LocalLinear,
    LocalLinearSmoother,
)
from .._typing import MetricLike
from .components import WEIGHTING
from .graph import Fields, Kind, Record, exactly
from .layout import Layout

ESTIMATORS: dict[str, type[KernelEstimator]] = {
    cls.__name__: cls
    for cls in (
        AutoKernelClassifier,
        AutoKernelRegressor,
        KernelRidgeClassifier,
        KernelRidgeRegressor,
        LocalLinearClassifier,
        LocalLinearRegressor,
        NadarayaWatsonClassifier,
        NadarayaWatsonRegressor,
        PartiallyLinearRegressor,
    )
}


def _write_estimator(model: KernelEstimator) -> Fields:
    """Store the data and the fits; the public attributes follow from those."""
    return {
        "type": type(model).__name__,
        "parameters": Record(model.get_params(deep=False)),
        "data": getattr(model, "_source", None),
        "fits": getattr(model, "_fits", []),
    }


def _read_estimator(
    type: str, parameters: Fields, data: Source, fits: list[TargetFit]
) -> KernelEstimator:
    model = ESTIMATORS[type](**parameters)
    return model._set_fitted_state(data, fits) if fits else model


# Fits

_FIT = Layout(
    TargetFit,
    rows="training",
    model="model",
    held_out="held_out",
    gross_errors="gross_errors",
    error_weights="error_weights",
)
_DOMAIN = Layout(
    DomainScales,
    in_use="rows",
    rank="rank",
    radius="radius",
    origin="origin",
    ridge="ridge",
    units="units",
)
_SPREAD = Layout(
    SpreadChoice,
    view="view",
    n_neighbors="n_neighbors",
    of_residuals="is_moved",
    bandwidth="share",
    atoms="atoms",
    ends_at_zero="ends_at_zero",
)
_SHARE = Layout(
    LenientShare,
    rows="training",
    sketch="sketch",
    distances="distances",
    shares="shares",
)
_SKETCH = Layout(
    SketchScales,
    means="center",
    units="units",
    level_is_rounding="level_is_rounding",
    shape_is_rounding="shape_is_rounding",
)


def _write_fit(fit: TargetFit) -> Fields:
    lenient = None
    if isinstance(fit, BlendedFit):
        sketcher = fit.share.sketcher
        lenient = Record(
            _SHARE.write(fit.share),
            fit=fit.lenient,
            scales=sketcher and list(map(_SKETCH.write, sketcher.scales)),
        )
    has_classes = fit.training.response.classes is not None
    return {
        **_FIT.write(fit),
        "domain": _DOMAIN.write(fit.plain_domain.scales),
        "spreads": []
        if has_classes
        else list(map(_SPREAD.write, fit.residuals.choices)),
        "lenient": lenient,
    }


def _read_fit(
    domain: Fields,
    spreads: list[Fields],
    lenient: Fields | None,
    **rest: object,
) -> TargetFit:
    fit = _FIT.read(
        rest,
        scales=_DOMAIN.read(domain),
        spreads=list(map(_SPREAD.read, spreads)),
    )
    if lenient is None:
        return fit
    scales = cast(list[Fields] | None, lenient["scales"])
    sketcher = (
        None if scales is None else Sketcher(list(map(_SKETCH.read, scales)))
    )
    share = _SHARE.read(lenient, sketcher=sketcher)
    return BlendedFit.of(fit, cast(TargetFit, lenient["fit"]), share)


_ADAPTED = Layout(
    AdaptedFit.of,
    standards="standards",
    held_out="predicted",
    gross_errors="gross_errors",
    error_factor="error_factor",
    is_measured="is_measured",
)
_WAY = Layout(
    Way,
    name="name",
    fit="fit",
    weight="share",
    strangeness_unit="strangeness_unit",
)
_LINE = Layout(Line, in_use="rows", predicted="predicted", observed="observed")
_MAP = Layout(InstrumentMap, before="source", after="target", gains="gains")


def _write_way(way: Way) -> Record:
    maps = {} if way.transfer is None else way.transfer.maps
    return Record(
        _WAY.write(way),
        maps=[Record(_MAP.write(each), column=k) for k, each in maps.items()],
        line=_LINE.write_any(way.line),
    )


def _read_way(record: Fields) -> Way:
    maps = {
        m["column"]: _MAP.read(m) for m in cast(list[Fields], record["maps"])
    }
    return _WAY.read(
        record,
        transfer=Transfer(maps) if maps else None,
        line=_LINE.read_any(cast(Fields | None, record["line"])),
    )


def _write_adapted(fit: AdaptedFit) -> Fields:
    return {"ways": list(map(_write_way, fit.ways)), **_ADAPTED.write(fit)}


def _read_adapted(ways: list[Fields], **rest: object) -> AdaptedFit:
    return _ADAPTED.read(rest, ways=list(map(_read_way, ways)))


# Smoothers

_CALIBRATION = Layout(
    ClassCalibration,
    offsets="offsets",
    scales="scales",
    sharpness="sharpness",
    smoothing="smoothing",
)
_LINEAR_CHOICE = Layout(
    LinearChoice,
    n_neighbors="n_neighbors",
    alpha="alpha",
    n_components="n_components",
    averaged="averaged",
    candidates="counts",
    alphas="alphas",
    errors="errors",
)
_RIDGE_CHOICE = Layout(
    RidgeChoice,
    bandwidth="bandwidth",
    alpha="alpha",
    candidates="bandwidths",
    alphas="alphas",
    errors="errors",
)
_PROJECTION = Layout(Projection, means="center", directions="directions")
_LOCAL_LINEAR = Layout(
    LocalLinear, kernel="kernel", reach="reach", y="y", rule="rule"
)
_SLOPES = {"means": "center", "slopes": "slopes", "level": "level"}
_LINEAR = Layout(GlobalLinear, **_SLOPES)
_KERNEL_RIDGE = Layout(
    KernelRidge, kernel="kernel", landmarks="landmarks", **_SLOPES
)
_LOCAL_CONSTANT = Layout(LocalConstant, y="y", rule="rule")
_OPTIONS: Mapping[str, type[Smoother]] = {
    "local constant": LocalConstantSmoother,
    "local linear": LocalLinearSmoother,
    "linear": LocalLinearSmoother,
    "kernel ridge": KernelRidgeSmoother,
}


def _write_smoother(fit: FittedSmoother) -> tuple[str, Fields]:
    """Return the type of a fitted smoother, and its own fields."""
    if isinstance(fit, LocalConstant):
        return "local constant", _LOCAL_CONSTANT.write(fit) | WEIGHTING.write(
            fit.weighting
        )
    if isinstance(fit, KernelRidge):
        return "kernel ridge", _KERNEL_RIDGE.write(fit) | _RIDGE_CHOICE.write(
            fit.choice
        )
    if isinstance(fit, GlobalLinear):
        return "linear", _LINEAR.write(fit) | _LINEAR_CHOICE.write(fit.choice)
    assert isinstance(fit, LocalLinear)
    own = _LOCAL_LINEAR.write(fit) | _PROJECTION.write(fit.projection)
    return "local linear", own | _LINEAR_CHOICE.write(fit.choice)


def _read_smoother(record: Fields) -> FittedSmoother:
    if record["type"] == "local constant":
        return _LOCAL_CONSTANT.read(record, weighting=WEIGHTING.read(record))
    if record["type"] == "kernel ridge":
        return _KERNEL_RIDGE.read(record, choice=_RIDGE_CHOICE.read(record))
    choice = _LINEAR_CHOICE.read(record)
    if record["type"] == "linear":
        return _LINEAR.read(record, choice=choice)
    return _LOCAL_LINEAR.read(
        record, choice=choice, projection=_PROJECTION.read(record)
    )


def _write_term(term: Term) -> Record:
    name, own = _write_smoother(term.fitted)
    return Record(
        type=name,
        parameters=Record(vars(term.smoother)),
        weight=term.weight,
        calibration=_CALIBRATION.write_any(term.calibration),
        **own,
    )


def _read_term(record: Fields) -> Term:
    options = _OPTIONS[cast(str, record["type"])]
    return Term(
        options(**cast(Fields, record["parameters"])),
        _read_smoother(record),
        _CALIBRATION.read_any(cast(Fields | None, record["calibration"])),
        cast(float, record["weight"]),
    )


# Models


def _write_metric_model(model: MetricModel) -> Fields:
    return {
        "metric": model.metric,
        "rows": model.training,
        "smoothers": list(map(_write_term, model.terms)),
        "domain": _DOMAIN.write(model.domain.scales),
    }


def unindexed_metric_model(
    metric: MetricLike,
    rows: TrainingSet,
    smoothers: list[Fields],
    domain: Fields,
) -> MetricModel:
    """Read a model under a metric, without embedding its training curves."""
    terms = list(map(_read_term, smoothers))
    return MetricModel(metric, rows, terms, _DOMAIN.read(domain))


_ENSEMBLE = Layout(
    Ensemble, held_out="held_out_by_member", bank="bank", report="report"
)


def _write_ensemble(model: Ensemble) -> Fields:
    return {
        "weights": [weight for weight, _ in model.parts],
        "models": [part for _, part in model.parts],
        "members": [list(place) for place in model.places],
        **_ENSEMBLE.write(model),
    }


def _read_ensemble(
    weights: list[float],
    models: list[MetricModel | PartiallyLinear],
    members: list[list[int]],
    **rest: object,
) -> Ensemble:
    parts = list(zip(weights, models, strict=True))
    return _ENSEMBLE.read(rest, parts=parts, places=list(map(tuple, members)))


_PARTIALLY_LINEAR = Layout(
    PartiallyLinear,
    coefficients="coefficients",
    standard_errors="errors",
    degrees_of_freedom="freedom",
    effect_range="effect_range",
    form="form",
    rows="training",
    model="inner",
    model_held_out="inner_held_out",
    held_out="all_held_out",
)


def _write_partially_linear(model: PartiallyLinear) -> Fields:
    return {"linear": model.design.shares, **_PARTIALLY_LINEAR.write(model)}


def _read_partially_linear(
    linear: dict[Hashable, pd.Series | None], **rest: object
) -> PartiallyLinear:
    return _PARTIALLY_LINEAR.read(rest, design=Design(linear))


_RARE = Layout(
    WithRareClasses, model="main", is_rare="is_rare", rare_model="rare"
)

MODEL_KINDS = [
    Kind(
        "estimator",
        exactly(*ESTIMATORS.values()),
        _write_estimator,
        _read_estimator,
    ),
    Kind("fit", exactly(TargetFit, BlendedFit), _write_fit, _read_fit),
    Kind("adapted fit", exactly(AdaptedFit), _write_adapted, _read_adapted),
    Kind(
        "metric model",
        exactly(MetricModel),
        _write_metric_model,
        lambda **fields: unindexed_metric_model(**fields).indexed(),
    ),
    Kind("ensemble", exactly(Ensemble), _write_ensemble, _read_ensemble),
    Kind(
        "partially linear model",
        exactly(PartiallyLinear),
        _write_partially_linear,
        _read_partially_linear,
    ),
    Kind(
        "rare classes",
        exactly(WithRareClasses),
        _RARE.write,
        lambda **f: _RARE.read(f),
    ),
]
