"""Time the selectors and the distances beside their peers, and print tables.

Usage: python examples/benchmarks/speed.py [SECTION ...]
"""

import os
import subprocess
import sys
import tempfile
import warnings
from unittest import mock

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.spatial.distance import directed_hausdorff
from scipy.stats import wasserstein_distance
from skfda.misc.hat_matrix import NadarayaWatsonHatMatrix
from skfda.misc.kernels import epanechnikov
from skfda.ml.classification import KNeighborsClassifier
from skfda.ml.regression import KernelRegression
from sklearn.model_selection import GridSearchCV
from stock_estimators import SELECTORS
from threadpoolctl import threadpool_limits
from timing import in_new_process, machine, peak_megabytes, seconds, simulate

from skfda_bandwidth import (
    AutoKernelRegressor,
    BandwidthSearch,
    CurveCompleter,
    DependentRowsWarning,
    EmptyNeighborhoodWarning,
    KernelRidgeRegressor,
    NadarayaWatsonRegressor,
    OutOfDomainWarning,
    PartiallyLinearRegressor,
    SelectorSmoother,
    metrics,
    no_effect_test,
    selection,
)

LARGE = 20_000
LETTERS = str.maketrans("0123456789", "abcdefghij")
warnings.simplefilter("ignore", EmptyNeighborhoodWarning)
warnings.simplefilter("ignore", DependentRowsWarning)
warnings.simplefilter("ignore", OutOfDomainWarning)


def row(work, ours, peer, peer_time):
    ratio = ours / peer_time
    verdict = (
        f"{ratio:.2g} times" if ratio > 1 else f"1 / {round(1 / ratio, 1):g}"
    )
    cells = [work, f"{ours:.2g} s", f"{peer}: {peer_time:.2g} s", verdict]
    print("|", " | ".join(cells), "|", flush=True)


def model(selector, **options):
    """Return a regressor whose loops are compiled already."""
    X, y = simulate(50)
    estimator = NadarayaWatsonRegressor(bandwidth=selector, **options)
    estimator.fit(X, y).predict(X)
    return estimator


def searches():
    """Return scikit-fda's estimators by name, and whether each classifies."""
    hat = NadarayaWatsonHatMatrix(kernel=epanechnikov)
    return {
        "Gaussian": (KernelRegression(), False),
        "Epanechnikov": (KernelRegression(kernel_estimator=hat), False),
        "k-neighbours classifier": (KNeighborsClassifier(), True),
    }


def grid_search():
    X, y = simulate(1000)
    # A fold of the grid search has 800 training curves.
    counts = np.arange(50) + np.geomspace(1, 750, 50).astype(int)
    for name, (estimator, classifies) in searches().items():
        target = y > 0 if classifies else y
        search = BandwidthSearch(estimator)
        if classifies:
            search.selector = selection.KNeighborsSelector(n_neighbors=counts)
        time = seconds(search.fit, X, target, repeats=20)
        (parameter,) = search.best_params_
        grid = {parameter: search.selector_.candidates_}
        peer = GridSearchCV(search.best_estimator_, grid)
        peer_time = seconds(peer.fit, X, target, repeats=2)
        row(f"Search, {name}, n = 1,000", time, "grid search", peer_time)
        if name == "Epanechnikov":  # The kernel of our own estimators.
            fit = model(None).fit
            time = seconds(fit, X, y, repeats=20)
            row("Whole Nadaraya-Watson fit", time, "grid search", peer_time)
            fit = model(None, gap=0).fit
            time = seconds(fit, X, y, groups=range(len(y)), repeats=20)
            row(
                "The same, groups and gap given",
                time,
                "grid search",
                peer_time,
            )


