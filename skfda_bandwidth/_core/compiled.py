"""Loops that numba compiles on first use and caches on disk."""

import functools
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")


def compiled(loop: Callable[P, R]) -> Callable[P, R]:
    """Compile `loop` lazily, to run without the GIL under joblib's threads.

    numba's own ``parallel=True`` is avoided: it kills forked children.
    """

    @functools.cache
    def dispatcher() -> Any:
        import numba

        options: dict[str, Any] = {"nogil": True, "error_model": "numpy"}
        try:
            return numba.njit(loop, cache=True, **options)
        except RuntimeError:  # No writable folder for the cache.
            return numba.njit(loop, **options)

    @functools.wraps(loop)
    def run(*args: P.args, **kwargs: P.kwargs) -> R:
        result: R = dispatcher()(*args, **kwargs)
        return result

    return run
