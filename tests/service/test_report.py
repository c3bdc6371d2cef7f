"""The validation report: its figures, its words and its picture."""

import itertools

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from skfda import FDataGrid
from sklearn.metrics import confusion_matrix, r2_score, recall_score

from skfda_bandwidth import (
    DependentRowsWarning,
    GrossErrorWarning,
    KernelRidgeClassifier,
    KernelRidgeRegressor,
    NadarayaWatsonRegressor,
    ValidationDisplay,
    load,
    select_samples,
    validate,
)
from skfda_bandwidth._service.scores import number_scores
from tests.archive.cases import VERSION_1, recipe
from tests.samples import simulate

CURVES, TARGET = simulate(160)
GRID = CURVES.grid_points[0]
TABLE = pd.DataFrame(
    CURVES.data_matrix[..., 0], [f"<s{i}>" for i in range(160)], GRID
)
X = TABLE[:100]
Y = TARGET[:100]
NEW = TABLE[100:]
TRUTH = TARGET[100:]
LABELS = np.array(["<low>", "mid", "top"])[np.digitize(TARGET, [0, 0.7])]
RIDGE = KernelRidgeRegressor().fit(X, Y)
CLASSIFIER = KernelRidgeClassifier().fit(X, LABELS[:100])
pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def words(report):
    return " ".join(repr(report).split())


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


def runs(table, seed=0):
    """Return three runs of the same samples, too noisy to look alike."""
    noise = np.random.default_rng(seed).normal(0, 0.2, (3, len(table), 1))
    return pd.concat([table + each * np.sin(6 * GRID) for each in noise])


def textbook(y, fitted):
    residuals = y - fitted
    return {
        "rmsep": rms(residuals),
        "bias": residuals.mean(),
        "sep": residuals.std(ddof=1),
        "slope": np.polyfit(fitted, y, 1)[0],
        "r2": r2_score(y, fitted),
        "rpd": y.std(ddof=1) / rms(residuals),
        "rpiq": stats.iqr(y) / rms(residuals),
    }


def assert_textbook(scores, y, fitted):
    expected = textbook(np.asarray(y), np.asarray(fitted))
    assert scores[list(expected)].to_dict() == pytest.approx(expected, 1e-4)


def test_the_scores_follow_their_formulas():
    fitted = RIDGE.predict(NEW)
    low, high = RIDGE.predict_interval(NEW, 0.8).T
    bounds = stats.ttest_1samp(TRUTH - fitted, 0).confidence_interval()
    expected = textbook(TRUTH, fitted) | {
        "bias_lower": bounds.low,
        "bias_upper": bounds.high,
        "coverage": np.mean((low <= TRUTH) & (high >= TRUTH)),
        "width": np.mean(high - low),
        "rows": 60,
        "samples": 60,
        "strange": 0,
    }
    scores = validate(RIDGE, NEW, TRUTH, confidence_level=0.8).scores
    assert scores.to_dict() == pytest.approx(expected)


def test_the_report_says_what_it_is_of():
    y = pd.Series(TRUTH, NEW.index, name="<fat>")
    report = validate(RIDGE, NEW, y, confidence_level=0.8)
    for part in (
        "Target: <fat>",
        "KernelRidgeRegressor()",
        "80% for the prediction intervals",
        f"{y.min():.4g} to {y.max():.4g}",
        f"calibrated on {Y.min():.4g} to {Y.max():.4g}",
    ):
        assert part in words(report)
    assert "&lt;fat&gt;" in report._repr_html_()


@pytest.mark.parametrize("told", [False, True])
def test_further_scans_make_the_bias_no_surer(told):
    rows = np.repeat(range(60), [3] * 50 + [1] * 10)
    scans = NEW.to_numpy()[rows]
    scans += np.random.default_rng(0).normal(0, 1e-7, scans.shape)
    groups = rows if told else None
    assert_allclose(
        validate(RIDGE, scans, TRUTH[rows], groups=groups).scores.drop("rows"),
        validate(RIDGE, NEW, TRUTH).scores.drop("rows"),
        atol=1e-4,
    )


@pytest.mark.parametrize("scanned_twice", [0, 25])
@pytest.mark.parametrize("sizes", [[30, 30], [50, 7, 2, 1], [60]])
def test_each_sample_of_a_batch_counts_once(sizes, scanned_twice):
    y = TRUTH.round(1)
    batches = np.repeat(range(len(sizes)), sizes)
    rows = np.r_[:60, :scanned_twice]
    report = validate(RIDGE, NEW.iloc[rows], y[rows], groups=batches[rows])
    assert_textbook(report.scores, y, RIDGE.predict(NEW))
    assert f"60 samples in {len(sizes)} batch" in words(report)


def test_the_interval_of_the_bias_holds_for_unequal_batches():
    rng = np.random.default_rng(0)
    batches = np.repeat(range(6), [40, 20, 10, 5, 3, 2])
    hits = []
    for _ in range(300):
        fitted = rng.normal(size=80)
        y = fitted + rng.normal(size=6)[batches] + rng.normal(size=80)
        table = pd.DataFrame({"observed": y, "predicted": fitted})
        scores = number_scores(table, np.arange(80), batches)
        hits.append(scores["bias_lower"] < 0 < scores["bias_upper"])
    assert 0.9 < np.mean(hits) < 0.99


