"""Work that does not depend on y, kept while several targets are fitted."""

from collections import deque
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar, cast

from .arrays import Floats

T = TypeVar("T")


@dataclass(eq=False)
class SharedWork:
    """Keeps nothing, unless it was opened by `shared_by`.

    Attributes:
        targets: All the responses, by row of X and target.
        kept: For each owner, its latest results and what they were for.
    """

    targets: Floats | None = None
    kept: dict[int, deque[tuple[object, Hashable, object]]] | None = None

    def once(self, owner: object, key: Hashable, build: Callable[[], T]) -> T:
        """Return what `build` gave for this very object and key."""
        if self.kept is None:
            return build()
        # One result for a heat and one for a final. Targets that are known on
        # different rows share nothing, and must not fill the memory.
        latest = self.kept.setdefault(id(owner), deque(maxlen=2))
        for _, known, result in list(latest):
            if known == key:
                return cast(T, result)
        latest.append((owner, key, found := build()))
        return found

    def __reduce__(self) -> tuple[object, ...]:
        return SharedWork, ()


@contextmanager
def shared_by(targets: Floats) -> Iterator[SharedWork]:
    """Keep work until the block ends, if there are several targets."""
    shared = SharedWork(targets, {}) if targets.shape[1] > 1 else SharedWork()
    try:
        yield shared
    finally:
        shared.targets = shared.kept = None
