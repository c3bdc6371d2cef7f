"""Turn objects into JSON and plain arrays, and back, by a table of kinds."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, TypeAlias, cast

import numpy as np
from numpy.typing import NDArray

Json: TypeAlias = "float | str | list[Json] | dict[str, Json] | None"
Array: TypeAlias = NDArray[np.generic]
Fields: TypeAlias = Mapping[str, object]
Readers: TypeAlias = Mapping[str, Callable[..., object]]


class Record(dict[str, object]):
    """Named values that are part of one object, and are stored within it."""


class Kind(NamedTuple):
    """How one concept of the format is written and read.

    Attributes:
        name: Its name in the file, which may never change.
        holds: Tells whether an object is of this kind.
        write: Returns the fields of such an object.
        read: Takes those fields as keywords, and returns the object.
    """

    name: str
    holds: Callable[[object], bool]
    write: Callable[..., Fields]
    read: Callable[..., object]


def exactly(*classes: type) -> Callable[[object], bool]:
    """Match these classes but no subclass, which may hold or do anything."""
    return lambda value: type(value) in classes


class Encoder:
    """Lists each object once, after those that it holds.

    Args:
        kinds: What can be stored.
        constants: Single objects that can, such as kernels, by name.
        store: Keeps an array, and returns its name.
    """

    def __init__(
        self,
        kinds: Sequence[Kind],
        constants: Fields,
        store: Callable[[Array], str],
    ) -> None:
        self.objects: list[Json] = []
        self._kinds = kinds
        self._store = store
        # The objects stay alive here, so that no other takes their identity.
        self._known: dict[int, tuple[object, Json]] = {
            id(value): (value, {"constant": name})
            for name, value in constants.items()
        }

    def __call__(self, value: object) -> Json:
        """Return a plain value as it is, and for any other a reference."""
        is_number = isinstance(
            value, np.integer | np.floating | np.bool_ | np.str_
        )
        if is_number and not isinstance(value, np.timedelta64):
            value = cast(np.generic, value).item()
        if isinstance(value, float) and not math.isfinite(value):
            return {"number": repr(value)}
        if value is None or type(value) in (bool, int, float, str):
            return cast(Json, value)
        if type(value) is list:
            return [self(item) for item in value]
        if type(value) is Record:
            return {"record": self._fields(value)}
        if id(value) not in self._known:
            self._known[id(value)] = value, self._reference(value)
        return self._known[id(value)][1]

    def _fields(self, fields: Fields) -> Json:
        return {name: self(value) for name, value in fields.items()}

    def _reference(self, value: object) -> Json:
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            return {"array": self._store(value)}
        for kind in self._kinds:
            if kind.holds(value):
                fields = self._fields(kind.write(value))
                self.objects.append({"kind": kind.name, "fields": fields})
                return {"object": len(self.objects) - 1}
        raise _refusal(value)


def _refusal(value: object) -> TypeError:
    """Return the error for what no kind holds: code, or an unusual label."""
    value = getattr(value, "func", value)
    if callable(value) or hasattr(value, "fit"):
        name = getattr(value, "__name__", type(value).__name__)
        return TypeError(
            f"The model holds {name!r}, which cannot be saved, as a file "
            "holds no code. Use the metrics, selectors and kernels of this "
            "package, or pickle the model."
        )
    return TypeError(
        f"The model holds a {type(value).__name__}, {value!r:.60}, which "
        "cannot be saved. Use text, numbers, dates or tuples of them as "
        "labels and parameters, and fit again; or pickle the model."
    )


class Decoder:
    """Builds the listed objects, and nothing that the readers do not name."""

    def __init__(
        self,
        readers: Readers,
        constants: Fields,
        fetch: Callable[[str], Array],
    ) -> None:
        self._objects: list[object] = []
        self._readers = readers
        self._references: Readers = {
            "object": self._objects.__getitem__,
            "array": fetch,
            "constant": constants.__getitem__,
            "number": float,
            "record": self._fields,
        }

    def add_all(self, objects: Json) -> None:
        """Build the objects of a file's list, in their order."""
        for entry in cast(list[dict[str, Json]], objects):
            read = self._readers[cast(str, entry["kind"])]
            fields = self._fields(cast(dict[str, Json], entry["fields"]))
            self._objects.append(read(**fields))

    def __call__(self, value: Json) -> object:
        """Return what a stored value stands for."""
        if isinstance(value, list):
            return [self(item) for item in value]
        if isinstance(value, dict):
            ((sort, key),) = value.items()
            return self._references[sort](key)
        return value

    def _fields(self, fields: dict[str, Json]) -> Record:
        return Record({name: self(value) for name, value in fields.items()})
