"""The one place that gives each of several targets a fit of its own."""

import functools

import numpy as np
import pandas as pd

from .._data.headers import quoted
from .._data.responses import Response
from .._numerics.arrays import Indices
from .._rows.replicates import dissolved, joined
from .._rows.training import Source


def split_targets(source: Source, separates: bool) -> list[Source]:
    """Return a source for each target, or the one that they all share.

    Targets with gaps are separate in any case.
    """
    y, size = source.response.values, source.response.n_targets
    if size == 1 or not (separates or np.isnan(y).any()):
        return [source]
    parts = []
    for name, target in zip(source.names or range(size), y.T, strict=True):
        weights = source.weights * ~np.isnan(target)
        if np.count_nonzero(weights) < min(2, len(y)):
            raise ValueError(
                f"The target {quoted(name)} is NaN in all rows, or all but 1 "
                "sample. Drop that column of y."
            )
        response = Response(target[:, np.newaxis], is_flat=True)
        parts.append(
            source._replace(response=response, weights=weights, names=None)
        )
    return parts


def common_groups(groups: list[Indices]) -> Indices:
    """Return the groups of one fit; of several, those that any of them has."""
    if len(groups) == 1:
        return groups[0]
    return functools.reduce(joined, [dissolved(g, g < 0) for g in groups])


def by_target(tables: list[pd.DataFrame], source: Source) -> pd.DataFrame:
    """Return the table of one fit; of several, all under their targets."""
    if len(tables) == 1:
        return tables[0]
    keys = source.names or range(len(tables))
    return pd.concat(tables, keys=keys, names=["target"])
