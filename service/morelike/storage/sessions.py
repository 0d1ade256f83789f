"""Sessions: a log of labels, each with its own copy of the labelled image's features.

A concept is a saved copy of such a log, under an id from `concept_id`.
"""

import secrets
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, NamedTuple

import msgspec

from morelike.core import limits
from morelike.core.errors import NotFoundError
from morelike.core.resources import Box
from morelike.runtime.turns import checkpoint
from morelike.storage.changes import Changes, Head
from morelike.storage.database.connection import Database
from morelike.storage.database.encoding import (
    TAG_LENGTH,
    moment,
    pack,
    pack_blobs,
    request_key,
    tag,
)

UPLOADED = ""
_CONCEPT = "concept:"
_BATCH = 500

# What to do if a concept of the name exists. "replace" is refused if that has been saved anew since
# the session took its labels.
IfExists = Literal["refuse", "replace", "force"]
# Where a threshold comes from. A "default" one gives way to one that a caller has set earlier.
ThresholdOrigin = Literal["caller", "calibration", "default"]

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

    `version`, `threshold`, `calibrated` and `revision` are a concept's. A purge changes its
    version, and only a save changes its revision.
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
    revision: str

    @property
    def public_id(self) -> str:
        """The concept's name, or the session's id without its owner."""
        return self.id[len(_CONCEPT) if self.id.startswith(_CONCEPT) else TAG_LENGTH :]

    def labels(self, length: int | None = None) -> list[Label]:
        """The labels that stood after `length` entries of the log: the latest for each image."""
        latest = {label.id or n: label for n, label in enumerate(self.log[:length]) if label.record}
        return [label for label in latest.values() if label.sign]


def session_id(owner: str, public_id: str) -> str:
    """The name of the owning API key is part of the id, so no other key can reach the session."""
    return tag(owner) + public_id


def listing_of(owner: str, user: str, id: str) -> str:
    """A session's entry in the sorted list of all, where each owner and user has a range."""
    return f"{tag(owner)}{tag(user)}:{id}"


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


def _held(known: SessionState | None) -> tuple[int, str]:
    return (len(known.log), known.stamp) if known else (0, "")


