"""The displays, and the comparison of selectors."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex
from numpy.testing import assert_allclose, assert_array_equal
from skfda import FDataGrid
from sklearn.base import clone, is_classifier
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

from skfda_bandwidth import (
    BandwidthDisplay,
    DiagnosticsDisplay,
    ImportanceDisplay,
    LocalLinearRegressor,
    NadarayaWatsonClassifier,
    NadarayaWatsonRegressor,
    NeighborsDisplay,
    SelectorSmoother,
    WeightsDisplay,
    band_importance,
    compare_selectors,
)
from skfda_bandwidth.selection import ChagnyRocheSelector, KNeighborsSelector
from tests.registry import ESTIMATORS, SELECTORS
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


def test_displays_refuse_what_they_cannot_draw():
    model = NadarayaWatsonRegressor().fit(X, Y)
    with pytest.raises(TypeError, match="out of any pipeline"):
        BandwidthDisplay.from_estimator(make_pipeline(model))
    with pytest.raises(ValueError, match="Pass one"):
        NeighborsDisplay.from_estimator(model, X)


@pytest.mark.parametrize("model", ESTIMATORS)
@pytest.mark.parametrize("form", ["curves", "coordinates", "frame", "targets"])
def test_every_display_takes_every_estimator(model, form):
    data, y = X, Y
    if form == "coordinates":
        data = X.concatenate(X * X, as_coordinates=True)
    elif form == "frame":
        data, y = mixed_frame()
    if is_classifier(model):
        y = np.where(y > 0.3, r"$\high$", "low")
    elif form == "targets":
        y = np.c_[y, np.where(y > 0, y, np.nan)]
    model = clone(model).fit(data, y)
    displays = [
        NeighborsDisplay.from_estimator(model, data[:1]),
        NeighborsDisplay.from_estimator(model, data[:1], embedded=True),
        BandwidthDisplay.from_estimator(model),
        WeightsDisplay.from_estimator(model),
        DiagnosticsDisplay.from_estimator(model),
        ImportanceDisplay.from_estimator(model, data, y, n_bands=2),
    ]
    assert len(displays[0].axes_) == 1 + (form == "coordinates")
    for display in displays:
        display.figure_.canvas.draw()
        assert all(ax.has_data() for ax in display.axes_)


@pytest.mark.filterwarnings("ignore::skfda_bandwidth.GrossErrorWarning")
def test_suspects_are_named_by_the_index():
    y = pd.Series(Y.copy(), [f"$s{i}$" for i in range(60)])
    y.iloc[4] = 500
    display = DiagnosticsDisplay.from_estimator(
        LocalLinearRegressor().fit(X, y)
    )
    (text,) = display.ax_.texts
    assert text.get_text() == "\\$s4\\$\n500"
    assert display.ax_.get_xlim()[1] < 10


@pytest.mark.filterwarnings("ignore::skfda_bandwidth.GrossErrorWarning")
def test_a_display_names_its_target_and_marks_only_its_suspects():
    y = pd.DataFrame({"fat": Y, "water": -Y})
    y.loc[4, "fat"] = 500
    model = LocalLinearRegressor().fit(X, y)
    for target, n_suspects in ("fat", 1), ("water", 0):
        ax = DiagnosticsDisplay.from_estimator(model, target=target).ax_
        assert ax.get_title() == target
        assert len(ax.texts) == n_suspects
    for display in (
        BandwidthDisplay.from_estimator(model),
        WeightsDisplay.from_estimator(model),
        NeighborsDisplay.from_estimator(model, X[0]),
    ):
        assert display.ax_.get_title() == "fat"


def test_the_classes_in_a_legend_differ_in_colour():
    labels = np.arange(21)
    display = NeighborsDisplay(
        curve=X[0],
        neighbors=X[:21],
        weights=np.where(labels % 10 == 0, 0.3, 0.005),
        labels=labels,
    ).plot()
    lines = display.ax_.get_legend().get_lines()
    assert len({to_hex(line.get_color()) for line in lines}) == len(lines)


@pytest.mark.parametrize("model", ESTIMATORS)
def test_the_band_that_matters_is_found(model):
    rng, t = np.random.default_rng(0), np.linspace(400, 500, 60)
    heights = rng.normal(size=(160, 5))
    bumps = np.exp(-(((t - np.arange(410, 500, 20)[:, None]) / 4) ** 2))
    curves, y = FDataGrid(heights @ bumps, t), heights[:, 3]
    y = y > 0 if is_classifier(model) else y
    model = clone(model).fit(curves[:120], y[:120])
    importance = band_importance(model, curves[120:], y[120:], n_bands=5)
    assert 470 in importance.idxmax()
    assert importance.max() > 3 * np.sort(importance)[-2]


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
