"""One immutable version of a model."""

from dataclasses import dataclass
from typing import Any

from features.items import Array, Items
from features.pipeline import State, transform
from features.spec import Spec
from pricing.market_filter import Drift
from pricing.pool import Pool
from pricing.quantiles import Quantiles
from pricing.seen import Experience, Recall


@dataclass(frozen=True, eq=False)
class Model:
    state: State
    experience: Experience
    quantiles: Quantiles
    drift: Drift
    pool: Pool  # of sales to show as comparables
    snapshot: dict[str, Array]  # of the training features, for the skew check
    card: dict[str, Any]  # what a person would ask about it: data, scores, an example
    last_id: int  # of the sales that it has learned from

    @property
    def spec(self) -> Spec:
        return self.state.spec

    @property
    def last_day(self) -> float:
        return self.state.last_day

    def frozen(self, items: Items) -> tuple[Array, Recall, Array]:
        """The features, what was seen of such items, and the log quantiles before the market's adjustment."""
        matrix, recall = transform(self.state, items), self.experience.recall(self.spec, items)
        return matrix, recall, self.quantiles(matrix, recall)
