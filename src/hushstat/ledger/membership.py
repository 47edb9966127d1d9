"""Which budget each source belongs to. Every function runs inside the caller's transaction.

A source is known by its name and by the places where its rows are kept. So the same rows stay with their
budget when they are reached through a folder, a pattern, a link, a new name or another spelling.
"""

import json
import shlex
from collections.abc import Collection, Iterable, Mapping, Sequence
from sqlite3 import Connection

from hushstat.errors import InputError
from hushstat.ledger.request import Dating, Pin
from hushstat.sources.identity import (
    drawn_from,
    footprint,
    has_hard_links,
    is_likeness,
    may_hold,
    source_name,
    within,
)

Places = Mapping[str, Collection[str]]
_SHEET = " with --sheet "


def budget_of(db: Connection, source: str) -> str | None:
    row = db.execute("SELECT budget FROM sources WHERE name = ?", (source,)).fetchone()
    return row["budget"] if row else None


def sources_of(db: Connection, budget: str) -> list[str]:
    statement = "SELECT name FROM sources WHERE budget = ? ORDER BY name"
    return [row["name"] for row in db.execute(statement, (budget,))]


def sharing(db: Connection, source: str, places: Collection[str], *, alike: bool = False) -> dict[str, str]:
    """The charged sources that hold some of these rows, with their budgets. `alike` adds likely copies."""
    certain = {source, *drawn_from(place for place in places if not is_likeness(place))}
    found = _kept_at(db, drawn_from(places) | certain if alike else certain)
    # A folder or a pattern also holds the files that have come into it since it was charged, and a file that
    # has been written again may be this one under another name.
    is_linked = any(map(has_hard_links, certain))
    return {
        name: budget
        for name, budget in db.execute("SELECT name, budget FROM sources ORDER BY name")
        if name in found
        or name in certain
        or ((is_linked or may_hold(name, certain)) and footprint(name) & certain)
    }


def _kept_at(db: Connection, places: Iterable[str]) -> set[str]:
    statement = "SELECT source FROM places WHERE place IN (SELECT value FROM json_each(?))"
    return {row["source"] for row in db.execute(statement, (json.dumps(list(places)),))}


def _views_of(db: Connection, places: Iterable[str]) -> list[str]:
    return sorted(_kept_at(db, map(within, places)))


def payer(db: Connection, name: str | None, sources: Sequence[str], places: Places, default: str) -> str:
    """The budget that is named, else the one that the sources belong to, else the default."""
    is_named = name is not None
    for source in sources:
        own = budget_of(db, source)
        name = _agreed(name, source, {source: own} if own else sharing(db, source, places.get(source, ())))
    name = default if name is None else name
    for source in () if is_named else sources:
        refuse_copy(db, source, places.get(source, ()), name)
    return name


def refuse_copy(db: Connection, source: str, places: Collection[str], budget: str) -> None:
    """Following a likeness would let the receipt's budget tell readers whether the rows had changed.

    A known path is looked at too, since other rows may have been saved over it.
    """
    for likeness in sorted(filter(is_likeness, places)):
        holders = {other: budget_of(db, other) for other in sorted(_kept_at(db, [likeness]))}
        if budget not in holders.values():
            for other, own in holders.items():
                raise InputError(
                    f"{source} looks like a copy of {other}, which belongs to the budget {own!r}. "
                    f"Name the budget that pays, as in --budget {own}."
                )


def require_one_budget(db: Connection, budget: str, sources: Sequence[str], places: Places) -> None:
    for source in sources:
        _agreed(budget, source, sharing(db, source, places.get(source, ())))


def _agreed(name: str | None, source: str, owners: Mapping[str, str]) -> str | None:
    for other, budget in owners.items():
        name = name or budget
        if name != budget:
            subject = source if other == source else f"{source} shares rows with {other}, which"
            raise InputError(
                f"{subject} belongs to the budget {budget!r}, not {name!r}. Budgets over the same people "
                f"add up; to move it anyway: hushstat budget move {shlex.quote(other)} {name}"
            )
    return name


def join(db: Connection, budget: str, sources: Sequence[str], places: Places) -> None:
    for source in sources:
        db.execute("INSERT OR IGNORE INTO sources VALUES (?, ?)", (source, budget))
        rows = ((place, source) for place in places.get(source, ()))
        db.executemany("INSERT OR IGNORE INTO places VALUES (?, ?)", rows)


def move(db: Connection, source: str, budget: str) -> dict[str, str]:
    """With all that share rows with it, since they cannot be apart. Returns the budget that each leaves."""
    moved: dict[str, str] = {}
    waiting, views = [source], set[str]()
    while waiting:
        name = waiting.pop()
        stored = [row["place"] for row in db.execute("SELECT place FROM places WHERE source = ?", (name,))]
        found = sharing(db, name, {*stored, *footprint(name)})
        views.update(_views_of(db, stored))
        waiting += found.keys() - moved.keys()
        moved |= found
    if not moved:
        raise InputError(
            f"{source_name(source)} has not been charged to any budget. `hushstat budget show NAME` lists "
            "the sources that have."
        )
    moved |= {view: str(budget_of(db, view)) for view in sorted(views)}  # but not the other tables of those
    db.executemany("UPDATE sources SET budget = ? WHERE name = ?", [(budget, name) for name in moved])
    return moved


def add_pin(db: Connection, pin: Pin) -> None:
    statement = "SELECT fingerprint FROM versions WHERE name = ? AND version = ?"
    row = db.execute(statement, (pin.table + pin.scope, pin.version)).fetchone()
    if row and row["fingerprint"] != pin.content:
        raise InputError(
            f"The table {pin.table} has changed since it was first used as version {pin.version!r}. "
            "Give it a new version, or restore the old data."
        )
    db.execute(
        "INSERT OR IGNORE INTO versions VALUES (?, ?, ?)", (pin.table + pin.scope, pin.version, pin.content)
    )


def fix_dating(db: Connection, budget: str, dating: Dating, places: Places) -> None:
    """Dated in two ways, one row could be read in two periods while each was charged only once."""
    own = places.get(dating.source, ())
    names = {dating.source, *sharing(db, dating.source, own), *_views_of(db, own)}
    statement = "SELECT source, dating FROM datings WHERE budget = ? AND dating <> ? ORDER BY source"
    for table, earlier in db.execute(statement, (budget, dating.by)):
        name, _, sheet = table.partition(_SHEET)
        # Where no sheet is named, it could be any.
        if name in names and (not sheet or dating.sheet in (None, sheet)):
            raise InputError(
                f"The budget {budget!r} dates the rows of {table} by {earlier}, not by {dating.by}. A row "
                "must stay in one period, so date them as before, or use another budget."
            )
    table = _SHEET.join(filter(None, (dating.source, dating.sheet)))
    db.execute("INSERT OR IGNORE INTO datings VALUES (?, ?, ?)", (budget, table, dating.by))
