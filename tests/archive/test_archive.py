"""Saving and loading."""

import datetime
import hashlib
import json
import os
import re
import subprocess
import sys
import uuid
import zipfile
from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal, assert_index_equal
from skfda import FDataGrid
from skfda.misc.metrics import angular_distance, fisher_rao_distance
from skfda.representation import basis
from sklearn import config_context
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline

from skfda_bandwidth import (
    AutoKernelRegressor,
    KernelRidgeRegressor,
    NadarayaWatsonClassifier,
    NadarayaWatsonRegressor,
    load,
    metrics,
    save,
)
from skfda_bandwidth._archive import files
from skfda_bandwidth._archive.data_kinds import DATA_KINDS
from skfda_bandwidth._archive.model_kinds import KINDS
from skfda_bandwidth.datasets import load_tecator
from tests.archive.cases import CASES, RELEASED, case, recipe, results
from tests.registry import MODELS, largest_gap
from tests.samples import ROOT, mixed_frame, simulate

EXPECTED = json.loads((RELEASED / "expected.json").read_text())
X, Y = simulate(40)
pytestmark = pytest.mark.filterwarnings(
    "ignore::skfda_bandwidth.EmptyNeighborhoodWarning",
    "ignore:confidence_level=0.9 needs",
)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.zip"


@pytest.fixture
def saved(path):
    save(KernelRidgeRegressor().fit(X, Y), path)
    return path


def reloaded(model, path):
    save(model, path)
    return load(path)


def members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def rewrite(path, changes):
    contents = members(path) | changes
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in contents.items():
            archive.writestr(name, data)


def resigned(path, text):
    manifest = json.loads(members(path)["manifest.json"])
    manifest["sha256"] = hashlib.sha256(text).hexdigest()
    rewrite(path, {"model.json": text, "manifest.json": json.dumps(manifest)})


def assert_same_results(found, expected, **tolerances):
    assert found.keys() == expected.keys()
    for method, values in expected.items():
        if np.asarray(values).dtype.kind == "U":
            assert found[method] == values
        else:
            assert_allclose(found[method], values, **tolerances)


def assert_same_attributes(found, expected):
    assert vars(found).keys() == vars(expected).keys()
    for name, value in vars(expected).items():
        if isinstance(value, BaseEstimator):
            assert_same_attributes(getattr(found, name), value)


@pytest.mark.parametrize("name", EXPECTED)
def test_the_files_of_version_1_open_for_good(name):
    model, new = load(RELEASED / f"{name}.zip"), recipe(name, 3, 1)[0]
    assert_same_results(results(model, new), EXPECTED[name], atol=1e-6)
    if hasattr(model, "assess"):
        assert model.assess(new)["typicality"].between(0, 1).all()


def test_those_files_hold_every_kind_and_no_private_name():
    texts = [members(p)["model.json"].decode() for p in RELEASED.glob("*.zip")]
    used = {o["kind"] for text in texts for o in json.loads(text)["objects"]}
    own = {kind.name for kind in KINDS[len(DATA_KINDS) :]}
    assert own - used == {
        "AutoscaledDistance",
        "CallableDistance",
        "MovingAverageDistance",
        "PeakDistance",
        "StepDistance",
    }
    assert not re.search(r'"_|skfda_bandwidth', "".join(texts))
    manual = (ROOT / "docs" / "format.md").read_text()
    assert all(f"`{name}`" in manual for name in own if name.islower())


@pytest.mark.parametrize("name", CASES)
def test_a_loaded_model_is_the_same(name, path):
    model, (new, y) = case(name), recipe(name, 8, 1)
    again = reloaded(model, path)
    assert_same_results(results(again, new), results(model, new), atol=1e-10)
    assert_same_attributes(again, model)
    assert repr(again) == repr(model)
    if hasattr(model, "assess") and "curves" not in name:
        assert_frame_equal(again.assess(new), model.assess(new), atol=1e-10)
        assert_frame_equal(again.diagnose(), model.diagnose(), atol=1e-10)
    if name in ("automatic", "linear_frame", "local_visits", "ridge_adapted"):
        found, expected = (
            m.adapt(new, y).predict(new) for m in (again, model)
        )
        assert_allclose(found, expected, atol=1e-10)


@pytest.mark.parametrize(
    "model", [m for m in MODELS if "Callable" not in repr(m)]
)
def test_every_piece_is_saved_whole(model, path):
    model = clone(model).fit(
        X[:30], Y[:30] > 0 if is_classifier(model) else Y[:30]
    )
    again = reloaded(model, path)
    assert_same_attributes(again, model)
    assert_frame_equal(again.assess(X[30:]), model.assess(X[30:]), atol=1e-10)


