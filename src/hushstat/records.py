"""Frozen dataclasses that are quick to define.

`dataclass(frozen=True)` compiles six methods for each class as its module is imported, which came to a
seventh of a small release's time. A record's methods are written once, here, and behave alike.
"""

from dataclasses import MISSING, Field, FrozenInstanceError, dataclass, field, fields
from operator import attrgetter
from typing import Any, TypeVar, dataclass_transform

T = TypeVar("T")


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def record(cls: type[T]) -> type[T]:
    """As `dataclass(frozen=True)`. A record's subclasses with further fields must be records too."""
    cls.__doc__ = cls.__doc__ or cls.__name__  # or else one is made from its signature, slowly
    made: Any = dataclass(init=False, repr=False, eq=False)(cls)
    own = fields(made)
    compared = attrgetter("__class__", *(one.name for one in own if one.compare))

    def equal(self: T, other: object) -> Any:
        return compared(self) == compared(other) if type(other) is type(self) else NotImplemented

    def shown(self: T) -> str:
        values = [f"{one.name}={getattr(self, one.name)!r}" for one in own if one.repr]
        return f"{type(self).__qualname__}({', '.join(values)})"

    methods = {"__eq__": equal, "__hash__": lambda self: hash(compared(self)), "__repr__": shown}
    methods |= {"__init__": _initialiser(made, own), "__setattr__": _refuse, "__delattr__": _refuse}
    for name, method in methods.items():
        if vars(cls).get(name) is None:
            setattr(cls, name, method)
    return cls


def _initialiser(cls: type, own: tuple["Field[Any]", ...]) -> Any:
    taken = {one.name for one in own if one.init}
    in_order = [one.name for one in own if one.init and not one.kw_only]
    defaults = {one.name: one.default for one in own if one.init}
    factories = {one.name: one.default_factory for one in own if one.default_factory is not MISSING}
    required = {name for name in taken - factories.keys() if defaults[name] is MISSING}
    has_check = hasattr(cls, "__post_init__")

    def initialise(self: Any, /, *ordered: object, **named: object) -> None:
        given = dict(zip(in_order, ordered, strict=False), **named)
        if len(given) != len(ordered) + len(named) or not required <= given.keys() <= taken:
            raise TypeError(f"{cls.__name__} takes {sorted(taken)}, once each, and needs {sorted(required)}.")
        vars(self).update(defaults, **given)
        for name, factory in factories.items():
            if name not in given:
                vars(self)[name] = factory()
        if has_check:
            self.__post_init__()

    return initialise


def _refuse(self: object, name: str, *_: object) -> None:
    raise FrozenInstanceError(f"cannot change field {name!r}")
