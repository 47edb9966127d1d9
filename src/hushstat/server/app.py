"""The application: the three APIs and the pages, behind the limits."""

import hmac
import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.responses import FileResponse
from starlette.staticfiles import StaticFiles

from hushstat.crowd.places.map_view import SCRIPT as MAP_SCRIPT
from hushstat.errors import LedgerError
from hushstat.ledger.ledger import Ledger
from hushstat.ledger.store import Store
from hushstat.pages.page import STYLESHEET
from hushstat.server.analyst_routes import analyst_routes
from hushstat.server.answers import Answerer
from hushstat.server.bodies import JSON_WANTED, malformed
from hushstat.server.campaigns import Collection, collections
from hushstat.server.commits import Commits
from hushstat.server.config import Config
from hushstat.server.copying import folder_for_copies
from hushstat.server.device_routes import device_routes
from hushstat.server.limits import Gate
from hushstat.server.origins import Origins
from hushstat.server.owner_routes import owner_routes
from hushstat.server.registering import register
from hushstat.server.replies import Refusal, Reply, problems
from hushstat.server.served import Served
from hushstat.server.state import hashed, open_state, owner_token
from hushstat.server.tables import serve_tables
from hushstat.server.turns import Admission, Turns

log = logging.getLogger(__name__)
STATIC = Path(__file__).with_name("static")
_PAGES = {"/": "console.html", "/owner": "owner.html", "/join/{name}": "join.html"}


@dataclass(frozen=True)
class Service:
    app: FastAPI
    tables: Mapping[str, Served]
    campaigns: Mapping[str, Collection]
    turns: Turns


@contextmanager
def open_service(config: Config, *, is_trial: bool = False) -> Iterator[Service]:
    """Every table and campaign has been checked by the time this yields."""
    with Ledger() as ledger, open_state() as store, folder_for_copies() as folder:
        campaigns = collections(config.campaigns, store)
        tables = serve_tables(config.tables, ledger, folder)
        turns = Turns()
        app = _app(config, tables, campaigns, ledger, store, turns)
        if not is_trial:  # last, since it cannot be undone
            register(tables, ledger, is_trial=False)
        yield Service(app, tables, campaigns, turns)


def _app(
    config: Config,
    tables: Mapping[str, Served],
    campaigns: Mapping[str, Collection],
    ledger: Ledger,
    store: Store,
    turns: Turns,
) -> FastAPI:
    app = FastAPI(
        title="hushstat",
        version=version("hushstat"),
        docs_url=None,  # FastAPI's pages load scripts from other sites
        redoc_url=None,
        redirect_slashes=False,
        responses=problems(
            _400="The request is refused.",
            _413="The body is too large.",
            _429="Too many requests. Retry-After says how long to wait.",
            _4XX="Any other refusal.",
        ),
    )
    settings = config.server
    app.include_router(device_routes(campaigns, Commits(store), settings))
    app.include_router(analyst_routes(Answerer(tables, ledger, settings, turns), ledger, store, settings))
    app.include_router(owner_routes(tables, campaigns, ledger, store))
    _add_page(app, "/static/page.css", STYLESHEET)
    _add_page(app, "/static/map.js", MAP_SCRIPT)
    app.mount("/static", StaticFiles(directory=STATIC))
    for path, page in _PAGES.items():
        _add_page(app, path, STATIC / page)
    for kind in (Refusal, RequestValidationError, HTTPException, LedgerError, Exception):
        app.add_exception_handler(kind, _refuse)
    app.add_middleware(Admission, turns=turns)
    is_token = partial(_is_token, ledger, hashed(owner_token()))
    app.add_middleware(Gate, per_minute=settings.requests_per_minute, is_token=is_token)
    app.add_middleware(Origins, campaigns=config.campaigns)  # outermost, so that an app can read a refusal
    return app


def _is_token(ledger: Ledger, owner: bytes, token: str) -> bool:
    with suppress(LedgerError):  # which the route then reports
        return hmac.compare_digest(hashed(token), owner) or ledger.authenticate(token) is not None
    return False


def _add_page(app: FastAPI, path: str, file: Path) -> None:
    app.add_route(path, lambda _: FileResponse(file), include_in_schema=False)


async def _refuse(_: Request, error: Exception) -> Reply:
    match error:
        case Refusal():
            return error.reply()
        case RequestValidationError():
            faults = [{**fault, "loc": fault["loc"][1:]} for fault in error.errors()[:10]]
            return Refusal(400, malformed(faults)).reply()
        case HTTPException():
            message = JSON_WANTED if error.status_code == 400 else f"{error.detail}. See /openapi.json."
            return Refusal(error.status_code, message, error.headers).reply()
        case LedgerError():
            log.error("%s", error)
            return Refusal(503, "The server cannot use its storage. Try later, or tell the owner.").reply()
    closing = {"Connection": "close"}  # uvicorn drops the connection after this
    return Refusal(500, "The server failed. Its owner can see why in its log.", closing).reply()
