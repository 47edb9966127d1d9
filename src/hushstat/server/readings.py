"""What an analyst can read again for free. It can be as large as they make it, so the worker prepares it."""

import json
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field
from starlette.responses import Response

from hushstat.ledger.ledger import Ledger
from hushstat.server.answer_forms import Form, answer_as, capped
from hushstat.server.replies import Reply
from hushstat.server.state import open_state
from hushstat.server.stored_answers import StoredAnswers


class Balance(BaseModel):
    name: str
    accounting: str
    epsilon_total: float
    epsilon_spent: float
    epsilon_left: float
    delta_total: float
    delta_spent: float
    delta_left: float
    per: str | None = Field(None, description="If set, the figures are those of any period not in `periods`.")
    periods: dict[str, dict[str, str | float]] = Field(description="The same figures for each used period.")


class Allowance(Balance):
    budget: Balance


def read(ledger_path: Path, state_path: Path, reading: Callable[..., Response], *arguments: Any) -> Response:
    with Ledger(ledger_path) as ledger, open_state(state_path) as store:
        return capped(reading(StoredAnswers(ledger, store), *arguments))


def allowance(kept: StoredAnswers, name: str) -> Response:
    ledger, analyst = kept.ledger, kept.ledger.analyst(name)
    own, shared = (
        {"periods": {label: balance.to_json() for label, balance in periods.items()}}
        for periods in (ledger.periods_of_analyst(name), ledger.periods(analyst.budget))
    )
    whole = {**analyst.to_json(), **own, "budget": {**ledger.budget(analyst.budget).to_json(), **shared}}
    return Reply(Allowance.model_validate(whole).model_dump())


def history(kept: StoredAnswers, analyst: str, limit: int) -> Response:
    entries = [
        {
            "asked": question.asked.isoformat(),
            "release": question.release.id,
            "epsilon": float(question.release.cost.epsilon),
            "delta": float(question.release.cost.delta),
            "replayed": question.replayed,
            "request": request and json.loads(request),
        }
        for question, request in kept.history(analyst, limit)
    ]
    return Reply({"history": entries})


def answers(kept: StoredAnswers, analyst: str, limit: int, offset: int) -> Response:
    found = list(islice(kept.listed(analyst), offset, offset + limit + 1))
    page = [vars(one) | {"asked": one.asked.isoformat()} for one in found[:limit]]
    return Reply({"answers": page, "more": len(found) > limit})


def answer(kept: StoredAnswers, analyst: str, answer_id: str, form: Form, title: str) -> Response:
    return answer_as(form, answer_id, kept.opened(analyst, answer_id), title)
