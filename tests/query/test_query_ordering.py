"""Groups are sorted a column at a time, to the order that sorting them whole would give."""

from hypothesis import given
from hypothesis import strategies as st

from hushstat.query.keys import key_order
from hushstat.query.ordering import distinct_sorted

TEXTS = st.none() | st.text("a1'\"\\, ", max_size=3)
INTEGERS = st.integers(-2, 2) | st.sampled_from([2**63, -(2**70)])


@given(st.lists(st.tuples(INTEGERS, TEXTS), min_size=1))
def test_groups_come_once_each_in_the_order_of_their_keys(groups):
    columns = distinct_sorted(list(zip(*groups, strict=True)))
    assert list(zip(*columns, strict=True)) == sorted(set(groups), key=key_order)


@given(st.lists(st.tuples(TEXTS, TEXTS), min_size=1))
def test_listed_groups_keep_the_order_that_stored_fingerprints_have(groups):
    columns = distinct_sorted(list(zip(*groups, strict=True)), repr)
    assert list(zip(*columns, strict=True)) == sorted(set(groups), key=repr)
