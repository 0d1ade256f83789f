"""The stream that reports each settled add to the watchers of a concept.

A bookmark is an entry of the collection's events. A watcher that starts from the beginning first
walks the ids, and then goes on from the entry at which it started, so it misses nothing.
"""

import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import NamedTuple

from cachetools import TTLCache

from morelike.core.concepts import Event
from morelike.core.errors import CursorExpiredError, InvalidArgumentError, NotFoundError
from morelike.core.metadata import decode_metadata
from morelike.runtime.turns import waiting
from morelike.services.concepts.concepts import threshold_of
from morelike.services.page_tokens import decode_token, encode_token
from morelike.services.sessions.fitting import transformed
from morelike.services.sessions.session_models import LoadedSession, SessionModels
from morelike.storage.changes import is_before, is_position
from morelike.storage.collections import CollectionRecord
from morelike.storage.entries import Entry
from morelike.storage.sessions import Label
from morelike.storage.storage import Storage
from morelike.tables import Table, every_row

_SCOPE = "events"
_BATCH = 1000
# Watchers wake together, and the less often the more streams are open, to bound their cost.
_TICK_SECONDS = 0.5
_TICK_SECONDS_A_STREAM = 0.03
_LONGEST_TICK_SECONDS = 3.0
_HEARTBEAT_SECONDS = 5.0
_SHARED_BATCHES = 32


class _Bookmark(NamedTuple):
    """`after` is the last id that the walk has reported, or None once the walk is over."""

    position: str
    after: str | None


@dataclass
class _Batch:
    """What follows one bookmark. If it is all there was, `read_at` says when."""

    start: _Bookmark
    entries: list[tuple[_Bookmark, Entry]]
    end: _Bookmark
    read_at: datetime | None = None
    queued: int = 0
    tables: dict[str, Table] = field(default_factory=dict)


