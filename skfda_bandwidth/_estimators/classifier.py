"""What all classifiers share: probabilities, labels and sets."""

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score

from .._data.responses import Response
from .._data.rows import class_factors
from .._engine.training import TrainingSet
from .._inference.probabilities import (
    class_scores,
    likeliest_doubt,
    likely_classes,
    nearest_probabilities,
    with_doubt,
)
from .._numerics.arrays import (
    Floats,
    Indices,
    Mask,
    first_minimum,
    squared_norms,
)
from .._typing import ClassWeight, Data, DataLike, Labels
from .._validation import check_number
from ..selection._splits import rule_among
from .base import KernelEstimator
from .single import SingleMetricEstimator, smooth_held_out

# Out of domain the classes are equally likely, but for their order.
_FULL_DOUBT = 0.999
# Ridge fits of classes are too timid; one of these factors undoes that.
_SHARPNESS = (1.0, 1.25, 1.6, 2.0, 2.5)


class Classifier(ClassifierMixin, KernelEstimator):  # type: ignore[misc]
    """Predicts labels, from the smoothed one-hot columns of the classes."""

    class_weight: ClassWeight

    def _read_response(self, y: DataLike, n_curves: int) -> Response:
        return Response.from_labels(y, n_curves)

    def _weigh_rows(self, weights: Floats, response: Response) -> Floats:
        return weights * class_factors(self.class_weight, response, weights)

    def _remember(self, training: TrainingSet) -> None:
        super()._remember(training)
        self.classes_ = training.response.classes
        self.y_fit_ = training.response.decode_labels(training.response.values)

    def predict_proba(self, X: DataLike) -> Floats:
        """Return the probability of each of ``classes_``, for each curve.

        None is 0, and they even out for a curve unlike the training curves.
        """
        data, (novelty,) = self._read_new(X)
        doubt = _FULL_DOUBT * novelty.strangeness[:, np.newaxis]
        return with_doubt(self._predict(data), doubt)

    def predict(self, X: DataLike) -> Labels:
        """Return the most probable class; the first, if tied."""
        data, _ = self._read_new(X)
        return self._training.response.decode_labels(self._predict(data))

    def predict_set(self, X: DataLike, confidence_level: float = 0.9) -> Mask:
        """Return sets of classes that hold at least this share of new labels.

        They are calibrated conformally on held-out probabilities. A set is
        never empty, and for a curve unlike the training ones holds all.

        Returns:
            Booleans, with a column for each of ``classes_``.
        """
        level = check_number(confidence_level, "confidence_level", below=1)
        data, (novelty,) = self._read_new(X)
        own = self._calibrating_rows(level)
        space, workers = self._spaces()[0].part(own), self._workers
        scores, held_out = (
            class_scores(probabilities, rows, space.training)
            for probabilities, rows in (
                (self._predict(data), space.to_training(data, workers)),
                (self._held_out(own), space.among_training(workers)),
            )
        )
        return likely_classes(scores, held_out, space.training, novelty, level)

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

    def _errors_on(self, data: Data, y: DataLike, rows: Indices) -> Floats:
        """Return the Brier scores at curves that have these rows of y."""
        given = Response.from_labels(y, int(rows.max()) + 1)
        labels = given.decode_labels(given.values)[rows, np.newaxis]
        return squared_norms(self._predict(data) - (labels == self.classes_))


class SingleMetricClassifier(Classifier, SingleMetricEstimator):
    """Calibrates the smoothed classes on their held-out values."""

    def _fit(self, training: TrainingSet) -> None:
        super()._fit(training)
        rows = self._space.among_training(self._workers, training.scored)
        self._calibrate(smooth_held_out([self], rows)[0], training.scored)

    def _calibrate(self, held_out: Floats, rows: Indices) -> None:
        truth, rule = self._training.response.values[rows], self._training.rule
        self.doubt_ = likeliest_doubt(held_out, truth, rule_among(rule, rows))

    def _finish(self, smoothed: Floats) -> Floats:
        return with_doubt(smoothed, self.doubt_)


class LinearClassifier(SingleMetricClassifier):
    """First turns the scores of a linear fit into probabilities."""

    def _calibrate(self, held_out: Floats, rows: Indices) -> None:
        truth, rule = self._training.response.values[rows], self._training.rule
        # A fit in many dimensions all but ignores the weights of its rows.
        is_weighted = np.ptp(rule.weights) > 0
        self._offsets = rule.mean(truth - held_out, rows) * is_weighted
        tried = [
            nearest_probabilities((held_out + self._offsets) * factor)
            for factor in _SHARPNESS
        ]
        errors = rule.mean(squared_norms(np.array(tried) - truth).T, rows)
        best = int(first_minimum(errors, 1))
        self.sharpness_ = _SHARPNESS[best]
        super()._calibrate(tried[best], rows)

    def _finish(self, smoothed: Floats) -> Floats:
        scores = (smoothed + self._offsets) * self.sharpness_
        return super()._finish(nearest_probabilities(scores))
