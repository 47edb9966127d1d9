"""Randomise a table of readings, standing in for the devices of all its workers."""

from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from hushstat.backends.columns import Coded
from hushstat.crowd.campaign import CampaignLike, as_campaign
from hushstat.crowd.device.sending import DEFAULT_MAX_EPSILON, WITHHELD, check_cap, send
from hushstat.crowd.device.state import StatePath
from hushstat.crowd.rows import Layout, Table, item_columns, readings_of
from hushstat.output import tables as output
from hushstat.privacy.cost import Amount, format_amount
from hushstat.sources.options import ReadOptions
from hushstat.sources.paths import PathName


@dataclass(frozen=True, repr=False)
class Reports:
    """`columns` is safe to send. The rest is for the owner of the readings."""

    coded: dict[str, Coded]
    fresh: int
    resent: int
    withheld: int
    most_spent: Fraction

    @cached_property
    def columns(self) -> dict[str, Any]:
        return {name: np.array(c.labels, dtype=object)[c.codes] for name, c in self.coded.items()}

    def to_pandas(self) -> Any:
        return output.to_pandas(self.columns)

    def write(self, path: PathName) -> None:
        output.write_table(self.coded, path)

    def __len__(self) -> int:
        return self.fresh + self.resent

    def __repr__(self) -> str:
        return (
            f"Reports: {self.fresh:,} new, {self.resent:,} repeated from before at no cost. "
            f"Readings held back by the campaign's limit: {self.withheld:,}. "
            f"Most spent by one worker over all campaigns: epsilon {format_amount(self.most_spent, 'up')}."
        )


def randomize(
    campaign: CampaignLike,
    readings: object,
    *,
    max_epsilon: Amount = DEFAULT_MAX_EPSILON,
    state: StatePath = None,
    worker: str = "worker",
    task: str = "task",
    value: str | None = None,
    round: str | None = None,
    options: ReadOptions | None = None,
) -> Reports:
    """From a path or a frame with the columns worker, task, value and optionally round."""
    campaign = as_campaign(campaign)
    check_cap(campaign, max_epsilon)
    table = Table(readings, Layout(worker, task, value, round), options)
    checked = readings_of(table.read("value", as_text=campaign.labels is not None), campaign)
    sent = send(campaign, checked, max_epsilon, state)
    rows = np.flatnonzero(sent.columns != WITHHELD)
    item, names = checked.item[rows], item_columns(checked.items, np.arange(len(checked.items)))
    columns = {
        "worker": Coded(checked.worker[rows], list(checked.workers)),
        **{field: Coded(item, by_item.tolist()) for field, by_item in names.items()},
        "report": Coded(sent.columns[rows], list(campaign.reports)),
    }
    return Reports(
        columns, sent.fresh, len(rows) - sent.fresh, len(sent.columns) - len(rows), sent.most_spent
    )
