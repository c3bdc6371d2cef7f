"""
A calibration through its life
==============================

Choose samples, fit, validate, save and load; then assess new spectra, notice
that a second spectrometer differs, and adapt to it.
"""

import tempfile

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from skfda_bandwidth import (
    AutoKernelRegressor,
    ValidationDisplay,
    drift_test,
    load,
    save,
    select_samples,
    validate,
)
from skfda_bandwidth.datasets import load_tecator

curves, contents = load_tecator(return_X_y=True)
grid, names = curves.grid_points[0], [f"S{i}" for i in range(len(curves))]
spectra = pd.DataFrame(curves.data_matrix[..., 0], names, grid)
fat = pd.Series(contents[:, 0], names, name="fat")
archive, later = spectra[:160], spectra[160:]

# %%
# The laboratory analyses 100 samples that span the archive. Others validate.

chosen = archive.index[select_samples(archive, 100)]
model = AutoKernelRegressor().fit(spectra.loc[chosen], fat[chosen])
report = validate(model, later, fat[later.index])
print(report)
ValidationDisplay(report=report).plot()

with tempfile.TemporaryDirectory() as folder:
    save(model, f"{folder}/fat.zip")
    model = load(f"{folder}/fat.zip")

# %%
# In service, each spectrum gets a status. One has a faulty channel.

incoming = later[:4].copy()
incoming.iloc[1, 40] *= 1.05
print(model.assess(incoming).round(2).to_string())

# %%
# A second spectrometer, simulated here, has half the points, another baseline,
# and wavelengths that are off by a nanometre.

coarse = np.linspace(850, 1050, 50)
values = curves(np.minimum(coarse + 1, 1050))[..., 0] + 0.05 * np.sin(
    coarse / 20
)
second = pd.DataFrame(values, names, coarse)
batch = second[160:]
print(f"Drift: p = {drift_test(model, batch).pvalue}")

# %%
# Ten standards, measured on both instruments, carry the model over.

standards = archive.index[select_samples(archive, 10)]
adapted = model.adapt(
    second.loc[standards], fat[standards], paired_with=spectra.loc[standards]
)
_, axes = plt.subplots(1, 2, figsize=(9, 4), layout="constrained")
for ax, name, each in zip(
    axes, ["As it was", "Adapted"], [model, adapted], strict=True
):
    shown = ValidationDisplay.from_estimator(
        each, batch, fat[batch.index], ax=ax
    )
    ax.set_title(f"{name}: RMSEP {shown.report.scores['rmsep']:.2f}")
plt.show()
