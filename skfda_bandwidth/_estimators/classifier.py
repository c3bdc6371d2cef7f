"""The base class of the classifiers: probabilities, labels and sets.

See "Probabilities" in docs/methods.md.
"""

import numpy as np
from sklearn.base import ClassifierMixin

from .._intervals.peers import NewCurves
from .._intervals.probabilities import label_smoothed
from .._numerics.arrays import Floats, Mask
from .._typing import ClassWeight, DataLike, Labels
from .._validation import check_flag, check_number
from .base import KernelEstimator
from .reporting import Columns
from .scans import Samples
from .target_fit import Assessment, TargetFit

# The label smoothing of a curve that is out of domain. It is just below 1, so
# that the probabilities become almost equal but keep their order.
_FULL_SMOOTHING = 0.999


class Classifier(ClassifierMixin, KernelEstimator):  # type: ignore[misc]
    """Predicts labels, from the smoothed one-hot columns of the classes."""

    class_weight: ClassWeight

    def predict_proba(self, X: DataLike) -> Floats:
        """Return the probability of each of ``classes_``, for each curve.

        None is 0, and they even out for a curve unlike the training curves,
        or one whose gaps hide its class.
        """
        return self._probabilities(
            *self._assess(X, with_missing_variance=True)
        )

    def predict(self, X: DataLike) -> Labels:
        """Return the most probable class; the first, if tied."""
        (new,) = self._assess(X)
        return self._source.response.decode_labels(new.values)

    def predict_set(
        self,
        X: DataLike,
        confidence_level: float = 0.9,
        *,
        by_class: bool = False,
    ) -> Mask:
        """Return sets of classes that hold at least this share of new labels.

        They are calibrated conformally on held-out probabilities. A set is
        never empty, and for a curve unlike the training ones holds all.

        Args:
            X: New curves.
            confidence_level: The share.
            by_class: Hold that share of each class's own rows, however rare.
                A class with too few rows for that is in every set.

        Returns:
            Booleans, with a column for each of ``classes_``.
        """
        level = check_number(confidence_level, "confidence_level", below=1)
        each = check_flag(by_class, "by_class")
        return self._sets(
            self._assess(X, with_missing_variance=True)[0], level, each
        )

    def score(
        self, X: DataLike, y: DataLike, sample_weight: Floats | None = None
    ) -> float:
        """Return the share of labels that are predicted right."""
        return self._score(X, y, sample_weight)

    def _probabilities(self, new: Assessment) -> Floats:
        """Return (curves, classes) probabilities, smoothed for outliers.

        The more outlying a curve, the more its probabilities are mixed with
        equal ones (label smoothing), unless calibration is turned off.
        """
        smoothing = _FULL_SMOOTHING * new.novelty.outlyingness[:, np.newaxis]
        return label_smoothed(new.values, smoothing * self._calibrates)

    def _sets(self, found: Assessment, level: float, by_class: bool) -> Mask:
        """Return conformal prediction sets, as a (curves, classes) mask."""

        def sets(fit: TargetFit, new: NewCurves) -> Mask:
            return fit.residuals_at(level).likely_classes(
                new, level, self._workers, by_class=by_class
            )

        return found.by_reading(sets)

    def _columns(
        self, found: list[Assessment], level: float, samples: Samples
    ) -> Columns:
        """Return each sample's class, its probability, and its set.

        A sample's set is the union of the sets of its scans.
        """
        (new,) = found
        is_in_set = samples.any(self._sets(new, level, by_class=False))
        sets = [tuple(self.classes_[row].tolist()) for row in is_in_set]
        values = samples.mean(new.values)
        return {
            "predicted": self._source.response.decode_labels(values),
            "probability": samples.mean(self._probabilities(new)).max(axis=1),
            "set": np.fromiter(sets, object, len(sets)),
        }
