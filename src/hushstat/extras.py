"""Libraries that come with an extra."""

from importlib import import_module
from typing import Any

from hushstat.errors import InputError


def require(module: str, extra: str) -> Any:
    try:
        return import_module(module)
    except ImportError:
        raise InputError(f"This needs {module}. Install it with: pip install 'hushstat[{extra}]'") from None
