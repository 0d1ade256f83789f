"""A collection whose index is on Milvus. Each call loads the images that it needs from Redis."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from morelike.core import limits
from morelike.core.errors import LimitError, UnavailableError
from morelike.core.filters import Filter
from morelike.core.resources import Change
from morelike.index.milvus import MilvusIndex
from morelike.replica.cache import ImageCache
from morelike.replica.replica import Replica
from morelike.replica.rows import Fit, Rows, View
from morelike.replica.store import columns_of
from morelike.runtime.turns import checkpoint, waiting
from morelike.storage.changes import Head, LostHistoryError
from morelike.storage.collections import CollectionRecord
from morelike.storage.storage import Storage
from morelike.tables import Array, Table

_READ_AT_ONCE = 2000
_SAMPLE = 300
_BEHIND = (
    "the index on Milvus is being built, or is far behind; try again, and see that a worker runs "
    "with --index-url"
)


class _Fitted(NamedTuple):
    fit: Fit
    no_images: Table


class RemoteReplica(Replica):
    """It holds only the collection's fit."""

    def __init__(
        self, storage: Storage, collection: CollectionRecord, index: MilvusIndex, cache: ImageCache
    ) -> None:
        super().__init__(storage, collection)
        self.index = index
        self.cache = cache
        self._fitted: _Fitted | None = None

    def view(self, head: Head) -> View:
        fitted = self._fitted
        if fitted is None or fitted.fit.name != head.fit:
            published = self.storage.fits.read(self.collection.feature_version)
            fit = Fit(*published) if published else Fit("", self.preset.empty_fit)
            fitted = self._fitted = _Fitted(fit, columns_of(self.preset, fit, []))
        return _WorkingSet(self, Rows(*fitted), head).load([])

    def maintain(self, head: Head) -> None:
        """A fit that has been replaced may hold the features of removed images."""
        if (fitted := self._fitted) and fitted.fit.name != head.fit:
            self._fitted = None


class _WorkingSet:
    """The `Remote` of one call, which is for one thread. It reads each image once."""

    def __init__(self, replica: RemoteReplica, rows: Rows, head: Head) -> None:
        self._replica = replica
        self._changes = replica.storage.changes
        self._feature_version = replica.collection.feature_version
        self._rows = rows
        self._head = head
        self._read: set[str] = set()
        self._has_all = False

    @cached_property
    def size(self) -> int:
        uid = self._replica.collection.collection_uid
        return self._replica.storage.collections.describe(uid).ready

    def load(self, ids: Iterable[str]) -> View:
        new = [id for id in dict.fromkeys(ids) if id and id not in self._read]
        for start in range(0, len(new), _READ_AT_ONCE):
            self._append(
                self._changes.read(self._feature_version, new[start : start + _READ_AT_ONCE])
            )
        return replace(self._rows.view(), remote=self)

    def load_all(self) -> View:
        if self.size > limits.LOADED_IMAGES:
            raise LimitError(
                f"this needs every image of the collection, and with the index on Milvus a call "
                f"reads at most {limits.LOADED_IMAGES}"
            )
        if not self._has_all:
            for changes in self._changes.scan(self._feature_version):
                self._append(changes)
            self._has_all = True
        return self._rows.view()

    def sample(self) -> list[str]:
        return self._replica.storage.fits.sample_ids(self._feature_version, _SAMPLE)

    def best(self, direction: Array, count: int, where: Filter | None) -> list[str]:
        unindexed = self._unindexed
        with waiting():
            return [*unindexed, *self._replica.index.best(direction, count, where)]

    @cached_property
    def _unindexed(self) -> list[str]:
        """The images that have changed since the position that the index has reached."""
        with waiting():
            position = self._replica.index.position()
        if position is None:
            raise UnavailableError(_BEHIND)
        ids: list[str] = []
        try:
            for _, changes in self._changes.up_to(
                self._feature_version, position, self._head.position
            ):
                if len(ids) > limits.INDEX_LAG_IMAGES:
                    raise UnavailableError(_BEHIND)
                self._append(changes)
                ids += [change.id for change in changes]
        except LostHistoryError:
            raise UnavailableError(_BEHIND) from None
        return ids

    def _append(self, changes: Iterable[Change]) -> None:
        checkpoint()
        new = {change.id: change for change in changes if change.id not in self._read}
        self._read.update(new)
        if present := [change for change in new.values() if change.record]:
            ids, records, metadata = zip(*present, strict=True)
            columns = self._replica.cache.columns(self._replica.preset, self._rows.fit, records)
            self._rows.append(ids, metadata, columns)
