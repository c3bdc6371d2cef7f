"""What all regressors share: several targets, gross errors and scores."""

import functools
from collections.abc import Hashable, Iterable

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin, clone
from sklearn.metrics import r2_score
from sklearn.utils import Tags
from typing_extensions import Self

from .._data.alignment import align, regular_curves
from .._data.coverage import Lack
from .._data.headers import quoted
from .._data.responses import Response
from .._data.rows import read_weights
from .._engine.replicates import dissolved, joined
from .._engine.training import Source
from .._fdata.curves import Curves
from .._inference.gross_errors import gross_responses, rows_to_screen
from .._numerics.arrays import Floats, Indices, squared_norms
from .._numerics.sampling import SCORED_CURVES
from .._typing import Data, DataLike
from .uncertainty import UncertainEstimator

# More complete targets than this are the points of one profile.
_MOST_SEPARATE_TARGETS = 10


class Regressor(RegressorMixin, UncertainEstimator):  # type: ignore[misc]
    """Predicts numbers, vectors or curves."""

    # Up to how many complete targets get a fit each.
    _separate_targets: float = _MOST_SEPARATE_TARGETS
    # How many rows' held-out residuals are searched for gross errors.
    _screened_rows = SCORED_CURVES

    def _read_response(self, y: DataLike, n_curves: int) -> Response:
        return Response.from_targets(y, n_curves, gaps=True)

    def _fit_source(
        self, source: Source, names: Iterable[Hashable] | None
    ) -> None:
        y, size = source.response.values, source.response.n_targets
        if size == 1 or not (
            size <= self._separate_targets or np.isnan(y).any()
        ):
            super()._fit_source(source, names)
            return
        self._target_names = list(range(size) if names is None else names)
        self.by_target_: list[Self] = []
        for name, target in zip(self._target_names, y.T, strict=True):
            weights = source.weights * ~np.isnan(target)
            if np.count_nonzero(weights) < min(2, len(y)):
                raise ValueError(
                    f"The target {quoted(name)} is NaN in all rows, or all "
                    "but 1 sample. Drop that column of y."
                )
            part = clone(self)
            response = Response(target[:, np.newaxis], is_flat=True)
            part._fit_source(
                source._replace(response=response, weights=weights), None
            )
            self.by_target_.append(part)
        self._gather(source)

    def _gather(self, source: Source) -> None:
        """Set the attributes that the separate fits have between them."""
        parts, self._source = self.by_target_, source
        source.form.describe(self)
        self.support_ = np.unique(np.concatenate([p.support_ for p in parts]))
        groups = [dissolved(p.groups_, p.groups_ < 0) for p in parts]
        self.groups_ = functools.reduce(joined, groups)
        self.gap_ = max(part.gap_ for part in parts)
        self.gross_errors_ = np.unique(
            np.concatenate([p.gross_errors_ for p in parts])
        )

    def _contradicted_rows(self) -> Indices:
        response = self._training.response
        rows = rows_to_screen(response.matrix, self._screened_rows)
        if len(rows) == 1:
            return rows[:0]
        # Among many rows, one error hardly bends a learnt metric its way.
        is_few = len(rows) == len(response.values)
        predicted = self._predict_held_out(
            rows, refit=self.drop_gross_errors and is_few
        )
        y, fitted = response.matrix[rows], response.coordinates(predicted)
        return rows[gross_responses(y, fitted)]

    def predict(self, X: DataLike) -> Floats | Curves:
        """Predict the responses, in the form that `y` had in fit."""
        data, _ = self._read_new(X)
        return self._source.response.decode(self._predict_parts(data))

    def score(
        self, X: DataLike, y: DataLike, sample_weight: ArrayLike | None = None
    ) -> float:
        """Return :math:`R^2`; for curve responses, in the squared L2 norm."""
        predicted = self._predict_parts(self._read_new(X)[0])
        response, n = self._source.response, len(predicted)
        weights = read_weights(sample_weight, n)
        if response.template is None:
            true = Response.from_targets(y, n, gaps=True).values
            scores = [
                r2_score(
                    target[known], fitted[known], sample_weight=weights[known]
                )
                for target, fitted, known in zip(
                    true.T, predicted.T, ~np.isnan(true.T), strict=True
                )
                if known.any()
            ]
            return float(np.mean(scores))
        curves = align(
            regular_curves(y, "y"), response.template, "y", allowed=Lack()
        )
        true = Response.from_targets(curves, n).matrix
        errors, spreads = (
            weights @ squared_norms(true - estimate)
            for estimate in (
                response.coordinates(predicted),
                np.average(true, axis=0, weights=weights),
            )
        )
        return float(1 - errors / spreads if spreads else errors == 0)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _errors_on(self, data: Data, y: DataLike, rows: Indices) -> Floats:
        """Return the squared errors at curves that have these rows of y."""
        response, size = self._source.response, int(rows.max()) + 1
        if response.template is not None:
            y = align(
                regular_curves(y, "y"), response.template, "y", allowed=Lack()
            )
        true = Response.from_targets(y, size, gaps=True).values[rows]
        errors = response.coordinates(true - self._predict_parts(data))
        if response.n_targets > 1:
            spreads = np.nanstd(response.values, axis=0)
            errors /= np.where(spreads > 0, spreads, 1)
        return np.asarray(np.nansum(errors**2, axis=1))

    def _predict_parts(self, data: Data) -> Floats:
        return np.hstack([part._predict(data) for part in self._parts()])
