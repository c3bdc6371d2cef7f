"""A cache of the choices that two fits of the same rows have in common.

A *held-out rule* says which rows are hidden when a training row is predicted.
If it is unclear which rows are dependent, a model is fitted under a *strict*
rule and under a *lenient* one, which hides fewer. See "Dependent
rows" in docs/methods.md.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import TypeVar, cast

import numpy as np

from .._dependence.training import TrainingSet
from ..selection._held_out import HeldOutRule

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class SharedChoices:
    """Makes the costly choices of two fits once, under the strict rule.

    The choices are which metrics pass the screening, and what those learn from
    y. A fold of the strict rule hides all that the lenient one would, so a
    metric learnt without it gives valid held-out errors under both.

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
        """Return the cache for two fits; it may be one that shares nothing.

        Nothing is shared if the strict rule hides half the rows from some row.
        A label carries less information than a number, so classifiers also
        need a strict rule that has no gap and joins no further rows into
        samples.
        """
        rule = strict.rule
        is_thinned = rule.gap > 0 or not np.array_equal(
            rule.samples, lenient.rule.samples
        )
        if is_thinned and strict.response.classes is not None:
            return cls()
        hides_under_half = rule.n_hidden.max() < len(rule) / 2
        return cls(rule if hides_under_half else None)

    def once(
        self,
        owner: object,
        training: TrainingSet,
        choose: Callable[[TrainingSet], T],
    ) -> T:
        """Return `choose` of the training set under the strict rule, cached.

        The key is the identity of `owner`, such as a metric, and the response
        values. Without a rule, `choose` is called on `training` every time.
        """
        if self.rule is None:
            return choose(training)
        key = id(owner), training.response.values.tobytes()
        if key not in self.kept:
            # The owner is kept too, so that no other object takes its id.
            self.kept[key] = owner, choose(training.under_rule(self.rule))
        return cast(T, self.kept[key][1])

    def __reduce__(self) -> tuple[object, ...]:
        return SharedChoices, (self.rule,)


# Shares nothing: the default, for rows that are fitted under one rule only.
OWN_CHOICES = SharedChoices()
