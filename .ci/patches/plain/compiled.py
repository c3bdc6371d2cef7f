"""Loops that numba compiles on first use."""

import functools

import numba

compiled = functools.partial(numba.njit, cache=True, error_model="numpy")
