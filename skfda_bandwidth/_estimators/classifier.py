"""What all classifiers say of new curves: probabilities, labels and sets."""

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score

from .._calibration.probabilities import (
    class_scores,
    likely_classes,
    with_doubt,
)
from .._data.responses import Response
from .._numerics.arrays import Floats, Mask
from .._typing import ClassWeight, DataLike, Labels
from .._validation import check_number
from .base import KernelEstimator

# Out of domain the classes are equally likely, but for their order.
_FULL_DOUBT = 0.999


class Classifier(ClassifierMixin, KernelEstimator):  # type: ignore[misc]
    """Predicts labels, from the smoothed one-hot columns of the classes."""

    class_weight: ClassWeight

    def predict_proba(self, X: DataLike) -> Floats:
        """Return the probability of each of ``classes_``, for each curve.

        None is 0, and they even out for a curve unlike the training curves.
        """
        data, (novelty,) = self._read_new(X)
        doubt = _FULL_DOUBT * novelty.strangeness[:, np.newaxis]
        return with_doubt(self._predict_values(data), doubt)

    def predict(self, X: DataLike) -> Labels:
        """Return the most probable class; the first, if tied."""
        data, _ = self._read_new(X)
        return self._source.response.decode_labels(self._predict_values(data))

    def predict_set(self, X: DataLike, confidence_level: float = 0.9) -> Mask:
        """Return sets of classes that hold at least this share of new labels.

        They are calibrated conformally on held-out probabilities. A set is
        never empty, and for a curve unlike the training ones holds all.

        Returns:
            Booleans, with a column for each of ``classes_``.
        """
        level = check_number(confidence_level, "confidence_level", below=1)
        data, (novelty,) = self._read_new(X)
        calibration = self._fits[0].residuals_at(level).calibration
        training, predicted = calibration.training, self._predict_values(data)
        own = calibration.among(1, np.arange(len(training)), self._workers)
        new = calibration.to(1, data, predicted, self._workers)
        scores = class_scores(predicted, new, training)
        held_out = class_scores(calibration.held_out, own, training)
        return likely_classes(scores, held_out, training, novelty, level)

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
