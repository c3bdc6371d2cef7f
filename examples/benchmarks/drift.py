"""How often drift_test rejects batches of 20 samples, at 5%.

Usage: python examples/benchmarks/drift.py FOLDER [PART ...] [--repeats N]

FOLDER is as for transfer.py. The parts are clean batches of simulated curves
and of Tecator, curves in time order, other instruments, and adapted models.
"""

import argparse
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from skfda import FDataGrid

import skfda_bandwidth as sb
from skfda_bandwidth.datasets import load_tecator
from skfda_bandwidth.metrics import DerivativeDistance, MultiViewDistance

BATCH = 20
GRID = np.linspace(0, 1, 50)
WAVES = np.cos(np.pi * np.outer(range(5), GRID)) / np.arange(1, 6)[:, None]
MODELS = {
    "L2": sb.NadarayaWatsonRegressor,
    "derivative": lambda: sb.KernelRidgeRegressor(
        metric=DerivativeDistance(order=2)
    ),
    "learnt": lambda: sb.KernelRidgeRegressor(metric=MultiViewDistance()),
    "automatic": sb.AutoKernelRegressor,
}
INSTRUMENTS = {
    "regression/corn": ["X_mp5", "X_mp6"],
    "transfer/wheat_idrc2016": ["X_A_test", "X_B2", "X_B_test"],
    "transfer/rice_kernel_powder": ["X_powder"],
}


def independent(rng, n):
    return rng.normal(size=(n, 5))


def wandering(memory, rng, n):
    shocks = rng.normal(0, np.sqrt(1 - memory**2), (n + 100, 5))
    return lfilter([1], [1, -memory], shocks, axis=0)[100:]


def slow_and_own(rng, n):
    """Half of the variance wanders slowly, and half is each sample's own."""
    return (wandering(0.9, rng, n) + independent(rng, n)) / np.sqrt(2)


