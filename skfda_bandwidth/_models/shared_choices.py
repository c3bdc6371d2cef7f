"""What two fits of the same rows, under two held-out rules, choose once."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import TypeVar, cast

import numpy as np

from .._dependence.training import TrainingSet
from ..selection._held_out import HeldOutRule

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class SharedChoices:
    """Makes the costly choices of two fits under the stricter of their rules.

    The choices are which metrics reach the final, and what those learn from
    y. A fold of the strict rule hides all that the lenient one would, so its
    metric gives honest held-out errors under both.

    Attributes:
        rule: The strict rule; without one, each fit chooses for itself.
        kept: The choices so far. They only save time: a worker in another
            process gets none, and makes the same ones again.
    """

    rule: HeldOutRule | None = None
    kept: dict[Hashable, tuple[object, object]] = field(default_factory=dict)

    @classmethod
    def between(
        cls, strict: TrainingSet, lenient: TrainingSet
    ) -> "SharedChoices":
        """Share, unless the strict rule leaves too little to choose by.

        A label tells less than a number. So classes share only if the strict
        rule has no gap and joins no further rows into samples.
        """
        rule = strict.rule
        is_thinned = rule.gap > 0 or not np.array_equal(
            rule.samples, lenient.rule.samples
        )
        if is_thinned and strict.response.classes is not None:
            return cls()
        return cls(rule if rule.n_hidden.max() < len(rule) / 2 else None)

    def once(
        self,
        owner: object,
        training: TrainingSet,
        choose: Callable[[TrainingSet], T],
    ) -> T:
        """Return what `choose` gives for this very object and response."""
        if self.rule is None:
            return choose(training)
        key = id(owner), training.response.values.tobytes()
        if key not in self.kept:
            # The owner is kept too, so that no other object takes its id.
            self.kept[key] = owner, choose(training.under_rule(self.rule))
        return cast(T, self.kept[key][1])

    def __reduce__(self) -> tuple[object, ...]:
        return SharedChoices, (self.rule,)


# For a fit that is the only one of its rows.
OWN_CHOICES = SharedChoices()
