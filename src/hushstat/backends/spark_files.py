"""The files behind a Spark table, view, pattern or frame. Only Spark knows where those lead."""

import glob
import os
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import unquote

from hushstat.backends.spark_start import shares_our_disk
from hushstat.extras import require
from hushstat.sources.identity import footprint
from hushstat.sources.paths import MAX_FILES

_LOCAL = re.compile("^file:(?://)?")
_NO_TABLES = ("CTERelationRef", "OneRowRelation")


class TablesRead(NamedTuple):
    places: frozenset[str] = frozenset()  # their files, and a number for each table that has none
    is_one: bool = False  # as far as is known


def stored_at(spark: Any, location: str) -> frozenset[str]:
    path = _LOCAL.sub("", location).rstrip("/")
    is_ours = shares_our_disk(spark) and bool(os.path.exists(path) or glob.glob(path))
    return footprint(path) if is_ours else frozenset({f"spark files {path}"})


def tables_behind(opened: Callable[[], Any]) -> TablesRead:
    uris, tables = set[str](), set[frozenset[str]]()
    failures = (
        require("pyspark.errors", "spark").PySparkException,
        require("py4j.protocol", "spark").Py4JError,
    )
    with suppress(*failures):  # opening it will say what is wrong
        uris.update((frame := opened()).inputFiles())
        for leaf in _leaves(frame):  # that leaves out what is cached, and subqueries
            if leaf.nodeName() == "LogicalRelation" and _is_of_files(leaf.relation()):
                tables.add(frozenset(leaf.relation().inputFiles()))
            elif leaf.nodeName() not in _NO_TABLES:
                tables.add(frozenset([f"rows {leaf.semanticHash()}"]))
    places: set[str] = set()
    for path in (_LOCAL.sub("", unquote(uri)) for uri in sorted(uris.union(*tables))[-MAX_FILES:]):
        places |= footprint(path) if os.path.isfile(path) else {f"spark files {path}"}
    return TablesRead(frozenset(places), is_one=len(tables) == 1)


def _leaves(frame: Any) -> list[Any]:
    """Of its plan, in Spark's own objects. Spark Connect shows none."""
    if "connect" in type(frame).__module__:
        return []
    plan = frame._jdf.queryExecution().analyzed()
    return [leaf for one in (plan, *_items(plan.subqueriesAll())) for leaf in _items(one.collectLeaves())]


def _is_of_files(relation: Any) -> bool:
    return str(relation.getClass().getSimpleName()) == "HadoopFsRelation"


def _items(sequence: Any) -> list[Any]:
    return [sequence.apply(i) for i in range(sequence.size())]
