"""The defaults leave valid data alone, and withstand faults."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from examples.benchmarks.safeguards import FAULTS, VALID, N, cost
from skfda_bandwidth import (
    AutoKernelRegressor,
    DependentRowsWarning,
    KernelRidgeClassifier,
    KernelRidgeRegressor,
    NadarayaWatsonClassifier,
    NadarayaWatsonRegressor,
    NoSkillWarning,
)
from tests.samples import real_data, simulate

# With a fifth of the rows wrong by many sizes, some explain each other.
WITHSTOOD = sorted(set(FAULTS) - {"20% graded slips", "20% slipped points"})

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("kind", VALID)
def test_valid_data_are_left_alone(kind):
    assert cost(KernelRidgeRegressor(), VALID[kind], range(2)) <= 1.1


@pytest.mark.parametrize("kind", WITHSTOOD)
def test_faults_are_withstood(kind):
    assert cost(KernelRidgeRegressor(), FAULTS[kind], range(2)) <= 1.5


@pytest.mark.parametrize("kind", ["3% of events", "long tail", "rare step"])
def test_rare_responses_that_the_curves_explain_are_no_errors(kind):
    X, y, *_ = VALID[kind](np.random.default_rng(5))
    model = KernelRidgeRegressor().fit(X[:N], y[:N])
    assert_array_equal(model.support_, range(N))


def test_neither_of_two_values_is_an_error():
    X, y = simulate(100)
    labels = (y > 0.3).astype(float)
    labels[y.argmin()] = 1
    assert len(KernelRidgeRegressor().fit(X, labels).gross_errors_) == 0


@pytest.mark.parametrize(
    ("kind", "message"),
    [("5 scans", "150 look like .. sets"), ("windows, step 4", "about 6 on")],
)
def test_an_inferred_rule_is_announced_once(kind, message):
    X, y, groups, gap, _ = FAULTS[kind](np.random.default_rng(0))
    warnings.simplefilter("ignore", NoSkillWarning)
    with pytest.warns(DependentRowsWarning, match=message) as caught:
        KernelRidgeRegressor().fit(X[:N], y[:N])
    assert [w.category for w in caught].count(DependentRowsWarning) == 1
    KernelRidgeRegressor(gap=gap).fit(X[:N], y[:N], groups=groups)


def test_look_alikes_are_hedged_by_the_distance_of_each_new_curve():
    X, y, *_ = VALID["30 tight clusters"](np.random.default_rng(0))
    with pytest.warns(DependentRowsWarning):
        model = KernelRidgeRegressor().fit(X[:N], y[:N])
    plain = KernelRidgeRegressor(gap=0).fit(X[:N], y[:N], groups=range(N))
    strict = KernelRidgeRegressor().fit(X[:N], y[:N], groups=model.groups_)
    assert_allclose(model.lenient_.predict(X[:N]), plain.predict(X[:N]))
    assert_allclose(model.predict(X[:N]), plain.predict(X[:N]))
    new_kinds = X[:20] + X[20:40] - X[40:60]
    warnings.simplefilter("ignore")
    gaps = [
        model.predict(new_kinds) - m.predict(new_kinds)
        for m in (strict, plain)
    ]
    assert np.abs(gaps[0]).mean() < 0.3 * np.abs(gaps[1]).mean()


def test_a_few_large_groups_do_not_spoil_the_fit():
    data = real_data("regression/cassava_tbc")
    X, y, train = data["X"], data["y"][:, 0], data["train"]
    warnings.simplefilter("ignore")
    errors = [
        np.mean((model.predict(X[~train]) - y[~train]) ** 2)
        for groups in (data["year"][train], None)
        for model in [
            AutoKernelRegressor().fit(X[train], y[train], None, groups)
        ]
    ]
    assert errors[0] < 1.35 * errors[1]


@pytest.mark.parametrize(
    "kind",
    [
        NadarayaWatsonRegressor,
        KernelRidgeRegressor,
        NadarayaWatsonClassifier,
        KernelRidgeClassifier,
    ],
)
def test_a_model_without_skill_says_so(kind):
    X, y = simulate(120)
    y = (y > 0.3).astype(int)
    kind().fit(X, y)
    with pytest.warns(NoSkillWarning, match="no better"):
        kind().fit(X, np.random.default_rng(0).permutation(y))
