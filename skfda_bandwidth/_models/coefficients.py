"""Least squares, and its errors by leaving out one cluster at a time."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import stats

from .._numerics.arrays import Floats, Indices, Mask, in_batches
from ..selection._held_out import HeldOutRule
from ..selection._splits import dependent_clusters

_BATCH_VALUES = 2**21
# Keeps a coefficient finite without the only cluster that tells of it.
_RIDGE = 1e-8
# Its variance then grows by more than this factor.
_UNDETERMINED = 1e5


class LeastSquares:
    """Weighted regressions on one matrix, without an intercept."""

    def __init__(self, matrix: Floats, rule: HeldOutRule) -> None:
        largest = np.abs(matrix).max(axis=0)
        self._units = np.where(largest > 0, largest, 1)
        self._matrix, self._clusters = (
            matrix / self._units,
            dependent_clusters(rule),
        )
        self._weighted = self._matrix * rule.weights[:, np.newaxis]
        self._inner = self._weighted.T @ self._matrix
        self._inner += _RIDGE * np.eye(len(largest))

    def solve(self, y: Floats) -> Floats:
        """Return the coefficients."""
        found = np.linalg.solve(self._inner, self._weighted.T @ y)
        return np.asarray(found / self._units)

    def shifts(self, residuals: Floats) -> Floats:
        """Return how the coefficients move without each cluster."""
        shifts = [
            np.linalg.solve(
                inners,
                -np.array([residuals[m] @ self._weighted[m] for m in members])[
                    ..., np.newaxis
                ],
            )
            for members, inners in self._without_each()
        ]
        return np.asarray(np.vstack(shifts)[..., 0] / self._units)

    def rests_on_one_cluster(self) -> Mask:
        """Mark the coefficients that are undetermined without some cluster."""
        variances = [
            np.linalg.inv(inners).diagonal(0, 1, 2).max(axis=0)
            for _, inners in self._without_each()
        ]
        usual = np.linalg.inv(self._inner).diagonal()
        return np.asarray(np.max(variances, axis=0) > _UNDETERMINED * usual)

    def _without_each(self) -> Iterator[tuple[list[Indices], Floats]]:
        """Yield batches of clusters, and the inner products without each."""
        order, size = np.argsort(self._clusters), max(len(self._inner), 1)
        members = np.split(order, np.bincount(self._clusters).cumsum()[:-1])
        for batch in in_batches(len(members), _BATCH_VALUES // size**2):
            own = [
                self._weighted[m].T @ self._matrix[m] for m in members[batch]
            ]
            yield members[batch], self._inner - np.array(own)


def standard_errors(shifts: Floats) -> Floats:
    """Return the jackknife's, from a row of shifts for each cluster."""
    return np.asarray(np.hypot.reduce(shifts) * (1 - 1 / len(shifts)) ** 0.5)


def coefficient_table(
    values: pd.Series, errors: Floats, freedom: int, level: float
) -> pd.DataFrame:
    """Return Student's intervals and two-sided p-values."""
    reach = stats.t.ppf((1 + level) / 2, freedom) * errors
    with np.errstate(divide="ignore", invalid="ignore"):
        p_values = 2 * stats.t.sf(np.abs(values / errors), freedom)
    return pd.DataFrame(
        {
            "coefficient": values,
            "std_error": errors,
            "lower": values - reach,
            "upper": values + reach,
            "p_value": p_values,
        }
    )
