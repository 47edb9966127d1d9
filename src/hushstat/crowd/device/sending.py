"""Randomise once, remember, resend. Every way of sending a report goes through `send`.

A report is independent draws from checked channels whose epsilons add up to at most the report's. A worker
sends at most `max_reports` of them, in each period if the campaign renews, so they cost at most `max_reports`
times that. Which readings are sent depends on their tasks and times and on fresh entropy, never on a value;
where the task is hidden, neither the number of reports nor their order depends on which tasks they are for. A
stored report that is sent again tells nothing new. Picking it by a hidden task would, so there all of the
round's reports are sent again. Reports are on disk, with their cost, before they are returned.
"""

import hashlib
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from hushstat.crowd.arrays import Ints, Mask
from hushstat.crowd.campaign import MAX_TASKS, Campaign
from hushstat.crowd.channel import MICRO
from hushstat.crowd.device.allowance import Allowances, allowances
from hushstat.crowd.device.readings import Item, Readings, describe, refuses_changes
from hushstat.crowd.device.state import (
    Entries,
    History,
    StatePath,
    entry_type,
    locked_state,
    opaque,
    state_path,
)
from hushstat.crowd.device.subset import random_subset, shuffled
from hushstat.crowd.report_text import LEFT_OUT
from hushstat.errors import BudgetExhausted, InputError
from hushstat.privacy.cost import Amount, format_amount, parse_epsilon
from hushstat.records import record
from hushstat.wording import counted

DEFAULT_MAX_EPSILON = 10
_TASK_BITS = MAX_TASKS.bit_length()


@record
class Sent:
    """The reports, by worker. Readings for which a worker has no report left have none."""

    reading: Ints  # the position of each report's reading; if the task is hidden, of any in the same round
    offered: Mask  # whether the report is for one of these readings, rather than only of the same round
    columns: Ints  # by report and part
    serial: Ints | None  # what is sent in place of a hidden task
    fresh: int  # how many were randomised now rather than resent
    paced: int  # how many more would have been, without pacing
    most_spent: Fraction  # by any of these workers, over all campaigns


class WouldDraw(Exception):
    """Raised in place of drawing, for a caller who must ask the server first."""


def send(
    campaign: Campaign,
    readings: Readings,
    max_epsilon: Amount,
    state: StatePath = None,
    *,
    pace: bool = True,
    today: bool = False,
    may_draw: bool = True,
) -> Sent:
    """All or nothing: if any worker is refused, no worker spends."""
    cap, keys = check_cap(campaign, max_epsilon), _keys(campaign, readings.items)
    allowed = allowances(campaign, readings, state_path(state), pace=pace, today=today)
    with locked_state(state) as file:
        history = file.history(readings.workers, campaign)
        entries, found = _stored(campaign, readings, keys, history)
        account = history.positions(allowed.periods, allowed.worker, allowed.period)
        counts = np.bincount(account + 1, minlength=len(allowed.worker) + 1)[1:]
        unsent = np.flatnonzero(~found)
        waiting = allowed.of_reading[unsent]
        chosen = unsent[random_subset(waiting, allowed.reports - counts)]
        added = np.bincount(allowed.of_reading[chosen], minlength=len(counts))
        totals = history.spent_elsewhere(allowed.periods, allowed.worker, allowed.period)
        totals += (counts + added) * campaign.micro_epsilon
        _refuse_over_cap(np.where(added > 0, totals, 0), cap, readings, allowed)
        if len(chosen) and not may_draw:
            raise WouldDraw
        if campaign.location:
            chosen = chosen[shuffled(readings.worker[chosen])]
        opaque(entries)[chosen] = drawn = opaque(_draw(campaign, readings, chosen, keys, history))
        # A record holds all of a worker's reports in one period, so the earlier ones are written again.
        kept = np.flatnonzero(np.append(added > 0, False)[account])
        accounts = np.concatenate([account[kept], allowed.of_reading[chosen]])
        records = np.concatenate([opaque(history.entries)[kept], drawn]) if len(kept) else drawn
        if (accounts[1:] < accounts[:-1]).any():
            records = records.take(np.argsort(accounts, kind="stable"))
        changed = np.flatnonzero(added)
        file.save(
            campaign,
            [readings.workers[worker] for worker in allowed.worker[changed].tolist()],
            [allowed.periods[period] for period in allowed.period[changed].tolist()],
            (counts + added)[changed],
            records,
        )
    if campaign.location:
        owners = np.concatenate([history.worker, readings.worker[chosen]])
        stored = np.concatenate([history.entries, entries[chosen]])
        sent, offered, entries = _whole_rounds(readings, keys, owners, stored)
        serial, columns = entries["serial"].astype(np.int64), entries["columns"]
    else:
        found[chosen] = True
        sent, serial = np.flatnonzero(found), None
        offered, columns = found[sent], entries["columns"].take(sent, axis=0)
    unpaced = np.minimum(np.bincount(waiting, minlength=len(counts)), campaign.max_reports - counts)
    spent = Fraction(int(totals.max(initial=0)), MICRO)
    paced = int(unpaced.sum()) - len(chosen)
    return Sent(sent, offered, columns.astype(np.int64), serial, len(chosen), paced, spent)


