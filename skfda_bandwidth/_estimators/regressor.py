"""What all regressors share: several targets, intervals, distributions."""

import functools
from collections.abc import Callable, Hashable, Iterable
from typing import cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from skfda import FDataGrid
from sklearn.base import RegressorMixin, clone
from sklearn.metrics import r2_score
from sklearn.utils import Tags
from typing_extensions import Self

from .._data.alignment import align, gridded_curves, regular_curves
from .._data.coverage import Lack
from .._data.fdata import with_values
from .._data.headers import quoted
from .._data.responses import Response
from .._data.rows import read_weights
from .._engine.replicates import dissolved, joined
from .._engine.training import Source
from .._inference.calibration import Calibration
from .._inference.distribution import ConditionalDistribution
from .._inference.gross_errors import gross_responses, rows_to_screen
from .._inference.intervals import PredictionBands, PredictionIntervals
from .._numerics.euclidean import squared_norms
from .._numerics.mixtures import Mixtures
from .._numerics.sampling import SCORED_CURVES
from .._typing import Curves, Data, DataLike, Floats, Indices, Numbers
from .._validation import check_candidates, check_number
from ..metrics import EuclideanSumDistance, L2Distance
from ..metrics._foreign import learns_from_y
from ..metrics._space import MetricSpace
from .base import KernelEstimator

# More complete targets than this are the points of one profile.
_MOST_SEPARATE_TARGETS = 10


class Regressor(RegressorMixin, KernelEstimator):  # type: ignore[misc]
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

    def predict_interval(
        self, X: DataLike, confidence_level: float = 0.9
    ) -> Floats | tuple[FDataGrid, FDataGrid]:
        """Return intervals that hold about this share of new responses.

        They are calibrated conformally on held-out residuals and follow their
        skew. They are wider where nearby residuals are larger, and grow with
        the distance from the training curves. The share holds on average over
        curves like the training ones, not for each curve.

        Returns:
            The lower and upper ends, of shape (n, 2), or (n, targets, 2)
            with several targets. For curve responses, a pair ``(lower,
            upper)`` of FDataGrid that holds a whole curve at once.
        """
        level = check_number(confidence_level, "confidence_level", below=1)
        data, novelties = self._read_new(X)
        bounds = np.hstack(
            [
                part._intervals(level).around(
                    part._predict(data), data, novelty, level, self._workers
                )
                for part, novelty in zip(self._parts(), novelties, strict=True)
            ]
        )
        if (template := self._source.response.template) is not None:
            like = gridded_curves(template)
            lower, upper = (
                cast(FDataGrid, with_values(like, bounds[..., end]))
                for end in (0, 1)
            )
            return lower, upper
        return bounds[:, 0] if bounds.shape[1] == 1 else bounds

    def predict_quantiles(
        self, X: DataLike, quantiles: Numbers = (0.05, 0.5, 0.95)
    ) -> Floats:
        """Return quantiles of the response, given each curve.

        They, :meth:`predict_cdf`, :meth:`predict_density` and
        :meth:`predict_mode` describe one distribution: a kernel density of
        the neighbours' responses or residuals. Its bandwidths are selected on
        first use, by the held-out logarithmic score.

        Returns:
            An array of shape (n, quantiles), or (n, targets, quantiles) with
            several targets.
        """
        given = check_candidates(quantiles, "quantiles")
        levels = np.array(
            [check_number(q, "quantiles", minimum=0) for q in given]
        )
        if levels.max() > 1:
            raise ValueError(
                f"quantiles must lie between 0 and 1, got {levels.max():g}."
            )
        return self._of_distribution(X, lambda each, _: each.quantiles(levels))

    def predict_cdf(self, X: DataLike, values: ArrayLike) -> Floats:
        """Return the probability that the response is at most each value.

        Args:
            X: New curves.
            values: A number or a vector for all curves, or a matrix with a
                row for each.

        Returns:
            An array of shape (n, values), or (n, targets, values) with
            several targets.
        """
        return self._of_distribution(X, Mixtures.cdf, values)

    def predict_density(self, X: DataLike, values: ArrayLike) -> Floats:
        """Return the density of the response; see :meth:`predict_cdf`."""
        return self._of_distribution(X, Mixtures.density, values)

    def predict_mode(self, X: DataLike) -> Floats:
        """Return the likeliest response, in the shape of :meth:`predict`."""
        modes = self._of_distribution(X, lambda each, _: each.mode())
        is_flat = self._source.response.is_flat
        return modes[:, 0] if is_flat else modes.reshape(len(modes), -1)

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

    def _calibration(self, rows: Indices) -> Calibration:
        made = self._later.calibrations
        if len(rows) not in made:
            training, used = self._training.subset(rows), self._spaces()
            # A metric that saw y has sorted the training rows by their errors.
            spaces = [
                s.part(rows) for s in used if not learns_from_y(s.metric)
            ]
            if not spaces:
                is_frame = isinstance(training.data, pd.DataFrame)
                plain = EuclideanSumDistance() if is_frame else L2Distance()
                spaces = [MetricSpace.fit(plain, training)]
            made[len(rows)] = Calibration(
                training, self._held_out(rows), spaces
            )
        return made[len(rows)]

    def _intervals(
        self, level: float
    ) -> PredictionIntervals | PredictionBands:
        rows, made = self._calibrating_rows(level), self._later.intervals
        if len(rows) not in made:
            is_curve = self._source.response.template is not None
            kind = PredictionBands if is_curve else PredictionIntervals
            made[len(rows)] = kind(self._calibration(rows), self._workers)
        return made[len(rows)]

    def _distributions(self) -> list[ConditionalDistribution]:
        if not self._later.distributions:
            calibration = self._calibration(self._training.scored)
            self._later.distributions = [
                ConditionalDistribution(calibration, target, self._workers)
                for target in range(self._training.response.n_targets)
            ]
        return self._later.distributions

    def _of_distribution(
        self,
        X: DataLike,
        function: Callable[[Mixtures, Floats], Floats],
        values: ArrayLike = 0,
    ) -> Floats:
        """Return ``function(mixtures, values)``, by curve and target."""
        data, novelties = self._read_new(X)
        if self._source.response.template is not None:
            raise ValueError(
                "A conditional distribution needs numbers as y, but y held "
                "curves. Use predict_interval for a band, or fit on a number "
                "from each curve."
            )
        table, results = _read_values(values, len(data)), []
        for part, novelty in zip(self._parts(), novelties, strict=True):
            predicted = part._predict(data)
            results += [
                each.evaluate(
                    lambda mixtures, rows: function(mixtures, table[rows]),
                    data,
                    predicted,
                    novelty,
                    self._workers,
                )
                for each in part._distributions()
            ]
        return results[0] if len(results) == 1 else np.stack(results, axis=1)


def _read_values(values: ArrayLike, n_curves: int) -> Floats:
    table = np.array(values, dtype=np.float64, ndmin=2)
    is_table = table.ndim == 2 and len(table) in (1, n_curves)
    if not is_table or table.size == 0 or np.isnan(table).any():
        raise ValueError(
            "values must be numbers without NaN: a vector for all curves, or "
            f"a matrix with {n_curves} rows; got shape {np.shape(values)}."
        )
    return np.broadcast_to(table, (n_curves, table.shape[1]))
