"""A question with its sources and options, checked and brought into one form."""

import hashlib
import json
from collections.abc import Callable, Mapping
from dataclasses import replace
from fractions import Fraction
from typing import TYPE_CHECKING, Any, TypeVar

from hushstat.errors import InputError
from hushstat.measure.options import Options
from hushstat.measure.settings import Settings, checked_bounds, checked_total
from hushstat.privacy.cost import Cost, parse_delta, parse_epsilon
from hushstat.query.canonical import canonical, hidden_ranges, normalise, positions, resolved
from hushstat.query.expressions import Column, Expression, columns_in, describe, is_call
from hushstat.query.model import Query
from hushstat.query.presentation import Presentation
from hushstat.query.relations import has_subquery, tables_in
from hushstat.query.released import has_interval
from hushstat.query.totals import without_person_totals
from hushstat.query.usage import columns_used
from hushstat.query.windows import Sort
from hushstat.records import record
from hushstat.releases.dating import Dated
from hushstat.releases.origins import Source
from hushstat.releases.public_groups import public_keys
from hushstat.releases.standing import require_public
from hushstat.sources.header import loose_key
from hushstat.sources.options import ReadOptions

__all__ = ["Job", "Options", "Question", "Source", "names_value"]

if TYPE_CHECKING:
    from hushstat.releases.lookups import Lookups

DEFAULT_DELTA = Fraction(1, 10**8)
_LEAST_EPSILON = Fraction(1, 1000)  # for each statistic, so that every step's noise fits in 64 bits
_GAUSSIAN_MAY_WIN = 10  # groups or statistics
T = TypeVar("T")


@record
class Question:
    query: Query
    presentation: Presentation
    key_names: tuple[str, ...]
    sources: Mapping[str, Source]  # by `Table.name`
    columns: Mapping[str, list[str]] | None = None  # of each table, where they are known already
    lookups: "Lookups | None" = None  # the public tables that are joined to the result

    @property
    def private(self) -> dict[str, Source]:
        """Every source that was declared to hold people, whether or not this query reads it."""
        return {name: source for name, source in self.sources.items() if not source.is_public}


