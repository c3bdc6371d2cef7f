"""Settings of the whole suite."""

import os
import re

import matplotlib as mpl
from hypothesis import settings
from sklearn.base import BaseEstimator
from threadpoolctl import threadpool_limits

mpl.use("agg")
settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=6
)
settings.register_profile(
    "thorough", database=None, deadline=None, max_examples=60
)
settings.load_profile("seeded")

if "PYTEST_XDIST_WORKER" in os.environ:  # The workers already fill the cores.
    threadpool_limits(1)


def pytest_make_parametrize_id(val):
    if isinstance(val, BaseEstimator):
        return re.sub(r"\s|0x\w+", "", repr(val))
    return None
