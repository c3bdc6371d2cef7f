"""
Birds and chickens
==================

The poster by Datzira, Cabaña and Fernández tells outlines of birds from those
of chickens. An outline may start anywhere, so a distance that ignores *where*
a value occurs does far better than L2. The split is the archive's 20 / 20.

It **downloads** BirdChicken from the UCR archive through scikit-fda's loader,
and stops with a message if that fails.
"""

import matplotlib.pyplot as plt
from skfda.datasets import fetch_ucr

from skfda_bandwidth import NadarayaWatsonClassifier
from skfda_bandwidth.kernels import exponential
from skfda_bandwidth.metrics import (
    HausdorffDistance,
    L2Distance,
    WassersteinDistance,
    WeightedSumDistance,
)

try:
    birds = fetch_ucr("BirdChicken")
except OSError as error:
    raise SystemExit(f"The data could not be downloaded: {error}") from None

X, y = birds["data"], birds["target"]
train, test = birds["train_indices"], birds["test_indices"]

print(f"{'Accuracy':20} ours poster")
for name, metric, published in [
    ("L2", L2Distance(), 0.45),
    ("Hausdorff of values", HausdorffDistance(time_scale=0), 0.65),
    ("Wasserstein", WassersteinDistance(), 0.90),
]:
    model = NadarayaWatsonClassifier(
        metric=WeightedSumDistance(metrics=metric),
        kernel=exponential,
        bandwidth=1,
    ).fit(X[train], y[train])
    print(f"{name:20} {model.score(X[test], y[test]):.2f} {published:6.2f}")

# %%
# The Wasserstein distance compares the sorted values, on the right.

_, (left, right) = plt.subplots(1, 2, figsize=(9, 3.5), layout="constrained")
for curve, label in zip(X[train].data_matrix[..., 0], y[train], strict=True):
    color = "C0" if label == y[0] else "C1"
    left.plot(curve, color=color, linewidth=0.7)
    right.plot(sorted(curve), color=color, linewidth=0.7)
left.set(title="Outlines, by class", ylabel="distance to the centre")
right.set(title="Their sorted values")
plt.show()
