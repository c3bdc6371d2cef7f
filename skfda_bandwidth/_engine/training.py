"""The data that an estimator learns from."""

from dataclasses import dataclass

from .._data.inputs import InputForm, take_rows
from .._data.responses import Response
from .._typing import Data, Indices
from .held_out import HeldOutRule


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """Checked curves and responses, and the rule that holds rows out."""

    form: InputForm
    data: Data
    response: Response
    rule: HeldOutRule

    def __len__(self) -> int:
        return len(self.rule)

    def subset(self, rows: Indices) -> "TrainingSet":
        """Keep some rows, given in ascending order."""
        return TrainingSet(
            self.form,
            take_rows(self.data, rows),
            self.response.subset(rows),
            self.rule.subset(rows),
        )
