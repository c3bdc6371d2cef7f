"""What the estimators share: reading X and y, and decoding predictions."""

import abc
from typing import Any, TypeVar

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils.validation import check_is_fitted

from .._core.alignment import align, regular_curves
from .._core.checks import check_number
from .._core.euclidean import squared_norms
from .._core.inputs import TrainingInput
from .._core.neighbors import TIE
from .._core.responses import Response
from .._core.tables import is_mixed
from .._core.typing import Floats
from .._core.workers import Workers
from ..metrics._foreign import is_precomputed
from ..metrics._sum import CovariateSum
from .intervals import Calibration
from .space import MetricSpace

SelfType = TypeVar("SelfType", bound="KernelEstimator")


class Model(abc.ABC):
    """The fitted state of an estimator."""

    response: Response
    _calibration: Calibration | None = None

    @abc.abstractmethod
    def predict(self, data: Any, workers: Workers) -> Floats:
        """Return the response values at new curves."""

    @abc.abstractmethod
    def held_out(self, workers: Workers) -> Floats:
        """Predict each training curve without its own response."""

    @abc.abstractmethod
    def spaces(self) -> list[MetricSpace]:
        """Return the spaces that predictions rest on."""

    def calibration(self, workers: Workers) -> Calibration:
        """Calibrate on first use: it costs as much again as the fit."""
        if self._calibration is None:
            residuals = self.response.values - self.held_out(workers)
            self._calibration = Calibration(self.spaces(), residuals, workers)
        return self._calibration


class KernelEstimator(BaseEstimator, abc.ABC):  # type: ignore[misc]
    """Reads the data, and leaves the fitting to a `Model`."""

    n_jobs: int | None
    verbose: int
    _input: TrainingInput
    _model: Any

    @abc.abstractmethod
    def _given_metrics(self) -> list[Any]:
        """Return the metrics that the user passed."""

    @abc.abstractmethod
    def _read_response(self, y: Any, n_curves: int) -> Response:
        """Encode y."""

    @abc.abstractmethod
    def _fit_model(
        self, data: Any, response: Response
    ) -> tuple[Model, dict[str, Any]]:
        """Return the model and the public fitted attributes."""

    def fit(self: SelfType, X: Any, y: Any) -> SelfType:
        """Fit the metric, and select the smoothing, on the training data.

        Args:
            X: Curves (FData, an array, a wide DataFrame or a list of
                series), a DataFrame of mixed covariates, or with a
                precomputed metric the square matrix of distances.
            y: One response for each row, matched by position.
        """
        metrics = self._given_metrics()
        training = TrainingInput.read(
            X,
            precomputed=any(map(is_precomputed, metrics)),
            by_column=any(
                isinstance(metric, CovariateSum)
                or (metric is None and is_mixed(X))
                for metric in metrics
            ),
        )
        response = self._read_response(y, len(training))
        model, fitted = self._fit_model(training.data, response)
        if response.classes is not None:
            fitted["classes_"] = response.classes
        if training.n_features is not None:
            fitted["n_features_in_"] = training.n_features
        labels = training.columns
        if labels and all(isinstance(label, str) for label in labels):
            fitted["feature_names_in_"] = np.array(labels, dtype=object)
        # One assignment, so that a failed refit leaves the last fit whole.
        kept = {k: v for k, v in vars(self).items() if not k.endswith("_")}
        self.__dict__ = {**kept, **fitted, "_input": training, "_model": model}
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        precomputed = any(map(is_precomputed, self._given_metrics()))
        tags.input_tags.pairwise = tags.input_tags.positive_only = precomputed
        return tags

    @property
    def _workers(self) -> Workers:
        return Workers(self.n_jobs, self.verbose)

    def _read_new(self, X: Any) -> Any:
        check_is_fitted(self)
        return self._input.conform(X, type(self).__name__)

    def _predict_values(self, X: Any) -> Floats:
        data = self._read_new(X)
        values: Floats = self._model.predict(data, self._workers)
        return values


class Regressor(RegressorMixin, KernelEstimator):  # type: ignore[misc]
    """Predicts numbers, vectors or curves."""

    def _read_response(self, y: Any, n_curves: int) -> Response:
        return Response.from_targets(y, n_curves)

    def predict(self, X: Any) -> Any:
        """Predict the responses, in the form that `y` had in fit."""
        values = self._predict_values(X)
        return self._model.response.decode(values)

    def predict_interval(
        self, X: Any, confidence_level: float = 0.9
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
        data = self._read_new(X)
        self._check_numeric_response("predict_interval")
        workers = self._workers
        centers = self._model.predict(data, workers)
        radii = self._model.calibration(workers).half_widths(
            data, level, workers
        )
        bounds = np.stack([centers - radii, centers + radii], axis=-1)
        return bounds[:, 0] if bounds.shape[1] == 1 else bounds

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return :math:`R^2`; for curve responses, in the squared L2 norm."""
        predicted = self._predict_values(X)
        response = self._model.response
        if response.template is None:
            true = Response.from_targets(y, len(predicted)).values
            return float(
                r2_score(true, predicted, sample_weight=sample_weight)
            )
        curves = align(regular_curves(y, "y"), response.template, "y")
        true = Response.from_targets(curves, len(predicted)).matrix
        errors, spreads = (
            np.average(squared_norms(true - estimate), weights=sample_weight)
            for estimate in (
                response.coordinates(predicted),
                np.average(true, axis=0, weights=sample_weight),
            )
        )
        return float(1 - errors / spreads if spreads else errors == 0)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _check_numeric_response(self, method: str) -> None:
        if self._model.response.template is not None:
            raise ValueError(
                f"{method} needs numbers as y, but y held curves. For "
                "pointwise results, fit on their values: "
                "y.data_matrix[..., 0]."
            )


class Classifier(ClassifierMixin, KernelEstimator):  # type: ignore[misc]
    """Predicts labels, from the smoothed one-hot columns of the classes."""

    def _read_response(self, y: Any, n_curves: int) -> Response:
        return Response.from_labels(y, n_curves)

    def predict_proba(self, X: Any) -> Floats:
        """Return the probability of each of ``classes_``, for each curve."""
        return self._predict_values(X)

    def predict(self, X: Any) -> Any:
        """Return the most probable class; the first, if tied."""
        probabilities = self._predict_values(X)
        top = probabilities.max(axis=1, keepdims=True)
        return self.classes_[(probabilities >= top - TIE).argmax(axis=1)]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the share of labels that are predicted right."""
        predicted = self.predict(X)
        given = Response.from_labels(y, len(predicted))
        true = given.classes[given.values.argmax(axis=1)]
        return float(
            accuracy_score(true, predicted, sample_weight=sample_weight)
        )
