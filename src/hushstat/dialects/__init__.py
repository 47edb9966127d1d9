"""SQL as text: one builder, and one small object for each engine's way of writing things."""

from hushstat.dialects.dialect import Dialect, Select
from hushstat.dialects.duckdb import DUCKDB
from hushstat.dialects.postgres import POSTGRES
from hushstat.dialects.spark import SPARK

__all__ = ["DUCKDB", "POSTGRES", "SPARK", "Dialect", "Select"]
