"""This server's copy of one collection, which follows the change stream."""

import threading
import time
from pathlib import Path
from typing import NamedTuple

from morelike.core.errors import UnavailableError
from morelike.replica.replica import Replica
from morelike.replica.rows import Fit, View
from morelike.replica.snapshot import load_snapshot, save_snapshot
from morelike.replica.store import Store
from morelike.runtime.processes import core_count
from morelike.storage.changes import Head, LostHistoryError
from morelike.storage.collections import CollectionRecord
from morelike.storage.storage import Storage

_LOADING = "this server is still loading the collection; try again"
_CATCH_UP_SECONDS = 10
_SNAPSHOT_SECONDS = 300
# Up to this size a read builds a store itself. A larger one is built in the background.
_PROMPT_REFIT_IMAGES = 1000


class _Copy(NamedTuple):
    """A store that includes the change at `position`, and all before it."""

    store: Store
    position: str


def snapshot_name(feature_version: str) -> str:
    return feature_version.replace(":", "-")


class LocalReplica(Replica):
    def __init__(self, storage: Storage, collection: CollectionRecord, snapshots: Path) -> None:
        super().__init__(storage, collection)
        self._feature_version = collection.feature_version
        self._snapshot = snapshots / f"{snapshot_name(collection.feature_version)}.zip"
        self._following = threading.Lock()
        self._refitting = threading.Lock()
        self._saving = threading.Lock()
        self._saved: tuple[str, str] | None = None
        self._saved_at = time.monotonic()
        self._current: _Copy | None = None

    def view(self, head: Head) -> View:
        store = self._reach(head.position, _CATCH_UP_SECONDS)
        if head.fit != store.view.fit.name and self._is_small():
            self._refit(head.fit)
            store = self._reach(head.position, _CATCH_UP_SECONDS)
        return store.view

    def follow(self, head: Head) -> None:
        self._reach(head.position, -1)

    def maintain(self, head: Head) -> None:
        self._reach(head.position, -1).tidy()
        self._refit(head.fit)
        if time.monotonic() - self._saved_at > _SNAPSHOT_SECONDS:
            self.save()

    def save(self) -> None:
        with self._saving:
            self._saved_at = time.monotonic()
            if self._current:
                store, position = self._current
                view = store.view
                if not len(view):
                    self._snapshot.unlink(missing_ok=True)
                elif self._saved != (position, view.fit.name):
                    save_snapshot(self._snapshot, self.preset, view, position)
                    self._saved = position, view.fit.name

    def _is_small(self) -> bool:
        return (
            self.storage.collections.describe(self.collection.collection_uid).ready
            <= _PROMPT_REFIT_IMAGES
        )

    def _reach(self, position: str, timeout: float) -> Store:
        current = self._current
        if current and current.position == position:
            return current.store
        if not self._following.acquire(timeout=timeout):
            raise UnavailableError(_LOADING)
        try:
            copy = self._current and self._advance(self._current, position)
            while copy is None:
                self.lost = self._current is not None
                if timeout >= 0 and not self._is_small():
                    raise UnavailableError(_LOADING)
                start = (None if self.lost else self._load()) or self._build()
                self._current = start
                copy = self._advance(
                    start, self.storage.changes.head(self._feature_version).position
                )
            self._current, self.lost = copy, False
            return copy.store
        finally:
            self._following.release()

    def _advance(self, copy: _Copy, position: str) -> _Copy | None:
        """None if the copy's last change is not in Redis's history."""
        store = copy.store
        try:
            for reached, changes in self.storage.changes.up_to(
                self._feature_version, copy.position, position
            ):
                if changes:
                    store.apply(changes)
                copy = _Copy(store, reached)
        except LostHistoryError:
            return None
        return copy

    def _load(self) -> _Copy | None:
        loaded = load_snapshot(self._snapshot, self.preset)
        if loaded is None:
            return None
        copy = _Copy(*loaded)
        copy.store.tidy()
        self._saved = copy.position, copy.store.view.fit.name
        return copy

    def _build(self) -> _Copy:
        """A new store from Redis, under the latest fit."""
        head = self.storage.changes.head(self._feature_version)
        fit = self.storage.fits.read(self._feature_version)
        size = self.storage.collections.describe(self.collection.collection_uid).ready
        store = Store(self.preset, fit and Fit(*fit), 2 * size)
        is_serving = self._current is not None and not self.lost
        threads = max(1, core_count() // 2) if is_serving else core_count()
        store.fill(self.storage.changes.scan(self._feature_version), threads)
        store.tidy()
        return _Copy(store, head.position)

    def _refit(self, name: str) -> None:
        """Build a store under a newer fit, while reads and writes go on under the old one."""
        with self._refitting:
            held = self._current.store.view.fit.name if self._current else name
            if held == name or self.storage.fits.name(self._feature_version) in (None, held):
                return
            copy = self._advance(
                self._build(), self.storage.changes.head(self._feature_version).position
            )
            with self._following:
                head = self.storage.changes.head(self._feature_version)
                caught_up = self._advance(copy, head.position) if copy else None
                if caught_up:
                    self._current = caught_up
