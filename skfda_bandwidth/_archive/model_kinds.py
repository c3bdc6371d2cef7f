"""How fitted models are stored.

This table is the only link between the format and the code. Its names, and
those of the fields, are a promise: when a class changes, translate here.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from sklearn.base import BaseEstimator

from .. import kernels, metrics, selection
from .._data.completion import Completion
from .._data.covariates import Design, FrameForm
from .._data.form import CurveForm
from .._data.inputs import MatrixForm
from .._data.recordings import Resampled
from .._data.responses import Response
from .._data.transfer import Transfer
from .._dependence.training import Source, TrainingSet
from .._ensemble.adjustment import PeakDistance, StepDistance
from .._ensemble.ensemble import Ensemble
from .._estimators.adapted import AdaptedFit, Line, Way
from .._estimators.auto import AutoKernelClassifier, AutoKernelRegressor
from .._estimators.base import KernelEstimator
from .._estimators.hedged import HedgedFit, LenientShare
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
from .._estimators.target import Correction, TargetFit
from .._intervals.probabilities import ClassCalibration
from .._models.base import Model
from .._models.metric_model import MetricModel, Term, indexed_model
from .._models.partially_linear import PartiallyLinear
from .._models.rare_classes import WithRareClasses
from .._numerics.arrays import Floats, Indices, Mask
from .._numerics.gaps import SplineLaw, VisitModel
from .._numerics.instruments import InstrumentMap
from .._numerics.likelihood import Covariance
from .._skfda.completer import CurveCompleter
from .._skfda.smoother import SelectorSmoother
from .._smoothers.along_domain import (
    GridSmoother,
    LocalPolynomial,
    PointMeasure,
)
from .._smoothers.base import Smoother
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
from .._typing import Precomputed
from ..metrics._foreign import ForeignMetric
from ..metrics.mixed._sum import CategoryDistance, Covariate, NumberDistance
from ..metrics.shapes._pattern import PatternBank
from ..metrics.shapes._shapelet import ShapeletBank
from ..selection._argument import FixedBandwidth
from ..selection._held_out import HeldOutRule
from ..selection._weighting import Weighting
from .data_kinds import DATA_CONSTANTS, DATA_KINDS
from .graph import Fields, Kind


def _estimator(cls: type[KernelEstimator]) -> Kind:
    """Store the data and the fits; the attributes follow from those."""
    return Kind(
        cls.__name__,
        cls,
        lambda model: {
            "parameters": model.get_params(deep=False),
            "data": getattr(model, "_source", None),
            "fits": getattr(model, "_fits", None),
        },
        lambda parameters, data, fits: (
            cls(**parameters)._set_fitted_state(data, fits)
            if fits
            else cls(**parameters)
        ),
    )


def _piece(cls: type[BaseEstimator], learnt: str = "", name: str = "") -> Kind:
    """Store the parameters and what is `learnt`, without its underscores."""
    attributes = {each.strip("_"): each for each in learnt.split()}

    def fields(piece: BaseEstimator) -> Fields:
        state = vars(piece)
        return {
            "parameters": piece.get_params(deep=False),
            **{k: state[a] for k, a in attributes.items() if a in state},
        }

    def build(parameters: Fields, **state: object) -> BaseEstimator:
        piece = cls(**parameters)
        vars(piece).update({attributes[k]: v for k, v in state.items()})
        return piece

    return Kind(name or cls.__name__, cls, fields, build)


def _smoother(cls: type[Smoother], method: str) -> Kind:
    """Store a smoother as its method and parameters."""
    return Kind(
        "recipe",
        cls,
        lambda smoother: {"method": method, "options": vars(smoother)},
        lambda method, options: _SMOOTHERS[method](**options),
    )


class _RareClasses(NamedTuple):
    is_rare: Mask
    model: Model


def _fit_fields(fit: TargetFit) -> Fields:
    """Store the second fits beside the first, whereas in use they wrap it."""
    rare = hedge = None
    if isinstance(fit.model, WithRareClasses):
        rare = _RareClasses(fit.model.is_rare, fit.model.rare)
    if isinstance(fit, HedgedFit):
        hedge = fit.lenient, fit.share
    return {
        "training": fit.training,
        "model": fit.main_model,
        "held_out": fit.held_out,
        "gross_errors": fit.gross_errors,
        "discounts": fit.discounts,
        "hedge": hedge,
        "rare": rare,
        "correction": fit.correction,
    }


def _fit(
    training: TrainingSet,
    model: Model,
    held_out: Floats,
    gross_errors: Indices,
    discounts: Floats | None,
    hedge: tuple[TargetFit, LenientShare] | None,
    rare: _RareClasses | None,
    correction: Correction | None,
) -> TargetFit:
    if rare is not None:
        model = WithRareClasses(model, rare.is_rare, rare.model)
    fit = TargetFit(
        training, model, held_out, gross_errors, discounts, correction
    )
    return fit if hedge is None else HedgedFit.of(fit, *hedge)


def _with_data(
    cls: Callable[..., object], field: str
) -> Callable[..., object]:
    """Build an object that holds X, of which a plain array is distances."""

    def build(**stored: object) -> object:
        if isinstance(data := stored[field], np.ndarray):
            stored[field] = data.view(Precomputed)
        return cls(**stored)

    return build


def _visit_model(**state: object) -> VisitModel:
    model = VisitModel.__new__(VisitModel)
    vars(model).update({k: state[k] for k in _VISITS.split()})
    return model


_SMOOTHERS: dict[str, type[Smoother]] = {
    "local constant": LocalConstantSmoother,
    "local linear": LocalLinearSmoother,
    "kernel ridge": KernelRidgeSmoother,
}
_VISITS = "grid level unit splines law"
_FEATURES = "_form _origin _units _means scales_"
_SUM = "_form _covariates weights_"
_SELECTOR = "_n_training _spread _reach"
_GLOBAL = f"{_SELECTOR} candidates_ criterion_"
_TRANSFORMER = "_form n_features_in_ feature_names_in_ _sklearn_output_config"

_ESTIMATORS = [
    _estimator(AutoKernelClassifier),
    _estimator(AutoKernelRegressor),
    _estimator(KernelRidgeClassifier),
    _estimator(KernelRidgeRegressor),
    _estimator(LocalLinearClassifier),
    _estimator(LocalLinearRegressor),
    _estimator(NadarayaWatsonClassifier),
    _estimator(NadarayaWatsonRegressor),
    _estimator(PartiallyLinearRegressor),
    _piece(CurveCompleter, f"{_TRANSFORMER} grid_points_"),
    _piece(
        SelectorSmoother,
        f"{_TRANSFORMER} input_points_ output_points_ gap_ bandwidths_ "
        "selector_ gross_errors_ _smoother _derivative",
    ),
]
_METRICS = [
    _piece(metrics.L2Distance),
    _piece(metrics.DerivativeDistance),
    _piece(metrics.HausdorffDistance),
    _piece(metrics.WassersteinDistance),
    _piece(metrics.SpectrumDistance),
    _piece(metrics.DTWDistance),
    _piece(metrics.CallableDistance),
    _piece(metrics.PatternDistance, f"{_FEATURES} _banks _is_rich"),
    _piece(metrics.ShapeletDistance, f"{_FEATURES} _banks"),
    _piece(metrics.IntervalDistance, f"{_FEATURES} _depth"),
    _piece(metrics.JointDistance, "_form _factors metrics_"),
    _piece(metrics.AutoscaledDistance, "_form scales_"),
    _piece(metrics.FPCADistance, "_form _mean directions_"),
    _piece(metrics.FPLSDistance, "_form _mean directions_"),
    _piece(
        metrics.BandWeightedDistance,
        "_form _metric _axes _cuts _factors weights_ learnt_rows",
    ),
    _piece(
        metrics.MultiViewDistance,
        "_form _origin _units _factors covariance_ weights_ learnt_rows",
    ),
    _piece(
        metrics.MovingAverageDistance,
        "_form _medians _spreads factors_ covariance_ learnt_rows",
    ),
    _piece(metrics.WeightedSumDistance, f"{_SUM} _factors scales_"),
    _piece(metrics.EuclideanSumDistance, f"{_SUM} factors_ learnt_rows"),
    _piece(StepDistance),
    _piece(PeakDistance),
    _piece(NumberDistance, name="distance of numbers"),
    _piece(CategoryDistance, "ordered_ levels_", "distance of categories"),
    _piece(ForeignMetric, name="distance of scikit-fda"),
    Kind("covariate", Covariate, "name metric"),
    Kind("patterns", PatternBank, "filters step thresholds order"),
    Kind("shapelets", ShapeletBank, "forms step is_normalized thresholds"),
    Kind("learnt kernel", Covariance, "smooth linear"),
]
_SELECTORS = [
    _piece(selection.LeaveOneOutSelector, f"{_GLOBAL} bandwidth_"),
    _piece(selection.PenalizedSelector, f"{_GLOBAL} bandwidth_"),
    _piece(selection.KNeighborsSelector, f"{_GLOBAL} n_neighbors_"),
    _piece(
        selection.LocalKNeighborsSelector,
        f"{_SELECTOR} candidates_ errors_ n_neighbors_",
    ),
    _piece(
        selection.LocalCVSelector,
        f"{_SELECTOR} candidates_ errors_ _fewest _narrowest _weights",
    ),
    _piece(
        selection.ChagnyRocheSelector,
        f"{_SELECTOR} noise_variance_ _variance_scale "
        "_levels _counts _y _weights _kernel",
    ),
    _piece(
        selection.BootstrapSelector,
        f"{_SELECTOR} candidates_ pilot_neighbors_ "
        "_y _fitted _noise _weights _kernel",
    ),
    _piece(FixedBandwidth, name="fixed bandwidth"),
    Kind("weighting", Weighting, "selector kernel"),
]
_DATA = [
    Kind(
        "data",
        Source,
        "form data response weights groups labels names",
        _with_data(Source, "data"),
    ),
    Kind("responses", Response, "values is_flat template classes units"),
    Kind(
        "rows in use",
        TrainingSet,
        "given rows response rule lenient_rule groups representatives",
        _with_data(TrainingSet, "given"),
    ),
    Kind(
        "held-out rule",
        HeldOutRule,
        "groups positions gap weights samples n_given few_copies",
    ),
    Kind(
        "form of curves",
        CurveForm,
        "columns n_features like places completion "
        "is_bare any_length as_series",
    ),
    Kind("form of a table", FrameForm, "columns n_features curves levels"),
    Kind("form of distances", MatrixForm, "columns n_features"),
    Kind("completion", Completion, "curves unseen visits"),
    Kind("model of visits", VisitModel, _VISITS, _visit_model),
    Kind("normal law", SplineLaw, "mean covariance noise"),
    Kind(
        "series on a grid",
        Resampled,
        lambda r: {
            "curves": r.copy(data_matrix=r.data_matrix),
            "series": r.series,
        },
        Resampled.of,
    ),
    Kind("coding", Design, "shares"),
]
_FITS = [
    Kind("fit", TargetFit, _fit_fields, _fit),
    Kind("fit", HedgedFit, _fit_fields, _fit),
    Kind(
        "adapted fit",
        AdaptedFit,
        "ways standards predicted gross_errors error_factor is_measured",
        AdaptedFit.of,
    ),
    Kind("way to adapt", Way, "name fit strangeness_unit transfer line share"),
    Kind("slope and bias", Line, "rows predicted observed"),
    Kind("transfer", Transfer, "maps"),
    Kind("instrument map", InstrumentMap, "source target gains"),
    Kind("correction", Correction, "error_factor strangeness_factor"),
    Kind(
        "share of a second fit",
        LenientShare,
        "training sketch distances shares keeps_rounding",
        partial(LenientShare, keeps_rounding=True),
    ),
    Kind("rare classes", _RareClasses, "is_rare model"),
    Kind("ensemble", Ensemble, "parts places held_out_by_member bank report"),
    Kind(
        "partially linear model",
        PartiallyLinear,
        "design coefficients errors freedom effect_range "
        "form training inner inner_held_out all_held_out",
    ),
    Kind(
        "model under a metric",
        MetricModel,
        "metric training terms",
        indexed_model,
    ),
    Kind(
        "term",
        Term,
        lambda term: {
            "recipe": term.smoother,
            "smoother": term.fitted,
            "calibration": term.calibration,
            "weight": term.weight,
        },
        lambda recipe, smoother, **rest: Term(recipe, smoother, **rest),
    ),
    *(_smoother(cls, method) for method, cls in _SMOOTHERS.items()),
    Kind(
        "class calibration", ClassCalibration, "offsets sharpness doubt scales"
    ),
    Kind("local constant fit", LocalConstant, "weighting y rule"),
    Kind("local linear fit", LocalLinear, "choice kernel y rule reach"),
    Kind("linear fit", GlobalLinear, "choice center slopes level"),
    Kind(
        "linear choice",
        LinearChoice,
        "n_neighbors alpha n_components averaged counts alphas errors",
    ),
    Kind(
        "kernel ridge fit",
        KernelRidge,
        "choice kernel landmarks center slopes level",
    ),
    Kind(
        "ridge choice", RidgeChoice, "bandwidth alpha bandwidths alphas errors"
    ),
    Kind(
        "fit along a grid", GridSmoother, "polynomial measure rule weighting"
    ),
    Kind(
        "local polynomial",
        LocalPolynomial,
        "points degree point_weights best_count noise",
    ),
    Kind("distance of points", PointMeasure, "points"),
]

KINDS = [*DATA_KINDS, *_ESTIMATORS, *_METRICS, *_SELECTORS, *_DATA, *_FITS]
CONSTANTS: Fields = {
    **DATA_CONSTANTS,
    "exponential": kernels.exponential,
    "matern": kernels.matern,
    "triangular": kernels.triangular,
}
