"""Loops that numba compiles on first use and caches on disk."""

import functools
import os
import tempfile
import threading
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from platformdirs import user_cache_dir

P = ParamSpec("P")
R = TypeVar("R")

# Guards numba's global setting of the cache folder while it is changed.
_CONFIGURING = threading.Lock()


def compiled(loop: Callable[P, R]) -> Callable[P, R]:
    """Decorate a loop, so that numba compiles it when it is first called.

    The compiled loop releases the GIL, so Python threads can run it in
    parallel. numba's own threads are not used, because they can crash a forked
    process. If the cache on disk fails, the loop is compiled without it.
    """
    is_cached = True

    @functools.cache
    def dispatcher(cache: bool) -> Callable[P, R]:
        import numba

        with _CONFIGURING:
            # numba would write its cache beside the source, by default and
            # also if its folder is not writable. So name a folder in the
            # user's cache, and raise here if no file can be written to it.
            settings = vars(numba.config)
            chosen = settings["CACHE_DIR"]
            folder = chosen or user_cache_dir("skfda_bandwidth")
            if cache:
                os.makedirs(folder, exist_ok=True)
                tempfile.TemporaryFile(dir=folder).close()
            settings["CACHE_DIR"] = folder
            try:
                jit = numba.njit(cache=cache, nogil=True, error_model="numpy")
                compiled_loop: Callable[P, R] = jit(loop)
                return compiled_loop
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
