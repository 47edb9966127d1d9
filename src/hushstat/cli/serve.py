"""`hushstat serve` and `hushstat invite`."""

import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hushstat.cli.listing import print_listing
from hushstat.errors import InputError
from hushstat.extras import require

if TYPE_CHECKING:
    from hushstat.server.config import Config

ConfigFile = Annotated[Path, typer.Argument(metavar="CONFIG.toml", help="The tables and campaigns to serve.")]


def serve(
    config: ConfigFile,
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="In place of the file's. 0 takes any free port.")
    ] = None,
    check: Annotated[bool, typer.Option("--check", help="Check everything, and stop.")] = False,
) -> None:
    """Let analysts query tables within their allowances, and devices report to campaigns."""
    loaded = _load(config)
    from hushstat.server import running

    if port is not None:
        loaded = loaded.model_copy(update={"server": loaded.server.model_copy(update={"port": port})})
    (running.check if check else running.run)(loaded)


def invite(
    config: ConfigFile,
    campaign: Annotated[str, typer.Argument(help="Its name in the configuration.")],
    count: Annotated[int, typer.Option(min=0, max=1_000_000, help="How many workers to invite.")] = 1,
    url: Annotated[
        str | None, typer.Option(help="Where workers reach the server, if through a proxy.")
    ] = None,
    round: Annotated[
        str | None, typer.Option(help="The round that reports through the links are for.")
    ] = None,
) -> None:
    """Print invitations to a served campaign, each for one worker. They are shown once.

    With --count 0, print the one link for all who have joined already, as for a new --round.
    """
    loaded = _load(config)
    from hushstat.crowd.links import join_link
    from hushstat.server.campaigns import Collection
    from hushstat.server.running import base_url
    from hushstat.server.state import open_state

    if campaign not in loaded.campaigns:
        raise InputError(
            f"{config} has no campaign {campaign!r}. It has: {', '.join(loaded.campaigns) or 'none'}."
        )
    link = partial(join_link, url or base_url(loaded.server), campaign, round=round)
    shared = link()  # first, so that a bad round makes no invitation
    with open_state() as store:
        collection = Collection(campaign, loaded.campaigns[campaign], store)
        if round is not None and collection.campaign.clock.every:
            raise InputError("This campaign's rounds follow its clock. Leave out --round.")
        invitations = collection.invite(count)
    if not invitations:
        print(shared)
        return
    print_listing(["worker", "link"], [[x["worker"], link(invitation=x["invitation"])] for x in invitations])
    print("Give each link to one worker. They cannot be shown again.", file=sys.stderr)


def _load(path: Path) -> "Config":
    require("fastapi", "server")
    require("uvicorn", "server")
    require("psutil", "server")
    from hushstat.server.config import load_config

    return load_config(path)
