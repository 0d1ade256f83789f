"""The catalogue of images: what callers write, and what they read back."""

import hashlib
import secrets
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from operator import attrgetter
from typing import Any, cast

from morelike.core import limits
from morelike.core.errors import (
    ConflictError,
    FailedPreconditionError,
    MorelikeError,
    NotFoundError,
    error_for,
)
from morelike.core.metadata import shown
from morelike.core.resources import Change, ImageState
from morelike.runtime.turns import checkpoint
from morelike.storage.blob_writes import BlobWrites
from morelike.storage.blobs import Blobs, original_key, rendition_key
from morelike.storage.database.connection import Arguments, Database
from morelike.storage.database.encoding import pack, pack_blobs, request_key
from morelike.storage.entries import Entry, Preview, Ready, Removal
from morelike.storage.purges import hand_over_purges

_ATTEMPTS = 50
# Redis serves nobody else while a script runs, so these keep each to a few milliseconds.
REMOVED_AT_ONCE = 100
_READ_AT_ONCE = 200
_SPARE_IDS = 8


class Images:
    """A write is atomic in each partition, and does nothing the second time under a request id."""

    def __init__(self, database: Database, blobs: Blobs) -> None:
        self._database = database
        self._blobs = blobs
        self._blob_writes = BlobWrites(database, blobs)
        self._fix_dimensions = lru_cache(limits.COLLECTIONS)(self._fix_dimensions_at_home)

    def add(
        self,
        collection_uid: str,
        id: str,
        data: bytes,
        metadata: bytes,
        queue: str,
        most_jobs: int,
        request_id: str,
        only_if_absent: bool = False,
    ) -> str:
        """Store and queue a picture, and return its version. Empty `metadata` keeps the old."""
        version = secrets.token_hex(12)
        key = original_key(collection_uid, version)
        request = request_key(request_id, "add", collection_uid, id)
        digest = hashlib.sha256(data).hexdigest()
        arguments = request, id, version, digest, metadata, queue, most_jobs, int(only_if_absent)

        def write() -> bytes:
            return cast(bytes, self._write("add", collection_uid, id, *arguments))

        return self._blob_writes.with_blob(key, data, version, write)

    def put(
        self,
        collection_uid: str,
        vectors: Sequence[Change],
        size: int,
        request_id: str,
        preview: Preview | None = None,
    ) -> str:
        """Add and commit the records of vectors with `size` values, and return the first version.

        Only a single vector can have a `preview`.
        """
        if self._database.others:
            self._fix_dimensions(collection_uid, size)
        request = request_key(request_id, "put all", collection_uid, *(each.id for each in vectors))
        jpeg, width, height = preview or Preview(b"", 0, 0)
        versions, each = [], {}
        for partition, group in self._database.split(vectors, attrgetter("id")).items():
            fields = []
            for id, record, metadata in group:
                assert record
                versions.append(secrets.token_hex(12))
                digest = hashlib.sha256(record).hexdigest()
                fields += [id.encode(), versions[-1].encode(), digest.encode(), metadata, record]
            each[partition] = request, pack_blobs(fields), size, width, height
        key = rendition_key(collection_uid, versions[0])
        return self._blob_writes.commit(key, jpeg, versions[0], "put", collection_uid, each)

    def _fix_dimensions_at_home(self, collection_uid: str, size: int) -> None:
        self._database.write("images", "fix_dimensions", collection_uid, size)

    def _write(self, function: str, scope: str, id: str, *arguments: Any) -> Any:
        """Call a function in the partition of this image."""
        each = {self._database.partition_of(id): arguments}
        return self._database.write_each("images", function, scope, each)[0]

    def restore(self, collection_uid: str, entries: Sequence[Entry], queue: str) -> None:
        """Write images as they were, and queue their pending adds again."""
        each = {}
        for partition, group in self._database.split(entries, attrgetter("id")).items():
            fields = [f for e in group for f in (e.id.encode(), e.packed, e.metadata, e.features)]
            each[partition] = pack_blobs(fields), queue
        self._database.write_each("images", "restore", collection_uid, each)

    def read(self, scope: str, ids: Sequence[str], durable: bool = False) -> list[Entry | None]:
        """`scope` is a uid, or a feature version. No failover undoes what a `durable` read saw."""
        database, found = self._database, {}
        run = database.write_each if durable else database.run_each
        at_once = _READ_AT_ONCE * len(database.partitions)
        for first in range(0, len(ids), at_once):
            groups = database.split(ids[first : first + at_once])
            replies = run("images", "read", scope, {p: [pack(ids)] for p, ids in groups.items()})
            for group, reply in zip(groups.values(), replies, strict=True):
                for id, (packed, metadata, features) in zip(group, reply, strict=True):
                    if packed:
                        found[id] = Entry(id, packed, metadata or b"", features or b"")
        return list(map(found.get, ids))

    def get(self, collection_uid: str, id: str) -> Entry:
        [entry] = self.read(collection_uid, [id])
        if entry is None:
            raise NotFoundError(f"there is no image {shown(id)}")
        return entry

    def get_ready(self, collection_uid: str, id: str) -> Ready:
        ready = self.get(collection_uid, id).record.ready
        if ready is None:
            raise FailedPreconditionError(f"image {shown(id)} is queued or failed, not ready")
        return ready

    def features(self, feature_version: str, id: str) -> bytes:
        while not (features := self.get(feature_version, id).features):
            self.get_ready(feature_version, id)
        return features

    def failure(self, collection_uid: str, id: str, version: str) -> MorelikeError | None:
        """Why a recent add failed, if it did."""
        partition = self._database.partition_of(id)
        key = f"{self._database.prefix(collection_uid, partition)}failure:{version}"
        found = self._database.call("GET", key, partition=partition)
        return error_for(*found.decode().split(" ", 1)) if found else None

    def after(
        self, scope: str, state: ImageState | None, last_id: str, count: int
    ) -> tuple[list[Entry], str]:
        """Look at up to `count` ids in byte order. Returns the images, and where to go on from."""
        database, uid = self._database, scope.partition(":")[0]
        index = state if state in ("queued", "failed") else "ids"
        # A partition seldom has over twice its share. If it may have, the batch ends early.
        most = 1 + min(count, 2 * count // len(database.partitions) + _SPARE_IDS)
        bounds = f"({last_id}", "+", "LIMIT", 0, most
        lists = database.call_each(
            {
                p: ("ZRANGEBYLEX", database.prefix(uid, p) + index, *bounds)
                for p in database.partitions
            }
        )
        found = sorted(id for ids in lists for id in ids)
        ends = [found.index(ids[-1]) for ids in lists if len(ids) == most]
        ids = [id.decode() for id in found[: min([count, *ends])]]
        entries = [entry for entry in self.read(scope, ids) if entry]
        return entries, ids[-1] if len(found) > len(ids) else ""

    def batches(self, scope: str, count: int) -> Iterator[list[Entry]]:
        """Every image that is present throughout, once."""
        last = None
        while last != "":
            checkpoint()
            entries, last = self.after(scope, None, last or "", count)
            yield entries

    def rendition(self, collection_uid: str, id: str) -> bytes:
        missing = None
        while (version := (ready := self.get_ready(collection_uid, id)).version) != missing:
            if not ready.width:
                raise FailedPreconditionError(f"image {shown(id)} is a vector with no picture")
            if data := self._blobs.get(rendition_key(collection_uid, version)):
                return data
            missing = version  # A replacement may just have deleted it.
        raise NotFoundError(
            f"the blob store has no preview of image {shown(id)}; remove and add it"
        )

    def update(
        self, collection_uid: str, id: str, change: Callable[[bytes | str], bytes], request_id: str
    ) -> Entry:
        """Apply `change` to the image's metadata, and to the metadata of its pending adds."""
        request = request_key(request_id, "update", collection_uid, id)
        for _ in range(_ATTEMPTS):
            arguments = self.get(collection_uid, id).changed_by(change)
            try:
                packed, metadata = self._write("update", collection_uid, id, request, *arguments)
            except ConflictError:
                continue
            return Entry(id, packed, metadata or b"")
        raise ConflictError(f"image {shown(id)} keeps changing; try again")

    def update_unchanged(
        self, collection_uid: str, updates: Sequence[list[bytes]], request_id: str, attempt: int
    ) -> list[str]:
        """Takes what `Entry.changed_by` gives. Returns the ids that changed after being read."""
        each = {}
        for partition, group in self._database.split(updates, lambda u: u[0].decode()).items():
            ids = (update[0].decode() for update in group)
            request = request_key(request_id, "update all", collection_uid, str(attempt), *ids)
            each[partition] = request, pack_blobs([field for update in group for field in update])
        replies = self._database.write_each("images", "update_all", collection_uid, each)
        return [id.decode() for changed in replies for id in changed]

    def written_before(self, collection_uid: str, request_id: str) -> Callable[[Entry], bool]:
        """A test of whether an image has had no write since this request was first made."""
        each = self._database.everywhere(request_key(request_id, "remove matching", collection_uid))
        last = self._database.write_each("images", "last_write", collection_uid, each)
        return lambda entry: bool(
            entry.record.written <= last[self._database.partition_of(entry.id)]
        )

    def require_known(self, collection_uid: str, ids: Sequence[str], request_id: str = "") -> None:
        """Raise, naming the unknown ids. A request that has passed once passes again."""
        request = request_key(request_id, "require known", collection_uid, *ids)
        run = self._database.write if request else self._database.run
        run("images", "require_known", collection_uid, request, pack(ids))

    def remove(
        self,
        collection_uid: str,
        ids: Sequence[str],
        request_id: str,
        strict: bool = False,
        purge: bool = False,
    ) -> int:
        """With `strict`, one unknown id refuses all. With `purge`, `Purges.finish` must follow."""
        if strict:
            self.require_known(collection_uid, ids, request_id)
        total = 0
        for first in range(0, len(ids), REMOVED_AT_ONCE):
            checkpoint()
            batch = ids[first : first + REMOVED_AT_ONCE]
            request = request_key(request_id, "remove", collection_uid, *batch)
            groups = self._database.split(batch).items()
            each = {partition: (request, pack(group), int(purge)) for partition, group in groups}
            total += sum(self._remove("remove", collection_uid, each, purge))
        return total

    def remove_unchanged(
        self, collection_uid: str, removals: Sequence[Removal], purge: bool
    ) -> list[str]:
        """Returns the ids of the images that were spared, because they changed after being read."""
        each = {}
        for partition, group in self._database.split(removals, attrgetter("entry.id")).items():
            fields = []
            for entry, keeps_last_add in group:
                fields += [entry.id.encode(), entry.packed, b"%d" % keeps_last_add]
            each[partition] = pack_blobs(fields), int(purge)
        replies = self._remove("remove_unchanged", collection_uid, each, purge)
        return [id.decode() for changed in replies for id in changed]

    def _remove(
        self, function: str, collection_uid: str, each: Arguments, purge: bool
    ) -> list[Any]:
        replies = self._database.write_each("images", function, collection_uid, each)
        if purge:
            hand_over_purges(self._database, collection_uid, each)
        return self._blob_writes.without_garbage(each, replies)
