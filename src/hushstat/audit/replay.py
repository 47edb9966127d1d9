"""Record and replay: run a release on a table, and again on that table with one person more.

The second run is handed the first one's noisy figures. If data reaches the outside only through the noise,
it must then take the same steps and give the same result, and no step's totals may have moved by more than
its declared sensitivity. These comparisons are exact, so they raise no false alarm.
"""

import math
from collections.abc import Callable, Iterator, Mapping

from hushstat.audit.cases import Case
from hushstat.audit.spending import spending_faults
from hushstat.audit.tables import Table, joined
from hushstat.audit.verdict import Verdict
from hushstat.audit.watching import Diverged, Event, Noising, Run, Selecting, watched_run
from hushstat.publish.result import to_bytes

Place = Callable[[Table], object]


def replay(case: Case, table: Table, newcomers: Mapping[str, Table], place: Place = dict) -> Verdict:
    """`place` stores a table where an engine can read it, and gives its source."""
    recorded = watched_run(case.job(place(table)), concentrated=case.concentrated)
    faults, most = spending_faults(recorded), 0.0
    for name, rows in newcomers.items():
        if case.person is None:
            rows = {column: values[:1] for column, values in rows.items()}
        job = case.job(place(joined(rows, table)))
        try:
            replayed = watched_run(job, concentrated=case.concentrated, earlier=recorded)
        except Diverged as difference:
            faults.append(f"with {name}, the steps differ: {difference}")
            continue
        except Exception as error:  # any failure that one person causes gives them away
            faults.append(f"with {name}, the release fails: {error!r:.200}")
            continue
        faults += [f"with {name}, {difference}" for difference in _differences(recorded, replayed)]
        most = max([most, *(_moved(a, b)[0] for a, b in zip(recorded.steps, replayed.steps, strict=False))])
    return Verdict("replay", case.name, len(newcomers), most, 1, tuple(faults))


def _differences(recorded: Run, replayed: Run) -> Iterator[str]:
    if len(replayed.steps) < len(recorded.steps):
        yield f"the steps differ: {recorded.steps[len(replayed.steps)].step.purpose} is left out"
    for before, after in zip(recorded.steps, replayed.steps, strict=False):
        share, too_far = _moved(before, after)
        if too_far:
            yield f"the totals move by {share:.12g} times the sensitivity in {before.step.purpose}"
        if isinstance(before, Selecting) and isinstance(after, Selecting):
            if any(after.weights.get(key, 0) < weight for key, weight in before.weights.items()):
                yield "a group's weight falls"
    if to_bytes(recorded.result, {}) != to_bytes(replayed.result, {}):
        yield "the result or its receipt differs, although every noisy figure is the same"
    if recorded.warnings != replayed.warnings:
        yield f"the warnings differ: {sorted({*recorded.warnings} ^ {*replayed.warnings})}"


def _moved(before: Event, after: Event) -> tuple[float, bool]:
    """The distance as a share of the sensitivity, and whether it is over. Python's integers cannot wrap."""
    if isinstance(before, Noising) and isinstance(after, Noising):
        changed = before.totals != after.totals
        pairs = list(zip(before.totals[changed].tolist(), after.totals[changed].tolist(), strict=True))
    else:
        assert isinstance(before, Selecting) and isinstance(after, Selecting)
        pairs = [(before.weights.get(k, 0), after.weights.get(k, 0)) for k in before.weights | after.weights]
    power, sensitivity = 1 if before.step.noise == "laplace" else 2, before.step.sensitivity
    distance = sum(abs(a - b) ** power for a, b in pairs)
    return math.pow(distance, 1 / power) / sensitivity, distance > sensitivity**power
