"""The one table of functions. The SQL reader, the Python builder and the compiler all read it.

A function exists only if it is listed here, and the compiler makes each one total: no value can make it fail.
To add one, give it a line here and its SQL in `hushstat.compile`.
"""

from enum import Enum, auto
from typing import Any, NamedTuple, TypeAlias

from hushstat.kinds import Kind
from hushstat.records import record

MAX_LIST = 10_000
MAX_TEXT = 2_000
MAX_BINS = 1_000
MAX_REPLACEMENT = 32
TO_THE_END = 1_000_000  # as a length: all the rest of a text


class Family(Enum):
    ARITHMETIC = auto()
    COMPARISON = auto()
    LOGIC = auto()
    CHOICE = auto()  # gives one of its arguments
    CAST = auto()
    TEXT = auto()
    DATE_PART = auto()
    TRUNCATION = auto()
    DATE_ARITHMETIC = auto()
    AGGREGATE = auto()  # reads several rows of one person
    WINDOW = auto()  # see `windows.Window`
    OTHER = auto()


class Constant(NamedTuple):
    """An argument that the query must fix: a whole number in this range, or text of such a length."""

    type: type
    low: int
    high: int


Parameter: TypeAlias = Kind | Constant | None


@record
class Function:
    """Each argument is converted to the kind that `takes` gives for it. None there means that the function
    settles the kind from all its arguments. `gives` is None where the result has the kind of an argument.
    """

    name: str
    family: Family
    takes: tuple[Parameter, ...]
    gives: Kind | None
    most: int = 0  # if set, the last parameter may repeat up to this many arguments in all
    sql: str | None = None  # its names in SQL, if they are not just `name`
    method: str | None = None  # its method in Python, if that is not `name`
    symbol: str = ""  # if it is written between its operands
    cycle: range | None = None  # all its values, if they are few enough to serve as public groups

    @property
    def arity(self) -> tuple[int, int]:
        return len(self.takes), self.most or len(self.takes)

    @property
    def sql_names(self) -> list[str]:
        return (self.name if self.sql is None else self.sql).split()

    @property
    def python_name(self) -> str:
        return self.name if self.method is None else self.method

    def parameter(self, position: int) -> Parameter:
        return self.takes[min(position, len(self.takes) - 1)]


_NUMBER, _INTEGER, _BOOLEAN = Kind.NUMBER, Kind.INTEGER, Kind.BOOLEAN
_TEXT, _DATE, _TIMESTAMP = Kind.TEXT, Kind.DATE, Kind.TIMESTAMP
_LENGTH, _POSITION = Constant(int, 0, TO_THE_END), Constant(int, 1, TO_THE_END)
_PATTERN, _SOUGHT = Constant(str, 0, MAX_TEXT), Constant(str, 1, MAX_TEXT)
_CHARACTERS = Constant(str, 1, MAX_REPLACEMENT)
_SYNTAX: dict[str, Any] = {"sql": "", "method": ""}  # both languages write it with signs or keywords


def _mathematics(name: str, sql: str | None = None) -> Function:
    return Function(name, Family.ARITHMETIC, (_NUMBER,), _NUMBER, sql=sql)


def _operator(name: str, symbol: str, sql: str = "") -> Function:
    return Function(name, Family.ARITHMETIC, (_NUMBER, _NUMBER), _NUMBER, sql=sql, method="", symbol=symbol)


def _comparison(name: str, symbol: str) -> Function:
    return Function(name, Family.COMPARISON, (None, None), _BOOLEAN, symbol=symbol, **_SYNTAX)


def _part(name: str, of: Kind = _DATE, sql: str | None = None, cycle: range | None = None) -> Function:
    return Function(name, Family.DATE_PART, (of,), _INTEGER, sql=sql, cycle=cycle)


def _cast(to: Kind, sql: str = "") -> Function:
    return Function(f"to_{to}", Family.CAST, (to,), to, sql=sql)


