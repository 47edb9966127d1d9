"""A campaign: the public terms on which workers report. A device trusts none of it and checks all of it."""

import hashlib
import json
import os
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from hushstat.crowd import planning
from hushstat.crowd.arrays import Floats, Ints
from hushstat.crowd.channel import MICRO, Channel
from hushstat.crowd.mechanisms import build_table
from hushstat.crowd.names import as_name, as_names, whole_number
from hushstat.crowd.scale import Scale
from hushstat.errors import InputError
from hushstat.output.tables import replacing
from hushstat.privacy.cost import Amount, format_amount, parse_epsilon

FORMAT, VERSION = "hushstat-campaign", 1
MAX_LABELS = 256
MAX_TASKS = MAX_REPORTS = 1_000_000
MAX_EPSILON_PER_REPORT = 1_000  # times MAX_REPORTS, in millionths, this is still exact in JavaScript
MAX_WORKERS = 10**10
MAX_FILE_BYTES = 100 * 2**20


class Campaign:
    """Give a `range` or `labels`, and either `epsilon` for all of a worker's reports together or
    `epsilon_per_report` with `max_reports`. Knowing the `tasks` and the number of `workers` improves the
    choice of `max_reports`. The same arguments make the same campaign; a `name` tells two apart.
    """

    def __init__(
        self,
        *,
        range: tuple[float, float] | None = None,
        log: bool = False,
        labels: Sequence[object] | None = None,
        epsilon: Amount | None = None,
        epsilon_per_report: Amount | None = None,
        max_reports: int | None = None,
        mechanism: str = "auto",
        tasks: Iterable[object] | None = None,
        workers: int | None = None,
        name: str = "campaign",
    ) -> None:
        self._set_subject(name, range, log, labels, tasks)
        if workers is not None:
            whole_number(workers, "The number of workers", MAX_WORKERS)
        if max_reports is not None:
            max_reports = whole_number(max_reports, "--max-reports", MAX_REPORTS)
        count = len(self.labels) if self.labels else None
        if epsilon is not None and epsilon_per_report is None:
            total = _millionths(parse_epsilon(epsilon))
            if max_reports is None and self.tasks and workers:
                max_reports = planning.reports_for_crowd(total, count, mechanism, len(self.tasks), workers)
            elif max_reports is None:
                max_reports = planning.reports_from_epsilon(total, count)
            max_reports = min(max_reports, MAX_REPORTS)
            each = _millionths(Fraction(total, MICRO * max_reports))
        elif epsilon is None and epsilon_per_report is not None:
            if max_reports is None:
                raise InputError("--epsilon-per-report needs --max-reports, which limits a worker's total.")
            each = _millionths(parse_epsilon(epsilon_per_report))
        else:
            raise InputError("Give either --epsilon, for all of a worker's reports, or --epsilon-per-report.")
        if each > MAX_EPSILON_PER_REPORT * MICRO:
            raise InputError(
                f"Epsilon per report can be at most {MAX_EPSILON_PER_REPORT:,}; 1 to 4 is usual."
            )
        mechanism, table = build_table(mechanism, each, count)
        self._set_channel(max_reports, each, mechanism, table.weights, table.values)

    def _set_subject(self, name: object, bounds: Any, log: bool, labels: object, tasks: object) -> None:
        if (bounds is None) == (labels is None) or (log and bounds is None):
            raise InputError(
                "Give either --range=LO:HI (with --log if wanted) for numbers, or --labels A,B,C."
            )
        self.name = as_name(name, "campaign name")
        self.scale = None if bounds is None else Scale.of(bounds, log)
        self.labels = None if labels is None else as_names(labels, "label", MAX_LABELS)
        if self.labels is not None and not 2 <= len(self.labels) == len({x.casefold() for x in self.labels}):
            raise InputError("Give at least two labels, which differ in more than letter case.")
        self.tasks = None if tasks is None else tuple(dict.fromkeys(as_names(tasks, "task", MAX_TASKS)))
        if self.tasks == ():
            raise InputError("The list of tasks is empty. Leave it out to accept any task.")

    def _set_channel(
        self, reports: object, each: object, mechanism: object, weights: Any, values: Any
    ) -> None:
        self.max_reports = whole_number(reports, "max_reports", MAX_REPORTS)
        self.micro_epsilon = whole_number(each, "micro_epsilon_per_report", MAX_EPSILON_PER_REPORT * MICRO)
        self.mechanism = as_name(mechanism, "mechanism")
        self.channel = Channel(weights, self.micro_epsilon)
        rows, columns = self.channel.weights.shape
        self.report_values: Floats | None = None
        if self.labels is None:
            self.report_values = np.array(values, dtype=np.float64) + 0.0  # JavaScript drops the sign of -0.0
            if self.report_values.shape != (columns,) or not (np.abs(self.report_values) < 1e12).all():
                raise InputError("report_values must hold one number for each column of the channel.")
        elif not rows == columns == len(self.labels):
            raise InputError("The channel must have one row and one column for each label.")

    @property
    def epsilon_per_report(self) -> Fraction:
        return Fraction(self.micro_epsilon, MICRO)

    @property
    def epsilon(self) -> Fraction:
        """What all of one worker's reports cost together, at most."""
        return self.epsilon_per_report * self.max_reports

    @property
    def notice(self) -> str:
        """For the worker. It is worked out from the checked terms, never read from the file."""
        reports = "1 report" if self.max_reports == 1 else f"{self.max_reports:,} reports"
        return (
            f"Each worker sends at most {reports} at epsilon {format_amount(self.epsilon_per_report, 'up')} "
            f"each: epsilon {format_amount(self.epsilon, 'up')} in all. "
            "This protects the values; the collector still sees which tasks each worker answered."
        )

    @cached_property
    def fingerprint(self) -> str:
        return hashlib.sha256(json.dumps(self._terms(), sort_keys=True).encode()).hexdigest()

    @property
    def id(self) -> str:
        """Starts every report. The letter keeps spreadsheets from reading a report as a number or a time."""
        return f"c{self.fingerprint[:9]}"

    @cached_property
    def reports(self) -> tuple[str, ...]:
        """Every report that the channel can produce, by column. All have the same length."""
        return tuple(f"{self.id}:{column:04}" for column in range(self.channel.weights.shape[1]))

    def accepts(self, task: str) -> bool:
        return self.tasks is None or task in self._task_set

    def label_position(self, label: str) -> int:
        """In any letter case. It is -1 if the campaign has no such label."""
        return self._label_positions.get(label.casefold(), -1)

    @cached_property
    def _task_set(self) -> frozenset[str]:
        return frozenset(self.tasks or ())

    @cached_property
    def _label_positions(self) -> dict[str, int]:
        return {label.casefold(): position for position, label in enumerate(self.labels or ())}

    def levels(self, values: Floats) -> Ints:
        """The channel's row for each reading: a number's nearest level, or a label's position."""
        if self.scale is not None:
            values = self.scale.to_unit(values) * (len(self.channel.weights) - 1) + 0.5
        return values.astype(np.int64)

    def forecast(self, tasks: int, workers: int) -> planning.Forecast:
        reports = workers * min(self.max_reports, tasks) / tasks
        return planning.forecast(self.channel.probabilities, self.labels is not None, reports)

    def to_dict(self) -> dict[str, Any]:
        heading = {"format": FORMAT, "version": VERSION, "id": self.id, "notice": self.notice}
        return heading | {"epsilon": float(self.epsilon)} | self._terms()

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
            self._set_subject(*(document[key] for key in ("name", "range", "log", "labels", "tasks")))
            keys = ("max_reports", "micro_epsilon_per_report", "mechanism", "weights", "report_values")
            self._set_channel(*(document[key] for key in keys))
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

    def _terms(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "range": self.scale and [self.scale.low + 0.0, self.scale.high + 0.0],
            "log": bool(self.scale and self.scale.log),
            "labels": self.labels and list(self.labels),
            "max_reports": self.max_reports,
            "micro_epsilon_per_report": self.micro_epsilon,
            "mechanism": self.mechanism,
            "tasks": self.tasks and list(self.tasks),
            "report_values": None if self.report_values is None else self.report_values.tolist(),
            "weights": self.channel.weights.tolist(),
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


def _millionths(epsilon: Fraction) -> int:
    """Rounded down, so that a worker never pays more than was asked."""
    if epsilon < Fraction(1, 1000):
        raise InputError("Epsilon per report must be at least 0.001. Raise epsilon or lower --max-reports.")
    return int(epsilon * MICRO)
