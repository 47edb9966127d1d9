"""Readings as a device is about to send them: at most one for each worker, task and round."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hushstat.crowd import clock
from hushstat.crowd.arrays import Floats, Ints, Mask
from hushstat.crowd.campaign import Campaign
from hushstat.crowd.device.subset import random_subset
from hushstat.crowd.methods.model import Graph
from hushstat.records import record

Item = tuple[str] | tuple[str, str]  # a task, or a task and its round


@record
class Readings:
    """Checked readings, sorted by worker. No worker has two for one item.

    `values` are numbers or positions of labels, with a column for each measure if there are several.
    """

    workers: Sequence[str]
    items: Sequence[Item]
    worker: Ints
    item: Ints
    values: Floats

    @cached_property
    def graph(self) -> Graph:
        return Graph(self.worker, self.item, len(self.workers), len(self.items))

    def only(self, kept: Mask) -> "Readings":
        """Without the workers and items that are then left with none."""
        workers, worker = np.unique(self.worker[kept], return_inverse=True)
        items, item = np.unique(self.item[kept], return_inverse=True)
        names = [self.workers[each] for each in workers.tolist()]
        return Readings(names, [self.items[each] for each in items.tolist()], worker, item, self.values[kept])


class Named(NamedTuple):
    """Reading i has the name labels[codes[i]]."""

    codes: Ints
    labels: Sequence[str]


def describe(item: Item) -> str:
    return f"task {item[0]!r:.60}" + "".join(f" in round {name!r:.60}" for name in item[1:])


def is_sensed(campaign: Campaign) -> bool:
    """Whether the campaign's grid or clock groups the readings. Many then fall together, and one is sent."""
    return bool(campaign.grid or campaign.clock)


def refuses_changes(campaign: Campaign) -> bool:
    """Whether a reading must stay as it was sent. A refusal would show a return to a hidden task."""
    return not (is_sensed(campaign) or campaign.location)


def rounds_at(campaign: Campaign, times: Floats | None, count: int) -> Named | None:
    """By the campaign's clock. Readings without times were taken now."""
    if not campaign.clock:
        return None
    times = np.full(count, clock.now()) if times is None else times
    starts, codes = np.unique(campaign.clock.round_starts(times), return_inverse=True)
    return Named(codes, campaign.clock.round_names(starts))


def one_of_each(
    campaign: Campaign, worker: Named, task: Named, rounds: Named | None, values: Floats
) -> Readings:
    """Of a worker's readings for one task and round, one at random.

    Where the cell is hidden it is one for the whole round: their number would show whether the worker moved.
    """
    turns, turn = (1, 0 * task.codes) if rounds is None else (len(rounds.labels), rounds.codes)
    pairs, item = np.unique(task.codes * turns + turn, return_inverse=True)
    alike = turn if campaign.grid and campaign.location else item
    groups, group = np.unique(worker.codes * max(turns, len(pairs)) + alike, return_inverse=True)
    kept = random_subset(group, np.ones(len(groups), np.int64))
    kept = kept[np.argsort(group[kept])]
    items: list[Item] = [
        (task.labels[pair],) if rounds is None else (task.labels[pair // turns], rounds.labels[pair % turns])
        for pair in pairs.tolist()
    ]
    return Readings(worker.labels, items, worker.codes[kept], item[kept], values[kept])
