"""What one check found."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Verdict:
    """`found` may not pass `allowed`: a share of the declared sensitivity, or a lower bound on epsilon."""

    method: str
    case: str
    trials: int
    found: float
    allowed: float
    faults: tuple[str, ...] = ()
