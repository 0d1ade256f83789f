"""Adding a picture whose features are known already, so that it needs no worker."""

import secrets
from collections.abc import Sequence
from typing import NamedTuple

from morelike.core.errors import FailedPreconditionError, NotFoundError
from morelike.core.metadata import shown
from morelike.storage.blob_writes import BlobWrites
from morelike.storage.blobs import Blobs, rendition_key
from morelike.storage.database.connection import Database
from morelike.storage.database.encoding import request_key
from morelike.storage.database.partitions import HOME
from morelike.storage.entries import Preview
from morelike.storage.images import Images


class Described(NamedTuple):
    """`digest` is that of the picture's file. Empty `metadata` keeps the old."""

    digest: str
    record: bytes
    preview: Preview
    metadata: bytes


class DescribedImages:
    def __init__(self, database: Database, blobs: Blobs, images: Images) -> None:
        self._database = database
        self._blobs = blobs
        self._images = images
        self._blob_writes = BlobWrites(database, blobs)

    def checked_adds(self, feature_version: str) -> list[int]:
        """How many adds that were first checked for copies each partition has counted."""
        database, uid = self._database, feature_version.partition(":")[0]
        states = {p: database.prefix(uid, p) + "state" for p in database.partitions}
        counts = database.call_each({p: ("HGET", key, "checked_adds") for p, key in states.items()})
        return [int(count or 0) for count in counts]

    def put(
        self,
        feature_version: str,
        id: str,
        image: Described,
        request_id: str,
        seen: Sequence[int] = (),
    ) -> str:
        """Returns the version. It raises `ConflictError` if `checked_adds` is no longer `seen`."""
        uid, version = feature_version.partition(":")[0], secrets.token_hex(12)
        key, (jpeg, *size) = rendition_key(uid, version), image.preview
        own = self._database.partition_of(id)
        # Every partition counts the add, and its own does so last, with the write. So of two adds
        # that have not seen each other, one fails. The home goes first, to settle most races alone.
        for partitions in ([HOME], self._database.others) if seen else ():
            counts = {p: [seen[p]] for p in partitions if p != own}
            self._database.write_each("images", "count_checked_add", feature_version, counts)
        request = request_key(request_id, "put described", uid, id)
        arguments = request, id, version, image.digest, image.metadata, image.record, *size
        each = {own: (*arguments, seen[own] if seen else "")}
        return self._blob_writes.commit(key, jpeg, version, "put_described", feature_version, each)

    def read(self, feature_version: str, id: str) -> Described:
        uid = feature_version.partition(":")[0]
        for _ in range(2):  # A replacement may just have deleted the preview.
            entry = self._images.get(feature_version, id)
            ready = entry.record.ready
            if not (ready and ready.width and entry.features):
                raise FailedPreconditionError(f"image {shown(id)} has no searchable picture")
            if jpeg := self._blobs.get(rendition_key(uid, ready.version)):
                preview = Preview(jpeg, ready.width, ready.height)
                return Described(ready.digest, entry.features, preview, entry.metadata or b"{}")
        raise NotFoundError(f"the blob store has no preview of image {shown(id)}")
