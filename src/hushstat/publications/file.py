"""A publication's TOML file, or the same as a dictionary, read and checked."""

import os
import re
import tomllib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, fields
from datetime import date
from difflib import get_close_matches
from numbers import Real
from pathlib import Path
from typing import Any

from hushstat.api.protected import Protected, protect, public, sql_question
from hushstat.errors import InputError
from hushstat.measure.options import Options
from hushstat.releases.joint_job import Entry, named
from hushstat.sources.options import ReadOptions
from hushstat.sources.paths import PathName
from hushstat.sources.remote import home_engine

FORMAT_VERSION = 1
MOST_TABLES = 500
_LARGEST_FILE = 50_000_000  # bytes
_SOURCE = {
    "source": object,
    "person": str,
    "one_row_per_person": bool,
    "version": str | int | date | None,  # as a float, 1.10 would be 1.1
    **{one.name: object for one in fields(ReadOptions)},
}
_OPTIONS = {one.name: object for one in fields(Options) if one.name not in ("top", "totals")}
_OPTIONS |= {"budget": str, "engine": str, "groups": Mapping, "direct": bool}
_TOP = (
    _SOURCE
    | _OPTIONS
    | {"name": str, "title": str, "sources": Mapping, "tables": Mapping, "format_version": int}
)
_TABLE = {"sql": str, "title": str, "importance": Real, "totals": bool}
_KINDS = {
    str: "text in quotes",
    str | int | date | None: "text in quotes",
    bool: "true or false",
    Mapping: "a section",
    Real: "a number",
    int: "a whole number",
}
_TABLE_NAME = re.compile(r"\w[\w -]{0,98}\w|\w")
_DEVICES = re.compile(
    r"con|prn|aux|nul|com\d|lpt\d", re.IGNORECASE
)  # no file on Windows can have these names


@dataclass(frozen=True)
class Publication:
    title: str
    entries: list[Entry]
    options: Options[str]
    inputs: list[object]  # which no output may replace


def read_publication(given: PathName | Mapping[str, Any], period: object = None) -> Publication:
    """Paths in a file count from its folder. `period` takes the place of the file's own."""
    if isinstance(given, Mapping):
        settings, folder, title = given, None, "Publication"
    elif isinstance(given, str | os.PathLike):
        path = Path(given).expanduser()
        settings, folder, title = _parsed(path), path.parent, path.stem.replace("_", " ").capitalize()
    else:
        raise InputError("A publication is the path of a TOML file, or a dictionary with the same settings.")
    if isinstance(version := settings.get("format_version"), int) and version > FORMAT_VERSION:
        raise InputError("This publication was written for a newer hushstat. Upgrade hushstat to run it.")
    _check(settings, _TOP, "The publication")
    if "epsilon" not in settings:
        raise InputError(
            "The publication needs an epsilon for all its tables together. Write it as epsilon = 1, above "
            "the first [section]."
        )
    sources = _sources(settings, folder)
    options: dict[str, Any] = {name: settings[name] for name in _OPTIONS if name in settings} | (
        {} if period is None else {"period": period}
    )
    options["groups"] = options.get("groups") or None
    return Publication(
        settings.get("title", title),
        _entries(settings.get("tables", {}), sources),
        Options(**options),
        [source.data for table in sources for source in table.sources.values()],
    )


