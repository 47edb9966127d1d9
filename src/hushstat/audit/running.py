"""The whole audit, quick or long."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import islice

from hushstat.audit.blackbox import RELEASE_GAMES, ReleaseGame
from hushstat.audit.cases import CASES, Case
from hushstat.audit.crowd_games import CROWD_GAMES, CrowdGame
from hushstat.audit.formats import FORMS
from hushstat.audit.replay import replay
from hushstat.audit.tables import newcomers, population, random_newcomers, strangers
from hushstat.audit.verdict import Verdict

QUICK_SAMPLES, LONG_SAMPLES = 10_000, 1_000_000
ENOUGH_TO_TUNE = 1500  # people
_QUICK_NEWCOMERS = 2
_RANDOM_NEWCOMERS = 5  # for each table
_LONG_POPULATIONS = (ENOUGH_TO_TUNE, 0, 5, 60, 10_000)


@dataclass(frozen=True)
class Check:
    name: str
    run: Callable[[], Verdict]


def checks(*, long: bool = False, samples: int | None = None) -> list[Check]:
    samples = samples or (LONG_SAMPLES if long else QUICK_SAMPLES)
    games: dict[str, tuple[ReleaseGame | CrowdGame, ...]] = {"release": RELEASE_GAMES, "crowd": CROWD_GAMES}
    return [
        *(Check(f"replay: {case.name}", partial(_at_length if long else _quickly, case)) for case in CASES),
        *(Check(f"format: {form.name}", form.replay) for form in FORMS if form.is_installed),
        *(Check(f"{kind}: {g.name}", partial(g.play, samples)) for kind, some in games.items() for g in some),
    ]


def _quickly(case: Case) -> Verdict:
    return replay(
        case, population(ENOUGH_TO_TUNE), dict(islice(newcomers().items(), _QUICK_NEWCOMERS)), strangers()
    )


def _at_length(case: Case) -> Verdict:
    """Small tables take the paths that self-tuning keeps for too few people."""
    verdicts = {
        people: replay(
            case, population(people), newcomers() | random_newcomers(_RANDOM_NEWCOMERS, people), strangers()
        )
        for people in _LONG_POPULATIONS
    }
    faults = (f"among {people:,} people, {fault}" for people, v in verdicts.items() for fault in v.faults)
    trials, found = sum(v.trials for v in verdicts.values()), max(v.found for v in verdicts.values())
    return Verdict("replay", case.name, trials, found, 1, tuple(faults))
