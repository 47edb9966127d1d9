"""Sources that live in an engine of their own: PostgreSQL tables, and Spark tables and frames."""

import os
import re
from dataclasses import field
from urllib.parse import quote, unquote

from hushstat.errors import InputError
from hushstat.records import record

SPARK_PREFIX = "spark:"
_SCHEME = re.compile(r"^postgres(?:ql)?(?:\+\w+)?://")  # SQLAlchemy adds its driver's name
_NOT_FOR_LIBPQ = ("table", "pgbouncer")  # hosts of poolers put the second in the URLs that they give out
_POSTGRES_URL = re.compile(
    r"postgresql://(?:[^@/]*@)?(?P<server>[^@/?]*)(?:/(?P<database>[^@?]*))?\?(?P<settings>.*)",
    re.DOTALL,
)
_HOSTS = re.compile(r"(?:(?:\[[^\]]*\]|[^:,]*)(?::[0-9]*)?(?:,|$))*")


@record
class PostgresTable:
    """`postgresql://user:password@host:port/database?table=name`, with any other setting that libpq knows."""

    url: str = field(repr=False)  # without the table, and with the password
    database: str  # without the user and the password
    table: str

    @property
    def name(self) -> str:
        return f"{self.database}?table={self.table}"


def home_engine(source: object) -> str | None:
    """The engine that holds a source. None for files and frames in this process."""
    if isinstance(source, str) and _SCHEME.match(source):
        return "postgres"
    return "spark" if is_spark_frame(source) or spark_table(source) is not None else None


def is_spark_frame(source: object) -> bool:
    return type(source).__module__.startswith("pyspark.sql") and hasattr(type(source), "sparkSession")


def spark_table(source: object) -> str | None:
    """The name in `spark:sales.purchases`."""
    is_table = isinstance(source, str) and source.startswith(SPARK_PREFIX)
    is_table = is_table and not re.search("(?<!`file)://", str(source))  # a URL can hold a password
    return str(source).removeprefix(SPARK_PREFIX) if is_table else None


def postgres_table(url: str) -> PostgresTable:
    url = _SCHEME.sub("postgresql://", url)
    parts = _POSTGRES_URL.fullmatch(url)
    pairs = [pair.partition("=") for pair in parts["settings"].split("&") if pair] if parts else []
    settings = {unquote(key): unquote(value) for key, _, value in pairs}
    # A password with an unescaped mark would spill into the other parts, which are shown and stored.
    if not parts or not settings.get("table") or not _HOSTS.fullmatch(parts["server"]):
        raise InputError(
            "Write a PostgreSQL source as postgresql://user@host:5432/database?table=name. Put the password "
            "in PGPASSWORD or ~/.pgpass, or percent-encode its @, / and ?."
        )

    def setting(key: str, variable: str, in_url: str = "") -> str:
        return settings.get(key) or unquote(in_url) or os.environ.get(variable, "")

    host, port = re.findall("(?s)^(.*?)(?::([0-9]*))?$", parts["server"])[0]
    host = setting("host", "PGHOST", host) or settings.get("hostaddr") or setting("service", "PGSERVICE")
    server = f"{quote(host, safe='[]:,')}:{setting('port', 'PGPORT', port) or 5432}"
    database = quote(setting("dbname", "PGDATABASE", parts["database"] or ""), safe="")
    others = "&".join("".join(pair) for pair in pairs if unquote(pair[0]) not in _NOT_FOR_LIBPQ)
    return PostgresTable(
        url[: parts.start("settings") - 1] + (f"?{others}" if others else ""),
        f"postgresql://{server}/{database}",
        settings["table"],
    )
