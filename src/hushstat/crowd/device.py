"""One worker's device."""

import math
from collections.abc import Mapping
from decimal import Decimal
from fractions import Fraction
from numbers import Real
from typing import Any

import numpy as np

from hushstat.budget.cost import Amount, format_amount
from hushstat.crowd.campaign import CampaignLike, as_campaign
from hushstat.crowd.channel import MICRO
from hushstat.crowd.names import as_name
from hushstat.crowd.sending import DEFAULT_MAX_EPSILON, WITHHELD, Item, Readings, check_cap, describe, send
from hushstat.crowd.state import StatePath, locked_state, state_path
from hushstat.errors import BudgetExhausted, InputError


class Device:
    """Randomises one worker's readings. It stores what it sent, resends the same report for the same task,
    and stops at `max_epsilon` over all campaigns, across restarts. `state` names its file, beside the
    ledger by default. It holds no open file and no randomness, so it can be pickled and forked.
    """

    def __init__(
        self,
        campaign: CampaignLike,
        worker: object = "me",
        *,
        max_epsilon: Amount = DEFAULT_MAX_EPSILON,
        state: StatePath = None,
    ) -> None:
        self.campaign = as_campaign(campaign)
        self.worker = as_name(worker, "worker")
        self.max_epsilon = check_cap(self.campaign, max_epsilon)
        self.state = state_path(state)

    def report(self, task: object, value: object, *, round: object = None) -> str:
        """The report for one reading. Do not let a value decide whether to call this: that would show."""
        for report in self.randomize({task: value}, round=round).values():
            return report
        raise BudgetExhausted(
            f"Worker {self.worker!r:.60} has sent the {self.campaign.max_reports:,} report(s) that this "
            f"campaign allows, at epsilon {format_amount(self.campaign.epsilon)} in all. Nothing was sent."
        )

    def randomize(self, readings: Mapping[Any, object], *, round: object = None) -> dict[str, str]:
        """Reports by task, sorted, from values by task: a random subset if the campaign allows fewer."""
        if not hasattr(readings, "items"):
            raise InputError("Give the readings as a mapping from task to value.")
        values: dict[Item, float] = {}
        for task, value in readings.items():
            name = as_name(task, "task")
            item: Item = (name,) if round is None else (name, as_name(round, "round"))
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
