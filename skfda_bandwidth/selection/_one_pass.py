"""The sums of the known kernels, for all bandwidths in one pass.

The selectors are right without this module, and only slower. It registers its
functions as scikit-fda registers a fast route for a metric.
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
# The cosine kernel's Taylor series in 1 - u^2 is then exact but for 1e-15.
_COSINE_DEGREE = 9


def declare_decay(kernel: Kernel, decay: Decay) -> None:
    """Keep a kernel's weights from all underflowing, and sum them fast."""
    EXPONENTIAL[kernel] = decay
    ONE_PASS[kernel] = partial(_decay_sums, decay)


def triangular_sums(
    distances: Floats, values: Floats, bandwidths: Floats, exponent: int
) -> Floats:
    """Sum under the kernel 1 - u, which is 1 - v^2 in the roots v of u."""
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
    if (
        bandwidths.shape[1] < _FEWEST_CANDIDATES
        or values.shape[1] > _MOST_COLUMNS
        or (bandwidths[:, -1] / WIDEST_RATIO > bandwidths[:, 0]).any()
    ):
        return None
    # A power of the kernel is a narrower one, times a binomial in u.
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
    return np.append(np.zeros(power), 1)


def _cosine_series() -> Floats:
    """Return the cosine kernel's coefficients as a polynomial in 1 - u^2."""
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
