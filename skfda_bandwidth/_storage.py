"""What a pickle holds, and what is worked out again after loading."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Generic, TypeVar

from sklearn.base import BaseEstimator
from sklearn.exceptions import InconsistentVersionWarning

T = TypeVar("T")
Owner = TypeVar("Owner", bound="Rebuilding")

VERSION = "0.2.0"
_VERSION_KEY = "_skfda_bandwidth_version"


class derived(Generic[Owner, T]):
    """A cached property that follows from the rest, and so is not pickled.

    Before Python 3.12, functools' own makes all instances wait for one lock.
    """

    def __init__(self, build: Callable[[Owner], T]) -> None:
        self._build, self.__doc__ = build, build.__doc__

    def __get__(self, owner: Owner, kind: type | None = None) -> T:
        if owner is None:
            return self
        value = vars(owner)[self._build.__name__] = self._build(owner)
        return value


class Rebuilding:
    """An object whose `derived` properties stay out of its pickle."""

    def __getstate__(self) -> dict[str, object]:
        return self._without_derived(vars(self))

    def _forget_derived(self) -> None:
        for name in vars(self).keys() - self._without_derived(vars(self)):
            del vars(self)[name]

    def _without_derived(self, state: dict[str, object]) -> dict[str, object]:
        return {
            name: value
            for name, value in state.items()
            if not isinstance(getattr(type(self), name, None), derived)
        }


class VersionedEstimator(Rebuilding, BaseEstimator):  # type: ignore[misc]
    """Warns when it is loaded by another version of the package.

    scikit-learn does that for its own classes only.
    """

    def __getstate__(self) -> dict[str, object]:
        return super().__getstate__() | {_VERSION_KEY: VERSION}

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
