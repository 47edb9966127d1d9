"""A campaign: the public terms on which workers report. A device trusts none of it and checks all of it."""

import copy
import hashlib
import json
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from datetime import timedelta
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from hushstat.crowd import planning
from hushstat.crowd.arrays import Floats, Ints
from hushstat.crowd.channel import MICRO, Channel
from hushstat.crowd.clock import Clock, parse_every
from hushstat.crowd.cyclic import CyclicChannel
from hushstat.crowd.grid import OUTSIDE, Area, Grid
from hushstat.crowd.mechanisms import design, grid_channel, unordered_channel
from hushstat.crowd.names import as_name, as_names, whole_number
from hushstat.crowd.notice import notice
from hushstat.crowd.report_text import ReportText, is_serial_task
from hushstat.crowd.scale import Scale, measure_scales
from hushstat.errors import InputError
from hushstat.output.tables import replacing
from hushstat.privacy.cost import Amount, format_amount

FORMAT, VERSION = "hushstat-campaign", 2
MAX_LABELS = 100_000
MAX_TASKS = 1_000_000
MAX_REPORTS = planning.MAX_REPORTS
MAX_FILE_BYTES = 100 * 2**20
_SECOND_VERSION = ("cyclic", "measures", "measures_per_report", "grid", "every_seconds", "per", "location")


