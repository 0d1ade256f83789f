"""The entry point: collections and sessions by name."""

import os
from pathlib import Path
from typing import Self

from morelike.client.channel import Channel, checked_count
from morelike.client.collection import Collection
from morelike.client.session import Session
from morelike.core import limits
from morelike.core.errors import AlreadyExistsError, FailedPreconditionError
from morelike.core.names import collection_name, parse_session_name
from morelike.core.resources import CollectionInfo
from morelike.v1 import collections_pb2 as pb
from morelike.wire.resources import read_collection

_SWITCHES = {"true": True, "1": True, "false": False, "0": False, "": False}


class Client:
    """A connection to a morelike service. It is safe to share among threads.

    `address`, `key` and `tls` default to the variables `MORELIKE_ADDRESS`, `MORELIKE_KEY` and
    `MORELIKE_TLS`. `tls` is true to trust the usual authorities, or the path of one's PEM file.
    `timeout` bounds each call but a stream, in seconds. A call that finds the service unavailable
    is repeated for up to `retry_seconds`, and takes effect at most once.
    """

    def __init__(
        self,
        address: str | None = None,
        *,
        key: str | None = None,
        tls: bool | str | os.PathLike[str] | None = None,
        timeout: float | None = 300,
        retry_seconds: float = 5,
    ) -> None:
        address = address or os.environ.get("MORELIKE_ADDRESS", limits.DEFAULT_ADDRESS)
        key = os.environ.get("MORELIKE_KEY", "") if key is None else key
        tls = os.environ.get("MORELIKE_TLS", "") if tls is None else tls
        word = tls.lower() if isinstance(tls, str) else ""
        trust = tls if isinstance(tls, bool) else _SWITCHES.get(word or str(tls), Path(tls))
        self._channel = Channel(address, key.strip(), trust, timeout, retry_seconds)

    def create_collection(
        self,
        name: str,
        preset: str = limits.DEFAULT_PRESET,
        *,
        dimensions: int = 0,
        exist_ok: bool = False,
    ) -> Collection:
        """With `exist_ok`, open the collection if it exists with this preset."""
        collection = Collection(self._channel, name)
        request = pb.CreateCollectionRequest(
            collection_id=name, preset=preset, dimensions=checked_count(dimensions, "dimensions")
        )
        try:
            self._channel.call(self._channel.collections.CreateCollection, request)
        except AlreadyExistsError:
            if not exist_ok:
                raise
            if (found := collection.info().preset) != preset:
                raise FailedPreconditionError(
                    f"collection {name!r} has preset {found!r}, not {preset!r}; use another name"
                ) from None
        return collection

    def collection(self, name: str) -> Collection:
        """A handle. It makes no call, so its first use raises if there is no such collection."""
        return Collection(self._channel, name)

    def collections(self) -> list[CollectionInfo]:
        request = pb.ListCollectionsRequest(page_size=limits.PAGE_SIZE)
        pages = self._channel.pages(self._channel.collections.ListCollections, request)
        return [read_collection(message) for page in pages for message in page.collections]

    def delete_collection(self, name: str) -> None:
        """Delete a collection with all of its images, sessions and concepts."""
        request = pb.DeleteCollectionRequest(name=collection_name(name))
        self._channel.call(self._channel.collections.DeleteCollection, request)

    def session(self, name: str) -> Session:
        """A handle on a session that any process has started. It makes no call."""
        parse_session_name(name)
        return Session(self._channel, name)

    def close(self) -> None:
        self._channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
