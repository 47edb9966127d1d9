"""Where one period's exact total, less that of the period before, is down to a single person."""

from dataclasses import dataclass

import numpy as np

from hushstat.errors import InputError
from hushstat.estimate.figures import Floats
from hushstat.owner.exact import Exact, Table, owners_table, tidy
from hushstat.owner.influence import Integers
from hushstat.query.expressions import describe
from hushstat.query.keys import value_order
from hushstat.query.ordering import numbered

_EVENTS = ("joined", "left", "changed")


@dataclass(frozen=True)
class _Histories:
    """One entry for each member's arrival, departure or stay between a period and the next."""

    step: Integers  # numbers the pairs of groups that differ only by following each other in time
    member: Integers
    before: Integers  # for a stay, the same person in the earlier period
    event: Integers  # in _EVENTS
    earlier: Integers  # the period


def subtractions(exact: Exact, period: int) -> Table:
    """`period` is the position of the key that tells time. Means give away totals once counts are known."""
    if exact.rows.names is None:
        raise InputError("Following people from one period to the next needs --person COL.")
    periods = sorted({key[period] for key in exact.rows.groups} - {None}, key=value_order)
    if len(periods) < 2:
        raise InputError("The rows all lie in one period. Choose a --period that has two values or more.")
    place = {value: i for i, value in enumerate(periods)}
    histories = _histories(exact, period, np.array([place.get(key[period], -1) for key in exact.rows.groups]))

    totals = _totals(exact)
    found = [_exposed(histories, by_member) for by_member in totals.values()]
    entry, worked_out, truth, others = map(np.concatenate, zip(*found, strict=True))
    names = [name for name, (entries, *_) in zip(totals, found, strict=True) for _ in entries]
    member, earlier = histories.member[entry], histories.earlier[entry].tolist()
    figures = {
        "from": [periods[i] for i in earlier],
        "to": [periods[i + 1] for i in earlier],
        "person": exact.names(member),
        "event": [_EVENTS[event] for event in histories.event[entry].tolist()],
        "total_of": names,
        "by_subtraction": tidy(worked_out),
        "true": tidy(truth),
        "others_changed": others,
    }
    return owners_table(exact.keys(exact.members.group[member], without=period), figures)


def _totals(exact: Exact) -> dict[str, Floats]:
    """Each member's total of every value that a statistic reads; failing those, their rows."""
    totals = {}
    for statistic in exact.job.query.statistics:
        values = exact.values(statistic)
        if statistic.value is not None and values is not None and statistic.kind != "count":
            bounds = exact.bounds(statistic)
            totals[describe(statistic.value)] = exact.members.sums(values.clip(*bounds) if bounds else values)
    return totals or {"rows": exact.members.sums(np.ones(len(exact.members.of_row)))}


def _histories(exact: Exact, period: int, times_of_groups: Integers) -> _Histories:
    members, last = exact.members, int(times_of_groups.max())
    series = numbered([key[:period] + key[period + 1 :] for key in exact.rows.groups])[members.group]
    time = times_of_groups[members.group]
    order = np.lexsort((time, members.person, series))
    order = order[time[order] >= 0]
    series, person, time = series[order], members.person[order], time[order]
    stays = (np.diff(series) == 0) & (np.diff(person) == 0) & (np.diff(time) == 1)
    stayed, will_stay = np.append(False, stays), np.append(stays, False)
    kinds = [np.flatnonzero(is_so) for is_so in (~stayed & (time > 0), ~will_stay & (time < last), stayed)]
    at, event = np.concatenate(kinds), np.repeat(np.arange(len(kinds)), list(map(len, kinds)))
    earlier = time[at] - (event != _EVENTS.index("left"))
    step = np.unique(series[at] * last + earlier, return_inverse=True)[1]
    return _Histories(step, order[at], order[at - 1], event, earlier)


def _exposed(histories: _Histories, totals: Floats) -> tuple[Integers, Floats, Floats, Integers]:
    """The entries that stand alone, what subtraction gives for them, the truth, and how many others changed.

    Someone stands alone as the only one to come or go; or, where nobody does, as the only one to change.
    """
    step, now, before = histories.step, totals[histories.member], totals[histories.before]
    stays, sign = histories.event == _EVENTS.index("changed"), np.where(histories.event == 1, -1, 1)
    changed = stays & ~np.isclose(now, before, rtol=1e-12, atol=0)
    with np.errstate(invalid="ignore"):
        own = np.where(stays, np.where(changed, now - before, 0), now)
    moves, changes = (np.bincount(step[is_so], minlength=step.max() + 1)[step] for is_so in (~stays, changed))
    alone = np.flatnonzero(np.where(stays, changed & (moves == 0) & (changes == 1), moves == 1))
    alone = alone[np.argsort(step[alone])]
    difference = np.bincount(step, sign * own)[step[alone]]
    return alone, sign[alone] * difference, own[alone], changes[alone] - changed[alone]
