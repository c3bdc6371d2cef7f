"""Time a classifier's fit and prediction over the UCR sets, on one thread.

Usage: python examples/benchmarks/classifier_time.py FOLDER {ours,aeon}

FOLDER is as for accuracy.py. The peer is aeon's MultiRocket-Hydra, which needs
aeon and torch, and may be run in an environment of its own.
"""

import sys
import time
import warnings
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits


def classifier(name):
    if name == "ours":
        from skfda_bandwidth import AutoKernelClassifier

        return AutoKernelClassifier()
    from aeon.classification.convolution_based import (
        MultiRocketHydraClassifier,
    )

    return MultiRocketHydraClassifier(n_jobs=1, random_state=0)


def run(name, path):
    data = np.load(path)
    X, y, train = data["X"].astype(float), data["y"], data["train"]
    model, start = classifier(name), time.perf_counter()
    score = model.fit(X[train], y[train]).score(X[~train], y[~train])
    return time.perf_counter() - start, score


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    folder, name = Path(sys.argv[1]), sys.argv[2]
    paths = sorted(folder.glob("ucr/*.npz"))
    run(name, min(paths, key=lambda path: path.stat().st_size))  # Compiles.
    with threadpool_limits(1):
        times, scores = np.transpose([run(name, path) for path in paths])
    print(
        f"{len(paths)} sets: {times.sum():.0f} s, accuracy {scores.mean():.4f}"
    )
