"""This server's copies of all collections."""

import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from morelike.core.errors import FailedPreconditionError, InvalidArgumentError, NotFoundError
from morelike.engine.replica import Replica
from morelike.state.changes import Head
from morelike.state.collections import CollectionRecord
from morelike.state.state import State
from morelike.store.rows import View

T = TypeVar("T")


class Replicas:
    def __init__(self, state: State, snapshots: Path) -> None:
        self._state = state
        self._snapshots = snapshots
        self._lock = threading.Lock()
        self._by_name: dict[str, Replica] = {}

    def using(self, collection: str, action: Callable[[Replica], T]) -> T:
        """Run an action that reads Redis. It runs again if the name has a new collection now."""
        if held := self._by_name.get(collection):
            try:
                return action(held)
            except NotFoundError:
                if self._state.collections.get(collection) == held.collection:
                    raise
        return action(self._replica(self._state.collections.get(collection)))

    def current(self, collection: str) -> tuple[Replica, View]:
        def read(replica: Replica) -> tuple[Replica, View]:
            return replica, replica.view(self._state.changes.head(replica.collection.generation))

        return self.using(collection, read)

    def follow(self) -> None:
        """Catch up with every collection, so that the next read need not."""
        self._each(Replica.follow)

    def maintain(self) -> None:
        self._each(Replica.maintain)
        living = {record.generation for record in self._state.collections.all()}
        with self._lock:
            held = self._by_name.items()
            self._by_name = {k: v for k, v in held if v.collection.generation in living}
        for file in self._snapshots.glob("*"):
            if file.stem not in living:
                file.unlink(missing_ok=True)

    def save(self) -> None:
        for replica in list(self._by_name.values()):
            replica.save()

    def _each(self, action: Callable[[Replica, Head], None]) -> None:
        for record in self._state.collections.all():
            # It may be deleted meanwhile, or belong to another release. A read says which.
            with suppress(NotFoundError, FailedPreconditionError, InvalidArgumentError):
                action(self._replica(record), self._state.changes.head(record.generation))

    def _replica(self, record: CollectionRecord) -> Replica:
        with self._lock:
            held = self._by_name.get(record.name)
            if held is None or held.collection != record:
                held = self._by_name[record.name] = Replica(self._state, record, self._snapshots)
            return held
