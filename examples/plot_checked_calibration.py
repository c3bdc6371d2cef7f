"""
From a laboratory table to a checked calibration
================================================

Each sample was scanned three times, and one laboratory value has a slipped
decimal point. The model is told neither.
"""

import warnings

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from skfda_bandwidth import (
    AutoKernelRegressor,
    DiagnosticsDisplay,
    ImportanceDisplay,
)
from skfda_bandwidth.datasets import load_tecator

spectra, contents = load_tecator(return_X_y=True)
rng = np.random.default_rng(0)
labels = [f"{wavelength:.2f} nm" for wavelength in spectra.grid_points[0]]


def scanned(samples):
    values = spectra.data_matrix[samples, :, 0]
    values = values + rng.normal(0, 2e-5, values.shape)
    table = pd.DataFrame(values, [f"S{i}" for i in samples], labels)
    return table.assign(fat=contents[samples, 0])


table = scanned(np.repeat(np.arange(120), 3))
table.loc["S31", "fat"] *= 10

# %%
# The fit finds the scans of each sample, and names the rows it sets aside.

with warnings.catch_warnings(record=True) as caught:
    model = AutoKernelRegressor().fit(table[labels], table["fat"])
print(caught[0].message)

diagnosis = model.diagnose()
print(diagnosis[diagnosis["suspect"]].round(2))
DiagnosticsDisplay.from_estimator(model)

# %%
# Check it on new samples, and see which wavelengths it relies on.

new = scanned(np.arange(160, 215))
low, high = model.predict_interval(new[labels]).T
print(f"90% intervals cover {new['fat'].between(low, high).mean():.0%}")
ImportanceDisplay.from_estimator(model, new[labels], new["fat"])

# %%
# In service, a spectrum with a faulty channel draws a warning, and an interval
# that nobody would act on.

incoming = new[labels][:3].copy()
incoming.iloc[1, 40] *= 1.1
with warnings.catch_warnings(record=True) as caught:
    print(model.predict_interval(incoming).round(1))
print(caught[0].message)
plt.show()
