"""What a worker is told. It is worked out from the checked terms, never read from the file."""

from fractions import Fraction
from typing import TYPE_CHECKING

from hushstat.crowd.channel import MICRO
from hushstat.crowd.clock import PERIODS_IN_A_YEAR
from hushstat.crowd.grid import Grid
from hushstat.privacy.cost import format_amount

if TYPE_CHECKING:
    from hushstat.crowd.campaign import Campaign

_SENDING = "the time and network address of each delivery"


def notice(campaign: "Campaign") -> str:
    return f"{_cost(campaign)} {_what_shows(campaign)}"


def _cost(campaign: "Campaign") -> str:
    reports = "1 report" if campaign.max_reports == 1 else f"{campaign.max_reports:,} reports"
    each, total = _shown(campaign.epsilon_per_report), _shown(campaign.epsilon)
    if (per := campaign.clock.per) is None:
        return f"Each worker sends at most {reports} at epsilon {each} each: epsilon {total} in all."
    return (
        f"Each worker sends at most {reports} a {per} at epsilon {each} each: epsilon {total} a {per}. "
        f"That adds up to epsilon {_shown(campaign.epsilon * PERIODS_IN_A_YEAR[per])} in a year, so what "
        f"stays the same from {per} to {per} is protected less and less."
    )


def _what_shows(campaign: "Campaign") -> str:
    grid, clock = campaign.grid, campaign.clock
    when = f", and in which {clock.step_in_words}" if clock.every else ""
    if campaign.location is None:
        if grid is None:
            return (
                f"This protects the values; the collector still sees which tasks each worker answered{when}."
            )
        return (
            "This protects the values, but not the location: the collector sees in which cell of about "
            f"{max(grid.cell_metres):,.0f} m each worker stood{when}."
        )
    share = f"epsilon {_shown(Fraction(campaign.micro_location_epsilon, MICRO))} of each report"
    if grid is None:
        return (
            f"This protects the values, and which tasks they are for ({share}). The collector still sees who "
            f"took part, how many tasks each worker answered of the {campaign.places:,} listed, in which "
            f"round, and {_SENDING}."
        )
    return (
        f"This protects the values and the location ({share}). The collector still sees who took part, that "
        f"they were somewhere in the area{when}, and {_SENDING}. {_area(grid)}"
    )


def _area(grid: Grid) -> str:
    """The collector chose it, and a small one gives the location away whatever the epsilon."""
    high, wide = grid.cell_metres
    return (
        f"The area is {high * grid.rows:,.0f} m by {wide * grid.columns:,.0f} m, at latitudes "
        f"{grid.south:g} to {grid.north:g} and longitudes {grid.west:g} to {grid.east:g}."
    )


def _shown(epsilon: Fraction) -> str:
    return format_amount(epsilon, "up")
