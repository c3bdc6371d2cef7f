"""How version 1 stored fitted models."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from sklearn.base import BaseEstimator

from ... import metrics, selection
from ..._data.completion import Completion
from ..._data.covariates import Design, FrameForm
from ..._data.form import CurveForm
from ..._data.inputs import MatrixForm
from ..._data.recordings import Resampled
from ..._data.responses import Response
from ..._dependence.neighbors import Sketcher
from ..._dependence.training import Source, TrainingSet
from ..._ensemble.ensemble import Ensemble
from ..._estimators.adapted_fit import AdaptedFit, Way
from ..._estimators.base import KernelEstimator
from ..._estimators.blended_fit import BlendedFit, LenientShare
from ..._estimators.target_fit import TargetFit
from ..._intervals.probabilities import ClassCalibration
from ..._models.base import Model
from ..._models.metric_model import Term
from ..._models.partially_linear import PartiallyLinear
from ..._models.rare_classes import WithRareClasses
from ..._numerics.arrays import Floats, Indices, Mask
from ..._numerics.likelihood import Covariance
from ..._numerics.sparse_visits import SplineLaw, VisitModel
from ..._skfda.completer import CurveCompleter
from ..._skfda.smoother import SelectorSmoother
from ..._smoothers.along_domain import (
    GridSmoother,
    LocalPolynomial,
    PointMeasure,
)
from ..._smoothers.base import Smoother
from ..._smoothers.kernel_ridge import (
    KernelRidge,
    KernelRidgeSmoother,
    RidgeChoice,
)
from ..._smoothers.local_constant import LocalConstant, LocalConstantSmoother
from ..._smoothers.local_linear import (
    GlobalLinear,
    LinearChoice,
    LocalLinearSmoother,
)
from ..._typing import Precomputed
from ...metrics._foreign import ForeignMetric
from ...metrics._projection import ProjectionDistance
from ...metrics.mixed._sum import CategoryDistance, Covariate, NumberDistance
from ...metrics.shapes._pattern import PatternBank
from ...metrics.shapes._shapelet import ShapeletBank
from ...selection._argument import FixedBandwidth
from ...selection._held_out import HeldOutRule
from ...selection._weighting import Weighting
from ..graph import Fields, Readers
from ..models import ESTIMATORS
from ..training import as_data
from .recovery import (
    LocalLinearWithoutAxes,
    recovered_model,
    with_rotated_directions,
)


def _estimator(
    cls: type[KernelEstimator],
    parameters: Fields,
    data: Source,
    fits: list[TargetFit] | None,
) -> KernelEstimator:
    model = cls(**parameters)
    return model._set_fitted_state(data, fits) if fits else model


def _piece(
    cls: type[BaseEstimator], learnt: str = ""
) -> Callable[..., object]:
    """Read parameters, and `learnt` attributes without their underscores."""
    attributes = {each.strip("_"): each for each in learnt.split()}

    def build(parameters: Fields, **state: object) -> BaseEstimator:
        if "n_training" in state:  # The first selectors had no reach.
            state.setdefault("reach", 1.0)
        piece = cls(**parameters)
        vars(piece).update({attributes[k]: v for k, v in state.items()})
        if isinstance(piece, ProjectionDistance):
            return with_rotated_directions(piece)
        return piece

    return build


class _RareClasses(NamedTuple):
    is_rare: Mask
    model: Model


class _Correction(NamedTuple):
    error_factor: float
    strangeness_factor: float


def _fit(
    training: TrainingSet,
    model: Model,
    held_out: Floats,
    gross_errors: Indices,
    discounts: Floats | None,
    hedge: tuple[TargetFit, LenientShare] | None,
    rare: _RareClasses | None,
    correction: _Correction | None,
) -> TargetFit:
    if rare is not None:
        model = WithRareClasses(model, rare.is_rare, rare.model)
    # Doubtful rows were weighted down, but new rows may err as much as those.
    error_weights = None if discounts is None else 1 / discounts
    fit = TargetFit(training, model, held_out, gross_errors, error_weights)
    if hedge is not None:
        lenient, share = hedge
        if correction is not None and isinstance(lenient, AdaptedFit):
            # The correction of the blend applies on top of the lenient one.
            (way,) = lenient.ways
            lenient = _adapted(
                way.fit,
                lenient.error_factor / correction.error_factor,
                way.strangeness_unit / correction.strangeness_factor,
            )
        fit = BlendedFit.of(fit, lenient, share)
    return fit if correction is None else _adapted(fit, *correction)


def _adapted(
    fit: TargetFit, error_factor: float, strangeness_unit: float
) -> AdaptedFit:
    """Wrap an adapted fit; the file does not say which rows are standards."""
    return AdaptedFit.of(
        [Way("shift or refit", fit, strangeness_unit)],
        np.arange(0),
        fit.held_out[:0],
        fit.gross_errors,
        error_factor,
        is_measured=False,
    )


def _share(
    training: TrainingSet,
    sketch: int,
    distances: Floats,
    shares: Floats,
    keeps_rounding: bool = True,
) -> LenientShare:
    if len(shares) == 1 or isinstance(training.given, Precomputed):
        return LenientShare(training, sketch, distances, shares)
    sketcher, _ = Sketcher.fit(training.data)
    if keeps_rounding:
        for scales in sketcher.scales:
            scales.level_is_rounding[:] = False
            scales.shape_is_rounding[:] = False
    return LenientShare(training, sketch, distances, shares, sketcher)


_SMOOTHERS: dict[str, type[Smoother]] = {
    "local constant": LocalConstantSmoother,
    "local linear": LocalLinearSmoother,
    "kernel ridge": KernelRidgeSmoother,
}
_FEATURES = "_form _origin _units _means scales_"
_SUM = "_form _covariates weights_"
_SELECTOR = "_n_training _spread _reach"
_GLOBAL = f"{_SELECTOR} candidates_ criterion_"
_TRANSFORMER = "_form n_features_in_ feature_names_in_ _sklearn_output_config"

_ESTIMATORS: Readers = {
    **{name: partial(_estimator, cls) for name, cls in ESTIMATORS.items()},
    "CurveCompleter": _piece(CurveCompleter, f"{_TRANSFORMER} grid_points_"),
    "SelectorSmoother": _piece(
        SelectorSmoother,
        f"{_TRANSFORMER} input_points_ output_points_ gap_ bandwidths_ "
        "selector_ gross_errors_ _smoother _derivative",
    ),
}
_METRICS: Readers = {
    "L2Distance": _piece(metrics.L2Distance),
    "DerivativeDistance": _piece(metrics.DerivativeDistance),
    "HausdorffDistance": _piece(metrics.HausdorffDistance),
    "WassersteinDistance": _piece(metrics.WassersteinDistance),
    "SpectrumDistance": _piece(metrics.SpectrumDistance),
    "DTWDistance": _piece(metrics.DTWDistance),
    "CallableDistance": _piece(metrics.CallableDistance),
    "PatternDistance": _piece(
        metrics.PatternDistance, f"{_FEATURES} _banks _is_rich"
    ),
    "ShapeletDistance": _piece(
        metrics.ShapeletDistance, f"{_FEATURES} _banks"
    ),
    "IntervalDistance": _piece(
        metrics.IntervalDistance, f"{_FEATURES} _depth"
    ),
    "JointDistance": _piece(metrics.JointDistance, "_form _factors metrics_"),
    "FPCADistance": _piece(metrics.FPCADistance, "_form _mean directions_"),
    "FPLSDistance": _piece(metrics.FPLSDistance, "_form _mean directions_"),
    "BandWeightedDistance": _piece(
        metrics.BandWeightedDistance,
        "_form _metric _axes _cuts _factors weights_ learnt_rows",
    ),
    "MultiViewDistance": _piece(
        metrics.MultiViewDistance,
        "_form _origin _units _factors covariance_ weights_ learnt_rows",
    ),
    "WeightedSumDistance": _piece(
        metrics.WeightedSumDistance, f"{_SUM} _factors scales_"
    ),
    "EuclideanSumDistance": _piece(
        metrics.EuclideanSumDistance, f"{_SUM} factors_ learnt_rows"
    ),
    "distance of numbers": _piece(NumberDistance),
    "distance of categories": _piece(CategoryDistance, "ordered_ levels_"),
    "distance of scikit-fda": _piece(ForeignMetric),
    "covariate": Covariate,
    "patterns": PatternBank,
    "shapelets": ShapeletBank,
    "learnt kernel": Covariance,
}
_SELECTORS: Readers = {
    "LeaveOneOutSelector": _piece(
        selection.LeaveOneOutSelector, f"{_GLOBAL} bandwidth_"
    ),
    "PenalizedSelector": _piece(
        selection.PenalizedSelector, f"{_GLOBAL} bandwidth_"
    ),
    "KNeighborsSelector": _piece(
        selection.KNeighborsSelector, f"{_GLOBAL} n_neighbors_"
    ),
    "LocalKNeighborsSelector": _piece(
        selection.LocalKNeighborsSelector,
        f"{_SELECTOR} candidates_ errors_ n_neighbors_",
    ),
    "LocalCVSelector": _piece(
        selection.LocalCVSelector,
        f"{_SELECTOR} candidates_ errors_ _fewest _narrowest _weights",
    ),
    "ChagnyRocheSelector": _piece(
        selection.ChagnyRocheSelector,
        f"{_SELECTOR} noise_variance_ _variance_scale "
        "_levels _counts _y _weights _kernel",
    ),
    "BootstrapSelector": _piece(
        selection.BootstrapSelector,
        f"{_SELECTOR} candidates_ pilot_neighbors_ "
        "_y _fitted _noise _weights _kernel",
    ),
    "fixed bandwidth": _piece(FixedBandwidth),
    "weighting": Weighting,
}
_DATA: Readers = {
    "data": lambda data, **rest: Source(data=as_data(data), **rest),
    "responses": Response,
    "rows in use": lambda given, **rest: TrainingSet(as_data(given), **rest),
    "held-out rule": HeldOutRule,
    "form of curves": CurveForm,
    "form of a table": FrameForm,
    "form of distances": MatrixForm,
    "completion": Completion,
    "model of visits": VisitModel,
    "normal law": SplineLaw,
    "series on a grid": Resampled.of,
    "coding": Design,
}
_FITS: Readers = {
    "fit": _fit,
    "correction": _Correction,
    "share of a second fit": _share,
    "rare classes": _RareClasses,
    "ensemble": Ensemble,
    "partially linear model": PartiallyLinear,
    "model under a metric": recovered_model,
    "term": lambda recipe, smoother, **rest: Term(recipe, smoother, **rest),
    "recipe": lambda method, options: _SMOOTHERS[method](**options),
    "class calibration": lambda doubt, **rest: ClassCalibration(
        smoothing=doubt, **rest
    ),
    "local constant fit": LocalConstant,
    "local linear fit": LocalLinearWithoutAxes,
    "linear fit": GlobalLinear,
    "linear choice": LinearChoice,
    "kernel ridge fit": KernelRidge,
    "ridge choice": RidgeChoice,
    "fit along a grid": GridSmoother,
    "local polynomial": LocalPolynomial,
    "distance of points": PointMeasure,
}

MODEL_READERS: Readers = {
    **_ESTIMATORS,
    **_METRICS,
    **_SELECTORS,
    **_DATA,
    **_FITS,
}
