"""Each figure that a model reports, beside what fresh data then show.

``python -m tests.battery [SEEDS] [auto]`` crosses gaps, replicates, several
targets, wrong values and adaptation, and prints a row for each combination.
"""

import itertools
import sys
import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import skfda_bandwidth as sb

GRID = np.linspace(0, 1, 40)
WAVES = np.cos(np.pi * np.outer(np.arange(5), GRID)) / np.c_[1:6]
BAND = np.exp(-(((GRID - 0.5) / 0.05) ** 2))


class Setting(NamedTuple):
    gaps: bool = False
    replicates: bool = False
    targets: bool = False
    wrong_values: bool = False
    adapted: bool = False

    def __str__(self):
        return ", ".join(k for k, v in self._asdict().items() if v) or "plain"


SETTINGS = [Setting(*s) for s in itertools.product([False, True], repeat=5)]


def measured(setting, rng, n, *, on_second=False):
    """Return the scans of n samples under their names, and their values."""
    scores = rng.normal(size=(n, 6))
    y = pd.DataFrame(
        {
            "fat": 20 + scores[:, 5] + np.sin(scores[:, 0]),
            "salt": 2 + 0.2 * scores[:, 1],
        }
    )
    y += rng.normal(0, [0.2, 0.03], (n, 2))
    rows = np.tile(np.arange(n), 3 if setting.replicates else 1)
    scans = scores[rows] + rng.normal(0, 0.1, (len(rows), 6))
    X = scans[:, :5] @ WAVES + 0.3 * scans[:, 5:] * BAND
    X += rng.normal(0, 0.01, X.shape)
    if on_second:
        X = 1.5 * X + 2 * GRID
    if setting.gaps:  # A fifth of the scans lack a stretch, anywhere.
        middles = rng.uniform(0, 1, (len(X), 1))
        is_lost = np.abs(GRID - middles) < 0.1
        X[is_lost & (rng.random((len(X), 1)) < 0.2)] = np.nan
    names = [f"lot {i}" for i in rows]
    y = y.iloc[rows].set_axis(names)
    return pd.DataFrame(X, names, GRID), y if setting.targets else y["fat"]


def of_fat(table):
    return table["fat"] if isinstance(table, pd.DataFrame) else table


def figures(setting, seed, kind=sb.KernelRidgeRegressor):
    """Return what one laboratory would be told, and what it would find."""
    warnings.simplefilter("ignore")
    rng = np.random.default_rng(seed)
    X, y = measured(setting, rng, 100)
    if setting.targets:
        y.loc[y.index[20:40], "salt"] = np.nan
    if setting.wrong_values:
        y.loc[y.index[:3]] *= 10
    model = kind().fit(X, y)
    if setting.adapted:
        model = model.adapt(*measured(setting, rng, 12, on_second=True))

    new, truth = measured(setting, rng, 200, on_second=setting.adapted)
    fresh = of_fat(sb.validate(model, new, truth).scores)
    table = model.assess(new, groups=new.index)
    observed = of_fat(truth)[: len(table)].to_numpy()
    is_covered = (of_fat(table["lower"]) <= observed) & (
        observed <= of_fat(table["upper"])
    )
    is_ok = table["status"] == "ok"
    batches = (
        measured(setting, rng, 20, on_second=setting.adapted)[0]
        for _ in range(3)
    )
    drifts = [sb.drift_test(model, b, n_resamples=99).pvalue for b in batches]
    return {
        "reported error": of_fat(sb.validate(model).scores)["rmsecv"],
        "fresh error": fresh["rmsep"],
        "coverage": fresh["coverage"],
        "coverage by sample": is_covered.mean(),
        "coverage if ok": is_covered[is_ok].mean(),
        "atypical": np.mean(model.typicality(new) <= 0.05),
        "drift alarms": np.mean(np.less_equal(drifts, 0.05)),
    }


def summary(runs):
    """Average the figures of several seeds, and the errors in squares."""
    table = pd.DataFrame(runs)
    squares = (table.pop("reported error") ** 2, table.pop("fresh error") ** 2)
    ratio = np.sqrt(squares[0].mean() / squares[1].mean())
    return {"reported / fresh error": ratio, **table.mean()}


if __name__ == "__main__":
    seeds = range(int(sys.argv[1]) if sys.argv[1:] else 10)
    is_auto = "auto" in sys.argv
    kind = sb.AutoKernelRegressor if is_auto else sb.KernelRidgeRegressor
    rows = {
        str(setting): summary(
            Parallel(-1)(
                delayed(figures)(setting, [seed, i], kind) for seed in seeds
            )
        )
        for i, setting in enumerate(SETTINGS)
    }
    found = pd.DataFrame(rows).T
    found = pd.concat([found, found.agg(["min", "mean", "max"])])
    print(found.to_string(float_format="{:.2f}".format))
