"""The client's end: one actor on each worker that holds rows, and calls that end promptly when a worker is lost."""

import asyncio
import contextvars
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any

import cloudpickle
import numpy as np
import pandas as pd
from distributed import Actor, Client, Future, Status, get_worker, wait

from ordboost.boosting.backend import WorkerLost
from ordboost.dask.allreduce import POLL_SECONDS, AllReduce, Bytes
from ordboost.dask.partitions import Partitions
from ordboost.dask.shard import Shard
from ordboost.dask.tables import Labelled

MAX_WORKERS = 500  # all are called at once, and Dask keeps at most 512 connections open
_ENDING = (Status.closing, Status.closed)


class Host:
    """The actor. Its work runs on a thread, so that the worker's event loop stays free to hear from other workers."""

    def __init__(self, rank: int, size: int, n_threads: int | None, tables: list[tuple[list[Any], pd.DataFrame]]):
        worker = get_worker()
        # The actor is released when the fit ends, whether by success, an error, Ctrl-C or the client's death.
        key = worker.get_current_task()
        self.all_reduce = AllReduce(rank, size, lambda: key in worker.state.actors and worker.status not in _ENDING)
        parts = [Partitions(*table) for table in tables]
        self.shard = Shard(self.all_reduce, parts, n_threads or worker.state.nthreads)
        self._thread = ThreadPoolExecutor(1, "ordboost-shard")  # in a shared pool, shards could wait for each other

    async def join(self, actors: bytes) -> None:
        loop = asyncio.get_running_loop()
        await self._on_thread(lambda: self.all_reduce.join(cloudpickle.loads(actors), loop))

    async def hear(self, child: int, part: Bytes) -> bytes:
        return await self.all_reduce.hear(child, part)

    async def call(self, request: bytes) -> bytes:
        def answer() -> bytes:
            method, args = cloudpickle.loads(request)
            return cloudpickle.dumps(method(self.shard, *args))

        return await self._on_thread(answer)

    async def _on_thread(self, work: Callable[[], Any]) -> Any:
        return await asyncio.wrap_future(self._thread.submit(contextvars.copy_context().run, work))


class Workers:
    """The actors of one fit."""

    def __init__(self, client: Client, addresses: list[str], futures: list[Future]) -> None:
        self.client, self.addresses, self.futures = client, addresses, futures
        _await(futures, self._check_workers)
        self.actors: list[Actor] = client.gather(futures)
        self._gather([actor.join(cloudpickle.dumps(self.actors)) for actor in self.actors])

    def call(self, method: Callable[..., Any], *args: Any) -> list[Any]:
        """Call a method of `Shard` on all shards at once."""
        request = cloudpickle.dumps((method, args))  # here, where an error can be raised: an actor's call would hang
        return list(map(cloudpickle.loads, self._gather([self._send(actor, request) for actor in self.actors])))

    def _send(self, actor: Actor, request: bytes) -> Any:
        try:
            return actor.call(request)
        except RuntimeError as error:
            raise self._loss() from error

    def _gather(self, answers: list[Any]) -> list[Any]:
        try:
            while pending := [answer for answer in answers if not answer.done()]:
                try:
                    pending[0].result(POLL_SECONDS)
                except TimeoutError:
                    for answer in filter(lambda answer: answer.done(), answers):
                        answer.result()  # one shard's error leaves the others waiting
                    self._check_workers()
            return [answer.result() for answer in answers]
        except OSError as error:
            raise self._loss() from error

    def _gone(self) -> list[str]:
        alive = self.client.nthreads() if self.client.status == "running" else {}
        pairs = zip(self.addresses, self.futures, strict=True)
        return [worker for worker, future in pairs if worker not in alive or future.status in ("lost", "cancelled")]

    def _check_workers(self) -> None:
        if self._gone():
            raise self._loss()

    def _loss(self) -> WorkerLost:
        gone = []
        with suppress(OSError):
            gone = self._gone()
        which = f"The Dask worker {gone[0]}" if gone else "A Dask worker"
        return WorkerLost(f"{which} was lost with its rows, and the fit cannot go on without them.")


@contextmanager
def workers_for(client: Client, tables: Sequence[Labelled], n_threads: int | None) -> Iterator[Workers]:
    """Load the tables, and start an actor beside the partitions of each worker that has any."""
    workers, futures = _start_hosts(client, tables, n_threads)
    try:
        yield Workers(client, workers, futures)
    finally:
        if client.status == "running":
            client.cancel(futures)


def _start_hosts(client: Client, tables: Sequence[Labelled], n_threads: int | None) -> tuple[list[str], list[Future]]:
    _check_any_worker(client)
    loaded = [(_load(client, table), table.frame._meta) for table in tables]
    everything = [partition for partitions, _ in loaded for partition in partitions]
    _await(everything, lambda: _check_any_worker(client))
    holders = client.who_has(everything)
    if not all(holders.values()):
        raise WorkerLost("A Dask worker was lost with its rows before the fit began.")
    workers = list(dict.fromkeys(min(holders[partition.key]) for partition in everything))
    if len(workers) > MAX_WORKERS:
        raise ValueError(
            f"The rows are on {len(workers)} workers, and the limit is {MAX_WORKERS}. Use fewer, larger ones."
        )
    futures = []
    for rank, worker in enumerate(workers):
        own = [([part for part in parts if min(holders[part.key]) == worker], meta) for parts, meta in loaded]
        key = f"ordboost-shard-{uuid.uuid4().hex}"
        futures.append(client.submit(Host, rank, len(workers), n_threads, own, actor=True, workers=[worker], key=key))
    return workers, futures


def _load(client: Client, table: Labelled) -> list[Future]:
    """A frame's partitions stay wherever Dask puts them. A path's row groups are dealt out evenly."""
    pieces = table.frame.to_delayed()
    if not table.from_files:
        return client.compute(pieces)
    workers, futures = sorted(client.nthreads()), []
    for worker, own in zip(workers, np.array_split(np.arange(len(pieces)), len(workers)), strict=True):
        futures += client.compute([pieces[index] for index in own], workers=[worker], allow_other_workers=True)
    return futures


def _await(futures: list[Future], check: Callable[[], None]) -> None:
    while not all(future.done() for future in futures):
        try:
            wait(futures, POLL_SECONDS)
        except TimeoutError:
            check()
    for future in futures:
        if future.status != "finished":
            future.result()


def _check_any_worker(client: Client) -> None:
    if not client.nthreads():
        raise WorkerLost(
            "The Dask cluster has no workers. Start some, and call client.wait_for_workers before fitting."
        )
