"""The entry point: collections and sessions by name."""

import os
from typing import Self

from morelike.client.channel import Channel
from morelike.client.collection import Collection
from morelike.client.session import Session
from morelike.core import limits
from morelike.core.errors import AlreadyExistsError, FailedPreconditionError
from morelike.core.names import collection_name, parse_session_name
from morelike.core.resources import CollectionInfo
from morelike.v1 import collections_pb2 as pb
from morelike.wire.resources import read_collection


class Client:
    """A connection to a morelike service. It is safe to share among threads.

    `address` defaults to the variable `MORELIKE_ADDRESS`, and then to 127.0.0.1:50051. `timeout`
    bounds each call but `add_many`, in seconds. A call that finds the service unavailable is
    repeated for up to `retry_seconds`, and takes effect at most once.
    """

    def __init__(
        self, address: str | None = None, *, timeout: float | None = 300, retry_seconds: float = 5
    ) -> None:
        address = address or os.environ.get("MORELIKE_ADDRESS", limits.DEFAULT_ADDRESS)
        self._channel = Channel(address, timeout, retry_seconds)

    def create_collection(
        self, name: str, preset: str = limits.DEFAULT_PRESET, *, exist_ok: bool = False
    ) -> Collection:
        """With `exist_ok`, open the collection if it exists with this preset."""
        collection = Collection(self._channel, name)
        request = pb.CreateCollectionRequest(collection_id=name, preset=preset)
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
        """Delete a collection with all of its images and sessions."""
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
