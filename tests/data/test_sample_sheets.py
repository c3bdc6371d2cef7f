"""Every call that takes y, weights or groups pairs them with the right row."""

from functools import cache, partial

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from skfda import FDataGrid
from skfda.ml.classification import KNeighborsClassifier
from skfda.ml.regression import KernelRegression, KNeighborsRegressor
from sklearn.base import clone, is_classifier
from sklearn.model_selection import GroupKFold

import skfda_bandwidth as sb
from skfda_bandwidth import metrics
from skfda_bandwidth.selection import KNeighborsSelector

N, GRID = 24, np.linspace(0, 1, 9)
RNG = np.random.default_rng(0)
# As text they sort otherwise than they are numbered.
IDS = pd.Index(sorted(f"S{i}" for i in range(N)), name="id")
SCORES = RNG.uniform(-1, 1, (N, 2))
VALUES = SCORES @ [1 + GRID, np.sin(6 * GRID)] + RNG.normal(0, 0.05, (N, 9))
SHEET = pd.DataFrame(
    {
        "y": SCORES[:, 0] + RNG.normal(0, 0.1, N),
        "label": np.where(SCORES[:, 0] > 0, "high", "low"),
        "weight": RNG.integers(1, 4, N),
        "batch": RNG.permutation(N) // 2,
        "age": RNG.uniform(20, 60, N),
    },
    IDS,
)
SHUFFLED = SHEET.sample(frac=1, random_state=0)
WIDE = pd.DataFrame(VALUES, IDS, GRID)
LONG = WIDE.rename_axis(columns="t").stack().reset_index(name="v")


def visits(share):
    rows = LONG.groupby("id").sample(frac=share, random_state=0)
    rows = rows.sample(frac=1, random_state=0)
    return sb.curves_from_long(rows, id="id", time="t", values="v")


FORMS = {
    "array": VALUES,
    "grid": FDataGrid(VALUES, GRID),
    "named grid": FDataGrid(VALUES, GRID, sample_names=IDS),
    "wide": WIDE,
    "packed": sb.pack_curves(WIDE.assign(age=SHEET["age"])),
    "long": visits(1),
    "sparse": visits(0.45),
    "long and covariates": SHEET[["age"]].join(visits(1)),
}
MIXED = {"packed", "long and covariates"}
BY_ID = {"long", "sparse", "long and covariates"}
WITHOUT_IDS = {"array", "grid"}


@cache
def trained(form, column="y"):
    model = (
        sb.NadarayaWatsonRegressor()
        if column == "y"
        else sb.NadarayaWatsonClassifier()
    )
    return model.fit(FORMS[form], SHEET[column].to_numpy())


def fit_and_score(model, form, sheet):
    X, y = FORMS[form], sheet["label" if is_classifier(model) else "y"]
    model = clone(model).fit(
        X, y, sample_weight=sheet["weight"], groups=sheet["batch"]
    )
    return [*model.groups_, model.score(X, y, sheet["weight"])]


def learn(metric, form, sheet):
    X = FORMS[form]
    return clone(metric).fit(X, sheet["y"]).pairwise(X, X)


def score(column, form, sheet):
    return trained(form, column).score(
        FORMS[form], sheet[column], sheet["weight"]
    )


def validate(column, form, sheet):
    return sb.validate(
        trained(form, column),
        FORMS[form],
        sheet[column],
        groups=sheet["batch"],
    ).scores


def validate_held_out(form, sheet):
    return sb.validate(trained(form), groups=sheet["batch"]).scores


def draw_validation(form, sheet):
    return sb.ValidationDisplay.from_estimator(
        trained(form),
        FORMS[form],
        sheet["y"],
        groups=sheet["batch"],
        ax=Figure().subplots(),
    ).report.scores


def importance(form, sheet):
    return sb.band_importance(
        trained(form), FORMS[form], sheet["y"], n_bands=2
    )


