"""The files behind a Spark table, view, pattern or frame. Only Spark knows where those lead."""

import glob
import os
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any
from urllib.parse import unquote

from hushstat.backends.spark_start import shares_our_disk
from hushstat.extras import require
from hushstat.sources.identity import footprint
from hushstat.sources.paths import MAX_FILES

_LOCAL = re.compile("^file:(?://)?")
_NO_TABLES = ("CTERelationRef", "OneRowRelation")


def stored_at(spark: Any, location: str) -> frozenset[str]:
    path = _LOCAL.sub("", location).rstrip("/")
    is_ours = shares_our_disk(spark) and bool(os.path.exists(path) or glob.glob(path))
    return footprint(path) if is_ours else frozenset({f"spark files {path}"})


def files_behind(opened: Callable[[], Any]) -> frozenset[str]:
    """As places, with one for each table that it reads and that is not kept in files."""
    uris, places = set[str](), set[str]()
    failures = (
        require("pyspark.errors", "spark").PySparkException,
        require("py4j.protocol", "spark").Py4JError,
    )
    with suppress(*failures):  # opening it will say what is wrong
        uris.update((frame := opened()).inputFiles())
        for table in _tables_read(frame):  # that leaves out what is cached, and subqueries
            if table.nodeName() == "LogicalRelation" and _is_of_files(table.relation()):
                uris.update(table.relation().inputFiles())
            elif table.nodeName() not in _NO_TABLES:
                places.add(f"spark rows {table.semanticHash()}")
    for path in (_LOCAL.sub("", unquote(uri)) for uri in sorted(uris)[-MAX_FILES:]):
        places |= footprint(path) if os.path.isfile(path) else {f"spark files {path}"}
    return frozenset(places)


def _tables_read(frame: Any) -> list[Any]:
    """The leaves of its plan, in Spark's own objects. Spark Connect shows none."""
    if "connect" in type(frame).__module__:
        return []
    plan = frame._jdf.queryExecution().analyzed()
    return [leaf for one in (plan, *_items(plan.subqueriesAll())) for leaf in _items(one.collectLeaves())]


def _is_of_files(relation: Any) -> bool:
    return str(relation.getClass().getSimpleName()) == "HadoopFsRelation"


def _items(sequence: Any) -> list[Any]:
    return [sequence.apply(i) for i in range(sequence.size())]
