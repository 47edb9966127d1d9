"""Several tables as one release: each part of each question is a job, and they share one cost."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from fractions import Fraction
from operator import itemgetter
from typing import Any

from hushstat.errors import InputError
from hushstat.joint.wanted import is_too_large
from hushstat.privacy.cost import Cost
from hushstat.query.expressions import Column, Expression, describe, public_values
from hushstat.query.margins import with_totals
from hushstat.query.presentation import Part, Presentation
from hushstat.records import record
from hushstat.releases.job import DEFAULT_DELTA, Job, Options, Question, names_value, top_only
from hushstat.releases.populations import shared_rows
from hushstat.releases.public_groups import Texts, public_keys
from hushstat.releases.standing import require_public
from hushstat.sources.table import match, shown

MOST_KEYS_IN_A_TABLE = 10
MOST_PARTS = 1_000
_LEAST_EPSILON = Fraction(1, 10_000)  # for each statistic of each part, so that noise fits in 64 bits


@record
class Entry:
    """One table as it is shown. Those of a publication have a name, and always show their remainder."""

    question: Question
    importance: float = 1
    totals: bool = False
    name: str | None = None
    title: str | None = None


@record
class Piece:
    """One table as it is measured."""

    job: Job
    entry: int
    part: int
    shows_remainder: bool


class JointJob:
    """Everything that can be checked without reading the private rows is checked here."""

    def __init__(self, entries: Sequence[Entry], options: Options[str]) -> None:
        self.entries, self.options = entries, options
        self.presentations, pieces = [], []
        for number, entry in enumerate(entries):
            with named(entry.name):
                presentation = top_only(entry.question, options.top).presentation
                self.presentations.append(with_totals(presentation) if entry.totals else presentation)
                for i, part in enumerate(self.presentations[-1].parts):
                    shows_remainder = part.has_totals or entry.name is not None
                    pieces.append(Piece(_job(entry.question, part, options), number, i, shows_remainder))
            if len(pieces) > MOST_PARTS:
                raise InputError(
                    f"One release can hold {MOST_PARTS:,} tables, counting each total. Split it."
                )
        self._require_limits_used()
        # In an order that no renaming or reordering of the tables changes, so that those are free.
        known = sorted(((self._identity(piece), piece) for piece in pieces), key=itemgetter(0))
        listed, self.listed_together = self._listed([piece.job for _, piece in known])
        order = sorted(range(len(known)), key=lambda i: (known[i][0], repr(sorted(listed[i].items()))))
        self.pieces, self.listed = [known[i][1] for i in order], [listed[i] for i in order]
        self.jobs = [piece.job for piece in self.pieces]
        self.populations = shared_rows(self.jobs, self.listed)
        importances = [
            entry.importance / len(p.parts) for entry, p in zip(entries, self.presentations, strict=True)
        ]
        self.shares = [importances[piece.entry] / sum(e.importance for e in entries) for piece in self.pieces]
        least = max(
            len(job.query.statistics) / share for job, share in zip(self.jobs, self.shares, strict=True)
        )
        if self.jobs[0].epsilon < (least := least * _LEAST_EPSILON):
            raise InputError(f"epsilon must be at least {least:.3g} for these tables.")

    def _identity(self, piece: Piece) -> tuple[str, bool, float, int]:
        fingerprint = piece.job.fingerprint({name: name for name in piece.job.sources})
        parts = len(self.presentations[piece.entry].parts)
        return fingerprint, piece.shows_remainder, self.entries[piece.entry].importance, parts

    @property
    def extra(self) -> str:
        """What makes this a different question, beside its jobs."""
        shares = [f"{share:.9g}" for share in self.shares]
        listed = [sorted(some.items()) for some in self.listed]
        return json.dumps(
            [[piece.shows_remainder for piece in self.pieces], shares, listed, self.listed_together]
        )

    @property
    def description(self) -> str:
        if self.entries[0].name is None:
            widest = max(self.jobs, key=lambda job: len(job.query.keys))
            return widest.description.replace(" from ", f" and {len(self.jobs) - 1} more tables from ", 1)
        tables = ", ".join(dict.fromkeys(name for job in self.jobs for name in job.tables))
        when = f" for {self.jobs[0].dated.period}" if self.jobs[0].dated else ""
        return (
            f"a publication of {len(self.entries)} table{'s' * (len(self.entries) > 1)} from {tables}{when}"
        )

    def cost(self, *, concentrated: bool) -> Cost:
        """Delta is spent only on selecting groups, and on Gaussian noise where the user allows it."""
        job, noise = self.jobs[0], self.options.noise
        if (selects := self._selects()) or (noise == "gaussian" and not concentrated):
            if job.delta == 0:
                needs, remedy = (
                    ("Selecting groups privately", "list public groups")
                    if selects
                    else ("Gaussian noise", "use Laplace noise")
                )
                raise InputError(f"{needs} needs a delta above 0. Give one, or {remedy}.")
            return Cost(job.epsilon, job.delta or DEFAULT_DELTA)
        return Cost(
            job.epsilon, job.delta if job.delta and noise == "auto" and not concentrated else Fraction(0)
        )

    def _selects(self) -> bool:
        for rows in self.populations:
            values = [rows.listed.get(i) or public_values(key) for i, key in enumerate(rows.keys)]
            if None in values:
                return True
            for member in rows.members:
                keys = {*member.keys, *(key for key, _ in member.where)}
                is_listed_whole = self.listed_together and keys <= rows.listed.keys()
                if not is_listed_whole and is_too_large([len(set(values[key] or ())) for key in keys]):
                    return True
        return False

    def _require_limits_used(self) -> None:
        values = [
            value
            for entry in self.entries
            for part in entry.question.presentation.parts
            for value in part.query.values
        ]
        values += [Column(self.options.weight)] if self.options.weight else []
        for what, given in (("Bounds", self.options.bounds), ("max-total", self.options.max_total)):
            for name in given:
                if not any(names_value(str(name), value) for value in values):
                    read = ", ".join(dict.fromkeys(map(describe, values))) or "none"
                    raise InputError(f"{what} given for {name}, which no statistic reads. They read: {read}.")

    def _listed(self, jobs: Sequence[Job]) -> tuple[list[dict[int, Texts]], bool]:
        """For each job, by the position of its key. Columns that were listed together run side by side."""
        groups, reading = self.options.groups, jobs[0].reading
        if groups is None:
            return [{} for _ in jobs], False
        private = {name: one for job in jobs for name, one in job.question.private.items()}
        require_public(groups, private, "The public groups")
        named_keys: dict[str, Expression] = {}
        for part in sorted(
            (p for one in self.presentations for p in one.parts), key=lambda p: -len(p.key_names)
        ):
            named_keys |= {
                n: k for n, k in zip(part.key_names, part.query.keys, strict=True) if n not in named_keys
            }
        if isinstance(groups, Mapping):
            columns = {
                str(name): public_keys({name: values}, [Column(str(name))], {0: str(name)}, [0], reading)[0]
                for name, values in groups.items()
            }
        else:
            names = dict(enumerate(named_keys))
            found = public_keys(groups, [*named_keys.values()], names, [*names], reading)
            columns = {names[i]: texts for i, texts in found.items()}
        listed, used = [], set()
        for job in jobs:
            asked = zip(job.key_positions, job.question.key_names, job.question.query.keys, strict=True)
            matched = {i: match(name, columns) or match(_unqualified(key), columns) for i, name, key in asked}
            listed.append({i: columns[name] for i, name in matched.items() if name})
            used |= set(matched.values())
        if unused := columns.keys() - used:
            raise InputError(
                f"The public groups list {shown(min(unused))}, which no table groups by. The keys are: "
                f"{', '.join(named_keys) or 'none'}."
            )
        return listed, not isinstance(groups, Mapping)


@contextmanager
def named(table: str | None) -> Iterator[None]:
    """An error says which of a publication's tables it is about."""
    try:
        yield
    except InputError as error:
        if table is None:
            raise
        raise InputError(f"In the table {table}: {error}") from None


def _unqualified(key: Expression) -> str:
    return key.name if isinstance(key, Column) else describe(key)


def _job(question: Question, part: Part, options: Options[str]) -> Job:
    """With those of the user's limits that are about its own values."""
    if len(set(part.query.keys)) > MOST_KEYS_IN_A_TABLE:
        raise InputError(
            f"A table that is measured with others may have {MOST_KEYS_IN_A_TABLE} keys. Use fewer."
        )
    values = [*part.query.values, *([Column(options.weight)] if options.weight else [])]
    limits: dict[str, Any] = {
        option: {n: limit for n, limit in given.items() if any(names_value(str(n), v) for v in values)}
        for option, given in (("bounds", options.bounds), ("max_total", options.max_total))
    }
    plain = Presentation.plain(
        part.query, part.key_names, [f"\0{i}" for i in range(len(part.query.statistics))]
    )
    shown = question.presentation if question.presentation.parts == (part,) else plain
    own = replace(question, query=part.query, presentation=shown, key_names=part.key_names)
    return Job(own, replace(options, groups=None, top=None, totals=False, **limits))
