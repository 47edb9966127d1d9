"""Listening, and telling the owner what is served."""

import asyncio
import ipaddress
import logging
import os
import signal
import socket
import ssl
import sys
from collections.abc import Iterator
from contextlib import suppress
from types import FrameType
from typing import Any, NoReturn

import uvicorn

from hushstat.errors import InputError
from hushstat.kinds import Kind
from hushstat.server.app import Service, open_service
from hushstat.server.config import Config, ServerConfig
from hushstat.server.state import owner_token_path
from hushstat.server.tables import with_settings_for_flags
from hushstat.wording import counted

SEND_SECONDS = 300  # for a client to read a reply
STOP_SECONDS = 3  # for that, or to finish a request, once the server is stopping


class Server(uvicorn.Server):
    """When it is told to stop, the query in hand is answered and those that wait are sent away unpaid."""

    def __init__(self, config: uvicorn.Config, service: Service) -> None:
        super().__init__(config)
        self._turns, self._tables = service.turns, service.tables

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        if self._turns.stopping and sig == signal.SIGINT:
            self._end_at_once()
        self._turns.stopping = True
        super().handle_exit(sig, frame)
        if self._turns.is_taken:
            _say("Stopping once the request in hand is answered. Press Ctrl-C again to stop at once.")

    def _end_at_once(self) -> NoReturn:
        """Privacy: waiting for the work on the rows, as an orderly exit does, would show when it ends."""
        _say("Stopped. A query that was cut off stays charged.")
        for served in self._tables.values():
            with suppress(OSError):  # the next start removes what is left
                served.path.unlink()
        os._exit(128 + signal.SIGINT)

    async def serve(self, sockets: list[socket.socket] | None = None) -> None:
        watching = asyncio.create_task(self._drop_slow_clients())
        try:
            await super().serve(sockets)
        finally:
            watching.cancel()

    async def _drop_slow_clients(self) -> None:
        """uvicorn waits for them without end. Seconds are counted one by one, which leaves out silences."""
        waited: dict[Any, int] = {}
        while True:
            await asyncio.sleep(1)
            is_ending = self.should_exit and not self._turns.is_taken
            transports = [connection.transport for connection in self.server_state.connections]
            waited = {one: waited.get(one, 0) + 1 for one in transports if is_ending or _has_unsent(one)}
            for transport, seconds in waited.items():
                if seconds > (STOP_SECONDS if is_ending else SEND_SECONDS):
                    transport.abort()


def _say(line: str) -> None:
    """For a signal's handler, which may have interrupted a write to `sys.stderr`."""
    with suppress(OSError):
        os.write(2, f"{line}\n".encode())


def _has_unsent(transport: asyncio.Transport) -> bool:
    with suppress(AttributeError):  # of a TLS connection that is closing, which has a time limit of its own
        return transport.get_write_buffer_size() > 0
    return False


def _require_certificate(settings: ServerConfig) -> None:
    if settings.certificate:
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(
                settings.certificate, settings.private_key
            )
        except OSError as error:
            raise InputError(f"Cannot use the certificate and its private key: {error}.") from None


def check(config: Config) -> None:
    _require_certificate(config.server)
    with open_service(config, is_trial=True) as service:
        print(*_contents(service), sep="\n", file=sys.stderr)


def run(config: Config) -> None:
    _require_certificate(settings := config.server)
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    # uvicorn raises the signal again once it has stopped, and the copies must still be removed.
    for stop in (signal.SIGTERM, signal.SIGINT):
        signal.signal(stop, lambda *_: sys.exit(0))
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) is signal.SIG_DFL:  # and not under nohup
        signal.signal(signal.SIGHUP, lambda *_: signal.raise_signal(signal.SIGTERM))
    with _listening(settings) as listener, open_service(config) as service:
        serving = uvicorn.Config(
            service.app,
            log_config=None,
            access_log=False,
            server_header=False,
            http="h11",  # it limits the size of headers
            ws="none",
            ssl_certfile=settings.certificate,
            ssl_keyfile=settings.private_key,
        )
        host, port = listener.getsockname()[:2]
        url = base_url(settings.model_copy(update={"port": port}))
        lines = list(_contents(service))
        if not settings.certificate and not ipaddress.ip_address(host).is_loopback:
            lines.append(
                "Warning: tokens will cross the network in the clear. Set certificate and private_key."
            )
        lines += [f"Owner's page: {url}/owner, with the token in {owner_token_path()}", f"Serving at {url}"]
        listener.listen(serving.backlog)
        print(*lines, sep="\n", file=sys.stderr, flush=True)
        Server(serving, service).run([listener])


def base_url(settings: ServerConfig) -> str:
    host = f"[{settings.host}]" if ":" in settings.host else settings.host
    return f"{'https' if settings.certificate else 'http'}://{host}:{settings.port}"


def _listening(settings: ServerConfig) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    listener = socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind((settings.host, settings.port))
    except (OSError, TypeError) as error:
        listener.close()
        reason = getattr(error, "strerror", error)
        raise InputError(
            f"Cannot listen on {settings.host} port {settings.port}: {reason}. Choose another host or port."
        ) from None
    return listener


def _contents(service: Service) -> Iterator[str]:
    for name, served in service.tables.items():
        payer = "public" if served.table.public else f"budget {served.config.budget}"
        columns = ", ".join(f"{column!r} ({kind})" for column, kind in served.columns.items())
        yield f"Table {name}, version {served.config.version}, {payer}: {columns}"
        others = {kind for column, kind in served.columns.items() if column != served.table.person}
        if not served.table.public and "capacity" not in served.config.model_fields_set:
            yield "  Queries take as long as on a million rows. For a smaller table, set a lower `capacity`."
        if others == {Kind.TEXT}:
            yield "  Declare `types` to have numbers and dates checked. Unreadable ones count as missing."
        for fault in map(with_settings_for_flags, served.copy.misread):
            yield f"  Warning: sums would leave values out. {fault} Declare the column under `types`."
        for doubt in served.doubts:
            yield f"  Warning: {doubt}"
    for name, collection in service.campaigns.items():
        counts, config = collection.counts(), collection.config
        state = "closed" if config.closed else f"enrolment: {config.enrolment}"
        yield f"Campaign {name} at /join/{name}, {state}, {counted(counts['reports'], 'report')} so far"
