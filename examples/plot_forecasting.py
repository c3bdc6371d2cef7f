"""
Forecasting a functional time series
====================================

Each row is the last two days of an hourly series, and the response lies twelve
hours ahead. The windows overlap, so the model holds out each row together with
those around it.
"""

import matplotlib.pyplot as plt
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.signal import lfilter
from skfda import FDataGrid

from skfda_bandwidth import LocalLinearRegressor, NadarayaWatsonRegressor

hours = np.arange(24 * 120)
weather = lfilter([1], [1, -0.95], np.random.default_rng(0).normal(size=2880))
series = 4 * np.sin(2 * np.pi * hours / 24) + weather

spans = sliding_window_view(series, 48 + 12)
past, ahead = spans[:, :48], spans[:, -1]
train, test = slice(900), slice(960, None)  # No hour is in both.

# %%
# With ``gap=0`` each window is predicted from its own continuation, and the
# intervals are far too narrow.

for gap in 0, None:
    model = NadarayaWatsonRegressor(gap=gap).fit(past[train], ahead[train])
    low, high = model.predict_interval(past[test]).T
    covered = np.mean((low <= ahead[test]) & (ahead[test] <= high))
    print(f"gap_ = {model.gap_}: 90% intervals cover {covered:.0%}")

figure, (top, bottom) = plt.subplots(2, layout="constrained")
last = slice(-24 * 14, None)
top.fill_between(
    hours[last], low[last], high[last], alpha=0.3, label="interval"
)
top.plot(hours[last], ahead[last], "k", linewidth=1, label="observed")
top.set(xlabel="Hour", title="Twelve hours ahead")
top.legend(ncols=2)

# %%
# To forecast a whole curve, make the next day the response.

days = FDataGrid(series.reshape(-1, 24), np.arange(24))
model = LocalLinearRegressor().fit(days[:-2], days[1:-1])
bottom.plot(model.predict(days[-2]).data_matrix.ravel(), label="forecast")
bottom.plot(days[-1].data_matrix.ravel(), "k", linewidth=1, label="observed")
bottom.set(xlabel="Hour of the day", title="The last day")
bottom.legend()
plt.show()