@pytest.mark.parametrize(
    "index",
    [np.arange(60) % 30, [0] * 60, [f"s{i % 30}" for i in range(60)]],
)
def test_a_label_on_other_reference_values_is_another_sample(index):
    assert_allclose(
        validate(RIDGE, NEW.set_axis(index), TRUTH).scores,
        validate(RIDGE, NEW, TRUTH).scores,
    )


@pytest.mark.parametrize("kind", ["text", "category", "levels"])
def test_a_text_label_is_one_sample_wherever_its_rows_stand(kind):
    order = np.random.default_rng(0).permutation(180)
    scans = runs(NEW).iloc[order]
    names = scans.index
    if kind == "category":
        scans.index = pd.CategoricalIndex(names)
    elif kind == "levels":
        scans.index = pd.MultiIndex.from_arrays([names, [1] * 180])
    assert names[select_samples(scans, 60)].nunique() == 60
    for model, y in (RIDGE, TRUTH), (CLASSIFIER, LABELS[100:]):
        y = np.tile(y, 3)[order]
        scores = validate(model, scans, y).scores
        assert scores["samples"] == 60
        assert scores.equals(validate(model, scans, y, groups=names).scores)


@pytest.mark.parametrize(
    "index",
    [["north", "south"] * 30, ["", None] * 30, [" "] * 60, [*range(30)] * 2],
)
def test_sites_blanks_and_row_numbers_name_no_samples(index):
    assert_array_equal(
        select_samples(NEW.set_axis(index), 50), select_samples(NEW, 50)
    )


def test_the_cross_validated_error_is_called_so():
    report = validate(RIDGE)
    residuals = RIDGE.diagnose()["residual"]
    assert_allclose(report.scores[["rmsecv", "rmsep"]], rms(residuals))
    assert report.scores["bias"] == pytest.approx(residuals.mean())
    assert "coverage" not in report.scores
    assert "cross-validated" in words(report)
    assert "rmsep" not in words(report)
    assert "Caution" not in words(report)


def test_groups_that_fit_did_not_hold_out_are_pointed_out():
    batches = np.arange(100) % 10
    assert "Caution" in validate(RIDGE, groups=batches).about
    model = KernelRidgeRegressor().fit(X, Y, groups=batches)
    assert "Caution" not in validate(model, groups=batches).about


def test_rows_set_aside_are_named_and_scored_for_their_target_alone():
    y = pd.DataFrame({"a": Y, "b": 2 * Y}, X.index)
    y.iloc[5, 0] = 40
    y.iloc[10:30, 1] = np.nan
    weights = np.r_[np.linspace(1, 2, 99), 0]
    with pytest.warns(GrossErrorWarning):
        model = KernelRidgeRegressor().fit(X, y, sample_weight=weights)
    report = validate(model)
    table = model.diagnose()[:99]
    for name, aside in ("a", ["<s5>"]), ("b", []):
        observed = table["observed"][name].dropna()
        kept = observed.drop(aside)
        scores = report.scores[name]
        assert_textbook(scores, kept, table["predicted"][name][kept.index])
        assert scores["set_aside"] == len(aside)
        assert scores["rmsecv_all"] == pytest.approx(
            rms(table["residual"][name].dropna())
        )
    assert "a: row(s) '<s5>'; b: none" in words(report)
    assert "'<s99>'" in words(report)
    assert "'<s5>'" in words(validate(model, NEW, np.c_[TRUTH, TRUTH]))
    ax = ValidationDisplay(report=report).plot().ax_
    assert "1 row(s) set aside" in ax.get_title()
    assert ax.get_xlim()[1] < 3


@pytest.mark.parametrize("scans", [1, 3])
def test_the_cross_validated_error_is_that_of_fresh_data(scans):
    curves, y = simulate(700, seed=1)
    values = curves.data_matrix[..., 0]
    rows = np.tile(np.arange(100), scans)
    noise = np.random.default_rng(0).normal(0, 0.002, (len(rows), 25))
    wrong = y + 30 * (np.arange(700) == 3)
    with pytest.warns((GrossErrorWarning, DependentRowsWarning)):
        model = KernelRidgeRegressor().fit(values[rows] + noise, wrong[rows])
    scores = validate(model).scores
    fresh = rms(y[100:] - model.predict(values[100:]))
    assert scores["rmsecv"] == pytest.approx(fresh, rel=0.25)
    assert 3 in model.gross_errors_
    assert scores["samples"] == 100 - len(set(rows[model.gross_errors_]))


def test_precomputed_distances_in_batches():
    distances = np.abs(TARGET[:, np.newaxis] - Y) + 0.01
    np.fill_diagonal(distances, 0)
    model = NadarayaWatsonRegressor(metric="precomputed")
    model.fit(distances[:100], Y, groups=np.arange(100) % 10)
    table = model.diagnose()
    assert_textbook(validate(model).scores, Y, table["predicted"])


