"""Random requests of every statistic, on a table t with the person id and the numbers x and small."""

FIGURES = (
    *("COUNT({x})", "COUNT(DISTINCT id)", "SUM({x})", "AVG({x})", "STDDEV({x})"),
    *("VARIANCE({x})", "MEDIAN({x})", "QUANTILE_CONT(x, 0.{i}1)", "COUNT(DISTINCT {x})"),
    *(f"{name}({{x}}, small)" for name in ("COVAR_POP", "CORR", "REGR_SLOPE", "REGR_INTERCEPT")),
)


def many_figures(random, figure, counts=(1, 3, 12), groups=(3, 100, 1000)):
    """A request for several figures of one form, on which the mechanism may take many steps."""
    form = random.choice(("x + {}", "x + {}", "POWER(x, {})", "POWER(x, -{})"))
    values = [form.format(5 + i) for i in range(random.choice(counts))]
    figures = ", ".join(f"{figure.format(x=x, i=i)} AS f{i}" for i, x in enumerate(values))
    asked = {"epsilon": len(values) * random.choice((0.001, 0.1, 1, 30, 10_000))}
    asked |= random.choice(({}, {"bounds": {x: [0, 1e9] for x in values if "{x}" in figure}}))
    asked |= random.choice(({}, {"max_rows": 5, "max_groups": 2}, {"delta": 1e-8}))
    size = random.choice(groups)
    grouped = f"SELECT small % {size}, {figures} FROM t GROUP BY 1"
    listed = {"sql": grouped, "groups": [[i] for i in range(size)]}
    return asked | random.choice(({"sql": f"SELECT {figures} FROM t"}, {"sql": grouped}, listed))
