"""
Quickstart: fat from spectra
============================

Predict the fat content of meat from the bundled Tecator spectra, training on
the first 160 and testing on the last 55.
"""

import tempfile
import warnings
from pathlib import Path

import matplotlib.pyplot as plt
from skfda.ml.regression import KernelRegression
from sklearn.metrics import mean_squared_error

from skfda_bandwidth import (
    AutoKernelRegressor,
    BandwidthDisplay,
    EmptyNeighborhoodWarning,
    NadarayaWatsonRegressor,
    selection,
)
from skfda_bandwidth.datasets import load_tecator
from skfda_bandwidth.metrics import DerivativeDistance

spectra, contents = load_tecator(return_X_y=True)
X_train, X_test = spectra[:160], spectra[160:]
y_train, y_test = contents[:160, 0], contents[160:, 0]

# %%
# The automatic model needs no tuning. Its report says which views of the
# curves it relies on.

auto = AutoKernelRegressor().fit(X_train, y_train)
print(auto.report_.head(5).round(3).to_string(index=False))

# %%
# The classical estimator takes one semimetric and one bandwidth selector.
# Under a single bandwidth an unusual spectrum may have no neighbours. It then
# takes the fat of its nearest one, with a warning that we silence here;
# scikit-fda's ``KernelRegression`` would predict 0.

metric = DerivativeDistance(order=2)
models = {"AutoKernelRegressor": auto}
for selector in [
    selection.LeaveOneOutSelector(),
    selection.PenalizedSelector(),
    selection.KNeighborsSelector(),
    selection.LocalKNeighborsSelector(),
    selection.LocalCVSelector(),
    selection.ChagnyRocheSelector(),
    selection.BootstrapSelector(),
]:
    model = NadarayaWatsonRegressor(metric=metric, bandwidth=selector)
    models[type(selector).__name__] = model.fit(X_train, y_train)
for name, stock in [
    ("stock KernelRegression", KernelRegression()),
    ("  with our 2nd derivative", KernelRegression(metric=metric)),
]:
    models[name] = stock.fit(X_train, y_train)

print(f"\n{'Model':26} Test MSE")
with warnings.catch_warnings():
    warnings.simplefilter("ignore", EmptyNeighborhoodWarning)
    for name, model in models.items():
        error = mean_squared_error(y_test, model.predict(X_test))
        print(f"{name:26} {error:8.2f}")

# %%
# On the left, the automatic model's errors and its 90% prediction intervals.
# On the right, how the default selector chose its number of neighbours.

predicted = auto.predict(X_test)
low, high = auto.predict_interval(X_test, confidence_level=0.9).T

figure, (left, right) = plt.subplots(
    1, 2, figsize=(10, 4), layout="constrained"
)
left.axhline(0, color="black", linewidth=0.8)
left.errorbar(y_test, predicted - y_test, (high - low) / 2, fmt="o", alpha=0.7)
left.set(
    title="AutoKernelRegressor, with 90% intervals",
    xlabel="Measured fat (%)",
    ylabel="Predicted minus measured",
)
BandwidthDisplay.from_estimator(models["KNeighborsSelector"], ax=right)
right.set_title("KNeighborsSelector, second derivative")

# %%
# Without a screen, the figure goes to a file.

if plt.get_backend().lower() == "agg":
    path = Path(tempfile.mkdtemp()) / "quickstart.png"
    figure.savefig(path)
    print(f"\nThe figure is in {path}")
else:
    plt.show()
