"""The questions that are recorded and replayed: every statistic, and every way of reaching the noise."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from hushstat.api import statistics
from hushstat.api.protected import Aggregation, Protected, protect, public, sql_question
from hushstat.audit.tables import CITIES, SHOPS, TAGS
from hushstat.releases.job import Job, Options
from hushstat.releases.joint_job import Entry, JointJob


@dataclass(frozen=True)
class Case:
    """SQL may read the private table as t and as again, and the public tables shops and tags."""

    name: str
    question: str | tuple[str, ...] | Callable[[Protected], Aggregation]  # several make a publication
    options: dict[str, Any] = field(default_factory=dict)
    person: str | None = "customer"  # None where each row is a person
    concentrated: bool = False
    phantoms: int = 0  # added to each noisy count of people, to reach what only large tables do

    def job(self, source: object) -> Job | JointJob:
        private = protect(source, self.person, one_row_per_person=self.person is None, name="t")
        options = Options(**{"epsilon": 4, **self.options})
        if callable(self.question):
            return Job(self.question(private).question(), options)
        tables = [private, private.renamed("again"), public(SHOPS, name="shops"), public(TAGS, name="tags")]
        if isinstance(self.question, str):
            return Job(sql_question(self.question, tables), options)
        return JointJob([Entry(sql_question(sql, tables), name=sql) for sql in self.question], options)


def _by_city(aggregates: str) -> str:
    return f"SELECT city, {aggregates} FROM t GROUP BY city"


def _mean_per_person(table: Protected) -> Aggregation:
    return table.group_by("city").agg(statistics.mean_per_person("amount"))


_LISTED = {"groups": [*CITIES, "Atlantis", "Nowhere"]}
_BOUNDED = {**_LISTED, "bounds": {"amount": (-7, 200)}}
_LIMITED = {**_BOUNDED, "max_rows": 4, "max_groups": 2}
_MANY_GROUPS = (
    "SELECT city, shops.shop AS a, tags.shop AS b, tag, COUNT(*) FROM t CROSS JOIN shops CROSS JOIN tags "
    "GROUP BY 1, 2, 3, 4"
)

CASES = (
    Case("counts", _by_city("COUNT(*), COUNT(amount), COUNT(DISTINCT customer)"), _LISTED),
    Case("counts of conditions", _by_city("COUNT(*), COUNT_IF(amount > 20), COUNT_IF(balance < 0)"), _LISTED),
    Case("a condition, one row each", _by_city("COUNT(*), COUNT_IF(amount > 20)"), _LISTED, person=None),
    Case(
        "share, one row each", _by_city("AVG(CASE WHEN amount > 20 THEN 1 ELSE 0 END)"), _LISTED, person=None
    ),
    Case(
        "people who meet a condition",
        _by_city("COUNT(DISTINCT customer), COUNT(DISTINCT CASE WHEN amount > 20 THEN customer END)"),
        _LISTED,
    ),
    Case("sum", _by_city("SUM(balance)"), _LISTED),
    Case("mean", _by_city("AVG(amount)"), _LISTED),
    Case("mean per person", _mean_per_person, _LISTED),
    Case("variance and standard deviation", _by_city("VAR_POP(amount), STDDEV_POP(amount)"), _LISTED),
    Case("median", _by_city("MEDIAN(amount)"), _LISTED),
    Case(
        "quantiles, given limits",
        _by_city("QUANTILE_CONT(amount, 0.1), QUANTILE_CONT(amount, 0.9)"),
        _LIMITED,
    ),
    Case("median, one row each", "SELECT COUNT(*), MEDIAN(balance) FROM t", person=None),
    Case("distinct values", _by_city("COUNT(DISTINCT day), COUNT(DISTINCT shop)"), _LISTED),
    Case(
        "distinct values, taken over from a heavier person",
        "SELECT COUNT(DISTINCT shop) FROM t WHERE customer = 5 OR (customer < 0 AND shop IN ('0', '1'))",
    ),
    Case("distinct values, one row each", "SELECT COUNT(DISTINCT written) FROM t", person=None),
    Case("share", lambda table: table.agg(statistics.share("amount > 20"))),
    Case("covariance and correlation", "SELECT COVAR_POP(amount, shop), CORR(amount, shop) FROM t"),
    Case("regression", _by_city("REGR_SLOPE(amount, shop), REGR_INTERCEPT(amount, shop)"), _LISTED),
    Case("weights", _by_city("COUNT(*), AVG(shop), MEDIAN(balance)"), {**_LISTED, "weight": "amount"}),
    Case(
        "weights, one row each", "SELECT SUM(balance), MEDIAN(shop) FROM t", {"weight": "amount"}, person=None
    ),
    Case("no groups", "SELECT COUNT(*), SUM(amount), AVG(written) FROM t"),
    Case("given limits", _by_city("COUNT(*), COUNT(DISTINCT customer), AVG(amount)"), _LIMITED),
    Case("given total", _by_city("SUM(amount)"), {**_LISTED, "max_total": {"amount": 300}}),
    Case("one row each", _by_city("COUNT(*), SUM(amount)"), _BOUNDED, person=None),
    Case("tuning to tiny and huge values", "SELECT SUM(tiny), SUM(huge) FROM t"),
    Case("tuning to offset values", _by_city('AVG("offset")'), _LISTED),
    Case("tuning to zeros", "SELECT COUNT(*), SUM(zero) FROM t"),
    Case("tuning on a sample", _by_city("AVG(amount)"), {**_LISTED, "epsilon": 200}, phantoms=10**6),
    Case("selected groups", _by_city("COUNT(DISTINCT customer), SUM(amount)")),
    Case("selected groups, one row each", _by_city("COUNT(*)"), person=None),
    Case("selected by date and number", "SELECT YEAR(day), SIGN(balance), COUNT(*) FROM t GROUP BY 1, 2"),
    Case("selected by a range of days", "SELECT day, COUNT(*) FROM t GROUP BY day"),
    Case("selected by days and cities", "SELECT city, CAST(day AS DATE), COUNT(*) FROM t GROUP BY 1, 2"),
    Case("selected, people in many groups", _MANY_GROUPS),
    Case("gaussian selection and noise", _MANY_GROUPS, {"noise": "gaussian"}),
    Case("gaussian selection, zcdp budget", _MANY_GROUPS, concentrated=True),
    Case("gaussian noise, beyond the last level", _by_city("SUM(balance)"), {**_LISTED, "noise": "gaussian"}),
    Case("gaussian noise", _by_city("COUNT(*), AVG(amount)"), {"noise": "gaussian"}),
    Case("gaussian noise, given limits", _by_city("SUM(amount)"), {**_LIMITED, "noise": "gaussian"}),
    Case("gaussian noise, one row each", _by_city("COUNT(*)"), {**_LISTED, "noise": "gaussian"}, person=None),
    Case("zcdp budget", _by_city("COUNT(*), SUM(amount)"), {"noise": "gaussian"}, concentrated=True),
    Case(
        "publication",
        (
            "SELECT city, shop, COUNT(*), AVG(amount) FROM t GROUP BY CUBE (city, shop)",
            "SELECT shop, COUNT(DISTINCT customer) FROM t WHERE city = 'Oslo' GROUP BY shop",
            "SELECT SUM(balance) FROM t WHERE amount > 20",
        ),
        {"groups": {"shop": ["0", "1", "2"]}},
    ),
    Case(
        "publication with nested groups, one row each",
        ("SELECT city, LENGTH(city), COUNT(*) FROM t GROUP BY ROLLUP (city, LENGTH(city))",),
        person=None,
    ),
    Case(
        "publication with gaussian noise",
        (
            _by_city("SUM(amount)"),
            "SELECT shop, COUNT(*) FROM t GROUP BY shop",
            "SELECT COUNT(*) FROM t WHERE zero = 0",
        ),
        {"groups": {"city": CITIES}, "noise": "gaussian"},
    ),
    Case("bins", "SELECT BIN(amount, 0, 10, 50), COUNT(*) FROM t GROUP BY 1"),
    Case("bins in selected groups", "SELECT city, BIN(amount, 20), COUNT(*) FROM t GROUP BY 1, 2"),
    Case(
        "filters and expressions",
        "SELECT SUM(CASE WHEN amount = 25 THEN 1e9 ELSE LN(balance) / amount END), COUNT(1 / zero) "
        "FROM t WHERE city <> 'Accra' OR YEAR(day) = 2023",
    ),
    Case(
        "join to a public table",
        "SELECT region, COUNT(*) FROM t LEFT JOIN shops ON t.shop = shops.shop GROUP BY region",
        person=None,
    ),
    Case(
        "join that multiplies rows",
        "SELECT tag, COUNT(*) FROM (SELECT customer, MIN(CAST(shop AS TEXT)) AS shop FROM t "
        "GROUP BY customer) AS firsts JOIN tags ON firsts.shop = tags.shop GROUP BY tag",
    ),
    Case(
        "join of private tables",
        "SELECT city, SUM(amount / visits) FROM t JOIN (SELECT customer, COUNT(*) AS visits FROM again "
        "GROUP BY customer) AS v ON t.customer = v.customer GROUP BY city",
        _LISTED,
    ),
    Case(
        "subquery for each person",
        "SELECT visits > 2 AS regular, AVG(most) FROM (SELECT customer, COUNT(*) AS visits, "
        "MAX(amount) AS most FROM t GROUP BY customer) GROUP BY 1",
    ),
)
