"""Analysts take turns, and the server is silent while it works on private rows.

How quickly a busy server answers anything at all would show when that work ends. So the event loop itself
stands still until the query's deadline, and no other request runs meanwhile.
"""

import asyncio
import gc
import threading
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager

from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hushstat.server.replies import Refusal

MAX_WAITING = 100  # queries of one analyst
MAX_WAITING_BYTES = 4 << 20  # of their bodies
MAX_UNSENT_BYTES = 64 << 20  # of one analyst's replies, above which they get no turn
_PIECE = 1 << 18  # bytes that are handed to the connection at once
_HEED_SIGNALS = 0.2  # seconds, since Ctrl-C does not interrupt a wait on every system
_MARK, _ANALYST = "hushstat.request", "hushstat.analyst"


class Turns:
    """All but `silence` and `stopping` belong to the thread of the event loop."""

    def __init__(self) -> None:
        self.stopping = False
        self.unsent: Counter[str | None] = Counter()  # bytes, by analyst
        # Whoever is first here has the turn. Each request is there with its size.
        self._waiting: dict[str, dict[asyncio.Event, int]] = {}
        self._requests: set[object] = set()  # those that are being handled
        self._is_open, self._is_idle = asyncio.Event(), asyncio.Event()
        self._is_open.set()

    @property
    def is_taken(self) -> bool:
        return bool(self._waiting)

    async def admit(self, request: Scope) -> None:
        while not self._is_open.is_set():
            await self._is_open.wait()
        self._requests.add(request.setdefault(_MARK, object()))

    def dismiss(self, request: Scope) -> None:
        self._requests.discard(request.get(_MARK))
        self._is_idle.set()

    @asynccontextmanager
    async def turn(self, analyst: str, request: Request) -> AsyncIterator[None]:
        """One request at a time. After each, its analyst goes to the back of the line."""
        size, request.scope[_ANALYST] = len(await request.body()), analyst
        own, called = self._waiting.setdefault(analyst, {}), asyncio.Event()
        if len(own) >= MAX_WAITING or sum(own.values()) + size > MAX_WAITING_BYTES:
            message = f"{len(own)} of your queries are waiting. Send more once they are answered."
            raise Refusal(429, message, {"Retry-After": "10"})
        self._loop = asyncio.get_running_loop()
        self.dismiss(request.scope)
        own[called] = size
        self._call_next()
        try:
            await called.wait()
            self.require_running()
            if await request.is_disconnected():
                raise Refusal(408, "Nobody is waiting for this answer any more. Nothing was spent.")
            if self.unsent[analyst] > MAX_UNSENT_BYTES:
                message = "Your earlier replies are not read yet. Ask again once they are. Nothing was spent."
                raise Refusal(429, message, {"Retry-After": "10"})
            yield
        finally:
            self._requests.add(request.scope[_MARK])  # so that its reply leaves before the next silence
            del own[called]
            if called.is_set() or not own:
                del self._waiting[analyst]
                self._waiting |= {analyst: own} if own else {}
                self._call_next()

    def _call_next(self) -> None:
        if self._waiting:
            next(iter(next(iter(self._waiting.values())))).set()

    def require_running(self) -> None:
        if self.stopping:
            raise Refusal(503, "The server is stopping. Nothing was spent. Ask again once it is back.")

    @contextmanager
    def silence(self) -> Iterator[None]:
        """For the thread that has the turn. It begins once the requests in hand are answered.

        Python's garbage collector waits too. An analyst can make it slow, and choose its moment.
        """
        has_begun, is_over = threading.Event(), threading.Event()

        async def stand_still() -> None:
            self._is_open.clear()
            try:
                while self._requests:
                    self._is_idle.clear()
                    await self._is_idle.wait()
                has_begun.set()
                while not is_over.wait(_HEED_SIGNALS):
                    pass
            finally:
                has_begun.set()
                self._is_open.set()

        asyncio.run_coroutine_threadsafe(stand_still(), self._loop)
        try:
            has_begun.wait()
            gc.disable()
            yield
        finally:
            gc.enable()
            is_over.set()


class Admission:
    """Tells the turns which requests are in hand, and what is unsent. A slow client holds nobody up."""

    def __init__(self, app: ASGIApp, turns: Turns) -> None:
        self._app, self._turns = app, turns

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_dismissed(message: Message) -> None:
            self._turns.dismiss(scope)
            body, analyst = message.get("body", b""), scope.get(_ANALYST)
            self._turns.unsent[analyst] += len(body)
            try:
                # In pieces, since the connection takes any amount at once and only then waits for its reader.
                *starts, last = range(0, len(body) or 1, _PIECE)
                for start in starts:
                    await send({**message, "body": body[start : start + _PIECE], "more_body": True})
                await send({**message, "body": body[last:]} if starts else message)
            finally:
                self._turns.unsent[analyst] -= len(body)

        if scope["type"] == "http":
            await self._turns.admit(scope)
        try:
            await self._app(scope, receive, send_dismissed)
        finally:
            self._turns.dismiss(scope)
