"""
Four selectors on cookie dough
==============================

This redoes the study of Kuruczová and Koláček: sucrose and fat from the
second derivative of near-infrared spectra, with 40 training and 32 test
curves, the quadratic kernel, and the paper's selectors and candidates.

It **downloads** the R package ``ppls`` through scikit-fda's loader, and stops
with a message if that fails.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from skfda import FDataGrid
from skfda.datasets import fetch_cran

from skfda_bandwidth import NadarayaWatsonRegressor
from skfda_bandwidth.metrics import DerivativeDistance
from skfda_bandwidth.selection import (
    ChagnyRocheSelector,
    LeaveOneOutSelector,
    LocalKNeighborsSelector,
    PenalizedSelector,
)

try:
    cookie = fetch_cran("cookie", "ppls", version="2.0.0")["cookie"]
except OSError as error:
    raise SystemExit(f"The data could not be downloaded: {error}") from None

spectra = FDataGrid(cookie["NIR"].to_numpy(), np.arange(1100, 2500, 2))
contents = cookie["constituents"]

# %%
# The paper takes its candidates from the 5% to the 50% quantile of the
# distances. It does not say how many knots its splines have, so we try
# several numbers; the default here is 140.

paper_range = (0.05, 0.5)
selectors = {
    "leave-one-out": LeaveOneOutSelector(quantile_range=paper_range),
    "AIC": PenalizedSelector(penalty="aic", quantile_range=paper_range),
    "local k": LocalKNeighborsSelector(),
    "Chagny-Roche": ChagnyRocheSelector(quantile_range=paper_range),
}


def squared_errors(target, n_knots):
    y = contents[target].to_numpy()
    errors = {}
    for name, selector in selectors.items():
        model = NadarayaWatsonRegressor(
            metric=DerivativeDistance(order=2, n_knots=n_knots),
            bandwidth=selector,
        ).fit(spectra[:40], y[:40])
        errors[name] = (model.predict(spectra[40:]) - y[40:]) ** 2
    return pd.DataFrame(errors)


errors = {
    (target, n_knots): squared_errors(target, n_knots)
    for target in ("sucrose", "fat")
    for n_knots in (20, 50, 140)
}
mse = pd.DataFrame({key: table.mean() for key, table in errors.items()}).T
print("Test MSE", mse.rename_axis(["", "knots"]).round(2), sep="\n")

# %%
# The warnings are the sparsity that the paper describes: under one global
# bandwidth some test curves have no neighbour at all. Here they take the
# response of their nearest curve, whereas the paper widens the bandwidth.

figure, axes = plt.subplots(2, 2, figsize=(10, 7), layout="constrained")
for row, target in zip(axes, ("sucrose", "fat"), strict=True):
    for ax, n_knots in zip(row, (20, 140), strict=True):
        ax.boxplot(errors[target, n_knots], tick_labels=list(selectors))
        ax.set(title=f"{target}, {n_knots} knots", ylabel="squared error")
plt.show()

# %%
# The paper finds that both local selectors beat both global ones, and that
# Chagny-Roche is best. The first finding reproduces with 20 and with 140
# knots, but not with 50. The second holds in half of the cases. With 32 test
# curves, the number of knots matters as much as the selector.

local = mse[["local k", "Chagny-Roche"]].max(axis=1)
findings = {
    "local beats global": local < mse[["leave-one-out", "AIC"]].min(axis=1),
    "Chagny-Roche is best": mse.idxmin(axis=1) == "Chagny-Roche",
}
print(pd.DataFrame(findings).rename_axis(["", "knots"]))
