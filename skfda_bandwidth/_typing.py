"""What the package accepts and passes around, as types."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from skfda import FData, FDataBasis, FDataGrid
from sklearn.frozen import FrozenEstimator

Floats: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]
Labels: TypeAlias = NDArray[np.generic]

# Curves that share one grid or one basis.
Curves: TypeAlias = FDataGrid | FDataBasis
# A checked X: curves, a frame of covariates, or precomputed distances.
Data: TypeAlias = Curves | pd.DataFrame | Floats

# What users may pass.
DataLike: TypeAlias = FData | Sequence[FData] | pd.DataFrame | ArrayLike
Kernel: TypeAlias = Callable[[Floats], Floats]
Metric: TypeAlias = Callable[[FData, FData], Floats]
MetricLike: TypeAlias = Metric | FrozenEstimator | Literal["precomputed"]
ClassWeight: TypeAlias = Mapping[Hashable, float] | Literal["balanced"] | None
Seed: TypeAlias = int | np.random.RandomState | None
Counts: TypeAlias = int | Iterable[int]
Numbers: TypeAlias = float | Iterable[float]
Intervals: TypeAlias = Sequence[tuple[float, float]]
Loss: TypeAlias = Literal["squared", "absolute"]
