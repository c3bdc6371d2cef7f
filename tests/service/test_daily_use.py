"""Assessing new curves, validating a model, and testing for drift."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from skfda import FDataGrid
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.metrics import confusion_matrix, r2_score, recall_score

from skfda_bandwidth import (
    GrossErrorWarning,
    KernelRidgeClassifier,
    KernelRidgeRegressor,
    NadarayaWatsonRegressor,
    PartiallyLinearRegressor,
    ValidationDisplay,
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


def test_the_scores_follow_their_formulas():
    scores, fitted = validate(RIDGE, NEW, TRUTH).scores, RIDGE.predict(NEW)
    errors, (low, high) = fitted - TRUTH, RIDGE.predict_interval(NEW).T
    rmsep, bounds = (
        np.sqrt(np.mean(errors**2)),
        stats.ttest_1samp(errors, 0).confidence_interval(),
    )
    expected = {
        "rmsep": rmsep,
        "bias": errors.mean(),
        "bias_lower": bounds.low,
        "bias_upper": bounds.high,
        "sep": errors.std(ddof=1),
        "slope": np.polyfit(fitted, TRUTH, 1)[0],
        "r2": r2_score(TRUTH, fitted),
        "rpd": TRUTH.std(ddof=1) / rmsep,
        "rpiq": stats.iqr(TRUTH) / rmsep,
        "coverage": np.mean((low <= TRUTH) & (high >= TRUTH)),
        "width": np.mean(high - low),
        "rows": 60,
        "samples": 60,
        "strange": 0,
    }
    assert scores.to_dict() == pytest.approx(expected)


@pytest.mark.parametrize("told", [False, True])
def test_further_scans_make_the_bias_no_surer(told):
    rows = np.repeat(range(60), [3] * 50 + [1] * 10)
    scans = NEW.to_numpy()[rows]
    scans += np.random.default_rng(0).normal(0, 1e-7, scans.shape)
    scores = validate(
        RIDGE, scans, TRUTH[rows], groups=rows if told else None
    ).scores
    assert_allclose(
        scores.drop("rows"),
        validate(RIDGE, NEW, TRUTH).scores.drop("rows"),
        atol=1e-4,
    )


def test_batches_and_joined_tables_leave_the_spread_as_it_is():
    plain = validate(RIDGE, NEW, TRUTH).scores
    batches = validate(RIDGE, NEW, TRUTH, groups=np.arange(60) // 30).scores
    same = ["rmsep", "sep", "rpd", "rpiq"]
    assert_allclose(batches[same], plain[same])
    for index in np.arange(60) % 30, [0] * 60:
        assert_allclose(
            validate(RIDGE, NEW.set_axis(index), TRUTH).scores, plain
        )


def test_rows_that_were_set_aside_are_not_scored():
    with pytest.warns(GrossErrorWarning):
        model = KernelRidgeRegressor().fit(
            X, np.where(np.arange(100) == 5, 40, Y)
        )
    assert validate(model).scores["rows"] == 99
    assert validate(model).scores["rmsep"] < 0.2


def test_held_out_figures():
    scores, residuals = validate(RIDGE).scores, RIDGE.diagnose()["residual"]
    assert scores["rmsep"] == pytest.approx(np.sqrt(np.mean(residuals**2)))
    assert "coverage" not in scores


def test_several_targets_are_matched_by_name_and_may_have_gaps():
    y = pd.DataFrame(
        {"a": TARGET, "b": np.where(TARGET > 1, np.nan, 2 * TARGET)},
        TABLE.index,
    )
    model = KernelRidgeRegressor().fit(X, y[:100])
    report = validate(model, NEW, y[100:][["b", "a"]])
    assert_allclose(
        report.scores["a"], validate(RIDGE, NEW, TRUTH).scores, atol=1e-7
    )
    assert report.scores.loc["rows", "b"] == np.sum(TRUTH <= 1)
    shown = ValidationDisplay(report=report, target="b").plot().ax_
    assert shown.get_xlim()[1] < 2.5
    assert list(validate(model).scores) == ["a", "b"]
    plt.close("all")


def test_response_curves():
    y = FDataGrid(np.outer(TARGET, [1, 1, 1]), [0, 0.5, 1])
    model = KernelRidgeRegressor().fit(X, y[:100])
    report = ValidationDisplay.from_estimator(model, NEW, y[100:]).report
    assert report.scores["r2"] == pytest.approx(model.score(NEW, y[100:]))
    assert report.scores["coverage"] > 0.75
    assert validate(model).scores["r2"] > 0.9
    plt.close("all")


def test_classes():
    model, y = KernelRidgeClassifier().fit(X, LABELS[:100]), LABELS[100:]
    report, labels = validate(model, NEW, y), model.predict(NEW)
    assert_array_equal(report.confusion, confusion_matrix(y, labels))
    assert_allclose(
        report.by_class["recall"], recall_score(y, labels, average=None)
    )
    covered = model.predict_set(NEW)[y[:, np.newaxis] == model.classes_]
    assert_allclose(
        report.by_class["coverage"], pd.Series(covered).groupby(y).mean()
    )
    assert "<low>" in repr(report)
    assert "<low>" not in report._repr_html_()
    assert (
        ValidationDisplay.from_estimator(model).ax_.images[0].get_array().sum()
        == 100
    )
    plt.close("all")
    with pytest.raises(ValueError, match="Code y as in fit"):
        validate(model, NEW, np.arange(60) % 3)
    unknown = validate(model, 0 * NEW[:2], ["blank"] * 2)
    assert unknown.confusion.loc["blank", "none of these"] == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((NEW,), "both X and y"),
        ((NEW, TRUTH[:5]), "inconsistent numbers"),
        ((NEW, np.c_[TRUTH, TRUTH]), "1 target"),
        ((NEW[:1], TRUTH[:1]), "at least 2"),
    ],
)
def test_bad_validation_data(arguments, message):
    with pytest.raises(ValueError, match=message):
        validate(RIDGE, *arguments)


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
    assert RIDGE.assess(moved)["region"].isna().all()
    assert (
        drift_test(RIDGE, moved).pvalue
        < 0.01
        < drift_test(RIDGE, NEW[:20]).pvalue
    )