def check_cap(campaign: Campaign, max_epsilon: Amount) -> Fraction:
    cap = parse_epsilon(max_epsilon)
    if campaign.epsilon > cap:
        raise BudgetExhausted(
            f"The campaign asks each worker for epsilon {format_amount(campaign.epsilon, 'up')} "
            f"{_in_each_period(campaign)}, above the device's cap of {format_amount(cap)}. Nothing was sent. "
            "Raise --max-epsilon to allow it."
        )
    return cap


def held_back(campaign: Campaign, who: str, sent: Sent) -> BudgetExhausted:
    """Why there is no report at all."""
    allowed = counted(campaign.max_reports, "report")
    if sent.paced:
        return BudgetExhausted(
            f"No report is due yet: a device spreads its {allowed} over the "
            f"{campaign.clock.per}. Nothing was sent. Offer later readings, or turn pacing off (--no-pace)."
        )
    renewal = f" It renews each {campaign.clock.per}." if campaign.clock.per else ""
    return BudgetExhausted(
        f"{who} has sent the {allowed} that this campaign allows, at epsilon "
        f"{format_amount(campaign.epsilon)} {_in_each_period(campaign)}. Nothing was sent."
        + (renewal or " A campaign made with --per day, week or month renews.")
    )


def _in_each_period(campaign: Campaign) -> str:
    return f"a {campaign.clock.per}" if campaign.clock.per else "in all"


def _refuse_over_cap(totals: Ints, cap: Fraction, readings: Readings, allowed: Allowances) -> None:
    over = np.flatnonzero(totals > min(int(cap * MICRO), 2**62))
    if over.size:
        raise BudgetExhausted(
            f"Worker {readings.workers[allowed.worker[over[0]]]!r:.60} would reach epsilon "
            f"{format_amount(Fraction(int(totals[over[0]]), MICRO), 'up')} over all campaigns, above the "
            f"device's cap of {format_amount(cap)}. Nothing was sent. Raise --max-epsilon to allow it."
        )