def draw_importance(form, sheet):
    return sb.ImportanceDisplay.from_estimator(
        trained(form),
        FORMS[form],
        sheet["y"],
        n_bands=1,
        ax=Figure().subplots(),
    ).importance


def compare(form, sheet):
    return sb.compare_selectors(
        sb.NadarayaWatsonRegressor(),
        FORMS[form],
        sheet["y"],
        selectors=[KNeighborsSelector()],
        cv=GroupKFold(2),
        groups=sheet["batch"],
    )["error"]


def no_effect(form, sheet):
    return sb.no_effect_test(
        sb.NadarayaWatsonRegressor(),
        FORMS[form],
        sheet["y"],
        groups=sheet["batch"],
        n_resamples=19,
    )


def adapt(form, sheet):
    X = FORMS[form]
    model = trained(form).adapt(X, sheet["y"], groups=sheet["batch"])
    return [*model.groups_, *model.predict(X)]


def select(form, sheet):
    return sb.select_samples(FORMS[form], 12, groups=sheet["batch"])


def drift(form, sheet):
    return sb.drift_test(
        trained(form), FORMS[form], groups=sheet["batch"], n_resamples=19
    )[:2]


ESTIMATORS = [
    sb.NadarayaWatsonRegressor(),
    sb.NadarayaWatsonClassifier(),
    sb.LocalLinearRegressor(),
    sb.LocalLinearClassifier(),
    sb.KernelRidgeRegressor(),
    sb.KernelRidgeClassifier(),
]
AUTOMATIC = [sb.AutoKernelRegressor(), sb.AutoKernelClassifier()]
SEARCHED = [KernelRegression(), KNeighborsRegressor(), KNeighborsClassifier()]
LEARNT = [
    metrics.FPLSDistance(n_components=2),
    metrics.BandWeightedDistance(),
    metrics.MultiViewDistance(),
    metrics.JointDistance(
        metrics=[metrics.L2Distance(), metrics.FPLSDistance(n_components=1)]
    ),
]
SUMS = [metrics.WeightedSumDistance(), metrics.EuclideanSumDistance()]
FUNCTIONS = [
    validate_held_out,
    draw_validation,
    importance,
    draw_importance,
    compare,
    no_effect,
    adapt,
    select,
    drift,
]


def cases():
    def each(name, call, forms):
        for form in sorted(forms):
            yield pytest.param(call, form, id=f"{name}-{form}")

    for model in *ESTIMATORS, *AUTOMATIC:
        call = partial(fit_and_score, model)
        yield from each(type(model).__name__, call, FORMS)
    model = sb.PartiallyLinearRegressor(linear=["age"])
    yield from each("PartiallyLinear", partial(fit_and_score, model), MIXED)
    for model in SEARCHED:
        call = partial(fit_and_score, sb.BandwidthSearch(model))
        yield from each(type(model).__name__, call, FORMS.keys() - MIXED)
    for kinds, forms in (LEARNT, FORMS.keys() - MIXED), (SUMS, MIXED):
        for metric in kinds:
            call = partial(learn, metric)
            yield from each(type(metric).__name__, call, forms)
    for call in score, validate:
        for column in "y", "label":
            name = f"{call.__name__} {column}"
            yield from each(name, partial(call, column), FORMS)
    for call in FUNCTIONS:
        yield from each(call.__name__, call, FORMS)


@pytest.mark.parametrize(("call", "form"), list(cases()))
def test_a_shuffled_sheet_gives_the_clean_result_or_an_error(call, form):
    clean = call(form, {name: c.to_numpy() for name, c in SHEET.items()})
    if form in BY_ID:
        sheet = SHUFFLED
    elif form in WITHOUT_IDS:  # There is only the position to go by.
        sheet = SHEET.set_axis(SHUFFLED.index)
    else:
        with pytest.raises(ValueError, match="in another order"):
            call(form, SHUFFLED.rename_axis(None))
        sheet = SHEET
    assert_allclose(np.array(call(form, sheet), float), clean)
