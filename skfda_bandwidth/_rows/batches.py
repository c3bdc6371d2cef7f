"""Which rows of a new batch are scans of one sample."""

import numpy as np
import pandas as pd

from .._data.inputs import among_rows
from .._data.rows import Rows
from .._data.sketch import as_numbers
from .._numerics.arrays import Floats, Indices
from .._typing import Data, Precomputed
from ..selection._splits import renumbered
from .neighbors import Neighbors
from .replicates import (
    can_coincide,
    equal_rows,
    joined,
    look_alikes,
    with_shared_responses,
    without_classes,
)


def batch_samples(
    data: Data,
    rows: Rows,
    y: Floats | None = None,
    *,
    classes: Floats | None = None,
) -> Indices:
    """Number the samples: as given, or by equal labels and look-alike curves.

    With measured responses `y`, also by a shared response. Look-alikes that
    make up whole `classes`, which are one-hot, are not one sample.
    """
    if rows.groups is not None:
        return rows.groups
    named = labelled_samples(rows, y)
    if isinstance(data, Precomputed) or can_coincide(
        numbers := as_numbers(data)
    ):
        return named
    copies = equal_rows(numbers)
    first = np.unique(copies, return_index=True)[1]
    neighbors = Neighbors(among_rows(data, first))
    alike = look_alikes(neighbors, None)
    if classes is not None:
        alike = without_classes(alike, classes[first])
    if y is not None and not np.isnan(y).any():
        alike = with_shared_responses(neighbors, y[first], alike)
    return renumbered(joined(named, alike[copies]))


def labelled_samples(rows: Rows, y: Floats | None = None) -> Indices:
    """Number the samples: as given, or by runs of equal labels and `y`."""
    if rows.groups is not None:
        return rows.groups
    # Labels also recur in joined tables, so only adjacent ones count.
    codes = pd.factorize(rows.labels, use_na_sentinel=False)[0]
    starts = np.diff(codes, prepend=-1) != 0
    if y is not None:
        starts[1:] |= (np.abs(np.diff(y, axis=0)) > 0).any(axis=1)
    return np.asarray(starts.cumsum() - 1, np.intp)


def first_scans(samples: Indices) -> Indices:
    """Return the first row of each sample, in ascending order."""
    return np.sort(np.unique(samples, return_index=True)[1])
