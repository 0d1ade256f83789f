"""Keeping blobs in step with the scripts that start and stop needing them."""

import logging
from collections.abc import Callable, Mapping, Sequence
from typing import Any, cast

from morelike.core.errors import (
    MorelikeError,
    UnavailableError,
)
from morelike.storage.blobs import Blobs
from morelike.storage.database.connection import Arguments, Database

_log = logging.getLogger(__name__)


class BlobWrites:
    """A blob is stored before the script that needs it runs, and deleted after one discards it."""

    def __init__(self, database: Database, blobs: Blobs) -> None:
        self._database = database
        self._blobs = blobs

    def commit(
        self, key: str, jpeg: bytes, version: str, function: str, scope: str, each: Arguments
    ) -> str:
        """`with_blob` for a script that returns the version, and the blobs to delete."""
        replies: list[Any] = []

        def write() -> bytes:
            replies.extend(self._database.write_each("images", function, scope, each))
            return cast(bytes, replies[0][0])

        standing = self.with_blob(key, jpeg, version, write)
        self.without_garbage(each, replies)
        return standing

    def without_garbage(self, each: Arguments, replies: Sequence[Any]) -> list[Any]:
        """Each reply is a result and blobs to delete. It deletes those, and returns the results."""
        self.delete({p: garbage for p, (_, garbage) in zip(each, replies, strict=True)})
        return [result for result, _ in replies]

    def with_blob(self, key: str, data: bytes, version: str, write: Callable[[], bytes]) -> str:
        """`write` returns the version that stands. The blob is kept only if that is this one."""
        if not data:
            return write().decode()
        self._blobs.put(key, data)
        try:
            standing = write().decode()
        except UnavailableError:
            raise  # Redis may have accepted the write, and then it needs the blob.
        except MorelikeError:
            self._blobs.delete([key])
            raise
        if standing != version:
            self._blobs.delete([key])
        return standing

    def delete(self, garbage: Mapping[int, Sequence[bytes]]) -> None:
        """Delete the blobs that scripts have discarded in each partition, and then forget them."""
        if garbage := {partition: keys for partition, keys in garbage.items() if keys}:
            self._blobs.delete(key.decode() for keys in garbage.values() for key in keys)
            root = self._database.root
            self._database.call_each(
                {p: ("ZREM", root(p) + "garbage", *keys) for p, keys in garbage.items()}
            )

    def sweep(self, older_than_seconds: float) -> None:
        """Delete the discarded blobs that a crash left behind, or that the store has kept."""
        kept = dict.fromkeys(self._database.partitions, 0)
        while kept:
            each = {p: (int(older_than_seconds * 1000), skip, 1000) for p, skip in kept.items()}
            replies = self._database.write_each("images", "garbage", "", each)
            for partition, found in zip(each, replies, strict=True):
                if not found:
                    del kept[partition]
                try:
                    self.delete({partition: found})
                except UnavailableError as error:
                    _log.warning("%s", error)
                    kept[partition] += len(found)
