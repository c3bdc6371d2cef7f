"""Assessing new curves, and testing for drift."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.base import clone, is_classifier, is_regressor

from skfda_bandwidth import (
    KernelRidgeRegressor,
    NadarayaWatsonRegressor,
    PartiallyLinearRegressor,
    drift_test,
    validate,
)
from tests.registry import ESTIMATORS
from tests.samples import mixed_frame, simulate

CURVES, TARGET = simulate(160)
GRID = CURVES.grid_points[0]
TABLE = pd.DataFrame(
    CURVES.data_matrix[..., 0], [f"<s{i}>" for i in range(160)], GRID
)
X, Y, NEW, TRUTH = TABLE[:100], TARGET[:100], TABLE[100:], TARGET[100:]
LABELS = np.array(["<low>", "mid", "top"])[np.digitize(TARGET, [0, 0.7])]
RIDGE = KernelRidgeRegressor().fit(X, Y)
pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("model", [*filter(is_regressor, ESTIMATORS)])
def test_assess_says_what_the_methods_say_and_where(model):
    model = clone(model).fit(X, Y)
    table = model.assess(NEW, 0.8)
    assert table.index.equals(NEW.index)
    assert_allclose(table["predicted"], model.predict(NEW))
    assert_allclose(
        table[["lower", "upper"]], model.predict_interval(NEW, 0.8)
    )
    assert_allclose(table["typicality"], model.typicality(NEW))
    assert (table["status"] == "ok").mean() > 0.85

    spiked = NEW.iloc[[0] * 3].copy()
    spiked.iloc[:, 9] += [2, 20, 200]
    table = model.assess(spiked)
    assert (table["status"] == "unlike the training curves").all()
    assert np.ptp(table["typicality"]) == 0
    assert (np.diff(table["strangeness"]) > 0).all()
    assert all(GRID[9] in r and r.length < 0.1 for r in table["region"])


@pytest.mark.parametrize("model", [*filter(is_classifier, ESTIMATORS)])
def test_a_classifier_can_say_none_of_these(model):
    model = clone(model).fit(X, LABELS[:100])
    table = model.assess(pd.concat([NEW, 0 * NEW[:1]]))
    assert table["status"].iloc[-1] == "none of these"
    assert pd.isna(table["predicted"].iloc[-1])
    assert_array_equal(table["predicted"][:-1], model.predict(NEW))
    assert_allclose(table["probability"][:-1], model.predict_proba(NEW).max(1))
    assert [*table["set"][:-1]] == [
        tuple(model.classes_[s]) for s in model.predict_set(NEW)
    ]


def test_the_column_of_a_frame_that_is_strange():
    frame, y = mixed_frame(80)
    number = frame.select_dtypes(float).columns[0]
    model = PartiallyLinearRegressor().fit(frame[:70], y[:70])
    table = model.assess(frame[70:].assign(**{number: 1e4}))
    assert (table["region"] == number).all()
    with pytest.warns(UserWarning, match="new category"):
        table = model.assess(frame[70:].assign(group="z"))
    assert (table[["status", "region"]] == ["new category", "group"]).all(
        axis=None
    )
    assert validate(model, frame[70:], y[70:]).scores["r2"] > 0.5


@pytest.mark.filterwarnings("ignore::skfda_bandwidth.NoSkillWarning")
@pytest.mark.parametrize("scans", [1, 3])
def test_clean_batches_have_uniform_p_values(scans):
    pvalues, rng = [], np.random.default_rng(0)
    for seed in range(60):
        curves, y = simulate(60, seed=seed)
        values = curves.data_matrix[..., 0]
        model = NadarayaWatsonRegressor(gap=0).fit(
            values[:40], y[:40], groups=range(40)
        )
        batch = rng.permutation(values[40:].repeat(scans, axis=0))
        batch += rng.normal(0, 1e-5, batch.shape)
        pvalues.append(drift_test(model, batch, n_resamples=199).pvalue)
    assert stats.kstest(pvalues, "uniform").pvalue > 0.01


def test_a_batch_shows_what_no_curve_does():
    moved = NEW[:20] + 0.006 * np.cos(40 * GRID)
    assert RIDGE.assess(moved, significance=0)["region"].isna().all()
    assert (
        drift_test(RIDGE, moved).pvalue
        < 0.05
        < drift_test(RIDGE, NEW[:20]).pvalue
    )
