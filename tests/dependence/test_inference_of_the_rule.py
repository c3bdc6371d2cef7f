"""Replicates and time order, found without being told."""

import numpy as np
import pandas as pd
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter
from sklearn.base import clone, is_regressor

from skfda_bandwidth import NadarayaWatsonClassifier, NadarayaWatsonRegressor
from tests.registry import ESTIMATORS
from tests.samples import real_data, simulate

REGRESSORS = list(filter(is_regressor, ESTIMATORS))
RESPONSES = {
    "continuous": lambda y: y,
    "mostly zeros": lambda y: (y - 0.8).clip(0),
    "levels": lambda y: np.round(y),
    "labels": lambda y: np.where(y > 0.3, "high", "low"),
}


def rule_of(X, y):
    is_text = np.asarray(y).dtype.kind == "U"
    kind = NadarayaWatsonClassifier if is_text else NadarayaWatsonRegressor
    return kind(bandwidth=1).fit(X, y)


def scans(n, share=1, noise=1e-3, seed=0):
    """Return shuffled scans, their responses, and their samples."""
    X, y = simulate(n, seed=seed, noise=0.3)
    rng = np.random.default_rng(seed)
    rows = rng.permutation(
        np.r_[:n, np.tile(np.arange(share * n, dtype=int), 2)]
    )
    values = X.data_matrix[rows, :, 0]
    return values + rng.normal(0, noise, values.shape), y[rows], rows


@pytest.mark.parametrize("share", [0.1, 0.5, 1])
@pytest.mark.parametrize("noise", [0, 1e-3])
@pytest.mark.parametrize("response", RESPONSES)
def test_scans_are_found(response, noise, share):
    X, y, rows = scans(150, share, noise)
    found = rule_of(X, RESPONSES[response](y)).groups_
    assert (pd.Series(found).groupby(rows).nunique() == 1).all()
    assert len(set(found)) >= 147  # A few samples are as alike as scans.


def test_scans_as_far_apart_as_samples_are_found_by_their_response():
    X, y, rows = scans(100, noise=0.15)
    assert_array_equal(rule_of(X, y).groups_, pd.factorize(rows)[0])


def test_scans_with_their_own_measurements():
    X, y, rows = scans(100)
    y += np.random.default_rng(0).normal(0, 0.01, len(y))
    assert_array_equal(rule_of(X, y).groups_, pd.factorize(rows)[0])


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("n", [30, 300])
@pytest.mark.parametrize("is_sorted", [False, True])
@pytest.mark.parametrize(
    "response", [*RESPONSES.values(), lambda y: y.round(1)]
)
def test_independent_rows_are_left_alone(response, is_sorted, n, seed):
    X, y = simulate(n, seed=seed, noise=0.02)
    y = response(y)
    order = np.argsort(y, kind="stable") if is_sorted else np.arange(n)
    model = rule_of(X[order], y[order])
    assert (len(set(model.groups_)), model.gap_) == (n, 0)


def test_equal_rows_of_a_coarse_table_are_no_replicates():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        rng.choice(list("abcd"), (200, 3)), columns=["site", "crop", "soil"]
    )
    model = rule_of(
        table, np.where(table["site"] < table["crop"], "yes", "no")
    )
    assert len(set(model.groups_)) == 200


@pytest.mark.parametrize("model", REGRESSORS)
def test_a_repeated_table_gives_the_same_model(model):
    X, y = simulate(50)
    once = clone(model).fit(X, y)
    twice = clone(model).fit(X[np.repeat(range(50), 2)], np.repeat(y, 2))
    assert_allclose(twice.predict_interval(X), once.predict_interval(X))


@pytest.mark.parametrize("model", REGRESSORS)
def test_scans_cost_neither_accuracy_nor_coverage(model):
    new, truth = simulate(500, seed=9, noise=0.3)
    errors, covered = np.zeros(2), []
    for seed in range(3):
        fits = [clone(model).fit(*scans(80, s, seed=seed)[:2]) for s in (0, 1)]
        errors += [np.mean((fit.predict(new) - truth) ** 2) for fit in fits]
        low, high = fits[1].predict_interval(new).T
        covered.append((low < truth) & (truth < high))
    assert errors[1] < 1.15 * errors[0]
    assert np.mean(covered) > 0.85


@pytest.mark.parametrize("form", ["forwards", "backwards", "centred"])
def test_windows_of_a_series(form):
    series = lfilter(
        [1], [1, -0.9], np.random.default_rng(0).normal(size=3000)
    )
    spans = sliding_window_view(series, 30)[
        :: -1 if form == "backwards" else 1
    ]
    if form == "centred":  # No value is shared, so the errors must tell.
        spans = spans - spans[:, :24].mean(axis=1, keepdims=True)
    model = NadarayaWatsonRegressor().fit(spans[:600, :24], spans[:600, -1])
    assert model.gap_ >= 2
    low, high = model.predict_interval(spans[700:, :24]).T
    assert np.mean((low < spans[700:, -1]) & (spans[700:, -1] < high)) > 0.85


@pytest.mark.parametrize("name", ["fishoil_raman", "pegase_protein_micronir"])
def test_real_scans_stay_together_in_any_order(name):
    data = real_data(f"regression/{name}")
    rows = np.random.default_rng(0).permutation(len(data["X"]))
    found = rule_of(data["X"][rows], data["y"][rows]).groups_
    assert (
        pd.Series(found).groupby(data["groups"][rows]).nunique() == 1
    ).all()


@pytest.mark.parametrize("labels", ["samples", "classes", "sites", "numbers"])
def test_a_text_label_that_recurs_is_one_sample(labels):
    rng = np.random.default_rng(0)
    sample = np.tile(np.arange(30), 3)
    y = np.array(["a", "b"])[sample % 2]
    index = {
        "samples": [f"lot {i}" for i in sample],
        "classes": y,
        "sites": rng.choice(["north", "south", "west"], 90),
        "numbers": sample,
    }[labels]
    X = pd.DataFrame(rng.normal(size=(90, 12)) + sample[:, None] % 2, index)
    expected = sample if labels == "samples" else np.arange(90)
    assert_array_equal(rule_of(X, y).groups_, expected)
