"""One worker's device."""

import math
from collections.abc import Mapping
from decimal import Decimal
from fractions import Fraction
from numbers import Real
from typing import Any

import numpy as np

from hushstat.crowd.campaign import CampaignLike, as_campaign
from hushstat.crowd.channel import MICRO
from hushstat.crowd.device.remote import Remote
from hushstat.crowd.device.sending import (
    DEFAULT_MAX_EPSILON,
    WITHHELD,
    Item,
    Readings,
    check_cap,
    describe,
    send,
)
from hushstat.crowd.device.state import StatePath, locked_state, state_path
from hushstat.crowd.names import as_name, report_name
from hushstat.errors import BudgetExhausted, InputError
from hushstat.privacy.cost import Amount, format_amount


class Device:
    """Randomises one worker's readings. It stores what it sent, resends the same report for the same task,
    and stops at `max_epsilon` over all campaigns, across restarts. `state` names its file, beside the
    ledger by default. It holds no open file and no randomness, so it can be pickled and forked.

    Given a link to a served campaign, it fetches and checks the campaign, and `report` and `send` deliver
    to that server, retrying for `retry_for` seconds. The link may end in #INVITATION.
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
    ) -> None:
        self._remote = None
        if isinstance(campaign, str) and "://" in campaign:
            self._remote = Remote(campaign, invitation, retry_for)
        elif invitation is not None:
            raise InputError("An invitation is for a served campaign. Give its link in place of the file.")
        self.campaign = self._remote.campaign if self._remote else as_campaign(campaign)
        self.worker = as_name(worker, "worker")
        self.max_epsilon = check_cap(self.campaign, max_epsilon)
        self.state = state_path(state)

    def report(self, task: object, value: object, *, round: object = None) -> str:
        """The report for one reading. Do not let a value decide whether to call this: that would show."""
        for report in (self.send if self._remote else self.randomize)({task: value}, round=round).values():
            return report
        raise BudgetExhausted(
            f"Worker {self.worker!r:.60} has sent the {self.campaign.max_reports:,} report(s) that this "
            f"campaign allows, at epsilon {format_amount(self.campaign.epsilon)} in all. Nothing was sent."
        )

    def send(self, readings: Mapping[Any, object], *, round: object = None) -> dict[str, str]:
        """Randomise, and deliver to the server. After any failure, call it again with the same readings."""
        if self._remote is None:
            raise InputError("This device has no server. Give it a campaign's link, or use `randomize`.")
        turn = None if round is None else report_name(round, "round")
        self._remote.enrol(self.worker, self.state)  # first, so that a refusal costs nothing
        reports = self.randomize(readings, round=turn)
        self._remote.post(reports, turn)
        return reports

    def randomize(self, readings: Mapping[Any, object], *, round: object = None) -> dict[str, str]:
        """Reports by task, sorted, from values by task: a random subset if the campaign allows fewer."""
        if not hasattr(readings, "items"):
            raise InputError("Give the readings as a mapping from task to value.")
        values: dict[Item, float] = {}
        for task, value in readings.items():
            name = report_name(task, "task")
            item: Item = (name,) if round is None else (name, report_name(round, "round"))
            if item in values:
                raise InputError(f"There are two readings for {describe(item)}. Keep one.")
            if not self.campaign.accepts(item[0]):
                raise InputError(f"The campaign does not list {describe(item[:1])}.")
            values[item] = self._checked(value, item)
        items, positions = sorted(values), np.arange(len(values))
        batch = Readings([self.worker], items, 0 * positions, positions, np.array([values[i] for i in items]))
        columns = send(self.campaign, batch, self.max_epsilon, self.state).columns.tolist()
        reports = self.campaign.reports
        return {item[0]: reports[c] for item, c in zip(items, columns, strict=True) if c != WITHHELD}

    @property
    def spent(self) -> Fraction:
        """The worker's epsilon so far, over all campaigns."""
        with locked_state(self.state) as file:
            return Fraction(file.history([self.worker], campaign="").spent_elsewhere[0], MICRO)

    @property
    def notice(self) -> str:
        return self.campaign.notice

    def _checked(self, value: object, item: Item) -> float:
        if self.campaign.labels is not None:
            position = self.campaign.label_position(as_name(value, "label"))
            if position < 0:
                raise InputError(f"The reading for {describe(item)} is not one of the campaign's labels.")
            return position
        if not isinstance(value, Real | Decimal) or value != value:
            raise InputError(f"The reading for {describe(item)} must be a number.")
        try:
            return float(value)
        except OverflowError:
            return -math.inf if value < 0 else math.inf
