"""Random queries that are hard for the server, on the tables of `server_time`.

Each is a chain of filters, wide layers, windows, groupings and joins. Every step keeps the person as `p`, a
number `x`, a text `s` and its further columns, and the last reads them all, so that none can be dropped.
"""

_PEOPLE = {"t": "id", "giant": "giant"}
_TEXTS = ("own", "city", "wide", "crowd", "run", "lump", "LEFT(lump, 30)", f"'{'z' * 300}'")
_NUMBERS = ("x + {i}", "x > {i}", "x", "CAST(x AS BIGINT)", "LENGTH(s)", "CASE WHEN x > {i} THEN x END")
_STRINGS = (
    *("s", "s || '{i}'", "UPPER(s)", "COALESCE(s, '{i}')", "GREATEST(s, '{i}')", "CAST(x + {i} AS TEXT)"),
    *("SUBSTR(s, {i} + 1)", "REPLACE(s, 'a', 'bb{i}')", f"CASE WHEN x > -{{i}} THEN '{'y' * 200}' END"),
)
_AGGREGATES = ("MIN(s)", "MAX(s || '{i}')", "SUM(x + {i})", "AVG(x + {i})", "COUNT(s)", "MAX(x + {i})")
_WINDOWS = (*_AGGREGATES, "FIRST_VALUE(s)", "LAST_VALUE(s)", "LAST_VALUE(x + {i})")
_FRAMES = (
    "",
    " ROWS UNBOUNDED PRECEDING",
    " ROWS 999 PRECEDING",
    " ROWS BETWEEN 50 PRECEDING AND 50 FOLLOWING",
)
_ENDS = ("COUNT(*) FROM {}", "COUNT(*) FROM {}", "AVG(x) FROM {}", "s, COUNT(*) FROM {} GROUP BY 1")


def chained_filters(filters, columns):
    names = [f"y{i}" for i in range(columns)]
    steps = [f"SELECT id, small, {', '.join(f'x > 0 AS {name}' for name in names)} FROM t"]
    steps += [f"SELECT * FROM s{i} WHERE small % 97 <> {i}" for i in range(filters)]
    return f"{_chain(steps)} SELECT COUNT(*) FROM s{filters} WHERE {' AND '.join(names)}"


def hard_query(random):
    table = random.choice([*_PEOPLE, "long"])
    person, text = _PEOPLE.get(table, "id"), "note" if table == "long" else random.choice(_TEXTS)
    number = "n" if table == "long" else random.choice(("x", "n", "small"))
    steps, further = [f"SELECT {person} AS p, {number} + 0 AS x, CAST({text} AS TEXT) AS s FROM {table}"], []
    kinds = random.choices((_filter, _wide, _windows, _grouping, _join, _rejoin, _lookup), k=2)
    for step in range(random.choice((1, 2, 3, 6))):
        steps.append(random.choice(kinds)(random, f"s{step}", further))
    every = " OR ".join(f"{name} IS NOT NULL" for name in ("x", "s", *further))
    return f"{_chain(steps)} SELECT {random.choice(_ENDS).format(f's{len(steps) - 1} WHERE {every}')}"


def _chain(steps):
    return "WITH " + ", ".join(f"s{i} AS ({step})" for i, step in enumerate(steps))


def _added(random, forms, counts, further):
    """Several columns of one form, which then count among the further ones."""
    form, names = random.choice(forms), [f"y{len(further) + i}" for i in range(random.choice(counts))]
    further += names
    return ", ".join(f"{form.format(i=i)} AS {name}" for i, name in enumerate(names))


def _filter(random, rows, further):
    return f"SELECT * FROM {rows} WHERE FLOOR(x * 1000) % 97 <> {random.randrange(1, 97)}"


def _wide(random, rows, further):
    return f"SELECT *, {_added(random, _NUMBERS + _STRINGS, (1, 10, 60), further)} FROM {rows}"


def _windows(random, rows, further):
    order = random.choice(("ORDER BY x", "ORDER BY s", "ORDER BY x + {i} DESC"))
    over = random.choice(("", *(order + frame for frame in _FRAMES)))
    forms = [f"{call} OVER (PARTITION BY p {over})" for call in _WINDOWS]
    forms += [f"{call} OVER (PARTITION BY p {order})" for call in ("RANK()", "LAG(s, {i} + 1)", "NTILE(7)")]
    return f"SELECT *, {_added(random, forms, (1, 3, 8), further)} FROM {rows}"


def _grouping(random, rows, further):
    keys = ", ".join(("p", "x", "s", *further))
    added = _added(random, (*_AGGREGATES, *3 * ["COUNT(DISTINCT x + {i})"]), (1, 5, 20), further)
    return f"SELECT {keys}, {added} FROM {rows} GROUP BY {keys}"


def _join(random, rows, further):
    """With each person's totals, on either side."""
    before = len(further)
    totals = f"(SELECT p, {_added(random, _AGGREGATES, (1, 5, 20), further)} FROM s0 GROUP BY p) b"
    left, right = random.sample((f"{rows} a", totals), 2)
    how = random.choice(("JOIN", "LEFT JOIN"))
    return f"SELECT a.*, {', '.join(further[before:])} FROM {left} {how} {right} ON a.p = b.p"


def _rejoin(random, rows, further):
    """With its own groups, on every column."""
    keys = ("p", "x", "s", *further)
    added = _added(random, _AGGREGATES, (1,), further)
    groups = f"SELECT {', '.join(keys)}, {added} FROM {rows} GROUP BY {', '.join(keys)}"
    equal = " AND ".join(f"a.{key} = b.{key}" for key in keys)
    return f"SELECT a.*, b.{further[-1]} FROM {rows} a LEFT JOIN ({groups}) b ON {equal}"


def _lookup(random, rows, further):
    added = _added(random, ("b.town", "b.n + {i}", "b.town || '{i}'"), (1, 10), further)
    return f"SELECT a.*, {added} FROM {rows} a LEFT JOIN towns b ON a.s = b.town"
