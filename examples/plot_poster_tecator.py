"""
Mixed covariates: Tecator with water and protein
================================================

The first table of the poster by Datzira, Cabaña and Fernández predicts fat
from a spectrum and two numbers. Its model is a weighted sum of distances under
the exponential kernel, with the learnt weights in place of a bandwidth.

The poster's split is unknown; this uses the data set's own 129 / 86.
"""

import matplotlib.pyplot as plt
import pandas as pd
from sklearn.metrics import mean_squared_error

from skfda_bandwidth import NadarayaWatsonRegressor, WeightsDisplay
from skfda_bandwidth.datasets import load_tecator
from skfda_bandwidth.kernels import exponential
from skfda_bandwidth.metrics import (
    DerivativeDistance,
    HausdorffDistance,
    L2Distance,
    WassersteinDistance,
    WeightedSumDistance,
)

X = load_tecator(as_frame=True).frame
fat = X.pop("fat")

rows = {}
for name, metric, published in [
    ("L2", L2Distance(), 2.055),
    ("Hausdorff of values", HausdorffDistance(time_scale=0), 1.963),
    ("Wasserstein", WassersteinDistance(), 1.963),
    ("second derivative", DerivativeDistance(order=2), None),
]:
    model = NadarayaWatsonRegressor(
        metric=WeightedSumDistance(metrics=metric),
        kernel=exponential,
        bandwidth=1,
    ).fit(X[:129], fat[:129])
    rows[name] = {
        "test MSE": mean_squared_error(fat[129:], model.predict(X[129:])),
        "poster (split unknown)": published,
        **model.metric_.weights_,
    }
print(pd.DataFrame.from_dict(rows, orient="index").round(3).to_string())

# %%
# Under the poster's three distances the spectrum gets no weight:
# water and protein do the work, which is why the three errors agree. Only its
# second derivative adds something.

WeightsDisplay.from_estimator(model)
plt.show()
