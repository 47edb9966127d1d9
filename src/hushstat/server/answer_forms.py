"""An analyst's answer in each form in which it is sent."""

import csv
import io
from datetime import date, datetime
from typing import Any, Literal

from starlette.responses import HTMLResponse, Response

from hushstat.errors import InputError
from hushstat.kinds import Kind
from hushstat.output.tables import json_rows
from hushstat.pages.numbers import without_exponents
from hushstat.pages.page import joined
from hushstat.pages.release import figures, notes, release_page
from hushstat.releases.release import Release
from hushstat.server.replies import Reply, as_csv

Form = Literal["json", "csv", "tsv", "html", "figures"]
MAX_REPLY_BYTES = 128 << 20

_KINDS = {
    bool: Kind.BOOLEAN,
    int: Kind.INTEGER,
    float: Kind.NUMBER,
    date: Kind.DATE,
    datetime: Kind.TIMESTAMP,
}


def capped(reply: Response) -> Response:
    if len(reply.body) > MAX_REPLY_BYTES:
        raise InputError(
            f"The reply would have over {MAX_REPLY_BYTES >> 20} MiB. Ask for less, or for an answer as CSV."
        )
    return reply


def as_first_sent(answer_id: str, release: Release) -> Response:
    return capped(answer_as("json", answer_id, release))


def answer_as(form: Form, answer_id: str, release: Release, title: str | None = None) -> Response:
    """`html` is a whole page to keep, and `figures` is the part of it that the console shows."""
    lines = [(heading, without_exponents(text)) for heading, text in release.receipt.lines()]
    match form:
        case "json":
            return Reply({"id": answer_id, **_as_json(release), "summary": lines})
        case "csv":
            return Response(as_csv(release.columns), media_type="text/csv")
        case "tsv":
            csv.field_size_limit(2**31 - 1)
            rows = csv.reader(io.StringIO(as_csv(release.columns), newline=""))
            csv.writer(text := io.StringIO(), csv.excel_tab).writerows(rows)
            return Response(text.getvalue(), media_type="text/tab-separated-values")
        case "html":
            return HTMLResponse(release_page(release.table, release.receipt, lines, title).markup)
        case "figures":
            return HTMLResponse(joined(*notes(lines), figures(release.table)).markup)


def _as_json(release: Release) -> dict[str, Any]:
    def kind(cells: Any) -> Kind:
        values = cells if isinstance(cells, list) else cells[:1].tolist()
        return _KINDS.get(next((type(value) for value in values if value is not None), str), Kind.TEXT)

    return {
        "columns": [{"name": name, "type": kind(cells)} for name, cells in release.columns.items()],
        **release.table.layout(),
        "rows": json_rows(release.columns),
        "receipt": release.receipt.to_json(),
    }