def kernels():
    X, y = simulate(4000)
    new, _ = simulate(4000, seed=1)
    for name, selector in SELECTORS.items():
        times = []
        for kernel in "Gaussian", "Epanechnikov":
            search = BandwidthSearch(searches()[kernel][0], selector=selector)
            times.append(
                [seconds(search.fit, X, y), seconds(search.predict, new)]
            )
        for call, ours, peer in zip(["Fit", "Predict"], *times, strict=True):
            row(
                f"{call} {name}, Gaussian, n = 4,000",
                ours,
                "Epanechnikov",
                peer,
            )


def selectors():
    X, y = simulate(LARGE)
    new, _ = simulate(5000, seed=1)
    values = X.data_matrix[..., 0]

    def blocked_product():
        for start in range(0, LARGE, 256):
            values[start : start + 256] @ values.T

    times = {"X @ X.T": seconds(blocked_product)}
    fitted = {}
    for name, peer in [
        ("LeaveOneOut", "X @ X.T"),
        ("KNeighbors", "X @ X.T"),
        ("Penalized", "LeaveOneOut"),
        ("LocalCV", "LeaveOneOut"),
        ("LocalKNeighbors", "KNeighbors"),
    ]:
        fitted[name] = model(getattr(selection, f"{name}Selector")())
        times[name] = seconds(fitted[name].fit, X, y, repeats=2)
        work = f"Fit {name}, n = 20,000"
        row(work, times[name], peer, times[peer])

    for name in "LeaveOneOut", "KNeighbors":
        two = model(fitted[name].bandwidth, n_jobs=2)
        time = seconds(two.fit, X, y, repeats=2)
        row(f"Fit {name}, n_jobs=2", time, "one", times[name])

    fixed = model(fitted["LeaveOneOut"].selector_.bandwidth_).fit(X, y)
    peer = seconds(fixed.predict, new)
    for name in "ChagnyRoche", "Bootstrap":
        fitted[name] = model(getattr(selection, f"{name}Selector")()).fit(X, y)
    for name in "LocalKNeighbors", "LocalCV", "ChagnyRoche", "Bootstrap":
        time = seconds(fitted[name].predict, new)
        row(f"Predict 5,000, {name}", time, "fixed h", peer)


def distances():
    rng = np.random.default_rng(0)

    def hausdorff(a, b):
        there = directed_hausdorff(a, b, rng)[0]
        return max(there, directed_hausdorff(b, a, rng)[0])

    def compare(name, metric, m, function, as_input):
        X, Y = simulate(300, m)[0], simulate(300, m, seed=1)[0]
        ours = seconds(metric.pairwise, X, Y)
        a, b = (
            [as_input(Z.grid_points[0], x) for x in Z.data_matrix[..., 0]]
            for Z in (X, Y)
        )
        # SciPy is timed on a tenth of the pairs.
        peer = seconds(lambda: [function(x, z) for x in a[:30] for z in b])
        row(f"{name}, 300 x 300, {m} points", ours, "SciPy", 10 * peer)

    def graph(t, x):
        return np.column_stack([t, x])

    for m in 100, 512:
        compare("Hausdorff", metrics.HausdorffDistance(), m, hausdorff, graph)
        metric = metrics.WassersteinDistance()
        compare("Wasserstein", metric, m, wasserstein_distance, lambda t, x: x)


def weights():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(1000, 13)))
    y = np.sin(2 * X[0]) + X[1] + 0.5 * X[2] + rng.normal(0, 0.3, 1000)
    metric = metrics.WeightedSumDistance()
    ours = seconds(metric.fit, X, y)

    def loss(weights, distances, y, rule):
        total = weights @ distances
        np.fill_diagonal(total, np.inf)
        kernel = np.exp(total.min(axis=1, keepdims=True) - total)
        return np.mean((y - kernel @ y / kernel.sum(axis=1)[:, None]) ** 2)

    def by_differences(_, start, *, jac, **options):
        return minimize(loss, start, **options)

    learning = "skfda_bandwidth.metrics.mixed._weighted_sum.minimize"
    with mock.patch(learning, by_differences):
        peer = seconds(metric.fit, X, y, repeats=1)
    row("13 weights, n = 1,000", ours, "differences", peer)


