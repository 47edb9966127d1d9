"""The page that `crowd infer --report` writes, and the plot of `crowd simulate`."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from hushstat.crowd.collect.result import SURVEY, Inference
from hushstat.crowd.places.map_view import SCRIPT, map_view
from hushstat.crowd.simulation.errors import Simulation
from hushstat.pages.charts import bar_chart
from hushstat.pages.page import Html, Part, bullets, chart, facts, joined, page, section, table, warning
from hushstat.pages.plots import Series, line_plot, picture
from hushstat.pages.result_charts import figure_chart
from hushstat.pages.result_tables import figure_table
from hushstat.result_table import title_of

MOST_CHARTED, MOST_QUESTIONS = 30, 12


def crowd_page(found: Inference) -> Html:
    dropped, name = len(found.dropped["worker"]), f": {found.campaign.name}" if found.campaign else ""
    clear = None if found.campaign else warning("Not private: these figures come from clear values.")
    if found.method == SURVEY:
        answers = section("Answers", *_answer_charts(found.truths), figure_table(found.table))
        return page(f"Survey{name}", clear, repr(found), bullets(found.notes), answers, _receipt(found))
    drawn = map_view(found)
    return page(
        f"{'Map' if drawn else 'Truths'} from crowd reports{name}",
        clear,
        None if found.informative else warning("The reports tell little more than one guess for all tasks."),
        drawn,
        repr(found),
        bullets(found.notes) if found.notes else None,
        section("Truths", _under_the_map(found) if drawn else truths_part(found)),
        section("Workers", _quality_chart(found.workers), "The weakest come first.", _weakest_first(found)),
        section("Pruned reports", table(found.dropped)) if dropped else None,
        _receipt(found),
        script=SCRIPT if drawn else None,
    )


def simulation_plot(found: Simulation, *, log_y: bool) -> str:
    charts = [
        line_plot(
            [Series(name, x, y, dashed=name == "constant") for name, (x, y) in curves.items()],
            title=title,
            x_label=x_label,
            y_label=found.measure,
            log_x=True,
            log_y=log_y,
        )
        for title, x_label, curves in found.panels()
    ]
    return picture(charts)


def truths_part(found: Inference) -> Html:
    """A map needs `SCRIPT` on its page."""
    if drawn := map_view(found):
        return joined(drawn, _under_the_map(found))
    charts = [figure_chart(found.table, figure) for figure in found.table.figures]
    return joined(*(charts or [_labels_chart(found.truths)]), figure_table(found.table))


def _under_the_map(found: Inference) -> Html:
    """The map shows the positions, to more digits than a table would."""
    fields = tuple(field for field in found.table.fields if field.name not in ("lat", "lon"))
    return figure_table(replace(found.table, fields=fields))


def _answer_charts(answers: dict[str, Any]) -> Iterator[Html]:
    """For each of the first tasks: its commonest labels, or its histogram."""
    name = "share" if "share" in answers else "estimate"
    items = list(zip(*(answers[key] for key in ("task", "round") if key in answers), strict=True))
    size = items.count(items[0])
    for start in range(0, min(len(items), MOST_QUESTIONS * size), size):
        rows = np.arange(start, start + size)
        if "label" in answers:
            rows = rows[np.argsort(-answers[name][rows], kind="stable")[:MOST_CHARTED]]
            names = answers["label"][rows].tolist()
        else:
            rows = rows[answers["statistic"][rows] == "share"]
            names = [f"{answers['from'][row]:g} to {answers['to'][row]:g}" for row in rows]
        percents = (100 * answers[name][rows]).tolist()
        bars = bar_chart(names, percents, title=", ".join(items[start]), value_label="% of answers")
        yield chart(
            bars, f"The {len(rows)} commonest of {size:,}." if "label" in answers and len(rows) < size else ""
        )


def _labels_chart(truths: dict[str, Any]) -> Html:
    labels, counts = np.unique(truths["truth"], return_counts=True)
    top = np.argsort(-counts, kind="stable")[:MOST_CHARTED]
    bars = bar_chart(labels[top].tolist(), counts[top].tolist(), title="Labels found", value_label="tasks")
    return chart(bars, f"The {len(top)} commonest of {len(labels)}." if len(top) < len(labels) else "")


def _quality_chart(workers: dict[str, Any]) -> Html:
    counts = np.histogram(workers["quality"], bins=10, range=(0, 1))[0]
    bands = [f"{tenth / 10:.1f} to {(tenth + 1) / 10:.1f}" for tenth in range(10)]
    return chart(
        bar_chart(bands[::-1], counts[::-1].tolist(), title="Workers by quality", value_label="workers"),
        "1 is a worker without error. A few randomised reports say little about the worker who sent them.",
    )


def _weakest_first(found: Inference) -> Html:
    order = np.argsort(found.workers["quality"], kind="stable")
    first = [
        name
        for name in ("measure", "worker", "quality", "quality_low", "quality_high")
        if name in found.workers
    ]
    return table({title_of(name): found.workers[name][order] for name in (*first, *found.workers)})


def _receipt(found: Inference) -> Part:
    if (campaign := found.campaign) is None:
        return None
    terms = {
        "Campaign": f"{campaign.name} ({campaign.id})",
        "Values": ", ".join(
            campaign.labels
            or (f"{name or 'numbers'} in {view.scale}" for name, view in campaign.by_measure.items())
        ),
        "Mechanism": campaign.mechanism,
        "Method": found.method,
        "Most reports by one worker": int(found.workers["reports"].max()),
    }
    return section("Receipt", campaign.notice, facts(terms), "Inference itself spends nothing.")
