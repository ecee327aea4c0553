"""How the workers of one fit agree on a value: parts are merged up a tree of actors, and a verdict comes down."""

import asyncio
import queue
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, TypeVar

import cloudpickle
import numpy as np
from distributed import Actor

from ordboost.boosting.loop import WorkerLost

Part = TypeVar("Part")
FAN_IN = 4  # children of each worker
POLL_SECONDS = 0.2  # between checks that a wait can still end


@dataclass
class Traffic:
    """What one worker has exchanged with its parent."""

    n_bytes: int = 0
    round_trips: int = 0


class Team:
    """One worker's end. All workers must make the same calls in the same order. Rank 0 is the root."""

    def __init__(self, rank: int, size: int, is_wanted: Callable[[], bool]) -> None:
        self.rank, self.is_wanted = rank, is_wanted
        self.parent: Actor | None = None
        self.traffic = Traffic()
        children = range(rank * FAN_IN + 1, min((rank + 1) * FAN_IN + 1, size))
        self._reports: dict[int, queue.SimpleQueue[tuple[bytes, Future[bytes]]]] = {
            child: queue.SimpleQueue() for child in children
        }

    def join(self, actors: Sequence[Actor]) -> None:
        self.parent = actors[(self.rank - 1) // FAN_IN] if self.rank else None

    async def hear(self, child: int, part: bytes) -> bytes:
        """Take a child's part, and answer once there is a verdict."""
        verdict: Future[bytes] = Future()
        self._reports[child].put((part, verdict))
        return await asyncio.wrap_future(verdict)

    def agree(
        self, part: Part, merge: Callable[[list[Part]], Part], decide: Callable[[Part], Any] = lambda merged: merged
    ) -> Any:
        """Merge every worker's part in a fixed order, and give them all what the root decides from the whole."""
        reports = [self._wait(lambda own=own: own.get(timeout=POLL_SECONDS)) for own in self._reports.values()]
        merged = merge([part, *(cloudpickle.loads(report) for report, _ in reports)]) if reports else part
        if self.parent is None:
            verdict = decide(merged)
            answer = cloudpickle.dumps(verdict) if reports else b""
        else:
            answer = self._ask_parent(self.parent, cloudpickle.dumps(merged))
            verdict = cloudpickle.loads(answer)
        for _, waiting in reports:
            waiting.set_result(answer)
        return verdict

    def total(self, values: np.ndarray) -> np.ndarray:
        return self.agree(values, add_up)

    def _ask_parent(self, parent: Actor, part: bytes) -> bytes:
        try:
            asked = parent.hear(self.rank, part)
            answer = self._wait(lambda: asked.result(POLL_SECONDS))
        except OSError as error:
            raise WorkerLost(f"A Dask worker could not reach another: {error}") from error
        self.traffic.n_bytes += len(part) + len(answer)
        self.traffic.round_trips += 1
        return answer

    def _wait(self, attempt: Callable[..., Any]) -> Any:
        while self.is_wanted():
            try:
                return attempt()
            except (TimeoutError, queue.Empty):
                continue
        raise WorkerLost("The fit was called off.")


def add_up(parts: list[np.ndarray]) -> np.ndarray:
    return sum(parts[1:], parts[0])
