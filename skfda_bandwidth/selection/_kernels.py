"""Kernels: their weights, how far they reach, and their weighted sums.

A kernel is any function of u = distance / bandwidth. Those whose formula is
known are listed in tables here, and are evaluated from that formula, which is
faster and guards against rounding and underflow. A kernel "with an edge" is 0
beyond u = 1.
"""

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


# The kernels that are proportional to (1 - u^2)^p on [0, 1], with their p.
POLYNOMIAL: dict[Kernel, int] = {
    kernels.uniform: 0,
    kernels.epanechnikov: 1,
    kernels.quartic: 2,
    kernels.tri_weight: 3,
}
# The kernels that decay exponentially, with their form.
EXPONENTIAL: dict[Kernel, Decay] = {kernels.normal: Decay(2)}
# Functions that compute `kernel_sums` for all bandwidths in one pass, by
# kernel. They take its other arguments, and return None if they do not apply.
ONE_PASS: dict[
    Kernel, Callable[[Floats, Floats, Floats, int], Floats | None]
] = {}
# The share of a kernel's mass in its window. With less, the exponential
# kernel oversmooths; on resampled spectra, more gains nothing.
_WINDOW_MASS = 0.999
# Below this exponent exp underflows, which takes three times as long.
_LEAST_EXPONENT = -700
# A kernel that is positive at this u, well beyond 1, is taken to have no edge.
_BEYOND_EDGE = 1.5
# A kernel's mass is integrated over 0 < u < 100, in steps of a tenth.
_MASS_RANGE = 100
_STEPS_PER_UNIT = 10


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
    if _look_up(POLYNOMIAL | EXPONENTIAL, kernel) is not None:
        return
    # Try an unknown kernel on a small matrix of values of u.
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
    distance = np.array([[_BEYOND_EDGE]])
    beyond = raw_weights(distance, np.ones((1, 1)), kernel, 0.0)
    return bool(beyond.item() > 0)


def kernel_reach(kernel: Kernel) -> float:
    """Return the radius of the kernel's window, in bandwidths.

    It is 1 for a kernel with an edge. Any other has 99.9% of its mass within
    it: 3.3 for the Gaussian, 6.9 for the exponential kernel.
    """
    if not has_unbounded_support(kernel):
        return 1.0
    # Integrate by the midpoint rule, and find where the mass is reached.
    ends = np.arange(1, _MASS_RANGE * _STEPS_PER_UNIT + 1) / _STEPS_PER_UNIT
    midpoints = ends[np.newaxis] - 0.5 / _STEPS_PER_UNIT
    weights = raw_weights(midpoints, np.ones((1, 1)), kernel, 0)
    masses = weights.cumsum() / weights.sum()
    return float(ends[np.abs(masses - _WINDOW_MASS).argmin()])


def raw_weights(
    distances: Floats,
    bandwidths: Floats,
    kernel: Kernel,
    nearest: Floats | float | None = None,
) -> Floats:
    """Return the kernel weights, up to a factor for each row.

    Args:
        distances: Of shape (rows, n). An infinite one gets no weight.
        bandwidths: Broadcast against the distances; usually (rows, 1).
        kernel: The kernel.
        nearest: The distance at which the exponential factor of a decaying
            kernel is scaled to 1; by default the least of each row.

    Returns:
        The weights, of shape (rows, n).
    """
    power = _look_up(POLYNOMIAL, kernel)
    decay = _look_up(EXPONENTIAL, kernel)
    with np.errstate(over="ignore", under="ignore"):
        if decay is not None:
            # Divide by the exponential at the nearest curve, so that the
            # weights of a row cannot all underflow to 0.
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
        # A curve on the edge, up to rounding, is inside the window of the
        # uniform kernel, and has weight 0 under the other polynomial kernels.
        if power == 0:
            return (u < 1 + TIE).astype(np.float64)
        if power is not None:
            inside = u < 1 - TIE
            # Compute (1 - u^2)^power in place.
            np.minimum(u, 1, out=u)
            np.subtract(1, np.square(u, out=u), out=u)
            u *= inside
            u **= power
            return u

        # An unknown kernel gets finite values only, and exactly 1 on the edge.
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
        exponent: The power to which the weights are raised.

    Returns:
        The sums, of shape (rows, candidates, q).
    """
    if (one_pass := _look_up(ONE_PASS, for_arrays(kernel))) is not None:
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


def _look_up(table: dict[Kernel, T], kernel: Kernel) -> T | None:
    """Return the kernel's entry in a table, or None if it has none."""
    return table.get(kernel) if isinstance(kernel, Hashable) else None