@pytest.fixture(scope="module")
def adapted():
    noise = np.random.default_rng(0).normal(0, 0.3, (10, 25))
    return RIDGE.adapt(NEW[:10] + 1 + noise, TRUTH[:10])


def test_an_adapted_model_reports_its_standards_alone(adapted):
    report = validate(adapted)
    fitted = adapted.diagnose()["predicted"].iloc[adapted.standards_]
    assert_textbook(report.scores, TRUTH[:10], fitted)
    assert report.table.index.equals(NEW.index[:10])
    assert "only the 10 standards" in words(report)
    batches = np.arange(10) % 3
    assert (
        "standards"
        in ValidationDisplay.from_estimator(
            adapted, groups=batches
        ).ax_.get_title()
    )


@pytest.mark.parametrize("classifies", [False, True])
def test_standards_without_reference_values_are_refused(classifies):
    model = CLASSIFIER if classifies else RIDGE
    adapted = model.adapt(NEW[:10] + 1, paired_with=NEW[:10])
    with pytest.raises(ValueError, match=r"no reference.*validate\(model, X"):
        validate(adapted)


def test_an_adapted_model_of_an_earlier_release_is_refused():
    earlier = load(VERSION_1 / "ridge_adapted.zip")
    with pytest.raises(ValueError, match="original model again"):
        validate(earlier)
    new, y = recipe("", 20, 5)
    assert validate(earlier, 1.1 * new + 0.2, y).scores["rows"] == 20


def test_several_targets_are_matched_by_name_and_have_a_panel_each():
    name = r"$\b$"
    y = pd.DataFrame(
        {"a": TARGET, name: np.where(TARGET > 1, np.nan, 2 * TARGET)},
        TABLE.index,
    )
    model = KernelRidgeRegressor().fit(X, y[:100])
    report = validate(model, NEW, y[100:][[name, "a"]])
    assert_allclose(
        report.scores["a"], validate(RIDGE, NEW, TRUTH).scores, atol=1e-7
    )
    assert report.scores.loc["rows", name] == np.sum(TRUTH <= 1)
    display = ValidationDisplay(report=report).plot()
    display.figure_.canvas.draw()
    for ax, target in zip(display.axes_, y, strict=True):
        title = ax.get_title().replace(r"\$", "$")
        rmsep = report.scores.loc["rmsep", target]
        assert title.startswith(f"{target}\nRMSEP {rmsep:.3g}")
        assert "90%" in ax.get_legend().get_texts()[0].get_text()
    assert len(ValidationDisplay(report=report, target="a").plot().axes_) == 1

    y.iloc[101:, 0] = np.nan
    assert list(validate(model, NEW, y[100:]).scores) == [name]


def test_response_curves():
    y = FDataGrid(np.outer(TARGET, [1, 1, 1]), [0, 0.5, 1])
    model = KernelRidgeRegressor().fit(X, y[:100])
    display = ValidationDisplay.from_estimator(model, NEW, y[100:] + 5)
    assert np.mean(display.ax_.lines[0].get_ydata()) > 4
    scores = validate(model, NEW, y[100:]).scores
    assert scores["r2"] == pytest.approx(model.score(NEW, y[100:]))
    assert scores["coverage"] > 0.75
    assert ValidationDisplay.from_estimator(model).report.scores["r2"] > 0.9


def test_classes():
    y = LABELS[100:]
    report = validate(CLASSIFIER, NEW, y)
    labels = CLASSIFIER.predict(NEW)
    assert_array_equal(report.confusion, confusion_matrix(y, labels))
    assert_allclose(
        report.by_class["recall"], recall_score(y, labels, average=None)
    )
    is_own = y[:, np.newaxis] == CLASSIFIER.classes_
    covered = CLASSIFIER.predict_set(NEW)[is_own]
    assert_allclose(
        report.by_class["coverage"], pd.Series(covered).groupby(y).mean()
    )
    assert "<low>" in repr(report)
    assert "<low>" not in report._repr_html_()
    assert validate(CLASSIFIER).confusion.to_numpy().sum() == 100
    with pytest.raises(ValueError, match="Code y as in fit"):
        validate(CLASSIFIER, NEW, np.arange(60) % 3)
    unknown = validate(CLASSIFIER, 0 * NEW[:2], ["blank"] * 2)
    assert unknown.confusion.loc["blank", "none of these"] == 2


def test_the_confusion_plot_is_the_printed_table():
    y = [f"$variety$ number {i % 14} of the north" for i in range(60)]
    display = ValidationDisplay.from_estimator(CLASSIFIER, NEW, y)
    display.figure_.canvas.draw()
    ax = display.ax_
    counts = display.report.confusion
    written = np.zeros(counts.shape)
    for text in ax.texts:
        column, row = text.get_position()
        written[row, column] = int(text.get_text())
    assert_array_equal(written, counts)
    assert ax.yaxis_inverted()
    assert [t.get_text() for t in ax.get_xticklabels()] == list(counts)
    labels = ax.get_yticklabels()
    assert len({label.get_text() for label in labels}) == 14
    boxes = [label.get_window_extent() for label in labels]
    assert not any(a.overlaps(b) for a, b in itertools.pairwise(boxes))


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
