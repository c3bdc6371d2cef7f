"""Tests of KernelRegression with a bandwidth selector."""

import pickle
import unittest
from unittest import mock

import numpy as np
from skfda import FDataGrid
from skfda.misc.bandwidth_selection import (
    BandwidthSelector,
    ChagnyRocheSelector,
    EmptyNeighborhoodWarning,
    KNeighborsSelector,
    LeaveOneOutSelector,
    LocalKNeighborsSelector,
)
from skfda.misc.hat_matrix import (
    HatMatrix,
    KNeighborsHatMatrix,
    LocalLinearRegressionHatMatrix,
    NadarayaWatsonHatMatrix,
)
from skfda.misc.kernels import epanechnikov, normal
from skfda.misc.metrics import DerivativeDistance
from skfda.ml.regression import KernelRegression
from skfda.representation.basis import FourierBasis, MonomialBasis
from skfda.tests import _naive
from skfda.tests._samples import DATA, curves
from skfda.typing._numpy import NDArrayFloat

METRIC = DerivativeDistance(order=2)


def _model(hat_matrix: HatMatrix) -> KernelRegression:
    return KernelRegression(kernel_estimator=hat_matrix, metric=METRIC)


def _local_mean(bandwidth: BandwidthSelector | float) -> KernelRegression:
    return _model(
        NadarayaWatsonHatMatrix(bandwidth=bandwidth, kernel=epanechnikov),
    )


class _MedianSelector(BandwidthSelector):
    def predict(self, distances: NDArrayFloat) -> NDArrayFloat:
        return np.median(distances, axis=1)


