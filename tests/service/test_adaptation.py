"""The ways of `adapt`, its checks, and its figures beside fresh data."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import gaussian_filter1d
from skfda import FDataGrid
from skfda.representation.basis import BSplineBasis

from skfda_bandwidth import (
    GrossErrorWarning,
    KernelRidgeClassifier,
    KernelRidgeRegressor,
    NadarayaWatsonRegressor,
    OutOfDomainWarning,
    drift_test,
    load,
    save,
    select_samples,
    validate,
)
from skfda_bandwidth._numerics.instruments import InstrumentMap

GRID = np.linspace(0, 1, 80)
pytestmark = pytest.mark.filterwarnings("error")


def spectra(contents, grid=GRID):
    centers = np.array([[0.15], [0.3], [0.42], [0.6], [0.85]])
    return contents @ np.exp(-(((grid - centers) / 0.08) ** 2))


_RNG = np.random.default_rng(0)
CONTENTS = _RNG.uniform(1, 2, (400, 5))
Y = 10 * CONTENTS[:, 1] + 3 * CONTENTS[:, 3] ** 2 + _RNG.normal(0, 0.2, 400)
X = spectra(CONTENTS) + _RNG.normal(0, 0.003, (400, 80))
NOISE = _RNG.normal(0, 0.003, X.shape)
INSTRUMENTS = {
    "offset": X + np.sin(9 * GRID) + NOISE,
    "gain": 3 * X + 0.1 + NOISE,
    "gain and offset": 0.7 * X + np.sin(9 * GRID) + NOISE,
    "tilt": X * (0.6 + GRID) + NOISE,
    "axis": spectra(CONTENTS, GRID + 0.015) + NOISE,
    "blur": gaussian_filter1d(X, 3, axis=1) + NOISE,
}
GAIN = INSTRUMENTS["gain"]
SOME = select_samples(X[:100], 10)
MODEL = KernelRidgeRegressor().fit(X[:100], Y[:100])


def error(predicted):
    return np.mean((predicted - Y[120:]) ** 2) ** 0.5


HOME = error(MODEL.predict(X[120:]))


def plain_ways(new, rows):
    """Predict the test rows in each way, as one would by hand."""
    old, standards, y = X[rows], new[rows], Y[rows]
    moved = standards - standards.mean(axis=0)
    gain = np.vdot(moved, old) / np.vdot(moved, moved)
    line = np.polyfit(MODEL.predict(standards), y, 1)
    refit = KernelRidgeRegressor().fit(
        np.vstack([X[:100], standards]), np.append(Y[:100], y)
    )
    test = new[120:] - standards.mean(axis=0)
    return [
        MODEL.predict(test + old.mean(axis=0)),
        MODEL.predict(gain * test + old.mean(axis=0)),
        np.polyval(line, MODEL.predict(new[120:])),
        refit.predict(new[120:]),
        KernelRidgeRegressor().fit(standards, y).predict(new[120:]),
    ]


@pytest.mark.parametrize("rows", [SOME, np.arange(100, 112)])
@pytest.mark.parametrize("name", INSTRUMENTS)
def test_it_is_near_the_best_plain_way_and_says_how_well_it_does(name, rows):
    new = INSTRUMENTS[name]
    adapted = MODEL.adapt(new[rows], Y[rows], paired_with=X[rows])
    table = adapted.assess(new[120:])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        best = min(map(error, plain_ways(new, rows)))
    assert error(table.predicted) < 1.25 * best
    held_out = adapted.diagnose().residual.iloc[adapted.standards_]
    assert 0.5 < np.mean(held_out**2) ** 0.5 / error(table.predicted) < 2
    assert np.mean((table.lower < Y[120:]) & (Y[120:] < table.upper)) > 0.8
    assert np.mean(table.typicality <= 0.05) < 0.15
    assert adapted.ways_.sum() == pytest.approx(1)


def test_a_gain_is_found_without_pairs():
    adapted = MODEL.adapt(GAIN[100:112], Y[100:112])
    assert error(adapted.predict(GAIN[120:])) < 1.5 * HOME


@pytest.mark.parametrize("name", ["gain and offset", "tilt", "axis", "blur"])
def test_the_map_recovers_an_instrument(name):
    old, new = X[..., np.newaxis], INSTRUMENTS[name][..., np.newaxis]
    misses = [
        np.std(found(old[10:]) - new[10:])
        for found in (
            InstrumentMap.gain(old[:10], new[:10], is_grid=True),
            InstrumentMap.shift(old[:10], new[:10]),
        )
    ]
    assert misses[0] < misses[1] / 2


def unrelated_instrument():
    """Return the same contents under other peaks, as by another technique."""
    peaks = np.random.default_rng(1).uniform(size=(5, 80)) ** 6
    return 40 * CONTENTS @ gaussian_filter1d(peaks, 1) + NOISE


@pytest.mark.filterwarnings("ignore:The transfer is much worse")
def test_an_unrelated_instrument_rests_on_the_standards():
    new, rows = unrelated_instrument(), np.arange(100, 120)
    adapted = MODEL.adapt(new[rows], Y[rows])
    alone = KernelRidgeRegressor().fit(new[rows], Y[rows])
    found, best = (m.assess(new[120:]).predicted for m in (adapted, alone))
    assert error(found) < 1.25 * error(best)
    for wrong in new[120:, ::-1], X[120:], 0 * X[120:]:
        assert adapted.assess(wrong).status.str.startswith("unlike").all()


@pytest.mark.parametrize("name", ["gain", "blur"])
def test_the_weights_give_the_predictions(name):
    new = INSTRUMENTS[name]
    adapted = MODEL.adapt(new[SOME], Y[SOME])
    assert_allclose(
        adapted.predict_weights(new[120:130]) @ np.append(Y[:100], Y[SOME]),
        adapted.predict(new[120:130]),
    )


@pytest.mark.parametrize("paired", [X[SOME], None])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda y: y / 10, "Check their units"),
        (np.sort, "much worse than the model at home"),
    ],
)
def test_wrong_values_draw_a_warning(change, message, paired):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        MODEL.adapt(GAIN[SOME], change(Y[SOME]), paired_with=paired)
    assert any(message in str(each.message) for each in caught)


def test_values_that_contradict_the_pairs():
    with pytest.warns(UserWarning, match="differ by about"):
        MODEL.adapt(GAIN[SOME], Y[SOME] + 10, paired_with=X[SOME])


@pytest.mark.parametrize("paired", [X[SOME], None])
def test_a_slip_is_set_aside(paired):
    y = Y[SOME] + 15 * (np.arange(10) == 4)
    with pytest.warns(GrossErrorWarning, match="standards 4 seem"):
        adapted = MODEL.adapt(GAIN[SOME], y, paired_with=paired)
    assert_array_equal(adapted.gross_errors_, [104])
    assert_array_equal(adapted.diagnose().query("suspect").index, [104])
    assert np.isfinite(adapted.diagnose().predicted).all()
    assert error(adapted.predict(GAIN[120:])) < 1.3 * HOME


def test_another_reference_method_is_no_fault():
    adapted = MODEL.adapt(GAIN[100:115], 1.2 * Y[100:115] - 4)
    assert error((adapted.predict(GAIN[120:]) + 4) / 1.2) < 1.6 * HOME


TILES = 3 + np.sin(np.outer(np.arange(4, 10), 3 * GRID))


@pytest.mark.parametrize("n_samples", [0, 5])
def test_tiles_serve_only_the_map(n_samples):
    rows = 100 + np.arange(n_samples)
    with pytest.warns(OutOfDomainWarning, match="only to map"):
        adapted = MODEL.adapt(
            np.vstack([3 * TILES + 0.1 + NOISE[:6], GAIN[rows]]),
            paired_with=np.vstack([TILES, X[rows]]),
        )
    assert len(adapted.X_fit_) == 100 + n_samples
    table = adapted.assess(GAIN[120:])
    assert error(table.predicted) < 1.2 * HOME
    assert np.mean((table.lower < Y[120:]) & (Y[120:] < table.upper)) > 0.85
    assert np.median(table.upper - table.lower) < 6 * HOME


def test_a_pair_without_a_value_is_no_training_row():
    adapted = MODEL.adapt(
        np.vstack([3 * TILES + 0.1, GAIN[SOME]]),
        np.append(np.full(6, np.nan), Y[SOME]),
        paired_with=np.vstack([TILES, X[SOME]]),
    )
    assert_array_equal(adapted.diagnose().observed[100:], Y[SOME])


def test_predictions_are_not_shown_as_reference_values():
    known = MODEL.adapt(GAIN[SOME], paired_with=X[SOME])
    assert_array_equal(known.diagnose().observed[100:], Y[SOME])
    unknown = MODEL.adapt(GAIN[100:110], paired_with=X[100:110]).diagnose()
    assert unknown[["observed", "residual"]][100:].isna().all(axis=None)
    assert_array_equal(unknown.observed[:100], Y[:100])
    classifier = KernelRidgeClassifier().fit(
        X[:100], np.where(Y[:100] > 22, "a", "b")
    )
    table = classifier.adapt(GAIN[100:110], paired_with=X[100:110]).diagnose()
    assert_array_equal(table.observed.isna(), np.arange(110) >= 100)


@pytest.mark.parametrize(
    "kind", [KernelRidgeRegressor, NadarayaWatsonRegressor]
)
@pytest.mark.parametrize("has_gaps", [False, True])
def test_scans_of_standards_with_several_targets(kind, has_gaps, tmp_path):
    y = pd.DataFrame({"fat": Y, "salt": CONTENTS[:, 4] / 1000})
    model = kind().fit(X[:100], y[:100])
    rows = np.tile(np.arange(100, 110), 2)
    values = y.iloc[rows].reset_index(drop=True)
    values.loc[(rows == 103) & has_gaps, "salt"] = np.nan
    adapted = model.adapt(
        GAIN[rows] + NOISE[:20], values, paired_with=X[rows], groups=rows
    )
    found = adapted.score(GAIN[120:], y[120:])
    assert found > model.score(X[120:], y[120:]) - 0.1
    assert_array_equal(adapted.standards_, np.arange(100, 120))
    save(adapted, tmp_path / "model.zip")
    for again in (
        load(tmp_path / "model.zip"),
        pickle.loads(pickle.dumps(adapted)),
    ):
        assert_allclose(again.predict(GAIN[120:]), adapted.predict(GAIN[120:]))
        pd.testing.assert_frame_equal(again.diagnose(), adapted.diagnose())


def test_curves_as_responses_and_a_basis():
    def in_basis(values):
        return FDataGrid(values, GRID).to_basis(BSplineBasis(n_basis=25))

    y = FDataGrid(np.outer(Y, GRID[:9]), GRID[:9])
    old, new = in_basis(X), in_basis(GAIN)
    model = KernelRidgeRegressor().fit(old[:100], y[:100])
    adapted = model.adapt(new[SOME], y[SOME], paired_with=old[SOME])
    assert adapted.score(new[120:], y[120:]) > 0.99


def test_a_second_adaptation():
    second = MODEL.adapt(GAIN[SOME], Y[SOME], paired_with=X[SOME])
    new = INSTRUMENTS["offset"]
    third = second.adapt(new[100:110], Y[100:110], paired_with=GAIN[100:110])
    assert_array_equal(third.standards_, np.arange(110, 120))
    assert error(third.predict(new[120:])) < 1.6 * HOME


@pytest.mark.parametrize("given", ["y", "pairs", "rounded pairs"])
def test_a_standard_is_held_out_with_its_own_training_row(given):
    site = np.array(["south", "north", "west"])[np.arange(100) // 34]
    frame = pd.DataFrame({"curve": FDataGrid(X[:100], GRID), "site": site})
    model = KernelRidgeRegressor().fit(frame, Y[:100])
    rows = np.arange(90, 100)
    same = frame.iloc[rows]
    rounded = pd.DataFrame(
        {"curve": FDataGrid(X[rows].round(4), GRID), "site": site[rows]},
        same.index,
    )
    y, paired = {
        "y": (Y[rows], None),
        "pairs": (None, same),
        "rounded pairs": (Y[rows], rounded),
    }[given]
    adapted = model.adapt(same, y, paired_with=paired)
    assert_array_equal(adapted.groups_[100:], adapted.groups_[rows])


def test_scans_of_a_standard_are_held_out_together_without_groups():
    rng = np.random.default_rng(1)
    rows = np.arange(100, 108).repeat(3)
    repacked = CONTENTS[rows] + rng.normal(0, 0.03, (24, 5))
    scans = 3 * spectra(repacked) + rng.normal(0, 0.05, (24, 1))
    told = MODEL.adapt(scans, Y[rows], groups=rows)
    with pytest.warns(UserWarning, match="which leaves 8 samples"):
        found = MODEL.adapt(scans, Y[rows])
    assert_allclose(found.predict(GAIN[120:]), told.predict(GAIN[120:]))
    assert validate(found).scores["samples"] == 8


@pytest.mark.parametrize("factor", [2, 0.4])
def test_values_in_other_units_draw_a_warning_without_pairs(factor):
    with pytest.warns(UserWarning) as caught:
        MODEL.adapt(GAIN[SOME], factor * Y[SOME])
    assert "Check their units" in str(caught[0].message)


def test_standards_that_extend_the_range_draw_no_warning():
    contents = CONTENTS[100:110].copy()
    contents[:4, 1] += 0.8
    y = 10 * contents[:, 1] + 3 * contents[:, 3] ** 2
    assert y.max() > Y[:100].max()
    new = 3 * spectra(contents) + NOISE[:10]
    assert len(MODEL.adapt(new, y).gross_errors_) == 0


@pytest.mark.parametrize("paired", [None, X[SOME]])
@pytest.mark.parametrize("fault", ["reversed", "spike"])
def test_a_faulty_scan_of_a_standard_is_set_aside(fault, paired):
    scans = GAIN[SOME].copy()
    if fault == "reversed":
        scans[3] = scans[3, ::-1].copy()
    else:
        scans[3, 70] += 30
    with pytest.warns(GrossErrorWarning, match="standards 3 "):
        model = MODEL.adapt(scans, Y[SOME], paired_with=paired)
    assert error(model.predict(GAIN[120:])) < 1.5 * HOME
    assert not (model.assess(X[120:])["status"] == "ok").any()
    bump = 0.3 * np.exp(-(((GRID - 0.73) / 0.02) ** 2))
    assert drift_test(model, GAIN[120:140]).pvalue > 0.05
    assert drift_test(model, GAIN[120:140] + bump).pvalue <= 0.05


def test_classes_that_contradict_the_pairs_draw_a_warning():
    labels = np.digitize(Y, np.quantile(Y, [1 / 3, 2 / 3]))
    model = KernelRidgeClassifier().fit(X[:100], labels[:100])
    rows = np.arange(100, 112)
    model.adapt(GAIN[rows], labels[rows], paired_with=X[rows])
    with pytest.warns(UserWarning) as caught:
        model.adapt(GAIN[rows], (labels[rows] + 1) % 3, paired_with=X[rows])
    assert any("The classes of" in str(each.message) for each in caught)


def test_flat_tiles_fit_no_blur_to_their_noise():
    rng = np.random.default_rng(2)
    tiles = rng.uniform(0, 3, (6, 1)) + rng.normal(0, 0.3, (6, 1)) * GRID
    old, new = tiles + rng.normal(0, 1e-5, (2, 6, 80))
    with pytest.warns(OutOfDomainWarning):
        model = MODEL.adapt(3 * new + 0.1, paired_with=old)
    assert error(model.predict(GAIN[120:])) < 1.2 * HOME


def test_the_report_counts_standards_as_samples_with_a_value():
    targets = pd.DataFrame({"fat": Y, "water": 9 * CONTENTS[:, 2]})
    model = KernelRidgeRegressor().fit(X[:100], targets[:100])
    rows = np.arange(100, 110).repeat(2)
    values = targets.iloc[rows].reset_index(drop=True)
    values.loc[2:3, "fat"] += 15
    values.loc[14:, "water"] = np.nan
    with warnings.catch_warnings(record=True):
        warnings.simplefilter("always")
        adapted = model.adapt(GAIN[rows] + NOISE[:20], values, groups=rows)
    about = validate(adapted).about
    assert "only the 10 standards" in about["Data"]
    assert "Caution" not in about
    about = validate(adapted.by_target_[1]).about
    assert about["Target"] == "water"
    assert "only the 7 standards" in about["Data"]
