"""Queued originals and renditions, in a folder or wherever else fsspec reaches."""

import errno
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import fsspec
from fsspec.implementations.local import LocalFileSystem

from morelike.core.errors import LimitError, UnavailableError


def original_key(generation: str, version: str) -> str:
    return f"{generation}/{version}.original"


def rendition_key(generation: str, version: str) -> str:
    return f"{generation}/{version}.jpg"


class Blobs:
    """Keys are made of generations and versions, never of a caller's text."""

    def __init__(self, url: str) -> None:
        self._files, self._root = fsspec.url_to_fs(url)

    def put(self, key: str, data: bytes) -> None:
        """Returns once the blob would survive a power cut."""
        with _translated_errors():
            if isinstance(self._files, LocalFileSystem):
                _write_through(Path(self._root, key), data)
            else:
                self._files.pipe_file(f"{self._root}/{key}", data)

    def get(self, key: str) -> bytes | None:
        with _translated_errors(), suppress(FileNotFoundError):
            return bytes(self._files.cat_file(f"{self._root}/{key}"))
        return None

    def delete(self, keys: Iterable[str]) -> None:
        for key in keys:
            with _translated_errors(), suppress(FileNotFoundError):
                self._files.rm_file(f"{self._root}/{key}")

    def delete_folder(self, generation: str) -> None:
        with _translated_errors(), suppress(FileNotFoundError):
            self._files.rm(f"{self._root}/{generation}", recursive=True)


def _write_through(path: Path, data: bytes) -> None:
    """fsspec neither syncs nor renames, and a slow worker may write a blob that is being read."""
    if not path.parent.is_dir():
        path.parent.mkdir(parents=True, exist_ok=True)
        _sync_folder(path.parent.parent)
    partial = path.with_name(f"{path.name}.{os.urandom(4).hex()}.partial")
    try:
        with partial.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    _sync_folder(path.parent)


def _sync_folder(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def _translated_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise LimitError("the blob store is full; free some space there") from error
        cause = error.strerror or type(error).__name__
        raise UnavailableError(f"the blob store cannot be used just now ({cause})") from error