def _draw(campaign: Campaign, readings: Readings, chosen: Ints, keys: Ints, history: History) -> Entries:
    entries, values = np.zeros(len(chosen), entry_type(campaign)), readings.values.take(chosen, axis=0)
    entries["key"], columns = keys[readings.item[chosen]], entries["columns"]
    measures = campaign.by_measure.values()
    values = values.reshape(len(chosen), len(measures))
    if refuses_changes(campaign):
        entries["values"] = values
    for part, measure in enumerate(measures):
        columns[:, part] = campaign.channel.sample(measure.levels(values[:, part]))
    if spare := len(measures) - campaign.measures_per_report:
        slots = random_subset(np.arange(len(chosen)).repeat(len(measures)), np.full(len(chosen), spare))
        columns[np.divmod(slots, len(measures))] = LEFT_OUT
    if campaign.location:
        places = np.array([campaign.place_of(item[0]) for item in readings.items], np.int64)
        columns[:, -1] = campaign.location.sample(places[readings.item[chosen]])
        worker = readings.worker[chosen]
        before = np.bincount(history.worker, minlength=len(readings.workers))[worker]
        entries["serial"] = before + np.arange(len(worker)) - np.searchsorted(worker, worker) + 1
    return entries


def _keys(campaign: Campaign, items: Sequence[Item]) -> Ints:
    """If two items shared a key, one would be resent or refused for the other: never drawn twice.

    Where the task is hidden, the high bits stand for the round and the low bits for the task.
    """
    if not campaign.location:
        return _digests(items)
    rounds = _digests([("", item[1]) if len(item) > 1 else ("",) for item in items])
    rounds = rounds >> _TASK_BITS << _TASK_BITS
    if campaign.grid:  # one report a round, wherever the worker is
        return rounds
    return rounds | np.array([campaign.place_of(item[0]) for item in items], np.int64)


def _digests(items: Sequence[Item]) -> Ints:
    texts = (f"{len(item[0])} {' '.join(item)}".encode() for item in items)
    return np.frombuffer(b"".join(hashlib.blake2b(text, digest_size=8).digest() for text in texts), "<i8")


def _look_up(worker: Ints, key: Ints, among_workers: Ints, among_keys: Ints) -> tuple[Ints, Mask]:
    """For each worker and key, a position among the others, and whether the same pair stands there."""
    if not len(among_workers):
        return np.zeros(len(worker), np.int64), np.zeros(len(worker), bool)
    known, codes = np.unique(np.concatenate([key, among_keys]), return_inverse=True)
    among = among_workers * len(known) + codes[len(key) :]
    wanted = worker * len(known) + codes[: len(key)]
    order = np.argsort(among)
    nearest = order.take(np.searchsorted(among[order], wanted), mode="clip")
    return nearest, among[nearest] == wanted


def _whole_rounds(
    readings: Readings, keys: Ints, owners: Ints, stored: Entries
) -> tuple[Ints, Mask, Entries]:
    """By worker and serial number, the stored reports of every round in which their worker has a reading."""
    keys = keys[readings.item]
    reading, in_round = _look_up(owners, stored["key"] >> _TASK_BITS, readings.worker, keys >> _TASK_BITS)
    sent = np.flatnonzero(in_round)
    sent = sent[np.lexsort((stored["serial"][sent], owners[sent]))]
    return reading[sent], _look_up(owners[sent], stored["key"][sent], readings.worker, keys)[1], stored[sent]


def _stored(campaign: Campaign, readings: Readings, keys: Ints, history: History) -> tuple[Entries, Mask]:
    """For each reading, an entry, and whether that is the one stored for it."""
    if not len(history.worker):
        return np.empty(len(readings.worker), entry_type(campaign)), np.zeros(len(readings.worker), bool)
    nearest, found = _look_up(readings.worker, keys[readings.item], history.worker, history.entries["key"])
    entries = history.entries.take(nearest)
    if not refuses_changes(campaign):
        return entries, found
    before = entries["values"]
    changed = np.flatnonzero(found & (before != readings.values.reshape(before.shape)).any(axis=1))
    if changed.size:
        worker, item = readings.worker[changed[0]], readings.item[changed[0]]
        raise InputError(
            f"Worker {readings.workers[worker]!r:.60} already reported on {describe(readings.items[item])}, "
            "and the reading has changed since. Restore it, give the new reading its own `round`, or start a "
            "campaign with another name."
        )
    return entries, found