def test_the_automatic_model_of_a_frame_and_a_frozen_metric(path):
    frame, y = mixed_frame(50)
    frozen = FrozenEstimator(metrics.WeightedSumDistance().fit(frame, y))
    model = AutoKernelRegressor(
        extra_metrics={"own": frozen}, random_state=np.random.RandomState(0)
    ).fit(frame, y)
    again = reloaded(model, path)
    assert_frame_equal(again.report_, model.report_)
    assert_allclose(again.predict(frame), model.predict(frame), atol=1e-10)


@pytest.mark.slow
def test_in_another_process_and_of_the_size_of_the_curves(path):
    spectra, contents = load_tecator(return_X_y=True)
    model = AutoKernelRegressor().fit(spectra, contents[:, 0])
    save(model, path)
    assert path.stat().st_size < 2.5 * spectra.data_matrix.nbytes
    code = (
        "import sys, skfda_bandwidth as sb; model = sb.load(sys.argv[1]);"
        "print(model.predict_interval(model.X_fit_[:5] * 1.001).tolist())"
    )
    output = subprocess.check_output([sys.executable, "-c", code, path])
    assert_allclose(
        json.loads(output),
        model.predict_interval(model.X_fit_[:5] * 1.001),
        atol=1e-10,
    )


DAYS = pd.DatetimeIndex(pd.date_range("2020-03-20", periods=40), freq=None)


@pytest.mark.parametrize(
    "index",
    [
        DAYS,
        DAYS.tz_localize("Europe/Prague"),
        DAYS.tz_localize(
            datetime.timezone(datetime.timedelta(hours=2), "CEST")
        ),
        pd.Index([bytes([k]) for k in range(40)]),
        pd.Index([uuid.UUID(int=k) for k in range(40)]),
        DAYS.to_period("D"),
        DAYS - DAYS[0],
        pd.Index(DAYS.date),
        pd.Index([datetime.time(1, k) for k in range(40)]),
        pd.Index([*range(39), "<é>"], name=("a", 1)),
        pd.Index([*range(39), None], dtype="Int64"),
        pd.Index([np.nan, np.inf, *range(38)]),
        pd.CategoricalIndex([f"s{k}" for k in range(40)]),
        pd.interval_range(0, 40),
        pd.MultiIndex.from_product([["a", "b"], range(20)], names=["x", None]),
    ],
    ids=lambda index: f"{type(index).__name__} {index.dtype}",
)
def test_the_names_of_the_rows_survive(index, path):
    table = pd.DataFrame(X.data_matrix[..., 0], index)
    model = reloaded(NadarayaWatsonRegressor().fit(table, Y), path)
    assert_index_equal(model.diagnose().index, index)


@pytest.mark.parametrize(
    "labels",
    [[True, False], [2**62, 7], ["é", "b\n"], np.array([1, 2], np.uint8)],
)
def test_the_classes_survive(labels, path):
    model = NadarayaWatsonClassifier().fit(X, np.array(labels)[(Y > 0) * 1])
    assert_array_equal(
        reloaded(model, path).classes_, model.classes_, strict=True
    )


_MONOMIALS = basis.MonomialBasis(n_basis=3)


@pytest.mark.parametrize(
    "functions",
    [
        _MONOMIALS,
        basis.ConstantBasis(),
        basis.BSplineBasis(knots=[0, 0.1, 0.5, 1], order=3),
        basis.FourierBasis(n_basis=3, period=2),
        basis.CustomBasis(fdata=X[:3]),
        basis.TensorBasis([_MONOMIALS] * 2),
        basis.VectorValuedBasis([_MONOMIALS] * 2),
    ],
    ids=lambda functions: type(functions).__name__,
)
def test_bases_survive(functions, path):
    coefficients = np.random.default_rng(0).normal(
        size=(40, functions.n_basis)
    )
    curves = functions.to_basis().copy(
        coefficients=coefficients, sample_names=[None] * 40
    )
    model = NadarayaWatsonRegressor().fit(curves, coefficients[:, 0])
    again = reloaded(model, path)
    assert type(again.X_fit_.basis) is type(functions)
    assert_allclose(again.predict(curves), model.predict(curves), atol=1e-10)


