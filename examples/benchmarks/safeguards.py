"""What the safeguards cost on valid data, and what they save on faults.

Usage: python safeguards.py [--seeds N] [--real FOLDER] [KIND ...]

Each figure is the test MSE of the defaults over that of the same model told
the truth: which rows belong together, and which are wrong. The errors are
summed over the seeds. The data are simulated; with ``--real``, the faults are
planted in the training parts of the regression tasks in FOLDER instead.
"""

import argparse
import warnings
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from numpy.lib.stride_tricks import sliding_window_view
from scipy.signal import lfilter
from sklearn.base import clone

from skfda_bandwidth import (
    AutoKernelRegressor,
    KernelRidgeRegressor,
    LocalLinearRegressor,
)

N, N_TEST = 150, 500
T = np.linspace(0, 1, 40)
WAVES = np.cos(np.pi * np.outer(np.arange(5), T)) / np.arange(1, 6)[:, None]


class Case(NamedTuple):
    """`N` training rows and then test rows, and the truth about the first."""

    X: np.ndarray
    y: np.ndarray
    groups: np.ndarray = np.arange(N)
    gap: int = 0
    is_right: np.ndarray = np.ones(N, dtype=bool)


def scores(rng):
    return rng.normal(size=(N + N_TEST, 5))


def curves(rng, z, noise=0.02):
    return z @ WAVES + rng.normal(0, noise, (len(z), len(T)))


def signal(z):
    return z[:, 0] + np.sin(2 * z[:, 1]) + 0.5 * z[:, 2] * z[:, 3]


def noisy(rng, z):
    return signal(z) + rng.normal(0, 0.3, len(z))


def shaped(response, rng):
    """Independent curves, with a response made from their scores."""
    z = scores(rng)
    return Case(curves(rng, z), response(rng, z).astype(float))


def clusters(n_kinds, spread, rng):
    kinds = rng.integers(n_kinds, size=N + N_TEST)
    z = rng.normal(size=(n_kinds, 5))[kinds] + spread * scores(rng)
    return Case(curves(rng, z, spread / 10), noisy(rng, z))


def designed_levels(n_levels, rng):
    """Independent mixtures, made up to a few exact concentrations."""
    z = scores(rng)
    z[:, 0] = rng.choice(np.linspace(-3, 3, n_levels), len(z))
    z[:N] = z[np.argsort(z[:N, 0])]
    return Case(curves(rng, z, 0.2), z[:, 0])


def sorted_table(key, rng):
    z = scores(rng)
    y = noisy(rng, z)
    order = np.append(np.argsort(key(z, y)[:N]), np.arange(N, len(y)))
    return Case(curves(rng, z)[order], y[order])


def rare_events(every, rng):
    z = scores(rng)
    y = (np.arange(len(z)) % every == 7) * rng.uniform(5, 15, len(z))
    peak = np.exp(-(((T - 0.6) / 0.05) ** 2))
    return Case(curves(rng, z) + np.outer(y, peak), y)


def replicates(n_scans, noise, own_y, rng):
    """Scans of each sample, which share most or all of their error in y."""
    z = scores(rng)
    groups = rng.permutation(N) // n_scans
    rows = np.append(groups, np.arange(N, len(z)))
    y = noisy(rng, z)[rows] + rng.normal(0, own_y, len(z))
    return Case(curves(rng, z[rows], noise), y, groups)


