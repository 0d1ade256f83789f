"""Requests to add images, one at a time or as a stream."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import grpc

from morelike.client.channel import Channel
from morelike.client.examples import Content, read_content
from morelike.core.errors import InvalidArgumentError, MorelikeError, error_for
from morelike.core.metadata import check_metadata, check_text, encode_metadata, shown
from morelike.core.resources import ImageInfo, Vector
from morelike.v1 import images_pb2 as pb
from morelike.wire.errors import error_of
from morelike.wire.metadata import write_metadata
from morelike.wire.resources import read_image

Item = tuple[str, Content] | tuple[str, Content, Mapping[str, Any] | None]
Outcome = tuple[str, ImageInfo | MorelikeError]


def write_add(
    request: pb.AddImageRequest,
    collection: str,
    wait: bool,
    id: str,
    picture: Content,
    metadata: Mapping[str, Any] | None = None,
) -> None:
    request.collection, request.image_id, request.no_wait = collection, check_text(id), not wait
    if metadata is not None:
        encode_metadata(metadata)  # A message over the server's limit would end a whole stream.
        write_metadata(request.metadata, check_metadata(metadata))
    if isinstance(content := read_content(picture), Vector):
        request.vector.extend(content.values)
    else:
        request.picture = content


def stream_adds(
    channel: Channel, collection: str, items: Iterable[Item], wait: bool
) -> Iterator[Outcome]:
    """One outcome for each item, in order. gRPC reads `items` on a thread of its own."""
    # For each item read so far: its outcome if it was refused here, and None if it was sent.
    read: deque[Outcome | None] = deque()
    raised: list[Exception] = []

    def requests() -> Iterator[pb.AddImagesRequest]:
        try:
            for item in items:
                if not isinstance(item, tuple | list) or len(item) not in (2, 3):
                    raise InvalidArgumentError(
                        f"each item must be (id, picture) or (id, picture, metadata): {shown(item)}"
                    )
                request = pb.AddImagesRequest()
                try:
                    write_add(request.add, collection, wait, *item)
                except InvalidArgumentError as error:
                    read.append((item[0], error.with_traceback(None)))
                else:
                    read.append(None)
                    yield request
        except Exception as error:
            raised.append(error)

    responses = channel.images.AddImages(requests(), metadata=channel.headers)
    try:
        for response in responses:
            yield from iter(read.popleft, None)
            if response.HasField("image"):
                yield response.image_id, read_image(response.image)
            else:
                yield (
                    response.image_id,
                    error_for(response.failure.reason, response.failure.message),
                )
    except grpc.RpcError as failure:
        raise error_of(failure, channel.address) from None
    finally:
        responses.cancel()
    yield from filter(None, read)
    if raised:
        raise raised[0]
