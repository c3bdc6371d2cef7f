"""The status follows the typicality; samples of scans; several targets."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from scipy.spatial.distance import cdist
from skfda import FDataGrid

from skfda_bandwidth import (
    KernelRidgeClassifier,
    KernelRidgeRegressor,
    NadarayaWatsonRegressor,
)
from skfda_bandwidth.metrics import FPLSDistance

pytestmark = pytest.mark.filterwarnings("error")

T = np.linspace(0, 1, 30)
WAVES = np.cos(np.pi * np.outer(np.arange(5), T))
BUMP = np.exp(-(((T - 0.3) / 0.05) ** 2))


def scans(n, k, seed, noise=0.3):
    """Return k scans of n samples, the samples' scores, and their labels."""
    rng = np.random.default_rng(seed)
    scores = rng.normal(size=(n, 5)).repeat(k, axis=0)
    X = (scores + rng.normal(0, noise, scores.shape)) @ WAVES
    labels = np.array([f"s{n - i}" for i in range(n)]).repeat(k)
    return X + rng.normal(0, 0.02, X.shape), scores, labels


X, Z, _ = scans(100, 1, 0)
NEW, NEW_Z, LABELS = scans(150, 4, 1)
RIDGE = KernelRidgeRegressor().fit(X, Z[:, 0])
CLASSIFIER = KernelRidgeClassifier().fit(X, Z[:, 0] > 0)


@pytest.mark.parametrize("model", [RIDGE, CLASSIFIER])
@pytest.mark.parametrize("significance", [0.02, 0.05, 0.2])
def test_the_status_follows_the_typicality(model, significance):
    new = NEW + np.outer(np.linspace(0, 0.3, len(NEW)), BUMP)
    table = model.assess(new, significance=significance)
    is_low = table["typicality"] <= significance
    assert 0 < is_low.mean() < 1
    assert_array_equal(table["status"].str.match("un|none"), is_low)
    assert_array_equal(table["region"].notna(), is_low)


def test_too_few_curves_to_reach_the_significance():
    model = KernelRidgeRegressor().fit(X[:15], Z[:15, 0])
    table = model.assess(NEW + np.outer(np.linspace(0, 3, len(NEW)), BUMP))
    assert table["typicality"].min() > 0.05
    is_far = table["strangeness"] > 1.4
    assert (table["strangeness"][is_far] < 1.7).any()
    assert table["status"][is_far].str.startswith("un").all()


def test_bad_arguments():
    with pytest.raises(ValueError, match="significance must be"):
        RIDGE.assess(NEW, significance=5)
    with pytest.raises(ValueError, match="groups has shape"):
        RIDGE.assess(NEW, groups=LABELS[1:])


@pytest.mark.parametrize("k", [1, 3])
def test_the_interval_of_a_sample_covers(k):
    known, scores, groups = scans(100, k, 2)
    model = KernelRidgeRegressor().fit(known, scores[:, 0], groups=groups)
    table = model.assess(NEW, groups=LABELS)
    assert_array_equal(table.index, LABELS[::4])
    assert_allclose(
        table["predicted"], model.predict(NEW).reshape(-1, 4).mean(axis=1)
    )
    y = NEW_Z[::4, 0]
    assert ((table["lower"] <= y) & (y <= table["upper"])).mean() > 0.84
    single = np.diff(model.predict_interval(NEW)).mean()
    ratio = (table["upper"] - table["lower"]).mean() / single
    assert ratio == pytest.approx(1 if k == 1 else 0.55, abs=0.1)
    # Copies of one scan are no better than it is.
    copies = model.assess(NEW[[0] * 4], groups=[0] * 4)
    assert_allclose(
        copies[["lower", "upper"]], model.predict_interval(NEW[:1])
    )


@pytest.mark.parametrize("model", [RIDGE, CLASSIFIER])
def test_a_bad_scan_is_left_out(model):
    new = NEW[:12].copy()
    new[[1, 4, 5, 6, 7]] += 50 * BUMP
    table = model.assess(new, groups=LABELS[:12])
    assert table["status"].iloc[0] == "a scan was left out"
    assert table["region"].iloc[0].mid == pytest.approx(0.3, abs=0.05)
    assert table["status"].str.match("unlike|none").tolist() == [0, 1, 0]
    clean = model.assess(new[[0, 2, 3]], groups=LABELS[:3])
    assert_frame_equal(
        table.iloc[:1, :3], clean.iloc[:, :3], check_dtype=False
    )


def test_the_classes_of_samples():
    table = CLASSIFIER.assess(NEW, groups=LABELS)
    truth = NEW_Z[::4, 0] > 0
    assert (
        np.mean([a in b for a, b in zip(truth, table["set"], strict=True)])
        > 0.88
    )
    assert (table["predicted"] == truth).mean() > CLASSIFIER.score(
        NEW, NEW_Z[:, 0] > 0
    )


def test_scans_in_any_order_and_form():
    order = np.random.default_rng(0).permutation(40)
    expected = RIDGE.assess(NEW[:40], groups=LABELS[:40])
    groups = pd.Series(LABELS[order], name="sample")
    table = RIDGE.assess(NEW[order], groups=groups)
    assert table.index.name == "sample"
    assert_frame_equal(table.loc[expected.index], expected, check_names=False)
    assert expected.index.name is None
    assert RIDGE.assess(NEW[:2], groups=[(1, "a")] * 2).index[0] == (1, "a")
    pairs = pd.DataFrame({"day": 1, "sample": LABELS[:40]})
    assert RIDGE.assess(NEW[:40], groups=pairs).index[0] == (1, "s150")

    model = NadarayaWatsonRegressor(metric="precomputed").fit(
        cdist(X, X), Z[:, 0]
    )
    assert len(model.assess(cdist(NEW[:40], X), groups=LABELS[:40])) == 10
    model = KernelRidgeRegressor().fit(X, FDataGrid(Z @ WAVES, T))
    table = model.assess(NEW[:40], groups=LABELS[:40])
    assert_allclose(
        table["predicted"].array.data_matrix[0],
        model.predict(NEW[:4]).data_matrix.mean(axis=0),
    )


def test_several_targets_can_be_queried():
    y = pd.DataFrame(Z[:, :2], columns=["fat", "water"])
    y.loc[y["fat"] > 1, "fat"] = np.nan
    y.loc[7, "water"] = 50
    with pytest.warns(UserWarning, match="wrong value"):
        model = KernelRidgeRegressor().fit(X, y)
    assert list(model.diagnose().query("suspect").index) == [7]
    table = pickle.loads(pickle.dumps(model.assess(NEW)))
    wanted = "beyond the calibrated range: fat"
    found = table.query("status != 'ok'").query("status == @wanted")
    assert len(found) == (table["status"] == wanted).sum() > 10
    assert (found["predicted"]["fat"] > y["fat"].max()).all()


def test_several_targets_raise_no_more_alarms_than_one():
    model = KernelRidgeRegressor(metric=FPLSDistance(n_components=1))
    known, scores, _ = scans(200, 1, 3)
    model.fit(known, scores)
    new = scans(1000, 1, 4)[0]
    least = np.min([each.typicality(new) for each in model.by_target_], axis=0)
    assert np.mean(least <= 0.05) > 0.1
    assert 0.02 < np.mean(model.typicality(new) <= 0.05) < 0.09
    assert 0.03 < np.mean(model.diagnose()["typicality"] <= 0.05) < 0.07
