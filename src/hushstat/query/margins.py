"""The option `totals`: a table together with all its margins, as GROUP BY CUBE gives them."""

from dataclasses import replace
from itertools import combinations

from hushstat.errors import InputError
from hushstat.query.expressions import Expression, Literal
from hushstat.query.keys import TOTAL_LABEL
from hushstat.query.presentation import Part, Presentation
from hushstat.query.released import key, statistic
from hushstat.query.steps import Measured, Selection, Stack
from hushstat.query.windows import Sort, has_window

_MOST_KEYS = 6


def with_totals(shown: Presentation) -> Presentation:
    """A total follows its groups, with a label in place of each key that it adds up."""
    ranks = (
        shown.limit is not None or shown.qualify is not None or any(has_window(e) for _, e in shown.outputs)
    )
    if not shown.shows_groups or len(shown.parts) > 1 or ranks:
        raise InputError(
            "totals needs a plain table of groups, without windows, a limit, ROLLUP or an outer query. "
            "In SQL, GROUP BY ROLLUP (...) or CUBE (...) puts totals where you want them."
        )
    query, names, _ = shown.parts[0]
    positions, figures = range(len(query.keys)), range(len(query.statistics))
    if not 0 < len(positions) <= _MOST_KEYS:
        raise InputError(f"totals needs 1 to {_MOST_KEYS} keys to group by. For more, write ROLLUP in SQL.")
    parts, tables = list[Part](), []
    for kept in (kept for size in range(len(positions), -1, -1) for kept in combinations(positions, size)):
        outputs: list[Expression] = [
            key(kept.index(i)) if i in kept else Literal(TOTAL_LABEL) for i in positions
        ]
        outputs += [*(Literal(int(i not in kept)) for i in positions), *map(statistic, figures)]
        numbered = tuple((f"column {i}", output) for i, output in enumerate(outputs))
        tables.append(Selection(numbered, source=Measured(len(parts))))
        margin = replace(query, keys=tuple(query.keys[i] for i in kept))
        parts.append(Part(margin, tuple(names[i] for i in kept), has_totals=True))
    stack, count = Stack(tuple(tables)), len(positions)
    columns = stack.references
    order = tuple(Sort(columns[i + shift]) for i in positions for shift in (count, 0))
    # Under these names the steps that follow find their keys and statistics where they were.
    renamed = (
        *((str(i), columns[i]) for i in positions),
        *((str(i), columns[2 * count + i]) for i in figures),
    )
    return replace(shown, source=Selection(renamed, order=order, source=stack), parts=tuple(parts))
