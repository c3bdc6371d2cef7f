"""Checks of parameters, values and sizes, with the errors they raise."""

import inspect
import math
import warnings
from collections.abc import Iterable, Sized
from numbers import Integral, Real
from typing import TypeAlias, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn import get_config
from sklearn.utils import check_scalar

# One candidate or several.
Counts: TypeAlias = int | Iterable[int]
Numbers: TypeAlias = float | Iterable[float]

# A longer list of candidates is refused, as it would only cost time.
MAX_CANDIDATES = 10_000
# The largest array to allocate, unless scikit-learn's working_memory is more.
_MEMORY_LIMIT_MIB = 2048
# Beyond this, or below its inverse, sums of squares come close to overflowing
# or underflowing in float64.
LARGEST_MAGNITUDE = 1e140


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the line that called into this package."""
    package = __name__.split(".")[0]
    frame = inspect.currentframe()
    level = 1
    while frame and frame.f_globals.get("__name__", "").startswith(package):
        frame = frame.f_back
        level = level + 1
    warnings.warn(message, category, stacklevel=level)


def redefines(cls: type, method: str, declaration: str) -> bool:
    """Whether a class overrides a method without renewing a claim about it.

    `declaration` names a class attribute that describes `method`. The result
    is true if, going from `cls` up through its ancestors, the method is
    defined in an earlier class than the attribute.
    """
    for ancestor in cls.__mro__:
        if declaration in vars(ancestor) or method in vars(ancestor):
            return declaration not in vars(ancestor)
    return False


def check_number(
    value: object,
    name: str,
    *,
    minimum: float | None = None,
    below: float = math.inf,
) -> float:
    """Return a finite number of at least `minimum` (by default, positive)."""
    if isinstance(value, Real) and not isinstance(value, bool):
        number = float(value)
        large_enough = number > 0 if minimum is None else number >= minimum
        if large_enough and number < below:
            return number
    wanted = "a positive" if minimum is None else "a"
    lower = "" if minimum is None else f" of at least {minimum:g}"
    upper = "" if below == math.inf else f" below {below:g}"
    raise ValueError(
        f"{name} must be {wanted} finite number{lower}{upper}, got {value!r}."
    )


def check_integer(
    value: object,
    name: str,
    *,
    minimum: int = 1,
    maximum: int | None = None,
    because: str = "",
) -> int:
    """Return an integer within bounds; `because` explains the upper one."""
    is_integer = isinstance(value, Integral) and not isinstance(value, bool)
    if not is_integer or (number := int(cast(int, value))) < minimum:
        raise ValueError(
            f"{name} must be an integer of at least {minimum}, got {value!r}."
        )
    if maximum is not None and number > maximum:
        raise ValueError(
            f"{name}={value} is too large{because}. Use at most {maximum}."
        )
    return number


def check_flag(value: object, name: str) -> bool:
    """Return `value` as a bool, and refuse any other type."""
    check_scalar(value, name, (bool, np.bool_))
    return bool(value)


def check_candidates(values: object, name: str) -> list[object]:
    """Return one candidate, or a sequence of them, as a list."""
    if isinstance(values, str) or not isinstance(values, Iterable):
        return [values]
    if not isinstance(values, Sized) or len(values) == 0:
        raise ValueError(
            f"{name} must be a list with at least one candidate, got "
            f"{values!r}. Pass None for the default candidates."
        )
    if len(values) > MAX_CANDIDATES:
        raise ValueError(
            f"{name} holds {len(values)} candidates, above the limit of "
            f"{MAX_CANDIDATES}. Pass fewer; 50 are usually enough."
        )
    return list(values)


def check_numbers(values: object, name: str) -> NDArray[np.float64]:
    """Return one positive candidate or several, distinct and ascending."""
    given = check_candidates(values, name)
    return np.unique([check_number(value, name) for value in given])


def check_several(n_curves: int) -> None:
    """Refuse a single curve, as leaving it out would leave none."""
    if n_curves < 2:
        raise ValueError(
            "Nothing can be selected from 1 sample. Pass at least 2 curves."
        )


def check_not_class(value: object, name: str) -> None:
    """Refuse a class where an instance is due."""
    if isinstance(value, type):
        raise TypeError(
            f"{name} must be an instance, got the class {value.__name__}. "
            f"Add parentheses: {value.__name__}()."
        )


def check_finite(
    values: NDArray[np.float64], name: str, advice: str = ""
) -> None:
    """Refuse NaN, infinity and numbers whose square overflows."""
    if values.size == 0:
        return
    if -LARGEST_MAGNITUDE < values.min() <= values.max() < LARGEST_MAGNITUDE:
        return
    where = tuple(np.argwhere(~(np.abs(values) < LARGEST_MAGNITUDE))[0])
    value = values[where]
    place = f"row {where[0]}"
    if len(where) > 1 and values.shape[1] > 1:
        place += f", position {where[1]}"
    if np.isfinite(value):
        raise ValueError(
            f"{name} contains {value:g} at {place}, above the limit of "
            f"{LARGEST_MAGNITUDE:g}. Rescale it."
        )
    raise ValueError(
        f"{name} contains {'NaN' if np.isnan(value) else 'infinity'} at "
        f"{place}. Drop that row or fill the value in.{advice}"
    )


def check_returned(
    values: ArrayLike,
    shape: tuple[int, ...],
    source: str,
    *,
    positive: bool = False,
) -> NDArray[np.float64]:
    """Return what a metric, kernel or selector gave, if it is usable."""
    array = np.asarray(values, dtype=np.float64)
    if array.shape != shape:
        raise ValueError(
            f"The {source} returned shape {array.shape}. Make it return "
            f"shape {shape}."
        )
    lowest = array.min()
    highest = array.max()
    low_is_valid = lowest > 0 if positive else lowest >= 0
    if not (low_is_valid and highest < np.inf):
        bad = highest if low_is_valid else lowest
        raise ValueError(
            f"The {source} returned {'NaN' if np.isnan(bad) else bad}. Make "
            f"it return finite, {'positive' if positive else 'non-negative'} "
            "values."
        )
    return array


def check_memory(n_values: int, what: str, remedy: str) -> None:
    """Refuse to allocate `n_values` floats if they exceed the memory limit.

    The error names the array as `what`, and advises `remedy`.
    """
    limit = max(_MEMORY_LIMIT_MIB, get_config()["working_memory"])
    needed = 8 * n_values / 2**20
    if needed > limit:
        raise ValueError(
            f"{what} would take {needed / 1024:.1f} GiB of memory, above the "
            f"limit of {limit / 1024:.3g} GiB. {remedy}, or raise the limit "
            f"with sklearn.set_config(working_memory={math.ceil(needed)})."
        )
