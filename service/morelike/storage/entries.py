"""An image as Redis holds it."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import msgspec

from morelike.core.metadata import decode_metadata
from morelike.core.resources import ImageInfo, ImageState
from morelike.storage.blobs import original_key, rendition_key
from morelike.storage.database.encoding import moment, pack_blobs


class _Pending(msgspec.Struct):
    version: str
    metadata: str | None = None


class Ready(msgspec.Struct):
    version: str = ""
    digest: str = ""
    width: int = 0
    height: int = 0


class _Failed(msgspec.Struct):
    message: str


class _Record(msgspec.Struct):
    pending: list[_Pending]
    created: float
    updated: float
    written: int
    ready: Ready | None = None
    failed: _Failed | None = None


_decode = msgspec.msgpack.Decoder(_Record).decode


class Entry(msgspec.Struct, frozen=True, array_like=True, dict=True):
    """An image as Redis holds it. It has `features` only if it was read from a feature version."""

    id: str
    packed: bytes
    metadata: bytes
    features: bytes = b""

    @cached_property
    def record(self) -> _Record:
        return _decode(self.packed)

    @property
    def every_metadata(self) -> list[bytes]:
        """The metadata that it has now, and then what each pending add will give it."""
        return [self.metadata, *(a.metadata.encode() for a in self.record.pending if a.metadata)]

    @property
    def latest_metadata(self) -> bytes:
        return self.every_metadata[-1]

    @cached_property
    def failure(self) -> str:
        """Why the latest add failed, if it did."""
        record = self.record
        return record.failed.message if record.failed and not record.pending else ""

    def blob_keys(self, collection_uid: str) -> list[str]:
        """The blobs that it needs. A vector may have none."""
        record = self.record
        keys = [original_key(collection_uid, add.version) for add in record.pending]
        if record.ready and record.ready.width:
            keys.append(rendition_key(collection_uid, record.ready.version))
        return keys

    def changed_by(self, change: Callable[[bytes | str], bytes]) -> list[bytes]:
        """The arguments of the script that changes its metadata, and that of its pending adds."""
        staged = [change(add.metadata or "") for add in self.record.pending]
        changed = pack_blobs([change(self.metadata), *staged])
        return [self.id.encode(), self.packed, self.metadata, changed]

    def is_pending(self, version: str) -> bool:
        return any(add.version == version for add in self.record.pending)

    def info(self) -> ImageInfo:
        record = self.record
        ready = record.ready or Ready()
        state: ImageState = "queued" if record.pending else "failed" if record.failed else "ready"
        return ImageInfo(
            id=self.id,
            state=state,
            error=self.failure,
            searchable=record.ready is not None,
            metadata=decode_metadata(self.latest_metadata),
            version=ready.version,
            sha256=ready.digest,
            width=ready.width,
            height=ready.height,
            created=moment(record.created),
            updated=moment(record.updated),
        )


class Preview(NamedTuple):
    """A JPEG, and the size of the picture that it was made from."""

    jpeg: bytes
    width: int
    height: int


class Removal(NamedTuple):
    entry: Entry
    keeps_last_add: bool
