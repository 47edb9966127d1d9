"""Spark as the engine: plain Spark SQL over temporary views, with none of the user's settings changed."""

import logging
import uuid
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from typing import Any

from numpy.typing import NDArray

from hushstat.backends.arrays import as_list, fetched
from hushstat.backends.spark_start import shares_our_disk, spark_for
from hushstat.dialects import SPARK, Dialect, Select
from hushstat.errors import EngineError, InputError
from hushstat.extras import require
from hushstat.kinds import Kind
from hushstat.sources.ids import bytes_as_id, is_rounded, respelled_id, rounded_id, unfit_id
from hushstat.sources.options import ReadOptions
from hushstat.sources.remote import home_engine, spark_table
from hushstat.sources.table import OpenTable, choose, match, shown

_OLDEST_SPARK = 4
_TYPES_OF_KIND = {  # in Spark and in Arrow
    Kind.TEXT: ("string", "string"),
    Kind.INTEGER: ("bigint", "int64"),
    Kind.NUMBER: ("double", "float64"),
    Kind.DATE: ("date", "date32"),
    Kind.TIMESTAMP: ("timestamp_ntz", "timestamp[us]"),
    Kind.BOOLEAN: ("boolean", "bool"),
}
_KIND_OF_TYPE = {
    **dict.fromkeys(("byte", "short", "integer", "long"), Kind.INTEGER),
    **dict.fromkeys(("float", "double", "decimal"), Kind.NUMBER),
    **dict.fromkeys(("timestamp", "timestamp_ntz"), Kind.TIMESTAMP),
    "date": Kind.DATE,
    "boolean": Kind.BOOLEAN,
}
_YEARS_1_TO_9999 = "BETWEEN -62135596800000000 AND 253402300799999999"  # in microseconds since 1970


class SparkSession:
    dialect: Dialect = SPARK

    def __init__(self, sources: Iterable[object] = ()) -> None:
        self._arrow = require("pyarrow", "spark")
        self._errors = require("pyspark.errors", "spark")
        self._cleanup = ExitStack()
        self._spark = spark_for(sources)
        with self._reported():
            if int(self._spark.version.partition(".")[0]) < _OLDEST_SPARK:
                raise InputError(f"This needs Spark {_OLDEST_SPARK} or later, not {self._spark.version}.")
            if self._spark.conf.get("spark.sql.parser.escapedStringLiterals").lower() == "true":
                raise InputError("Set spark.sql.parser.escapedStringLiterals back to false, its default.")

    def open(
        self,
        source: object,
        options: ReadOptions | None = None,
        wanted: Collection[str] | None = None,
        person: str | None = None,
    ) -> OpenTable:
        if home_engine(source) != "spark":
            return self._open_local(source, options, wanted, person)
        name = spark_table(source)
        label = "the DataFrame" if name is None else f"table {shown(name)}"
        with self._reported():
            # Privacy: a name is read in the session in which the ledger has looked it up.
            frame: Any = source if name is None else spark_for([]).table(name)
            if frame.isStreaming:
                raise InputError(f"Cannot read {label}: it is a stream. Write it to a table first.")
            fields = frame.schema.fields
            choice = choose((field.name for field in fields), wanted, label)
            frame = frame.toDF(*(f"c{i}" for i in range(len(fields))))
            values = {name: _plain(f"c{i}", fields[i].dataType) for name, i in choice.chosen.items()}
            if (own := person and match(person, choice.named)) and own in values:
                i = choice.named[own]
                values[own] = _as_id(frame, f"c{i}", fields[i].dataType, own, label)
            query = self._view(frame.selectExpr(*values.values() or ["1"]), list(values) or ["one"])
        kinds = {name: _kind(fields[i].dataType) for name, i in choice.named.items()}
        return OpenTable(query, kinds, options or ReadOptions(), label, choice.repeated, chosen=tuple(values))

    def _open_local(
        self, source: object, options: ReadOptions | None, wanted: Collection[str] | None, person: str | None
    ) -> OpenTable:
        from hushstat.backends.duckdb import DuckDBSession
        from hushstat.backends.transfer import as_parquet, upload_table

        if not shares_our_disk(self._spark):
            return upload_table(self, source, options, wanted, person)
        local = self._cleanup.enter_context(DuckDBSession())
        table = local.open(source, options, wanted, person)
        with self._reported():
            frame = self._spark.read.parquet(str(as_parquet(local, table)))
            return replace(table, query=self._view(frame, table.chosen or ["one"]))

    def fetch(self, query: Select) -> dict[str, NDArray[Any]]:
        with self._reported():
            result = self._spark.sql(query.text).toArrow()
        columns = {}
        for name, column in zip(result.column_names, result.columns, strict=True):
            try:
                is_whole = column.type == "int64" and not column.null_count
                columns[name] = column.to_numpy() if is_whole else fetched(column.to_pylist(), False)
            except UnicodeError:
                raise InputError(
                    f"Spark gave bytes that are not UTF-8 for {name!r}. Leave that column out, or convert "
                    "it with hex()."
                ) from None
        return columns

    def keep(self, query: Select) -> Select:
        with self._reported():
            frame = self._spark.sql(query.text).persist()
            self._cleanup.callback(frame.unpersist)
            return self._view(frame, query.columns)

    def upload(self, columns: Mapping[str, tuple[Kind, Sequence[Any] | NDArray[Any]]]) -> Select:
        arrays, fields = {}, []
        for i, (kind, values) in enumerate(columns.values()):
            in_spark, in_arrow = _TYPES_OF_KIND[kind]
            plain = as_list(values)
            if kind is Kind.NUMBER:  # Arrow refuses to round a long integer
                plain = [None if value is None else float(value) for value in plain]
            arrays[f"c{i}"] = self._arrow.array(plain, in_arrow)
            fields.append(f"c{i} {in_spark}")
        with self._reported():
            frame = self._spark.createDataFrame(self._arrow.table(arrays), ", ".join(fields))
            return self._view(frame, list(columns))

    def close(self) -> None:
        with suppress(InputError), self._reported():  # a Spark that has gone holds nothing of ours
            self._cleanup.close()

    def _view(self, frame: Any, names: Sequence[str]) -> Select:
        view = f"hushstat_{uuid.uuid4().hex}"
        # Dropping a view uncaches any frame with the same plan, so ours must differ from the user's.
        frame = frame.where(f"'{view}' IS NOT NULL")
        frame.toDF(*map(SPARK.stored_name, names)).createTempView(view)
        self._cleanup.callback(frame.sparkSession.catalog.dropTempView, view)
        if frame.sparkSession is not self._spark and not self._spark.catalog.tableExists(view):
            raise InputError(
                "The tables of one release must be in one Spark session, and spark:NAME is in the active "
                "one. Give each as a DataFrame of the same session."
            )
        return SPARK.table(view, names)

    @contextmanager
    def _reported(self) -> Iterator[None]:
        """A query is analysed before any row is read, so only then is Spark's own message free of values."""
        logging.root.addFilter(_is_not_from_py4j)
        try:
            yield
        except self._errors.AnalysisException as error:
            raise EngineError(f"Spark says: {shown(str(error).splitlines()[0], 300)}") from None
        except (self._errors.PySparkException, require("py4j.protocol", "spark").Py4JError) as error:
            if "SPARK_JOB_CANCELLED" in str(error) and "cancellation of all jobs" in str(error):
                raise KeyboardInterrupt from None  # which is what PySpark makes of Ctrl-C
            cause = getattr(error, "getCondition", lambda: None)() or type(error).__name__
            raise EngineError(
                f"Spark stopped with {cause}. Check that the source can be read to its end."
            ) from None
        finally:
            logging.root.removeFilter(_is_not_from_py4j)


