"""Feeding each collection's index on Milvus from its change stream."""

import logging
import secrets
from collections.abc import Sequence

from morelike.core.errors import (
    ConflictError,
    FailedPreconditionError,
    InvalidArgumentError,
    NotFoundError,
)
from morelike.core.metadata import decode_metadata
from morelike.core.resources import Change
from morelike.index.milvus import Milvus, MilvusIndex
from morelike.presets import Preset, load_preset
from morelike.storage.changes import LostHistoryError
from morelike.storage.feature_versions import FeatureVersion, FeatureVersionFeed
from morelike.storage.storage import Storage
from morelike.tables import Array

# Longer than a write to Milvus may take, so that two workers never write to one index.
_LEASE_SECONDS = 70
_WRITTEN_AT_ONCE = 1000
_log = logging.getLogger(__name__)


class Indexer:
    """One thread calls `feed` often. An index that is missing or too far behind is rebuilt."""

    def __init__(self, storage: Storage, milvus: Milvus) -> None:
        self._storage = storage
        self._milvus = milvus
        self._owner = secrets.token_hex(6)
        self._feature_versions = FeatureVersionFeed(storage.database)

    def feed(self) -> None:
        self._feature_versions.visit(self._visit)

    def drop_abandoned(self) -> None:
        for feature_version in self._storage.indexes.abandoned():
            self._milvus.index(feature_version).drop()
            self._storage.indexes.forget(feature_version)

    def _visit(self, feature_version: FeatureVersion) -> None:
        collection, name = feature_version.record, feature_version.record.feature_version
        try:
            preset = load_preset(collection.preset)
            collection.check_fingerprint(preset.fingerprint)
            if preset.learner.sketch:
                self._catch_up(name, preset, feature_version.head.position)
        except ConflictError:
            self._feature_versions.revisit([name])
        except (NotFoundError, FailedPreconditionError, InvalidArgumentError):
            pass  # It was just deleted, or belongs to another release.

    def _catch_up(self, feature_version: str, preset: Preset, head: str) -> None:
        index = self._milvus.index(feature_version)
        if index.position() == head:
            return
        self._claim(feature_version)
        try:
            self._follow(feature_version, index, preset, head)
        except LostHistoryError:
            self._rebuild(feature_version, index, preset)
            self._feature_versions.revisit([feature_version])
        finally:
            self._storage.indexes.release(feature_version, self._owner)

    def _follow(self, feature_version: str, index: MilvusIndex, preset: Preset, head: str) -> None:
        if (start := index.position()) is None:
            raise LostHistoryError
        batches = self._storage.changes.up_to(feature_version, start, head, durable=True)
        for position, changes in batches:
            self._write(feature_version, index, preset, changes)
            index.reached(position, _width(preset))

    def _rebuild(self, feature_version: str, index: MilvusIndex, preset: Preset) -> None:
        _log.info("building the index of %s", feature_version)
        position = self._storage.changes.head(feature_version).position
        index.reset(_width(preset))
        for changes in self._storage.changes.scan(feature_version):
            self._write(feature_version, index, preset, changes)
        index.seal()
        index.reached(position, _width(preset))

    def _write(
        self, feature_version: str, index: MilvusIndex, preset: Preset, changes: Sequence[Change]
    ) -> None:
        latest = list({change.id: change for change in changes if change.id}.values())
        for start in range(0, len(latest), _WRITTEN_AT_ONCE):
            self._claim(feature_version)
            some = latest[start : start + _WRITTEN_AT_ONCE]
            index.remove([change.id for change in some if not change.record])
            present = [change for change in some if change.record]
            index.put(
                [change.id for change in present],
                _vectors(preset, [change.record or b"" for change in present]),
                [decode_metadata(change.metadata) for change in present],
            )

    def _claim(self, feature_version: str) -> None:
        if not self._storage.indexes.claim(feature_version, self._owner, _LEASE_SECONDS):
            raise ConflictError("another worker feeds this index")


def _vectors(preset: Preset, records: Sequence[bytes]) -> Array:
    assert preset.learner.sketch
    return preset.learner.sketch.vectors(preset.table(records))


def _width(preset: Preset) -> int:
    return int(_vectors(preset, []).shape[1])
