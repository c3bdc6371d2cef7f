"""Turn objects into JSON and plain arrays, and back, by a table of kinds."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, TypeAlias, cast

import numpy as np
from numpy.typing import NDArray

Json: TypeAlias = "float | str | list[Json] | dict[str, Json] | None"
Array: TypeAlias = NDArray[np.generic]
Fields: TypeAlias = Mapping[str, object]


class Kind(NamedTuple):
    """How the objects of one class are stored.

    Attributes:
        name: Their name in the file, which may never change.
        cls: Their exact class, as a subclass may hold or do anything. Or the
            name of a class of scikit-fda, which is then not imported.
        fields: The attributes that are stored, between spaces, or a function
            that gives the stored values by name.
        build: Takes those as keywords; by default the class does.
    """

    name: str
    cls: type | str
    fields: str | Callable[..., Fields]
    build: Callable[..., object] | None = None

    def fields_of(self, value: object) -> Fields:
        """Return what is stored of an object."""
        if callable(self.fields):
            return self.fields(value)
        return {name: getattr(value, name) for name in self.fields.split()}


def not_storable(value: object) -> TypeError:
    """Return the error for a user's own function or object."""
    value = getattr(value, "func", value)
    name = getattr(value, "__name__", type(value).__name__)
    return TypeError(
        f"The model holds {name!r}, which cannot be saved, as a file holds no "
        "code. Use the metrics, selectors and kernels of this package, and "
        "text, numbers or dates as labels; or pickle the model."
    )


class Encoder:
    """Lists each object once, after those that it holds.

    Args:
        kinds: The classes that can be stored.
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
        self._kinds, self._store = {k.cls: k for k in kinds}, store
        # The objects stay alive here, so that no other takes their identity.
        self._known: dict[int, tuple[object, Json]] = {
            id(value): (value, {"constant": name})
            for name, value in constants.items()
        }

    def __call__(self, value: object) -> Json:
        """Return a plain value as it is, and for any other a reference."""
        if isinstance(value, np.number | np.bool_ | np.character):
            value = value.item()
        if isinstance(value, float) and not math.isfinite(value):
            return {"number": repr(value)}
        if value is None or type(value) in (bool, int, float, str):
            return cast(Json, value)
        if type(value) is list:
            return [self(item) for item in value]
        if id(value) not in self._known:
            self._known[id(value)] = value, self._reference(value)
        return self._known[id(value)][1]

    def _reference(self, value: object) -> Json:
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            return {"array": self._store(value)}
        kind = self._kinds.get(type(value))
        if kind is None and type(value).__module__.startswith("skfda."):
            kind = self._kinds.get(type(value).__name__)
        if kind is None:
            raise not_storable(value)
        fields = {k: self(v) for k, v in kind.fields_of(value).items()}
        self.objects.append({"kind": kind.name, "fields": fields})
        return {"object": len(self.objects) - 1}


class Decoder:
    """Builds the listed objects, and nothing that the table does not name."""

    def __init__(
        self,
        kinds: Sequence[Kind],
        constants: Fields,
        fetch: Callable[[str], Array],
    ) -> None:
        self._objects: list[object] = []
        self._builders = {k.name: k.build or cast(type, k.cls) for k in kinds}
        self._references: dict[str, Callable[..., object]] = {
            "object": self._objects.__getitem__,
            "array": fetch,
            "constant": constants.__getitem__,
            "number": float,
        }

    def add(self, kind: str, fields: dict[str, Json]) -> None:
        """Build the next object of the list."""
        values = {name: self(value) for name, value in fields.items()}
        self._objects.append(self._builders[kind](**values))

    def __call__(self, value: Json) -> object:
        """Return what a stored value stands for."""
        if isinstance(value, list):
            return [self(item) for item in value]
        if isinstance(value, dict):
            ((sort, key),) = value.items()
            return self._references[sort](key)
        return value
