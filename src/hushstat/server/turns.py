"""Analysts take turns, and the server is silent while it works on private rows.

How quickly a busy server answers anything at all would show when that work ends. So the event loop itself
stands still until the query's deadline, and no other request runs meanwhile.
"""

import asyncio
import threading
from collections import deque
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hushstat.server.replies import Refusal

MAX_WAITING = 100  # queries of one analyst
_MARK = "hushstat.request"


class Turns:
    """All but `silence` and `stopping` belong to the thread of the event loop."""

    def __init__(self) -> None:
        self.stopping = False
        self._waiting: dict[str, deque[asyncio.Event]] = {}  # whoever is first here has the turn
        self._requests: set[object] = set()  # those that are being handled
        self._is_open, self._is_idle = asyncio.Event(), asyncio.Event()
        self._is_open.set()

    async def admit(self, request: Scope) -> None:
        while not self._is_open.is_set():
            await self._is_open.wait()
        self._requests.add(request.setdefault(_MARK, object()))

    def dismiss(self, request: Scope) -> None:
        self._requests.discard(request.get(_MARK))
        self._is_idle.set()

    @asynccontextmanager
    async def turn(self, analyst: str, request: Scope) -> AsyncIterator[None]:
        """One query at a time. After each, its analyst goes to the back of the line."""
        own, called = self._waiting.setdefault(analyst, deque()), asyncio.Event()
        if len(own) >= MAX_WAITING:
            message = f"{MAX_WAITING} of your queries are waiting. Send more once they are answered."
            raise Refusal(429, message, {"Retry-After": "10"})
        self._loop = asyncio.get_running_loop()
        self.dismiss(request)
        own.append(called)
        self._call_next()
        try:
            await called.wait()
            yield
        finally:
            self._requests.add(request[_MARK])  # so that its reply leaves before the next silence
            own.remove(called)
            if called.is_set() or not own:
                del self._waiting[analyst]
                self._waiting |= {analyst: own} if own else {}
                self._call_next()

    def _call_next(self) -> None:
        if self._waiting:
            next(iter(self._waiting.values()))[0].set()

    def require_running(self) -> None:
        if self.stopping:
            raise Refusal(503, "The server is stopping. Nothing was spent. Ask again once it is back.")

    @contextmanager
    def silence(self) -> Iterator[None]:
        """For the thread that has the turn. It begins once the requests in hand are answered."""
        has_begun, is_over = threading.Event(), threading.Event()

        async def stand_still() -> None:
            self._is_open.clear()
            try:
                while self._requests:
                    self._is_idle.clear()
                    await self._is_idle.wait()
                has_begun.set()
                is_over.wait()
            finally:
                has_begun.set()
                self._is_open.set()

        asyncio.run_coroutine_threadsafe(stand_still(), self._loop)
        try:
            has_begun.wait()
            yield
        finally:
            is_over.set()


class Admission:
    """Tells the turns which requests are in hand. A slow sender or reader is not, and holds nobody up."""

    def __init__(self, app: ASGIApp, turns: Turns) -> None:
        self._app, self._turns = app, turns

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_dismissed(message: Message) -> None:
            self._turns.dismiss(scope)
            await send(message)

        if scope["type"] == "http":
            await self._turns.admit(scope)
        try:
            await self._app(scope, receive, send_dismissed)
        finally:
            self._turns.dismiss(scope)
