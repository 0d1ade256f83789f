"""The connection to a server: deadlines, retries, paging and errors."""

import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import grpc

from morelike.core import limits
from morelike.core.errors import InvalidArgumentError, UnavailableError
from morelike.core.filters import Where, parse_where
from morelike.core.metadata import check_text, shown
from morelike.core.resources import Selection, check_selection
from morelike.v1 import collections_pb2_grpc, images_pb2_grpc, retrieval_pb2_grpc
from morelike.wire.errors import error_of

_FIRST_PAUSE_SECONDS = 0.05
_LONGEST_PAUSE_SECONDS = 0.5


class Channel:
    def __init__(self, address: str, timeout: float | None, retry_seconds: float) -> None:
        self.address = address
        self._timeout = timeout
        self._retry_seconds = min(retry_seconds, limits.RETRY_WINDOW_SECONDS / 2)
        self._channel = channel = grpc.insecure_channel(
            address,
            options=[
                ("grpc.max_receive_message_length", -1),
                ("grpc.enable_http_proxy", 0),
                ("grpc.initial_reconnect_backoff_ms", 100),
                ("grpc.max_reconnect_backoff_ms", 1000),
            ],
        )
        self.collections: Any = collections_pb2_grpc.CollectionServiceStub(channel)
        self.images: Any = images_pb2_grpc.ImageServiceStub(channel)
        self.retrieval: Any = retrieval_pb2_grpc.RetrievalServiceStub(channel)

    def call(self, method: Callable[..., Any], request: Any) -> Any:
        """Repeats a call that finds the service unavailable. A request id makes that safe."""
        if hasattr(request, "request_id") and not request.request_id:
            request.request_id = uuid.uuid4().hex
        give_up, pause = time.monotonic() + self._retry_seconds, _FIRST_PAUSE_SECONDS
        while True:
            try:
                return method(request, timeout=self._timeout)
            except grpc.RpcError as failure:
                error = error_of(failure, self.address)
            if not isinstance(error, UnavailableError) or time.monotonic() + pause > give_up:
                raise error
            time.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)

    def pages(self, method: Callable[..., Any], request: Any) -> Iterator[Any]:
        while True:
            response = self.call(method, request)
            yield response
            if not response.next_page_token:
                return
            request.page_token = response.next_page_token

    def close(self) -> None:
        self._channel.close()


def listed_ids(ids: str | Iterable[str]) -> list[str]:
    """One id or several. A string is never taken for its letters."""
    return [check_text(id) for id in ids] if _is_several(ids) else [check_text(ids)]


def _is_several(ids: object) -> bool:
    return isinstance(ids, Iterable) and not isinstance(ids, str | bytes)


def checked_count(count: int, what: str) -> int:
    if not 0 <= count < 2**31:
        raise InvalidArgumentError(f"{what} must be 0 or more, and below 2**31: {shown(count)}")
    return count


def selection_of(
    where: Where | None, group_by: str | None = None, exclude_labelled: bool = False
) -> Selection:
    parsed = None if where is None else parse_where(where)
    return check_selection(Selection(parsed, group_by or "", exclude_labelled))
