"""The defaults leave valid data alone, and withstand faults."""

import traceback
import warnings
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import skfda_bandwidth
from examples.benchmarks.safeguards import FAULTS, VALID, N, cost
from skfda_bandwidth import (
    AutoKernelRegressor,
    DependentRowsWarning,
    GrossErrorWarning,
    KernelRidgeClassifier,
    KernelRidgeRegressor,
    NadarayaWatsonClassifier,
    NadarayaWatsonRegressor,
    NoSkillWarning,
    validate,
)
from skfda_bandwidth.selection import LeaveOneOutSelector
from tests.samples import real_data, simulate

PACKAGE = str(Path(skfda_bandwidth.__file__).parent)

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("kind", VALID)
def test_valid_data_are_left_alone(kind):
    assert cost(KernelRidgeRegressor(), VALID[kind], range(2)) <= 1.1


@pytest.mark.parametrize("kind", FAULTS)
def test_faults_are_withstood(kind):
    assert cost(KernelRidgeRegressor(), FAULTS[kind], range(2)) <= 1.5


@pytest.mark.parametrize("kind", ["3% of events", "long tail", "rare step"])
def test_rare_responses_that_the_curves_explain_are_no_errors(kind):
    X, y, *_ = VALID[kind](np.random.default_rng(5))
    model = KernelRidgeRegressor().fit(X[:N], y[:N])
    assert_array_equal(model.support_, range(N))


def test_a_rare_step_is_explained_though_clipping_hides_it_from_the_metric():
    X, y, *_ = VALID["rare step"](np.random.default_rng(0))
    assert len(AutoKernelRegressor().fit(X[:N], y[:N]).gross_errors_) == 0


def test_a_code_goes_even_where_it_looks_right():
    X, y, *_, is_right = FAULTS["20% codes of 0"](np.random.default_rng(3))
    with pytest.warns(GrossErrorWarning):
        model = KernelRidgeRegressor().fit(X[:N], y[:N])
    assert_array_equal(model.gross_errors_, np.flatnonzero(~is_right))


def test_codes_go_though_the_gain_is_not_significant():
    data = real_data("regression/manure")
    rows = np.flatnonzero(np.isfinite(data["y"][:, 0]))
    rows = rows[np.arange(len(rows)) % 4 > 0]
    is_code = np.random.default_rng(0).permutation(len(rows)) < len(rows) / 20
    y = np.where(is_code, 0, data["y"][rows, 0])
    with pytest.warns(UserWarning):
        model = AutoKernelRegressor().fit(data["X"][rows], y)
    assert set(np.flatnonzero(is_code)) <= set(model.gross_errors_)
    assert len(model.gross_errors_) <= 1.25 * is_code.sum()


@pytest.mark.parametrize("seed", [105, 108])
def test_large_slips_do_not_hide_small_ones_by_spoiling_the_metric(seed):
    make = FAULTS["20% graded slips"]
    assert cost(AutoKernelRegressor(), make, [seed]) < 1.2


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


def tight_classes(n):
    rng, labels = np.random.default_rng(0), np.arange(n) % 12
    scores = rng.normal(size=(12, 5))[labels] + rng.normal(0, 0.1, (n, 5))
    waves = np.sin(np.outer(np.arange(1, 6), np.linspace(0, np.pi, 50)))
    return scores @ waves + rng.normal(0, 0.003, (n, 50)), labels


def test_whole_classes_are_not_replicates():
    X, labels = tight_classes(120)
    model = KernelRidgeClassifier().fit(X[:60], labels[:60])
    for report in validate(model), validate(model, X[60:], labels[60:]):
        assert_allclose(report.scores[["accuracy", "samples"]], [1, 60])


def test_a_class_of_one_sample_among_replicates_is_held_out_whole():
    X, samples = tight_classes(60)
    labels = np.where(samples == 0, 2, samples % 2)
    warnings.simplefilter("ignore", NoSkillWarning)
    with pytest.warns(DependentRowsWarning, match="sets of replicates"):
        model = KernelRidgeClassifier().fit(X, labels)
    assert validate(model).by_class.loc[2, "recall"] == 0


def test_parallel_curves_are_no_replicates():
    rng = np.random.default_rng(0)
    levels = rng.normal(size=80)
    X = 10 ** rng.uniform(-1, 2, (80, 1)) + np.sin(np.linspace(0, 3, 30))
    X = np.stack([X + levels[:, None], 0.1 * X / X], axis=2)
    model = KernelRidgeRegressor().fit(X, X[:, 0, 0] + rng.normal(size=80))
    assert_array_equal(model.groups_, range(80))
    assert not hasattr(model, "lenient_")


def test_the_model_is_fitted_once_despite_wrong_responses():
    calls = []

    class Counted(LeaveOneOutSelector):
        def fit(self, *args, **kwargs):
            frames = [frame.filename for frame in traceback.extract_stack()]
            calls.append(sum(PACKAGE in name for name in frames))
            return super().fit(*args, **kwargs)

    X, y = simulate(100)
    y[7] += 30
    warnings.simplefilter("ignore", NoSkillWarning)
    with pytest.warns(GrossErrorWarning, match="rows 7 seem"):
        NadarayaWatsonRegressor(bandwidth=Counted()).fit(X, y)
    # The estimator's own fit, and five frames below it.
    assert len(calls) == 1
    assert calls[0] <= 6
