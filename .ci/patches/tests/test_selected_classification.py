"""Tests of the neighbours classifiers with a selector."""

import unittest

import numpy as np
from skfda.misc.bandwidth_selection import (
    KNeighborsSelector,
    LeaveOneOutSelector,
)
from skfda.ml.classification import (
    KNeighborsClassifier,
    RadiusNeighborsClassifier,
)
from skfda.tests._samples import curves


class TestSelectedClassification(unittest.TestCase):
    """Compare with the choice, given as a number."""

    def test_classifiers(self) -> None:
        """Check the labels and the probabilities."""
        X, values = curves()
        y, new = np.where(values > 2, "high", "low"), X + 0.01
        for kind, name, selector, choice in (
            (
                KNeighborsClassifier,
                "n_neighbors",
                KNeighborsSelector,
                "n_neighbors_",
            ),
            (
                RadiusNeighborsClassifier,
                "radius",
                LeaveOneOutSelector,
                "bandwidth_",
            ),
        ):
            model = kind(**{name: selector()}).fit(X, y)
            fixed = kind(**{name: getattr(model.selector_, choice)}).fit(X, y)
            np.testing.assert_equal(model.predict(new), fixed.predict(new))
            np.testing.assert_allclose(
                model.predict_proba(new), fixed.predict_proba(new)
            )
            with self.assertRaisesRegex(ValueError, "equal votes"):
                model.set_params(weights="distance").fit(X, y)
