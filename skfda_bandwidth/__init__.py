"""Kernel regression and classification on curves, for scikit-fda."""

from . import datasets, kernels, metrics, selection
from ._archive.files import load, save
from ._data.long_table import curves_from_long
from ._data.tables import pack_curves
from ._dependence.inferred_rule import DependentRowsWarning
from ._estimators.auto import AutoKernelClassifier, AutoKernelRegressor
from ._estimators.kernel_ridge import (
    KernelRidgeClassifier,
    KernelRidgeRegressor,
)
from ._estimators.local_linear import (
    LocalLinearClassifier,
    LocalLinearRegressor,
)
from ._estimators.nadaraya_watson import (
    NadarayaWatsonClassifier,
    NadarayaWatsonRegressor,
)
from ._estimators.partially_linear import PartiallyLinearRegressor
from ._estimators.reporting import NoSkillWarning
from ._inspection.comparison import compare_selectors
from ._inspection.diagnostics import BandwidthDisplay, DiagnosticsDisplay
from ._inspection.explanations import NeighborsDisplay, WeightsDisplay
from ._inspection.importance import ImportanceDisplay, band_importance
from ._inspection.no_effect import no_effect_test
from ._outliers.domain import OutOfDomainWarning
from ._outliers.gross_errors import GrossErrorWarning
from ._service.drift import drift_test
from ._service.report import ValidationReport
from ._service.sampling import select_samples
from ._service.validation import validate
from ._service.validation_display import ValidationDisplay
from ._skfda.completer import CurveCompleter
from ._skfda.hat_matrix import SelectorHatMatrix
from ._skfda.search import BandwidthSearch
from ._skfda.smoother import SelectorSmoother
from .selection._weighting import EmptyNeighborhoodWarning

__all__ = [
    "AutoKernelClassifier",
    "AutoKernelRegressor",
    "BandwidthDisplay",
    "BandwidthSearch",
    "CurveCompleter",
    "DependentRowsWarning",
    "DiagnosticsDisplay",
    "EmptyNeighborhoodWarning",
    "GrossErrorWarning",
    "ImportanceDisplay",
    "KernelRidgeClassifier",
    "KernelRidgeRegressor",
    "LocalLinearClassifier",
    "LocalLinearRegressor",
    "NadarayaWatsonClassifier",
    "NadarayaWatsonRegressor",
    "NeighborsDisplay",
    "NoSkillWarning",
    "OutOfDomainWarning",
    "PartiallyLinearRegressor",
    "SelectorHatMatrix",
    "SelectorSmoother",
    "ValidationDisplay",
    "ValidationReport",
    "WeightsDisplay",
    "band_importance",
    "compare_selectors",
    "curves_from_long",
    "datasets",
    "drift_test",
    "kernels",
    "load",
    "metrics",
    "no_effect_test",
    "pack_curves",
    "save",
    "select_samples",
    "selection",
    "validate",
]
