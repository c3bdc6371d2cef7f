"""
Inside scikit-fda's own estimators
==================================

The semimetrics are scikit-fda metrics, and the selectors fit into its
``KernelRegression``.
"""

import matplotlib.pyplot as plt
from skfda.ml.clustering import KMeans
from skfda.ml.regression import KernelRegression

from skfda_bandwidth import SelectorHatMatrix
from skfda_bandwidth.datasets import load_tecator
from skfda_bandwidth.metrics import DerivativeDistance, L2Distance
from skfda_bandwidth.selection import LocalKNeighborsSelector

spectra, contents = load_tecator(return_X_y=True)
fat = contents[:, 0]

# %%
# These options reproduce ``funopare.knn.lcv`` of R's npfda, whose test error
# on this split is 1.9152. The metric goes to both objects.

metric = DerivativeDistance(order=2, n_knots=20, n_nodes=6)
hat = SelectorHatMatrix(bandwidth=LocalKNeighborsSelector(), metric=metric)
model = KernelRegression(kernel_estimator=hat, metric=metric)
errors = model.fit(spectra[:160], fat[:160]).predict(spectra[160:]) - fat[160:]
print(f"Test MSE: {(errors**2).mean():.4f}")

# %%
# Clustering never sees the fat, yet under the second derivative its clusters
# are the lean and the fat samples.

_, axes = plt.subplots(
    1, 2, sharey=True, figsize=(9, 3.5), layout="constrained"
)
for ax, metric in zip(
    axes, [L2Distance(), DerivativeDistance(order=2)], strict=True
):
    labels = KMeans(n_clusters=2, metric=metric).fit_predict(spectra)
    ax.hist([fat[labels == 0], fat[labels == 1]], bins=20, stacked=True)
    ax.set(title=f"Clusters under {metric}", xlabel="Fat (%)")
plt.show()
