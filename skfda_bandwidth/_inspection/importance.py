"""Permutation importance of the bands (intervals) of the domain."""

import itertools
import math
from collections.abc import Hashable
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from skfda import FDataGrid
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state

from .._data.rows import read_rows
from .._estimators.base import KernelEstimator
from .._fdata.curves import with_values
from .._fdata.l2 import even_bands
from .._numerics.arrays import Floats, Seed
from .._numerics.workers import SERIAL
from .._typing import Data, DataLike
from .._validation import check_integer
from .base import (
    Display,
    check_fitted_model,
    curves_to_draw,
    draw_bands,
    literal,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Permutations are repeated until at least this many curves are scored.
_PERMUTED_CURVES = 60


def band_importance(
    estimator: BaseEstimator,
    X: DataLike,
    y: DataLike,
    *,
    n_bands: int = 20,
    covariate: Hashable = None,
    random_state: Seed = 0,
) -> pd.Series:
    """Return how much the error rises when each band is shuffled among curves.

    What is shuffled is a curve's departure from the straight line across the
    band, so that it stays continuous and keeps its baseline.

    Args:
        estimator: A fitted estimator of this package.
        X: Curves, best not those it was trained on.
        y: Their responses.
        n_bands: The number of bands, of equally many grid points.
        covariate: The curve column of a mixed frame; by default the first.
        random_state: Seeds the shuffles.

    Returns:
        The rise of the mean squared error, or for labels of the Brier score,
        by interval of the domain. Several targets count in units of their
        variance.

    Examples:
        >>> import numpy as np
        >>> from skfda_bandwidth import LocalLinearRegressor
        >>> X = np.random.default_rng(0).normal(size=(80, 21))
        >>> model = LocalLinearRegressor().fit(X[:60], X[:60, 12])
        >>> rises = band_importance(model, X[60:], X[60:, 12], n_bands=4)
        >>> bool(0.6 in rises.idxmax())
        True
    """
    model = check_fitted_model(estimator)
    data = model.conform(X)
    curves, column = curves_to_draw(data, covariate)
    n = len(curves)
    grid = curves.grid_points[0]
    if n < 2:
        raise ValueError("X holds 1 curve. Pass several, to shuffle among.")
    size = min(check_integer(n_bands, "n_bands"), len(grid))
    cuts = np.arange(size + 1) * len(grid) // size

    # Each curve in `rows` gets the band of its predecessor in a random order,
    # so never its own.
    generator = check_random_state(random_state)
    orders = [
        generator.permutation(n)
        for _ in range(math.ceil(_PERMUTED_CURVES / n))
    ]
    rows = np.concatenate(orders)
    donors = np.concatenate(np.roll(orders, 1, axis=1))

    true = model._source.new_responses(read_rows(X, n, y).y, n)
    baseline = _mean_error(model, data, true)
    rises = []
    for start, stop in itertools.pairwise(cuts.tolist()):
        values = curves.data_matrix[rows]
        departures = _departures(curves, start, stop)
        values[:, start:stop] += departures[donors] - departures[rows]
        permuted: Data = with_values(curves, values)
        if isinstance(data, pd.DataFrame):
            frame = data.iloc[rows].reset_index(drop=True)
            frame[column] = permuted
            permuted = frame
        rises.append(
            _mean_error(model, model.conform(permuted), true[rows]) - baseline
        )
    return pd.Series(rises, even_bands(grid, size), name="importance")


def _mean_error(model: KernelEstimator, data: Data, true: Floats) -> float:
    """Return the mean squared error of the model's predictions at `data`.

    `true` holds the responses encoded as numbers, of shape (n, q). Labels are
    encoded as indicators, so their error is the Brier score.
    """
    response = model._source.response
    predicted = np.hstack(
        [fit.assess(data, SERIAL).values for fit in model._fits]
    )
    errors = response.coordinates(true) - response.coordinates(predicted)
    if response.n_targets > 1:
        spreads = np.nanstd(response.values, axis=0)
        errors /= np.where(spreads > 0, spreads, 1)
    return float(np.nansum(errors**2, axis=1).mean())


def _departures(curves: FDataGrid, start: int, stop: int) -> Floats:
    """Return a band less the line between the points on either side of it.

    The band is the grid points from `start` up to `stop`. The result has shape
    (curves, stop - start, coordinates).
    """
    grid = curves.grid_points[0]
    values = curves.data_matrix
    left = max(start - 1, 0)
    right = min(stop, len(grid) - 1)
    along = np.interp(grid[start:stop], grid[[left, right]], [0, 1])[:, None]
    line = (1 - along) * values[:, [left]] + along * values[:, [right]]
    return values[:, start:stop] - line


class ImportanceDisplay(Display):
    """Draw the importance of each band over the mean curve.

    Create it with :meth:`from_estimator`.

    Args:
        importance: What :func:`band_importance` returned.
        mean: The mean curve.

    Examples:
        >>> from skfda_bandwidth import LocalLinearRegressor
        >>> from skfda_bandwidth.datasets import load_tecator
        >>> X, y = load_tecator(return_X_y=True)
        >>> model = LocalLinearRegressor().fit(X[:160], y[:160, 0])
        >>> new, fat = X[160:], y[160:, 0]
        >>> display = ImportanceDisplay.from_estimator(model, new, fat)
        >>> len(display.importance)
        20
    """

    def __init__(self, *, importance: pd.Series, mean: FDataGrid) -> None:
        self.importance = importance
        self.mean = mean

    @classmethod
    def from_estimator(
        cls,
        model: BaseEstimator,
        X: DataLike,
        y: DataLike,
        *,
        n_bands: int = 20,
        covariate: Hashable = None,
        ax: "Axes | None" = None,
    ) -> "ImportanceDisplay":
        """Draw :func:`band_importance` with these arguments."""
        importance = band_importance(
            model, X, y, n_bands=n_bands, covariate=covariate
        )
        curves, _ = curves_to_draw(model.conform(X), covariate)
        return cls(importance=importance, mean=curves.mean()).plot(ax)

    def _draw(self, *axes: "Axes") -> None:
        (ax,) = axes
        draw_bands(ax, self.importance, "Rise in error")
        ax.set_xlabel(literal(self.mean.argument_names[0] or ""))
        twin = ax.twinx()
        twin.plot(self.mean.grid_points[0], self.mean.data_matrix[0], "k")
        twin.set_ylabel("Mean curve")
