"""The devices' API. It has no field for a raw value."""

from collections.abc import Mapping
from typing import Annotated, Any, NotRequired

from fastapi import APIRouter, Depends, Request, Response
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from pydantic import BaseModel, BeforeValidator, Field, with_config
from typing_extensions import TypedDict

from hushstat.crowd.device.remote import MAX_BATCH
from hushstat.crowd.names import MAX_NAME
from hushstat.server.bodies import STRICT, Body, with_few_fields
from hushstat.server.campaigns import Collection
from hushstat.server.commits import Commits
from hushstat.server.config import ServerConfig
from hushstat.server.limits import Rate, address
from hushstat.server.replies import Refusal, Reply, problems, unauthorised

Bearer = Annotated[
    HTTPAuthorizationCredentials | None, Depends(HTTPBearer(scheme_name="device", auto_error=False))
]
Name = Annotated[str, Field(min_length=1, max_length=MAX_NAME)]


class Enrolment(Body):
    key: str = Field(pattern="^[0-9a-f]{64}$", description="32 random bytes that the device makes and keeps.")
    invitation: Name | None = None


@with_config(STRICT)
class Report(TypedDict):
    task: Name
    report: Name
    round: NotRequired[Name | None]


class Post(Body):
    reports: list[Annotated[Report, BeforeValidator(with_few_fields)]] = Field(
        min_length=1, max_length=MAX_BATCH, fail_fast=True
    )


class Enrolled(BaseModel):
    worker: str
    reports_left: int = Field(description="In the current period, if the campaign renews.")
    closed: bool


class Acknowledged(BaseModel):
    stored: int
    repeated: int
    reports_left: int


class About(BaseModel):
    description: str
    enrolment: str
    closed: bool


def find(campaigns: Mapping[str, Collection], name: str) -> Collection:
    if name not in campaigns:
        raise Refusal(404, f"There is no campaign {name!r:.80}. Check the link.")
    return campaigns[name]


def device_routes(campaigns: Mapping[str, Collection], commits: Commits, config: ServerConfig) -> APIRouter:
    router = APIRouter(prefix="/v1/campaigns", tags=["devices"], responses=problems(_404="No such campaign."))
    newcomers = Rate(config.open_enrolments_per_minute, "enrolments without an invitation from one address")
    refusals = problems(
        _401="The device is not enrolled.",
        _403="The worker's limit is reached, or the campaign has closed.",
        _409="The worker sent another report for one of these tasks.",
    )

    @router.post("/{name}/reports", response_model=Acknowledged, responses=refusals)
    async def post_reports(name: str, post: Post, bearer: Bearer) -> Reply:
        """Store randomised reports, all or none. They are on disk before the reply. A repeat is harmless."""
        collection = find(campaigns, name)
        if bearer is None:
            raise unauthorised("Send the device's key as a bearer token.")
        reports = collection.checked(post.reports)
        return Reply(await commits.write(lambda db: collection.add(db, bearer.credentials, reports)))

    @router.get("/{name}", response_model=dict[str, Any])
    def campaign(name: str) -> Response:
        """The campaign file: its terms, tasks and channel. A device checks it before using it."""
        return Response(find(campaigns, name).document, media_type="application/json")

    @router.get("/{name}/about", response_model=About)
    async def about(name: str) -> Any:
        """What the organiser says of the campaign, and whether it takes workers and reports."""
        return find(campaigns, name).config

    @router.post("/{name}/enrol", response_model=Enrolled, responses=problems(_403="No valid invitation."))
    async def enrol(name: str, enrolment: Enrolment, request: Request) -> Reply:
        """Make a key a worker's. An invitation works for one key. A repeat is harmless."""
        collection, key, invitation = find(campaigns, name), enrolment.key, enrolment.invitation
        is_open = invitation is None and collection.config.enrolment == "open"
        if is_open and not await commits.write(lambda db: collection.worker(db, key)):
            newcomers.take(address(request.scope))
        return Reply(await commits.write(lambda db: collection.enrol(db, key, invitation)))

    return router
