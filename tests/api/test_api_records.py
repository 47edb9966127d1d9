"""A record must behave as the frozen dataclass that it stands in for."""

import copy
from dataclasses import FrozenInstanceError, asdict, dataclass, field, replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hushstat.records import record


def defined(decorator):
    @decorator
    class Base:
        a: int
        b: int = field(default=1, compare=False)

    @decorator
    class Thing(Base):
        c: tuple = field(default_factory=tuple, repr=False)
        d: int = field(default=2, kw_only=True)
        twice: int = field(init=False)

        def __post_init__(self):
            object.__setattr__(self, "twice", 2 * self.a)

    return Thing


KINDS = defined(record), defined(dataclass(frozen=True))
SMALL = st.integers(0, 1)
CALLS = st.tuples(st.lists(SMALL, max_size=4), st.dictionaries(st.sampled_from([*"abcde", "twice"]), SMALL))


def observed(kind, calls):
    try:
        one, other = (kind(*ordered, **named) for ordered, named in calls)
    except TypeError:
        return None
    return repr(one), asdict(one), one == other, len({one, other}), repr(replace(copy.deepcopy(one), a=7))


@given(
    st.tuples(CALLS, CALLS)
    | st.tuples(*[st.tuples(st.lists(SMALL, min_size=1, max_size=3), st.just({}))] * 2)
)
def test_a_record_is_made_shown_and_compared_as_a_dataclass_is(calls):
    assert observed(KINDS[0], calls) == observed(KINDS[1], calls)


def test_a_record_cannot_be_changed():
    thing = KINDS[0](1)
    with pytest.raises(FrozenInstanceError):
        thing.a = 2
    with pytest.raises(FrozenInstanceError):
        del thing.a


def test_records_of_different_classes_differ():
    assert KINDS[0](1) != defined(record)(1)
