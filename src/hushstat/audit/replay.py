"""Record and replay: run a release on a table, and again on that table with one person more.

The second run is handed the first one's noisy figures. If data reaches the outside only through the noise,
it must then take the same steps and give the same result, and no step's totals may have moved by more than
its declared sensitivity. These comparisons are exact, so they raise no false alarm.

Rounding can hide what one person leaks past the noise. So a last run adds a whole crowd, which may move the
totals by any amount, but must still change nothing else.
"""

import math
from collections.abc import Callable, Iterator, Mapping

from hushstat.audit.cases import Case
from hushstat.audit.spending import spending_faults
from hushstat.audit.tables import Table, joined
from hushstat.audit.verdict import Verdict
from hushstat.audit.watching import Diverged, Event, Noising, Run, Selecting, watched_run
from hushstat.privacy.spender import SPREAD
from hushstat.releases.result import to_bytes

Place = Callable[[Table], object]
_CROWD = "a crowd of strangers"


def replay(
    case: Case, table: Table, newcomers: Mapping[str, Table], crowd: Table | None = None, place: Place = dict
) -> Verdict:
    """`place` stores a table where an engine can read it, and gives its source. It stops at a fault."""
    recorded = watched_run(case, place(table))
    faults, trials, most = spending_faults(recorded), 0, 0.0
    added = {name: _first_row(rows) if case.person is None else rows for name, rows in newcomers.items()}
    for name, rows in (added | ({_CROWD: crowd} if crowd else {})).items():
        if faults:
            break
        trials += 1
        try:
            replayed = watched_run(case, place(joined(rows, table)), recorded)
        except Diverged as difference:
            found = [f"the steps differ: {difference}"]
        except Exception as error:  # any failure that one person causes gives them away
            found = [f"the release fails: {error!r:.200}"]
        else:
            found = list(_differences(recorded, replayed))
            for before, after in zip(recorded.steps, replayed.steps if name in added else (), strict=False):
                share, fault = _moved(before, after)
                most, found = max(most, share), [*found, *fault]
        faults = [f"with {name}, {fault}" for fault in found]
    return Verdict("replay", case.name, trials, most, 1, tuple(faults))


def _first_row(rows: Table) -> Table:
    return {column: values[:1] for column, values in rows.items()}


def _differences(recorded: Run, replayed: Run) -> Iterator[str]:
    if len(replayed.steps) < len(recorded.steps):
        yield f"the steps differ: {recorded.steps[len(replayed.steps)].step.purpose} is left out"
    if to_bytes(recorded.result) != to_bytes(replayed.result):
        yield "the result or its receipt differs, although every noisy figure is the same"
    if recorded.warnings != replayed.warnings:
        yield f"the warnings differ: {sorted({*recorded.warnings} ^ {*replayed.warnings})}"


def _moved(before: Event, after: Event) -> tuple[float, list[str]]:
    """The distance as a share of the sensitivity, and any faults. Python's integers cannot wrap."""
    step, faults = before.step, []
    if isinstance(before, Noising) and isinstance(after, Noising):
        changed = before.totals != after.totals
        pairs = list(zip(before.totals[changed].tolist(), after.totals[changed].tolist(), strict=True))
    else:
        assert isinstance(before, Selecting) and isinstance(after, Selecting)
        pairs = [(before.weights.get(k, 0), after.weights.get(k, 0)) for k in before.weights | after.weights]
        if any(new < old for old, new in pairs):  # the argument for selection rules this out
            faults.append("a group loses weight")
        if sum(new - old for old, new in pairs) > SPREAD * step.sensitivity:  # as the threshold assumes
            faults.append(f"one person makes over {SPREAD} new candidates on average")
    power = 1 if step.noise == "laplace" else 2
    distance = sum(abs(new - old) ** power for old, new in pairs)
    share = math.pow(distance, 1 / power) / step.sensitivity
    if distance > step.sensitivity**power:
        faults.append(f"the totals move by {share:.12g} times the sensitivity in {step.purpose}")
    return share, faults
