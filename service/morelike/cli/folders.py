"""Adding a folder of pictures, so that a second run does only what is left."""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tqdm import tqdm

from morelike.cli.manifests import Listed, is_manifest, read_manifest
from morelike.cli.output import printable
from morelike.client.adding import Item
from morelike.client.client import Client
from morelike.client.collection import Collection
from morelike.core import limits
from morelike.core.errors import (
    InvalidArgumentError,
    MorelikeError,
    NotAPictureError,
    NotFoundError,
)
from morelike.core.files import PICTURE_SUFFIX, read_picture, walk
from morelike.core.resources import ImageInfo

_LISTED_SKIPS = 20


@dataclass
class FolderReport:
    """A file that is not a picture is skipped, unless its name says that it is one."""

    added: int = 0
    unchanged: int = 0
    skipped: dict[str, str] = field(default_factory=dict)
    failed: dict[str, str] = field(default_factory=dict)

    def lines(self) -> Iterable[str]:
        for id, reason in list(self.skipped.items())[:_LISTED_SKIPS]:
            yield printable(f"skipped {id}: {reason}")
        for id, reason in self.failed.items():
            yield printable(f"failed {id}: {reason}")
        yield (
            f"{self.added} added, {self.unchanged} unchanged, {len(self.skipped)} skipped, "
            f"{len(self.failed)} failed"
        )


def open_or_create(client: Client, name: str, preset: str | None) -> Collection:
    if preset is None:
        try:
            return client.collection(client.collection(name).info().name)
        except NotFoundError:
            pass
    return client.create_collection(name, preset or limits.DEFAULT_PRESET, exist_ok=True)


def listed_files(paths: Iterable[Path], decimal: str | None = None) -> Iterator[Listed]:
    """A file's id is its name, or its path below the folder that was given, or its manifest's."""
    for given in paths:
        if is_manifest(given):
            yield from read_manifest(given, decimal)
            continue
        root, found = (given, walk(given)) if given.is_dir() else (given.parent, [given])
        for path in found:
            name = os.fsencode(path.relative_to(root).as_posix()).decode(errors="backslashreplace")
            yield Listed(name, path, None, "" if given.is_dir() else str(path))


def by_id(files: Iterable[Listed], prefix: str = "") -> dict[str, Listed]:
    found: dict[str, Listed] = {}
    for file in files:
        earlier = found.setdefault(id := prefix + file.id, file)
        if (earlier.path, earlier.metadata) != (file.path, file.metadata):
            raise InvalidArgumentError(
                f"{file.origin or file.path} and {earlier.origin or earlier.path} would both get "
                f"the id {id!r}; give them different ids, or add each with its own --prefix"
            )
    return found


def _is_current(image: ImageInfo | None, path: Path, metadata: Mapping[str, Any] | None) -> bool:
    if image is None or image.state != "ready" or metadata not in (None, image.metadata):
        return False
    try:
        return hashlib.sha256(read_picture(path)).hexdigest() == image.sha256
    except MorelikeError:
        return False


def _lookup(collection: Collection, count: int) -> Callable[[str], ImageInfo | None]:
    """Stored images by id: listed at once, unless only a few of many are wanted."""
    if collection.info().ready <= 20 * count:
        return {image.id: image for image in collection.images()}.get

    def get(id: str) -> ImageInfo | None:
        try:
            return collection.get(id)
        except (NotFoundError, InvalidArgumentError):
            return None

    return get


def add_files(
    collection: Collection,
    files: Mapping[str, Listed],
    shared: Mapping[str, Any] | None = None,
    wait: bool = True,
) -> FolderReport:
    """`shared` is metadata for each image. Only a file that was found in a folder is skipped."""
    report = FolderReport()
    stored = _lookup(collection, len(files))
    with tqdm(total=len(files), unit="file", disable=None, leave=False) as progress:

        def changed() -> Iterator[Item]:
            for id, (_, path, own, _) in files.items():
                metadata = shared if own is None else {**(shared or {}), **own}
                if _is_current(stored(id), path, metadata):
                    report.unchanged += 1
                    progress.update()
                else:
                    yield id, path, metadata

        for id, outcome in collection.add_each(changed(), wait=wait):
            progress.update()
            if not isinstance(outcome, MorelikeError):
                report.added += 1
            elif not files[id].origin and _is_other_file(files[id].path, outcome):
                report.skipped[id] = str(outcome)
            else:
                report.failed[id] = str(outcome)
    return report


def _is_other_file(path: Path, error: MorelikeError) -> bool:
    if PICTURE_SUFFIX.fullmatch(path.suffix) or path.suffix == ".npy":
        return False
    is_video_sized = path.is_file() and path.stat().st_size > limits.PICTURE_BYTES
    return isinstance(error, NotAPictureError) or is_video_sized
