"""The kernels that :mod:`skfda.misc.kernels` lacks."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .selection._kernels import ONE_PASS, Decay
from .selection._one_pass import declare_decay, triangular_sums

__all__ = ["exponential", "matern", "triangular"]


def exponential(u: ArrayLike) -> NDArray[np.float64]:
    r"""Exponential (Laplace) kernel, :math:`K(u) = e^{-|u|} / 2`.

    Examples:
        >>> exponential([0.0, 1.0]).round(3)
        array([0.5  , 0.184])
    """
    return np.exp(-np.abs(np.asarray(u, dtype=np.float64))) / 2


def matern(u: ArrayLike) -> NDArray[np.float64]:
    r"""Matérn kernel of order 3/2, :math:`K(u) = (1 + |u|) e^{-|u|} / 4`.

    Examples:
        >>> matern([0.0, 1.0]).round(3)
        array([0.25 , 0.184])
    """
    size = np.abs(np.asarray(u, dtype=np.float64))
    return np.asarray((1 + size) * np.exp(-size) / 4)


def triangular(u: ArrayLike) -> NDArray[np.float64]:
    r"""Triangular kernel, :math:`K(u) = \max(0, 1 - |u|)`.

    Examples:
        >>> triangular([0.0, 0.25, 2.0])
        array([1.  , 0.75, 0.  ])
    """
    return (1 - np.abs(np.asarray(u, dtype=np.float64))).clip(0)


# Tell the selectors the form of each kernel, so that they can sum its weights
# for all bandwidths in one pass.
declare_decay(exponential, Decay(power=1))
declare_decay(matern, Decay(power=1, degree=1))
ONE_PASS[triangular] = triangular_sums
