"""Helpers for the state of a fitted estimator.

`VersionedEstimator` records the package's version in a pickle. `fresh_fit`
keeps the last fit if a new one fails. `memo` caches an attribute on first use.
"""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Generic, TypeVar, cast

from sklearn.base import BaseEstimator
from sklearn.exceptions import InconsistentVersionWarning

VERSION = "0.5.1"
_VERSION_KEY = "_skfda_bandwidth_version"


class VersionedEstimator(BaseEstimator):  # type: ignore[misc]
    """An estimator that warns if another version of the package pickled it.

    scikit-learn gives that warning for its own classes only.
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
    """Delete the fitted attributes, and restore them if the block raises.

    Fitted attributes are those whose names end in an underscore. After a
    failure, every attribute is again what it was before the block.
    """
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
        value = self._build(owner)
        # Later reads find the instance's attribute, and skip this method.
        vars(owner)[self._build.__name__] = value
        return value
