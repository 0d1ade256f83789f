"""What the service tells a caller about images, collections, sessions and results."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal, NamedTuple

import msgspec

from morelike.core.filters import Filter, check_filter
from morelike.core.metadata import Metadata, check_field

ImageState = Literal["queued", "ready", "failed"]
IMAGE_STATES: tuple[ImageState, ...] = ("queued", "ready", "failed")


class CollectionInfo(msgspec.Struct, frozen=True):
    """`ready` counts all searchable images, also those with a queued or failed replacement."""

    name: str
    preset: str
    created: datetime
    ready: int
    queued: int
    failed: int


class ImageInfo(msgspec.Struct, frozen=True):
    """`state` and `error` are those of the latest add.

    `searchable` stays true while a replacement is queued, and after one has failed. `sha256`,
    `width` and `height` describe the searchable picture.
    """

    id: str
    state: ImageState
    error: str
    searchable: bool
    metadata: Metadata
    sha256: str
    width: int
    height: int
    created: datetime
    updated: datetime


class SessionInfo(msgspec.Struct, frozen=True):
    """A stored query image is among `relevant`. An uploaded one has no id, and is not listed."""

    name: str
    user: str
    etag: str
    created: datetime
    expires: datetime
    relevant: list[str]
    irrelevant: list[str]


class Hit(msgspec.Struct, frozen=True):
    """A result or a suggestion. `relevant` is its side of the learned boundary, at score 0."""

    id: str
    score: float
    relevant: bool
    metadata: Metadata


class Selection(msgspec.Struct, frozen=True, array_like=True):
    """Which images may appear among results."""

    where: Filter | None = None
    group_by: str = ""
    exclude_labelled: bool = False


def check_selection(selection: Selection) -> Selection:
    if selection.where:
        check_filter(selection.where)
    if selection.group_by:
        check_field(selection.group_by)
    return selection


class Page(msgspec.Struct, frozen=True):
    hits: Sequence[Hit]
    next_token: str = ""


class Round(msgspec.Struct, frozen=True):
    """A session after a query or a feedback call, with its new results and suggestions."""

    session: SessionInfo
    results: Sequence[Hit]
    suggestions: Sequence[Hit]
    next_token: str = ""


class Change(NamedTuple):
    """An image's present record and encoded metadata. It has no record once it is removed."""

    id: str
    record: bytes | None
    metadata: bytes = b""
