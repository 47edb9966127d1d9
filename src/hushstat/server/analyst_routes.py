"""The analysts' API. No reply names another analyst, a path or a hidden column.

Before its turn a request costs only authentication, a rate check and its raw bytes. Parsing it and writing
its reply are left to the worker, since an analyst can make them take any time or memory.
"""

import asyncio
import time
from collections.abc import Callable
from datetime import datetime
from typing import Annotated, Any

from anyio import to_thread
from fastapi import APIRouter, Depends, Path, Query, Request, Response
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from pydantic import BaseModel, Field

from hushstat import result_table
from hushstat.kinds import Kind
from hushstat.ledger.ledger import Analyst, Ledger
from hushstat.ledger.store import Store
from hushstat.server import readings
from hushstat.server.answer_forms import Form, as_first_sent
from hushstat.server.answers import PAID_FOR, Answerer, refusing
from hushstat.server.bodies import JSON_WANTED
from hushstat.server.config import ServerConfig
from hushstat.server.jobs import Asked
from hushstat.server.limits import Rate
from hushstat.server.replies import Refusal, problems, unauthorised
from hushstat.server.served import Served
from hushstat.server.stored_answers import ID_PATTERN, StoredAnswer, StoredAnswers
from hushstat.server.worker import WORKER

Bearer = Annotated[
    HTTPAuthorizationCredentials | None, Depends(HTTPBearer(scheme_name="analyst", auto_error=False))
]
_OPENINGS_FOR_A_QUERY = 5
_QUERY_BODY = {"required": True, "content": {"application/json": {"schema": Asked.model_json_schema()}}}


class ResultColumn(BaseModel):
    name: str
    type: Kind


class Answer(BaseModel):
    id: str = Field(description="Opens it again at /v1/answers/ID, at no cost.")
    columns: list[ResultColumn]
    fields: list[result_table.Field] = Field(description="What each column is for, and its title.")
    too_noisy: dict[str, list[int]] = Field(description="For each figure, the rows where it is too noisy.")
    rows: list[dict[str, Any]]
    receipt: dict[str, Any]
    summary: list[tuple[str, str]] = Field(description="The receipt in plain words, under headings.")


class TableColumn(ResultColumn):
    bounds: tuple[float, float] | None
    groups: int | None = Field(description="How many public groups are declared.")


class OfferedTable(BaseModel):
    name: str
    description: str
    version: str
    public: bool
    person: str | None
    periods: tuple[str, str] | None = Field(description="The first and last that a query may name.")
    columns: list[TableColumn]


class Tables(BaseModel):
    tables: list[OfferedTable]


class HistoryEntry(BaseModel):
    asked: datetime
    release: int
    epsilon: float
    delta: float
    replayed: bool
    request: dict[str, Any] | None = Field(description="Null if a crash cut the query off.")


class History(BaseModel):
    history: list[HistoryEntry]


class Answers(BaseModel):
    answers: list[StoredAnswer]
    more: bool


