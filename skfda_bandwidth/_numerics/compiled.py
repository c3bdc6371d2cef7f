"""Loops that numba compiles on first use and caches on disk."""

import functools
import os
import tempfile
import threading
from collections.abc import Callable
from typing import ParamSpec, TypeVar, cast

from platformdirs import user_cache_dir

P = ParamSpec("P")
R = TypeVar("R")

_CONFIGURING = threading.Lock()


def compiled(loop: Callable[P, R]) -> Callable[P, R]:
    """Compile lazily, without the GIL; numba's own threads kill forks."""
    is_cached = True

    @functools.cache
    def dispatcher(cache: bool) -> Callable[P, R]:
        import numba

        with _CONFIGURING:
            # Not beside the source, numba's default and also its fallback.
            settings = vars(numba.config)
            chosen = settings["CACHE_DIR"]
            folder = chosen or user_cache_dir("skfda_bandwidth")
            if cache:
                os.makedirs(folder, exist_ok=True)
                tempfile.TemporaryFile(dir=folder).close()
            settings["CACHE_DIR"] = folder
            try:
                jit = numba.njit(cache=cache, nogil=True, error_model="numpy")
                return cast(Callable[P, R], jit(loop))
            finally:
                settings["CACHE_DIR"] = chosen

    @functools.wraps(loop)
    def run(*args: P.args, **kwargs: P.kwargs) -> R:
        nonlocal is_cached
        try:
            return dispatcher(is_cached)(*args, **kwargs)
        except Exception:  # A damaged cache may raise anything.
            is_cached = False
            return dispatcher(False)(*args, **kwargs)

    return run
