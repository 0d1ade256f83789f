"""The few threads that do a server's arithmetic."""

import itertools
import os
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext, suppress
from typing import TypeVar

from morelike.core.processes import core_count

T = TypeVar("T")


@contextmanager
def _on_one_core(number: int) -> Iterator[None]:
    """Keep this thread on one of the cores that it may use, unless the host refuses."""
    allowed = sorted(os.sched_getaffinity(0))
    with suppress(OSError):
        os.sched_setaffinity(0, [allowed[number % len(allowed)]])
    try:
        yield
    finally:
        with suppress(OSError):
            os.sched_setaffinity(0, allowed)


class Cores:
    """One thread for each core. More would fight for the interpreter, and starve health checks.

    Such threads wake each other all the time, so Linux tends to stack them on one core while
    another idles. Hence each keeps to a core of its own while calls wait. At other times it is free
    to move away from whatever else the host runs.
    """

    def __init__(self) -> None:
        self._count = core_count()
        self._thread = threading.local()
        self._calls: set[object] = set()
        numbers = itertools.count()
        self._pool = ThreadPoolExecutor(
            self._count, initializer=lambda: setattr(self._thread, "number", next(numbers))
        )

    def compute(self, work: Callable[[], T]) -> T:
        """Run it on one of the threads. It must not call this again, nor start a thread."""

        def run() -> T:
            is_crowded = sys.platform == "linux" and len(self._calls) > self._count
            with _on_one_core(self._thread.number) if is_crowded else nullcontext():
                return work()

        self._calls.add(run)
        try:
            return self._pool.submit(run).result()
        finally:
            self._calls.remove(run)
