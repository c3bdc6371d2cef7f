"""Simulated curves, and the real data sets that may lie beside the project."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from skfda import FDataGrid

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared"


def real_data(name):
    path = SHARED / "data" / f"{name}.npz"
    if not path.exists():
        pytest.skip(f"The {name} data are not at hand.")
    return dict(np.load(path))


def reference(name, **options):
    return pd.read_csv(ROOT / "tests" / "reference" / f"{name}.csv", **options)


def simulate(n=40, m=25, seed=0, uneven=False, noise=0.1):
    """Return smooth positive curves, and a response that depends on them."""
    rng = np.random.default_rng(seed)
    t = np.linspace(0, 1, m)
    if uneven:
        t = np.cumsum(rng.uniform(0.1, 1, m))
        t = (t - t[0]) / np.ptp(t)
    a, b, c = rng.uniform(-1, 1, (3, n, 1))
    values = 4 + a * np.sin(6 * t) + b * t**2 + 0.3 * c * np.cos(11 * t)
    values += rng.normal(0, 0.01, (n, m))
    y = (np.sin(2 * a) + b**2).ravel() + rng.normal(0, noise, n)
    return FDataGrid(values, t), y


def awkward(n=40, seed=0):
    """Return curves with duplicates, a triple, and an isolated one."""
    X, y = simulate(n, seed=seed)
    values = X.data_matrix.copy()
    values[[1, 2, 7]] = values[[0, 0, 6]]
    values[-1] += 30
    return X.copy(data_matrix=values), y


def mixed_frame(n=60, seed=0):
    X, y = simulate(n, seed=seed)
    rng = np.random.default_rng(seed + 1)
    frame = pd.DataFrame(
        {
            "curve": X,
            "dose": rng.normal(size=n),
            "group": rng.choice(["a", "b"], n),
            "flag": rng.random(n) < 0.5,
            "grade": pd.Categorical(
                rng.choice(["low", "mid", "high"], n),
                ["low", "mid", "high"],
                ordered=True,
            ),
        }
    )
    return frame, y + frame["dose"].to_numpy() + (frame["group"] == "a")
