"""Sessions: a log of labels, each with its own copy of the labelled image's features.

A concept is a saved copy of such a log, under an id from `concept_id`.
"""

import hashlib
import secrets
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

import msgspec

from morelike.core.errors import NotFoundError
from morelike.core.resources import Box
from morelike.state.changes import Head, parse_head
from morelike.state.connection import Database, prefix
from morelike.state.encoding import moment, pack, pack_blobs, request_key

UPLOADED = ""
_CONCEPT = "concept:"
_TAG_LENGTH = 16
_BATCH = 50

_decode_note = msgspec.msgpack.Decoder(tuple[Box | None, str]).decode


class Label(NamedTuple):
    """`sign` is 1 for relevant, -1 for irrelevant and 0 for taken back or purged.

    With a `box`, the record describes that part alone. With `text`, it is the words' embedding.
    """

    id: str
    sign: int
    record: bytes = b""
    box: Box | None = None
    text: str = ""


@dataclass(frozen=True)
class SessionState:
    """A session as one call saw it. `stamp` identifies the whole log.

    `version`, `threshold` and `calibrated` are a concept's.
    """

    id: str
    user: str
    created: datetime
    expires: datetime
    etag: str
    stamp: str
    log: Sequence[Label]
    head: Head
    version: int
    threshold: float
    calibrated: bool

    @property
    def public_id(self) -> str:
        """The concept's name, or the session's id without its owner."""
        return self.id[len(_CONCEPT) if self.id.startswith(_CONCEPT) else _TAG_LENGTH :]

    def labels(self, length: int | None = None) -> list[Label]:
        """The labels that stood after `length` entries of the log: the latest for each image."""
        latest = {label.id or n: label for n, label in enumerate(self.log[:length]) if label.record}
        return [label for label in latest.values() if label.sign]


def _tag(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:_TAG_LENGTH]


def session_id(owner: str, public_id: str) -> str:
    """The name of the owning API key is part of the id, so no other key can reach the session."""
    return _tag(owner) + public_id


def concept_id(name: str) -> str:
    return _CONCEPT + name


def _packed(labels: Iterable[Label]) -> bytes:
    fields = []
    for id, sign, record, box, text in labels:
        fields += [id.encode(), b"%d" % sign, record, pack((box, text)) if box or text else b""]
    return pack_blobs(fields)


def _label(id: bytes | None, sign: bytes | None, record: bytes | None, note: bytes | None) -> Label:
    box, text = _decode_note(note) if note else (None, "")
    return Label((id or b"").decode(), int(sign or 0), record or b"", box, text)


def _state(id: str, reply: Any, known: SessionState | None = None) -> SessionState:
    fields, stamp, kept, entries, head = reply
    user, created, expires, length, epoch, version, threshold, calibrated = fields
    return SessionState(
        id=id,
        user=user.decode(),
        created=moment(created),
        expires=moment(expires),
        etag=f"{int(length)}.{int(epoch)}",
        stamp=stamp.decode(),
        log=[*(known.log[:kept] if known else ()), *(_label(*entry) for entry in entries)],
        head=parse_head(head),
        version=int(version or 0),
        threshold=float(threshold or 0),
        calibrated=calibrated == b"1",
    )


def _held(known: SessionState | None) -> tuple[int, str]:
    return (len(known.log), known.stamp) if known else (0, "")


class Sessions:
    """Given the `known` state of a session, a call fetches only the entries that are new."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def create(
        self,
        edition: str,
        owner: str,
        user: str,
        seconds: float,
        start: Sequence[Label] | str,
        request_id: str,
    ) -> SessionState:
        """Start from labels, or as a copy of the concept with that id."""
        id = session_id(owner, secrets.token_hex(16))
        request = request_key(request_id, "query", edition.partition(":")[0], owner, user)
        listing, ttl = f"{_tag(owner)}{_tag(user)}:{id}", max(1, round(seconds * 1000))
        contents = (start, b"") if isinstance(start, str) else ("", _packed(start))
        standing, reply = self._database.run(
            "sessions", "create", edition, request, id, listing, user, ttl, *contents
        )
        return _state(standing.decode(), reply)

    def read(self, edition: str, id: str, known: SessionState | None = None) -> SessionState:
        return _state(id, self._database.run("sessions", "read", edition, id, *_held(known)), known)

    def label(
        self,
        edition: str,
        id: str,
        known: SessionState | None,
        labels: Sequence[Label],
        etag: str,
        request_id: str,
    ) -> SessionState:
        """Apply all of the labels or none, and restart the session's time to live."""
        arguments = request_key(request_id, "feedback", id), id, *_held(known), etag
        reply = self._database.run("sessions", "label", edition, *arguments, _packed(labels))
        return _state(id, reply, known)

    def save(
        self,
        edition: str,
        session: SessionState,
        name: str,
        threshold: float,
        calibrated: bool,
        replace: bool,
        request_id: str,
    ) -> SessionState:
        """Keep a copy of the session as a concept."""
        id = concept_id(name)
        request = request_key(request_id, "save", edition.partition(":")[0], id)
        arguments = session.id, session.stamp, id, threshold, int(calibrated), int(replace)
        return _state(id, self._database.run("sessions", "save", edition, request, *arguments))

    def delete(self, generation: str, id: str, request_id: str) -> None:
        request = request_key(request_id, "delete", generation, id)
        self._database.run("sessions", "delete", generation, request, id)

    def after(
        self, generation: str, owner: str | None, user: str, last: str, count: int
    ) -> tuple[list[str], str]:
        """The ids of up to `count` sessions, and the place to go on from."""
        start = "" if owner is None else _tag(owner) + (user and _tag(user))
        bounds = (f"({max(start, last)}", f"({start}~")
        found = self._database.call(
            "ZRANGEBYLEX", prefix(generation) + "sessions", *bounds, "LIMIT", 0, count + 1
        )
        listings = [listing.decode() for listing in found[:count]]
        ids = [listing.partition(":")[2] for listing in listings]
        return ids, listings[-1] if len(found) > count else ""

    def concept_names(self, generation: str) -> list[str]:
        found = self._database.call("ZRANGE", prefix(generation) + "concepts", 0, -1)
        return [name.decode() for name in found]

    def every_id(self, generation: str) -> Iterator[list[str]]:
        """The ids of all sessions and then of all concepts, in batches."""
        last = None
        while last != "":
            ids, last = self.after(generation, None, "", last or "", _BATCH)
            yield ids
        yield list(map(concept_id, self.concept_names(generation)))

    def living(self, edition: str, ids: Iterable[str]) -> Iterator[SessionState]:
        for id in ids:
            try:
                yield self.read(edition, id)
            except NotFoundError:
                continue

    def purge(self, generation: str, image_ids: Sequence[str]) -> None:
        """Take these images' labels and features out of every session and concept."""
        # Concepts come first as well as last, since one may be reopened meanwhile.
        concepts = list(map(concept_id, self.concept_names(generation)))
        for batches in ([concepts], self.every_id(generation)):
            for ids in filter(None, batches):
                self._database.run("sessions", "purge", generation, pack(ids), pack(image_ids))

    def unlist_expired(self, generation: str) -> None:
        while self._database.run("sessions", "unlist_expired", generation, 1000):
            pass

    def dump(self, edition: str, id: str) -> list[bytes]:
        """The hash's fields and values in turn, or nothing if it is gone."""
        return list(self._database.run("sessions", "dump", edition, id) or ())

    def restore(self, edition: str, id: str, fields: list[bytes]) -> None:
        self._database.run("sessions", "restore", edition, id, pack_blobs(fields))