def test_surfaces_and_the_settings_of_curves_survive(path):
    curves = FDataGrid(
        X.data_matrix[:, :24].reshape(40, 4, 6),
        extrapolation="zeros",
        coordinate_names=["mV"],
    )
    again = reloaded(NadarayaWatsonRegressor().fit(curves, Y), path)
    assert again.X_fit_.equals(NadarayaWatsonRegressor().fit(curves, Y).X_fit_)


@pytest.mark.parametrize("metric", [angular_distance, fisher_rao_distance])
def test_metrics_of_scikit_fda(metric, path):
    model = NadarayaWatsonRegressor(metric=metric).fit(X[:12], Y[:12])
    assert_allclose(reloaded(model, path).predict(X[:3]), model.predict(X[:3]))


class OwnDistance(metrics.L2Distance):
    pass


@pytest.mark.parametrize(
    ("options", "name"),
    [
        (
            {"metric": metrics.CallableDistance(function=largest_gap)},
            "largest_gap",
        ),
        ({"metric": OwnDistance()}, "OwnDistance"),
        ({"kernel": lambda u: np.exp(-u)}, "<lambda>"),
        ({"kernel": partial(np.power, 0.5)}, "power"),
    ],
)
def test_own_code_is_named_and_the_old_file_stays(options, name, saved):
    before = saved.read_bytes()
    with pytest.raises(TypeError, match=f"{name}.*cannot be saved"):
        save(NadarayaWatsonRegressor(**options).fit(X, Y), saved)
    assert saved.read_bytes() == before


def test_what_is_no_fitted_model(path):
    with pytest.raises(NotFittedError):
        save(KernelRidgeRegressor(), path)
    with pytest.raises(TypeError, match="Pipeline cannot be saved"):
        save(make_pipeline(KernelRidgeRegressor()).fit(X, Y), path)


def test_a_full_disk_leaves_the_old_file_and_no_other(saved, monkeypatch):
    def fail(_):
        raise OSError("No space left on device")

    before = saved.read_bytes()
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(OSError, match="No space"):
        save(NadarayaWatsonRegressor().fit(X, Y), saved)
    assert [p.read_bytes() for p in saved.parent.iterdir()] == [before]


@pytest.mark.skipif(os.name != "posix", reason="Needs modes.")
def test_a_private_file_stays_private(saved):
    saved.chmod(0o600)
    save(load(saved), saved)
    assert saved.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("share", [0, 0.5, 0.999])
def test_a_cut_file(share, saved):
    data = saved.read_bytes()
    saved.write_bytes(data[: int(share * len(data))])
    with pytest.raises(ValueError, match="cut off"):
        load(saved)


def test_no_flipped_bit_changes_a_prediction(saved):
    data, expected, n_refused = saved.read_bytes(), load(saved).predict(X), 0
    for at in np.linspace(0, len(data) - 1, 60).astype(int):
        saved.write_bytes(data[:at] + bytes([data[at] ^ 4]) + data[at + 1 :])
        try:
            assert_array_equal(load(saved).predict(X), expected)
        except ValueError:
            n_refused += 1
    assert n_refused > 40


def test_an_altered_file(saved):
    contents = members(saved)
    name = max(
        contents, key=lambda name: ("npy" in name) * len(contents[name])
    )
    rewrite(saved, {name: contents[name][:-8] + bytes(8)})
    with pytest.raises(ValueError, match=r"altered.*checksum"):
        load(saved)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (
            b'"constant": "matern"',
            b'"constant": "exponential"',
            "check curves",
        ),
        (b'"kind": "L2Distance"', b'"kind": "os.system"', "os.system"),
    ],
)
def test_an_altered_file_with_new_checksums(old, new, cause, saved):
    resigned(saved, members(saved)["model.json"].replace(old, new))
    with pytest.raises(ValueError, match=f"altered.*{cause}"):
        load(saved)


def test_a_newer_an_oversized_and_a_foreign_file(saved, monkeypatch):
    rewrite(
        saved,
        {"manifest.json": json.dumps({"version": files._FORMAT_VERSION + 1})},
    )
    with pytest.raises(ValueError, match="newer format version"):
        load(saved)
    rewrite(saved, {"padding": bytes(3 * 2**20)})
    monkeypatch.setattr("skfda_bandwidth._validation._MEMORY_LIMIT_MIB", 2)
    with (
        config_context(working_memory=1),
        pytest.raises(ValueError, match="too large"),
    ):
        load(saved)
    np.savez(other := saved.with_suffix(".npz"), X=Y)
    with pytest.raises(ValueError, match="no saved model"):
        load(other)
