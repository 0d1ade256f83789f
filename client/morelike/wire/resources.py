"""Collections, images, sessions and results."""

from collections.abc import Iterable
from datetime import UTC

from morelike.core.errors import InvalidArgumentError
from morelike.core.metadata import shown
from morelike.core.names import collection_name, parse_collection_name
from morelike.core.resources import (
    CollectionInfo,
    Hit,
    ImageInfo,
    ImageState,
    LabelName,
    Rank,
    Round,
    Selection,
    SessionInfo,
    check_selection,
)
from morelike.v1 import collections_pb2, images_pb2, retrieval_pb2
from morelike.wire.examples import read_box, write_box
from morelike.wire.metadata import read_filter, read_metadata, write_filter, write_metadata

STATE_CODES: dict[ImageState, images_pb2.ImageState.ValueType] = {
    "queued": images_pb2.IMAGE_STATE_QUEUED,
    "ready": images_pb2.IMAGE_STATE_READY,
    "failed": images_pb2.IMAGE_STATE_FAILED,
}
STATES = {code: state for state, code in STATE_CODES.items()}
_LABELS: dict[str, LabelName] = {"relevant": "relevant", "irrelevant": "irrelevant"}
_RANK_CODES: dict[Rank, retrieval_pb2.Rank.ValueType] = {
    "learned": retrieval_pb2.RANK_UNSPECIFIED,
    "cosine": retrieval_pb2.RANK_COSINE,
}


def collection_message(info: CollectionInfo) -> collections_pb2.Collection:
    message = collections_pb2.Collection(
        name=collection_name(info.name),
        preset=info.preset,
        ready_count=info.ready,
        queued_count=info.queued,
        failed_count=info.failed,
        dimensions=info.dimensions,
        next_preset=info.next_preset,
        reextracted_count=info.reextracted,
        reextraction_error=info.reextraction_error,
        waiting_reason=info.waiting_reason,
        encoder=info.encoder,
        next_encoder=info.next_encoder,
    )
    message.create_time.FromDatetime(info.created)
    return message


def read_collection(message: collections_pb2.Collection) -> CollectionInfo:
    return CollectionInfo(
        name=parse_collection_name(message.name),
        preset=message.preset,
        created=message.create_time.ToDatetime(UTC),
        ready=message.ready_count,
        queued=message.queued_count,
        failed=message.failed_count,
        dimensions=message.dimensions,
        next_preset=message.next_preset,
        reextracted=message.reextracted_count,
        reextraction_error=message.reextraction_error,
        waiting_reason=message.waiting_reason,
        encoder=message.encoder,
        next_encoder=message.next_encoder,
    )


def image_message(info: ImageInfo) -> images_pb2.Image:
    message = images_pb2.Image(
        id=info.id,
        state=STATE_CODES[info.state],
        error=info.error,
        searchable=info.searchable,
        version=info.version,
        sha256=info.sha256,
        width=info.width,
        height=info.height,
    )
    write_metadata(message.metadata, info.metadata)
    message.create_time.FromDatetime(info.created)
    message.update_time.FromDatetime(info.updated)
    return message


def read_image(message: images_pb2.Image) -> ImageInfo:
    return ImageInfo(
        id=message.id,
        state=STATES[message.state],
        error=message.error,
        searchable=message.searchable,
        metadata=read_metadata(message.metadata),
        version=message.version,
        sha256=message.sha256,
        width=message.width,
        height=message.height,
        created=message.create_time.ToDatetime(UTC),
        updated=message.update_time.ToDatetime(UTC),
    )


def session_message(info: SessionInfo) -> retrieval_pb2.Session:
    message = retrieval_pb2.Session(
        name=info.name,
        user=info.user,
        etag=info.etag,
        relevant_ids=info.relevant,
        irrelevant_ids=info.irrelevant,
        unlisted_count=info.unlisted,
    )
    for id, box in info.boxes.items():
        write_box(message.boxes[id], box)
    message.create_time.FromDatetime(info.created)
    message.expire_time.FromDatetime(info.expires)
    return message


def read_session(message: retrieval_pb2.Session) -> SessionInfo:
    return SessionInfo(
        name=message.name,
        user=message.user,
        etag=message.etag,
        created=message.create_time.ToDatetime(UTC),
        expires=message.expire_time.ToDatetime(UTC),
        relevant=list(message.relevant_ids),
        irrelevant=list(message.irrelevant_ids),
        boxes={id: read_box(box) for id, box in message.boxes.items()},
        unlisted=message.unlisted_count,
    )


def write_selection(message: retrieval_pb2.Selection, selection: Selection) -> None:
    message.group_by = selection.group_by
    message.exclude_labelled = selection.exclude_labelled
    message.diversity = selection.diversity
    write_filter(message.filter, selection.where)


def read_selection(message: retrieval_pb2.Selection) -> Selection:
    selection = Selection(
        read_filter(message), message.group_by, message.exclude_labelled, message.diversity
    )
    return check_selection(selection)


def rank_code(rank: Rank) -> retrieval_pb2.Rank.ValueType:
    if not isinstance(rank, str) or rank not in _RANK_CODES:
        raise InvalidArgumentError(f"rank is 'learned' or 'cosine', not {shown(rank)}")
    return _RANK_CODES[rank]


def read_rank(code: int) -> Rank:
    for rank, known in _RANK_CODES.items():
        if code == known:
            return rank
    raise InvalidArgumentError(f"unknown rank {code}: use RANK_COSINE, or leave it out")


def read_hits(messages: Iterable[retrieval_pb2.Hit]) -> list[Hit]:
    return [
        Hit(
            m.image_id,
            m.score,
            m.relevant,
            read_metadata(m.metadata),
            m.similarity,
            _LABELS.get(m.label),
        )
        for m in messages
    ]


def read_round(message: retrieval_pb2.Round) -> Round:
    results, suggestions = read_hits(message.results), read_hits(message.suggestions)
    return Round(read_session(message.session), results, suggestions, message.next_page_token)
