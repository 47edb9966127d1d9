"""The owner's API. It shows who spent what and what devices sent, and nothing of a private table's rows."""

import hmac
from collections.abc import Mapping
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Response
from fastapi.responses import HTMLResponse
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from pydantic import BaseModel, Field

from hushstat.crowd.collect.result import Inference
from hushstat.crowd.pages import truths_part
from hushstat.ledger.ledger import Balance, Ledger
from hushstat.ledger.store import Store
from hushstat.output.tables import json_rows
from hushstat.server.bodies import Body
from hushstat.server.campaigns import Collection
from hushstat.server.device_routes import find
from hushstat.server.replies import Refusal, Reply, as_csv, problems, unauthorised
from hushstat.server.served import Served
from hushstat.server.state import hashed, owner_token
from hushstat.server.stored_answers import StoredAnswers

Bearer = Annotated[
    HTTPAuthorizationCredentials | None, Depends(HTTPBearer(scheme_name="owner", auto_error=False))
]
MAX_INVITATIONS = 10_000
_LATEST_RELEASES = 50


class Inviting(Body):
    count: int = Field(1, ge=1, le=MAX_INVITATIONS)


class Revoking(Body):
    name: str


class Invitation(BaseModel):
    worker: str
    invitation: str


class Invitations(BaseModel):
    invitations: list[Invitation]


class Workers(BaseModel):
    workers: list[dict[str, Any]]
    notes: list[str]


class Truths(Workers):
    truths: list[dict[str, Any]]


class Overview(BaseModel):
    budgets: list[dict[str, Any]]
    campaigns: list[dict[str, Any]]


def owner_routes(
    tables: Mapping[str, Served], campaigns: Mapping[str, Collection], ledger: Ledger, store: Store
) -> APIRouter:
    expected, answers = hashed(owner_token()), StoredAnswers(ledger, store)

    async def authenticated(bearer: Bearer) -> None:
        if bearer is None or not hmac.compare_digest(hashed(bearer.credentials), expected):
            raise unauthorised("This needs the owner's token, from the file owner-token beside the ledger.")

    router = APIRouter(
        prefix="/v1/owner",
        tags=["owner"],
        dependencies=[Depends(authenticated)],
        responses=problems(_401="Not the owner's token.", _404="No such campaign or token."),
    )

    def by_period(balances: Mapping[str, Balance]) -> dict[str, Any]:
        return {label: balance.to_json() for label, balance in balances.items()}

    def budget(name: str) -> dict[str, Any]:
        latest = [
            {
                "release": charge.id,
                "created": charge.created.isoformat(),
                "analyst": charge.analyst,
                "question": charge.description,
                "sql": answers.sql_paid_for(charge),
                "epsilon": float(charge.cost.epsilon),
                "finished": charge.finished,
            }
            for charge in ledger.releases(name, _LATEST_RELEASES)
        ]
        return ledger.budget(name).to_json() | {
            "tables": [
                n for n, served in tables.items() if not served.table.public and served.is_offered_to(name)
            ],
            "analysts": [
                {**analyst.to_json(), "periods": by_period(ledger.periods_of_analyst(analyst.name))}
                for analyst in ledger.tokens()
                if analyst.budget == name
            ],
            "periods": by_period(ledger.periods(name)),
            "latest": latest,
        }

    @router.get("/overview", response_model=Overview)
    def overview() -> Reply:
        """The served budgets with their analysts and latest releases, and the campaigns."""
        names = sorted({served.config.budget for served in tables.values() if not served.table.public})
        listed = [
            {"name": name, "id": each.campaign.id, "notice": each.campaign.notice, **each.counts()}
            | {"has_clock": bool(each.campaign.clock.every)}
            | each.config.model_dump(exclude={"file"})
            for name, each in campaigns.items()
        ]
        return Reply({"budgets": [budget(name) for name in names], "campaigns": listed})

    @router.post("/revocations", response_model=Revoking)
    def revoke(revoking: Revoking) -> Revoking:
        """Stop an analyst's token for good. What it has spent stays spent."""
        if revoking.name not in (analyst.name for analyst in ledger.tokens()):
            raise Refusal(404, f"There is no token {revoking.name!r:.80}.")
        ledger.revoke_token(revoking.name)
        return revoking

    @router.post("/campaigns/{name}/invitations", response_model=Invitations)
    def invite(name: str, inviting: Inviting) -> Reply:
        """New invitations, each for one worker. They are shown once."""
        return Reply({"invitations": find(campaigns, name).invite(inviting.count)})

    @router.get("/campaigns/{name}/truths", response_model=Truths)
    def truths(name: str) -> Reply:
        """Each task's truth and each worker's quality, from all reports so far."""
        found = find(campaigns, name).inference()
        return Reply({"truths": json_rows(found.truths) if found else [], **_workers(found)})

    @router.get("/campaigns/{name}/workers", response_model=Workers)
    def workers(name: str) -> Reply:
        """The same without the truths, of which a map has very many."""
        return Reply(_workers(find(campaigns, name).inference()))

    @router.get(
        "/campaigns/{name}/figures", response_class=Response, responses={200: {"content": {"text/html": {}}}}
    )
    def figures(name: str) -> Response:
        """The truths as a chart and a table, for the owner's page."""
        found = find(campaigns, name).inference()
        return HTMLResponse("" if found is None else truths_part(found).markup)

    @router.get(
        "/campaigns/{name}/reports", response_class=Response, responses={200: {"content": {"text/csv": {}}}}
    )
    def export(name: str) -> Response:
        """The reports, as the CSV that `hushstat crowd infer` reads."""
        return Response(as_csv(find(campaigns, name).reports()), media_type="text/csv")

    return router


def _workers(found: Inference | None) -> dict[str, Any]:
    if found is None:
        return {"workers": [], "notes": ["No report has arrived yet."]}
    return {"workers": json_rows(found.workers), "notes": found.notes}
