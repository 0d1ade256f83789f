"""The list of collections."""

import secrets
from datetime import UTC, datetime

import msgspec

from morelike.core.errors import FailedPreconditionError, NotFoundError
from morelike.core.resources import CollectionInfo
from morelike.state.blobs import Blobs
from morelike.state.connection import ROOT, Database, prefix
from morelike.state.encoding import request_key


class CollectionRecord(msgspec.Struct, frozen=True):
    """`generation` tells this collection from any earlier or later one of the same name."""

    name: str
    generation: str
    preset: str
    fingerprint: str
    created: datetime

    def check_fingerprint(self, fingerprint: str) -> None:
        if fingerprint != self.fingerprint:
            raise FailedPreconditionError(
                f"the features of collection {self.name!r} were made by another version of preset "
                f"{self.preset!r}; run the release that created it, or fill a new collection"
            )


_decode = msgspec.json.Decoder(CollectionRecord).decode


class Collections:
    def __init__(self, database: Database, blobs: Blobs) -> None:
        self._database = database
        self._blobs = blobs

    def create(self, name: str, preset: str, fingerprint: str, request_id: str) -> CollectionRecord:
        generation = secrets.token_hex(8)
        record = CollectionRecord(name, generation, preset, fingerprint, datetime.now(UTC))
        request = request_key(request_id, "create", name)
        encoded = msgspec.json.encode(record)
        return _decode(
            self._database.run("collections", "create", generation, request, name, encoded)
        )

    def get(self, name: str) -> CollectionRecord:
        encoded = self._database.call("HGET", ROOT + "collections", name)
        if encoded is None:
            raise NotFoundError(f"there is no collection {name!r}; create it first")
        return _decode(encoded)

    def with_generation(self, generation: str) -> CollectionRecord | None:
        encoded = self._database.call("HGET", prefix(generation) + "state", "record")
        return _decode(encoded) if encoded else None

    def all(self) -> list[CollectionRecord]:
        records = map(_decode, self._database.call("HVALS", ROOT + "collections"))
        return sorted(records, key=lambda record: record.name)

    def describe(self, record: CollectionRecord) -> CollectionInfo:
        counts = self._database.run("collections", "counts", record.generation)
        return CollectionInfo(record.name, record.preset, record.created, *counts)

    def delete(self, name: str, request_id: str) -> None:
        request = request_key(request_id, "delete", name)
        self._clear(self._database.run("collections", "delete", "", request, name).decode())

    def clear_deleted(self) -> None:
        """Finish the deletions that a crash interrupted."""
        for generation in self._database.call("SMEMBERS", ROOT + "deleted"):
            self._clear(generation.decode())

    def _clear(self, generation: str) -> None:
        self._blobs.delete_folder(generation)
        cursor = None
        while cursor != 0:
            cursor, keys = self._database.call(
                "SCAN", cursor or 0, "MATCH", prefix(generation) + "*", "COUNT", 1000
            )
            if keys:
                self._database.call("UNLINK", *keys)
        self._database.call("SREM", ROOT + "deleted", generation)
