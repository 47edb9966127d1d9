"""The page that `plan --report` writes."""

from hushstat.owner.planning import LARGEST_GROUPS, Forecasts, in_words
from hushstat.pages.charts import Series, line_chart
from hushstat.pages.numbers import number, without_exponents
from hushstat.pages.page import Html, bullets, chart, facts, page, section, table, warning
from hushstat.pages.protection import belief
from hushstat.result_table import title_of

WARNING = "NOT PRIVATE: this plan comes from the exact data and is for its owner alone. No budget was spent."
_MOST_CHARTS = 12


def plan_page(question: str, plan: Forecasts) -> Html:
    rows = plan.by_epsilon
    epsilons = [row.epsilon for row in rows]

    def against_epsilon(title: str, unit: str, lines: dict[str, list[float]], log: bool = False) -> Html:
        series = [Series(name, epsilons, values) for name, values in lines.items()]
        return chart(line_chart(series, title=title, x_label="epsilon", y_label=unit, log_x=True, log_y=log))

    errors = []
    for name in list(rows[0].accuracy)[:_MOST_CHARTS]:
        found = [row.accuracy[name] for row in rows]
        lines = {"median": [one.error for one in found], "90th percentile": [one.error_p90 for one in found]}
        if plan.groups > LARGEST_GROUPS:
            lines[f"{LARGEST_GROUPS} largest"] = [one.error_largest for one in found]
        log = not any(0 in line for line in lines.values())
        errors.append(against_epsilon(title_of(name), "error, %", lines, log))
    kept = {"groups": [100 * row.groups / plan.groups for row in rows], "rows": [r.rows_pct for r in rows]}
    beliefs = {f"from {p:.0%}": [100 * belief(p, epsilon) for epsilon in epsilons] for p in (0.5, 0.1, 0.01)}
    receipt = {
        "Question": question,
        "Cost": "nothing",
        "Trials": f"{plan.trials} for each epsilon",
        "Delta": number(plan.delta) if plan.delta else "not needed",
    }
    return page(
        f"Choosing epsilon for {question.replace('_', ' ')}",
        warning(WARNING),
        section(
            "Error to expect",
            "Over the groups that are released, against their exact figures. A higher epsilon also lets in "
            "smaller groups, whose errors are larger.",
            *errors,
        ),
        section("Groups that survive", against_epsilon(f"Released, of {plan.groups:,} groups", "%", kept))
        if plan.groups > 1
        else None,
        section(
            "What anyone could learn about one person",
            bullets(map(in_words, epsilons)),
            without_exponents(" ".join(plan.caveats())),
            against_epsilon("The surest they can become", "% sure", beliefs),
        ),
        section("Figures", _figures(plan)),
        section("Receipt", facts(receipt)),
    )


def _figures(plan: Forecasts) -> Html:
    columns = {**plan.table()}
    columns["statistic"] = list(map(title_of, columns["statistic"]))
    headings = (name.replace("_pct", ", %").replace("_p90", " at the 90th percentile") for name in columns)
    return table(dict(zip(map(title_of, headings), columns.values(), strict=True)))
