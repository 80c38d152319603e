"""Local mode: the workers and the boosters on the threads of this process."""

from collections.abc import Iterator, Sequence

import numpy as np

from distboost.boosting.crew import Crew
from distboost.boosting.roles import Job, Query, Record, Worker
from distboost.vocabulary.settings import Placement, usable_cores


class ThreadTeam:
    executor = "threads"

    def __init__(self, job: Job, placement: Placement) -> None:
        self.workers = placement.workers or 1
        self.threads = placement.threads or max(1, usable_cores() // self.workers)
        self._shards, self._everyone = Crew(self.workers), Crew(self.workers * self.threads)
        self._crews = [self._everyone] if self.workers == 1 else [Crew(self.threads) for _ in range(self.workers)]
        self._boosters = job.boosters(range(job.booster_count), self._everyone)
        self._workers = [job.worker(crew, placement.device, beside=self._boosters) for crew in self._crews]

    def search(self, history: Sequence[np.ndarray], query: Query) -> list[np.ndarray]:
        def ask(task: tuple[Worker, Query]) -> np.ndarray:
            worker, shard = task
            for choice in history[worker.done :]:
                worker.advance(choice)
            return worker.search(shard)

        tasks = zip(self._workers, query.shards([1] * self.workers), strict=True)
        return self._shards.map(ask, [task for task in tasks if len(task[1].candidates)])

    def records(self, history: Sequence[np.ndarray], wait: bool) -> Iterator[Record]:
        for choice in history[self._boosters.done :]:
            yield self._boosters.advance(choice)

    def close(self) -> None:
        for crew in (self._shards, self._everyone, *self._crews):
            crew.close()
