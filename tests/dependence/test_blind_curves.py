"""Training curves whose gaps hide the response, and gaps that do not."""

import numpy as np
import pandas as pd
import pytest
from skfda import FDataGrid

from skfda_bandwidth import GrossErrorWarning, KernelRidgeRegressor, validate

GRID = np.linspace(0, 1, 60)
CENTERS = np.array([[0.15], [0.4], [0.65], [0.9]])
BANDS = np.exp(-(((GRID - CENTERS) / 0.04) ** 2))
SIGNAL = abs(GRID - 0.4) < 0.12
pytestmark = pytest.mark.filterwarnings("error")


def spectra(n, seed):
    rng = np.random.default_rng(seed)
    contents = rng.normal(size=(n, 4))
    X = contents @ BANDS + rng.normal(0, 0.02, (n, 60))
    return X, contents[:, 1] + rng.normal(0, 0.1, n)


NEW, TRUTH = spectra(300, 0)


@pytest.mark.parametrize("share", [0.1, 0.4, 0.7])
def test_curves_without_the_signal_spoil_neither_fit_nor_status(share):
    X, y = spectra(200, 1)
    lacks = np.random.default_rng(2).random(200) < share
    X[np.ix_(lacks, SIGNAL)] = np.nan
    with pytest.warns(GrossErrorWarning, match="a gap that hides y"):
        model = KernelRidgeRegressor().fit(X, y)
    assert model.gross_errors_.tolist() == np.flatnonzero(lacks).tolist()
    fresh = validate(model, NEW, TRUTH).scores
    assert fresh["rmsep"] < 0.13  # The noise is 0.1.
    assert fresh["width"] < 0.6
    assert 0.7 < validate(model).scores["rmsecv"] / fresh["rmsep"] < 1.3
    lacking = validate(model, np.where(SIGNAL, np.nan, NEW), TRUTH)
    assert lacking.scores["coverage"] > 0.8
    assert not (lacking.table["status"] == "ok").any()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("gap", ["idle band", "scattered", "saturated"])
def test_curves_with_other_gaps_are_kept(gap, seed):
    X, y = spectra(120, seed + 3)
    rng = np.random.default_rng(seed)
    some = rng.random((120, 1)) < 0.4
    is_missing = {
        "idle band": some & (GRID > 0.78),
        "scattered": some & (rng.random(X.shape) < 0.1),
        "saturated": (X > 0.7) & SIGNAL,
    }[gap]
    model = KernelRidgeRegressor().fit(np.where(is_missing, np.nan, X), y)
    assert len(model.gross_errors_) == 0


def test_a_dead_pixel_does_not_go_with_the_blind_curves():
    X, y = spectra(160, 6)
    X[np.ix_(np.arange(160) % 2 == 0, SIGNAL)] = np.nan
    X[1::4, -1] = np.nan
    with pytest.warns(GrossErrorWarning):
        model = KernelRidgeRegressor().fit(X, y)
    assert model.gross_errors_.tolist() == list(range(0, 160, 2))


def test_a_noisier_reference_is_not_blamed_on_a_harmless_gap():
    X, y = spectra(120, 7)
    X[::3, -1] = np.nan
    y[::3] += np.random.default_rng(0).uniform(-0.45, 0.45, 40)
    assert len(KernelRidgeRegressor().fit(X, y).gross_errors_) == 0


@pytest.mark.filterwarnings("ignore::skfda_bandwidth.GrossErrorWarning")
def test_the_rows_of_a_frame_still_tell_of_their_category():
    X, y = spectra(120, 8)
    is_liquid = np.arange(120) % 3 == 0
    X[np.ix_(is_liquid, SIGNAL)] = np.nan
    kind = np.where(is_liquid, "liquid", "solid")
    frame = pd.DataFrame({"curve": FDataGrid(X, GRID), "kind": kind})
    model = KernelRidgeRegressor().fit(frame, y + 2 * is_liquid)
    predicted = model.predict(frame[is_liquid])
    assert abs(predicted.mean() - 2 - y[is_liquid].mean()) < 0.5


def test_adapting_keeps_a_blind_curve_for_the_other_targets():
    X, fat = spectra(110, 9)
    y = pd.DataFrame({"fat": fat, "water": X[:, 9] + 0.1 * NEW[:110, 38]})
    X[:60, SIGNAL] = np.nan
    with pytest.warns(GrossErrorWarning):
        model = KernelRidgeRegressor().fit(X[:100], y[:100])
    for_fat, for_water = model.adapt(X[100:] + 1, y[100:]).by_target_
    assert for_fat.support_.tolist() == list(range(60, 110))
    assert len(for_water.support_) == 110
    assert len(for_water.gross_errors_) == 0
