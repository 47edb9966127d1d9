"""What every request passes first: limits on rate and size, and the headers that confine a page."""

import asyncio
import ipaddress
import math
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import lru_cache

from anyio import to_thread
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hushstat.server.replies import Refusal

MAX_BODY_BYTES = 2 << 20
BODY_SECONDS = 60
MAX_ARRIVING_BYTES = 64 << 20  # of the unfinished bodies from one sender
_BYTES_AS_A_REQUEST = 4096  # which take about as long to parse as a request takes to answer
_TICKS = 20
_HEADERS = [
    (
        b"content-security-policy",
        b"default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; "
        b"base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    ),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"no-referrer"),
    (b"cache-control", b"no-store"),
]


class Rate:
    """Counts by caller, and forgets them all each minute. One thread uses it."""

    def __init__(self, per_minute: int, what: str, clock: Callable[[], float] = time.monotonic) -> None:
        self._most, self._what, self._clock = per_minute, what, clock
        self._counts: Counter[str] = Counter()
        self._ends = -math.inf

    def take(self, caller: str) -> None:
        if (now := self._clock()) >= self._ends:
            self._counts.clear()
            self._ends = now + 60
        if self._counts[caller] >= self._most:
            wait = math.ceil(self._ends - now)
            message = f"The limit is {self._most:,} {self._what} a minute. Try again in {wait} s."
            raise Refusal(429, message, {"Retry-After": str(wait)})
        self.add(caller, 1)

    def add(self, caller: str, count: int) -> None:
        self._counts[caller] += count


def address(scope: Scope) -> str:
    return _network((scope.get("client") or [""])[0])


@lru_cache(4096)
def _network(host: str) -> str:
    """One subscriber holds a whole /64 of IPv6 addresses."""
    try:
        parsed = ipaddress.IPv6Address(host)
    except ValueError:
        return host
    return str(parsed.ipv4_mapped or int(parsed) >> 64)


@asynccontextmanager
async def timeout_while_awake(seconds: float) -> AsyncIterator[None]:
    """In ticks, so that the loop's standing still for someone's query counts as only one."""
    loop, ticks = asyncio.get_running_loop(), list[asyncio.TimerHandle]()

    def tick() -> None:
        if len(ticks) < _TICKS:
            ticks.append(loop.call_later(seconds / _TICKS, tick))
        else:
            limit.reschedule(loop.time())

    async with asyncio.timeout(None) as limit:
        tick()
        try:
            yield
        finally:
            ticks[-1].cancel()


class Gate:
    """`is_token` tells those of analysts and the owner, who often share an address and are counted apart."""

    def __init__(self, app: ASGIApp, per_minute: int, is_token: Callable[[str], bool]) -> None:
        self._app, self._rate = app, Rate(per_minute, "requests from one address or token")
        self._is_token = is_token
        self._arriving: Counter[str] = Counter()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return

        async def send_confined(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_HEADERS]
            await send(message)

        try:
            self._rate.take(sender := await self._sender(request := Request(scope, receive)))
            unread = [await self._body(request, sender)]
        except Refusal as refusal:
            await refusal.reply()(scope, receive, send_confined)
            return
        except ClientDisconnect:
            return

        async def receive_again() -> Message:
            return {"type": "http.request", "body": unread.pop()} if unread else await receive()

        await self._app(scope, receive_again, send_confined)

    async def _sender(self, request: Request) -> str:
        token = request.headers.get("authorization", "").partition(" ")[2].strip()
        is_device = request.scope["path"].startswith("/v1/campaigns/")
        is_known = token and not is_device and await to_thread.run_sync(self._is_token, token)
        return f"token {token}" if is_known else address(request.scope)

    async def _body(self, request: Request, sender: str) -> bytes:
        too_large = Refusal(413, f"A request can have {MAX_BODY_BYTES >> 20} MiB. Send it in smaller parts.")
        if int(request.headers.get("content-length", 0)) > MAX_BODY_BYTES:
            raise too_large
        body = bytearray()
        try:
            async with timeout_while_awake(BODY_SECONDS):
                async for chunk in request.stream():
                    body += chunk
                    self._arriving[sender] += len(chunk)
                    if len(body) > MAX_BODY_BYTES:
                        raise too_large
                    if self._arriving[sender] > MAX_ARRIVING_BYTES:
                        message = "Too many large requests are arriving from one sender. Send fewer at once."
                        raise Refusal(429, message, {"Retry-After": "10"})
        except TimeoutError:
            raise Refusal(408, f"The request took over {BODY_SECONDS} s to arrive. Send it again.") from None
        finally:
            self._rate.add(sender, len(body) // _BYTES_AS_A_REQUEST)
            self._arriving[sender] -= len(body)
            if not self._arriving[sender]:
                del self._arriving[sender]
        return bytes(body)
