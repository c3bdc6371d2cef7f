"""The Nadaraya-Watson estimators."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from skfda import FDataGrid
from skfda.misc import kernels
from skfda.misc.metrics import l1_distance

from skfda_bandwidth import (
    EmptyNeighborhoodWarning,
    NadarayaWatsonClassifier,
    NadarayaWatsonRegressor,
)
from skfda_bandwidth.datasets import load_tecator
from skfda_bandwidth.kernels import exponential, triangular
from skfda_bandwidth.metrics import DerivativeDistance, Semimetric
from skfda_bandwidth.selection import (
    BandwidthSelector,
    KNeighborsSelector,
    LocalKNeighborsSelector,
)
from tests import naive
from tests.samples import real_data, reference, simulate

pytestmark = pytest.mark.filterwarnings("ignore:The criterion is still")


def npfda(kind, selector, order=2):
    metric = DerivativeDistance(order=order, n_knots=20, n_nodes=6)
    return kind(metric=metric, bandwidth=selector)


def npfda_selector(column, n):
    if column == "local_k":
        return LocalKNeighborsSelector()
    return KNeighborsSelector(n_neighbors=range(10, n // 2 + 1, -(-n // 100)))


@pytest.mark.parametrize(
    ("column", "mse"), [("local_k", 1.9152), ("global_k", 1.8850)]
)
def test_npfda_on_tecator(column, mse):
    X, y = load_tecator(return_X_y=True)
    model = npfda(NadarayaWatsonRegressor, npfda_selector(column, 160))
    found = model.fit(X[:160], y[:160, 0]).predict(X[160:])
    assert_allclose(found, reference("npfda_tecator")[column], atol=1e-6)
    assert np.mean((found - y[160:, 0]) ** 2) == pytest.approx(mse, abs=5e-5)


@pytest.mark.parametrize("column", ["local_k", "global_k"])
def test_npfda_on_cookies(column):
    data = real_data("cookie")
    model = npfda(NadarayaWatsonRegressor, npfda_selector(column, 40))
    model.fit(data["X"][:40], data["sucrose"][:40])
    expected = reference("npfda_cookie_sucrose")[column]
    assert_allclose(model.predict(data["X"][40:]), expected, atol=1e-6)


def test_npfda_on_phonemes():
    data = real_data("phoneme")
    model = npfda(NadarayaWatsonClassifier, LocalKNeighborsSelector(), order=1)
    found = model.fit(data["X"][:250], data["y"][:250]).predict(
        data["X"][250:]
    )
    assert_array_equal(found, reference("npfda_phoneme")["local_k"])


def test_the_bundled_tecator_data():
    bundled, data = load_tecator(), real_data("tecator")
    assert_array_equal(bundled.data.data_matrix[..., 0], data["X"])
    assert_array_equal(
        bundled.target.T, [data[k] for k in bundled.target_names]
    )


def test_tecator_carries_its_permission_note():
    bundled = load_tecator(as_frame=True)
    assert "permission note is attached" in bundled.DESCR
    assert bundled.frame.shape == (215, 4)


@pytest.mark.parametrize(
    "kernel",
    [
        kernels.uniform,
        kernels.epanechnikov,
        kernels.quartic,
        kernels.tri_weight,
        kernels.normal,
        exponential,
        triangular,
        lambda u: 1 / (1 + u**2),
    ],
)
def test_predictions_follow_the_formula(kernel):
    X, y = simulate(50)
    Y = np.column_stack([y, y**2])
    model = NadarayaWatsonRegressor(kernel=kernel, bandwidth=0.6)
    expected = [
        naive.estimate(d, Y[:40], 0.6, kernel)
        for d in naive.l2(X[40:], X[:40])
    ]
    assert_allclose(model.fit(X[:40], Y[:40]).predict(X[40:]), expected)
    assert_allclose(model.predict_weights(X[40:]) @ Y[:40], expected)
    assert_array_equal(model.predict_bandwidth(X[40:]), 0.6)


def test_the_cosine_kernel_works_on_arrays():
    X, y = simulate()
    ours, scalar = (
        NadarayaWatsonRegressor(kernel=kernel).fit(X, y).predict(X)
        for kernel in (kernels.cosine, np.vectorize(kernels.cosine, "d"))
    )
    assert_allclose(ours, scalar)


def test_an_empty_window_takes_the_nearest_curves():
    X = np.array([[0.0, 0], [0, 0], [1, 1], [5, 5]])
    model = NadarayaWatsonRegressor(bandwidth=0.5).fit(X, [1, 2, 10, 20])
    with pytest.warns(EmptyNeighborhoodWarning, match="2 of 3") as caught:
        found = model.predict([[-9, -9], [3, 3], [1.1, 1.1]])
    assert len(caught) == 1
    assert caught[0].filename == __file__
    assert_allclose(found, [1.5, 15, 10])


def test_gaussian_weights_do_not_underflow():
    model = NadarayaWatsonRegressor(kernel=kernels.normal, bandwidth=1.0)
    model.fit([[0.0], [0.001]], [0, 1])
    odds = np.exp((1000**2 - 999.999**2) / 2)
    assert_allclose(model.predict([[1000]]), odds / (1 + odds))


def test_cookie_predictions_stay_in_range():
    data = real_data("cookie")
    X, y = FDataGrid(data["X"], data["grid"]), data["sucrose"]
    model = NadarayaWatsonRegressor(bandwidth=0.3).fit(X[:40], y[:40])
    with pytest.warns(EmptyNeighborhoodWarning):
        found = model.predict(X[40:])
    assert y[:40].min() <= found.min() <= found.max() <= y[:40].max()


@pytest.mark.parametrize("labels", [["no", "yes"], [-7, 3], [False, True]])
def test_any_labels(labels):
    X, y = simulate(80)
    classes = np.array(labels)[(y > 0.3).astype(int)]
    model = NadarayaWatsonClassifier().fit(X[:60], classes[:60].tolist())
    assert model.classes_.tolist() == labels
    assert model.score(X[60:], classes[60:]) > 0.8
    one_hot = (classes[:60, None] == model.classes_).astype(float)
    shares = model.predict_weights(X[60:]) @ one_hot
    doubt = model.doubt_
    assert_allclose(
        model.predict_proba(X[60:]), (1 - doubt) * shares + doubt / 2
    )


def test_a_scikit_fda_metric():
    X, y = simulate()
    model = NadarayaWatsonRegressor(metric=l1_distance, bandwidth=0.5)
    expected = naive.estimate(l1_distance(X, X[0]), y, 0.5, model.kernel)
    assert_allclose(model.fit(X, y).predict(X[0]), expected)


def test_a_users_own_selector_and_semimetric():
    class QuantileSelector(BandwidthSelector):
        def fit(self, distances, y, *, kernel):
            self.bandwidth_ = np.quantile(distances[distances > 0], 0.2)
            return self

        def predict(self, distances):
            return np.full(len(distances), self.bandwidth_)

    class SupDistance(Semimetric):
        def embed(self, X):
            return X.data_matrix[..., 0]

        def compare(self, a, b):
            return cdist(a, b, "chebyshev")

    X, y = simulate()
    D = cdist(*[X.data_matrix[..., 0]] * 2, "chebyshev")
    model = NadarayaWatsonRegressor(
        metric=SupDistance(), bandwidth=QuantileSelector()
    ).fit(X, y)
    h = np.quantile(D[D > 0], 0.2)
    expected = [naive.estimate(d, y, h, model.kernel) for d in D]
    assert_allclose(model.predict(X), expected)
