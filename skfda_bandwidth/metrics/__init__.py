"""Semimetrics between curves, usable wherever scikit-fda takes a metric."""

from ._base import Semimetric
from ._callable import CallableDistance
from ._derivative import DerivativeDistance
from ._fpca import FPCADistance
from ._fpls import FPLSDistance
from ._hausdorff import HausdorffDistance
from ._l2 import L2Distance
from ._pattern import PatternDistance
from ._spectrum import SpectrumDistance
from ._wasserstein import WassersteinDistance
from .mixed._euclidean_sum import EuclideanSumDistance
from .mixed._weighted_sum import WeightedSumDistance

__all__ = [
    "CallableDistance",
    "DerivativeDistance",
    "EuclideanSumDistance",
    "FPCADistance",
    "FPLSDistance",
    "HausdorffDistance",
    "L2Distance",
    "PatternDistance",
    "Semimetric",
    "SpectrumDistance",
    "WassersteinDistance",
    "WeightedSumDistance",
]
