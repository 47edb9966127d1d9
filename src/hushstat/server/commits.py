"""Writes that arrive together share one flush to disk. None is acknowledged before that flush."""

import asyncio
from collections.abc import Callable
from sqlite3 import Connection
from typing import Any, TypeVar

from hushstat.ledger.store import Store
from hushstat.server.replies import Refusal

T = TypeVar("T")
Work = Callable[[Connection], Any]


class Commits:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._waiting: list[tuple[Work, asyncio.Future[Any]]] = []
        self._writer: asyncio.Task[None] | None = None

    async def write(self, work: Callable[[Connection], T]) -> T:
        """`work` may raise a Refusal, but only before it has written anything."""
        done: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        self._waiting.append((work, done))
        if self._writer is None or self._writer.done():
            self._writer = asyncio.create_task(self._drain())
        return await asyncio.shield(done)

    async def _drain(self) -> None:
        while self._waiting:
            batch, self._waiting = self._waiting, []
            try:
                outcomes = await asyncio.to_thread(self._commit, [work for work, _ in batch])
            except Exception as error:
                outcomes = [error] * len(batch)
            for (_, done), outcome in zip(batch, outcomes, strict=True):
                (done.set_exception if isinstance(outcome, Exception) else done.set_result)(outcome)

    def _commit(self, works: list[Work]) -> list[Any]:
        outcomes = []
        with self._store.write() as db:
            for work in works:
                try:
                    outcomes.append(work(db))
                except Refusal as refusal:
                    outcomes.append(refusal)
        return outcomes
