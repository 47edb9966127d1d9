"""Reports that carry several measures: each measure is inferred alone, and the results stand in one table."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from hushstat.crowd.campaign import Campaign
from hushstat.crowd.collect.result import Inference
from hushstat.crowd.device.readings import Readings
from hushstat.crowd.report_text import LEFT_OUT


def by_measure(reports: Readings, campaign: Campaign) -> Iterator[tuple[str, Readings, Campaign]]:
    """For each measure that has any: its reports, as if the campaign had no other."""
    for part, (name, view) in enumerate(campaign.by_measure.items()):
        if (carried := reports.values[:, part] != LEFT_OUT).any():
            own = reports.only(carried)
            yield name, replace(own, values=own.values[:, [part, -1] if campaign.location else part]), view


def stacked(found: Mapping[str, Inference], campaign: Campaign) -> Inference:
    """Each table gets the column `measure`."""
    first, notes = next(iter(found.values())), {name: each.notes for name, each in found.items()}
    shared = [note for note in first.notes if all(note in each for each in notes.values())]
    own = [f"{name}: {note}" for name, each in notes.items() for note in each if note not in shared]
    own += [
        f"{name}: No report carries this measure yet." for name in campaign.by_measure if name not in found
    ]
    truths, workers, dropped = (
        _one_table({name: getattr(each, table) for name, each in found.items()})
        for table in ("truths", "workers", "dropped")
    )
    informative = any(each.informative for each in found.values())
    return Inference(
        truths, workers, dropped, first.method, campaign, None, informative, shared + own, first.places
    )


def _one_table(tables: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    lengths = [len(next(iter(table.values()))) for table in tables.values()]
    names = dict.fromkeys(name for table in tables.values() for name in table)
    return {"measure": np.array(list(tables), object).repeat(lengths)} | {
        name: np.concatenate(
            [
                table.get(name, np.full(rows, np.nan))
                for table, rows in zip(tables.values(), lengths, strict=True)
            ]
        )
        for name in names
    }
