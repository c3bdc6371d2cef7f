"""The link between the names in a file and the attributes of a class."""

from collections.abc import Callable
from typing import Generic, TypeVar

from .graph import Fields, Record

T = TypeVar("T")


class Layout(Generic[T]):
    """Writes some attributes of an object as a record, and reads them back.

    The names in the file are a promise, and the attributes are not. When one
    is renamed, only its entry changes.

    Args:
        build: Takes the attributes as keywords.
        attributes: The attribute that each field of the record holds.
    """

    def __init__(self, build: Callable[..., T], /, **attributes: str) -> None:
        self._build = build
        self._attributes = attributes

    def write(self, value: T) -> Record:
        """Return the record of an object."""
        return Record(
            {k: getattr(value, a) for k, a in self._attributes.items()}
        )

    def read(self, record: Fields, **others: object) -> T:
        """Return the object of a record, which may have further fields."""
        known = {a: record[k] for k, a in self._attributes.items()}
        return self._build(**known, **others)

    def write_any(self, value: T | None) -> Record | None:
        """Return the record of an object, or None for None."""
        return None if value is None else self.write(value)

    def read_any(self, record: Fields | None) -> T | None:
        """Return the object of a record, or None for None."""
        return None if record is None else self.read(record)
