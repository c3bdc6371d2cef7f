"""The completion of gapped and sparse curves, as a transformer."""

import copy

import pandas as pd
from skfda import FDataGrid
from sklearn.base import TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted
from typing_extensions import Self

from .._data.form import CurveForm
from .._data.rows import row_labels
from .._fdata.curves import on_grid, own_grid
from .._storage import VersionedEstimator, fresh_fit
from .._typing import DataLike


class CurveCompleter(
    TransformerMixin,  # type: ignore[misc]
    VersionedEstimator,
    auto_wrap_output_keys=None,  # type: ignore[call-arg]
):
    r"""Complete each curve by its conditional expectation.

    The estimators of this package do so by themselves; this step serves
    scikit-fda's. Curves with a few gaps keep their observed values. Sparse
    curves are also freed of their noise.

    Attributes:
        grid_points\_: The grid of the result: the pooled training points.

    Examples:
        >>> import numpy as np
        >>> X = np.outer(np.arange(12.0), [0, 1, 4, 1, 0])
        >>> X[3, 2] = np.nan
        >>> CurveCompleter().fit_transform(X).data_matrix[3, :, 0].round(1)
        array([ 0.,  3., 12.,  3.,  0.])
    """

    def fit(self, X: DataLike, y: None = None) -> Self:
        """Learn the mean, the covariance and the noise of the curves X."""
        self.fit_transform(X)
        return self

    def fit_transform(self, X: DataLike, y: None = None) -> FDataGrid:
        """Learn them, and complete each curve from the others."""
        curves, form = CurveForm.read(X)
        with fresh_fit(self):
            form.describe(self)
            self._form, self.grid_points_ = form, own_grid(curves)
        return _named(on_grid(copy.deepcopy(curves)), X)

    def transform(self, X: DataLike) -> FDataGrid:
        """Return the completed curves; none depends on another."""
        check_is_fitted(self)
        return _named(on_grid(self._form.conform(X, type(self).__name__)), X)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def _named(curves: FDataGrid, X: DataLike) -> FDataGrid:
    labels = row_labels(X, X, len(curves))
    return (
        curves
        if isinstance(labels, pd.RangeIndex)
        else curves.copy(sample_names=list(labels))
    )
