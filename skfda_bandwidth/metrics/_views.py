"""The views of a curve: the pretreatments that MultiViewDistance weighs.

The plain views are local means of the curve, and its first and second
Savitzky-Golay derivatives at up to three window widths. Each is also given for
the standardised curve (the standard normal variate). The two derivatives of
the middle width are given once more, each scaled to unit size. A view has one
column for each position of its filter.

See "All views at once" in docs/methods.md.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.signal import savgol_coeffs

from .._numerics.arrays import Floats, Indices, squared_norms

# Each coordinate is averaged down to at most this many points.
_POINTS = 240
# The limit on those points over all coordinates together.
_POINTS_IN_ALL = 10 * _POINTS
# For each derivative window: its width in averaged points, and its least width
# in grid points.
_WINDOWS = (3, 5), (8, 7), (20, 11)
# A derivative is kept at about this many positions per window width.
_POSITIONS_PER_WIDTH = 3
# The caller scales values to about 1, so a size below this is rounding error.
ROUNDING = 1e-9


class Views(NamedTuple):
    """The filters that give the views of one coordinate.

    Attributes:
        filters: Maps a curve to its plain views, the local means first; of
            shape (plain columns, grid points).
        n_means: The number of local means.
        normalized: The plain columns of each view that is also given scaled to
            a root mean square of 1.
        names: The name of each view.
        part_of_column: The index of the view that each column belongs to.
        places: Where in the domain each column lies, from 0 to 1.
    """

    filters: sparse.csr_array
    n_means: int
    normalized: list[slice]
    names: list[str]
    part_of_column: Indices
    places: Floats

    def of(self, values: Floats) -> Floats:
        """Return all views of some curves, side by side.

        `values` has shape (curves, points, coordinates), and the result
        (curves, coordinates * columns).
        """
        series = np.ascontiguousarray(values.mT).reshape(-1, values.shape[1])
        levels = series.mean(axis=1, keepdims=True)
        series = series - levels
        plain = np.ascontiguousarray((self.filters @ series.T).T)
        standardized = plain * _inverse_size(series)
        normalized = [
            plain[:, columns] * _inverse_size(plain[:, columns])
            for columns in self.normalized
        ]
        # The plain local means keep the curve's level.
        plain[:, : self.n_means] += levels
        joined = np.hstack([plain, standardized, *normalized])
        return joined.reshape(len(values), -1)


@lru_cache(maxsize=8)
def views_on(n_points: int, n_coordinates: int) -> Views:
    """Return the views of curves with this many points and coordinates."""
    # 1. List the plain views as (name, filter taps, step between positions).
    n_averaged = min(_POINTS, max(_POINTS_IN_ALL // n_coordinates, 1))
    step = n_points / n_averaged
    width = int(np.ceil(step))
    kinds = [("values", np.full(width, 1 / width), width)]
    # A derivative's window must be odd ("| 1"), and fit within the curve.
    longest = n_points - 1 + n_points % 2
    widths = {
        min(max(int(span * step) | 1, least), longest)
        for span, least in _WINDOWS
    }
    if longest >= 3:  # A quadratic needs three points.
        for width in sorted(widths):
            spacing = round(width / _POSITIONS_PER_WIDTH)
            for order in 1, 2:
                taps = savgol_coeffs(width, 2, deriv=order, use="dot")
                name = f"derivative {order} over {width} points"
                kinds.append((name, taps / np.linalg.norm(taps), spacing))

    # 2. Slide each filter along the grid.
    blocks, places = zip(
        *(_sliding(taps, spacing, n_points) for _, taps, spacing in kinds),
        strict=True,
    )
    ends = np.cumsum([0, *map(len, places)])

    # 3. Name the views in the order of `Views.of`: all plain ones, all
    # standardised ones, and the two derivatives of the middle width.
    every = list(range(len(kinds)))
    middle = []
    if len(kinds) > 1:
        middle_width = len(widths) // 2
        middle = [2 * middle_width + order for order in (1, 2)]
    forms = ("", every), (", standardized", every), (", normalized", middle)
    places_by_view = [places[k] for _, some in forms for k in some]
    sizes = [len(each) for each in places_by_view]
    return Views(
        filters=sparse.vstack(blocks, format="csr"),
        n_means=len(places[0]),
        normalized=[slice(ends[k], ends[k + 1]) for k in middle],
        names=[kinds[k][0] + suffix for suffix, some in forms for k in some],
        part_of_column=np.repeat(range(len(sizes)), sizes),
        places=np.concatenate(places_by_view),
    )


def _sliding(
    taps: Floats, step: int, n_points: int
) -> tuple[sparse.csr_array, Floats]:
    """Return a matrix that applies a filter at about every `step` points.

    Returns:
        The matrix, of shape (positions, n_points), and the centre of each
        position as a share of the domain, of shape (positions,).
    """
    room = n_points - len(taps)
    n_positions = math.ceil(room / step) + 1
    starts = np.linspace(0, room, n_positions).round().astype(np.intp)
    columns = starts[:, np.newaxis] + np.arange(len(taps))
    pointers = len(taps) * np.arange(len(starts) + 1)
    matrix = sparse.csr_array(
        (np.tile(taps, len(starts)), columns.ravel(), pointers),
        shape=(len(starts), n_points),
    )
    return matrix, columns.mean(axis=1) / max(n_points - 1, 1)


def _inverse_size(rows: Floats) -> Floats:
    """Return 1 over each row's root mean square, of shape (rows, 1).

    A row that holds only rounding errors gets 0.
    """
    sizes = np.sqrt(squared_norms(rows) / rows.shape[1])[:, np.newaxis]
    inverses: Floats = (sizes > ROUNDING) / sizes.clip(ROUNDING)
    return inverses
