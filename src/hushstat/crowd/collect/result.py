"""What inference found."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hushstat.crowd.campaign import Campaign
from hushstat.crowd.places.geojson import GEOJSON, write_geojson
from hushstat.crowd.places.layout import Places
from hushstat.output import tables as output
from hushstat.result_table import Field, ResultTable, Role, title_of
from hushstat.sources.paths import PathName
from hushstat.wording import counted

SURVEY = "survey"  # stands in the place of a method's name

_INTERVALS = {name: (f"{name}_low", f"{name}_high") for name in ("truth", "share", "estimate")}


@dataclass(frozen=True, repr=False)
class Inference:
    """Each table is a dict of equally long arrays.

    truths:  task, [round,] truth, truth_low and truth_high (or probability), reports, [importance],
             [contested or agreement]
    workers: worker, quality, reports, [error], quality_low, quality_high, [offset, gain, weight, dropped]
    dropped: worker, task, [round], for the reports that `nature` pruned

    With places, `truths` also has lat, lon and time. With several measures, each table starts with `measure`.
    For a survey, `truths` holds task, [round,] label, share, share_low, share_high and reports. For numbers
    it has statistic, from, to and estimate in place of label and share.
    """

    truths: dict[str, Any]
    workers: dict[str, Any]
    dropped: dict[str, Any]
    method: str
    campaign: Campaign | None
    constant: float | str | None  # the best single answer for all tasks
    informative: bool  # False if the reports tell little more than that constant
    notes: list[str]
    places: Places | None = None  # the rows of `truths` are their items, once for each measure

    @property
    def table(self) -> ResultTable:
        """The truths, with what each column is for."""

        def field(name: str) -> Field:
            if name in ("measure", "task", "round", "label", "statistic", "from", "to"):
                return Field(name, Role.KEY, title_of(name))
            if name in _INTERVALS and _INTERVALS[name][0] in self.truths:  # a label has no interval
                title = "Share" if name == "share" else "Estimate"
                return Field(name, Role.FIGURE, title, *_INTERVALS[name], is_total=name == "share")
            return Field(name, Role.LABEL, title_of(name))

        names = (name for name in self.truths if not any(name in ends for ends in _INTERVALS.values()))
        return ResultTable(self.truths, tuple(map(field, names)))

    def to_pandas(self) -> Any:
        return output.to_pandas(self.truths)

    def to_polars(self) -> Any:
        return output.to_polars(self.truths)

    def to_arrow(self) -> Any:
        return output.to_arrow(self.truths)

    def workers_to_pandas(self) -> Any:
        return output.to_pandas(self.workers)

    def write(self, path: PathName) -> None:
        about = {"method": self.method, "campaign": self.campaign and self.campaign.id, "notes": self.notes}
        if Path(path).suffix.lower() == GEOJSON:
            write_geojson(self.truths, self.campaign.grid if self.campaign else None, path, about)
        else:
            output.write_table(self.truths, path, about)

    def __repr__(self) -> str:
        if self.method == SURVEY:
            reports = counted(self.workers["reports"].sum(), "report")
            workers = counted(len(self.workers["worker"]), "worker")
            return f"Found the spread of answers in {reports} by {workers}."
        measures = len(set(self.truths.get("measure", "1")))
        sent = counted(self.workers["reports"].sum(), "report" if measures == 1 else "value")
        return (
            f"Found truths for {counted(len(self.truths['task']) // measures, 'task')} from {sent} by "
            f"{counted(len(set(self.workers['worker'])), 'worker')}, with the method {self.method}."
        )
