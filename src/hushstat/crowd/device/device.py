"""One worker's device."""

import math
from collections.abc import Mapping
from decimal import Decimal
from fractions import Fraction
from functools import partial
from itertools import compress
from numbers import Real
from typing import Any

import numpy as np

from hushstat.crowd import clock
from hushstat.crowd.campaign import CampaignLike, as_campaign
from hushstat.crowd.channel import MICRO
from hushstat.crowd.device.readings import Item, Named, Readings, describe, is_sensed, one_of_each, rounds_at
from hushstat.crowd.device.remote import Remote
from hushstat.crowd.device.sending import DEFAULT_MAX_EPSILON, Sent, WouldDraw, check_cap, held_back, send
from hushstat.crowd.device.state import StatePath, locked_state, state_path
from hushstat.crowd.grid import OUTSIDE
from hushstat.crowd.names import as_name, report_name
from hushstat.crowd.report_text import serial_task
from hushstat.errors import InputError
from hushstat.privacy.cost import Amount


class Device:
    """Randomises one worker's readings. It stores what it sent, resends the same report for the same task,
    and stops at `max_epsilon` over all campaigns, across restarts. `state` names its file, beside the
    ledger by default. It holds no open file and no randomness, so it can be pickled and forked. In a campaign
    that renews it spreads its reports over each period, unless `pace` is off.

    Given a link to a served campaign, it fetches and checks the campaign, and `report`, `report_at` and
    `send` deliver to that server, retrying for `retry_for` seconds. The link may end in ?round=ROUND and
    #INVITATION.

    A value is a number or a label, or a mapping by name if the campaign has several measures. A `time` is a
    datetime, ISO 8601 text or seconds since 1970, and is now if left out.
    """

    def __init__(
        self,
        campaign: CampaignLike,
        worker: object = "me",
        *,
        max_epsilon: Amount = DEFAULT_MAX_EPSILON,
        state: StatePath = None,
        invitation: str | None = None,
        retry_for: float = 60,
        pace: bool = True,
    ) -> None:
        self.worker, self.state, self.pace = as_name(worker, "worker"), state_path(state), pace
        self._remote = None
        if isinstance(campaign, str) and "://" in campaign:
            self._remote = Remote(campaign, invitation, retry_for, self.worker, self.state)
        elif invitation is not None:
            raise InputError("An invitation is for a served campaign. Give its link in place of the file.")
        self.campaign = self._remote.campaign if self._remote else as_campaign(campaign)
        self.max_epsilon = check_cap(self.campaign, max_epsilon)

    def report(self, task: object, value: object, *, round: object = None, time: object = None) -> str:
        """The report for one reading. Do not let a value decide whether to call this: that would show."""
        reports, _, sent = self._offer({task: value}, round, time, self._remote)
        for report in compress(reports.values(), sent.offered):
            return report
        raise held_back(self.campaign, f"Worker {self.worker!r:.60}", sent)

    def report_at(
        self, lat: float, lon: float, value: object, *, time: object = None, round: object = None
    ) -> dict[str, str] | None:
        """Offer a reading to a map, as often as you like. The result has the `task`, `report` and any `round`
        that were sent. It is None if the position is outside the area, or if no report is left or due.
        """
        if (grid := self.campaign.grid) is None:
            raise InputError("This campaign is not a map. Give `report` a task in place of a position.")
        position = np.array([_number(lat, "The latitude"), _number(lon, "The longitude")])
        if (np.abs(position) > (90, 180)).any():
            raise InputError("Give the latitude, within -90:90, and then the longitude, within -180:180.")
        if (cell := int(grid.cell_at(*position))) == OUTSIDE:
            return None
        reports, turn, _ = self._offer({grid.name(cell): value}, round, time, self._remote)
        for task, report in reports.items():
            return {"task": task, "report": report} | ({} if turn is None else {"round": turn})
        return None

    def send(
        self, readings: Mapping[Any, object], *, round: object = None, time: object = None
    ) -> dict[str, str]:
        """Randomise, and deliver to the server. After any failure, call it again with the same readings."""
        if self._remote is None:
            raise InputError("This device has no server. Give it a campaign's link, or use `randomize`.")
        return self._offer(readings, round, time, self._remote)[0]

    def randomize(
        self, readings: Mapping[Any, object], *, round: object = None, time: object = None
    ) -> dict[str, str]:
        """Reports by task, sorted, from values by task: a random subset if the campaign allows fewer.

        Where the campaign hides the task, they are by the serial number that is sent in its place, and
        include the round's earlier reports. Send them all: a choice would show a return to a task.
        """
        return self._offer(readings, round, time, None)[0]

    def _offer(
        self, readings: Mapping[Any, object], round: object, time: object, remote: Remote | None
    ) -> tuple[dict[str, str], str | None, Sent]:
        linked = self._remote.link.round if self._remote and round is None else None
        turn = self._round(round if linked is None else linked, time)
        batch = self._batch(readings, turn)
        # The collector wrote the link, and must not get to pick a period whose epsilon is unspent.
        today = linked is not None
        sending = partial(
            send, self.campaign, batch, self.max_epsilon, self.state, pace=self.pace, today=today
        )
        # A call for every reading would show whenever the worker has one, so only a report is worth a call.
        try:
            sent = sending(may_draw=remote is None)
        except WouldDraw:
            assert remote is not None
            self.campaign.clock.refuse_future(turn)
            remote.enrol()
            sent = sending()
        tasks = [batch.items[item][0] for item in batch.item[sent.reading].tolist()]
        if sent.serial is not None:
            tasks = list(map(serial_task, sent.serial.tolist()))
        reports = dict(zip(tasks, map(self.campaign.text.write, sent.columns.tolist()), strict=True))
        if remote:
            remote.post(reports, turn)
        return reports, turn, sent

    def _round(self, round: object, time: object) -> str | None:
        if time is not None and not self.campaign.clock:
            raise InputError("This campaign has no clock. Leave out the time, or give it as the `round`.")
        if round is not None and not self.campaign.clock.every:
            return report_name(round, "round")
        moment = round if time is None else time
        rounds = rounds_at(self.campaign, None if moment is None else np.array([clock.as_time(moment)]), 1)
        return None if rounds is None else rounds.labels[0]

    def _batch(self, readings: Mapping[Any, object], turn: str | None) -> Readings:
        if not hasattr(readings, "items"):
            raise InputError("Give the readings as a mapping from task to value.")
        checked = {}
        for task, value in readings.items():
            if (name := report_name(task, "task")) in checked:
                raise InputError(f"There are two readings for {describe((name,))}. Keep one.")
            if not self.campaign.accepts(name):
                raise InputError(f"The campaign does not list {describe((name,))}.")
            checked[name] = self._checked(value, f"The reading for {describe((name,))}")
        tasks, positions = sorted(checked), np.arange(len(checked))
        values, zeros = np.array([checked[task] for task in tasks]), 0 * positions
        if is_sensed(self.campaign):
            rounds = None if turn is None else Named(zeros, [turn])
            return one_of_each(
                self.campaign, Named(zeros, [self.worker]), Named(positions, tasks), rounds, values
            )
        items: list[Item] = [(task,) if turn is None else (task, turn) for task in tasks]
        return Readings([self.worker], items, zeros, positions, values)

    @property
    def spent(self) -> Fraction:
        """The worker's epsilon so far, over all campaigns and periods."""
        with locked_state(self.state) as file:
            return Fraction(file.spent(self.worker), MICRO)

    @property
    def notice(self) -> str:
        return self.campaign.notice

    def _checked(self, value: object, what: str) -> list[float]:
        if (measures := self.campaign.measures) is not None:
            if not isinstance(value, Mapping) or not measures.keys() <= value.keys():
                raise InputError(f"{what} must map each of {', '.join(measures)} to a number.")
            return [_number(value[name], f"{what}: {name}") for name in measures]
        if self.campaign.labels is None:
            return [_number(value, what)]
        if (position := self.campaign.label_position(as_name(value, "label"))) < 0:
            raise InputError(f"{what} is not one of the campaign's labels.")
        return [position]


def _number(value: object, what: str) -> float:
    if not isinstance(value, Real | Decimal) or value != value:
        raise InputError(f"{what} must be a number.")
    try:
        return float(value)
    except OverflowError:
        return -math.inf if value < 0 else math.inf
