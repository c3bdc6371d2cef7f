"""Kernels: their weights, how far they reach, and their weighted sums."""

import math
from collections.abc import Callable, Hashable
from typing import NamedTuple, TypeAlias, TypeVar

import numpy as np
from skfda.misc import kernels

from .._numerics.arrays import TIE, Floats
from .._numerics.moments import polynomial_sums
from .._numerics.series import WIDEST_RATIO, exponential_sums
from .._validation import check_not_class, check_returned

Kernel: TypeAlias = Callable[[Floats], Floats]
T = TypeVar("T")


class Decay(NamedTuple):
    """Describes the kernel ``(1 + u)^degree exp(-u^power / power)``."""

    power: int
    degree: int = 0


# The kernels with a fast form. A number p stands for (1 - u^2)^p on [0, 1].
_POLYNOMIAL: dict[Kernel, int] = {
    kernels.uniform: 0,
    kernels.epanechnikov: 1,
    kernels.quartic: 2,
    kernels.tri_weight: 3,
}
EXPONENTIAL: dict[Kernel, Decay] = {kernels.normal: Decay(2)}
# The share of a Gaussian's mass within three standard deviations.
_WINDOW_MASS = 0.9973
# With fewer candidates or more columns, a matrix product for each candidate
# is faster than the series.
_SERIES_CANDIDATES = 4
_SERIES_COLUMNS = 16


def cosine(u: Floats) -> Floats:
    """scikit-fda's cosine kernel, which itself fails on arrays."""
    return np.where(np.abs(u) < 1, np.pi / 4 * np.cos(np.pi / 2 * u), 0.0)


def for_arrays(kernel: Kernel) -> Kernel:
    """Return the kernel in a form that takes arrays."""
    return cosine if kernel is kernels.cosine else kernel


def check_kernel(kernel: Kernel) -> None:
    """Refuse what is not a function from arrays to weights."""
    check_not_class(kernel, "kernel")
    if not callable(kernel):
        raise TypeError(
            "kernel must be a function such as "
            f"skfda.misc.kernels.epanechnikov, got {kernel!r}."
        )
    if _declared(_POLYNOMIAL | EXPONENTIAL, kernel) is not None:
        return
    probe = np.linspace(0, 2, 10).reshape(2, 5)
    try:
        for_arrays(kernel)(probe.copy())
    except (TypeError, ValueError) as error:
        raise TypeError(
            f"kernel failed on an array ({error}). Write it with NumPy "
            "functions, or wrap it in numpy.vectorize."
        ) from error
    if not raw_weights(probe, np.ones((2, 1)), kernel, 0.0).any():
        raise ValueError(
            "The kernel returned only zeros on [0, 2]. Make it positive "
            "near 0."
        )


def has_unbounded_support(kernel: Kernel) -> bool:
    """Whether curves beyond the bandwidth get any weight."""
    beyond = raw_weights(np.array([[1.5]]), np.ones((1, 1)), kernel, 0.0)
    return bool(beyond.item() > 0)


def kernel_reach(kernel: Kernel) -> float:
    """Return the radius of the kernel's window, in bandwidths.

    It is 1 for a kernel with an edge. Any other has 99.7% of its mass within
    it: 3 for the Gaussian, 5.9 for the exponential kernel.
    """
    if not has_unbounded_support(kernel):
        return 1.0
    # The midpoint rule, in steps of a tenth up to 100.
    ends = np.arange(1, 1001) / 10
    weights = raw_weights(ends[np.newaxis] - 0.05, np.ones((1, 1)), kernel, 0)
    masses = weights.cumsum() / weights.sum()
    return float(ends[np.abs(masses - _WINDOW_MASS).argmin()])


def raw_weights(
    distances: Floats,
    bandwidths: Floats,
    kernel: Kernel,
    nearest: Floats | float | None = None,
) -> Floats:
    """Return the kernel weights, up to a factor for each row."""
    power = _declared(_POLYNOMIAL, kernel)
    decay = _declared(EXPONENTIAL, kernel)
    with np.errstate(over="ignore", under="ignore"):
        if decay is not None:
            # Relative to the nearest curve, so that they cannot all vanish.
            if nearest is None:
                nearest = distances.min(axis=1, keepdims=True)
            exponent = (nearest - distances) / bandwidths
            if decay.power == 2:
                exponent *= distances / 2 + nearest / 2
                exponent /= bandwidths
            weights = np.exp(exponent, out=exponent)
            if decay.degree:
                u = np.where(weights > 0, distances / bandwidths, 0)
                weights *= (1 + u) ** decay.degree
            return weights

        u = distances / bandwidths
        if power == 0:
            return (u < 1 + TIE).astype(np.float64)
        if power is not None:
            inside = u < 1 - TIE
            np.minimum(u, 1, out=u)
            np.subtract(1, np.square(u, out=u), out=u)
            u *= inside
            u **= power
            return u

        left_out = np.isinf(u)
        u[left_out] = 0
        u[np.abs(u - 1) <= TIE] = 1
        weights = check_returned(for_arrays(kernel)(u), u.shape, "kernel")
        return np.where(left_out, 0.0, weights)


def kernel_sums(
    distances: Floats,
    values: Floats,
    bandwidths: Floats,
    kernel: Kernel,
    exponent: int = 1,
) -> Floats:
    """Sum the rows of `values` under the weights of every bandwidth.

    Args:
        distances: A block, of shape (rows, n).
        values: What to sum, of shape (n, q).
        bandwidths: Ascending in each row, of shape (rows, candidates).
        kernel: Gives the weights, as in `raw_weights`.
        exponent: The power to which they are raised.

    Returns:
        The sums, of shape (rows, candidates, q).
    """
    if (power := _declared(_POLYNOMIAL, kernel)) is not None:
        return polynomial_sums(distances, values, bandwidths, exponent * power)
    if (
        (decay := _declared(EXPONENTIAL, kernel)) is not None
        and bandwidths.shape[1] >= _SERIES_CANDIDATES
        and values.shape[1] <= _SERIES_COLUMNS
        and (bandwidths[:, -1] / WIDEST_RATIO < bandwidths[:, 0]).all()
    ):
        # A power of the kernel is a narrower one, times a binomial in u.
        narrowing = exponent ** (1 / decay.power)
        degree = exponent * decay.degree
        terms = [
            exponential_sums(
                distances, values, bandwidths / narrowing, decay.power, k
            )
            * (math.comb(degree, k) / narrowing**k)
            for k in range(degree + 1)
        ]
        return np.asarray(sum(terms))
    nearest = distances.min(axis=1, keepdims=True)
    sums = np.empty((*bandwidths.shape, values.shape[1]))
    for i in range(bandwidths.shape[1]):
        weights = raw_weights(distances, bandwidths[:, [i]], kernel, nearest)
        weights **= exponent
        sums[:, i] = weights @ values
    return sums


def _declared(family: dict[Kernel, T], kernel: Kernel) -> T | None:
    return family.get(kernel) if isinstance(kernel, Hashable) else None
