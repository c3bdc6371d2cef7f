"""Kernel-weighted sums for all bandwidths in one pass over the distances.

Importing this module fills the table `ONE_PASS`, in which `kernel_sums` looks
for a fast route for its kernel. Without it the selectors are still right, and
only slower.

Every function of sums here takes `distances` of shape (rows, n), `values` of
shape (n, q), ascending `bandwidths` of shape (rows, candidates), and the
`exponent` to which the weights are raised. It returns the weighted sums of the
values, of shape (rows, candidates, q). Below, u is distance / bandwidth.
"""

import math
from functools import partial

import numpy as np
from numpy.polynomial.polynomial import polypow
from scipy.special import spherical_jn

from .._numerics.arrays import Floats
from .._numerics.kernel_sums import (
    WIDEST_RATIO,
    exponential_sums,
    polynomial_sums,
)
from ._kernels import EXPONENTIAL, ONE_PASS, POLYNOMIAL, Decay, Kernel, cosine

# With fewer candidates or more columns, a matrix product for each candidate
# is faster than the series of an exponential.
_FEWEST_CANDIDATES = 4
_MOST_COLUMNS = 16
# At this degree the cosine kernel's Taylor series in 1 - u^2 errs by 1e-15.
_COSINE_DEGREE = 9


def declare_decay(kernel: Kernel, decay: Decay) -> None:
    """Register the form of a kernel that decays exponentially.

    Its weights are then guarded against underflow, and summed in one pass.
    """
    EXPONENTIAL[kernel] = decay
    ONE_PASS[kernel] = partial(_decay_sums, decay)


def triangular_sums(
    distances: Floats, values: Floats, bandwidths: Floats, exponent: int
) -> Floats:
    """Sum under the triangular kernel, 1 - u.

    That equals Epanechnikov's 1 - v^2 at v = sqrt(u), so the polynomial route
    serves, on the square roots of the distances and the bandwidths.
    """
    return _polynomial_sums(
        _monomial(1), np.sqrt(distances), values, np.sqrt(bandwidths), exponent
    )


def _polynomial_sums(
    coefficients: Floats,
    distances: Floats,
    values: Floats,
    bandwidths: Floats,
    exponent: int,
) -> Floats:
    """Sum under a polynomial in 1 - u^2, given from the constant upwards."""
    if exponent > 1:
        coefficients = np.asarray(polypow(coefficients, exponent), np.float64)
    return polynomial_sums(distances, values, bandwidths, coefficients)


def _decay_sums(
    decay: Decay,
    distances: Floats,
    values: Floats,
    bandwidths: Floats,
    exponent: int,
) -> Floats | None:
    """Sum under the kernel ``(1 + u)^degree exp(-u^power / power)``.

    Return None if one pass would be slower than a pass for each bandwidth, or
    if the bandwidths range so widely that its series would overflow.
    """
    if (
        bandwidths.shape[1] < _FEWEST_CANDIDATES
        or values.shape[1] > _MOST_COLUMNS
        or (bandwidths[:, -1] / WIDEST_RATIO > bandwidths[:, 0]).any()
    ):
        return None
    # Raising the exponential to a power narrows its bandwidth. The factor
    # (1 + u)^degree is expanded by the binomial theorem, a term for each u^k.
    narrowing = exponent ** (1 / decay.power)
    degree = exponent * decay.degree
    narrow = bandwidths / narrowing
    terms = [
        exponential_sums(distances, values, narrow, decay.power, k)
        * (math.comb(degree, k) / narrowing**k)
        for k in range(degree + 1)
    ]
    return np.asarray(sum(terms))


def _monomial(power: int) -> Floats:
    """Return the coefficients of x^power, from the constant upwards."""
    return np.append(np.zeros(power), 1)


def _cosine_series() -> Floats:
    """Return the cosine kernel's coefficients as a polynomial in 1 - u^2.

    They follow from the generating function of the spherical Bessel functions,
    which expands ``cos(sqrt(z^2 - 2 z t))`` in t, at z = pi / 2.
    """
    terms = [
        2
        * (np.pi / 4) ** (k + 2)
        * spherical_jn(k - 1, np.pi / 2)
        / math.factorial(k)
        for k in range(1, _COSINE_DEGREE + 1)
    ]
    return np.append(0, terms)


for _kernel, _power in POLYNOMIAL.items():
    ONE_PASS[_kernel] = partial(_polynomial_sums, _monomial(_power))
for _kernel, _decay in EXPONENTIAL.items():
    declare_decay(_kernel, _decay)
ONE_PASS[cosine] = partial(_polynomial_sums, _cosine_series())
