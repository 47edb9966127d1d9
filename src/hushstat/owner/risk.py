"""What exact figures would give away: how far one person moves each of them."""

import numpy as np

from hushstat.owner.exact import Exact, Table, owners_table, tidy
from hushstat.owner.influence import Newcomer


def movers(exact: Exact) -> Table:
    """A row for each group and statistic. Those that one person moves by the largest share come first."""
    members, job = exact.members, exact.job
    starts = members.headcounts.cumsum() - members.headcounts
    parts = []
    for position in exact.statistics.values():
        statistic = job.query.statistics[position]
        found = exact.influence(statistic, Newcomer(job.settings.max_rows or 1, exact.bounds(statistic)))
        # Someone without whom there is no figure at all outranks everyone else.
        moves = np.where(np.isnan(found.leaving), np.inf, found.leaving)
        farthest = np.flatnonzero(moves == np.maximum.reduceat(moves, starts)[members.group])
        mover = farthest[np.searchsorted(farthest, starts)]
        parts.append((found.value, found.leaving[mover], found.joining, mover))
    value, leaving, joining, mover = map(np.concatenate, zip(*parts, strict=True))

    with np.errstate(all="ignore"):
        share = np.where(leaving == 0, 0, 100 * leaving / np.abs(value))
    urgency = np.where(np.isnan(value), -1, np.where(np.isnan(share), np.inf, share))
    order = np.argsort(-urgency, kind="stable")
    group, names = order % members.groups, list(exact.statistics)
    figures = {
        "statistic": [names[i] for i in (order // members.groups).tolist()],
        "people": members.headcounts[group],
        "exact": tidy(value[order]),
        "leaving": tidy(leaving[order], 6),
        "leaving_pct": tidy(np.where(np.isinf(share), np.nan, share)[order], 3),
        "person": exact.names(mover[order]),
        "joining": tidy(joining[order], 6),
    }
    if exact.rows.names is None:
        del figures["person"]
    return owners_table(exact.keys(group), figures)
