"""A Euclidean sum with the weights that the weighted sum learns."""

from typing import Any

from .._core.inputs import TrainingInput
from .._core.typing import Floats
from ._euclidean_sum import EuclideanSumDistance
from ._weighted_sum import WeightedSumDistance


class RelevanceDistance(EuclideanSumDistance):
    """Lets the automatic models fit linearly on the covariates that matter."""

    def __init__(self, *, random_state: Any = 0) -> None:
        super().__init__()
        self.random_state = random_state

    @property
    def uses_response(self) -> bool:
        return True

    def _chosen_weights(
        self, training: TrainingInput, y: Any, names: list[Any]
    ) -> Floats:
        teacher = WeightedSumDistance(random_state=self.random_state)
        weights: Floats = teacher.fit(training.data, y).weights_.to_numpy()
        return weights.copy()
