"""The options that say what is asked and how, shared by `publish`, `sql`, `plan` and `risk`."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import MISSING, dataclass, fields, is_dataclass
from typing import Annotated, Any, get_origin, get_type_hints

from typer import Argument, Option

from hushstat.cli.options import ColumnNames, DateFormat, DecimalMark, Encoding, HeaderRows, Sheet
from hushstat.measure.options import Options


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
    version: Annotated[
        str | None,
        Option(metavar="TEXT", help="A name for this state of the data. Repeats under it are free."),
    ] = None
    encoding: Encoding = None
    decimal: DecimalMark = None
    date_format: DateFormat = None
    sheet: Sheet = None
    header_rows: HeaderRows = None
    column_names: ColumnNames = None


@dataclass(frozen=True)
class Asking:
    """A question about one source, as flags."""

    source: Annotated[
        str, Argument(metavar="SOURCE", help="A file, a glob, a postgresql:// URL or spark:TABLE.")
    ]
    by: Annotated[
        list[str] | None, _repeated("--by", "COL,COL", "Group by columns, or by calls such as year(COL).")
    ] = None
    bin: Annotated[
        list[str] | None, _repeated("--bin", "COL=0,50,100", "Group by intervals of a column.")
    ] = None
    where: Annotated[
        list[str] | None, _repeated("--where", "EXPR", "Keep rows that meet a SQL condition.")
    ] = None
    count: Annotated[bool, Option("--count", help="The number of rows.")] = False
    people: Annotated[bool, Option("--people", help="The number of people.")] = False
    sum: Annotated[list[str] | None, _repeated("--sum", "COL", "The sum over rows.")] = None
    mean: Annotated[list[str] | None, _repeated("--mean", "COL", "The mean over rows.")] = None
    mean_per_person: Annotated[
        list[str] | None, _repeated("--mean-per-person", "COL", "The mean, over people, of each one's total.")
    ] = None
    std: Annotated[list[str] | None, _repeated("--std", "COL", "The standard deviation over rows.")] = None
    variance: Annotated[list[str] | None, _repeated("--variance", "COL", "The variance over rows.")] = None
    median: Annotated[list[str] | None, _repeated("--median", "COL", "The median over rows.")] = None
    quantile: Annotated[list[str] | None, _repeated("--quantile", "COL=0.9", "A quantile over rows.")] = None
    share: Annotated[
        list[str] | None, _repeated("--share", "EXPR", "The share of rows that meet a condition.")
    ] = None
    distinct: Annotated[
        list[str] | None, _repeated("--distinct", "COL", "The number of different values.")
    ] = None
    covariance: Annotated[list[str] | None, _repeated("--covariance", "Y,X", "The covariance.")] = None
    correlation: Annotated[list[str] | None, _repeated("--correlation", "Y,X", "The correlation.")] = None
    regression: Annotated[
        list[str] | None, _repeated("--regression", "Y,X", "The slope and intercept of Y on X.")
    ] = None


def _flags(group: Any) -> list[inspect.Parameter]:
    """The fields of `Options` describe their own flags, so that the library need not know Typer."""
    if group is not Options:
        return list(inspect.signature(group).parameters.values())
    flags = []
    for one in fields(Options):
        flag, about = f"--{one.name.replace('_', '-')}", one.metadata
        kind = Annotated[about["flag"] | None, Option(flag, metavar=about["metavar"], help=about["help"])]  # type: ignore[valid-type]
        default = None if one.default is MISSING else one.default
        flags.append(
            inspect.Parameter(one.name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=kind)
        )
    return flags


def _built(group: Any, flags: dict[str, Any]) -> object:
    if group is not Options:
        return group(**flags)
    from hushstat.cli import questions

    return questions.options(**flags)


def with_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Lets a command take a dataclass of options as one parameter. Typer sees its fields."""
    hints = {
        name: get_origin(kind) or kind for name, kind in get_type_hints(command, include_extras=True).items()
    }
    groups: dict[str, Any] = {name: kind for name, kind in hints.items() if is_dataclass(kind)}
    parameters = [
        parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for name, own in inspect.signature(command).parameters.items()
        for parameter in (_flags(groups[name]) if name in groups else [own])
    ]

    @functools.wraps(command)
    def flattened(**values: Any) -> None:
        built = {
            name: _built(kind, {one.name: values.pop(one.name) for one in fields(kind)})
            for name, kind in groups.items()
        }
        command(**built, **values)

    flattened.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    flattened.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return flattened