def columns():
    X, y = simulate(200, 50)
    times = {}
    for size in 50, 500:
        values = np.random.default_rng(1).normal(size=(200, size))
        # Labels without numbers, which would make them one curve.
        labels = [f"{j:03}".translate(LETTERS) for j in range(size)]
        frame = pd.DataFrame(values, columns=labels)
        frame["curve"] = X
        fit = AutoKernelRegressor().fit
        times[size] = seconds(fit, frame, y + values[:, 0], repeats=1)
    row("Automatic fit, 200 rows, 500 columns", times[500], "50", times[50])


def held_out_rules():
    X, y = simulate(700)
    plain = seconds(AutoKernelRegressor(gap=0).fit, X, y, repeats=2)
    wide = seconds(AutoKernelRegressor(gap=150).fit, X, y, repeats=1)
    row("Automatic fit, n = 700, gap=150", wide, "gap=0", plain)
    groups = np.arange(700) // 175
    few = seconds(
        AutoKernelRegressor(gap=0).fit, X, y, groups=groups, repeats=1
    )
    row("The same, four groups", few, "none", plain)


def smoother():
    times = {}
    for m in 1500, 15_000:
        X = simulate(20, m)[0]
        X.data_matrix += np.random.default_rng(1).normal(0, 0.3, (20, m, 1))
        times[m] = seconds(SelectorSmoother().fit_transform, X)
    row(
        "Smoothing 20 curves of 15,000 points",
        times[15_000],
        "1,500",
        times[1500],
    )


def logger_runs(n, jitter, delay, seed=0):
    """Return loggers with two runs of 240 minutes, and a response.

    Each reading is up to `jitter` minutes late, and each second run starts
    five days after the first, plus up to `delay` minutes.
    """
    rng = np.random.default_rng(seed)
    run = np.arange(240.0)
    levels, swings = rng.normal(size=(2, n))
    X = []
    for level, swing in zip(levels, swings, strict=True):
        t = np.append(run, 5 * 1440 + rng.uniform(0, delay) + run)
        t += rng.uniform(0, jitter, len(t))
        noise = rng.normal(0, 0.05, len(t))
        X.append(pd.Series(level + swing * np.sin(t / 72) + noise, t))
    return X, levels + swings + rng.normal(0, 0.1, n)


def loggers():
    def times(jitter, delay):
        X, y = logger_runs(50, jitter, delay)
        new, _ = logger_runs(50, jitter, delay, seed=1)
        ridge = KernelRidgeRegressor()
        return {
            "fit": seconds(ridge.fit, X, y),
            "predict": seconds(ridge.predict, new),
            "predict_interval": seconds(ridge.predict_interval, new),
        }

    on_one_grid = times(0, 0)
    for name, delay in ("own times", 0), ("own times and pauses", 1440):
        for call, time in times(1, delay).items():
            work = f"50 loggers, {name}: {call}"
            row(work, time, "one grid", on_one_grid[call])


def tenfold_rows():
    def times(n):
        X, y = simulate(n)
        rng = np.random.default_rng(1)
        dose = rng.normal(size=n)
        frame = pd.DataFrame({"curve": X, "dose": dose})
        values = X.data_matrix[..., 0]
        gapped = np.where(rng.random(values.shape) < 0.05, np.nan, values)
        # Scans that look alike and differ in y get a blend of two fits.
        twice = np.arange(n) // 2
        scans = values[twice] + rng.normal(0, 0.002, values.shape)
        blend = NadarayaWatsonRegressor().fit(scans, y[twice] + dose / 10)
        linear = PartiallyLinearRegressor(linear=["dose"])
        return {
            "no_effect_test": seconds(
                no_effect_test, NadarayaWatsonRegressor(), X, y
            ),
            "Partially linear fit": seconds(linear.fit, frame, y + dose),
            "Completing gaps": seconds(CurveCompleter().fit, gapped),
            "One blended prediction": seconds(
                blend.predict, values[:1], repeats=30
            ),
        }

    few = times(200)
    for work, time in times(2000).items():
        row(f"{work}, n = 2,000", time, "200", few[work])


