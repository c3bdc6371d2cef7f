"""What all estimators share: reading the data and decoding predictions."""

import abc
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted
from typing_extensions import Self

from .._data.alignment import align, regular_curves
from .._data.coverage import Lack
from .._data.inputs import read_training
from .._data.responses import Response
from .._data.rows import class_factors, read_weights
from .._data.tables import holds_covariates
from .._engine.training import TrainingSet
from .._engine.workers import Workers
from .._inference.intervals import Calibration
from .._numerics.euclidean import squared_norms
from .._typing import (
    ClassWeight,
    Curves,
    Data,
    DataLike,
    Floats,
    Labels,
    MetricLike,
)
from .._validation import check_number, fresh_fit
from ..metrics._foreign import as_semimetric, is_precomputed
from ..metrics._space import MetricSpace


class KernelEstimator(BaseEstimator, abc.ABC):  # type: ignore[misc]
    """Reads the data; a subclass fits, predicts and holds rows out."""

    n_jobs: int | None
    verbose: int
    gap: int | None
    # Groups that reach a search or a pipeline are always wanted.
    __metadata_request__fit: ClassVar = {"groups": True}

    @abc.abstractmethod
    def _given_metrics(self) -> list[MetricLike | None]:
        """Return the user's metrics, and None for any left to the default."""

    @abc.abstractmethod
    def _read_response(self, y: DataLike, n_curves: int) -> Response:
        """Encode y."""

    @abc.abstractmethod
    def _fit(self, training: TrainingSet) -> None:
        """Set the fitted attributes."""

    @abc.abstractmethod
    def _predict(self, data: Data) -> Floats:
        """Return the response values at new curves."""

    @abc.abstractmethod
    def _predict_held_out(self) -> Floats:
        """Predict each training curve under the held-out rule."""

    @abc.abstractmethod
    def _spaces(self) -> list[MetricSpace]:
        """Return the spaces that predictions rest on."""

    def fit(
        self,
        X: DataLike,
        y: DataLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Fit the metric, and select the smoothing, on the training data.

        Args:
            X: Curves (FData, an array, a wide DataFrame or a list of
                series), a DataFrame of mixed covariates, or with a
                precomputed metric the square matrix of distances.
            y: One response for each row, matched by position.
            sample_weight: How much each row counts; 0 drops it.
            groups: A label for each row, such as its sample or batch. Rows
                of one group are held out together. By default replicates
                are inferred; a distinct label for each row turns that off.
        """
        metrics = self._given_metrics()
        data, form = read_training(
            X,
            precomputed=any(map(is_precomputed, metrics)),
            by_column=any(
                holds_covariates(X)
                if m is None
                else as_semimetric(m).takes_covariates
                for m in metrics
            ),
        )
        response = self._read_response(y, len(data))
        training = TrainingSet.assemble(
            form,
            data,
            response,
            weights=self._weigh_rows(
                read_weights(sample_weight, len(data)), response
            ),
            groups=groups,
            gap=self.gap,
        )
        with fresh_fit(self):
            self._remember(training)
            self._fit(training)
        return self

    def conform(self, X: DataLike) -> Data:
        """Return new curves in the form of ``X_fit_``, as predict reads X."""
        check_is_fitted(self)
        data = self._training.form.conform(X, type(self).__name__)
        self._training.form.warn_of_news(data)
        return data

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        precomputed = any(map(is_precomputed, self._given_metrics()))
        tags.input_tags.pairwise = tags.input_tags.positive_only = precomputed
        return tags

    def _weigh_rows(self, weights: Floats, response: Response) -> Floats:
        return weights

    def _remember(self, training: TrainingSet) -> None:
        self._training, self.X_fit_ = training, training.data
        self.support_, self.gap_ = training.rows, training.rule.gap
        self.groups_ = np.append(training.rule.groups, -1)[training.stand_ins]
        training.form.describe(self)
        if training.response.classes is not None:
            self.classes_ = training.response.classes
        self._calibration: Calibration | None = None

    @property
    def _workers(self) -> Workers:
        return Workers(self.n_jobs, self.verbose)


class Regressor(RegressorMixin, KernelEstimator):  # type: ignore[misc]
    """Predicts numbers, vectors or curves."""

    def _read_response(self, y: DataLike, n_curves: int) -> Response:
        return Response.from_targets(y, n_curves)

    def predict(self, X: DataLike) -> Floats | Curves:
        """Predict the responses, in the form that `y` had in fit."""
        values = self._predict(self.conform(X))
        return self._training.response.decode(values)

    def predict_interval(
        self, X: DataLike, confidence_level: float = 0.9
    ) -> Floats:
        """Return intervals that hold about this share of new responses.

        They are calibrated conformally on held-out residuals, and are wider
        where the residuals of nearby curves are larger. The share holds on
        average over curves like the training ones, not for each curve.

        Returns:
            The lower and upper ends, of shape (n, 2), or (n, targets, 2)
            with several targets.
        """
        level = check_number(confidence_level, "confidence_level", below=1)
        data = self.conform(X)
        self._check_numeric_response("predict_interval")
        centers = self._predict(data)
        if self._calibration is None:  # It costs as much again as the fit.
            residuals = (
                self._training.response.values - self._predict_held_out()
            )
            self._calibration = Calibration(
                self._spaces(), residuals, self._workers
            )
        radii = self._calibration.half_widths(data, level, self._workers)
        bounds = np.stack([centers - radii, centers + radii], axis=-1)
        return bounds[:, 0] if bounds.shape[1] == 1 else bounds

    def score(
        self, X: DataLike, y: DataLike, sample_weight: Floats | None = None
    ) -> float:
        """Return :math:`R^2`; for curve responses, in the squared L2 norm."""
        predicted = self._predict(self.conform(X))
        response = self._training.response
        if response.template is None:
            true = Response.from_targets(y, len(predicted)).values
            return float(
                r2_score(true, predicted, sample_weight=sample_weight)
            )
        curves = align(
            regular_curves(y, "y"), response.template, "y", allowed=Lack()
        )
        true = Response.from_targets(curves, len(predicted)).matrix
        errors, spreads = (
            np.average(squared_norms(true - estimate), weights=sample_weight)
            for estimate in (
                response.coordinates(predicted),
                np.average(true, axis=0, weights=sample_weight),
            )
        )
        return float(1 - errors / spreads if spreads else errors == 0)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _check_numeric_response(self, method: str) -> None:
        if self._training.response.template is not None:
            raise ValueError(
                f"{method} needs numbers as y, but y held curves. For "
                "pointwise results, fit on their values: "
                "y.data_matrix[..., 0]."
            )


class Classifier(ClassifierMixin, KernelEstimator):  # type: ignore[misc]
    """Predicts labels, from the smoothed one-hot columns of the classes."""

    class_weight: ClassWeight

    def _read_response(self, y: DataLike, n_curves: int) -> Response:
        return Response.from_labels(y, n_curves)

    def _weigh_rows(self, weights: Floats, response: Response) -> Floats:
        return weights * class_factors(self.class_weight, response, weights)

    def predict_proba(self, X: DataLike) -> Floats:
        """Return the probability of each of ``classes_``, for each curve."""
        return self._predict(self.conform(X))

    def predict(self, X: DataLike) -> Labels:
        """Return the most probable class; the first, if tied."""
        probabilities = self.predict_proba(X)
        return self._training.response.decode_labels(probabilities)

    def score(
        self, X: DataLike, y: DataLike, sample_weight: Floats | None = None
    ) -> float:
        """Return the share of labels that are predicted right."""
        predicted = self.predict(X)
        given = Response.from_labels(y, len(predicted))
        true = given.decode_labels(given.values)
        return float(
            accuracy_score(true, predicted, sample_weight=sample_weight)
        )
