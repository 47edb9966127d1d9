"""Randomise a table of readings, standing in for the devices of all its workers."""

from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from hushstat.backends.columns import Coded
from hushstat.crowd.arrays import Ints
from hushstat.crowd.campaign import Campaign, CampaignLike, as_campaign
from hushstat.crowd.device.reading_table import Whereabouts, read_readings
from hushstat.crowd.device.sending import DEFAULT_MAX_EPSILON, check_cap, held_back, send
from hushstat.crowd.device.state import StatePath
from hushstat.crowd.report_text import serial_task
from hushstat.crowd.rows import Layout, Table, item_columns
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
    paced: int = 0  # reports that are not due yet
    outside: int = 0  # readings outside the campaign's area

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
            + f"Reports not due yet, so that they last the period (see --no-pace): {self.paced:,}. "
            * bool(self.paced)
            + f"Readings outside the area: {self.outside:,}. " * bool(self.outside)
            + f"Most spent by one worker over all campaigns: epsilon {format_amount(self.most_spent, 'up')}."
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
    lat: str | None = None,
    lon: str | None = None,
    time: str | None = None,
    pace: bool = True,
    options: ReadOptions | None = None,
) -> Reports:
    """From a path or a frame with the columns worker, task, value and optionally round.

    A map takes lat and lon in place of task, a campaign with a clock takes time, and one with several
    measures takes a column for each in place of value.
    """
    campaign = as_campaign(campaign)
    check_cap(campaign, max_epsilon)
    table = Table(readings, Layout(worker, task, value, round), options)
    checked, outside = read_readings(table, campaign, Whereabouts(lat, lon, time))
    sent = send(campaign, checked, max_epsilon, state, pace=pace)
    if not (count := len(sent.reading)):
        raise held_back(campaign, "Every worker", sent)
    item, names = checked.item[sent.reading], item_columns(checked.items, np.arange(len(checked.items)))
    columns = {
        "worker": Coded(checked.worker[sent.reading], list(checked.workers)),
        **{field: Coded(item, by_item.tolist()) for field, by_item in names.items()},
        "report": _texts(campaign, sent.columns),
    }
    if sent.serial is not None:
        columns["task"] = Coded(sent.serial - 1, [serial_task(n + 1) for n in range(sent.serial.max())])
        if "round" in columns:  # the items' numbers would tell the hidden tasks apart
            rounds, codes = np.unique(names["round"], return_inverse=True)
            columns["round"] = Coded(codes[item], rounds.tolist())
    withheld = len(checked.worker) - int(sent.offered.sum())
    return Reports(columns, sent.fresh, count - sent.fresh, withheld, sent.most_spent, sent.paced, outside)


def _texts(campaign: Campaign, columns: Ints) -> Coded:
    """Each different report is spelled once."""
    if campaign.text.sizes[0] <= len(columns) and columns.shape[1] == 1:
        return Coded(columns[:, 0], list(campaign.reports))
    codes = np.zeros(len(columns), np.int64)
    for part, size in zip(columns.T, campaign.text.sizes, strict=True):
        _, firsts, codes = np.unique(codes * (size + 1) + part + 1, return_index=True, return_inverse=True)
    return Coded(codes, list(map(campaign.text.write, columns[firsts].tolist())))
