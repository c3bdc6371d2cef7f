"""Simulated curves, and measurements of time and memory."""

import multiprocessing
import platform
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor

import joblib
import numpy as np
from skfda import FDataGrid


def simulate(n, m=100, seed=0):
    """Return random Fourier series and a smooth function of two terms."""
    rng = np.random.default_rng(seed)
    t = np.linspace(0, 1, m)
    terms = np.arange(1, 11)[:, np.newaxis]
    scores = rng.normal(size=(n, 10))
    values = scores @ (np.sin(np.pi * terms * t) / terms)
    y = np.sin(2 * scores[:, 0]) + scores[:, 1] + rng.normal(0, 0.3, n)
    return FDataGrid(values, t), y


def seconds(function, *args, repeats=3, **kwargs):
    """Return the shortest of a few runs."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function(*args, **kwargs)
        times.append(time.perf_counter() - start)
    return min(times)


def peak_megabytes():
    """Return the most memory that this process has held."""
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / 1e6 if sys.platform == "darwin" else peak * 1024 / 1e6


def in_new_process(function, *args):
    """Run `function` in a process that starts with no memory in use."""
    context = multiprocessing.get_context("forkserver")
    with ProcessPoolExecutor(1, mp_context=context) as pool:
        return pool.submit(function, *args).result()


def machine():
    return (
        f"{platform.machine()}, {joblib.cpu_count()} cores, Python "
        f"{platform.python_version()}, NumPy {np.__version__}"
    )
