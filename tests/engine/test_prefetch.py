import threading
from itertools import count

import pytest
from hypothesis import given
from hypothesis import strategies as st

from maskstream_core.engine.support.prefetch import prefetch


@given(st.lists(st.integers()), st.integers(1, 12))
def test_results_come_in_order(items, threads):
    assert list(prefetch(str, items, threads)) == [(item, str(item)) for item in items]


def test_items_are_worked_on_together():
    meeting = threading.Barrier(3, timeout=30)
    assert sorted(place for _, place in prefetch(lambda item: meeting.wait(), range(3), 3)) == [0, 1, 2]


def test_only_a_few_items_are_drawn_before_their_turn():
    source = count()
    assert next(prefetch(str, source, 2)) == (0, "0")
    assert next(source) == 3


@pytest.mark.parametrize("broken", ["source", "work"])
def test_what_came_before_a_failure_is_kept(broken):
    items = (6 // n for n in (3, 2, 0)) if broken == "source" else (2, 3, 0)
    done = []
    with pytest.raises(ZeroDivisionError):
        done.extend(prefetch(lambda item: 6 // item, items, 4))
    assert done == [(2, 3), (3, 2)]
