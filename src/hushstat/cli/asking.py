"""The options that say what is asked and how, shared by `publish`, `sql`, `plan` and `risk`."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, is_dataclass
from typing import Annotated, Any, get_type_hints

from typer import Argument, Option

from hushstat.cli.options import DateFormat, DecimalMark, Encoding, Sheet


def _repeated(flag: str, metavar: str, help: str) -> Any:
    return Option(flag, metavar=metavar, help=help, show_default=False)


@dataclass(frozen=True)
class Reading:
    """Who is protected, and how the source is read."""

    person: Annotated[str | None, Option(metavar="COL", help="The column that names each row's person.")] = (
        None
    )
    one_row_per_person: Annotated[
        bool, Option("--one-row-per-person", help="Say instead that each row is a different person.")
    ] = False
    engine: Annotated[
        str | None, Option(metavar="NAME", help="duckdb or spark; by the source if left out.")
    ] = None
    version: Annotated[
        str | None, Option(metavar="TEXT", help="Your name for this state of the data, to get free repeats.")
    ] = None
    encoding: Encoding = None
    decimal: DecimalMark = None
    date_format: DateFormat = None
    sheet: Sheet = None


@dataclass(frozen=True)
class Asking:
    """A question about one source, as flags."""

    source: Annotated[
        str, Argument(metavar="SOURCE", help="A file, a glob, a postgresql:// URL or spark:TABLE.")
    ]
    by: Annotated[
        list[str] | None, _repeated("--by", "COL,COL", "Keys to group by, or such as year(COL).")
    ] = None
    bin: Annotated[list[str] | None, _repeated("--bin", "COL=0,50,100", "A key made of intervals.")] = None
    where: Annotated[
        list[str] | None, _repeated("--where", "EXPR", "Keep rows that meet a SQL condition.")
    ] = None
    count: Annotated[bool, Option("--count", help="The number of rows.")] = False
    people: Annotated[bool, Option("--people", help="The number of people.")] = False
    sum: Annotated[list[str] | None, _repeated("--sum", "COL", "The total.")] = None
    mean: Annotated[list[str] | None, _repeated("--mean", "COL", "The mean over rows.")] = None
    mean_per_person: Annotated[
        list[str] | None, _repeated("--mean-per-person", "COL", "The mean, over people, of each one's total.")
    ] = None
    std: Annotated[list[str] | None, _repeated("--std", "COL", "The standard deviation over rows.")] = None
    variance: Annotated[list[str] | None, _repeated("--variance", "COL", "The variance over rows.")] = None
    median: Annotated[list[str] | None, _repeated("--median", "COL", "The median over rows.")] = None
    quantile: Annotated[list[str] | None, _repeated("--quantile", "COL=0.9", "A quantile over rows.")] = None


@dataclass(frozen=True)
class Limiting:
    """Whatever is left out is chosen privately."""

    bounds: Annotated[list[str] | None, _repeated("--bounds", "COL=LO:HI", "Clamp each value.")] = None
    max_rows: Annotated[int | None, Option(metavar="N", help="Scale down people with more rows.")] = None
    max_groups: Annotated[int | None, Option(metavar="K", help="Scale down people in more groups.")] = None
    max_total: Annotated[
        list[str] | None, _repeated("--max-total", "COL=T", "Scale down people with a larger total.")
    ] = None
    groups: Annotated[
        str | None,
        Option(metavar="FILE", help="A table of public keys. Otherwise groups are chosen privately."),
    ] = None


@dataclass(frozen=True)
class Spending:
    epsilon: Annotated[str, Option(metavar="E", help="What the whole release costs.")] = "1"
    delta: Annotated[
        str | None, Option(metavar="D", help="1e-8 where groups are chosen. Giving it allows Gaussian noise.")
    ] = None
    noise: Annotated[str, Option(metavar="KIND", help="auto, laplace or gaussian.")] = "auto"
    budget: Annotated[str | None, Option(metavar="NAME", help="The budget that pays.")] = None


def with_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Lets a command take a dataclass of options as one parameter. Typer sees its fields."""
    hints = get_type_hints(command, include_extras=True)
    groups: dict[str, Any] = {name: kind for name, kind in hints.items() if is_dataclass(kind)}
    parameters = [
        parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for name, own in inspect.signature(command).parameters.items()
        for parameter in (inspect.signature(groups[name]).parameters.values() if name in groups else [own])
    ]

    @functools.wraps(command)
    def flattened(**values: Any) -> None:
        built = {
            name: kind(**{field: values.pop(field) for field in kind.__dataclass_fields__})
            for name, kind in groups.items()
        }
        command(**built, **values)

    flattened.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    flattened.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return flattened
