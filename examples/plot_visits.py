"""
From a table of visits to predictions
=====================================

Each simulated child is weighed a few times, at ages of its own. The outcome
depends on the whole growth curve, which the model completes from all children.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from skfda_bandwidth import (
    AutoKernelRegressor,
    CurveCompleter,
    curves_from_long,
)

rng = np.random.default_rng(0)
size, pace = rng.normal(size=(2, 400))
child = np.repeat(np.arange(400), rng.integers(1, 8, 400))
age = rng.uniform(0, 24, len(child))
weight = 3.5 + 0.4 * size[child] + (1.7 + 0.25 * pace[child]) * np.sqrt(age)
visits = pd.DataFrame(
    {"child": child, "months": age, "kg": rng.normal(weight, 0.3)}
)
outcome = pd.Series(18 + size + 2 * pace + rng.normal(0, 0.4, 400))

# %%
# The outcome is matched to the curves by its index, the child.

X = curves_from_long(visits, id="child", time="months", values="kg")
known, new = X.iloc[:300], X.iloc[300:]
model = AutoKernelRegressor().fit(known, outcome)
print(f"R^2 on new children: {model.score(new, outcome):.2f}")

# %%
# The fewer the visits, the wider the interval.

completed = CurveCompleter().fit(known).transform(new)
figure, (left, right) = plt.subplots(
    1, 2, figsize=(9, 4), layout="constrained"
)
for seen, curve in zip(new.iloc[:5], completed, strict=False):
    (line,) = left.plot(curve.grid_points[0], curve.data_matrix.ravel())
    left.plot(seen.index, seen, "o", color=line.get_color())
left.set(xlabel="Age (months)", ylabel="Weight (kg)")
right.plot(new.map(len), np.diff(model.predict_interval(new)), ".")
right.set(xlabel="Visits", ylabel="Width of the 90% interval")
plt.show()
