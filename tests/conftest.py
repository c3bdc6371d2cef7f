"""Settings of the whole suite."""

import re

import matplotlib as mpl
from hypothesis import settings
from sklearn.base import BaseEstimator

mpl.use("agg")
settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=6
)
settings.register_profile(
    "thorough", database=None, deadline=None, max_examples=60
)
settings.load_profile("seeded")


def pytest_make_parametrize_id(val):
    if isinstance(val, BaseEstimator):
        return re.sub(r"\s|0x\w+", "", repr(val))
    return None
