"""The files behind a Spark table, view, pattern or frame. Only Spark knows where those lead."""

import glob
import os
import re
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import unquote

from hushstat.backends.spark_start import shares_our_disk
from hushstat.extras import require
from hushstat.sources.identity import footprint
from hushstat.sources.paths import MAX_FILES

_LOCAL = re.compile("^file:(?://)?")
_NO_TABLES = ("CTERelationRef", "OneRowRelation")
_IN_MEMORY = ("LocalRelation", "LogicalRDD", "Range")


class TablesRead(NamedTuple):
    """What a frame reads: a set of places for each table that Spark shows, and the files that it names."""

    stored: frozenset[frozenset[str]] = frozenset()
    in_memory: frozenset[frozenset[str]] = frozenset()
    files: frozenset[str] = frozenset()

    @property
    def on_disk(self) -> frozenset[str]:
        return self.files.union(*self.stored)

    @property
    def places(self) -> frozenset[str]:
        return self.on_disk.union(*self.in_memory)

    def are_all_among(self, places: Collection[str]) -> bool:
        tables = self.stored | self.in_memory
        if len(tables) == 1:
            return not self.places.isdisjoint(places)
        return all(not one.isdisjoint(places) for one in tables) if tables else self.files <= set(places)


def stored_at(spark: Any, location: str) -> frozenset[str]:
    path = _LOCAL.sub("", location).rstrip("/")
    is_ours = shares_our_disk(spark) and bool(os.path.exists(path) or glob.glob(path))
    return footprint(path) if is_ours else frozenset({f"spark files {path}"})


def tables_behind(opened: Callable[[], Any]) -> TablesRead:
    files, stored, in_memory = list[str](), set[frozenset[str]](), set[frozenset[str]]()
    errors, gateway = require("pyspark.errors", "spark"), require("py4j.protocol", "spark")
    with suppress(errors.PySparkException, gateway.Py4JError):  # opening it will say what is wrong
        frame = opened()
        for leaf in _leaves(frame):
            if leaf.nodeName() not in _NO_TABLES:
                (in_memory if leaf.nodeName() in _IN_MEMORY else stored).add(_places_of(leaf))
        files = frame.inputFiles()  # which leaves out what is cached, but knows every kind of table
    return TablesRead(frozenset(stored), frozenset(in_memory), _of_files(files))


def _places_of(leaf: Any) -> frozenset[str]:
    """Its name and folders too, which outlast its files when it is written again."""
    if leaf.nodeName() == "LogicalRelation" and _is_a(leaf.relation(), "HadoopFsRelation"):
        index, tables = leaf.relation().location(), _items(leaf.catalogTable().toList())
    elif leaf.nodeName() == "DataSourceV2Relation" and _is_a(leaf.table(), "FileTable"):
        index, tables = leaf.table().fileIndex(), []
    else:
        return frozenset([f"spark rows {leaf.semanticHash()}"])
    names = [f"spark:{one.qualifiedName()}".lower() for one in tables]
    roots = [_LOCAL.sub("", one.toString()).rstrip("/") for one in _items(index.rootPaths())]
    return _of_files(index.inputFiles()).union(names, map(_named, roots))


def _of_files(uris: Iterable[str]) -> frozenset[str]:
    paths = (_LOCAL.sub("", unquote(uri)) for uri in sorted(uris)[-MAX_FILES:])
    return frozenset().union(*(footprint(p) if os.path.isfile(p) else [_named(p)] for p in paths))


def _named(path: str) -> str:
    return os.path.realpath(path) if os.path.exists(path) else f"spark files {path}"


def _leaves(frame: Any) -> list[Any]:
    """Of its plan, in Spark's own objects. Spark Connect shows none."""
    if "connect" in type(frame).__module__:
        return []
    plan = frame._jdf.queryExecution().analyzed()
    return [leaf for one in (plan, *_items(plan.subqueriesAll())) for leaf in _items(one.collectLeaves())]


def _is_a(thing: Any, class_name: str) -> bool:
    return class_name in (thing.getClass().getSimpleName(), thing.getClass().getSuperclass().getSimpleName())


def _items(sequence: Any) -> list[Any]:
    return [sequence.apply(i) for i in range(sequence.size())]