def _is_not_from_py4j(record: logging.LogRecord) -> bool:
    """It logs a traceback of each error that it raises, also on Ctrl-C."""
    return "py4j" not in record.pathname


def _as_id(frame: Any, column: str, data_type: Any, name: str, label: str) -> str:
    """Refuses ids of which one person could have two, or two people one."""
    plain, type_name = _plain(column, data_type), data_type.typeName()
    if type_name == "binary":
        return bytes_as_id(f"hex({column})", plain, SPARK)
    if _kind(data_type) is Kind.TEXT and not type_name.startswith(("string", "varchar", "char")):
        raise unfit_id(name, label, data_type.simpleString())
    rounded = is_rounded(column, 32 if type_name == "float" else 64)
    if _kind(data_type) is Kind.NUMBER and frame.where(rounded).take(1):
        raise rounded_id(name, label)
    if "collate" in data_type.simpleString():
        (differ,) = frame.selectExpr(f"count(DISTINCT {column}) <> count(DISTINCT {plain})").first()
        if differ:
            raise respelled_id(name, label)
    return plain


def _kind(data_type: Any) -> Kind:
    if data_type.typeName() == "decimal" and data_type.scale == 0:
        return Kind.INTEGER
    return _KIND_OF_TYPE.get(data_type.typeName(), Kind.TEXT)


def _plain(column: str, data_type: Any) -> str:
    if data_type.typeName() == "timestamp":  # as UTC, whatever the session's time zone
        since_1970 = f"make_dt_interval(0, 0, 0, CAST(unix_micros({column}) AS DECIMAL(19, 0)) * 0.000001)"
        return f"IF(unix_micros({column}) {_YEARS_1_TO_9999}, TIMESTAMP_NTZ'1970-01-01' + {since_1970}, NULL)"
    if _kind(data_type) is not Kind.TEXT or data_type.simpleString() == "string":
        return column
    # Under another collation one row would choose the spelling of a key.
    return f"CAST({column} AS STRING COLLATE UTF8_BINARY)"
