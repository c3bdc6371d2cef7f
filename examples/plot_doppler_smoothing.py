"""
Smoothing with a local bandwidth
================================

The Doppler signal is rough at its start and smooth at its end, so no single
bandwidth suits it. ``SelectorSmoother`` runs a selector along the domain.
"""

import matplotlib.pyplot as plt
import numpy as np
from skfda import FDataGrid

from skfda_bandwidth import SelectorSmoother
from skfda_bandwidth.selection import ChagnyRocheSelector, LocalCVSelector

t = np.linspace(0, 1, 1024)
truth = np.sqrt(t * (1 - t)) * np.sin(2.1 * np.pi / (t + 0.05))
noisy = FDataGrid([truth + np.random.default_rng(0).normal(0, 0.1, len(t))], t)


def smooth(smoother):
    return smoother.fit_transform(noisy).data_matrix.ravel()


def error(smoother):
    return np.mean((smooth(smoother) - truth) ** 2)


# %%
# The single bandwidth gets to see the true signal; the local selectors do not.

single = [SelectorSmoother(bandwidth=h) for h in np.geomspace(0.002, 0.05, 25)]
smoothers = {
    "best single bandwidth": min(single, key=error),
    "local cross-validation": SelectorSmoother(bandwidth=LocalCVSelector()),
    "Chagny-Roche": SelectorSmoother(bandwidth=ChagnyRocheSelector()),
}

_, (top, bottom) = plt.subplots(
    2, sharex=True, figsize=(9, 6), layout="constrained"
)
top.plot(t, noisy.data_matrix.ravel(), ".", color="0.8", markersize=3)
for name, smoother in smoothers.items():
    print(f"{name:24} MSE {error(smoother):.5f}")
    top.plot(t, smooth(smoother), linewidth=1, label=name)
    bottom.semilogy(t, smoother.bandwidths_, linewidth=1)
top.legend()
bottom.set(xlabel="t", ylabel="Bandwidth")
plt.show()
