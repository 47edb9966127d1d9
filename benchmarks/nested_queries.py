"""Random functions inside each other, on the tables of `server_time`, in each place where they can stand."""

# For each type, the forms that give it. {t}, {x}, {d} and {b} are a text, a number, a date and a condition.
_FORMS = {
    "t": (
        *("UPPER({t})", "LOWER({t})", "TRIM({t})", "LTRIM({t}, 'aé')", "{t} || {t}", "CONCAT({t}, {x})"),
        *("SUBSTR({t}, 2)", "LEFT({t}, 39)", "RIGHT({t}, 39)", "REPLACE({t}, 'a', 'Ɐ')", "NULLIF({t}, 'z')"),
        *("SPLIT_PART({t}, 'z', 1)", "COALESCE({t}, {t})", "GREATEST(CAST({t} AS TEXT), 'a')"),
        *(
            "CASE WHEN {b} THEN {t} ELSE {t} END",
            "CAST({x} AS TEXT)",
            "CAST({d} AS TEXT)",
            "CAST({b} AS TEXT)",
        ),
        *("strftime({d}, '%Y-%m-%d %b')", "BIN({x}, 0, 1, 10, 100)"),
    ),
    "x": (
        *("{x} + {x}", "{x} * {x}", "{x} / {x}", "{x} % {x}", "ROUND({x}, 2)", "FLOOR({x})", "ABS({x})"),
        *("LN({x})", "EXP({x})", "POWER({x}, {x})", "SQRT({x})", "SIN({x})", "TAN({x})", "LEAST({x}, {x})"),
        *("CAST({x} AS BIGINT)", "CAST({t} AS DOUBLE)", "LENGTH({t})", "POSITION('ab' IN {t})"),
        *("YEAR({d})", "WEEK({d})", "HOUR({d})", "DATE_DIFF('day', {d}, {d})", "CAST({b} AS INTEGER)"),
    ),
    "d": (
        *("CAST({t} AS DATE)", "CAST({t} AS TIMESTAMP)", "CAST({d} AS DATE) + {x}", "{d} + INTERVAL 3 MONTH"),
        *("DATE_TRUNC('week', {d})", "MAKE_DATE({x}, {x}, 1)", "GREATEST({d}, {d})"),
    ),
    "b": (
        *("{x} < {x}", "{t} < {t}", "{t} = {t}", "{d} <= {d}", "{x} BETWEEN {x} AND {x}", "{t} IS NULL"),
        *("{x} IN (1, 2, 3, 4, 5, 6, 7)", "{t} IN ('a', 'b', 'c')", "{t} LIKE '%a_b'", "{t} ILIKE '%ab%c%'"),
        *("CAST({t} AS BOOLEAN)", "CAST({x} AS BOOLEAN)", "NOT {b}", "{b} = {b}", "{t} IS DISTINCT FROM {t}"),
    ),
}
_COLUMNS = {
    "t": ("t.own", "t.run", "t.wide", "t.price", "t.stamp", "t.crowd", "t.lump", "t.marks"),
    "x": ("t.x", "t.n", "t.small", "t.huge", "t.x * 1e-300", "t.x * 1e290"),
    "d": ("t.day",),
    "b": ("t.x > 0",),
}
_PLACES = (
    "SELECT COUNT(*) FROM t WHERE {}",
    "SELECT COUNT(*) FROM t LEFT JOIN towns s ON t.town = s.town AND ({})",
    "SELECT COUNT(*) FROM members s JOIN t ON t.id = s.id AND ({})",
    "SELECT SUM(k) FROM (SELECT COUNT_IF({}) AS k FROM t GROUP BY id)",
)


def nested_query(random):
    """A few forms, over and over, so that any whose price is short makes up most of the work."""
    place = random.choice(_PLACES)
    forms = {kind: random.sample(own, 2) for kind, own in _FORMS.items()}

    def column(kind, i):
        # Each copy differs, so that none is computed once for all. In a join it reads both sides.
        return f"CASE WHEN {'s.n' if 'JOIN' in place else 't.n'} + t.small > -{i} THEN {columns[kind]} END"

    def nest(kind, depth, i):
        if not depth:
            return f"({column(kind, i)})"
        parts = {own: nest(own, depth - 1, i) for own in _FORMS if f"{{{own}}}" in forms[kind][depth % 2]}
        return f"({forms[kind][depth % 2].format(**parts)})"

    columns = {kind: random.choice(own) for kind, own in _COLUMNS.items()}
    kind, depth = random.choice("ttxxdb"), random.choice((1, 2, 3, 5))
    copies = (f"{nest(kind, depth, i)} IS NULL" for i in range(1, 1 + random.choice((1, 4, 12))))
    return place.format(" = ".join(f"({copy})" for copy in copies))