class Watching:
    """Watchers that have caught up share each batch, so one more of them costs only its scoring."""

    def __init__(
        self, storage: Storage, session_models: SessionModels, open_streams: Callable[[], int]
    ) -> None:
        self._open_streams = open_streams
        self._storage = storage
        self._session_models = session_models
        self._lock = threading.Lock()
        self._batches: TTLCache[tuple[str, _Bookmark], _Batch] = TTLCache(_SHARED_BATCHES, 5)
        self._quiet: TTLCache[tuple[str, _Bookmark], _Batch] = TTLCache(1024, _TICK_SECONDS / 2)
        self._frontiers: TTLCache[str, str] = TTLCache(1024, 5)

    def watch(
        self,
        name: str,
        cursor: str,
        from_start: bool,
        threshold: float | None,
        clean: bool,
        wanted: Callable[[], bool],
    ) -> Iterator[list[Event]]:
        """The first event is progress, with the cursor of the starting point."""
        replica, concept = self._session_models.concept(name)
        record = replica.collection
        threshold_of(concept, threshold)
        if cursor:
            bookmark = decode_token(cursor, _SCOPE, _Bookmark, "cursor")
            if not is_position(bookmark.position):
                raise InvalidArgumentError("the cursor is not one that this stream gave")
            self._events(record, bookmark.position, bookmark.position)
        else:
            last = self._storage.changes.last_event(record.collection_uid)
            bookmark = _Bookmark(last, "" if from_start else None)
        yield [Event("progress", encode_token(_SCOPE, bookmark))]
        heartbeat_due = 0.0
        while wanted():
            try:
                batch = self._batch(record, bookmark)
            except (
                NotFoundError,
                CursorExpiredError,
            ):  # The concept or the feature version may be gone.
                current = self._session_models.concept(name).replica.collection
                if current == record:
                    raise
                record = current
                continue
            if batch.end != bookmark or time.monotonic() > heartbeat_due:
                opened = self._session_models.concept(name)
                if opened.replica.collection != record:
                    record = opened.replica.collection
                    continue
                events = self._judge(opened, batch, threshold, clean)
                bookmark = batch.end
                heartbeat_due = time.monotonic() + _HEARTBEAT_SECONDS if batch.read_at else 0
                progress = encode_token(_SCOPE, bookmark)
                checked = Event(
                    "progress", progress, checked_until=batch.read_at, queued=batch.queued
                )
                yield [*events, checked]
            with self._lock:
                is_behind = (record.feature_version, bookmark) in self._batches
            if batch.read_at and not is_behind:
                tick = _TICK_SECONDS_A_STREAM * self._open_streams()
                tick = min(max(_TICK_SECONDS, tick), _LONGEST_TICK_SECONDS)
                with waiting():
                    time.sleep(tick - time.monotonic() % tick)

    def _judge(
        self, opened: LoadedSession, batch: _Batch, threshold: float | None, clean: bool
    ) -> list[Event]:
        replica, concept = opened
        line, events = threshold_of(concept, threshold), []
        if not batch.entries:
            return []

        ranker = self._session_models.ranker(opened)
        view = ranker.view.including(entry.id for _, entry in batch.entries)
        if view.fit.name not in batch.tables:
            ready = [Label(e.id, 0, e.features) for _, e in batch.entries if e.features]
            batch.tables[view.fit.name] = transformed(replica.preset, view, ready)
        images = batch.tables[view.fit.name]
        scores = iter(ranker.model.score(images, every_row(images)).tolist())
        fit, before = ranker.fit_name, batch.start
        for bookmark, entry in batch.entries:
            score = next(scores) if entry.features else 0.0
            if failure := entry.failure:
                # An earlier picture may have an event too, so this cursor must not pass the image.
                cursor = encode_token(_SCOPE, before)
                metadata = decode_metadata(entry.metadata)
                events.append(Event("failed", cursor, entry.id, metadata=metadata, error=failure))
            if entry.features and (clean or score > line) and view.row(entry.id) is not None:
                events.append(
                    Event(
                        kind="match" if score > line else "clean",
                        cursor=encode_token(_SCOPE, bookmark),
                        id=entry.id,
                        image_version=entry.info().version,
                        metadata=decode_metadata(entry.metadata),
                        score=score,
                        threshold=line,
                        concept_version=concept.version,
                        fit=fit,
                    )
                )
            before = bookmark
        return events

    def _batch(self, record: CollectionRecord, bookmark: _Bookmark) -> _Batch:
        if bookmark.after is not None:
            entries, last = self._storage.images.after(
                record.feature_version, None, bookmark.after, _BATCH
            )
            walked = [(bookmark._replace(after=entry.id), entry) for entry in entries]
            return _Batch(bookmark, walked, bookmark._replace(after=last or None))
        key = record.feature_version, bookmark
        with self._lock:
            if batch := self._batches.get(key) or self._quiet.get(key):
                return batch
            # One that is behind the others reads up to where they are, and joins them there.
            frontier = self._frontiers.get(record.feature_version, bookmark.position)
            last = frontier if is_before(bookmark.position, frontier) else ""
            batch = self._read(record, bookmark, last)
            (self._quiet if batch.end == bookmark else self._batches)[key] = batch
            if not last:
                self._frontiers[record.feature_version] = batch.end.position
            return batch

    def _read(self, record: CollectionRecord, bookmark: _Bookmark, last: str) -> _Batch:
        now, queued = (
            datetime.now(UTC),
            self._storage.collections.describe(record.collection_uid).queued,
        )
        events = self._events(record, bookmark.position, last)
        found = self._storage.images.read(record.feature_version, [id for _, id in events])
        bookmarks = [_Bookmark(position, None) for position, _ in events]
        entries = [(where, entry) for where, entry in zip(bookmarks, found, strict=True) if entry]
        is_all = not last and len(events) < _BATCH
        return _Batch(
            bookmark,
            entries,
            bookmarks[-1] if bookmarks else bookmark,
            now if is_all else None,
            queued,
        )

    def _events(self, record: CollectionRecord, position: str, last: str) -> list[tuple[str, str]]:
        events = self._storage.changes.events(record.collection_uid, position, last, _BATCH)
        if events is None:
            raise CursorExpiredError(
                "the cursor has expired, so images after it may be unchecked; watch again from "
                "the start"
            )
        return events
