import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from morelike.engine.cores import Cores
from support.processes import eventually

ALLOWED = os.sched_getaffinity(0)


def test_threads_keep_to_cores_of_their_own_only_while_calls_wait():
    cores, count = Cores(), len(ALLOWED)
    opened, together = threading.Event(), threading.Barrier(count, timeout=30)

    def where():
        opened.wait()
        together.wait()
        return frozenset(os.sched_getaffinity(0))

    with ThreadPoolExecutor(8 * count) as callers:
        crowd = [callers.submit(cores.compute, where) for _ in range(8 * count)]
        eventually(lambda: len(cores._calls) == len(crowd))
        opened.set()
        assert {call.result() for call in crowd} >= {frozenset([core]) for core in ALLOWED}
        assert list(callers.map(cores.compute, [where] * count)) == [ALLOWED] * count


def test_a_failed_call_raises_in_its_caller_and_no_longer_counts():
    cores = Cores()
    for _ in range(len(ALLOWED) + 1):
        with pytest.raises(ZeroDivisionError):
            cores.compute(lambda: 1 / 0)
    assert cores.compute(lambda: os.sched_getaffinity(0)) == ALLOWED
