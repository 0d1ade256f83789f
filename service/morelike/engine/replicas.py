"""This server's copies of all collections."""

import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from morelike.core.errors import FailedPreconditionError, InvalidArgumentError, NotFoundError
from morelike.engine.replica import Replica, snapshot_name
from morelike.state.changes import Head
from morelike.state.collections import CollectionRecord
from morelike.state.state import State
from morelike.store.rows import View

T = TypeVar("T")


class Replicas:
    """One for each edition, so a re-extracted collection is loaded before it starts to serve."""

    def __init__(self, state: State, snapshots: Path) -> None:
        self._state = state
        self._snapshots = snapshots
        self._lock = threading.Lock()
        self._by_edition: dict[str, Replica] = {}
        self._by_name: dict[str, Replica] = {}

    @property
    def rebuilding(self) -> bool:
        """Whether a copy has lost its place in Redis's history, and is not yet whole again."""
        return any(replica.lost for replica in list(self._by_edition.values()))

    def using(self, collection: str, action: Callable[[Replica], T]) -> T:
        """Run an action that reads Redis. It runs again if the name has another edition now."""
        replica = self._by_name.get(collection) or self._serving(collection)
        while True:
            try:
                return action(replica)
            except (NotFoundError, FailedPreconditionError, InvalidArgumentError):
                if replica is (replica := self._serving(collection)):
                    raise

    def current(self, collection: str) -> tuple[Replica, View]:
        return self.using(collection, lambda replica: (replica, replica.view_with([])))

    def follow(self) -> None:
        """Catch up with every collection, so that the next read need not."""
        self._each(Replica.follow)

    def maintain(self) -> None:
        self._each(Replica.maintain)
        with self._lock:
            living = {edition.record.edition for edition in self._state.collections.editions()}
            self._by_edition = {k: v for k, v in self._by_edition.items() if k in living}
            held = self._by_name.items()
            self._by_name = {k: v for k, v in held if v.collection.edition in living}
        names = set(map(snapshot_name, living))
        for file in self._snapshots.glob("*"):
            if file.stem not in names:
                file.unlink(missing_ok=True)

    def save(self) -> None:
        for replica in list(self._by_edition.values()):
            replica.save()

    def _each(self, action: Callable[[Replica, Head], None]) -> None:
        for record, head in self._state.collections.editions():
            # It may be deleted meanwhile, or belong to another release. A read says which.
            with suppress(NotFoundError, FailedPreconditionError, InvalidArgumentError):
                action(self._replica(record), head)

    def _serving(self, collection: str) -> Replica:
        replica = self._replica(self._state.collections.get(collection))
        with self._lock:
            self._by_name[collection] = replica
        return replica

    def _replica(self, record: CollectionRecord) -> Replica:
        with self._lock:
            if record.edition not in self._by_edition:
                self._by_edition[record.edition] = Replica(self._state, record, self._snapshots)
            return self._by_edition[record.edition]
