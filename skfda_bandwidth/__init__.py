"""Kernel regression and classification on curves, for scikit-fda."""

from . import datasets, kernels, metrics, selection
from ._comparison import compare_selectors
from ._core.windows import EmptyNeighborhoodWarning
from ._estimators.auto import AutoKernelClassifier, AutoKernelRegressor
from ._estimators.local_linear_regressor import LocalLinearRegressor
from ._estimators.nadaraya_watson import (
    NadarayaWatsonClassifier,
    NadarayaWatsonRegressor,
)
from ._hat_matrix import SelectorHatMatrix
from ._plots.bandwidth import BandwidthDisplay
from ._plots.neighbors import NeighborsDisplay
from ._plots.weights import WeightsDisplay
from ._smoother import SelectorSmoother

__all__ = [
    "AutoKernelClassifier",
    "AutoKernelRegressor",
    "BandwidthDisplay",
    "EmptyNeighborhoodWarning",
    "LocalLinearRegressor",
    "NadarayaWatsonClassifier",
    "NadarayaWatsonRegressor",
    "NeighborsDisplay",
    "SelectorHatMatrix",
    "SelectorSmoother",
    "WeightsDisplay",
    "compare_selectors",
    "datasets",
    "kernels",
    "metrics",
    "selection",
]
