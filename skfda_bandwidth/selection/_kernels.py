"""Kernels: their weights, how far they reach, and their weighted sums."""

from collections.abc import Callable, Hashable
from typing import NamedTuple, TypeAlias, TypeVar

import numpy as np
from skfda.misc import kernels

from .._numerics.arrays import TIE, Floats
from .._validation import check_not_class, check_returned

Kernel: TypeAlias = Callable[[Floats], Floats]
T = TypeVar("T")


class Decay(NamedTuple):
    """Describes the kernel ``(1 + u)^degree exp(-u^power / power)``."""

    power: int
    degree: int = 0


# The kernels whose form is known. A number p stands for (1 - u^2)^p on [0, 1].
POLYNOMIAL: dict[Kernel, int] = {
    kernels.uniform: 0,
    kernels.epanechnikov: 1,
    kernels.quartic: 2,
    kernels.tri_weight: 3,
}
EXPONENTIAL: dict[Kernel, Decay] = {kernels.normal: Decay(2)}
# Faster ways to `kernel_sums`, which may decline by returning None.
ONE_PASS: dict[
    Kernel, Callable[[Floats, Floats, Floats, int], Floats | None]
] = {}
# The share of a kernel's mass in its window. With less, the exponential
# kernel oversmooths; on resampled spectra, more gains nothing.
_WINDOW_MASS = 0.999
# Below this exp underflows, which takes three times as long.
_LEAST_EXPONENT = -700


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
    if _declared(POLYNOMIAL | EXPONENTIAL, kernel) is not None:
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

    It is 1 for a kernel with an edge. Any other has 99.9% of its mass within
    it: 3.3 for the Gaussian, 6.9 for the exponential kernel.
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
    power = _declared(POLYNOMIAL, kernel)
    decay = _declared(EXPONENTIAL, kernel)
    with np.errstate(over="ignore", under="ignore"):
        if decay is not None:
            # Relative to the nearest curve, so that they cannot all vanish.
            if nearest is None:
                nearest = distances.min(axis=1, keepdims=True)
            exponent = nearest - distances
            exponent /= bandwidths
            if decay.power == 2:
                exponent *= distances + nearest
                exponent /= 2 * bandwidths
            has_weight = exponent > _LEAST_EXPONENT
            weights = np.exp(
                exponent.clip(_LEAST_EXPONENT, out=exponent), out=exponent
            )
            weights *= has_weight
            if decay.degree:
                u = np.where(has_weight, distances / bandwidths, 0)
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
    if (one_pass := _declared(ONE_PASS, for_arrays(kernel))) is not None:
        sums = one_pass(distances, values, bandwidths, exponent)
        if sums is not None:
            return sums
    nearest = distances.min(axis=1, keepdims=True)
    sums = np.empty((*bandwidths.shape, values.shape[1]))
    for i in range(bandwidths.shape[1]):
        weights = raw_weights(distances, bandwidths[:, [i]], kernel, nearest)
        weights **= exponent
        sums[:, i] = weights @ values
    return sums


def _declared(family: dict[Kernel, T], kernel: Kernel) -> T | None:
    return family.get(kernel) if isinstance(kernel, Hashable) else None
