"""Training curves whose gaps hide the response, and gaps that do not."""

import numpy as np
import pytest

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
