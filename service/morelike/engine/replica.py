"""This server's copy of one collection, which follows the change stream."""

import threading
import time
from pathlib import Path
from typing import NamedTuple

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


class _Copy(NamedTuple):
    """A store that includes the change at `position`, and all before it."""

    store: Store
    position: str


class Replica:
    def __init__(self, state: State, collection: CollectionRecord, snapshots: Path) -> None:
        self.collection = collection
        self.preset = load_preset(collection.preset)
        collection.check_fingerprint(self.preset.fingerprint)
        self._state = state
        self._generation = collection.generation
        self._snapshot = snapshots / f"{collection.generation}.zip"
        self._following = threading.Lock()
        self._refitting = threading.Lock()
        self._saving = threading.Lock()
        self._saved: tuple[str, str] | None = None
        self._saved_at = time.monotonic()
        self._current: _Copy | None = None

    def view(self, head: Head) -> View:
        """The collection with every change up to `head`."""
        store = self._reach(head.position, _CATCH_UP_SECONDS)
        if head.fit != store.view.fit.name and self._is_small():
            self._refit(head.fit)
            store = self._reach(head.position, _CATCH_UP_SECONDS)
        return store.view

    def follow(self, head: Head) -> None:
        self._reach(head.position, -1)

    def maintain(self, head: Head) -> None:
        """The slow work that no read should wait for."""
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
                if self._saved != (position, view.fit.name):
                    save_snapshot(self._snapshot, self.preset, view, position)
                    self._saved = position, view.fit.name

    def _is_small(self) -> bool:
        return self._state.collections.describe(self.collection).ready <= _PROMPT_REFIT_IMAGES

    def _reach(self, position: str, timeout: float) -> Store:
        current = self._current
        if current and current.position == position:
            return current.store
        if not self._following.acquire(timeout=timeout):
            raise UnavailableError("this server is still loading the collection; try again")
        try:
            self._current = self._advance(self._current or self._load(), position)
            return self._current.store
        finally:
            self._following.release()

    def _advance(self, copy: _Copy, position: str) -> _Copy:
        while copy.position != position:
            batch = self._state.changes.since(self._generation, copy.position)
            if batch is None:
                copy = self._build()
                continue
            reached, changes = batch
            if changes:
                copy.store.apply(changes)
            copy = _Copy(copy.store, reached)
            if not changes or not is_before(reached, position):
                break
        return copy

    def _load(self) -> _Copy:
        loaded = load_snapshot(self._snapshot, self.preset)
        if loaded is None:
            return self._build()
        copy = _Copy(*loaded)
        self._saved = copy.position, copy.store.view.fit.name
        return copy

    def _build(self) -> _Copy:
        """A new store from Redis, under the latest fit."""
        head = self._state.changes.head(self._generation)
        fit = self._state.fits.read(self._generation)
        size = self._state.collections.describe(self.collection).ready
        store = Store(self.preset, fit and Fit(*fit), 2 * size)
        for changes in self._state.changes.scan(self._generation):
            store.apply(changes)
        store.tidy()
        return _Copy(store, head.position)

    def _refit(self, name: str) -> None:
        """Build a store under a newer fit, while reads and writes go on under the old one."""
        with self._refitting:
            held = self._current.store.view.fit.name if self._current else name
            if held == name or self._state.fits.name(self._generation) in (None, held):
                return
            copy = self._advance(self._build(), self._state.changes.head(self._generation).position)
            with self._following:
                head = self._state.changes.head(self._generation)
                self._current = self._advance(copy, head.position)
