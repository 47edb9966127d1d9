"""An analyst's side of `hushstat serve`."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import field
from typing import Any
from urllib.parse import quote

import numpy as np

from hushstat.errors import BudgetExhausted, InputError
from hushstat.kinds import Kind
from hushstat.privacy.cost import Amount, parse_delta, parse_epsilon
from hushstat.query.keys import as_kind
from hushstat.records import record
from hushstat.releases.receipt import Receipt
from hushstat.releases.release import Release
from hushstat.result_table import ResultTable
from hushstat.server_calls import Refused, call, split_url


def _release(reply: Mapping[str, Any]) -> Release:
    def cells(name: str, kind: Kind) -> Any:
        sent = [row[name] for row in reply["rows"]]
        if kind is Kind.NUMBER:
            return np.array(sent, np.float64)
        return [as_kind(cell, kind) for cell in sent] if kind in (Kind.DATE, Kind.TIMESTAMP) else sent

    columns = {column["name"]: cells(column["name"], Kind(column["type"])) for column in reply["columns"]}
    return Release(ResultTable.with_layout(columns, reply), Receipt(reply["receipt"]))


@record
class Client:
    """Made by `connect`. It holds no open connection, so threads can share it."""

    url: str
    token: str = field(repr=False)
    timeout: float

    def sql(
        self,
        text: str,
        epsilon: Amount = 1,
        *,
        delta: Amount | None = None,
        bounds: Mapping[str, tuple[float, float]] | None = None,
        max_rows: int | None = None,
        max_groups: int | None = None,
        max_total: Mapping[str, float] | None = None,
        groups: Iterable[object] | None = None,
        period: str | None = None,
        direct: bool | None = None,
        confidence: float | None = None,
    ) -> Release:
        """The noisy answer to a SELECT. Asking what anyone on the budget has asked before is free."""
        if (
            isinstance(groups, str | Mapping)
            or hasattr(groups, "columns")
            or not isinstance(groups, Iterable | None)
        ):
            raise InputError("Give the groups as a list of values, or of tuples with a value for each key.")
        request = {
            "sql": text,
            "epsilon": float(parse_epsilon(epsilon)),
            "delta": None if delta is None else float(parse_delta(delta, allow_zero=True)),
            "bounds": bounds,
            "max_rows": max_rows,
            "max_groups": max_groups,
            "max_total": max_total,
            "period": period,
            "direct": direct,
            "confidence": confidence,
            "groups": None if groups is None else [g if isinstance(g, tuple | list) else [g] for g in groups],
        }
        try:
            # Never retried: if the server died after the charge, asking again would be a second charge.
            return _release(self._call("query", _plain({k: v for k, v in request.items() if v is not None})))
        except Refused as error:
            if error.status == 403:
                raise BudgetExhausted(str(error)) from None
            raise

    def tables(self) -> list[dict[str, Any]]:
        """The tables that can be queried, with their columns."""
        return list(self._call("tables")["tables"])

    def allowance(self) -> dict[str, Any]:
        """What this token has spent and has left, and under `budget` the same for all analysts together."""
        return dict(self._call("allowance"))

    def history(self, limit: int = 100) -> list[dict[str, Any]]:
        """This token's queries, newest first."""
        return list(self._call(f"history?limit={int(limit)}")["history"])

    def answers(self, limit: int = 100, offset: int = 0) -> list[dict[str, Any]]:
        """This token's stored answers, each once, newest first."""
        return list(self._call(f"answers?limit={int(limit)}&offset={int(offset)}")["answers"])

    def answer(self, answer_id: str) -> Release:
        """One of them by its `id`, at no cost, even if its table has changed since."""
        return _release(self._call(f"answers/{quote(str(answer_id), safe='')}"))

    def _call(self, path: str, body: object = None) -> Any:
        return call(f"{self.url}/v1/{path}", body, self.token, timeout=self.timeout)


def connect(url: str, token: str, *, timeout: float = 600) -> Client:
    """A client for a server. The address and the token are tried at once."""
    if not isinstance(token, str) or not re.fullmatch(r"[!-~]+", token.strip()):
        raise InputError("The token must be the text that `hushstat token create` printed.")
    client = Client(
        split_url(url)._replace(query="", fragment="").geturl().rstrip("/"), token.strip(), timeout
    )
    client.allowance()
    return client


def _plain(value: Any) -> Any:
    """NumPy's numbers as Python's, and dates as text."""
    if isinstance(value, Mapping):
        return {str(name): _plain(inner) for name, inner in value.items()}
    if isinstance(value, np.generic | np.ndarray):
        return _plain(value.tolist())
    if isinstance(value, tuple | list):
        return [_plain(inner) for inner in value]
    return value if isinstance(value, str | int | float | None) else str(value)