def diagnosis():
    automatic = AutoKernelRegressor()
    fit = seconds(automatic.fit, *simulate(LARGE), repeats=1)
    time = seconds(automatic.diagnose, repeats=1)
    row("Automatic diagnose, n = 20,000", time, "the fit", fit)


def cost(name, n, m, n_new, options=None):
    with threadpool_limits(1):
        kind = getattr(selection, f"{name}Selector")
        estimator = model(kind(**options or {}))
        X, y = simulate(n, m)
        new, _ = simulate(n_new, m, seed=1)
        before = peak_megabytes()
        fit = seconds(estimator.fit, X, y, repeats=1)
        predict = seconds(estimator.predict, new, repeats=1)
    return fit, predict, peak_megabytes() - before, peak_megabytes()


def growth():
    print(
        "\n| Selector | Curves | Points | Fit | Predict a tenth as many ",
        end="",
    )
    print("| Memory above the data | In all |\n" + "|---" * 7 + "|")
    for name, n, m in [
        *(("KNeighbors", n, 100) for n in (1000, LARGE, 100_000)),
        *(("KNeighbors", 2000, m) for m in (100, 10_000)),
    ]:
        fit, predict, extra, peak = in_new_process(cost, name, n, m, n // 10)
        print(
            f"| {name} | {n:,} | {m:,} | {fit:.3g} s | {predict:.3g} s "
            f"| {extra:.0f} MB | {peak:.0f} MB |",
            flush=True,
        )


def million():
    options = {"max_samples": 1000}
    fit, predict, _, peak = in_new_process(
        cost, "KNeighbors", 10**6, 100, 1000, options
    )
    print(
        f"\nA million curves, max_samples=1000: fit {fit:.0f} s, predict "
        f"1,000 curves {predict:.0f} s, {peak:.0f} MB in all"
    )


FIRST_CALL = """
import time
from skfda_bandwidth import *
X, y = datasets.load_tecator(return_X_y=True)
X, y = X[:30], y[:30, 0]
times = []
for _ in range(2):
    start = time.perf_counter()
    {}
    times.append(time.perf_counter() - start)
print(times[0] - times[1])
"""


def first_call():
    print("\n| First call | Once, compiling | In later processes |")
    print("|---|---|---|")
    for name, code in {
        "Default fit": "NadarayaWatsonRegressor().fit(X, y)",
        "All that the quickstart runs": "AutoKernelRegressor().fit(X, y); "
        "NadarayaWatsonRegressor(bandwidth=selection.LocalCVSelector())"
        ".fit(X, y).predict(X)",
        "Hausdorff": "metrics.HausdorffDistance().pairwise(X)",
    }.items():
        with tempfile.TemporaryDirectory() as cache:
            cold, warm = (
                float(
                    subprocess.check_output(
                        [sys.executable, "-c", FIRST_CALL.format(code)],
                        env={**os.environ, "NUMBA_CACHE_DIR": cache},
                    )
                )
                for _ in range(2)
            )
        print(f"| {name} | {cold:.2f} s | {warm:.2f} s |", flush=True)


if __name__ == "__main__":
    print(f"{machine()}\n\n| Work | Ours | Peer | Ours / peer |")
    print("|---" * 4 + "|")
    sections = [
        grid_search,
        kernels,
        selectors,
        distances,
        weights,
        columns,
        held_out_rules,
        smoother,
        loggers,
        tenfold_rows,
        diagnosis,
        growth,
        million,
        first_call,
    ]
    with threadpool_limits(1):
        for section in sections:
            if section.__name__ in sys.argv[1:] or not sys.argv[1:]:
                section()
