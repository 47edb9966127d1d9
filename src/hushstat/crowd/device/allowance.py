"""How many reports each worker may have sent by now, period by period.

Pacing spreads them over a period. With the share f of it gone, a worker may have sent floor(K f + u) of the
campaign's K, where u is the device's own number from 0 to 1. So each moment is as likely as any other to get
a report, and devices take turns. Only times are looked at.
"""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from hushstat.crowd import clock
from hushstat.crowd.arrays import Floats, Ints
from hushstat.crowd.campaign import Campaign
from hushstat.crowd.device.readings import Readings
from hushstat.crowd.device.state import FOREVER, Period, device_secret
from hushstat.errors import InputError
from hushstat.records import record

_GOLDEN = (5**0.5 - 1) / 2  # stepping by it from period to period spreads a device's turns evenly


@record
class Allowances:
    """One for each worker and period that has readings."""

    periods: list[Period]
    worker: Ints
    period: Ints  # a position in `periods`
    reports: Ints
    of_reading: Ints


def allowances(campaign: Campaign, readings: Readings, state: Path, *, pace: bool, today: bool) -> Allowances:
    """If `today`, a round that is a date does not move a reading out of the current period."""
    count, most = len(readings.workers), campaign.max_reports
    if campaign.clock.per is None:
        workers = np.arange(count)
        return Allowances([FOREVER], workers, 0 * workers, np.full(count, most), readings.worker)
    now = clock.now()
    moments = {name: now if today else _moment(name, now) for name in {item[-1] for item in readings.items}}
    times = np.array([moments[item[-1]] for item in readings.items])
    firsts, by_item = np.unique(campaign.clock.periods((times // clock.DAY).astype(np.int64))[0], False, True)
    afters = campaign.clock.periods(firsts)[1]
    pairs, of_reading = np.unique(readings.worker * len(firsts) + by_item[readings.item], return_inverse=True)
    worker, period = np.divmod(pairs, len(firsts))
    reports = np.full(len(pairs), most)
    if pace and len(pairs):
        reached = campaign.clock.round_starts(times).max() + campaign.clock.step
        gone = np.minimum((reached / clock.DAY - firsts) / (afters - firsts), 1)
        turns = (_turns(campaign, readings.workers, state)[worker] + _GOLDEN * firsts[period]) % 1
        reports = np.minimum((most * gone[period] + turns).astype(np.int64), most)
    periods = list(map(Period, firsts.tolist(), afters.tolist()))
    return Allowances(periods, worker, period, reports, of_reading)


def _moment(round_name: str, now: float) -> float:
    if (day := clock.day_of_round(round_name)) is None:
        return now
    with suppress(InputError):
        return day * clock.DAY + clock.as_time(round_name) % clock.DAY
    return day * clock.DAY


def _turns(campaign: Campaign, workers: Sequence[str], state: Path) -> Floats:
    key = hashlib.sha256(device_secret(state) + campaign.fingerprint.encode()).digest()
    words = b"".join(hashlib.blake2b(name.encode(), digest_size=4, key=key).digest() for name in workers)
    return np.frombuffer(words, "<u4").astype(np.float64) / 2**32
