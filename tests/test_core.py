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


def statements(paths):
    """Count the statements of these files and of our modules that they use.

    Docstrings do not count, so that explaining more costs nothing.
    """
    counts = {}
    todo = list(paths)
    while todo:
        if (path := todo.pop()) not in counts:
            nodes = list(ast.walk(ast.parse(path.read_text(encoding="utf-8"))))
            counts[path] = sum(map(is_code, nodes))
            todo += [
                path.parents[n.level - 1] / f"{n.module.replace('.', '/')}.py"
                for n in nodes
                if isinstance(n, ast.ImportFrom) and n.level
            ]
    return sum(counts.values())


def is_code(node):
    """Whether a node is a statement other than a docstring."""
    is_text = isinstance(node, ast.Expr) and isinstance(
        node.value, ast.Constant
    )
    return isinstance(node, ast.stmt) and not is_text


@pytest.mark.parametrize(
    ("paths", "most"), [*(([path], 850) for path in CORE), (CORE, 1700)]
)
def test_the_size_of_the_core(paths, most):
    assert statements(paths) <= most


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
