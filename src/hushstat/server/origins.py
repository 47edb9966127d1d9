"""Pages of the sites that the owner lists for a campaign may call its devices' API, and nothing else."""

from collections.abc import Mapping

from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from hushstat.server.config import CampaignConfig


class Origins:
    def __init__(self, app: ASGIApp, campaigns: Mapping[str, CampaignConfig]) -> None:
        self._app = app
        self._shared = {
            f"/v1/campaigns/{name}{call}": CORSMiddleware(
                app,
                allow_origins=campaign.origins,
                allow_methods=["GET", "POST"],
                allow_headers=["Authorization"],
                expose_headers=["Retry-After"],
            )
            for name, campaign in campaigns.items()
            if campaign.origins
            for call in ("", "/about", "/enrol", "/reports")
        }

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = scope.get("path", "").removeprefix(scope.get("root_path", ""))
        await self._shared.get(path, self._app)(scope, receive, send)
