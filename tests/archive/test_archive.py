"""Saving and loading."""

import datetime
import hashlib
import io
import json
import os
import pickle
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
from skfda_bandwidth.datasets import load_tecator
from skfda_bandwidth.selection import KNeighborsSelector
from tests.archive.cases import (
    CASES,
    assert_same_results,
    case,
    recipe,
    results,
)
from tests.registry import MODELS, largest_gap
from tests.samples import mixed_frame, simulate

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


def assert_same_attributes(found, expected):
    assert vars(found).keys() == vars(expected).keys()
    for name, value in vars(expected).items():
        if isinstance(value, BaseEstimator):
            assert_same_attributes(getattr(found, name), value)


@pytest.mark.parametrize("name", CASES)
def test_a_loaded_model_is_the_same(name, path):
    model, (new, y) = case(name), recipe(name, 8, 1)
    again = reloaded(model, path)
    assert_same_results(results(again, new), results(model, new), atol=1e-10)
    assert_same_attributes(again, model)
    assert "frozen" in name or repr(again) == repr(model)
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


def test_a_model_that_has_moved_opens_and_says_by_how_much(saved):
    text = members(saved)["model.json"]
    resigned(saved, text.replace(b'"matern"', b'"exponential"'))
    with pytest.warns(
        UserWarning, match=r"predictions by up to \d.*intervals"
    ):
        assert load(saved).kernel.__name__ == "exponential"


def test_one_neighbor_under_another_metric_is_noticed(path):
    nearest = KNeighborsSelector(n_neighbors=1)
    save(NadarayaWatsonRegressor(bandwidth=nearest).fit(X, Y), path)
    text = members(path)["model.json"]
    resigned(
        path, text.replace(b'"standardize": false', b'"standardize": true')
    )
    with pytest.warns(UserWarning, match="moved"):
        load(path)


def test_a_file_names_no_class_but_those_of_the_table(saved):
    text = members(saved)["model.json"]
    resigned(saved, text.replace(b"L2Distance", b"os.system"))
    with pytest.raises(ValueError, match=r"cannot build.*os\.system"):
        load(saved)


def test_loading_chooses_nothing_anew(path, monkeypatch):
    model, new = case("ridge_gaps"), recipe("gaps", 8, 1)[0]
    expected = results(model, new)
    save(model, path)
    for name, value in {
        "_intervals.distribution._SHARES": (0.9,),
        "_intervals.peers._FEWEST_NEIGHBORS": 3,
        "_outliers.domain._REFERENCE_CURVES": 9,
        "_outliers.domain._LEAST_VARIANCE": 0.1,
        "_numerics.missing_points._PENALTIES": np.ones(1),
    }.items():
        monkeypatch.setattr(f"skfda_bandwidth.{name}", value)
    again = pickle.loads(pickle.dumps(load(path)))
    assert_same_results(results(again, new), expected, atol=1e-10)


def test_the_manifest_says_when_and_whether_adapted(path):
    for name in "ridge_adapted", "local_classifier":
        save(case(name), path)
        manifest = json.loads(members(path)["manifest.json"])
        assert manifest["adapted"] is ("adapted" in name)
        age = pd.Timestamp.now("UTC") - pd.Timestamp(manifest["written_at"])
        assert pd.Timedelta(0) <= age < pd.Timedelta(hours=1)


def test_open_files(saved):
    with saved.open("rb") as file:
        model = load(file)
    save(model, buffer := io.BytesIO())
    assert_allclose(
        load(io.BytesIO(buffer.getvalue())).predict(X), model.predict(X)
    )
    with saved.open() as file, pytest.raises(TypeError, match="'rb'"):
        load(file)


def test_a_read_only_file_is_not_replaced(saved):
    before = saved.read_bytes()
    saved.chmod(0o444)
    with pytest.raises(PermissionError, match=r"read-only.*model\.zip'"):
        save(NadarayaWatsonRegressor().fit(X, Y), saved)
    assert [p.read_bytes() for p in saved.parent.iterdir()] == [before]


@pytest.mark.skipif(os.name != "posix", reason="Needs groups.")
def test_a_replaced_file_keeps_its_group(saved):
    others = set(os.getgroups() if os.geteuid() else [1]) - {
        saved.stat().st_gid
    }
    if not others:
        pytest.skip("This user is in one group only.")
    os.chown(saved, -1, min(others))
    save(load(saved), saved)
    assert saved.stat().st_gid == min(others)


def test_errors_name_the_path_that_was_given(tmp_path):
    model = NadarayaWatsonRegressor().fit(X, Y)
    for path in tmp_path / "absent" / "fat.zip", tmp_path:
        with pytest.raises(OSError, match=r"Errno") as caught:
            save(model, path)
        assert caught.value.filename == str(path)


def test_an_odd_label_is_refused_as_a_label(path):
    table = pd.DataFrame(
        X.data_matrix[..., 0], [frozenset([k]) for k in range(40)]
    )
    with pytest.raises(TypeError, match=r"a frozenset.*as labels"):
        save(NadarayaWatsonRegressor().fit(table, Y), path)


def test_arrow_backed_tables_leave_no_arrow_in_the_file(path):
    pytest.importorskip("pyarrow")
    frame, y = mixed_frame(40)
    for label in "dose", "group", "flag":
        frame[label] = frame[label].convert_dtypes(dtype_backend="pyarrow")
    frame.index = pd.Index(range(100, 140), dtype="int64[pyarrow]")
    model = KernelRidgeRegressor().fit(frame, y)
    assert_allclose(reloaded(model, path).predict(frame), model.predict(frame))
    assert b"pyarrow" not in members(path)["model.json"]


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
