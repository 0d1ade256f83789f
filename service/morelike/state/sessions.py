"""Sessions: a log of labels, each with its own copy of the labelled image's features."""

import hashlib
import secrets
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from morelike.core import limits
from morelike.core.errors import NotFoundError
from morelike.state.changes import Head, parse_head
from morelike.state.connection import Database, prefix
from morelike.state.encoding import moment, pack, request_key

UPLOADED = ""
_PURGE_BATCH = 50


class Label(NamedTuple):
    """`sign` is 1 for relevant, -1 for irrelevant and 0 for taken back or purged."""

    id: str
    sign: int
    record: bytes


@dataclass(frozen=True)
class SessionState:
    """A session as one call saw it. `stamp` identifies the whole log."""

    id: str
    user: str
    created: datetime
    expires: datetime
    etag: str
    stamp: str
    log: Sequence[Label]
    head: Head

    def labels(self, version: int | None = None) -> list[Label]:
        """The labels that stood after `version` entries of the log: the latest for each image."""
        latest = {label.id: label for label in self.log[:version] if label.record}
        return [label for label in latest.values() if label.sign]


def _user_prefix(user: str) -> str:
    return hashlib.sha256(user.encode()).hexdigest()[:16] + ":"


def _state(id: str, reply: Any, known: SessionState | None) -> SessionState:
    (user, created, expires, length, epoch), stamp, kept, entries, head = reply
    log = list(known.log[:kept]) if known else []
    log += [
        Label((i or b"").decode(), int(sign or 0), record or b"") for i, sign, record in entries
    ]
    etag = f"{int(length)}.{int(epoch)}"
    position = parse_head(head)
    return SessionState(
        id, user.decode(), moment(created), moment(expires), etag, stamp.decode(), log, position
    )


def _held(known: SessionState | None) -> tuple[int, str]:
    return (len(known.log), known.stamp) if known else (0, "")


class Sessions:
    """Given the `known` state of a session, a call fetches only the entries that are new."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def create(
        self, generation: str, user: str, seconds: float, id: str, record: bytes, request_id: str
    ) -> SessionState:
        """Start from the stored image `id`, or from `record` with the id `UPLOADED`."""
        session = secrets.token_hex(16)
        request = request_key(request_id, "query", generation, user)
        listing, ttl = _user_prefix(user) + session, max(1, round(seconds * 1000))
        standing, reply = self._database.run(
            "sessions", "create", generation, request, session, listing, user, ttl, id, record
        )
        return _state(standing.decode(), reply, None)

    def read(self, generation: str, id: str, known: SessionState | None = None) -> SessionState:
        reply = self._database.run("sessions", "read", generation, id, *_held(known))
        return _state(id, reply, known)

    def label(
        self,
        generation: str,
        id: str,
        known: SessionState | None,
        signs: Mapping[str, int],
        etag: str,
        request_id: str,
    ) -> SessionState:
        """Apply all of the labels or none, and restart the session's time to live."""
        request = request_key(request_id, "feedback", generation, id)
        bounds = (limits.SESSION_LABELS, limits.SESSION_LABEL_CHANGES)
        arguments = (request, id, *_held(known), etag, pack(list(signs.items())), *bounds)
        return _state(id, self._database.run("sessions", "label", generation, *arguments), known)

    def delete(self, generation: str, id: str, request_id: str) -> None:
        request = request_key(request_id, "delete", generation, id)
        self._database.run("sessions", "delete", generation, request, id)

    def after(
        self, generation: str, user: str, last: str, count: int
    ) -> tuple[Iterator[SessionState], str]:
        """Up to `count` sessions of one user, or of all, and the place to go on from."""
        ids, last = self._listed(generation, user, last, count)
        return self._living(generation, ids), last

    def purge(self, generation: str, image_ids: Sequence[str]) -> None:
        """Take these images' labels and features out of every session."""
        last = None
        while last != "":
            ids, last = self._listed(generation, "", last or "", _PURGE_BATCH)
            self._database.run("sessions", "purge", generation, pack(ids), pack(image_ids))

    def unlist_expired(self, generation: str) -> None:
        while self._database.run("sessions", "unlist_expired", generation, 1000):
            pass

    def _listed(self, generation: str, user: str, last: str, count: int) -> tuple[list[str], str]:
        start = _user_prefix(user) if user else ""
        bounds = (f"({max(start, last)}", f"({start}~")
        found = self._database.call(
            "ZRANGEBYLEX", prefix(generation) + "sessions", *bounds, "LIMIT", 0, count + 1
        )
        listings = [listing.decode() for listing in found[:count]]
        ids = [listing.partition(":")[2] for listing in listings]
        return ids, listings[-1] if len(found) > count else ""

    def _living(self, generation: str, ids: Sequence[str]) -> Iterator[SessionState]:
        for id in ids:
            try:
                yield self.read(generation, id)
            except NotFoundError:
                continue