_TABLE = (
    _operator("add", "+"),
    _operator("sub", "-"),
    _operator("mul", "*"),
    _operator("div", "/"),
    _operator("mod", "%", sql="mod"),
    _operator("power", "", sql="power pow"),
    Function("neg", Family.ARITHMETIC, (_NUMBER,), _NUMBER, **_SYNTAX),
    Function("round", Family.ARITHMETIC, (_NUMBER, Constant(int, -15, 15)), _NUMBER),
    _mathematics("ceil", sql="ceil ceiling"),
    *map(_mathematics, ("abs", "sign", "floor", "sqrt", "ln", "log10", "exp")),
    *map(_mathematics, ("sin", "cos", "tan", "asin", "acos", "atan")),
    #
    *map(_comparison, ("eq", "ne", "lt", "le", "gt", "ge"), ("=", "<>", "<", "<=", ">", ">=")),
    Function("and", Family.LOGIC, (_BOOLEAN, _BOOLEAN), _BOOLEAN, 1_000, symbol="AND", **_SYNTAX),
    Function("or", Family.LOGIC, (_BOOLEAN, _BOOLEAN), _BOOLEAN, 1_000, symbol="OR", **_SYNTAX),
    Function("not", Family.LOGIC, (_BOOLEAN,), _BOOLEAN, **_SYNTAX),
    Function("is_null", Family.OTHER, (None,), _BOOLEAN, sql=""),
    Function("in", Family.OTHER, (None, None), _BOOLEAN, MAX_LIST + 1, sql="", method="is_in"),
    Function("present", Family.OTHER, (None,), _INTEGER, **_SYNTAX),  # 1, or null for a missing value
    Function("paired", Family.OTHER, (_NUMBER, _NUMBER), _NUMBER, **_SYNTAX),  # the first, if both are there
    Function("bin", Family.OTHER, (_NUMBER, _NUMBER), _TEXT, MAX_BINS + 1),
    #
    Function("case", Family.CHOICE, (None,) * 3, None, 2_001, **_SYNTAX),  # test, result, ..., otherwise
    Function("coalesce", Family.CHOICE, (None,), None, 50, sql="coalesce ifnull nvl"),
    Function("nullif", Family.CHOICE, (None, None), None, method="null_if"),
    Function("least", Family.CHOICE, (None,), None, 50),
    Function("greatest", Family.CHOICE, (None,), None, 50),
    #
    _cast(_NUMBER, sql="to_double try_to_double"),
    _cast(_TEXT, sql="to_varchar"),
    _cast(_BOOLEAN, sql="to_boolean try_to_boolean"),
    _cast(_TIMESTAMP, sql="timestamp datetime to_timestamp try_to_timestamp to_timestamp_ntz"),
    _cast(_DATE, sql="date to_date try_to_date"),
    #
    *(Function(name, Family.TEXT, (_TEXT,), _TEXT) for name in ("lower", "upper", "trim")),
    Function("length", Family.TEXT, (_TEXT,), _INTEGER, sql="length len char_length character_length"),
    Function("concat", Family.TEXT, (_TEXT,), _TEXT, 50, sql=""),  # null if any part is, as with ||
    Function("right", Family.TEXT, (_TEXT, _LENGTH), _TEXT),
    Function("substring", Family.TEXT, (_TEXT, _POSITION, _LENGTH), _TEXT),
    Function("replace", Family.TEXT, (_TEXT, _SOUGHT, Constant(str, 0, MAX_REPLACEMENT)), _TEXT),
    Function("split_part", Family.TEXT, (_TEXT, _SOUGHT, _POSITION), _TEXT),
    Function("trim_start", Family.TEXT, (_TEXT, _CHARACTERS), _TEXT, sql=""),
    Function("trim_end", Family.TEXT, (_TEXT, _CHARACTERS), _TEXT, sql=""),
    Function("position", Family.TEXT, (_TEXT, _SOUGHT), _INTEGER, sql="strpos instr"),
    Function("like", Family.TEXT, (_TEXT, _PATTERN), _BOOLEAN, sql="", symbol="LIKE"),
    Function("starts_with", Family.TEXT, (_TEXT, _PATTERN), _BOOLEAN, sql="starts_with startswith"),
    Function("ends_with", Family.TEXT, (_TEXT, _PATTERN), _BOOLEAN, sql="ends_with endswith"),
    Function("contains", Family.TEXT, (_TEXT, _PATTERN), _BOOLEAN),
    #
    _part("year"),
    _part("quarter", cycle=range(1, 5)),
    _part("month", cycle=range(1, 13)),
    _part("week", sql="week weekofyear isoweek weekiso"),
    _part("day", sql="day dayofmonth"),
    _part("weekday", sql="weekday isodow dayofweekiso", cycle=range(1, 8)),
    _part("day_of_year", sql="day_of_year dayofyear doy"),
    _part("hour", _TIMESTAMP, cycle=range(24)),
    _part("minute", _TIMESTAMP),
    _part("second", _TIMESTAMP),
    Function("time_of_day", Family.OTHER, (None,), _TEXT, sql="time to_time"),  # such as 09:30:00
    *(
        Function(name, Family.TRUNCATION, (_DATE,), _DATE)
        for name in ("year_start", "quarter_start", "year_month", "week_start")
    ),
    Function("days_between", Family.DATE_ARITHMETIC, (_DATE, _DATE), _INTEGER, method=""),
    Function("add_days", Family.DATE_ARITHMETIC, (_DATE, _NUMBER), _DATE),
    Function("add_months", Family.DATE_ARITHMETIC, (_DATE, _NUMBER), _DATE),
    Function("add_seconds", Family.DATE_ARITHMETIC, (_TIMESTAMP, _NUMBER), _TIMESTAMP),
    Function("seconds_between", Family.DATE_ARITHMETIC, (_TIMESTAMP, _TIMESTAMP), _INTEGER, method=""),
    Function(
        "make_date",
        Family.DATE_ARITHMETIC,
        (_NUMBER,) * 3,
        _DATE,
        sql="make_date date_from_parts datefromparts",
    ),
    #
    Function("count", Family.AGGREGATE, (None,), _INTEGER, sql=""),
    Function("count_distinct", Family.AGGREGATE, (None,), _INTEGER, sql=""),
    Function("sum", Family.AGGREGATE, (_NUMBER,), _NUMBER, sql=""),
    Function("avg", Family.AGGREGATE, (_NUMBER,), _NUMBER, sql="", method="mean"),
    Function("min", Family.AGGREGATE, (None,), None, sql=""),
    Function("max", Family.AGGREGATE, (None,), None, sql=""),
    Function("single", Family.AGGREGATE, (None,), None, **_SYNTAX),  # of a value that only one row has
    #
    Function("over", Family.WINDOW, (None,) * 5, _NUMBER, **_SYNTAX),
    Function("list", Family.WINDOW, (), _NUMBER, 100, **_SYNTAX),
)
FUNCTIONS = {function.name: function for function in _TABLE}


def names_of(*families: Family) -> tuple[str, ...]:
    return tuple(function.name for function in _TABLE if function.family in families)


def names_giving(kind: Kind | None, *families: Family) -> tuple[str, ...]:
    """Among these families, or among all."""
    return tuple(name for name in names_of(*(families or Family)) if FUNCTIONS[name].gives is kind)