class Campaign:
    """Give a `range`, `labels` or `measures` (by name, each (low, high) or (low, high, "log")), and either
    `epsilon` for all of a worker's reports together or `epsilon_per_report` with `max_reports`. With `per`
    both renew each day, week or month. Knowing the `tasks` and the number of `workers` improves the choice of
    `max_reports`. The same arguments make the same campaign; a `name` tells two apart.

    An `area`, ((south, north), (west, east)), with a `cell` size in metres makes a map, and `every` ("1h")
    makes rounds by the clock. `hide_location`, the default on a map, also hides which listed task a report is
    for. It takes `location_epsilon` out of each report's epsilon, or else half.
    """

    def __init__(
        self,
        *,
        range: tuple[float, float] | None = None,
        log: bool = False,
        labels: Sequence[object] | None = None,
        measures: Mapping[str, Sequence[Any]] | None = None,
        epsilon: Amount | None = None,
        epsilon_per_report: Amount | None = None,
        max_reports: int | None = None,
        per: str | None = None,
        mechanism: str = "auto",
        tasks: Iterable[object] | None = None,
        workers: int | None = None,
        area: Area | None = None,
        cell: float | None = None,
        every: str | timedelta | None = None,
        hide_location: bool | None = None,
        location_epsilon: Amount | None = None,
        name: str = "campaign",
    ) -> None:
        if (area is None) != (cell is None):
            raise InputError("A map needs both --area=LAT:LAT,LON:LON and --cell METRES.")
        self._set_subject(name, range, log, labels, measures)
        self._set_places(tasks, None if area is None or cell is None else Grid.covering(area, cell))
        self.clock = Clock.of(None if every is None else parse_every(every), per)
        if hide_location is None:
            hide_location = location_epsilon is not None or bool(self.grid and self.places > 1)
        if hide_location and self.places < 2:
            raise InputError(
                "To hide the location, give an --area of two or more cells, or list the --tasks."
            )
        if hide_location and self.grid and not self.clock and epsilon_per_report is None:
            max_reports = max_reports or 1  # a device sends one in each round
        needs = self._needs(hide_location, mechanism, workers)
        split = planning.split_epsilon(needs, epsilon, epsilon_per_report, max_reports, location_epsilon)
        self._set_cost(*split)
        self.location: CyclicChannel | None = None
        if hide_location and self.grid:
            self.location = grid_channel(split.location, self.grid.rows, self.grid.columns)
        elif hide_location:
            self.location = unordered_channel(split.location, self.places)
        self._set_channel(*design(mechanism, self._micro_value_epsilon, needs.labels))

    def _set_subject(self, name: object, bounds: Any, log: bool, labels: object, measures: Any) -> None:
        if sum(kind is not None for kind in (bounds, labels, measures)) != 1 or (log and bounds is None):
            raise InputError(
                "Give either --range=LO:HI (with --log if wanted) for numbers, or --labels A,B,C, or a "
                "--measure NAME=LO:HI for each of several numbers."
            )
        self.name = as_name(name, "campaign name")
        self.scale = None if bounds is None else Scale.of(bounds, log)
        self.measures = None if measures is None else measure_scales(measures)
        self.labels = None if labels is None else as_names(labels, "label", MAX_LABELS)
        if self.labels is not None and not 2 <= len(self.labels) == len({x.casefold() for x in self.labels}):
            raise InputError("Give at least two labels, which differ in more than letter case.")

    def _set_places(self, tasks: object, grid: Grid | None) -> None:
        self.grid = grid
        self.tasks = None if tasks is None else tuple(dict.fromkeys(as_names(tasks, "task", MAX_TASKS)))
        if self.tasks == ():
            raise InputError("The list of tasks is empty. Leave it out to accept any task.")
        if self.tasks and grid:
            raise InputError("A map's tasks are its cells. Give either --area or --tasks.")
        self.places = grid.cells if grid else len(self.tasks or ())

    def _set_cost(self, reports: object, each: object, location: int, carried: object) -> None:
        self.max_reports = whole_number(reports, "max_reports", MAX_REPORTS)
        most = planning.MAX_EPSILON_PER_REPORT * MICRO
        self.micro_epsilon = whole_number(each, "micro_epsilon_per_report", most)
        self.micro_location_epsilon = location
        self.measures_per_report = whole_number(carried, "measures_per_report", len(self.measures or "1"))
        self._micro_value_epsilon = (self.micro_epsilon - location) // self.measures_per_report
        if self._micro_value_epsilon < 1:
            raise InputError("The campaign is not private: its location costs all of a report's epsilon.")

    def _set_channel(self, mechanism: object, channel: Channel | CyclicChannel, values: Any) -> None:
        self.mechanism, self.channel = as_name(mechanism, "mechanism"), channel
        self.report_values: Floats | None = None
        if self.labels is None:
            self.report_values = np.array(values, dtype=np.float64) + 0.0  # JavaScript drops the sign of -0.0
            if self.report_values.shape != (channel.columns,) or not (abs(self.report_values) < 1e12).all():
                raise InputError("report_values must hold one number for each column of the channel.")
        elif isinstance(channel, Channel) and not channel.levels == channel.columns == len(self.labels):
            raise InputError("The channel must have one row and one column for each label.")

    @property
    def epsilon_per_report(self) -> Fraction:
        return Fraction(self.micro_epsilon, MICRO)

    @property
    def value_epsilon(self) -> Fraction:
        """The part of a report's epsilon that one value's channel has."""
        return Fraction(self._micro_value_epsilon, MICRO)

    @property
    def epsilon(self) -> Fraction:
        """What all of one worker's reports cost together, at most: in each period, if it renews."""
        return self.epsilon_per_report * self.max_reports

    @property
    def notice(self) -> str:
        return notice(self)

    @cached_property
    def fingerprint(self) -> str:
        return hashlib.sha256(json.dumps(self._terms(), sort_keys=True).encode()).hexdigest()

    @property
    def id(self) -> str:
        """Starts every report. The letter keeps spreadsheets from reading a report as a number or a time."""
        return f"c{self.fingerprint[:9]}"

    @cached_property
    def text(self) -> ReportText:
        measures = len(self.measures or "1")
        sizes = (self.channel.columns,) * measures + ((self.location.columns,) if self.location else ())
        return ReportText(self.id, sizes, measures, self.measures_per_report)

    @cached_property
    def reports(self) -> tuple[str, ...]:
        """Every report by column, for a campaign whose reports have one part."""
        return tuple(self.text.write([column]) for column in range(self.channel.columns))

    def accepts(self, task: str) -> bool:
        """Whether a reading can be for this task."""
        return not self.places or self.place_of(task) != OUTSIDE

    def accepts_report_on(self, task: str) -> bool:
        return is_serial_task(task) if self.location else self.accepts(task)

    def place_of(self, task: str) -> int:
        """A cell's number or a listed task's position, or OUTSIDE."""
        return self.grid.cell_named(task) if self.grid else self._task_positions.get(task, OUTSIDE)

    def label_position(self, label: str) -> int:
        """In any letter case. It is -1 if the campaign has no such label."""
        return self._label_positions.get(label.casefold(), -1)

    @cached_property
    def _task_positions(self) -> dict[str, int]:
        return {task: position for position, task in enumerate(self.tasks or ())}

    @cached_property
    def _label_positions(self) -> dict[str, int]:
        return {label.casefold(): position for position, label in enumerate(self.labels or ())}

    @cached_property
    def by_measure(self) -> dict[str, "Campaign"]:
        """The campaign as it looks from each measure, whose range is its `scale`. Without any, itself."""
        views = {}
        for name, scale in (self.measures or {}).items():
            views[name] = view = copy.copy(self)
            view.fingerprint, view.scale = self.fingerprint, scale
        return views or {"": self}

    def levels(self, values: Floats) -> Ints:
        """The channel's row for each reading: a number's nearest level, or a label's position."""
        if self.scale is not None:
            values = self.scale.to_unit(values) * (self.channel.levels - 1) + 0.5
        return values.astype(np.int64)

    @property
    def can_forecast(self) -> bool:
        return self._needs(bool(self.location), self.mechanism, None).can_forecast

    def _needs(self, hidden: bool, mechanism: str, workers: int | None) -> planning.Needs:
        labels, tasks = len(self.labels) if self.labels else None, len(self.tasks or ())
        return planning.Needs(labels, len(self.measures or "1"), hidden, mechanism, tasks, workers)

    def forecast(self, tasks: int, workers: int) -> planning.Forecast:
        reports = workers * min(self.max_reports, tasks) / tasks
        return planning.forecast(self.channel.probabilities, self.labels is not None, reports)

    def to_dict(self) -> dict[str, Any]:
        terms = self._terms()
        heading = {"format": FORMAT, "version": VERSION if "per" in terms else 1, "id": self.id}
        return heading | {"notice": self.notice, "epsilon": float(self.epsilon)} | terms

    def to_json(self) -> str:
        """One field a line, so that the terms can be read above the long table."""
        lines = (
            f'"{key}": {json.dumps(value, ensure_ascii=False, separators=(",", ":"))}'
            for key, value in self.to_dict().items()
        )
        return "{\n" + ",\n".join(lines) + "\n}\n"

    def save(self, path: str | os.PathLike[str]) -> None:
        with replacing(path) as scratch:
            scratch.write_text(self.to_json(), encoding="utf-8")

    @classmethod
    def from_dict(cls, document: object) -> "Campaign":
        if not isinstance(document, Mapping) or document.get("format") != FORMAT:
            raise InputError("This is not a campaign. Make one with `hushstat crowd new`.")
        version = whole_number(document.get("version"), "The campaign's version", 10**9)
        if version > VERSION:
            raise InputError(f"The campaign has format {version}, newer than {VERSION}. Upgrade hushstat.")
        self = cls.__new__(cls)
        try:
            self._set_terms(document if version > 1 else {**document, **dict.fromkeys(_SECOND_VERSION)})
            unchanged = document["id"] == self.id and document["epsilon"] == float(self.epsilon)
        except InputError:
            raise
        except KeyError as error:
            raise InputError(f"The campaign has no field {error}. Get a fresh copy.") from None
        except (TypeError, ValueError, OverflowError):
            raise InputError("The campaign has a field of the wrong type. Get a fresh copy.") from None
        if not unchanged:
            raise InputError(
                "The campaign was changed after it was made. Get a fresh copy, or make a new one."
            )
        return self

    @classmethod
    def from_json(cls, text: str | bytes) -> "Campaign":
        if len(text) > MAX_FILE_BYTES:
            raise InputError(f"A campaign can be at most {MAX_FILE_BYTES >> 20} MiB.")
        try:
            document = json.loads(text)
        except (ValueError, RecursionError):
            raise InputError(
                "This is not a campaign: it is not JSON. Make one with `hushstat crowd new`."
            ) from None
        return cls.from_dict(document)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Campaign":
        try:
            with open(path, "rb") as file:
                return cls.from_json(file.read(MAX_FILE_BYTES + 1))
        except OSError as error:
            raise InputError(f"Cannot read the campaign {path}: {error.strerror}.") from None
        except InputError as error:
            raise InputError(f"{path}: {error}") from None

    def _set_terms(self, terms: Mapping[str, Any]) -> None:
        measures, location, cyclic = terms["measures"], terms["location"], terms["cyclic"]
        if measures is not None:
            measures = {one["name"]: [*one["range"], *["log"] * bool(one["log"])] for one in measures}
        self._set_subject(terms["name"], terms["range"], terms["log"], terms["labels"], measures)
        self._set_places(terms["tasks"], None if terms["grid"] is None else Grid.of(**terms["grid"]))
        self.clock, self.location, hiding = Clock.of(terms["every_seconds"], terms["per"]), None, 0
        if location is not None:
            hiding = whole_number(location["micro_epsilon"], "The location's epsilon", 2**53)
            self.location = CyclicChannel(self.places, hiding, **location["cyclic"])
        carried = terms["measures_per_report"] if measures else 1
        self._set_cost(terms["max_reports"], terms["micro_epsilon_per_report"], hiding, carried)
        channel = (
            Channel(terms["weights"], self._micro_value_epsilon)
            if cyclic is None
            else CyclicChannel(len(self.labels or ()), self._micro_value_epsilon, **cyclic)
        )
        self._set_channel(terms["mechanism"], channel, terms["report_values"])

    def _terms(self) -> dict[str, Any]:
        """The fields of version 2 are left out unless one is used, so that version 1 keeps its digest."""
        cyclic = self.channel.to_dict() if isinstance(self.channel, CyclicChannel) else None
        added = {
            "measures": self.measures and [{"name": n, **s.to_dict()} for n, s in self.measures.items()],
            "measures_per_report": self.measures and self.measures_per_report,
            "grid": self.grid and asdict(self.grid),
            "every_seconds": self.clock.every,
            "per": self.clock.per,
            "location": self.location
            and {"micro_epsilon": self.micro_location_epsilon, "cyclic": self.location.to_dict()},
            "cyclic": cyclic,
        }
        return {
            "name": self.name,
            **(self.scale.to_dict() if self.scale else {"range": None, "log": False}),
            "labels": self.labels and list(self.labels),
            "max_reports": self.max_reports,
            "micro_epsilon_per_report": self.micro_epsilon,
            "mechanism": self.mechanism,
            **(added if any(added.values()) else {}),
            "tasks": self.tasks and list(self.tasks),
            "report_values": None if self.report_values is None else self.report_values.tolist(),
            "weights": None if cyclic else self.channel.weights.tolist(),
        }

    def __repr__(self) -> str:
        return f"<Campaign {self.name!r} {self.id}: {self.mechanism}, epsilon {format_amount(self.epsilon)}>"


CampaignLike = Campaign | str | os.PathLike[str]


def as_campaign(campaign: CampaignLike) -> Campaign:
    if isinstance(campaign, str | os.PathLike):
        return Campaign.load(campaign)
    if not isinstance(campaign, Campaign):
        raise InputError(f"Expected a Campaign or the path of one; got a {type(campaign).__name__}.")
    return campaign
