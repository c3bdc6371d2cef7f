"""A distance between amplitude spectra."""

import numpy as np

from .._data.alignment import on_even_steps
from .._numerics.arrays import Floats
from .._typing import DataLike
from ._base import Semimetric

_ROUNDING = 1e-13


class SpectrumDistance(Semimetric):
    r"""The distance between the roots of the curves' Fourier amplitudes.

    .. math::
        d(x, z)^2 = \sum_{k \ge 1}
        \big( \sqrt{|\hat x_k|} - \sqrt{|\hat z_k|} \big)^2

    It ignores the level of a curve and any circular shift, which suits
    closed outlines and vibrations. The roots keep the strongest frequencies
    from hiding the rest. An uneven grid is first made even.

    Examples:
        >>> X = [[0, 4, 0, 0], [0, 0, 0, 4], [0, 0, 0, 0]]
        >>> (SpectrumDistance().pairwise(X)[0] ** 2).round(6)
        array([0., 0., 2.])
    """

    def embed(self, X: DataLike) -> Floats:
        """Return the roots of the amplitudes."""
        values = on_even_steps(X, "SpectrumDistance")
        values = values - values[:, :1]  # An offset would only cost digits.
        amplitudes = np.abs(np.fft.rfft(values, axis=1, norm="forward"))
        amplitudes[:, 0] = 0
        # The root would magnify what is 0 but for rounding.
        largest = amplitudes.max(axis=1, keepdims=True)
        amplitudes[amplitudes < _ROUNDING * largest] = 0
        return np.sqrt(amplitudes).reshape(len(values), -1)
