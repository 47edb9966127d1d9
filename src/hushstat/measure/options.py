"""A release's options. A field here is a keyword in Python and a flag of `publish`, `sql` and `plan`."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field, fields
from numbers import Integral, Real
from typing import Any, Generic, TypeVar

from hushstat.errors import InputError
from hushstat.privacy.cost import Amount

NOISES = ("auto", "laplace", "gaussian")

# What `bounds` and `max_total` go by: a value's name as the user gave it, or its position in `Query.values`.
Value = TypeVar("Value", str, int)


def _flag(kind: object, metavar: str | None, help: str, *, fingerprint: bool = True) -> dict[str, object]:
    """`kind` is what the command line takes. Without `fingerprint`, a change makes no new question."""
    return {"flag": kind, "metavar": metavar, "help": help, "fingerprint": fingerprint}


@dataclass(frozen=True)
class Options(Generic[Value]):
    """Limits and groups that are left out are chosen privately."""

    # The ledger tells requests apart by their cost and budget, and the job by the groups that they list.
    epsilon: Amount = field(
        default=1,
        metadata=_flag(
            str, "E", "The privacy cost of the release. Less is more private, and noisier.", fingerprint=False
        ),
    )
    _: KW_ONLY
    delta: Amount | None = field(
        default=None,
        metadata=_flag(
            str,
            "D",
            "The chance that the guarantee fails. Only choosing groups and Gaussian noise need it.",
            fingerprint=False,
        ),
    )
    budget: str | None = field(
        default=None, metadata=_flag(str, "NAME", "The budget that pays.", fingerprint=False)
    )
    groups: object = field(
        default=None,
        metadata=_flag(
            str, "FILE", "A table that lists the groups, if they are public knowledge.", fingerprint=False
        ),
    )
    engine: str | None = field(
        default=None,
        metadata=_flag(
            str, "NAME", "duckdb or spark. The source decides if it is left out.", fingerprint=False
        ),
    )

    # It makes several jobs of one.
    totals: bool = field(
        default=False,
        metadata=_flag(bool, None, "Add totals, and a row for the groups left out.", fingerprint=False),
    )

    # The job writes it into the query.
    period: str | Mapping[str, str] | None = field(
        default=None,
        metadata=_flag(
            str,
            "COL=2024-03",
            "Release a period's rows once, or each of COL=2024-01:2024-12.",
            fingerprint=False,
        ),
    )

    bounds: Mapping[Value, tuple[float, float]] = field(
        default_factory=dict, metadata=_flag(list[str], "COL=LO:HI", "Clamp each value to a range.")
    )
    max_total: Mapping[Value, float] = field(
        default_factory=dict, metadata=_flag(list[str], "COL=T", "Scale down people with a larger total.")
    )
    max_rows: int | None = field(default=None, metadata=_flag(int, "N", "Scale down people with more rows."))
    max_groups: int | None = field(
        default=None, metadata=_flag(int, "K", "Scale down people in more groups.")
    )
    weight: str | None = field(
        default=None, metadata=_flag(str, "COL", "Survey weights: how many rows each row stands for.")
    )
    top: int | None = field(
        default=None,
        metadata=_flag(int, "K", "Show only the groups with the largest first figure.", fingerprint=False),
    )
    noise: str = field(default="auto", metadata=_flag(str, "KIND", "auto, laplace or gaussian."))

    # These only estimate from the measurements, so a release that is paid for can be had in every such way.
    direct: bool = field(
        default=False,
        metadata=_flag(bool, None, "Do not draw noisy groups toward the others.", fingerprint=False),
    )
    confidence: float = field(
        default=0.95, metadata=_flag(float, "P", "The level of the intervals.", fingerprint=False)
    )

    def __post_init__(self) -> None:
        for name, what in (("bounds", "Bounds"), ("max_total", "max-total")):
            object.__setattr__(self, name, getattr(self, name) or {})
            if not isinstance(getattr(self, name), Mapping):
                raise InputError(f"{what} must name a column, as in {{'amount': ...}}.")
        for name, limit in (("max-rows", self.max_rows), ("max-groups", self.max_groups), ("top", self.top)):
            if limit is not None and not (isinstance(limit, Integral) and 1 <= limit <= 10**12):
                raise InputError(f"{name} must be a whole number from 1 to 10^12, not {limit!r:.40}.")
        if not (isinstance(self.confidence, Real) and 0.5 <= self.confidence <= 0.999):
            raise InputError(
                f"confidence must be from 0.5 to 0.999, such as 0.9, not {self.confidence!r:.40}."
            )
        if self.weight is not None and (self.max_rows or self.max_total):
            raise InputError("With weights, limits are chosen privately. Leave out max-rows and max-total.")
        if self.noise not in NOISES:
            raise InputError(f"noise must be one of {', '.join(NOISES)}, not {self.noise!r:.40}.")

    def in_fingerprint(self) -> dict[str, object]:
        """An option newer than the ledger's first format counts only when given, so stored answers replay."""
        first = ("bounds", "max_total", "max_rows", "max_groups", "noise")
        return {
            one.name: getattr(self, one.name)
            for one in fields(self)
            if one.metadata["fingerprint"] and (one.name in first or getattr(self, one.name) != one.default)
        }


def from_keywords(keywords: Mapping[str, Any]) -> Options[str]:
    names = [one.name for one in fields(Options)]
    if unknown := keywords.keys() - set(names):
        raise InputError(f"There is no option {min(unknown)}. There are: {', '.join(names)}.")
    return Options(**keywords)
