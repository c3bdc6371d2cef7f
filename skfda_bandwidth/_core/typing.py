"""Type aliases."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from skfda import FDataBasis, FDataGrid

Floats: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]
Kernel: TypeAlias = Callable[[Any], Any]
# Curves that share one grid or one basis.
Curves: TypeAlias = FDataGrid | FDataBasis
