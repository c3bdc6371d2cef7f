"""The displays, and the comparison of selectors."""

import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

from skfda_bandwidth import (
    AutoKernelRegressor,
    BandwidthDisplay,
    NadarayaWatsonClassifier,
    NadarayaWatsonRegressor,
    NeighborsDisplay,
    SelectorSmoother,
    WeightsDisplay,
    compare_selectors,
)
from skfda_bandwidth.selection import ChagnyRocheSelector, KNeighborsSelector
from tests.registry import SELECTORS
from tests.samples import mixed_frame, simulate

pytestmark = pytest.mark.filterwarnings(
    "ignore::skfda_bandwidth.EmptyNeighborhoodWarning"
)
X, Y = simulate(60)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.mark.parametrize("selector", SELECTORS)
def test_the_marked_choice_is_the_minimum_drawn(selector):
    model = NadarayaWatsonRegressor(bandwidth=selector).fit(X[1:], Y[1:])
    display = BandwidthDisplay.from_estimator(model, X[0])
    display.figure_.canvas.draw()
    *_, criterion, marker = display.ax_.lines
    x, y = criterion.get_data()
    assert marker.get_xdata()[0] == pytest.approx(x[np.argmin(y)])


def test_chagny_roche_shows_its_terms_and_its_bandwidths():
    model = NadarayaWatsonRegressor(bandwidth=ChagnyRocheSelector()).fit(X, Y)
    bias, variance, total, _ = BandwidthDisplay.from_estimator(
        model, X[0]
    ).ax_.lines
    assert (bias.get_label(), variance.get_label()) == ("bias", "variance")
    assert_allclose(bias.get_ydata() + variance.get_ydata(), total.get_ydata())
    _, ax = plt.subplots()
    assert BandwidthDisplay.from_estimator(model, ax=ax).ax_ is ax
    bandwidths, counts = ax.collections[0].get_offsets().T
    assert_allclose(bandwidths, model.predict_bandwidth(X))
    assert_allclose(counts, 1 / (model.predict_weights(X) ** 2).sum(axis=1))


def test_the_neighbours_drawn_make_the_prediction():
    model = NadarayaWatsonRegressor().fit(X[1:], X[1:])
    lines = NeighborsDisplay.from_estimator(model, X[0]).ax_.collections[0]
    drawn = np.array(lines.get_segments())[..., 1]
    assert_allclose(
        lines.get_array().data @ drawn, model.predict(X[0]).data_matrix.ravel()
    )


def test_a_mixed_model_and_names_that_look_like_mathematics():
    frame, y = mixed_frame()
    frame = frame.rename(columns={"dose": r"$\nothing$"})
    model = NadarayaWatsonRegressor().fit(frame, y)
    display = WeightsDisplay.from_estimator(model)
    display.figure_.canvas.draw()
    widths = [bar.get_width() for bar in display.ax_.patches]
    assert_array_equal(widths, sorted(model.metric_.weights_))
    display = NeighborsDisplay.from_estimator(model, frame[:1])
    assert_array_equal(display.curve.data_matrix, X[0].data_matrix)


def test_displays_refuse_other_models():
    with pytest.raises(TypeError, match="NadarayaWatsonRegressor"):
        BandwidthDisplay.from_estimator(AutoKernelRegressor())
    model = NadarayaWatsonRegressor().fit(X, Y)
    with pytest.raises(TypeError, match="no covariate weights"):
        WeightsDisplay.from_estimator(model)
    with pytest.raises(ValueError, match="Pass one"):
        NeighborsDisplay.from_estimator(model, X)


def test_the_comparison_is_cross_validation():
    model = NadarayaWatsonRegressor()
    table = compare_selectors(model, X, Y, cv=3)
    errors = -cross_val_score(
        model, X, Y, cv=3, scoring="neg_mean_squared_error"
    )
    assert table.shape == (7, 3)
    assert_allclose(
        table.loc["KNeighborsSelector", ["error", "error_std"]],
        [errors.mean(), errors.std()],
    )


def test_comparing_classifiers_in_a_pipeline_and_curve_responses():
    pipeline = make_pipeline(SelectorSmoother(), NadarayaWatsonClassifier())
    selectors = {"k": KNeighborsSelector(), "wide": 100}
    table = compare_selectors(pipeline, X, Y > 0.3, selectors=selectors, cv=3)
    accuracy = cross_val_score(pipeline, X, Y > 0.3, cv=3).mean()
    assert table.loc["k", "error"] == pytest.approx(1 - accuracy)
    table = compare_selectors(
        NadarayaWatsonRegressor(), X, X, selectors=selectors
    )
    assert table.loc["k", "error"] < table.loc["wide", "error"] / 3
