"""The owner's configuration file."""

import os
import re
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, ValidationInfo
from pydantic import model_validator as validator

from hushstat.errors import InputError
from hushstat.kinds import Kind
from hushstat.sources.options import ReadOptions
from hushstat.sources.remote import home_engine

_MAX_BYTES = 16 << 20
_MOST_FAULTS = 3


def _beside_config(name: str, info: ValidationInfo) -> str:
    if home_engine(name) or "://" in name or info.context is None:
        return name
    return os.path.join(info.context, os.path.expanduser(name))


def _origin(text: str) -> str:
    """As a browser writes it."""
    found = re.fullmatch(r"([a-z][a-z0-9+.-]*)://([a-z0-9.-]+|\[[0-9a-f:]+\])(:[0-9]+)?/?", text.lower())
    if found is None:
        raise ValueError("an origin looks like https://app.example.org, with no path and no *")
    usual_port = {"http": ":80", "https": ":443"}.get(found[1])
    return f"{found[1]}://{found[2]}{found[3] if found[3] and found[3] != usual_port else ''}"


Located = Annotated[str, Field(min_length=1), AfterValidator(_beside_config)]
Positive = Annotated[int, Field(ge=1)]


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)


class ServerConfig(_Section):
    host: str = Field(default="127.0.0.1", min_length=1)
    port: int = Field(default=8321, ge=0, le=65535)
    certificate: Located | None = None
    private_key: Located | None = None
    time_step: float = Field(default=0.1, ge=0.01, le=600)
    longest_query: float = Field(default=25, gt=0, le=3600)
    slowness: float = Field(default=1, gt=0, le=1000)
    queries_per_minute: Positive = 120
    megabytes_per_analyst: Positive = 1000
    requests_per_minute: Positive = 120_000
    open_enrolments_per_minute: Positive = 60

    @validator(mode="after")
    def _whole_pair(self) -> Self:
        if (self.certificate is None) != (self.private_key is None):
            raise ValueError("give both certificate and private_key, or neither")
        return self


class TableConfig(_Section):
    source: Located
    person: str | None = None
    one_row_per_person: bool = False
    public: bool = False
    budget: str = "default"
    version: Annotated[str, Field(coerce_numbers_to_str=False)] = "1"
    description: str = ""
    columns: Annotated[list[str], Field(min_length=1)] | None = None
    hidden: list[str] = []
    types: dict[str, Kind] = {}
    bounds: dict[str, tuple[float, float]] = {}
    groups: dict[str, Any] = {}
    periods: str | None = None
    capacity: Positive = 2**20  # rows
    rows_per_person: Positive = 2**15
    text_bytes: dict[str, Positive] = {}
    encoding: str | None = None
    decimal: str | None = None
    date_format: str | None = None
    sheet: str | None = None
    header_rows: int | None = None
    column_names: list[str] | None = None

    @validator(mode="after")
    def _says_who(self, info: ValidationInfo) -> Self:
        if self.public == (self.person is not None or self.one_row_per_person):
            raise ValueError(
                'say who is protected with person = "COLUMN" or one_row_per_person = true, or else, '
                "for a table about nobody, write public = true"
            )
        if self.public and "budget" in self.model_fields_set:
            raise ValueError("a public table has no budget, and every analyst can read it")
        if self.public and self.periods:
            raise ValueError("a public table is not released, so it has no periods")
        for column, listed in self.groups.items():
            if isinstance(listed, str):
                self.groups[column] = _beside_config(listed, info)
            elif not isinstance(listed, list) or any(isinstance(value, list | dict) for value in listed):
                raise ValueError(f"the groups of {column} must be a list of values or the name of a file")
        return self

    @property
    def declared(self) -> list[str]:
        """The columns that analysts must be able to use."""
        return [*filter(None, [self.person]), *self.types, *self.bounds, *self.groups, *self.text_bytes]

    @property
    def reading(self) -> ReadOptions:
        return ReadOptions(
            self.encoding, self.decimal, self.date_format, self.sheet, self.header_rows, self.column_names
        )


class CampaignConfig(_Section):
    file: Located
    enrolment: Literal["invitation", "open"] = "invitation"
    closed: bool = False
    origins: list[Annotated[str, AfterValidator(_origin)]] = []
    description: str = ""


class Config(_Section):
    server: ServerConfig = ServerConfig()
    tables: dict[str, TableConfig] = {}
    campaigns: dict[str, CampaignConfig] = {}

    @validator(mode="after")
    def _usable_names(self) -> Self:
        if not self.tables and not self.campaigns:
            raise ValueError("there is nothing to serve. Add a [tables.NAME] or [campaigns.NAME] section")
        for name in (*self.tables, *self.campaigns):
            if not re.fullmatch(r"\w[\w-]{0,63}", name):
                raise ValueError(f"the name {name!r:.80} must have 1 to 64 letters, digits, _ and -")
        if len({name.casefold() for name in self.tables}) < len(self.tables):
            raise ValueError("two tables' names differ only in letter case. Rename one")
        return self


def load_config(path: Path) -> Config:
    try:
        with path.open("rb") as file:
            content = file.read(_MAX_BYTES + 1)
        if len(content) > _MAX_BYTES:
            raise InputError(
                f"{path} is over {_MAX_BYTES >> 20} MiB. List long groups in a file of their own."
            )
        document = tomllib.loads(content.decode("utf-8-sig"))
        return Config.model_validate(document, context=str(path.absolute().parent))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except (tomllib.TOMLDecodeError, UnicodeError, RecursionError) as error:
        raise InputError(f"{path} is not a TOML file in UTF-8: {error}.") from None
    except ValidationError as error:
        raise InputError(f"In {path}, {explained(error.errors())} See docs/server.md.") from None


def explained(faults: Iterable[Mapping[str, Any]]) -> str:
    """Pydantic's findings as a sentence. It quotes no value, since one could be a password."""
    parts = []
    for fault in list(faults)[:_MOST_FAULTS]:
        place = ".".join(f"{step!s:.60}" for step in fault["loc"])
        problem = {"extra_forbidden": "there is no such field", "missing": "this is required"}.get(
            fault["type"], fault["msg"].removeprefix("Value error, ")
        )
        parts.append(f"{place}: " * bool(place) + problem[:1].lower() + problem[1:])
    return "; ".join(parts) + "."
