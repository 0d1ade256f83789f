"""Comparing the blob store with the catalogue."""

import time

import msgspec

from morelike.core import limits
from morelike.storage.blobs import rendition_key
from morelike.storage.entries import Entry
from morelike.storage.storage import Storage

_BATCH = 500


class Findings(msgspec.Struct):
    """`missing` has (collection, id) of images that lack a blob.

    `unknown` has the folders of collections that this Redis does not know.
    """

    orphans: list[str] = []
    missing: list[tuple[str, str]] = []
    unknown: list[str] = []


def check_blobs(storage: Storage, remove: bool, unknown_too: bool) -> Findings:
    """A blob is written before Redis hears of it, so a recent one is never an orphan."""
    findings, cutoff = Findings(), time.time() - limits.ORPHAN_SECONDS
    living = {record.collection_uid for record in storage.collections.all()}
    for collection_uid in sorted(living.union(storage.blobs.collection_uids())):
        written = storage.blobs.written(collection_uid)
        spare = {key for key, moment in written.items() if moment < cutoff}
        if record := storage.collections.with_uid(collection_uid):
            for entries in storage.images.batches(collection_uid, _BATCH):
                for entry in entries:
                    keys = entry.blob_keys(collection_uid)
                    coming = (
                        rendition_key(collection_uid, add.version) for add in entry.record.pending
                    )
                    spare.difference_update(keys, coming)
                    if any(
                        _is_lost(storage, collection_uid, entry, k)
                        for k in keys
                        if k not in written
                    ):
                        findings.missing.append((record.name, entry.id))
        elif not unknown_too:
            findings.unknown += [collection_uid] * bool(written)
            continue
        findings.orphans += sorted(spare)
    if remove:
        storage.blobs.delete(findings.orphans)
    return findings


def _is_lost(storage: Storage, collection_uid: str, entry: Entry, key: str) -> bool:
    """It may be newer than the listing, or have been replaced since."""
    return not storage.blobs.get(key) and storage.images.read(collection_uid, [entry.id]) == [entry]