def analyst_routes(answerer: Answerer, ledger: Ledger, store: Store, config: ServerConfig) -> APIRouter:
    router = APIRouter(prefix="/v1", tags=["analysts"], responses=problems(_401="No valid token."))
    rate = Rate(config.queries_per_minute, "queries by one analyst")
    openings = Rate(
        _OPENINGS_FOR_A_QUERY * config.queries_per_minute, "requests for stored answers by one analyst"
    )
    kept = StoredAnswers(ledger, store)

    def authenticated(bearer: Bearer) -> Analyst:
        if analyst := bearer and ledger.authenticate(bearer.credentials):
            return analyst
        raise unauthorised("The token is missing, unknown or revoked. Ask the owner of the data for one.")

    def answered(analyst: Analyst, body: bytes) -> Response:
        kept.require_room(analyst.name, config.megabytes_per_analyst)
        job, spelling = answerer.checked(analyst, body)
        with kept.recording(analyst.name, spelling):
            release = answerer.answer(analyst, job)
        answer_id = kept.keep(analyst.name, spelling, release)
        with refusing(PAID_FOR):
            return WORKER.run(config.longest_query, as_first_sent, answer_id, release)

    async def in_turn(
        request: Request, analyst: Analyst, reading: Callable[..., Response], *arguments: object
    ) -> Response:
        openings.take(analyst.name)
        task = (ledger.path, store.path, reading, analyst.name, *arguments)
        async with answerer.turns.turn(analyst.name, request):
            with refusing():
                return await to_thread.run_sync(
                    lambda: WORKER.run(config.longest_query, readings.read, *task)
                )

    refusals = problems(_403="Allowance, budget or storage is used up.", _503="The server cannot answer.")

    @router.post(
        "/query", response_model=Answer, responses=refusals, openapi_extra={"requestBody": _QUERY_BODY}
    )
    async def query(request: Request, analyst: Annotated[Analyst, Depends(authenticated)]) -> Response:
        """Answer a SELECT with noise, charging the allowance and the budget. A repeat is free."""
        rate.take(analyst.name)
        if not request.headers.get("content-type", "").partition(";")[0].strip().lower().endswith("json"):
            raise Refusal(400, JSON_WANTED)
        async with answerer.turns.turn(analyst.name, request):
            start = time.monotonic()
            try:
                return await to_thread.run_sync(answered, analyst, await request.body())
            finally:  # within the turn, or the request that is next in line would show the exact time
                await asyncio.sleep((start - time.monotonic()) % config.time_step)

    @router.get("/tables", response_model=Tables)
    def tables(analyst: Annotated[Analyst, Depends(authenticated)]) -> Any:
        """The tables and columns that this token can query."""
        return {"tables": [_described(served) for served in answerer.tables_for(analyst).values()]}

    @router.get("/allowance", response_model=readings.Allowance)
    async def allowance(request: Request, analyst: Annotated[Analyst, Depends(authenticated)]) -> Response:
        """What this token has left, and what the shared budget has left. A query needs room in both."""
        return await in_turn(request, analyst, readings.allowance)

    @router.get("/history", response_model=History)
    async def history(
        request: Request,
        analyst: Annotated[Analyst, Depends(authenticated)],
        limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    ) -> Response:
        """This token's queries, newest first."""
        return await in_turn(request, analyst, readings.history, limit)

    @router.get("/answers", response_model=Answers)
    async def answers(
        request: Request,
        analyst: Annotated[Analyst, Depends(authenticated)],
        limit: Annotated[int, Query(ge=1, le=1000)] = 100,
        offset: Annotated[int, Query(ge=0, le=10**9)] = 0,
    ) -> Response:
        """This token's answers, each once, with the one that was asked for last at the top."""
        return await in_turn(request, analyst, readings.answers, limit, offset)

    forms: dict[str, Any] = {kind: {} for kind in ("text/csv", "text/tab-separated-values", "text/html")}

    @router.get(
        "/answers/{answer_id}",
        response_model=Answer,
        responses={200: {"content": forms}, **problems(_404="This token has no such answer.")},
    )
    async def stored_answer(
        request: Request,
        analyst: Annotated[Analyst, Depends(authenticated)],
        answer_id: Annotated[str, Path(pattern=ID_PATTERN)],
        form: Form = "json",
        title: Annotated[str, Query(max_length=300, description="For the form `html`.")] = "",
    ) -> Response:
        """One of them as it was first shown, at no cost, even if its table has changed since."""
        return await in_turn(request, analyst, readings.answer, answer_id, form, title)

    return router


def _described(served: Served) -> dict[str, Any]:
    groups = {name: len(values) for name, values in served.groups.items()}
    return {
        "name": served.table.name,
        "description": served.config.description,
        "version": served.config.version,
        "public": served.table.public,
        "person": served.table.person,
        "periods": (str(served.periods[0]), str(served.periods[-1])) if served.periods else None,
        "columns": [
            {"name": name, "type": kind, "bounds": served.bounds.get(name), "groups": groups.get(name)}
            for name, kind in served.columns.items()
        ],
    }
