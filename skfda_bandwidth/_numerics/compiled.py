"""Loops that numba compiles on first use and caches on disk."""

import functools
import threading
from collections.abc import Callable
from functools import partial
from typing import ParamSpec, TypeVar, cast

from platformdirs import user_cache_dir

P = ParamSpec("P")
R = TypeVar("R")

_CONFIGURING = threading.Lock()


def compiled(loop: Callable[P, R]) -> Callable[P, R]:
    """Compile `loop` lazily, to run without the GIL under joblib's threads.

    numba's own ``parallel=True`` is avoided: it kills forked children.
    """

    @functools.cache
    def dispatcher() -> Callable[P, R]:
        import numba

        jit = partial(numba.njit, loop, nogil=True, error_model="numpy")
        with _CONFIGURING:
            # Not beside the source, numba's default: pip would leave those
            # files behind, and their folder would shadow a later install.
            settings = vars(numba.config)
            chosen = settings["CACHE_DIR"]
            settings["CACHE_DIR"] = chosen or user_cache_dir("skfda_bandwidth")
            try:
                return cast(Callable[P, R], jit(cache=True))
            except RuntimeError:  # No writable folder for the cache.
                return cast(Callable[P, R], jit())
            finally:
                settings["CACHE_DIR"] = chosen

    @functools.wraps(loop)
    def run(*args: P.args, **kwargs: P.kwargs) -> R:
        return dispatcher()(*args, **kwargs)

    return run
