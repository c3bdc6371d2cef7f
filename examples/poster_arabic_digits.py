"""
Spoken Arabic digits
====================

The poster by Datzira, Cabaña and Fernández classifies three digits from four
cepstral coefficients, on a part of the data that it does not name. This takes
1,000 utterances of the digits 0 to 2 at random, and then runs the whole task.

The data (Bedda and Hammami, 2008; doi:10.24432/C52C9Q) must be **downloaded**
by hand from the UCI repository. Name the folder that holds
``Train_Arabic_Digit.txt`` and ``Test_Arabic_Digit.txt``::

    python examples/poster_arabic_digits.py FOLDER
"""

import argparse
import itertools
from pathlib import Path

import numpy as np

from skfda_bandwidth import NadarayaWatsonClassifier
from skfda_bandwidth.kernels import exponential
from skfda_bandwidth.metrics import (
    HausdorffDistance,
    L2Distance,
    WassersteinDistance,
    WeightedSumDistance,
)


def read_utterances(path):
    lines = path.read_text(encoding="utf-8-sig").splitlines()
    blocks = itertools.groupby(lines, key=lambda line: bool(line.strip()))
    series = [np.loadtxt(block, ndmin=2) for full, block in blocks if full]
    if not series or len(series) % 10 or {s.shape[1] for s in series} != {13}:
        raise ValueError(
            f"{path} must hold ten equal groups of utterances, with 13 "
            f"numbers a line; found {len(series)} utterances."
        )
    return series, np.repeat(np.arange(10), len(series) // 10)


def accuracy(metric, train, train_digits, test, test_digits):
    model = NadarayaWatsonClassifier(
        metric=WeightedSumDistance(metrics=metric),
        kernel=exponential,
        bandwidth=1,
    )
    return model.fit(train, train_digits).score(test, test_digits)


parser = argparse.ArgumentParser(description="Classify spoken Arabic digits.")
parser.add_argument("folder", type=Path, help="holds UCI's two text files")
folder = parser.parse_args().folder
try:
    train, train_digits = read_utterances(folder / "Train_Arabic_Digit.txt")
    test, test_digits = read_utterances(folder / "Test_Arabic_Digit.txt")
except (OSError, ValueError) as error:
    parser.error(str(error))

# %%
# The utterances differ in length. Passed as a list, each is stretched over
# [0, 1], and each coefficient is a covariate with a weight of its own.

chosen = np.random.default_rng(0).permutation(np.flatnonzero(train_digits < 3))
chosen = chosen[:1000]
X, y = [train[i][:, :4] for i in chosen], train_digits[chosen]
cut = round(2 * len(chosen) / 3)

print(f"{'Digits 0-2':20}  ours poster (subset and split unknown)")
for name, metric, published in [
    ("L2", L2Distance(), 0.979),
    ("Hausdorff of values", HausdorffDistance(time_scale=0), 0.685),
    ("Wasserstein", WassersteinDistance(), 0.835),
]:
    ours = accuracy(metric, X[:cut], y[:cut], X[cut:], y[cut:])
    print(f"{name:20} {ours:.3f} {published:6.3f}")

ours = accuracy(L2Distance(), train, train_digits, test, test_digits)
print(f"All digits and coefficients, L2: {ours:.3f}")
