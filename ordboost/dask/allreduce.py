"""All-reduce among the workers of one fit: parts are merged up a tree of actors, and the result comes down."""

import asyncio
import queue
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import cloudpickle
import numpy as np
from distributed import Actor

from ordboost.boosting.backend import WorkerLost

Bytes = bytes | memoryview
Report = tuple[Bytes, asyncio.Future[bytes]]  # a child's part, and where its answer goes
FAN_IN = 4  # children of each worker
POLL_SECONDS = 0.2  # between checks that a wait can still end


@dataclass
class Traffic:
    """What one worker has exchanged with its parent."""

    n_bytes: int = 0
    round_trips: int = 0


class AllReduce:
    """One worker's end. All workers must make the same calls in the same order. Rank 0 is the root."""

    def __init__(self, rank: int, size: int, is_wanted: Callable[[], bool]) -> None:
        self.rank, self.is_wanted = rank, is_wanted
        self.traffic = Traffic()
        children = range(rank * FAN_IN + 1, min((rank + 1) * FAN_IN + 1, size))
        self._reports: dict[int, queue.SimpleQueue[Report]] = {child: queue.SimpleQueue() for child in children}
        self._outbox = np.empty(0, np.uint8)

    def join(self, actors: Sequence[Actor], loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop
        if self.rank:
            self._tell_parent = actors[(self.rank - 1) // FAN_IN].hear

    async def hear(self, child: int, part: Bytes) -> bytes:
        """Take a child's part, and answer once there is a result."""
        result: asyncio.Future[bytes] = asyncio.Future()
        self._reports[child].put((part, result))
        while not result.done():
            if not self.is_wanted():  # an unanswered call would hold on to this worker's rows for ever
                raise WorkerLost("The fit was called off.")
            await asyncio.wait([result], timeout=POLL_SECONDS)
        return result.result()

    def reduce[Part](self, part: Part, merge: Callable[[list[Part]], Part]) -> Part:
        """Merge every worker's part in a fixed order, and give them all the whole."""
        reports = self._from_children()
        merged = merge([part, *(cloudpickle.loads(report) for report, _ in reports)]) if reports else part
        if self.rank:
            answer = self._ask_parent(cloudpickle.dumps(merged))
            merged = cloudpickle.loads(answer)
        else:
            answer = cloudpickle.dumps(merged) if reports else b""
        self._answer(reports, answer)
        return merged

    def total(self, values: np.ndarray) -> np.ndarray:
        """The sum of all workers' arrays. Short ones count as padded with zeros."""
        return self.reduce(values, _padded_sum)

    def sum_and_decide(self, sums: list[np.ndarray], decide: Callable[[], None], outcomes: list[np.ndarray]) -> None:
        """Add all workers' `sums` into the root's, let it `decide`, and copy its `outcomes` into everyone's.

        This is `reduce` for every level of every tree: in place, with nothing pickled and no large allocation.
        """
        reports = self._from_children()
        for report, _ in reports:
            for own, other in zip(sums, _laid_out(sums, report), strict=True):
                own += other
        if self.rank:
            answer = self._ask_parent(self._packed(sums))
            for own, decided in zip(outcomes, _laid_out(outcomes, answer), strict=True):
                own[...] = decided
        else:
            decide()
            answer = b"".join(array.tobytes() for array in outcomes)
        self._answer(reports, answer)

    def _packed(self, arrays: list[np.ndarray]) -> memoryview:
        size = sum(array.nbytes for array in arrays)
        if len(self._outbox) <= size:
            self._outbox = np.empty(size + 1, np.uint8)
        for array, place in zip(arrays, _laid_out(arrays, self._outbox.data), strict=True):
            place[...] = array
        return self._outbox.data[:size]

    def _from_children(self) -> list[Report]:
        return [self._wait(partial(own.get, True)) for own in self._reports.values()]

    def _answer(self, reports: list[Report], answer: bytes) -> None:
        for _, waiting in reports:
            self._loop.call_soon_threadsafe(waiting.set_result, answer)

    def _ask_parent(self, part: Bytes) -> bytes:
        async def ask() -> bytes:
            return await self._tell_parent(self.rank, part)

        asked = asyncio.run_coroutine_threadsafe(ask(), self._loop)
        try:
            answer = self._wait(asked.result)
        except OSError as error:
            raise WorkerLost(f"A Dask worker could not reach another: {error}") from error
        finally:
            asked.cancel()
        self.traffic.n_bytes += len(part) + len(answer)
        self.traffic.round_trips += 1
        return answer

    def _wait(self, attempt: Callable[[float], Any]) -> Any:
        while self.is_wanted():
            with suppress(TimeoutError, queue.Empty):
                return attempt(POLL_SECONDS)
        raise WorkerLost("The fit was called off.")


def _padded_sum(parts: list[np.ndarray]) -> np.ndarray:
    total = np.zeros((max(map(len, parts)), *parts[0].shape[1:]), np.result_type(*parts))
    for part in parts:
        total[: len(part)] += part
    return total


def _laid_out(arrays: list[np.ndarray], buffer: Bytes) -> Iterator[np.ndarray]:
    """Views of the buffer that are shaped like the arrays, one after another."""
    at = 0
    for array in arrays:
        yield np.ndarray(array.shape, array.dtype, buffer, at)
        at += array.nbytes
