"""Intervals, bands, sets and probabilities allow for what a gap hides."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from skfda import FDataGrid

from skfda_bandwidth import KernelRidgeClassifier, KernelRidgeRegressor
from skfda_bandwidth._estimators.target_fit import TargetFit
from skfda_bandwidth._intervals.probabilities import with_same_top_class
from skfda_bandwidth._numerics.missing_points import donor_rows
from skfda_bandwidth._numerics.normal_draws import N_DRAWS, balanced_draws
from tests.samples import real_data, simulate

RNG = np.random.default_rng(0)
T = np.linspace(0, 1, 40)
BACKGROUND = simulate(300, 40)[0].data_matrix[..., 0]
PEAK = 0.3 * np.exp(-(((T - 0.6) / 0.03) ** 2))
SIGNAL = RNG.normal(size=300)
X = BACKGROUND + np.outer(SIGNAL, PEAK)
Y = SIGNAL + RNG.normal(0, 0.05, 300)
OLD = slice(120)
NEW = slice(120, None)
OVER = abs(T - 0.6) < 0.08
BESIDE = abs(T - 0.2) < 0.08
SCATTERED = RNG.random(X.shape) < 0.5
MODEL = KernelRidgeRegressor().fit(X[OLD], Y[OLD])


def blanked(gap, values=X):
    return np.where(gap, np.nan, values)


def coverage(model, new, y=Y[NEW]):
    low, high = model.predict_interval(new).T
    return np.mean((low <= y) & (y <= high))


def width(model, new):
    return np.diff(model.predict_interval(new)).mean()


@pytest.mark.parametrize(
    "gap", [OVER, abs(T - 0.6) < 0.03, T > 0.4, SCATTERED]
)
def test_a_gap_over_the_signal_is_covered(gap):
    new = blanked(gap)[NEW]
    assert 0.82 < coverage(MODEL, new) < 0.97
    assert_allclose(
        MODEL.predict_quantiles(new, [0.05, 0.95]), MODEL.predict_interval(new)
    )


def test_the_status_tells_the_gaps_apart():
    status = MODEL.assess(blanked(OVER)[NEW])["status"]
    assert (status == "too much is missing").all()
    beside = blanked(BESIDE)[NEW]
    assert (MODEL.assess(beside)["status"] == "ok").mean() > 0.85
    assert width(MODEL, beside) < 1.1 * width(MODEL, X[NEW])


def test_only_the_target_whose_band_is_missing_widens():
    y = pd.DataFrame({"peak": Y, "level": X[:, 20] + RNG.normal(0, 0.1, 300)})
    model = KernelRidgeRegressor().fit(X[OLD], y[OLD])
    status = model.assess(blanked(OVER)[NEW])["status"]
    assert (status == "too much is missing: peak").all()


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("share", [0.1, 0.5, 0.9])
def test_training_curves_may_have_the_same_gap(share):
    lacks = np.arange(300)[:, np.newaxis] % 10 < 10 * share
    model = KernelRidgeRegressor().fit(blanked(lacks & OVER)[OLD], Y[OLD])
    assert 0.8 < coverage(model, blanked(OVER)[NEW]) < 0.98


def test_donors_are_whole_groups_of_the_rows_in_use():
    groups = np.arange(600) // 3
    groups[:30] = -1
    donors = donor_rows(groups, np.arange(600))
    assert donors.min() >= 30
    assert set(np.bincount(groups[donors])) == {0, 3}


@pytest.mark.parametrize("lacking", [0, 1])
def test_a_missing_coordinate_or_column(lacking):
    both = np.stack([BACKGROUND[::-1], X], axis=-1)
    model = KernelRidgeRegressor().fit(FDataGrid(both[OLD], T), Y[OLD])
    new = FDataGrid(blanked(np.arange(2) == lacking, both)[NEW], T)
    assert coverage(model, new) > 0.82
    assert (width(model, new) > 2) == lacking

    frame = pd.DataFrame({j: FDataGrid(both[..., j], T) for j in (0, 1)})
    model = KernelRidgeRegressor().fit(frame[OLD], Y[OLD])
    new = frame[NEW].copy()
    new[lacking] = None
    assert coverage(model, new) > 0.82
    assert (width(model, new) > 2) == lacking


def test_counts():
    counts = np.round(Y + 3).clip(0)
    model = KernelRidgeRegressor().fit(X[OLD], counts[OLD])
    assert coverage(model, blanked(OVER)[NEW], counts[NEW]) > 0.82


def test_bands():
    y = np.outer(Y, np.sin(3 * T)) + RNG.normal(0, 0.05, X.shape)
    model = KernelRidgeRegressor().fit(X[OLD], FDataGrid(y[OLD], T))
    low, high = (
        end.data_matrix[..., 0]
        for end in model.predict_interval(blanked(OVER)[NEW])
    )
    assert ((low <= y[NEW]) & (y[NEW] <= high)).all(axis=1).mean() > 0.85


def test_classes():
    labels = np.arange(300) % 2
    curves = BACKGROUND + np.outer(2 * labels, PEAK)
    model = KernelRidgeClassifier().fit(curves[OLD], labels[OLD])
    over = blanked(OVER, curves)[NEW]
    beside = blanked(BESIDE, curves)[NEW]
    probabilities = model.predict_proba(over)
    assert probabilities.max(axis=1).mean() < 0.7
    assert_array_equal(probabilities.argmax(axis=1), model.predict(over))
    assert model.predict_set(over).all(axis=1).mean() > 0.9
    assert model.predict_proba(beside).max(axis=1).mean() > 0.95
    assert (model.predict_set(beside).sum(axis=1) == 1).all()


def test_the_predicted_class_is_pooled_with_those_that_pass_it():
    found = with_same_top_class(
        np.array([[0.2, 0.7, 0.1], [0.6, 0.1, 0.3]]),
        np.array([[0.5, 0.4, 0.1]] * 2),
    )
    assert_allclose(found, [[0.45, 0.45, 0.1], [0.6, 0.1, 0.3]], atol=1e-3)
    assert found[0, 0] > found[0, 1]


def test_a_curve_does_not_depend_on_its_batch():
    new = np.vstack([blanked(OVER)[-2:], X[-3:], blanked(SCATTERED)[-2:]])
    alone = [MODEL.predict_interval(row[np.newaxis])[0] for row in new]
    assert_allclose(MODEL.predict_interval(new), alone)


def test_plain_predictions_impute_once(monkeypatch):
    sizes = []
    assess = TargetFit.assess

    def counted(fit, data, workers):
        sizes.append(len(data))
        return assess(fit, data, workers)

    monkeypatch.setattr(TargetFit, "assess", counted)
    new = np.vstack([blanked(OVER)[-2:], X[-3:]])
    MODEL.predict(new)
    assert sizes == [5]
    MODEL.predict_interval(new)
    assert sizes == [5, 5, 2 * N_DRAWS]


def test_balanced_draws_match_the_moments():
    root = RNG.normal(size=(10, 30))
    draws = balanced_draws(root)
    assert_allclose(draws.mean(axis=0), 0, atol=1e-12)
    assert_allclose(draws.T @ draws / N_DRAWS, root.T @ root, atol=1e-10)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_corn_without_half_of_its_spectrum():
    data = real_data("regression/corn")
    spectra = data["X"].astype(float)
    y = data["y"][:, list(data["targets"]).index("moisture")]
    is_new = np.arange(80) % 2 == 0
    model = KernelRidgeRegressor().fit(spectra[~is_new], y[~is_new])
    new = blanked(np.arange(700) >= 350, spectra)[is_new]
    assert coverage(model, new, y[is_new]) >= 0.8
