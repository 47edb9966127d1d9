"""Black-box checks of devices: can all that a worker sends tell two sets of readings apart too well?"""

import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from hushstat.audit.blackbox import game_verdict
from hushstat.audit.distinguishing import Floats, epsilon_at_least
from hushstat.audit.verdict import Verdict
from hushstat.crowd.campaign import Campaign
from hushstat.crowd.device.batch import randomize

_WORKERS_IN_A_BATCH = 250_000
_BANDS = 4

Readings = Mapping[str, Sequence[object]]  # of one worker, by column; the tasks are 0, 1, ... if left out
Slots = dict[tuple[str, ...], int]  # a number for each task and round that was ever sent


@dataclass(frozen=True)
class CrowdGame:
    """Two kinds of worker, whose readings differ in what the campaign promises to protect."""

    name: str
    terms: dict[str, Any]
    readings: tuple[Readings, Readings]

    def play(self, samples: int) -> Verdict:
        campaign, slots = Campaign(**self.terms), Slots()
        batches = -(-samples // _WORKERS_IN_A_BATCH)
        first, second = (
            np.concatenate([_sent(campaign, each, -(-samples // batches), slots) for _ in range(batches)])
            for each in self.readings
        )
        found = epsilon_at_least(first, second)
        return game_verdict("crowd", self.name, len(first), found, float(campaign.epsilon))


def _sent(campaign: Campaign, readings: Readings, workers: int, slots: Slots) -> Floats:
    """For each worker, one number that tells which tasks and rounds were reported on, and how."""
    count = len(next(iter(readings.values())))
    table = {
        name: np.tile(np.array(column), workers)
        for name, column in {"task": range(count), **readings}.items()
    }
    with tempfile.TemporaryDirectory() as folder:
        table["worker"] = np.arange(workers).repeat(count)
        sent = randomize(campaign, table, state=Path(folder, "devices.sqlite")).columns
    sizes = np.array(campaign.text.sizes)
    # Several measures in full would make more outputs than can be told apart, so neighbouring columns are
    # joined.
    steps = np.maximum(sizes // _BANDS, 1) if campaign.measures else np.ones_like(sizes)
    bases = np.cumprod([1.0, *(sizes // steps + 2)])

    def digit(report: str) -> float:
        """As it is spelled, so that a report which breaks the format is an output like any other."""
        columns = np.array([-1 if part[0] == "-" else int(part) for part in report.split(":")[1:]])
        return float((columns // steps + 1) @ bases[:-1])

    digits = {report: digit(report) for report in set(sent["report"])}
    items = zip(*(sent[key] for key in ("task", "round") if key in sent), strict=True)
    places = np.array([slots.setdefault(item, len(slots)) for item in items])
    numbers = np.array([digits[report] for report in sent["report"]]) * bases[-1] ** places
    return np.bincount(sent["worker"].astype(np.int64), numbers, workers).astype(np.float64)


def _values(
    first: Sequence[object], second: Sequence[object], **both: Sequence[object]
) -> tuple[Readings, Readings]:
    return {"value": first, **both}, {"value": second, **both}


_ONE_REPORT = {"epsilon": 1, "max_reports": 1}
_TWO_LABELS = {"epsilon": 1, "max_reports": 2, "labels": ["a", "b"]}
_MAP = {"area": ((0, 0.045), (0, 0.045)), "cell": 1_000}
_NOON = ["2024-03-04 12:00", "2024-03-04 12:30"]
CROWD_GAMES = (
    *(
        CrowdGame(name, {**_ONE_REPORT, "range": (0, 100), "mechanism": name}, _values([-1e300], [np.inf]))
        for name in ("tuned-wave", "square-wave", "piecewise", "laplace")
    ),
    CrowdGame("log range", {**_ONE_REPORT, "range": (1, 1000), "log": True}, _values([0.0], [1000.0])),
    CrowdGame("two labels", {**_ONE_REPORT, "labels": ["a", "b"]}, _values(["a"], ["b"])),
    CrowdGame("five labels", {**_ONE_REPORT, "labels": [*"abcde"]}, _values(["a"], ["e"])),
    CrowdGame("many labels", {**_ONE_REPORT, "labels": range(40)}, _values([0], [39])),
    CrowdGame("more readings than reports", _TWO_LABELS, _values(["a"] * 3, ["b"] * 3)),
    CrowdGame(
        "two measures",
        {**_ONE_REPORT, "measures": {"x": (0, 1), "y": (1, 9, "log")}},
        ({"x": [0], "y": [1]}, {"x": [1], "y": [9]}),
    ),
    CrowdGame(
        "hidden cell",
        {**_TWO_LABELS, **_ONE_REPORT, **_MAP},
        ({"value": ["a"], "lat": [0], "lon": [0]}, {"value": ["b"], "lat": [0.022], "lon": [0.022]}),
    ),
    CrowdGame(
        "hidden worker who moves",
        {**_TWO_LABELS, **_MAP, "every": "1h"},
        (
            {"value": ["a", "a"], "lat": [0, 0], "lon": [0, 0], "time": _NOON},
            {"value": ["a", "a"], "lat": [0, 0.04], "lon": [0, 0.04], "time": _NOON},
        ),
    ),
    CrowdGame(
        "hidden tasks in another order",
        {**_TWO_LABELS, "tasks": ["x", "y"], "hide_location": True},
        (
            {"value": ["a", "a"], "task": ["x", "y"], "round": [1, 2]},
            {"value": ["b", "b"], "task": ["y", "x"], "round": [1, 2]},
        ),
    ),
    CrowdGame(
        "a week of readings",
        {**_TWO_LABELS, **_ONE_REPORT, "per": "week"},
        _values(["a"] * 3, ["b"] * 3, task=["x"] * 3, time=["2024-03-04", "2024-03-06", "2024-03-10"]),
    ),
)