class Job:
    """Everything that can be checked without reading the private rows is checked here."""

    def __init__(self, question: Question, options: Options[str]) -> None:
        if not question.query.statistics:
            raise InputError("Ask for at least one statistic, such as a count or a mean.")
        if options.totals or len(question.presentation.parts) > 1:
            raise InputError(
                "Totals, ROLLUP and UNION cannot be asked for here. Ask for one table of groups."
            )
        question = _in_plainest_form(top_only(question, options.top), options)
        self.dated = (
            None
            if options.period is None
            else Dated.of(options.period, question.query.relation, question.private)
        )
        self.asked_relation = question.query.relation  # without the period's own conditions
        if self.dated:
            relation = self.dated.restricted(question.query.relation)
            question = replace(question, query=replace(question.query, relation=relation))
        self.question, self.options = question, options
        weighted = _weighted(question.query, options.weight)
        self.query = normalise(weighted, question.columns)
        self.key_positions, self.statistic_positions = positions(weighted, question.columns)
        self.tables = {table.name: table for table in tables_in(self.query.relation)}
        self.sources = {name: question.sources[name] for name in self.tables}
        self._require_public_apart()
        self.epsilon = parse_epsilon(options.epsilon)
        self.delta = None if options.delta is None else parse_delta(options.delta, allow_zero=True)
        if self.epsilon < (least := _LEAST_EPSILON * len(self.query.statistics)):
            raise InputError(f"epsilon must be at least {float(least):g} here: 0.001 for each statistic.")
        by_position: dict[str, Any] = {
            "bounds": self._by_value(options.bounds, "Bounds", checked_bounds),
            "max_total": self._by_value(options.max_total, "max-total", checked_total),
        }
        self.settings: Settings = Options(**vars(options) | by_position)
        names = dict(zip(self.key_positions, question.key_names, strict=True))
        self.listed = public_keys(options.groups, self.query.keys, names, self.key_positions, self.reading)
        self.groups = list(self.listed.values()) if len(self.listed) == len(self.query.keys) else None

    def _require_public_apart(self) -> None:
        public = {f"The public table {n}": s.data for n, s in self.sources.items() if self.tables[n].public}
        if self.options.groups is not None:
            public["The public groups"] = self.options.groups
        for what, source in public.items():
            require_public(source, self.question.private, what)

    def _by_value(self, given: Mapping[str, T], what: str, checked: Callable[[str, T], T]) -> dict[int, T]:
        if not given:
            return {}
        values = self.query.values
        spellings = [[value] for value in values]
        for asked, position in zip(self.question.query.statistics, self.statistic_positions, strict=True):
            for own, kept in zip(asked.values, self.query.statistics[position].values, strict=True):
                spellings[values.index(kept)].append(own)
        for name in given:
            if not any(names_value(str(name), one) for own in spellings for one in own):
                used = ", ".join(map(describe, values)) or "none"
                raise InputError(f"{what} given for {name}, which no statistic reads. They read: {used}.")

        def limit_on(one: Expression) -> T | None:
            named = [setting for name, setting in given.items() if names_value(str(name), one)]
            return checked(describe(one), named[-1]) if named else None

        found: dict[int, T] = {}
        for position, (kept, *others) in enumerate(spellings):
            # No limit changes whether a value is there.
            for own in () if is_call(kept, "present") else others:
                read = {frozenset(loose_key(c.name) for c in columns_in(one)) for one in (own, kept)}
                limits = limit_on(own), limit_on(kept)
                if limits[0] != limits[1] and (len(read) > 1 or None not in limits):
                    raise InputError(
                        f"{what} given for only one of {describe(kept)} and {describe(own)}, or unlike ones, "
                        "but they are the same value and are measured once. Ask for them apart."
                    )
            if (limit := next(filter(None, map(limit_on, (kept, *others))), None)) is not None:
                found[position] = limit
        return found

    @property
    def private_sources(self) -> dict[str, Source]:
        return {name: source for name, source in self.sources.items() if not self.tables[name].public}

    @property
    def may_read_unused(self) -> bool:
        """Whether a subquery may read columns on which no figure depends."""
        columns = self.question.columns
        plain = resolved(self.query, columns)
        used, read = (
            {n: {*map(loose_key, own)} for n, own in columns_used(q, columns).items()}
            for q in (plain, self.query)
        )
        return has_subquery(plain.relation) or used != read

    @property
    def budget(self) -> str | None:
        """That is named for the release, or else for any of its tables."""
        named = (self.options.budget, *(source.budget for source in self.question.sources.values()))
        return next((name for name in named if name is not None), None)

    @property
    def reading(self) -> ReadOptions:
        """Of its first private table. Listed groups are read in the same way."""
        return next(iter((self.private_sources or self.sources).values())).options

    def cost(self, *, concentrated: bool) -> Cost:
        """Delta is spent only on selecting groups, and on Gaussian noise where the user allows it.

        The ledger lowers a default delta where it would run out before epsilon.
        """
        noise, selects = self.settings.noise, self.groups is None
        if selects or (noise == "gaussian" and not concentrated):
            if self.delta == 0:
                needs = "Selecting groups privately" if selects else "Gaussian noise"
                remedy = "list public groups" if selects else "use Laplace noise"
                raise InputError(f"{needs} needs a delta above 0. Give one, or {remedy}.")
            return Cost(self.epsilon, self.delta or DEFAULT_DELTA)
        size = max(len(self.groups[0]) if self.groups else 1, len(self.query.statistics))
        useful = noise == "auto" and not concentrated and size >= _GAUSSIAN_MAY_WIN
        return Cost(self.epsilon, self.delta if self.delta and useful else Fraction(0))

    def fingerprint(self, identities: Mapping[str, str], *, in_format_1: bool = False) -> str:
        """Of all that is measured: the query, of tables with these identities, its settings and its groups.

        Format 1 listed every key or none.
        """
        settings = self.settings.in_fingerprint()
        asked = canonical(self.query, self.question.columns, identities)
        some = {} if in_format_1 and self.options.groups is None else self.listed
        groups = (self.groups or some or None) if self.query.keys else self.groups
        hidden = [] if in_format_1 else hidden_ranges(self.query, self.question.columns)
        text = json.dumps([asked, sorted(identities.values()), settings, groups, *hidden], default=int)
        return hashlib.sha256(text.encode()).hexdigest()

    @property
    def description(self) -> str:
        statistics = ", ".join(dict.fromkeys(s.label for s in self.question.query.statistics))
        by = f" by {', '.join(self.question.key_names)}" if self.question.key_names else ""
        when = f" for {self.dated.period}" if self.dated else ""
        return f"{statistics}{by} from {', '.join(self.tables)}{when}"


def top_only(question: Question, top: int | None) -> Question:
    """The groups with the largest first figure. They are picked after the noise, so it costs nothing."""
    if top is None:
        return question
    shown = question.presentation
    figure = next((expression for _, expression in shown.outputs if has_interval(expression)), None)
    if figure is None or not question.query.keys:
        raise InputError("top needs groups, and a figure to rank them by. Add a key and a statistic.")
    if shown.order or shown.limit is not None or shown.offset:
        raise InputError("The query has its own ORDER BY or LIMIT. Leave out either those or top.")
    return replace(question, presentation=replace(shown, order=(Sort(figure, descending=True),), limit=top))


def _weighted(query: Query, weight: str | None) -> Query:
    if weight is None:
        return query
    for asked in query.statistics:
        if asked.kind in ("people", "mean_per_person", "distinct"):
            raise InputError(f"Weights belong to rows, and cannot apply to {asked.name}. Ask for it apart.")
    return replace(query, weight=Column(weight))


def _in_plainest_form(question: Question, options: Options[str]) -> Question:
    """A subquery of each person's totals gives way to the rows, unless a limit speaks of the subquery."""
    limited = [str(name) for given in (options.bounds, options.max_total) for name in given]
    if (
        options.max_rows
        or options.weight
        or any(names_value(name, v) for name in limited for v in question.query.values)
    ):
        return question
    return replace(question, query=without_person_totals(question.query, question.columns))


def names_value(name: str, value: Expression) -> bool:
    """Whether bounds under this name are for this value, whatever the letter case and spaces."""
    if isinstance(value, Column) and loose_key(name) == loose_key(value.name):
        return True
    return "".join(name.casefold().split()) == "".join(describe(value).casefold().split())
