"""
Looking at a bandwidth
======================

A bandwidth for curves cannot be judged by eye from a fitted line, as there is
none. These displays show what a selector saw and what it did.
"""

import matplotlib.pyplot as plt

from skfda_bandwidth import (
    BandwidthDisplay,
    NadarayaWatsonRegressor,
    NeighborsDisplay,
    compare_selectors,
)
from skfda_bandwidth.datasets import load_tecator
from skfda_bandwidth.metrics import DerivativeDistance
from skfda_bandwidth.selection import (
    BootstrapSelector,
    ChagnyRocheSelector,
    KNeighborsSelector,
    LeaveOneOutSelector,
    LocalKNeighborsSelector,
)

spectra, contents = load_tecator(return_X_y=True)
X, y, new = spectra[:160], contents[:160, 0], spectra[160:]
model = NadarayaWatsonRegressor(metric=DerivativeDistance(order=2))

# %%
# A global selector minimises one criterion.

model.set_params(bandwidth=LeaveOneOutSelector()).fit(X, y)
BandwidthDisplay.from_estimator(model)
plt.show()

# %%
# A local selector chooses anew for each curve. For one curve, Chagny and
# Roche's rule balances a bias and a variance term.

model.set_params(bandwidth=ChagnyRocheSelector()).fit(X, y)
_, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
BandwidthDisplay.from_estimator(model, new, ax=left)
BandwidthDisplay.from_estimator(model, new[10], ax=right)
left.set_title("All new curves")
right.set_title("One new curve")
plt.show()

# %%
# The neighbours behind that prediction lie at many heights: the second
# derivative sees only their shape.

NeighborsDisplay.from_estimator(model, new[10])
plt.show()

# %%
# To choose between selectors, cross-validate them on the training data.

selectors = [
    KNeighborsSelector(),
    LocalKNeighborsSelector(),
    ChagnyRocheSelector(),
    BootstrapSelector(),
]
print(compare_selectors(model, X, y, selectors=selectors).round(3))
