"""Randomise once, remember, resend. Every way of sending a report goes through `send`.

A worker's reports to a campaign are at most `max_reports` independent draws from a checked channel, so they
cost at most `max_reports` times its epsilon. Which readings are sent depends on the tasks and on fresh
entropy, never on a value. A stored report that is sent again tells nothing new. Reports are on disk, with
their cost, before they are returned.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from hushstat.crowd.arrays import Floats, Ints
from hushstat.crowd.campaign import Campaign
from hushstat.crowd.channel import MICRO
from hushstat.crowd.device.state import ENTRY, History, StatePath, locked_state
from hushstat.errors import BudgetExhausted, InputError
from hushstat.noise.entropy import random_bytes
from hushstat.privacy.cost import Amount, format_amount, parse_epsilon

DEFAULT_MAX_EPSILON = 10
WITHHELD = -1
Item = tuple[str] | tuple[str, str]  # a task, or a task and its round


@dataclass(frozen=True)
class Readings:
    """Checked readings, sorted by worker. No worker has two for one item.

    `values` are numbers, or positions of labels.
    """

    workers: Sequence[str]
    items: Sequence[Item]
    worker: Ints
    item: Ints
    values: Floats


@dataclass(frozen=True)
class Sent:
    columns: Ints  # by reading; WITHHELD where the worker has no reports left
    fresh: int  # how many were randomised now rather than resent
    most_spent: Fraction  # by any of these workers, over all campaigns


def send(campaign: Campaign, readings: Readings, max_epsilon: Amount, state: StatePath = None) -> Sent:
    """All or nothing: if any worker is refused, no worker spends."""
    cap = check_cap(campaign, max_epsilon)
    keys = _keys(readings.items)
    with locked_state(state) as file:
        history = file.history(readings.workers, campaign.fingerprint)
        columns = _stored_columns(readings, keys, history)
        counts = np.bincount(history.worker, minlength=len(readings.workers))
        unsent = np.flatnonzero(columns == WITHHELD)
        chosen = unsent[_random_subset(readings.worker[unsent], campaign.max_reports - counts)]
        senders = readings.worker[chosen]
        added = np.bincount(senders, minlength=len(counts))
        totals = np.array(history.spent_elsewhere) + (counts + added) * campaign.micro_epsilon
        over = np.flatnonzero((added > 0) & (totals > min(int(cap * MICRO), 2**62)))
        if over.size:
            raise BudgetExhausted(
                f"Worker {readings.workers[over[0]]!r:.60} would reach epsilon "
                f"{format_amount(Fraction(int(totals[over[0]]), MICRO), 'up')} over all campaigns, above the "
                f"device's cap of {format_amount(cap)}. Nothing was sent. Raise --max-epsilon to allow it."
            )
        entries = np.empty(len(chosen), ENTRY)
        entries["key"] = keys[readings.item[chosen]]
        entries["value"] = values = readings.values[chosen]
        entries["column"] = columns[chosen] = campaign.channel.sample(campaign.levels(values))
        if (kept := added[history.worker] > 0).any():
            owners = np.concatenate([history.worker[kept], senders])
            order = np.argsort(owners, kind="stable")
            senders, entries = owners[order], np.concatenate([history.entries[kept], entries])[order]
        file.save(readings.workers, campaign.fingerprint, campaign.micro_epsilon, senders, entries)
    return Sent(columns, len(chosen), Fraction(int(totals.max()), MICRO))


def check_cap(campaign: Campaign, max_epsilon: Amount) -> Fraction:
    cap = parse_epsilon(max_epsilon)
    if campaign.epsilon > cap:
        raise BudgetExhausted(
            f"The campaign asks each worker for epsilon {format_amount(campaign.epsilon, 'up')} in all, "
            f"above the device's cap of {format_amount(cap)}. Nothing was sent. "
            "Raise --max-epsilon to allow it."
        )
    return cap


def describe(item: Item) -> str:
    return f"task {item[0]!r:.60}" + "".join(f" in round {name!r:.60}" for name in item[1:])


def _keys(items: Sequence[Item]) -> Ints:
    """If two items shared a key, one would be resent or refused for the other: never drawn twice."""
    texts = (f"{len(item[0])} {' '.join(item)}".encode() for item in items)
    return np.frombuffer(b"".join(hashlib.blake2b(text, digest_size=8).digest() for text in texts), "<i8")


def _stored_columns(readings: Readings, keys: Ints, history: History) -> Ints:
    if not len(history.worker):
        return np.full(len(readings.worker), WITHHELD)
    known, codes = np.unique(np.concatenate([keys, history.entries["key"]]), return_inverse=True)
    stored = history.worker * len(known) + codes[len(keys) :]
    wanted = readings.worker * len(known) + codes[readings.item]
    order = np.argsort(stored)
    nearest = order.take(np.searchsorted(stored[order], wanted), mode="clip")
    found, entries = stored[nearest] == wanted, history.entries.take(nearest)
    changed = np.flatnonzero(found & (entries["value"] != readings.values))
    if changed.size:
        worker, item = (
            readings.workers[readings.worker[changed[0]]],
            readings.items[readings.item[changed[0]]],
        )
        raise InputError(
            f"Worker {worker!r:.60} already reported on {describe(item)}, and the reading has changed since. "
            "Restore it, give the new reading its own `round`, or start a campaign with another name."
        )
    return np.where(found, entries["column"].astype(np.int64), WITHHELD)


def _random_subset(worker: Ints, allowed: Ints) -> Ints:
    """The positions of at most allowed[w] readings of each worker w. It is not shown the values."""
    counts = np.bincount(worker, minlength=len(allowed))
    if (counts <= allowed).all():
        return np.arange(len(worker))
    # Sort by worker, then at random. A tie must not fall back on an order that may follow the values.
    shift = np.uint64(len(allowed).bit_length())
    tickets = worker.astype(np.uint64) << (np.uint64(64) - shift) | _random_words(len(worker)) >> shift
    order = np.argsort(tickets)
    while (ties := np.flatnonzero(np.diff(tickets[order]) == 0)).size:
        tied = order[np.union1d(ties, ties + 1)]
        tickets[tied] ^= _random_words(len(tied)) >> shift
        order = np.argsort(tickets)
    ranks = np.arange(len(worker)) - np.repeat(np.cumsum(counts) - counts, counts)
    return np.sort(order[ranks < np.repeat(allowed, counts)])


def _random_words(size: int) -> NDArray[np.uint64]:
    return random_bytes(8 * size).view(np.uint64)
