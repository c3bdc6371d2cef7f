"""Kernel-weighted means within windows; an empty one takes the nearest."""

from collections.abc import Callable, Hashable
from typing import NamedTuple, TypeAlias

import numpy as np
from skfda.misc import kernels

from .._numerics.arrays import TIE, Floats, Indices, Mask
from .._numerics.moments import polynomial_sums
from .._validation import check_not_class, check_returned

Kernel: TypeAlias = Callable[[Floats], Floats]

# Kernels with a fast or stable form: (1 - u^2)^p on [0, 1], exp(-u^p / p).
_POLYNOMIAL: dict[Kernel, int] = {
    kernels.uniform: 0,
    kernels.epanechnikov: 1,
    kernels.quartic: 2,
    kernels.tri_weight: 3,
}
EXPONENTIAL: dict[Kernel, int] = {kernels.normal: 2}


class WindowMeans(NamedTuple):
    """Weighted means, indexed by row, bandwidth and response column."""

    means: Floats
    totals: Floats
    empty: Mask


def has_unbounded_support(kernel: Kernel) -> bool:
    """Whether curves beyond the bandwidth get any weight."""
    beyond = raw_weights(np.array([[1.5]]), np.ones((1, 1)), kernel, 0.0)
    return bool(beyond.item() > 0)


def raw_weights(
    distances: Floats,
    bandwidths: Floats,
    kernel: Kernel,
    nearest: Floats | float | None = None,
) -> Floats:
    """Return the kernel weights, up to a factor for each row."""
    power, decay = _power(_POLYNOMIAL, kernel), _power(EXPONENTIAL, kernel)
    with np.errstate(over="ignore", under="ignore"):
        if decay is not None:
            # Relative to the nearest curve, so that they cannot all vanish.
            if nearest is None:
                nearest = distances.min(axis=1, keepdims=True)
            exponent = (nearest - distances) / bandwidths
            if decay == 2:
                exponent *= distances / 2 + nearest / 2
                exponent /= bandwidths
            return np.exp(exponent, out=exponent)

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
        if kernel is kernels.cosine:  # scikit-fda's fails on arrays.
            weights = np.cos(np.pi / 2 * u) * (u < 1)
        else:
            weights = check_returned(kernel(u), u.shape, "kernel")
        return np.where(left_out, 0.0, weights)


def window_means(
    distances: Floats,
    y: Floats,
    bandwidths: Floats,
    kernel: Kernel,
    row_weights: Floats,
    *,
    exponent: int = 1,
) -> WindowMeans:
    """Average `y`, of shape (n, q), under the weights of every bandwidth.

    The bandwidths ascend, and are shared or have a row for each row. An
    infinite distance leaves a curve out. Weights are raised to `exponent`.
    """
    shape = (len(distances), bandwidths.shape[-1])
    bandwidths = np.broadcast_to(bandwidths, shape)
    values = np.column_stack([np.ones(len(y)), y])
    values *= row_weights[:, np.newaxis] ** exponent
    if (power := _power(_POLYNOMIAL, kernel)) is not None:
        sums = polynomial_sums(distances, values, bandwidths, exponent * power)
    else:
        nearest = distances.min(axis=1, keepdims=True)
        sums = np.empty((*shape, values.shape[1]))
        for i in range(shape[1]):
            weights = raw_weights(
                distances, bandwidths[:, [i]], kernel, nearest
            )
            weights **= exponent
            sums[:, i] = weights @ values

    empty = sums[..., 0] == 0
    if empty.any():
        ties = nearest_ties(distances)
        if np.count_nonzero(ties) == len(ties):  # The usual case, and faster.
            fallback = values[ties.argmax(axis=1)]
        else:
            fallback = ties @ values
        rows, columns = np.nonzero(empty)
        sums[rows, columns] = fallback[rows]
    return WindowMeans(sums[..., 1:] / sums[..., :1], sums[..., 0], empty)


def nearest_ties(distances: Floats) -> Mask:
    """Mark the nearest training curves of each row, all ties included."""
    ties: Mask = distances <= distances.min(axis=1, keepdims=True) * (1 + TIE)
    return ties


def positive_radii(radii: Floats, distances: Floats) -> Floats:
    """Replace radii of 0 with ones that hold only the equal curves."""
    rows = np.flatnonzero((radii == 0).any(axis=1))
    if len(rows):
        part = distances[rows]
        gap = np.where(part > 0, part, np.inf).min(axis=1, keepdims=True)
        # So far inside the gap that even exp(-u) is 0 beyond it.
        small = np.where(gap < np.inf, gap / 1024, 1.0)
        radii[rows] = np.where(radii[rows] == 0, small, radii[rows])
    return radii


def neighbor_radii(distances: Floats, n_neighbors: Indices) -> Floats:
    """Return the radii midway between the k-th and the next neighbour.

    The values of k are shared, or have a row for each row.
    """
    last = distances.shape[1] - 1
    deepest = min(int(n_neighbors.max()), last)
    if 4 * deepest < last:
        ordered = np.partition(distances, deepest, axis=1)[:, : deepest + 1]
        ordered.sort(axis=1)
    else:
        ordered = np.sort(distances, axis=1)
    ranks = np.atleast_2d(n_neighbors)
    inner = np.take_along_axis(ordered, ranks - 1, axis=1)
    outer = np.take_along_axis(ordered, np.minimum(ranks, deepest), axis=1)
    if outer.max() == np.inf:  # Too few curves are left: take the farthest.
        last_seen = ordered.max(
            axis=1, where=ordered < np.inf, initial=0, keepdims=True
        )
        inner, outer = np.minimum([inner, outer], last_seen)
    return positive_radii((inner + outer) / 2, distances)


def _power(family: dict[Kernel, int], kernel: Kernel) -> int | None:
    return family.get(kernel) if isinstance(kernel, Hashable) else None


def check_kernel(kernel: Kernel) -> None:
    """Refuse what is not a function from arrays to weights."""
    check_not_class(kernel, "kernel")
    if not callable(kernel):
        raise TypeError(
            "kernel must be a function such as "
            f"skfda.misc.kernels.epanechnikov, got {kernel!r}."
        )
    probe = np.linspace(0, 2, 10).reshape(2, 5)
    try:
        if kernel is not kernels.cosine:
            kernel(probe.copy())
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


def own_weights(
    distances: Floats,
    bandwidths: Floats,
    kernel: Kernel,
    row_weights: Floats,
    others: WindowMeans,
) -> Floats:
    """Return the weight that each left-out curve has in its own fit."""
    nearest = distances.min(axis=1, keepdims=True)
    peak = raw_weights(
        np.zeros_like(others.totals), bandwidths, kernel, nearest
    )
    peak *= row_weights[:, np.newaxis]
    with np.errstate(divide="ignore"):
        return np.where(others.empty, 1.0, 1 / (1 + others.totals / peak))
