"""Links to a served campaign: SERVER/join/NAME?round=ROUND#INVITATION, with both ends optional."""

import re
from typing import NamedTuple
from urllib.parse import parse_qs, quote, unquote

from hushstat.crowd.names import report_name
from hushstat.errors import InputError
from hushstat.server_calls import split_url


class Link(NamedTuple):
    api: str  # the campaign's address in the devices' API
    host: str | None
    round: str | None
    invitation: str


def join_link(server: str, name: str, *, round: object = None, invitation: str | None = None) -> str:
    query = "" if round is None else f"?round={quote(report_name(round, 'round'), safe='')}"
    return f"{server.rstrip('/')}/join/{quote(name, safe='')}{query}" + (
        f"#{invitation}" if invitation else ""
    )


def read_link(link: str) -> Link:
    parts = split_url(link)
    if not (path := re.fullmatch(r"(.*)/(?:join|v1/campaigns)/([^/]+)/?", parts.path)):
        raise InputError("A campaign's link looks like http://127.0.0.1:8321/join/NAME#INVITATION.")
    api = f"{parts.scheme}://{parts.netloc}{path[1]}/v1/campaigns/{quote(unquote(path[2]), safe='')}"
    rounds = parse_qs(parts.query).get("round")
    return Link(api, parts.hostname, report_name(rounds[0], "round") if rounds else None, parts.fragment)
