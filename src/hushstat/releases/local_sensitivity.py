"""How far one person moves a statistic of the data at hand. For the owner's eyes, never for noise."""

from collections.abc import Callable
from typing import Any


def _kept(operation: Callable[..., Any]) -> Callable[..., Any]:
    def method(*numbers: Any) -> Any:
        result = operation(*numbers)
        return LocalSensitivity(result) if isinstance(result, float) else result

    return method


class LocalSensitivity(float):
    """A figure that depends on the people in the data, which `hs.laplace` therefore refuses.

    Doubling it to be safe leaves it just as revealing, so arithmetic keeps the kind.
    """

    __add__ = __radd__ = _kept(float.__add__)
    __mul__ = __rmul__ = _kept(float.__mul__)
    __sub__ = _kept(float.__sub__)
    __truediv__ = _kept(float.__truediv__)
    __pow__ = _kept(float.__pow__)
    __abs__ = _kept(float.__abs__)
    __round__ = _kept(float.__round__)
