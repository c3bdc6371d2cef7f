"""How a fit replaces the last one, and how a pickle tells its version."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Generic, TypeVar, cast

from sklearn.base import BaseEstimator
from sklearn.exceptions import InconsistentVersionWarning

VERSION = "0.5.0"
_VERSION_KEY = "_skfda_bandwidth_version"


class VersionedEstimator(BaseEstimator):  # type: ignore[misc]
    """Warns when it is loaded by another version of the package.

    scikit-learn does that for its own classes only.
    """

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {_VERSION_KEY: VERSION}

    def __setstate__(self, state: dict[str, object]) -> None:
        made_by = state.pop(_VERSION_KEY, "unknown")
        if made_by != VERSION:
            warnings.warn(
                InconsistentVersionWarning(
                    estimator_name=f"{type(self).__name__} of skfda_bandwidth",
                    current_sklearn_version=VERSION,
                    original_sklearn_version=made_by,
                ),
                stacklevel=2,
            )
        self.__dict__.update(state)


@contextmanager
def fresh_fit(estimator: object) -> Iterator[None]:
    """Forget the last fit, but bring it back if the new one fails."""
    state = vars(estimator)
    before = dict(state)
    for name in before:
        if name.endswith("_"):
            del state[name]
    try:
        yield
    except BaseException:
        state.clear()
        state.update(before)
        raise


T = TypeVar("T")


class memo(Generic[T]):
    """``functools.cached_property`` without its lock.

    Before Python 3.12 that lock makes all instances wait for one another.
    """

    def __init__(self, build: Callable[[Any], T]) -> None:
        self._build = build
        self.__doc__ = build.__doc__

    def __get__(self, owner: object, kind: type | None = None) -> T:
        if owner is None:
            return cast(T, self)
        value = vars(owner)[self._build.__name__] = self._build(owner)
        return value
