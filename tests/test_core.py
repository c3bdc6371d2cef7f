"""The papers' distances and selectors are small enough to take upstream."""

import ast

import pytest
from numpy.testing import assert_array_equal
from skfda import FDataGrid
from skfda.representation.basis import BSplineBasis

from skfda_bandwidth.metrics import (
    DerivativeDistance,
    HausdorffDistance,
    Semimetric,
    WassersteinDistance,
)
from skfda_bandwidth.metrics._base import CurveReader
from tests.samples import ROOT, simulate

CORE = [
    ROOT / "skfda_bandwidth" / f"{name}.py"
    for name in (
        "metrics/_derivative",
        "metrics/_hausdorff",
        "metrics/_wasserstein",
        "selection/_penalized",
        "selection/_local_neighbors",
        "selection/_chagny_roche",
    )
]


def imported(paths):
    """Return the lines of these files, and of all that they import here."""
    lines, todo = {}, list(paths)
    while todo:
        if (path := todo.pop()) not in lines:
            text = path.read_text(encoding="utf-8")
            lines[path] = text.count("\n")
            todo += [
                path.parents[n.level - 1] / f"{n.module.replace('.', '/')}.py"
                for n in ast.walk(ast.parse(text))
                if isinstance(n, ast.ImportFrom) and n.level
            ]
    return lines


@pytest.mark.parametrize(
    ("paths", "most_files", "most_lines"),
    [*(([path], 10, 1500) for path in CORE), (CORE, 22, 3200)],
)
def test_the_size_of_the_core(paths, most_files, most_lines):
    lines = imported(paths)
    assert len(lines) <= most_files
    assert sum(lines.values()) <= most_lines


@pytest.mark.parametrize(
    "metric",
    [DerivativeDistance(), HausdorffDistance(), WassersteinDistance()],
)
def test_the_distances_need_no_other_reader(metric, monkeypatch):
    X, _ = simulate(6)
    forms = X, X.to_basis(BSplineBasis(n_basis=6)), X.data_matrix[..., 0]
    expected = [metric.pairwise(form[:2], form) for form in forms]
    monkeypatch.setattr(Semimetric, "reader", CurveReader())
    assert_array_equal([metric.pairwise(f[:2], f) for f in forms], expected)
    with pytest.raises(ValueError, match="differ in their grid"):
        metric.pairwise(X, FDataGrid(X.data_matrix[:, ::2, 0]))
