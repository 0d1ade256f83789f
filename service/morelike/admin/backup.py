"""Copying every collection into one file while the service runs, and back. See docs/storage.md."""

import os
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import IO

import msgspec

from morelike.core import limits
from morelike.core.errors import (
    ConflictError,
    FailedPreconditionError,
    InvalidArgumentError,
    MorelikeError,
    NotFoundError,
)
from morelike.storage.collections import CollectionRecord, new_record
from morelike.storage.entries import Entry
from morelike.storage.fits import FitDump
from morelike.storage.jobs import BULK_QUEUE
from morelike.storage.storage import Storage

FORMAT_VERSION = 1
_BATCH = 100
_BLOB_THREADS = 8


class _Version(msgspec.Struct):
    version: int


class _Header(_Version):
    made: datetime
    collections: list[tuple[CollectionRecord, int]]


class _Image(msgspec.Struct, tag="image"):
    """`blobs` is keyed by the file name below the uid."""

    entry: Entry
    blobs: dict[str, bytes]


class _Session(msgspec.Struct, tag="session"):
    id: str
    fields: list[bytes]


class _Fit(msgspec.Struct, tag="fit"):
    fit: FitDump


_Frame = _Image | _Session | _Fit
_decode_frame = msgspec.msgpack.Decoder(_Frame).decode


class Counts(msgspec.Struct):
    """`sessions` includes concepts."""

    collections: int = 0
    images: int = 0
    sessions: int = 0

    def note(self, frame: _Frame) -> None:
        self.images += isinstance(frame, _Image)
        self.sessions += isinstance(frame, _Session)


def back_up(storage: Storage, path: Path, on_frame: Callable[[], object]) -> Counts:
    """Each image and session is saved as it was at one moment of the backup."""
    counts, header = Counts(), _Header(FORMAT_VERSION, datetime.now(UTC), [])
    with tempfile.NamedTemporaryFile(dir=path.parent, prefix=f"{path.name}.") as partial:
        with zipfile.ZipFile(partial, "w") as file:
            for record in storage.collections.all():
                try:
                    with file.open(record.collection_uid, "w", force_zip64=True) as member:
                        for frame in _frames(storage, record):
                            encoded = msgspec.msgpack.encode(frame)
                            member.write(len(encoded).to_bytes(8) + encoded)
                            counts.note(frame)
                            on_frame()
                    info = storage.collections.describe(record.collection_uid)
                    storage.changes.head(record.feature_version)
                except NotFoundError:
                    raise ConflictError(
                        f"collection {record.name!r} was deleted or re-extracted during the "
                        "backup; run it again"
                    ) from None
                header.collections.append((record, info.dimensions))
            file.writestr("header.json", msgspec.json.encode(header))
        partial.flush()
        os.fsync(partial.fileno())
        os.link(partial.name, finished := f"{partial.name}.whole")
        Path(finished).replace(path)
    counts.collections = len(header.collections)
    return counts


def _frames(storage: Storage, record: CollectionRecord) -> Iterator[_Frame]:
    with ThreadPoolExecutor(_BLOB_THREADS) as pool:
        for entries in storage.images.batches(record.feature_version, 2 * _BLOB_THREADS):
            yield from filter(None, pool.map(lambda e: _with_blobs(storage, record, e), entries))
    for ids in storage.sessions.every_id(record.collection_uid):
        for id in ids:
            if fields := storage.sessions.dump(record.feature_version, id):
                yield _Session(id, fields)
    if fit := storage.fits.dump(record.feature_version):
        yield _Fit(fit)


def _with_blobs(storage: Storage, record: CollectionRecord, entry: Entry | None) -> _Image | None:
    """A blob that is missing has usually just been replaced, so the image is read again."""
    while entry:
        keys = entry.blob_keys(record.collection_uid)
        blobs = {key.partition("/")[2]: data for key in keys if (data := storage.blobs.get(key))}
        if len(blobs) == len(keys):
            return _Image(entry, blobs)
        [now] = storage.images.read(record.feature_version, [entry.id])
        if now == entry:
            raise FailedPreconditionError(
                f"the blob store lacks a file of image {entry.id!r} in collection {record.name!r}; "
                "give the --blobs that the servers use, or see `morelike check`"
            )
        entry = now
    return None


def restore(storage: Storage, path: Path, on_frame: Callable[[], object]) -> Counts:
    """All of the collections appear at once, or none does. No existing one is touched."""
    drafts: list[CollectionRecord] = []
    counts = Counts()
    header = verified_header(path)
    try:
        with zipfile.ZipFile(path) as file:
            for old, dimensions in header.collections:
                drafts.append(new_record(old.name, old.preset, old.fingerprint, old.created))
                storage.collections.draft(drafts[-1], dimensions)
            for (old, _), draft in zip(header.collections, drafts, strict=True):
                with file.open(old.collection_uid) as member:
                    for frames in _batches(member):
                        _write(storage, draft, frames)
                        storage.collections.renew_drafts(drafts)
                        for frame in frames:
                            counts.note(frame)
                            on_frame()
        storage.collections.publish_drafts(drafts)
    except (zipfile.BadZipFile, msgspec.DecodeError, KeyError, EOFError) as error:
        raise _damaged(path, error) from None
    finally:
        with suppress(Exception):  # If Redis is gone, a worker drops the drafts later.
            storage.collections.clear_deleted(drafts)
    counts.collections = len(drafts)
    return counts


def verified_header(path: Path) -> _Header:
    """Reads the whole file against its checksums, so that no damaged frame is ever acted on."""
    with path.open("rb") as raw:
        try:
            with zipfile.ZipFile(raw) as file:
                encoded = file.read("header.json")
                if (
                    version := msgspec.json.decode(encoded, type=_Version).version
                ) != FORMAT_VERSION:
                    raise FailedPreconditionError(
                        f"the backup has format {version}; upgrade morelike"
                    )
                header = msgspec.json.decode(encoded, type=_Header)
                for record, _ in header.collections:
                    with file.open(record.collection_uid) as member:
                        while member.read(limits.MIB):
                            pass
        except MorelikeError:
            raise
        except Exception as error:  # zipfile raises a dozen kinds, by the field that is damaged.
            raise _damaged(path, error) from None
    return header


def _damaged(path: Path, error: Exception) -> InvalidArgumentError:
    return InvalidArgumentError(
        f"{path} is not a morelike backup, or is damaged ({error}); nothing was restored"
    )


def _batches(member: IO[bytes]) -> Iterator[list[_Frame]]:
    frames, size = [], 0
    while prefix := member.read(8):
        length = int.from_bytes(prefix)
        frames.append(_decode_frame(member.read(min(length, 2**33))))
        size += length
        if len(frames) == _BATCH or size > 2**26:
            yield frames
            frames, size = [], 0
    yield frames


def _write(storage: Storage, draft: CollectionRecord, frames: list[_Frame]) -> None:
    images = [frame for frame in frames if isinstance(frame, _Image)]
    blobs = {
        key: image.blobs[key.partition("/")[2]]
        for image in images
        for key in image.entry.blob_keys(draft.collection_uid)
    }
    with ThreadPoolExecutor(_BLOB_THREADS) as pool:
        list(pool.map(storage.blobs.put, blobs, blobs.values()))
    storage.images.restore(draft.collection_uid, [image.entry for image in images], BULK_QUEUE)
    for frame in frames:
        if isinstance(frame, _Session):
            storage.sessions.restore(draft.feature_version, frame.id, frame.fields)
        elif isinstance(frame, _Fit):
            storage.fits.restore(draft.feature_version, frame.fit)
