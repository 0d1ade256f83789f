"""A concept's stream of events, which reconnects by itself."""

import math
import time
from collections import deque
from typing import Any, Self

import grpc

from morelike.client.channel import Channel
from morelike.core.concepts import Event
from morelike.core.errors import UnavailableError
from morelike.v1 import concepts_pb2 as pb
from morelike.wire.concepts import read_event
from morelike.wire.errors import error_of

_PAUSE_SECONDS = 0.25


class Watch:
    """An endless iterator of events, until `close`, which any thread may call.

    `cursor` is that of the last event given. If the service is unavailable, it goes on from there
    when that is back, and raises only after the client's `timeout`.
    """

    def __init__(self, channel: Channel, request: pb.WatchConceptRequest) -> None:
        self._channel = channel
        self._request = request
        self._closed = False
        self._received: deque[pb.Event] = deque()
        self.cursor = request.cursor
        self._responses = self._open()
        next(self)  # The first event fixes the starting place.

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Event:
        give_up = math.inf
        while not self._closed:
            try:
                if not self._received:
                    self._received.extend(next(self._responses).events)
            except grpc.RpcError as failure:
                error = error_of(failure, self._channel.address)
                if self._closed:
                    break
                give_up = min(give_up, time.monotonic() + (self._channel.timeout or math.inf))
                if not isinstance(error, UnavailableError) or time.monotonic() > give_up:
                    raise error from None
                time.sleep(_PAUSE_SECONDS)
                self._responses = self._open()
            else:
                event = read_event(self._received.popleft())
                self.cursor = event.cursor
                return event
        self._responses.cancel()
        raise StopIteration

    def close(self) -> None:
        self._closed = True
        self._responses.cancel()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _open(self) -> Any:
        self._request.cursor = self.cursor
        return self._channel.concepts.WatchConcept(self._request, metadata=self._channel.headers)