def windows(step, rng):
    series = lfilter([1], [1, -0.9], rng.normal(size=step * 800))
    spans = sliding_window_view(series, 28)[::step]
    spans = np.vstack([spans[:N], spans[-N_TEST:]])
    return Case(spans[:, :24], spans[:, -1], gap=28 // step)


def drift(memory, rng):
    """The curves and the error in y both wander slowly."""
    shocks = rng.normal(0, (1 - memory**2) ** 0.5, (N + N_TEST + 100, 6))
    z = lfilter([1], [1, -memory], shocks, axis=0)[100:]
    y = signal(z) + 0.5 * z[:, 5]
    return Case(curves(rng, z[:, :5]), y, gap=round(1 / (1 - memory)))


def spoilt(change, share, rng):
    z = scores(rng)
    y, is_right = 10 + noisy(rng, z), rng.permutation(N) >= share * N
    y[:N] = np.where(is_right, y[:N], change(rng, y[:N]))
    return Case(curves(rng, z), y, is_right=is_right)


RESPONSES = {
    "plain": noisy,
    "long tail": lambda r, z: np.exp(1.5 * z[:, 0]) + r.normal(0, 0.1, len(z)),
    "lognormal": lambda r, z: np.exp(noisy(r, z)),
    "heavy noise": lambda r, z: signal(z) + 0.3 * r.standard_t(3, len(z)),
    "step": lambda r, z: 10 * (z[:, 0] > 0) + r.normal(0, 0.1, len(z)),
    "rare step": lambda r, z: 10 * (z[:, 0] > 1.5) + 0.1 * noisy(r, z),
    "counts": lambda r, z: r.poisson(np.exp(z[:, 0])),
    "rare counts": lambda r, z: r.poisson(np.exp(z[:, 0] - 2)),
    "zeros": lambda r, z: (noisy(r, z) - 1).clip(0),
    "zero-inflated": lambda r, z: (
        (r.logistic(size=len(z)) < 2 * z[:, 0] - 1) * r.gamma(3, size=len(z))
    ),
    "threshold": lambda r, z: (
        z[:, 0] + 5 * (z[:, 1] - 1.3).clip(0) + r.normal(0, 0.1, len(z))
    ),
    "steep threshold": lambda r, z: (
        z[:, 1] + 20 * (z[:, 0] - 1.5).clip(0) + r.normal(0, 0.1, len(z))
    ),
    "bump": lambda r, z: (
        z[:, 1]
        + 5 * np.exp(-8 * (z[:, 0] - 1) ** 2)
        + r.normal(0, 0.1, len(z))
    ),
    "interaction": lambda r, z: z[:, 0] * z[:, 1] + r.normal(0, 0.1, len(z)),
    "corner": lambda r, z: (
        z[:, 2] + 4 * (z[:, :2] > 0.7).all(axis=1) + r.normal(0, 0.1, len(z))
    ),
    "cube": lambda r, z: z[:, 0] ** 3 + r.normal(0, 0.1, len(z)),
    "growing noise": lambda r, z: (
        z[:, 0] + np.exp(z[:, 1]) * r.normal(0, 0.2, len(z))
    ),
    "skewed noise": lambda r, z: signal(z) + 0.5 * r.lognormal(size=len(z)),
    "unexplained tail": lambda r, z: np.exp(
        0.5 * z[:, 0] + r.normal(0, 1.2, len(z))
    ),
    "rounded": lambda r, z: np.round(2 * noisy(r, z)),
}
VALID = {
    **{name: partial(shaped, f) for name, f in RESPONSES.items()},
    "12 tight clusters": partial(clusters, 12, 0.03),
    "30 tight clusters": partial(clusters, 30, 0.03),
    "20 loose clusters": partial(clusters, 20, 0.2),
    "5 designed levels": partial(designed_levels, 5),
    "25 designed levels": partial(designed_levels, 25),
    "sorted by y": partial(sorted_table, lambda z, y: y),
    "sorted by a feature": partial(sorted_table, lambda z, y: z[:, 0]),
    "3% of events": partial(rare_events, 33),
    "10% of events": partial(rare_events, 10),
}
CHANGES = {
    "codes of -999": lambda r, y: -999,
    "codes of 0": lambda r, y: 0,
    "slipped points": lambda r, y: y * r.choice([0.1, 10], len(y)),
    "graded slips": lambda r, y: y * 1.2 * 5 ** r.random(len(y)),
}
FAULTS = {
    "2 scans": partial(replicates, 2, 0.002, 0),
    "5 scans": partial(replicates, 5, 0.002, 0),
    "3 noisy scans": partial(replicates, 3, 0.2, 0),
    "3 scans, own y": partial(replicates, 3, 0.002, 0.03),
    "windows, step 1": partial(windows, 1),
    "windows, step 4": partial(windows, 4),
    "fast drift": partial(drift, 0.8),
    "slow drift": partial(drift, 0.95),
    **{
        f"{share:.0%} {name}": partial(spoilt, change, share)
        for name, change in CHANGES.items()
        for share in (0.01, 0.05, 0.2)
    },
}


def cost(model, make, seeds):
    """Return the MSE of the defaults over that of the model told the truth."""
    warnings.simplefilter("ignore")
    errors = np.zeros(2)
    for seed in seeds:
        X, y, groups, gap, is_right = make(np.random.default_rng(seed))
        told = clone(model).set_params(gap=gap, drop_gross_errors=False)
        told.fit(X[:N], y[:N], is_right, groups)
        for i, fit in enumerate([clone(model).fit(X[:N], y[:N]), told]):
            errors[i] += np.mean((fit.predict(X[N:]) - y[N:]) ** 2)
    return errors[0] / errors[1]


PLANTED = {
    "as they are": (CHANGES["codes of 0"], 0),
    "one slipped point": (CHANGES["slipped points"], 1e-9),
    "5% codes of 0": (CHANGES["codes of 0"], 0.05),
    "5% slipped points": (CHANGES["slipped points"], 0.05),
    "20% graded slips": (CHANGES["graded slips"], 0.2),
}


def real_costs(folder, name, target):
    """Return the automatic model's cost under each planted fault."""
    from accuracy import read_task

    warnings.simplefilter("ignore")
    X, y, _, tests = read_task(folder, name, target)
    if len(tests) == 1:
        X, y = X[~tests[0]], y[~tests[0]]
    is_known = np.arange(len(y)) % 4 > 0
    known, new, n = X[is_known], X[~is_known], is_known.sum()
    costs = {}
    for kind, (change, share) in PLANTED.items():
        rng = np.random.default_rng(0)
        is_right = rng.permutation(n) >= share * n
        given = np.where(is_right, y[is_known], change(rng, y[is_known]))
        told = AutoKernelRegressor(drop_gross_errors=False)
        fits = (
            AutoKernelRegressor().fit(known, given),
            told.fit(known, given, is_right),
        )
        errors = [np.mean((f.predict(new) - y[~is_known]) ** 2) for f in fits]
        costs[kind] = errors[0] / errors[1]
    return costs


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("kinds", nargs="*", help="by default all")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--real", type=Path, metavar="FOLDER")
    options = parser.parse_args()
    if options.real:
        from accuracy import TASKS

        tasks = [(name, target) for name in TASKS for target in TASKS[name]]
        jobs = (delayed(real_costs)(options.real, *task) for task in tasks)
        table = pd.DataFrame(Parallel(-1)(jobs), tasks)
        print(table.round(2).to_string())
        print(table.quantile([0.5, 0.9, 1]).round(2).to_string())
        parser.exit()
    models = {
        "automatic": AutoKernelRegressor(),
        "kernel ridge": KernelRidgeRegressor(),
        "local linear": LocalLinearRegressor(),
    }
    for half in VALID, FAULTS:
        kinds = [k for k in half if k in (options.kinds or half)]
        found = Parallel(-1)(
            delayed(cost)(model, half[kind], range(options.seeds))
            for kind in kinds
            for model in models.values()
        )
        table = pd.DataFrame(np.reshape(found, (-1, 3)), kinds, list(models))
        print(table.sort_values("automatic").round(2), flush=True)