def _parsed(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            content = file.read(_LARGEST_FILE + 1)
        if len(content) > _LARGEST_FILE:
            raise InputError(f"{path} is over 50 MB. Give the publication's TOML file, not its data.")
        return tomllib.loads(content.decode("utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Give the path of a TOML file.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Give a TOML file, saved as UTF-8.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(
            f"{path} is not valid TOML: {error}. Put text in quotes, and a Windows path in single quotes."
        ) from None


def _check(settings: object, allowed: Mapping[str, Any], where: str) -> None:
    if not isinstance(settings, Mapping):
        raise InputError(f"{where} must be a section with settings such as {next(iter(allowed))} = ...")
    for name, value in settings.items():
        if name not in allowed:
            raise InputError(f"{where} has no setting {name!r:.60}. {_remedy(str(name), allowed)}")
        kind = allowed[name]
        if not isinstance(value, kind) or (isinstance(value, bool) and kind not in (bool, object)):
            raise InputError(f"{where} needs {_KINDS[kind]} for {name}, not {value!r:.40}.")


def _remedy(name: str, allowed: Collection[str]) -> str:
    if name in _TOP and "tables" not in allowed:
        return "It is for the whole publication, so put it above the first [section]."
    close = get_close_matches(name, allowed, 1)
    return f"Did you mean {close[0]}?" if close else f"It can have: {', '.join(allowed)}."


def _sources(settings: Mapping[str, Any], folder: Path | None) -> list[Protected]:
    """Who is protected, the version and how to read are said once at the top, unless a source has its own."""
    common = {name: settings[name] for name in _SOURCE if name in settings and name != "source"}
    sections = [(settings.get("name"), {"source": settings["source"]})] if "source" in settings else []
    for name, section in settings.get("sources", {}).items():
        _check(section, _SOURCE | {"public": bool}, f"[sources.{name}]")
        if "source" not in section:
            raise InputError(f'[sources.{name}] needs a source, such as source = "{name}.csv".')
        sections.append((name, section))
    found = []
    for name, section in sections:
        own, source = dict(section), _located(section["source"], folder)
        says_who = "person" in own or "one_row_per_person" in own
        del own["source"]
        if own.pop("public", False):
            if says_who:
                raise InputError(
                    f"[sources.{name}] is public, so it is about nobody. Leave out who is protected."
                )
            reading = {key: common[key] for key in ("encoding", "decimal", "date_format") if key in common}
            found.append(public(source, name=name, **reading | own))
            continue
        own = {
            k: v for k, v in common.items() if not (says_who and k in ("person", "one_row_per_person"))
        } | own
        if ("person" in own) == bool(own.get("one_row_per_person")):
            raise InputError(
                'Say who is protected, in one of two ways: name the person column (person = "id"), or say '
                "that each row is a different person (one_row_per_person = true)."
            )
        found.append(protect(source, name=name, **own))
    if not found:
        raise InputError('The publication needs a source, such as source = "people.csv".')
    return found


def _located(source: object, folder: Path | None) -> object:
    if folder is None:
        return source
    if not isinstance(source, str):
        raise InputError(f"A source is a path or a URL in quotes, not {source!r:.40}.")
    return source if "://" in source or home_engine(source) else str(folder / os.path.expanduser(source))


def _entries(tables: Mapping[str, Any], sources: list[Protected]) -> list[Entry]:
    if not 0 < len(tables) <= MOST_TABLES:
        raise InputError(
            f'A publication needs 1 to {MOST_TABLES} tables, each a [tables.NAME] with sql = "SELECT ...".'
        )
    entries, taken = [], set()
    for name, table in tables.items():
        if not (isinstance(name, str) and _TABLE_NAME.fullmatch(name)) or _DEVICES.fullmatch(name):
            raise InputError(f"{name!r:.60} cannot name a file. Name a table with letters, digits, _ and -.")
        if name.casefold() in taken:
            raise InputError(f"Two tables are called {name}, apart from letter case. Rename one.")
        taken.add(name.casefold())
        _check(table, _TABLE, f"[tables.{name}]")
        with named(name):
            if "sql" not in table:
                raise InputError('its query is missing. Add sql = "SELECT ...".')
            if not 0.01 <= (importance := table.get("importance", 1)) <= 100:
                raise InputError(f"importance must be from 0.01 to 100, where 1 is usual, not {importance}.")
            question, totals = sql_question(table["sql"], sources), table.get("totals", False)
            entries.append(Entry(question, float(importance), totals, name, table.get("title")))
    return entries