class Sessions:
    """Given the `known` state of a session, a call fetches only the entries that are new."""

    def __init__(self, database: Database, changes: Changes) -> None:
        self._changes = changes
        self._database = database
        # For the sessions of one API key in one collection.
        self.most_bytes = limits.SESSION_BYTES

    def create(
        self,
        feature_version: str,
        owner: str,
        user: str,
        seconds: float,
        start: Sequence[Label] | str,
        request_id: str,
    ) -> SessionState:
        """Start from labels, or as a copy of the concept with that id."""
        id = session_id(owner, secrets.token_hex(16))
        request = request_key(request_id, "query", feature_version.partition(":")[0], owner, user)
        listing, ttl = listing_of(owner, user, id), max(1, round(seconds * 1000))
        contents = (start, b"") if isinstance(start, str) else ("", _packed(start))
        standing, reply = self._database.write(
            "sessions",
            "create",
            feature_version,
            request,
            id,
            listing,
            user,
            ttl,
            self.most_bytes,
            *contents,
        )
        return self._state(feature_version, standing.decode(), reply)

    def read(
        self, feature_version: str, id: str, known: SessionState | None = None
    ) -> SessionState:
        reply = self._database.run("sessions", "read", feature_version, id, *_held(known))
        return self._state(feature_version, id, reply, known)

    def label(
        self,
        feature_version: str,
        id: str,
        known: SessionState | None,
        labels: Sequence[Label],
        etag: str,
        request_id: str,
    ) -> SessionState:
        """Apply all of the labels or none, and restart the session's time to live."""
        arguments = (
            request_key(request_id, "feedback", id),
            id,
            *_held(known),
            etag,
            self.most_bytes,
        )
        reply = self._database.write(
            "sessions", "label", feature_version, *arguments, _packed(labels)
        )
        return self._state(feature_version, id, reply, known)

    def audit(self, feature_version: str, id: str, drawn: Sequence[str] = ()) -> list[str]:
        """Add to the images that have been drawn for the session's audit, and return them all."""
        arguments = id, pack(drawn), self.most_bytes
        run = self._database.write if drawn else self._database.run
        found = run("sessions", "audit", feature_version, *arguments)
        return [image.decode() for image in found]

    def merge(self, feature_version: str, id: str, name: str) -> SessionState:
        """Bring the labels of the concept `name` into the session. Its own later changes win."""
        reply = self._database.write("concepts", "merge", feature_version, id, concept_id(name))
        return self._state(feature_version, id, reply)

    def save(
        self,
        feature_version: str,
        session: SessionState,
        name: str,
        threshold: float,
        origin: ThresholdOrigin,
        if_exists: IfExists,
        request_id: str,
    ) -> SessionState:
        """Keep a copy of the session as a concept."""
        id = concept_id(name)
        request = request_key(request_id, "save", feature_version.partition(":")[0], id)
        arguments = request, session.id, session.stamp, id, threshold, origin, if_exists
        return self._state(
            feature_version,
            id,
            self._database.write("concepts", "save", feature_version, *arguments),
        )

    def delete(self, collection_uid: str, id: str, request_id: str, version: int = 0) -> None:
        """With a `version`, it raises unless that is still the concept's."""
        request = request_key(request_id, "delete", collection_uid, id)
        has_concepts = self._database.write(
            "sessions", "delete", collection_uid, request, id, version
        )
        if id.startswith(_CONCEPT) and not has_concepts:
            self._changes.drop_events(collection_uid)

    def after(
        self, collection_uid: str, owner: str | None, user: str, last: str, count: int
    ) -> tuple[list[str], str]:
        """The ids of up to `count` sessions, and the place to go on from."""
        start = "" if owner is None else tag(owner) + (user and tag(user))
        bounds = (f"({max(start, last)}", f"({start}~")
        found = self._database.call(
            "ZRANGEBYLEX",
            self._database.prefix(collection_uid) + "sessions",
            *bounds,
            "LIMIT",
            0,
            count + 1,
        )
        listings = [listing.decode() for listing in found[:count]]
        ids = [listing.partition(":")[2] for listing in listings]
        return ids, listings[-1] if len(found) > count else ""

    def concept_names(self, collection_uid: str) -> list[str]:
        found = self._database.call(
            "ZRANGE", self._database.prefix(collection_uid) + "concepts", 0, -1
        )
        return [name.decode() for name in found]

    def every_id(self, collection_uid: str) -> Iterator[list[str]]:
        """The ids of all sessions and then of all concepts, in batches."""
        last = None
        while last != "":
            ids, last = self.after(collection_uid, None, "", last or "", _BATCH)
            yield ids
        yield list(map(concept_id, self.concept_names(collection_uid)))

    def living(self, feature_version: str, ids: Iterable[str]) -> Iterator[SessionState]:
        for id in ids:
            try:
                yield self.read(feature_version, id)
            except NotFoundError:
                continue

    def visit_all(self, script: str, function: str, scope: str) -> None:
        """Pass every session and concept to a function that says how many it had time for."""
        for ids in self.every_id(scope.partition(":")[0]):
            while ids:
                checkpoint()
                del ids[: self._database.run(script, function, scope, pack(ids))]

    def unlist_expired(self, collection_uid: str) -> None:
        while self._database.run("sessions", "unlist_expired", collection_uid, _BATCH):
            pass

    def dump(self, feature_version: str, id: str) -> list[bytes]:
        """The hash's fields and values in turn, or nothing if it is gone."""
        return list(self._database.run("sessions", "dump", feature_version, id) or ())

    def restore(self, feature_version: str, id: str, fields: list[bytes]) -> None:
        self._database.write("sessions", "restore", feature_version, id, pack_blobs(fields))

    def _state(
        self, feature_version: str, id: str, reply: Any, known: SessionState | None = None
    ) -> SessionState:
        """A long log comes in several replies, so that Redis serves others in between."""
        log = list(known.log) if known else []
        while True:
            fields, stamp, kept, entries, head = reply
            user, created, expires, length, epoch, version, threshold, calibrated, revision = fields
            log[kept:] = [_label(*entry) for entry in entries]
            if len(log) == int(length):
                break
            checkpoint()
            reply = self._database.run("sessions", "read", feature_version, id, len(log), stamp)
        return SessionState(
            id=id,
            user=user.decode(),
            created=moment(created),
            expires=moment(expires),
            etag=f"{int(length)}.{int(epoch)}",
            stamp=stamp.decode(),
            log=log,
            head=self._changes.head(feature_version, head),
            version=int(version or 0),
            threshold=float(threshold or 0),
            calibrated=calibrated == b"1",
            revision=(revision or b"").decode(),
        )