def by_day(rng, n):
    """Five samples a day share half of the variance."""
    days = independent(rng, n)[np.arange(n) // 5]
    return (days + independent(rng, n)) / np.sqrt(2)


TIME_ORDERS = {
    "correlation 0.8": partial(wandering, 0.8),
    "correlation 0.95": partial(wandering, 0.95),
    "slow and own": slow_and_own,
    "by day": by_day,
}


def simulated(rng, n, draw_scores=independent):
    scores = draw_scores(rng, n)
    values = scores @ WAVES + rng.normal(0, 0.02, (n, len(GRID)))
    return FDataGrid(values, GRID), scores[:, 0] + rng.normal(0, 0.1, n)


def tecator(rng, n):
    X, y = load_tecator(return_X_y=True)
    distinct = np.unique(X.data_matrix, axis=0, return_index=True)[1]
    rows = rng.permutation(distinct)[:n]
    return X[rows], y[rows, 0]


def with_gaps(X, rng):
    is_lost = rng.random(X.data_matrix.shape) < 0.3
    return X.copy(data_matrix=np.where(is_lost, np.nan, X.data_matrix))


def as_visits(X, rng):
    values = X.data_matrix + rng.normal(0, 0.1, X.data_matrix.shape)
    is_lost = rng.random(values.shape).argsort(axis=1) >= 5
    return X.copy(data_matrix=np.where(is_lost, np.nan, values))


def clean_batches(make, rng):
    """Yield what differs, a model and a batch that has not moved."""
    for name, draw in ("simulated", simulated), ("Tecator", tecator):
        X, y = draw(rng, 120 + BATCH)
        old, new, y = X[BATCH:], X[:BATCH], y[BATCH:]
        model = make().fit(old, y)
        rounded = new.copy(data_matrix=new.data_matrix.round(3))
        coarser = new.to_grid(np.linspace(*new.domain_range[0], 43))
        yield f"{name}: nothing", model, new
        yield f"{name}: rounded", model, rounded
        yield f"{name}: another grid", model, coarser
        yield f"{name}: gaps in the batch", model, with_gaps(new, rng)
        gapped = make().fit(with_gaps(old, rng), y)
        yield f"{name}: gaps in training", gapped, new
    X, y = simulated(rng, 120 + BATCH)
    model = make().fit(as_visits(X[BATCH:], rng), y[BATCH:])
    yield "five visits", model, as_visits(X[:BATCH], rng)
    yield "five visits in training only", model, X[:BATCH]


def batches_in_time_order(make, rng):
    """Yield stretches of the training series' process, and one that moved."""
    step = FDataGrid(0.1 * (GRID > 0.5), GRID)
    for name, draw_scores in TIME_ORDERS.items():
        model = make().fit(*simulated(rng, 200, draw_scores))
        for n_rows in 3 * [BATCH, 60]:
            batch = simulated(rng, n_rows, draw_scores)[0]
            yield f"{name}, {n_rows} rows", model, batch
        yield f"{name}, with a step", model, batch[:BATCH] + step


def instruments(folder, rng):
    """Yield a name, training data, and the other samples by instrument."""
    for name, others in INSTRUMENTS.items():
        data = np.load(folder / f"{name}.npz")
        rows = rng.permutation(len(data["y"]))
        new, old = rows[:BATCH], rows[BATCH : BATCH + 140]
        curves = {key: data[key].astype(float) for key in ["X", *others]}
        yield Path(name).name, curves, data["y"][:, 0], old, new


def moved_batches(make, rng, folder):
    """Yield batches from the model's own instrument, and from others."""
    for name, curves, y, old, new in instruments(folder, rng):
        model = make().fit(curves["X"][old], y[old])
        for key, X in curves.items():
            yield f"{name}: {key}", model, X[new]
    data = np.load(folder / "regression/milk_robot.npz")
    X, train, weeks = data["X"].astype(float), data["train"], data["period"]
    model = make().fit(X[train], data["y"][train, 0])
    for week in np.unique(weeks[~train]):
        batch = rng.permutation(X[weeks == week])[:BATCH]
        yield f"milk_robot: week {week}", model, batch


def adapted_batches(make, rng, folder):
    """Yield batches for a model that was adapted to the last instrument."""
    for name, curves, y, old, new in instruments(folder, rng):
        last = list(curves)[-1]
        model = make().fit(curves["X"][old], y[old])
        standards = old[sb.select_samples(curves["X"][old], 10)]
        model = model.adapt(curves[last][standards], y[standards])
        for key, X in curves.items():
            yield f"{name}, adapted to {last}: {key}", model, X[new]


def report(batches, models, repeats):
    """Print the share of rejections, and the median size."""
    rows = []
    for name in models:
        rng = np.random.default_rng(0)
        for _ in range(repeats):
            for case, model, batch in batches(MODELS[name], rng):
                result = sb.drift_test(model, batch, n_resamples=199)
                rows.append((case, name, result.pvalue <= 0.05, result.size))
    table = pd.DataFrame(rows, columns=["case", "model", "rejected", "size"])
    summary = table.pivot_table(
        index="case",
        columns="model",
        aggfunc={"rejected": "mean", "size": "median"},
        sort=False,
    )
    print(summary.round(2).to_string(), flush=True)


if __name__ == "__main__":
    parts = {
        "clean": clean_batches,
        "ordered": batches_in_time_order,
        "moved": lambda *given: moved_batches(*given, arguments.folder),
        "adapted": lambda *given: adapted_batches(*given, arguments.folder),
    }
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="holds the data sets")
    parser.add_argument("parts", nargs="*", help=f"some of {list(parts)}")
    parser.add_argument("--repeats", type=int, default=20)
    parser.add_argument("--models", nargs="+", default=list(MODELS))
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    for part in arguments.parts or parts:
        report(parts[part], arguments.models, arguments.repeats)
