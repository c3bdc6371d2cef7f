"""Kernel weights and the means they give, with the empty-window rule."""

from typing import Any, NamedTuple

import numpy as np
from skfda.misc import kernels

from ..kernels import exponential
from .checks import check_not_class, check_returned
from .moments import polynomial_sums
from .neighbors import TIE, nearest_ties
from .typing import Floats, Kernel, Mask

# The kernels proportional to (1 - u^2)^p, and their p.
_POLYNOMIAL = (
    kernels.uniform,
    kernels.epanechnikov,
    kernels.quartic,
    kernels.tri_weight,
)


class EmptyNeighborhoodWarning(UserWarning):
    """Some curves had no training curve within their bandwidth.

    Each of them took the mean response of its nearest training curves.

    Examples:
        >>> import warnings
        >>> from skfda_bandwidth import NadarayaWatsonRegressor
        >>> model = NadarayaWatsonRegressor(bandwidth=1.0)
        >>> model = model.fit([[0, 0], [1, 1]], [10, 20])
        >>> with warnings.catch_warnings():
        ...     warnings.simplefilter("ignore", EmptyNeighborhoodWarning)
        ...     model.predict([[9, 9]])
        array([20.])
    """


class WindowMeans(NamedTuple):
    """Weighted means, indexed by row, bandwidth and response column."""

    means: Floats
    totals: Floats
    empty: Mask


def check_kernel(kernel: Any) -> None:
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
    if not _raw_weights(probe, np.ones((2, 1)), kernel, 0.0).any():
        raise ValueError(
            "The kernel returned only zeros on [0, 2]. Make it positive "
            "near 0."
        )


def has_unbounded_support(kernel: Kernel) -> bool:
    """Whether curves beyond the bandwidth get any weight."""
    beyond = _raw_weights(np.array([[1.5]]), np.ones((1, 1)), kernel, 0.0)
    return bool(beyond.item() > 0)


def _raw_weights(
    distances: Floats,
    bandwidths: Floats,
    kernel: Kernel,
    nearest: Floats | float | None = None,
) -> Floats:
    """Return the kernel weights, up to a factor for each row."""
    with np.errstate(over="ignore", under="ignore"):
        if kernel is kernels.normal or kernel is exponential:
            # Relative to the nearest curve, so that they cannot all vanish.
            if nearest is None:
                nearest = distances.min(axis=1, keepdims=True)
            exponent = (nearest - distances) / bandwidths
            if kernel is kernels.normal:
                exponent *= distances / 2 + nearest / 2
                exponent /= bandwidths
            return np.exp(exponent, out=exponent)

        u = distances / bandwidths
        if kernel is kernels.uniform:
            return (u < 1 + TIE).astype(np.float64)
        if kernel in _POLYNOMIAL:
            inside = u < 1 - TIE
            np.minimum(u, 1, out=u)
            np.subtract(1, np.square(u, out=u), out=u)
            u *= inside
            u **= _POLYNOMIAL.index(kernel)
            return u

        left_out = np.isinf(u)
        u[left_out] = 0
        u[np.abs(u - 1) <= TIE] = 1
        if kernel is kernels.cosine:  # scikit-fda's fails on arrays.
            weights = np.cos(np.pi / 2 * u) * (u < 1)
        else:
            weights = check_returned(kernel(u), u.shape, "kernel")
        return np.where(left_out, 0.0, weights)


def window_weights(
    distances: Floats, bandwidths: Floats, kernel: Kernel
) -> tuple[Floats, Mask]:
    """Return weights that sum to 1 by row, and which windows were empty.

    An empty window gives equal weights to the nearest training curves.
    """
    weights = _raw_weights(distances, bandwidths[:, np.newaxis], kernel)
    totals = weights.sum(axis=1)
    empty = totals == 0
    if empty.any():
        weights[empty] = nearest_ties(distances[empty])
        totals[empty] = weights[empty].sum(axis=1)
    weights /= totals[:, np.newaxis]
    return weights, empty


def window_means(
    distances: Floats,
    y: Floats,
    bandwidths: Floats,
    kernel: Kernel,
    *,
    exponent: int = 1,
) -> WindowMeans:
    """Average `y` under the weights of every bandwidth.

    Args:
        distances: A block, infinite where a curve is left out.
        y: The responses, of shape (n, q).
        bandwidths: Ascending; shared, or with a row for each row.
        kernel: The kernel.
        exponent: The power to which the weights are raised.
    """
    shape = (len(distances), bandwidths.shape[-1])
    bandwidths = np.broadcast_to(bandwidths, shape)
    values = np.column_stack([np.ones(len(y)), y])
    if kernel in _POLYNOMIAL:
        power = exponent * _POLYNOMIAL.index(kernel)
        sums = polynomial_sums(distances, values, bandwidths, power)
    else:
        nearest = distances.min(axis=1, keepdims=True)
        sums = np.empty((*shape, values.shape[1]))
        for i in range(shape[1]):
            weights = _raw_weights(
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


def own_weights(
    distances: Floats, bandwidths: Floats, kernel: Kernel, others: WindowMeans
) -> Floats:
    """Return the weight that each left-out curve has in its own fit."""
    shape = others.totals.shape
    nearest = distances.min(axis=1, keepdims=True)
    peak = _raw_weights(np.zeros(shape), bandwidths, kernel, nearest)
    with np.errstate(divide="ignore"):
        return np.where(others.empty, 1.0, 1 / (1 + others.totals / peak))
