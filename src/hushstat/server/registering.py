"""What the ledger learns of served tables at start-up: their budgets, dates, versions and columns."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping

from hushstat.ledger.layouts import Layout, Paid
from hushstat.ledger.ledger import Ledger
from hushstat.ledger.request import Claim, Dating, Pin
from hushstat.releases.dating import dating_of, dating_of_alike
from hushstat.server.served import Served


def register(tables: Mapping[str, Served], ledger: Ledger, *, is_trial: bool) -> None:
    """A trial only refuses a conflict. Anything else cannot be undone."""
    ledger.claim([_claim(one) for one in tables.values() if not one.config.public], is_trial=is_trial)
    ledger.pin_versions([pin for one in tables.values() for pin in _pins(one)], is_trial=is_trial)
    for paid in () if is_trial else layouts_served(tables.values()):
        ledger.add_layout(paid)  # so that a later export does not fall to `default`


def layouts_served(tables: Iterable[Served]) -> list[Paid]:
    return [
        Paid(str(one.source.ledger_name), one.config.budget, Layout.of(one.copy.header, one.table.person))
        for one in tables
        if not one.config.public
    ]


def _claim(served: Served) -> Claim:
    """Privacy: a conflict can depend on one person's JSON key, so it is the owner who must be refused."""
    title, datings = str(served.source.ledger_name), list[Dating]()
    if column := served.dated_by:
        layouts = (Layout.of(names, None) for names in (served.copy.header, served.columns))
        datings.append(dating_of(title, column, served.source.options))
        datings += [dating_of_alike(layout, column) for layout in layouts]
    return Claim(served.config.budget, {title: served.source.places}, tuple(datings))


def _pins(served: Served) -> Iterator[Pin]:
    """Under both names, so that neither renaming the table nor swapping its file passes unnoticed."""
    config, naming = served.config, hashlib.sha256(served.copy.naming.encode()).hexdigest()
    names = [] if config.public else [f"{served.table.name} of the budget {config.budget}"]
    for known_as in (*names, str(served.source.ledger_name)):
        yield Pin(known_as, config.version, served.copy.fingerprint)
        yield Pin(known_as, config.version, naming, " as it is named")
