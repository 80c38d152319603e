"""A round's search for stumps: what the shards are asked, and how their answers are joined."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from distboost.boosting.protocols import partition, stack


@dataclass(frozen=True)
class SearchRequest:
    """The NODEs to try as `candidates`, of which the `first` has this number in the whole search."""

    candidates: np.ndarray
    first: int = 0

    def __len__(self) -> int:
        return len(self.candidates)

    def shards(self, shares: Sequence[float]) -> list["SearchRequest"]:
        return [SearchRequest(self.candidates[part], self.first + part.start) for part in partition(len(self), shares)]

    def small(self) -> "SearchRequest":
        return SearchRequest(self.candidates[:16], self.first)


def reduce(shard_splits: Sequence[np.ndarray]) -> np.ndarray:
    """Keep each booster's split of least cost. A tie goes to the lowest candidate number."""
    if len(shard_splits) == 1:
        return shard_splits[0]
    stacked = stack(shard_splits)
    winners = np.lexsort((stacked["number"], stacked["cost"]), axis=0)[0]
    return stacked[winners, np.arange(len(winners))]
