"""Sparse subjects beside an oracle, and spectra with points or bands missing.

Usage: python examples/benchmarks/gaps.py FOLDER

FOLDER is as for accuracy.py.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from skfda_bandwidth import AutoKernelRegressor

SPREADS, NOISE = np.array([2, 1.4, 1, 0.5]), 0.5
# A band is blanked in each of this many equal parts of the spectrum, in turn.
N_BANDS = 4
EFFECTS = np.array([0.5, 0.6, -0.5, 0.3])


def waves(t):
    return 2**0.5 * np.sin(np.pi * np.outer(t, [1, 2, 3, 4]) + 0.5)


def subjects(n, fewest, most, rng):
    """Return the visits, a response, and the predictor that knows the law."""
    X, y, oracle = [], [], []
    for scores in SPREADS * rng.normal(size=(n, 4)):
        t = np.sort(rng.random(rng.integers(fewest, most + 1)))
        seen = waves(t) @ scores + rng.normal(0, NOISE, len(t))
        X.append(pd.Series(seen + 3 * t, t))
        y.append(scores @ EFFECTS + rng.normal(0, 0.3))
        link = SPREADS**2 * waves(t)
        covariance = link @ waves(t).T + NOISE**2 * np.eye(len(t))
        oracle.append(EFFECTS @ link.T @ np.linalg.solve(covariance, seen))
    return X, np.array(y), np.array(oracle)


def sparse_scores(fewest, most, seed, model):
    X, y, oracle = subjects(1300, fewest, most, np.random.default_rng(seed))
    model.fit(X[:300], y[:300])
    X, y, oracle = X[300:], y[300:], oracle[300:]
    low, high = model.predict_interval(X).T
    counts = np.array([len(x) for x in X])
    few, many = counts == fewest, counts == most
    return {
        "R2": model.score(X, y),
        "of the oracle": 1 - np.mean((y - oracle) ** 2) / y.var(),
        "coverage, fewest": np.mean(((low <= y) & (y <= high))[few]),
        "width, fewest": np.mean((high - low)[few]),
        "width, most": np.mean((high - low)[many]),
    }


def with_gaps(X, run, rng):
    """Blank 5% of each row, in runs of this share of it, or single points."""
    X, m = X.copy(), X.shape[1]
    size = max(round(run * m), 1)
    for row in X:
        for start in rng.choice(m - size + 1, round(0.05 * m / size), False):
            row[start : start + size] = np.nan
    return X


def spectra_scores(folder, name, target):
    data = dict(np.load(folder / f"{name}.npz"))
    if "targets" in data:
        data[target] = data["y"][:, list(data["targets"]).index(target)]
    X, y, rng = data["X"].astype(float), data[target], np.random.default_rng(0)
    test = np.arange(len(y)) % 4 == 0

    def error(model, X):
        return np.mean((model.predict(X[test]) - y[test]) ** 2)

    whole, row = AutoKernelRegressor().fit(X[~test], y[~test]), {}
    for kind, run in ("scattered", 0), ("one run", 0.05):
        gapped = with_gaps(X, run, rng)
        model = AutoKernelRegressor().fit(gapped[~test], y[~test])
        row[f"{kind}, new curves"] = error(whole, gapped) / error(whole, X)
        row[f"{kind}, all"] = error(model, gapped) / error(whole, X)
    return row | band_scores(whole, X[test], y[test])


def band_scores(model, X, y):
    """Blank each band of the new spectra, and return the extreme figures."""
    bands = np.arange(X.shape[1]) * N_BANDS // X.shape[1]
    usual = np.diff(model.predict_interval(X)).mean()
    coverages = []
    widths = []
    for band in range(N_BANDS):
        low, high = model.predict_interval(
            np.where(bands == band, np.nan, X)
        ).T
        coverages.append(np.mean((low <= y) & (y <= high)))
        widths.append(np.mean(high - low) / usual)
    return {
        "a band, least coverage": min(coverages),
        "a band, least width": min(widths),
        "a band, most width": max(widths),
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="holds the data sets")
    folder, model = parser.parse_args().folder, AutoKernelRegressor()
    for visits in (1, 5), (4, 10):
        rows = [sparse_scores(*visits, seed, model) for seed in range(3)]
        print(visits, pd.DataFrame(rows).mean().round(3).to_dict(), flush=True)
    for task in (
        ("tecator", "fat"),
        ("regression/corn", "protein"),
        ("regression/mash_nir", "Ethanol"),
        ("regression/wheat_kernels", "protein"),
    ):
        scores = pd.Series(spectra_scores(folder, *task))
        print(task, scores.round(2).to_dict(), flush=True)
    X, y, _ = subjects(10_000, 4, 10, np.random.default_rng(0))
    start = time.perf_counter()
    model.fit(X, y)
    print(f"10,000 subjects: {time.perf_counter() - start:.0f} s")
