"""Accepting pictures, and waiting until workers have made them searchable."""

import queue
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from typing import NamedTuple

from morelike.core.errors import (
    AlreadyExistsError,
    ConflictError,
    DeadlineError,
    InvalidArgumentError,
    MorelikeError,
)
from morelike.core.metadata import check_text, encode_metadata, shown
from morelike.core.resources import Change, ImageInfo, Vector
from morelike.extraction.sandbox.decoders import Sandbox
from morelike.extraction.vectors import record_of
from morelike.presets import load_preset
from morelike.runtime.turns import waiting
from morelike.services.images.duplicates import Duplicates
from morelike.services.sessions.examples import check_kind
from morelike.storage.entries import Preview
from morelike.storage.jobs import BULK_QUEUE, SINGLE_QUEUE
from morelike.storage.storage import Storage

# A waiting add looks again after a tenth of the time that it has waited, within these bounds.
_SHORTEST_POLL_SECONDS = 0.02
_LONGEST_POLL_SECONDS = 1.0
# However many adds wait, they look at most this often in all.
_POLLS_A_SECOND = 200
_STREAM_WINDOW = 256


@dataclass(frozen=True)
class Add:
    """With `metadata` None, an image that exists keeps its own."""

    collection: str
    id: str
    data: bytes | Vector
    metadata: Mapping[str, object] | None = None
    wait: bool = True
    request_id: str = ""
    preview: bytes = b""
    reject_duplicate: bool = False
    only_if_absent: bool = False


class Outcome(NamedTuple):
    id: str
    result: ImageInfo | MorelikeError


class _Ticket(NamedTuple):
    collection_uid: str
    id: str
    version: str
    wait: bool


class Ingestion:
    """`wanted` tells whether the caller is still there. An accepted add goes on without it."""

    def __init__(
        self, storage: Storage, inspector: Sandbox, duplicates: Duplicates, most_jobs: int
    ) -> None:
        self._duplicates = duplicates
        self._most_jobs = most_jobs
        self._storage = storage
        self._inspector = inspector
        self._sleeping: set[_Ticket] = set()

    def add(self, add: Add, wanted: Callable[[], bool]) -> Callable[[], ImageInfo]:
        """Accept a picture. The function that this returns waits for it, without its bytes."""
        ticket = self._accept(add, SINGLE_QUEUE)

        def settled() -> ImageInfo:
            result = self._await(ticket, wanted)
            if isinstance(result, MorelikeError):
                raise result
            return result

        return settled

    def add_stream(
        self,
        adds: Iterable[Add | Outcome],
        wanted: Callable[[], bool],
        turn: Callable[[], AbstractContextManager[None]],
    ) -> Iterator[Outcome]:
        """One outcome for each add, in order. Adds are accepted up to a window ahead of those."""
        accepted: queue.Queue[_Ticket | Outcome | Exception | None] = queue.Queue(_STREAM_WINDOW)

        def hand_over(item: _Ticket | Outcome | Exception | None) -> bool:
            while wanted():
                with suppress(queue.Full):
                    accepted.put(item, timeout=1)
                    return True
            return False

        def accept(add: Add | Outcome) -> _Ticket | Outcome:
            with turn():
                return self._try_accept(add)

        def accept_all() -> None:
            try:
                if all(hand_over(accept(add)) for add in adds):
                    hand_over(None)
            except Exception as error:
                hand_over(error)

        threading.Thread(target=accept_all, daemon=True).start()
        while wanted():
            try:
                item = accepted.get(timeout=1)
            except queue.Empty:
                continue
            if item is None:
                return
            if isinstance(item, Exception):
                raise item
            yield item if isinstance(item, Outcome) else Outcome(item.id, self._await(item, wanted))

    def _try_accept(self, add: Add | Outcome) -> _Ticket | Outcome:
        if isinstance(add, Outcome):
            return add
        try:
            return self._accept(add, BULK_QUEUE)
        except (InvalidArgumentError, AlreadyExistsError) as error:
            return Outcome(add.id, error)

    def _accept(self, add: Add, queue: str) -> _Ticket:
        check_text(add.id)
        metadata = b"" if add.metadata is None else encode_metadata(add.metadata)
        collection, images = self._storage.collections.get(add.collection), self._storage.images
        collection_uid, preset = collection.collection_uid, load_preset(collection.preset)
        collection.check_fingerprint(preset.fingerprint)
        check_kind(preset, collection.name, isinstance(add.data, Vector))
        if add.only_if_absent and (add.reject_duplicate or isinstance(add.data, Vector)):
            raise InvalidArgumentError(
                "only_if_absent goes with neither a vector nor reject_duplicate"
            )
        if isinstance(add.data, Vector):
            if add.reject_duplicate:
                raise InvalidArgumentError(
                    "copies are found by their pixels, and a vector has none"
                )
            vector, preview = Change(add.id, record_of(add.data.values), metadata), None
            if add.preview:
                rendered = self._inspector.render(add.preview)
                preview = Preview(rendered.rendition, rendered.width, rendered.height)
            size = len(add.data.values)
            version = images.put(collection_uid, [vector], size, add.request_id, preview)
        elif add.preview:
            raise InvalidArgumentError("a preview goes with a vector; a picture is its own preview")
        elif add.reject_duplicate:
            picture = add.id, add.data, metadata, add.request_id
            version = self._duplicates.add_unless_copy(add.collection, *picture)
        else:
            self._inspector.inspect(add.data)
            how = queue, self._most_jobs, add.request_id, add.only_if_absent
            version = images.add(collection_uid, add.id, add.data, metadata, *how)
        return _Ticket(collection_uid, add.id, version, add.wait)

    def _await(self, ticket: _Ticket, wanted: Callable[[], bool]) -> ImageInfo | MorelikeError:
        began = time.monotonic()
        while True:
            [entry] = self._storage.images.read(ticket.collection_uid, [ticket.id], ticket.wait)
            if entry is None:
                return ConflictError(f"image {shown(ticket.id)} was removed by a later call")
            if not entry.is_pending(ticket.version):
                return (
                    self._storage.images.failure(ticket.collection_uid, ticket.id, ticket.version)
                    or entry.info()
                )
            if not ticket.wait:
                return entry.info()
            if not wanted():
                raise DeadlineError("the image is still queued; see `morelike status`")
            self._pause(ticket, time.monotonic() - began)

    def _pause(self, ticket: _Ticket, waited: float) -> None:
        seconds = max(_SHORTEST_POLL_SECONDS, waited / 10, len(self._sleeping) / _POLLS_A_SECOND)
        with waiting():
            self._sleeping.add(ticket)
            time.sleep(min(seconds, _LONGEST_POLL_SECONDS))
            self._sleeping.discard(ticket)
