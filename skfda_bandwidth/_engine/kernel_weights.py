"""Kernel weights and the means they give, with the empty-window rule."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
from skfda.misc import kernels

from .._numerics.moments import polynomial_sums
from .._numerics.ties import TIE
from .._typing import Floats, Kernel, Mask
from .._validation import check_not_class, check_returned
from ..kernels import exponential
from .neighbors import nearest_ties


class _Shape(NamedTuple):
    """What is known of a kernel, up to a constant factor."""

    # K(u) is (1 - u^2)^power on [0, 1].
    power: int | None = None
    # K(u) is exp(-u^decay / decay).
    decay: int | None = None


_SHAPES: dict[object, _Shape] = {
    kernels.uniform: _Shape(power=0),
    kernels.epanechnikov: _Shape(power=1),
    kernels.quartic: _Shape(power=2),
    kernels.tri_weight: _Shape(power=3),
    kernels.normal: _Shape(decay=2),
    exponential: _Shape(decay=1),
}


def _shape(kernel: Kernel) -> _Shape:
    known = isinstance(kernel, Hashable) and kernel in _SHAPES
    return _SHAPES[kernel] if known else _Shape()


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
    power, decay = _shape(kernel)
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


def window_weights(
    distances: Floats, bandwidths: Floats, kernel: Kernel, row_weights: Floats
) -> tuple[Floats, Mask]:
    """Return weights that sum to 1 by row, and which windows were empty.

    An empty window falls back on the nearest training curves.
    """
    weights = raw_weights(distances, bandwidths[:, np.newaxis], kernel)
    weights *= row_weights
    totals = weights.sum(axis=1)
    empty = totals == 0
    if empty.any():
        fallback = np.broadcast_to(row_weights, weights.shape)[empty]
        weights[empty] = nearest_ties(distances[empty]) * fallback
        totals[empty] = weights[empty].sum(axis=1)
    weights /= totals[:, np.newaxis]
    return weights, empty


def window_means(
    distances: Floats,
    y: Floats,
    bandwidths: Floats,
    kernel: Kernel,
    row_weights: Floats,
    *,
    exponent: int = 1,
) -> WindowMeans:
    """Average `y` under the weights of every bandwidth.

    Args:
        distances: A block, infinite where a curve is left out.
        y: The responses, of shape (n, q).
        bandwidths: Ascending; shared, or with a row for each row.
        kernel: The kernel.
        row_weights: The weight of each training curve.
        exponent: The power to which the weights are raised.
    """
    shape = (len(distances), bandwidths.shape[-1])
    bandwidths = np.broadcast_to(bandwidths, shape)
    values = np.column_stack([np.ones(len(y)), y])
    values *= row_weights[:, np.newaxis] ** exponent
    if (power := _shape(kernel).power) is not None:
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


def own_weights(
    distances: Floats,
    bandwidths: Floats,
    kernel: Kernel,
    row_weights: Floats,
    others: WindowMeans,
) -> Floats:
    """Return the weight that each left-out curve has in its own fit."""
    shape = others.totals.shape
    nearest = distances.min(axis=1, keepdims=True)
    peak = raw_weights(np.zeros(shape), bandwidths, kernel, nearest)
    peak *= row_weights[:, np.newaxis]
    with np.errstate(divide="ignore"):
        return np.where(others.empty, 1.0, 1 / (1 + others.totals / peak))
