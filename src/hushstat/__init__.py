"""Differentially private statistics, and truth discovery under local privacy.

Names are imported on first use, so that the command starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from hushstat.errors import BudgetExhausted, HushstatError, InputError, LedgerError, Unfinished

if TYPE_CHECKING:
    from hushstat import crowd as crowd
    from hushstat.api.client import connect as connect
    from hushstat.api.laplace import laplace as laplace
    from hushstat.api.protected import Protected as Protected
    from hushstat.api.protected import protect as protect
    from hushstat.api.protected import public as public
    from hushstat.api.statistics import *  # noqa: F403
    from hushstat.owner.sensitivity import local_sensitivity as local_sensitivity
    from hushstat.publications.running import report as report
    from hushstat.publications.running import run as run
    from hushstat.query.builder import col as col
    from hushstat.query.builder import lit as lit
    from hushstat.query.builder import row_count as row_count
    from hushstat.query.builder import when as when
    from hushstat.releases.answering import release as release
    from hushstat.releases.release import Release as Release

_NAMES_BY_MODULE = {
    "releases.answering": "release",
    "api.client": "connect",
    "api.laplace": "laplace",
    "api.protected": "Protected protect public",
    "releases.release": "Release",
    "api.statistics": "count people sum mean mean_per_person std variance median quantile share distinct "
    "covariance correlation regression",
    "owner.sensitivity": "local_sensitivity",
    "publications.running": "run report",
    "query.builder": "col lit row_count when",
}
_MODULES = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names.split()}

__all__ = ["BudgetExhausted", "HushstatError", "InputError", "LedgerError", "Unfinished", "crowd"]
__all__ += _MODULES


def __getattr__(name: str) -> Any:
    if name == "crowd":
        return import_module("hushstat.crowd")
    if name not in _MODULES:
        raise AttributeError(f"module 'hushstat' has no attribute {name!r}")
    return getattr(import_module(f"hushstat.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
