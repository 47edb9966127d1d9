"""Private rows must not pass as public, slip to another budget, or be written over."""

import os
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from hushstat.errors import InputError
from hushstat.ledger.layouts import Layout, Paid
from hushstat.ledger.ledger import Ledger
from hushstat.ledger.store import ledger_path
from hushstat.releases.exports import layout_of
from hushstat.releases.origins import Source, full_footprint, private_places
from hushstat.sources.identity import footprint, likenesses, require_apart, source_name
from hushstat.sources.remote import home_engine

if TYPE_CHECKING:
    from hushstat.sources.table import OpenTable


def require_public(
    data: object, private: Mapping[str, Source], what: str, ledger: Ledger | None = None
) -> None:
    """Refuse a part or a copy of one of these sources, or of any source that a budget has paid for."""
    if any(source.name for source in private.values()):  # a server has checked the originals of its copies
        return
    places = full_footprint(data) | likenesses(data, earlier=True)
    others = {name: private_places(one.data, places) for name, one in private.items()}
    name = source_name(data) or ("a Spark frame" if home_engine(data) else None)
    if name and (ledger or ledger_path().exists()):
        with nullcontext(ledger) if ledger else Ledger() as opened:
            charged = [
                *opened.sharing(name, places, alike=True),
                *_alike_now(data, places, opened.paid_for()),
            ]
        others |= {f"{other}, which the ledger has charged": places for other in charged}
    require_apart(places, others, what)


def _alike_now(data: object, places: frozenset[str], paid: Sequence[Paid]) -> list[str]:
    """A file may have been written again since it was charged, or be served and not yet charged."""
    files = () if home_engine(data) else sorted({one.source for one in paid if os.path.isabs(one.source)})
    return [name for name in files if places & (footprint(name) | likenesses(name))]


def require_no_source(output: Path) -> None:
    """Of a file that is about to be replaced."""
    if output.expanduser().is_file() and ledger_path().exists():
        with Ledger() as ledger:
            if ledger.sharing(str(source_name(output)), footprint(output)):
                raise InputError(
                    f"Cannot write {output}: it is a source that the ledger has charged. Choose another "
                    "name, or delete it first."
                )


def require_unlike_others(
    title: str,
    table: "OpenTable",
    layout: Layout,
    budget: str,
    paid: Sequence[Paid],
    earlier: Sequence[Layout],
) -> None:
    """For a source that would go to `budget` only because nobody has named one.

    `earlier` are the tables that were charged at its place, since another may have been saved over them.
    """
    own = max((layout.overlap(one) for one in earlier if layout.resembles(one)), default=0)
    if own == 1:
        return
    for one in paid:
        # An earlier export is likely to be read as the new one is.
        known = one.budget != budget and layout_of(one, (table.options, table.chosen))
        if known and layout.resembles(known) and layout.overlap(known) > own:
            raise InputError(
                f"The columns of {title} are like those of {one.source}, which the budget {one.budget!r} "
                f"pays for. If it is about the same people, give --budget {one.budget} (budget= in Python "
                f"or a TOML file). If not, give --budget {budget}."
            )
