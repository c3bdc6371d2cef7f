"""The committed files of each format version, and what they rest on."""

import json
import os
import pickle
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from skfda import FDataGrid
from skfda.representation.basis import BSplineBasis, FourierBasis

from skfda_bandwidth import load, metrics, save
from skfda_bandwidth._archive.components import COMPONENTS, SKFDA_METRICS
from skfda_bandwidth._archive.models import ESTIMATORS
from skfda_bandwidth._archive.values import _LABELS
from skfda_bandwidth._archive.version_2 import KINDS
from tests.archive.cases import (
    CASES,
    GRID,
    VERSION_1,
    VERSION_2,
    assert_same_results,
    case,
    recipe,
    results,
)
from tests.samples import ROOT

EXPECTED = {
    folder / f"{name}.zip": found
    for folder in (VERSION_1, VERSION_2)
    for name, found in json.loads(
        (folder / "expected.json").read_text()
    ).items()
}
# Answers that were wrong when the file was written, and so have changed.
MENDED = {
    VERSION_1
    / "linear_targets.zip": "typicality",  # One test for all targets.
    VERSION_1 / "local_visits.zip": "predict_interval",  # What the gaps hide.
}
EMBEDDINGS = Path(__file__).with_name("embeddings.json")
pytestmark = pytest.mark.filterwarnings(
    "ignore::skfda_bandwidth.EmptyNeighborhoodWarning",
    "ignore::skfda_bandwidth.OutOfDomainWarning",
    "ignore:confidence_level=0.9 needs",
    "error:The model in",
)


@pytest.mark.parametrize(
    "path", EXPECTED, ids=lambda p: f"{p.parent.name} {p.stem}"
)
def test_a_file_opens_for_good_and_can_be_saved_anew(path, tmp_path):
    new = recipe(path.stem, 3, 1)[0]
    expected = dict(EXPECTED[path])
    expected.pop(MENDED.get(path), None)
    model = load(path)
    assert_same_results(results(model, new), expected, atol=1e-6)
    save(model, tmp_path / "anew.zip")
    again = load(tmp_path / "anew.zip")
    assert_same_results(results(again, new), expected, atol=1e-6)


def contents():
    for path in VERSION_2.glob("*.zip"):
        with zipfile.ZipFile(path) as archive:
            yield json.loads(archive.read("model.json"))


def test_the_files_hold_every_kind_and_type():
    objects = [each for content in contents() for each in content["objects"]]
    assert {each["kind"] for each in objects} == {kind.name for kind in KINDS}
    types = {each["fields"].get("type") for each in objects}
    known = {*COMPONENTS, *SKFDA_METRICS, *ESTIMATORS, *_LABELS}
    assert known - types == {"CallableDistance"}  # It needs a function.
    assert set(metrics.__all__) - known == {"Semimetric"}


def names_in(value):
    """Yield the kinds, types and fields, but not those of any parameters."""
    if isinstance(value, list):
        for item in value:
            yield from names_in(item)
    elif isinstance(value, dict):
        for name, item in value.items():
            yield name
            if name in ("kind", "type"):
                yield item
            elif name != "parameters":
                yield from names_in(item)


def test_the_manual_names_all_that_a_file_holds():
    manual = (ROOT / "docs" / "format.md").read_text()
    names = {name for content in contents() for name in names_in(content)}
    assert names - set(re.findall(r"`([^`]+)`", manual)) == set()


def embeddings():
    """Yield each fixed metric's embedding of two curves, in each form."""
    values = 4 + recipe("", 2, 0)[0].to_numpy()
    forms = {
        "even": FDataGrid(values, GRID),
        "uneven": FDataGrid(values, GRID**2),
        "splines": FDataGrid(values, GRID).to_basis(BSplineBasis(n_basis=6)),
        "waves": FDataGrid(values, GRID).to_basis(FourierBasis(n_basis=5)),
    }
    for metric in [
        metrics.L2Distance(),
        metrics.L2Distance(intervals=[(0, 0.4), (0.5, 1)]),
        metrics.L2Distance(standardize=True),
        metrics.DerivativeDistance(),
        metrics.DerivativeDistance(order=2, n_nodes=6),
        metrics.DerivativeDistance(normalize=True, n_knots=3),
        metrics.SpectrumDistance(),
        metrics.WassersteinDistance(p=2, of="values", binned=True),
        metrics.WassersteinDistance(p=2, of="values", order=1),
        metrics.WassersteinDistance(of="density"),
        metrics.HausdorffDistance(),
        metrics.DTWDistance(),
    ]:
        for form, curves in forms.items():
            found = metric.pairwise(curves)
            if metric.is_euclidean:  # Stored slopes rest on the coordinates.
                found = metric.coordinates(metric.embed(curves))
            # Irregular weights, so that any change of order or sign shows.
            weights = np.sin(np.arange(1, found.shape[1] + 1) ** 2)
            yield f"{metric!r} {form}", (found @ weights).tolist()


def test_no_embedding_has_changed():
    """A failure breaks saved models: see "Saved models" in contributing.md.

    The metrics that are fitted are pinned by the files that hold them.
    """
    expected = list(json.loads(EMBEDDINGS.read_text()).values())
    for (name, found), values in zip(embeddings(), expected, strict=True):
        assert_allclose(found, values, rtol=1e-7, atol=1e-9, err_msg=name)


@pytest.mark.slow
def test_files_and_pickles_agree_under_another_blas_kernel(tmp_path):
    expected = {}
    for name in CASES:
        model = case(name)
        (tmp_path / f"{name}.pickle").write_bytes(pickle.dumps(model))
        save(model, tmp_path / f"{name}.zip")
        expected[name] = results(model, recipe(name, 20, 1)[0])
    code = """if True:
        import json, pathlib, pickle, sys
        from skfda_bandwidth import load
        from tests.archive.cases import recipe, results

        found = {}
        for path in pathlib.Path(sys.argv[1]).iterdir():
            with path.open("rb") as file:
                model = (load if path.suffix == ".zip" else pickle.load)(file)
            found[path.name] = results(model, recipe(path.stem, 20, 1)[0])
        print(json.dumps(found))
    """
    output = subprocess.check_output(
        [sys.executable, "-W", "error:The model in", "-c", code, tmp_path],
        cwd=ROOT,
        env=os.environ | {"OPENBLAS_CORETYPE": "Nehalem"},
    )
    found = json.loads(output)
    assert len(found) == 2 * len(CASES)
    for file, answers in found.items():
        assert_same_results(answers, expected[Path(file).stem], atol=1e-6)