class TestSelectedRegression(unittest.TestCase):
    """Tests of the three hat matrices."""

    def setUp(self) -> None:
        """Split the curves, and measure their distances."""
        X, y = curves()
        self.X, self.y, self.new = X[:30], y[:30], X[30:]
        self.D, self.delta = np.vsplit(METRIC.pairwise(X, self.X), [30])

    def test_npfda(self) -> None:
        """Compare with funopare.knn.gcv and funopare.knn.lcv, from R."""
        table = np.genfromtxt(DATA / "tecator.csv", delimiter=",", names=True)
        spectra = [name for name in table.dtype.names if "channel" in name]
        X, y = FDataGrid(table[spectra].tolist()), table["fat"]
        r = np.genfromtxt(
            DATA / "npfda_tecator.csv", delimiter=",", names=True
        )
        metric = DerivativeDistance(order=2, n_knots=20, n_nodes=6)
        for column, selector in {
            "global_k": KNeighborsSelector(n_neighbors=range(10, 81, 2)),
            "local_k": LocalKNeighborsSelector(),
        }.items():
            model = _local_mean(selector).set_params(metric=metric)
            found = model.fit(X[:160], y[:160]).predict(X[160:])
            np.testing.assert_allclose(found, r[column], atol=1e-6)

    def test_own_bandwidths(self) -> None:
        """Check that each new curve is averaged with its own bandwidth."""
        for selector in ChagnyRocheSelector(), _MedianSelector():
            found = _local_mean(selector).fit(self.X, self.y).predict(self.new)
            widths = selector.fit(self.D, self.y).predict(self.delta)
            expected = [
                _naive.estimate(d, self.y, h, epanechnikov)
                for d, h in zip(self.delta, widths, strict=True)
            ]
            np.testing.assert_allclose(found, expected)

    def test_selects_once_on_a_copy(self) -> None:
        """Check that parameters stay, and that predict does not select."""
        selector = LeaveOneOutSelector()
        model = _local_mean(selector).fit(self.X, self.y)
        self.assertIs(model.kernel_estimator.bandwidth, selector)
        self.assertEqual(vars(selector), vars(LeaveOneOutSelector()))
        with mock.patch.object(LeaveOneOutSelector, "fit") as fit:
            pickle.loads(pickle.dumps(model)).predict(self.X)
        fit.assert_not_called()

    def test_number_after_selector(self) -> None:
        """Check that a refit with a number forgets the selector."""
        model = _local_mean(LeaveOneOutSelector()).fit(self.X, self.y)
        model.set_params(kernel_estimator__bandwidth=1e-9).fit(self.X, self.y)
        self.assertIsNone(model.selector_)
        np.testing.assert_equal(model.predict(self.new), 0)

    def test_empty_window(self) -> None:
        """Check that it takes the nearest curve whose weight is not 0."""
        weight = np.ones(30)
        weight[self.delta.argmin(axis=1)] = 0
        model = _local_mean(LeaveOneOutSelector(bandwidths=1e-9))
        with self.assertWarns(EmptyNeighborhoodWarning):
            found = model.fit(self.X, self.y, weight).predict(self.new)
        nearest = np.where(weight, self.delta, np.inf).argmin(axis=1)
        np.testing.assert_allclose(found, self.y[nearest])

    def test_weights(self) -> None:
        """Check that weights enter the criterion and the prediction."""
        weight, h = np.arange(30.0), 5
        selector = LeaveOneOutSelector(bandwidths=h)
        model = _model(NadarayaWatsonHatMatrix(bandwidth=selector))
        model.fit(self.X, self.y, weight)
        w = normal(self.D / h) * weight * (1 - np.eye(30))
        errors = (w @ self.y / w.sum(axis=1) - self.y) ** 2
        np.testing.assert_allclose(
            model.selector_.criterion_,
            np.average(errors, weights=weight),
        )
        w = normal(self.delta / h) * weight
        np.testing.assert_allclose(
            model.predict(self.new),
            w @ self.y / w.sum(axis=1),
        )

    def test_functional_response(self) -> None:
        """Check responses that are multiples of a curve of norm 1."""
        scalar = _local_mean(KNeighborsSelector()).fit(self.X, self.y)
        on_grid = FDataGrid(
            np.outer(self.y, np.ones(5)), [0, 0.1, 0.4, 0.5, 1]
        )
        for y in on_grid, on_grid.to_basis(MonomialBasis(n_basis=2)):
            model = _local_mean(KNeighborsSelector()).fit(self.X, y)
            np.testing.assert_allclose(
                model.selector_.criterion_,
                scalar.selector_.criterion_,
            )
            np.testing.assert_allclose(
                model.predict(self.new)(0.3).ravel(),
                scalar.predict(self.new),
            )

    def test_neighbors(self) -> None:
        """Compare with the chosen number of neighbours, given as such."""
        model = _model(KNeighborsHatMatrix(n_neighbors=KNeighborsSelector()))
        k = model.fit(self.X, self.y).selector_.n_neighbors_
        fixed = _model(KNeighborsHatMatrix(n_neighbors=k)).fit(self.X, self.y)
        np.testing.assert_allclose(
            model.predict(self.new),
            fixed.predict(self.new),
        )

    def test_local_linear(self) -> None:
        """Compare the criterion and the prediction with plain refits."""
        values = np.random.default_rng(0).normal(size=(30, 20))
        X, y, h = (
            FDataGrid(values).to_basis(FourierBasis(n_basis=3)),
            self.y,
            1,
        )
        model, fixed = (
            KernelRegression(
                kernel_estimator=LocalLinearRegressionHatMatrix(bandwidth=b),
            )
            for b in (LeaveOneOutSelector(bandwidths=h), h)
        )
        np.testing.assert_allclose(
            model.fit(X, y).predict(X / 2),
            fixed.fit(X, y).predict(X / 2),
        )
        left_out = [
            fixed.fit(X[others], y[others]).predict(X[~others]).item()
            for others in ~np.eye(30, dtype=bool)
        ]
        np.testing.assert_allclose(
            model.selector_.criterion_,
            np.mean((left_out - y) ** 2),
        )

    def test_local_linear_with_copies(self) -> None:
        """Check that the narrowest windows still recover a plane."""
        basis = MonomialBasis(n_basis=4)
        X = self.X[np.arange(90) % 30].to_basis(basis)
        new = self.new.to_basis(basis)
        hat_matrix = LocalLinearRegressionHatMatrix(
            bandwidth=LeaveOneOutSelector(bandwidths=1e-9),
            kernel=epanechnikov,
        )
        model = _model(hat_matrix).fit(X, 7 + X(0.5).ravel())
        np.testing.assert_allclose(model.predict(new), 7 + new(0.5).ravel())

    def test_errors(self) -> None:
        """Check that what has no meaning is refused in fit."""
        selector, y = LeaveOneOutSelector(), self.y
        mean = NadarayaWatsonHatMatrix(bandwidth=selector)
        line = LocalLinearRegressionHatMatrix(bandwidth=selector)
        count = KNeighborsHatMatrix(n_neighbors=selector)
        X = self.X.to_basis(MonomialBasis(n_basis=4))
        for hat_matrix, data, message in [
            (count, (X, y), "no number of neighbours"),
            (line, (self.X, y), "in a basis"),
            (line, (X[:3], y[:3]), "too few"),
            (mean, (X, y, -np.ones(30)), "non-negative"),
            (mean, (X, y[:5]), "5 responses"),
        ]:
            with self.assertRaisesRegex((TypeError, ValueError), message):
                _model(hat_matrix).fit(*data)
        for hat_matrix in mean, line, count:
            with self.assertRaisesRegex(TypeError, "needs the training data"):
                hat_matrix(delta_x=self.D, X_train=X, X=X)
