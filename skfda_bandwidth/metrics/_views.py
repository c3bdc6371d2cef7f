"""A curve, its standardised form, and their derivatives at three widths."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.signal import savgol_coeffs

from .._numerics.arrays import Floats, Indices, squared_norms

# A curve is seen at up to this many points, and all its coordinates together
# at up to ten times as many.
_POINTS = 240
# The derivatives' windows span this many of those points, and at least this
# many of the grid.
_WINDOWS = (3, 5), (8, 7), (20, 11)
# Values are about 1 in size, so less than this is rounding.
ROUNDING = 1e-9


class Views(NamedTuple):
    """The filters that give the views of one coordinate.

    Attributes:
        filters: A row for each plain column; first the local means.
        n_means: The number of those.
        normalized: The filters that are also given with a norm of 1.
        names: The name of each view.
        part_of_column: The view of each column.
        places: Where each column lies, from 0 to 1.
    """

    filters: sparse.csr_array
    n_means: int
    normalized: list[slice]
    names: list[str]
    part_of_column: Indices
    places: Floats

    def of(self, values: Floats) -> Floats:
        """Map values by curve, point and coordinate to a row of columns."""
        series = np.ascontiguousarray(values.mT).reshape(-1, values.shape[1])
        levels = series.mean(axis=1, keepdims=True)
        series = series - levels
        plain = np.ascontiguousarray((self.filters @ series.T).T)
        parts = [
            plain,
            plain * _inverse_size(series),
            *(
                plain[:, s] * _inverse_size(plain[:, s])
                for s in self.normalized
            ),
        ]
        plain[:, : self.n_means] += levels
        return np.hstack(parts).reshape(len(values), -1)


@lru_cache(maxsize=8)
def views_on(n_points: int, n_coordinates: int) -> Views:
    """Return the views of curves with this many points and coordinates."""
    step = n_points / min(_POINTS, max(10 * _POINTS // n_coordinates, 1))
    width = int(np.ceil(step))
    kinds = [("values", np.full(width, 1 / width), width)]
    longest = n_points - 1 + n_points % 2
    widths = sorted(
        {min(max(int(k * step) | 1, least), longest) for k, least in _WINDOWS}
    )
    for width in widths if longest >= 3 else []:
        for order in 1, 2:
            taps = savgol_coeffs(width, 2, deriv=order, use="dot")
            name = f"derivative {order} over {width} points"
            kinds.append((name, taps / np.linalg.norm(taps), round(width / 3)))

    blocks, places = zip(
        *(_sliding(t, s, n_points) for _, t, s in kinds), strict=True
    )
    ends = np.cumsum([0, *map(len, places)])
    # The derivatives of the middle width.
    middle = [2 * (len(kinds) // 4) + order for order in (1, 2)] * (
        len(kinds) > 1
    )
    every = [*range(len(kinds))]
    forms = ("", every), (", standardized", every), (", normalized", middle)
    used = [places[k] for _, some in forms for k in some]
    return Views(
        sparse.vstack(blocks, format="csr"),
        len(places[0]),
        [slice(ends[k], ends[k + 1]) for k in middle],
        [kinds[k][0] + form for form, some in forms for k in some],
        np.repeat(range(len(used)), [*map(len, used)]),
        np.concatenate(used),
    )


def _sliding(
    taps: Floats, step: int, n_points: int
) -> tuple[sparse.csr_array, Floats]:
    """Return a filter at about every `step` points, and where it lies."""
    room = n_points - len(taps)
    starts = np.linspace(0, room, -(-room // step) + 1).round().astype(np.intp)
    columns = starts[:, np.newaxis] + np.arange(len(taps))
    pointers = len(taps) * np.arange(len(starts) + 1)
    matrix = sparse.csr_array(
        (np.tile(taps, len(starts)), columns.ravel(), pointers),
        shape=(len(starts), n_points),
    )
    return matrix, columns.mean(axis=1) / max(n_points - 1, 1)


def _inverse_size(rows: Floats) -> Floats:
    """Return what scales each row to a size of 1; 0 for one of rounding."""
    sizes = np.sqrt(squared_norms(rows) / rows.shape[1])[:, np.newaxis]
    return np.asarray((sizes > ROUNDING) / sizes.clip(ROUNDING))
