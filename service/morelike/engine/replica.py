"""This server's copy of one collection, which follows the change stream."""

import threading
import time
from pathlib import Path

from morelike.core.errors import UnavailableError
from morelike.presets import load_preset
from morelike.state.changes import Head, is_before
from morelike.state.collections import CollectionRecord
from morelike.state.state import State
from morelike.store.rows import Fit, View
from morelike.store.snapshot import load_snapshot, save_snapshot
from morelike.store.store import Store

_CATCH_UP_SECONDS = 10
_SNAPSHOT_SECONDS = 300
# Up to this size a read moves to a new fit itself. A larger store moves in the background.
_PROMPT_REFIT_IMAGES = 1000


class Replica:
    def __init__(self, state: State, collection: CollectionRecord, snapshots: Path) -> None:
        self.collection = collection
        self.preset = load_preset(collection.preset)
        collection.check_fingerprint(self.preset.fingerprint)
        self._state = state
        self._generation = collection.generation
        self._snapshot = snapshots / f"{collection.generation}.zip"
        self._following = threading.Lock()
        self._saving = threading.Lock()
        self._saved: tuple[str, str] | None = None
        self._saved_at = time.monotonic()
        # The store, and a change that it includes with all before it. Replaced as one.
        self._current: tuple[Store, str] | None = None

    def view(self, head: Head) -> View:
        """The collection with every change up to `head`."""
        store = self._reach(head.position, _CATCH_UP_SECONDS)
        if head.fit != store.view.fit.name and len(store.view.alive) <= _PROMPT_REFIT_IMAGES:
            self._refit(store)
        return store.view

    def follow(self, head: Head) -> None:
        self._reach(head.position, -1)

    def maintain(self, head: Head) -> None:
        """The slow work that no read should wait for."""
        store = self._reach(head.position, -1)
        if head.fit != store.view.fit.name:
            self._refit(store)
        store.tidy()
        if time.monotonic() - self._saved_at > _SNAPSHOT_SECONDS:
            self.save()

    def save(self) -> None:
        with self._saving:
            self._saved_at = time.monotonic()
            if self._current:
                store, position = self._current
                view = store.view
                if self._saved != (position, view.fit.name):
                    save_snapshot(self._snapshot, self.preset, view, position)
                    self._saved = position, view.fit.name

    def _reach(self, position: str, timeout: float) -> Store:
        current = self._current
        if current and current[1] == position:
            return current[0]
        if not self._following.acquire(timeout=timeout):
            raise UnavailableError("this server is still loading the collection; try again")
        try:
            store, reached = self._current or self._load()
            while reached != position:
                batch = self._state.changes.since(self._generation, reached)
                if batch is None:
                    store, reached = self._rebuild()
                    continue
                reached, changes = batch
                if changes:
                    store.apply(changes)
                if not changes or not is_before(reached, position):
                    break
            self._current = store, reached
            return store
        finally:
            self._following.release()

    def _load(self) -> tuple[Store, str]:
        loaded = load_snapshot(self._snapshot, self.preset)
        if loaded is None:
            return self._rebuild()
        self._saved = loaded[1], loaded[0].view.fit.name
        return loaded

    def _rebuild(self) -> tuple[Store, str]:
        self._current = None
        head = self._state.changes.head(self._generation)
        fit = self._state.fits.read(self._generation)
        size = self._state.collections.describe(self.collection).ready
        store = Store(self.preset, fit and Fit(*fit), 2 * size)
        for changes in self._state.changes.scan(self._generation):
            store.apply(changes)
        return store, head.position

    def _refit(self, store: Store) -> None:
        if fit := self._state.fits.read(self._generation):
            store.refit(Fit(*fit))
