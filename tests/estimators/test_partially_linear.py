"""Partially linear regression."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.signal import lfilter
from skfda import FDataGrid
from sklearn.base import clone, is_regressor
from sklearn.model_selection import GridSearchCV

from skfda_bandwidth import (
    AutoKernelRegressor,
    DiagnosticsDisplay,
    NadarayaWatsonClassifier,
    NadarayaWatsonRegressor,
    NeighborsDisplay,
    PartiallyLinearRegressor,
    curves_from_long,
    load,
    save,
)
from skfda_bandwidth.metrics import DerivativeDistance
from tests.registry import ESTIMATORS
from tests.samples import reference, simulate

TRUTH = [2, -1, 0.5]


def sample(n, seed=0):
    """Return covariates that depend on the curves, as the response does."""
    X, effect = simulate(n, seed=seed, noise=0)
    rng = np.random.default_rng([seed, 1])
    dose, site = effect + rng.normal(size=n), rng.choice(["b", "a", "c"], n)
    y = np.column_stack([dose, site == "b", site == "c"]) @ TRUTH
    frame = pd.DataFrame({"curve": X, "dose": dose, "site": site})
    return frame, y + 2 * effect + rng.normal(0, 0.2, n)


FRAME, Y = sample(400)
X_TRAIN, Y_TRAIN = FRAME[:100], Y[:100]


def test_a_flat_smoother_gives_rs_linear_model():
    data = reference("r_linear_data")
    frame = pd.DataFrame({"curve": simulate(80)[0]}).join(
        data[["dose", "site"]]
    )
    model = PartiallyLinearRegressor(
        estimator=NadarayaWatsonRegressor(bandwidth=1e9)
    )
    table = model.fit(frame, data["y"], groups=data["group"]).summary()
    expected = reference("r_coefficients")
    assert list(table.index) == [
        "dose",
        "site: north vs east",
        "site: west vs east",
    ]
    assert_allclose(table["coefficient"], expected["coefficient"], atol=0.005)
    # R also estimates the intercept again without each group.
    assert_allclose(table["std_error"], expected["std_error"], rtol=0.04)


@pytest.mark.parametrize("estimator", list(filter(is_regressor, ESTIMATORS)))
def test_any_regressor_serves(estimator):
    model = PartiallyLinearRegressor(estimator=estimator).fit(X_TRAIN, Y_TRAIN)
    table, new = model.summary(0.999), FRAME[100:]
    assert ((table["lower"] < TRUTH) & (table["upper"] > TRUTH)).all()
    assert (table["p_value"] < 0.001).all()
    coded = np.column_stack(
        [new["dose"], new["site"] == "b", new["site"] == "c"]
    )
    assert_allclose(
        model.predict(new),
        coded @ model.coef_ + model.estimator_.predict(new[["curve"]]),
    )
    for low, high in (
        model.predict_interval(new).T,
        model.predict_quantiles(new, [0.05, 0.95]).T,
    ):
        assert 0.8 < np.mean((low <= Y[100:]) & (Y[100:] <= high)) < 0.98
    assert_allclose(
        pickle.loads(pickle.dumps(model)).predict(new), model.predict(new)
    )


@pytest.mark.slow
def test_the_intervals_cover():
    covered = []
    for seed in range(60):
        table = PartiallyLinearRegressor().fit(*sample(60, seed)).summary()
        covered.append((table["lower"] < TRUTH) & (table["upper"] > TRUTH))
    assert 0.9 < np.mean(covered) < 0.99


FEATURES = {
    "maximum": lambda walks: walks.max(axis=1),
    "range": lambda walks: np.ptp(walks, axis=1),
    "roughness": lambda walks: np.abs(np.diff(walks)).mean(axis=1),
}


def confounded(feature, n, seed=0):
    """Return a dose of effect 0.5; a feature of the curves drives it and y."""
    rng = np.random.default_rng(seed)
    walks = lfilter([0.4], [1, -0.9], rng.normal(size=(n, 50)))[:, 25:]
    driver = FEATURES[feature](walks)
    driver /= driver.std()
    dose = driver + rng.normal(size=n)
    frame = pd.DataFrame({"curve": FDataGrid(walks), "dose": dose})
    return frame, 0.5 * dose + driver + rng.normal(0, 0.6, n)


@pytest.mark.parametrize("feature", FEATURES)
def test_a_feature_of_the_curves_is_adjusted_for(feature):
    excess = []
    for seed in range(8):
        frame, y = confounded(feature, 120, seed)
        driver = FEATURES[feature](frame["curve"].array.data_matrix[..., 0])
        known = np.column_stack([frame["dose"], driver, np.ones(120)])
        found = PartiallyLinearRegressor().fit(frame, y).coef_["dose"]
        excess.append(found - np.linalg.lstsq(known, y)[0][0])
    # Under L2 alone it exceeds the fit that knows the feature by 0.1 to 0.5.
    assert abs(np.mean(excess)) < 0.05


def test_it_is_adjusted_for_beside_other_columns_and_with_groups():
    frame, y = confounded("roughness", 150)
    frame["other"] = simulate(150)[0]
    frame["age"] = np.arange(150) % 7
    groups = np.arange(150).repeat(2)
    y = y[groups] + np.random.default_rng(1).normal(0, 0.1, 300)
    model = PartiallyLinearRegressor(linear=["dose"])
    model.fit(frame.iloc[groups], y, groups=groups)
    assert model.coef_["dose"] == pytest.approx(0.5, abs=0.2)


@pytest.mark.parametrize("feature", FEATURES)
def test_the_chosen_metric_is_shown_and_saved(feature, tmp_path):
    frame, y = confounded(feature, 100)
    model, curves = PartiallyLinearRegressor().fit(frame, y), frame[["curve"]]
    rest = y - model.coef_["dose"] * frame["dose"]
    assert_allclose(
        clone(model.estimator_).fit(curves, rest).predict(curves),
        model.estimator_.predict(curves),
    )
    save(model, tmp_path / "model.zip")
    loaded = load(tmp_path / "model.zip")
    assert_allclose(loaded.predict(frame), model.predict(frame))
    pd.testing.assert_frame_equal(loaded.summary(), model.summary())


def test_the_summary_says_what_visits_leave_unadjusted():
    rng, who = np.random.default_rng(0), np.arange(60).repeat(4)
    level = rng.normal(size=60)
    visits = pd.DataFrame(
        {"id": who, "t": rng.random(240), "v": rng.normal(level[who], 0.5)}
    )
    curves = curves_from_long(visits, id="id", time="t", values="v")
    frame = pd.DataFrame({"curve": curves, "dose": rng.normal(level)})
    model = PartiallyLinearRegressor().fit(frame, rng.normal(level))
    with pytest.warns(UserWarning, match="given the observed points"):
        assert "not the whole curve" in str(model.summary())


def test_a_few_missing_points_need_no_such_words():
    curves = X_TRAIN["curve"].array
    values = curves.data_matrix.copy()
    values[::10, 5] = np.nan
    frame = X_TRAIN.copy()
    frame["curve"] = curves.copy(data_matrix=values)
    table = PartiallyLinearRegressor().fit(frame, Y_TRAIN).summary()
    assert "interval_of" not in table


def test_copies_of_rows_do_not_shrink_the_errors():
    rows = np.arange(100).repeat(3)
    once, thrice = (
        PartiallyLinearRegressor().fit(X_TRAIN.iloc[r], Y_TRAIN[r]).summary()
        for r in (rows[::3], rows)
    )
    assert_allclose(thrice, once, rtol=1e-6)


def test_units_order_and_baseline():
    expected = PartiallyLinearRegressor().fit(X_TRAIN, Y_TRAIN)
    other = X_TRAIN.assign(dose=X_TRAIN["dose"] * 1e9)[::-1]
    found = PartiallyLinearRegressor().fit(other, Y_TRAIN[::-1])
    assert_allclose(found.coef_ * [1e9, 1, 1], expected.coef_, rtol=1e-6)
    other = X_TRAIN.astype(
        {"site": pd.CategoricalDtype(["c", "a", "b", "unused"])}
    )
    found = PartiallyLinearRegressor().fit(other, Y_TRAIN)
    assert list(found.coef_.index[1:]) == ["site: a vs c", "site: b vs c"]


def test_a_new_category_lies_among_the_others():
    model, new = (
        PartiallyLinearRegressor().fit(X_TRAIN, Y_TRAIN),
        FRAME[100:101],
    )
    shares = X_TRAIN["site"].value_counts(normalize=True)
    with pytest.warns(UserWarning, match="new category"):
        found = model.predict(new.assign(site="z"))
    parts = [model.predict(new.assign(site=level)) for level in shares.index]
    assert_allclose(found, shares @ np.array(parts))


def test_a_wrong_lab_value_is_set_aside():
    y = Y_TRAIN + 1000 * (np.arange(100) == 7)
    with pytest.warns(UserWarning, match=r"\b7\b.* seem to have"):
        model = PartiallyLinearRegressor().fit(X_TRAIN, y)
    assert_allclose(model.coef_, TRUTH, atol=0.2)


def test_several_targets_chosen_columns_searches_and_displays():
    targets = pd.DataFrame({"up": Y_TRAIN, "down": -Y_TRAIN})
    model = PartiallyLinearRegressor(linear=["dose"]).fit(X_TRAIN, targets)
    assert_allclose(model.coef_["dose"], [2, -2], atol=0.2)
    assert list(model.summary().index) == [("up", "dose"), ("down", "dose")]
    inner = NadarayaWatsonRegressor(metric=DerivativeDistance())
    search = GridSearchCV(
        PartiallyLinearRegressor(estimator=inner),
        {"estimator__metric__order": [0, 2]},
        cv=2,
        error_score="raise",
    )
    best = search.fit(X_TRAIN, Y_TRAIN).best_estimator_
    assert search.best_score_ > 0.9
    assert (
        NeighborsDisplay.from_estimator(
            best, FRAME[:1], embedded=True
        ).weights.sum()
        > 0.9
    )
    assert DiagnosticsDisplay.from_estimator(best).ax_.has_data()


def test_the_automatic_model_tries_it():
    model = AutoKernelRegressor().fit(X_TRAIN, Y_TRAIN)
    assert model.report_.loc[0, "fit"] == "partially linear"
    assert np.mean((model.predict(FRAME[100:]) - Y[100:]) ** 2) < 2.5 * 0.2**2
    first = model.estimators_[0]
    assert_allclose(clone(first).fit(X_TRAIN, Y_TRAIN).coef_, first.coef_)


@pytest.mark.parametrize(
    ("options", "X", "message"),
    [
        ({}, X_TRAIN["curve"].array, "must be a DataFrame"),
        ({}, X_TRAIN[["curve"]], "at least one linear column"),
        ({}, X_TRAIN[["dose", "site"]], "one for the estimator"),
        ({"linear": ["curve"]}, X_TRAIN, "linear names 'curve'"),
        (
            {},
            X_TRAIN.assign(twice=2 * X_TRAIN["dose"]),
            "'twice' is constant, or",
        ),
        ({}, X_TRAIN.assign(lab="one"), "'lab' is constant"),
        (
            {"estimator": NadarayaWatsonClassifier()},
            X_TRAIN,
            "must be a regressor",
        ),
    ],
)
def test_bad_input(options, X, message):
    with pytest.raises((TypeError, ValueError), match=message):
        PartiallyLinearRegressor(**options).fit(X, Y_TRAIN)


def test_a_batch_has_no_standard_error_among_batches():
    model = PartiallyLinearRegressor().fit(
        X_TRAIN, Y_TRAIN, groups=X_TRAIN["site"]
    )
    with pytest.warns(UserWarning, match="rest on a single"):
        assert model.summary()["p_value"].isna().tolist() == [
            False,
            True,
            True,
        ]


def test_nothing_explains_a_constant():
    table = (
        PartiallyLinearRegressor().fit(X_TRAIN, np.full(100, 0.1)).summary()
    )
    assert not (table["p_value"] < 0.5).any()


@pytest.mark.slow
def test_serially_correlated_errors():
    rng, covered = np.random.default_rng(0), []
    for seed in range(50):
        dose, noise = lfilter([1], [1, -0.8], rng.normal(size=(2, 150)))
        frame = pd.DataFrame(
            {"curve": simulate(150, seed=seed)[0], "dose": dose}
        )
        table = PartiallyLinearRegressor().fit(frame, dose + noise).summary()
        covered.append(
            table.loc["dose", "lower"] < 1 < table.loc["dose", "upper"]
        )
    assert np.mean(covered) > 0.85


def test_a_fit_whose_only_category_is_lost():
    frame = X_TRAIN[["curve"]].assign(site=np.where(np.arange(100), "a", "b"))
    values = frame["curve"].array.data_matrix.copy()
    values[0, 3] = -9999
    frame["curve"] = frame["curve"].array.copy(data_matrix=values)
    with pytest.warns(UserWarning, match="wrong value"):
        model = PartiallyLinearRegressor().fit(frame, Y_TRAIN)
    assert model.summary().empty
    assert np.isfinite(model.predict(frame[1:])).all()


def confounded_by_a_sine(noise, with_other_curves=False):
    """Return the summaries of ten studies in which the effect is 0.5."""
    waves = np.cos(np.pi * np.outer(range(5), np.linspace(0, 1, 40)))
    rows = []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        scores = rng.normal(size=(150, 5))
        values = scores / np.arange(1, 6) @ waves
        curves = FDataGrid(values + rng.normal(0, 0.02, values.shape))
        driver = scores[:, 0] + np.sin(2 * scores[:, 1])
        dose = driver + rng.normal(0, noise, 150)
        y = 0.5 * dose + driver + rng.normal(0, 0.6 * noise, 150)
        frame = pd.DataFrame({"curve": curves, "dose": dose})
        if with_other_curves:
            frame["other"] = pd.Series(curves[rng.permutation(150)])
        model = PartiallyLinearRegressor().fit(frame, y)
        rows.append(model.summary().loc["dose"])
    return pd.DataFrame(rows)


def test_a_feature_that_only_a_learnt_metric_finds_does_not_confound():
    table = confounded_by_a_sine(noise=0.4)
    # The fixed metrics alone leave a bias of 0.44.
    assert abs(table["coefficient"].mean() - 0.5) < 0.2
    assert ((table["lower"] < 0.5) & (table["upper"] > 0.5)).sum() >= 9
    assert (table["lower"] > 0).sum() >= 7


@pytest.mark.slow
def test_the_metric_is_learnt_among_several_columns_of_curves_too():
    table = confounded_by_a_sine(noise=1, with_other_curves=True)
    # The fixed metrics alone leave a bias of 0.3.
    assert abs(table["coefficient"].mean() - 0.5) < 0.2


@pytest.mark.parametrize("in_two_columns", [False, True])
def test_two_features_that_need_different_metrics_do_not_confound(
    in_two_columns,
):
    covered = []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        first, second = rng.normal(size=(2, 120, 15)).cumsum(axis=2)
        frame = pd.DataFrame({"first": FDataGrid(first)})
        features = [first.mean(axis=1), first.argmax(axis=1)]
        if in_two_columns:
            frame["second"] = pd.Series(FDataGrid(second))
            features = [first.max(axis=1), np.abs(np.diff(second)).mean(1)]
        driver = sum(each / each.std() for each in features)
        frame["dose"] = driver + rng.normal(size=120)
        y = 0.5 * frame["dose"] + driver + rng.normal(0, 0.6, 120)
        row = PartiallyLinearRegressor().fit(frame, y).summary().loc["dose"]
        covered.append(row["lower"] < 0.5 < row["upper"])
    assert sum(covered) >= 8
