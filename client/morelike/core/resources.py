"""What the service tells a caller about images, collections, sessions and results."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from numbers import Real
from typing import Any, Literal, NamedTuple

import msgspec

from morelike.core import limits
from morelike.core.errors import InvalidArgumentError
from morelike.core.filters import Filter, check_filter
from morelike.core.metadata import Metadata, check_field, shown

ImageState = Literal["queued", "ready", "failed"]
IMAGE_STATES: tuple[ImageState, ...] = ("queued", "ready", "failed")
LabelName = Literal["relevant", "irrelevant"]
Rank = Literal["learned", "cosine"]
RANKS: tuple[Rank, ...] = ("learned", "cosine")


class Box(msgspec.Struct, frozen=True):
    """A part of an upright picture, in fractions of its width and height."""

    left: float
    top: float
    right: float
    bottom: float

    def __iter__(self) -> Iterator[float]:
        return iter(msgspec.structs.astuple(self))

    def within(self, outer: "Box | None") -> "Box":
        """This box of the part `outer`, as a box of the whole picture."""
        if outer is None:
            return self
        width, height = outer.right - outer.left, outer.bottom - outer.top
        return Box(
            left=outer.left + width * self.left,
            top=outer.top + height * self.top,
            right=outer.left + width * self.right,
            bottom=outer.top + height * self.bottom,
        )


def check_box(edges: Any) -> Box:
    try:
        box = Box(*map(float, edges))
    except (TypeError, ValueError):
        raise InvalidArgumentError(
            f"a box is four numbers (left, top, right, bottom), not {shown(edges)}"
        ) from None
    if not (0 <= box.left < box.right <= 1 and 0 <= box.top < box.bottom <= 1):
        raise InvalidArgumentError(
            "a box is (left, top, right, bottom) in fractions of the picture from 0 to 1, with "
            f"left < right and top < bottom, not {tuple(box)}"
        )
    return box


class Words(NamedTuple):
    text: str


class Vector(NamedTuple):
    values: Sequence[float]


def check_vector_size(size: int) -> None:
    if not 2 <= size <= limits.VECTOR_DIMENSIONS:
        raise InvalidArgumentError(
            f"a vector has 2 to {limits.VECTOR_DIMENSIONS} values, and this one has {size}"
        )


class Example(NamedTuple):
    """`content` is the bytes of a picture, the id of a stored image, words or a vector."""

    content: bytes | str | Words | Vector
    box: Box | None = None


class CollectionInfo(msgspec.Struct, frozen=True):
    """`ready` counts all searchable images, also those with a queued or failed replacement.

    While it is re-extracted, `reextracted` of them are done under `next_preset`.
    `waiting_reason` says why a worker has left queued adds to other workers, if one has.
    With the preset "encoder", `encoder` names the network as SOURCE@REVISION.
    """

    name: str
    preset: str
    created: datetime
    ready: int
    queued: int
    failed: int
    dimensions: int = 0
    next_preset: str = ""
    reextracted: int = 0
    reextraction_error: str = ""
    waiting_reason: str = ""
    encoder: str = ""
    next_encoder: str = ""


class ImageInfo(msgspec.Struct, frozen=True):
    """`state` and `error` are those of the latest add.

    `searchable` stays true while a replacement is queued, and after one has failed. `version`,
    `sha256`, `width` and `height` describe the searchable picture.
    """

    id: str
    state: ImageState
    error: str
    searchable: bool
    metadata: Metadata
    version: str
    sha256: str
    width: int
    height: int
    created: datetime
    updated: datetime


class SessionInfo(msgspec.Struct, frozen=True):
    """A stored query image is among `relevant`. Uploads and words are only counted, in `unlisted`.

    `boxes` has the part of each picture that is relevant only in part.
    """

    name: str
    user: str
    etag: str
    created: datetime
    expires: datetime
    relevant: list[str]
    irrelevant: list[str]
    boxes: dict[str, Box] = {}
    unlisted: int = 0


class Hit(msgspec.Struct, frozen=True):
    """A result or a suggestion. `relevant` is its side of the learned boundary, at score 0.

    `similarity` is the plain cosine to the nearest relevant example, or 0 if there is none.
    If the image has a `label`, that decides `relevant`.
    """

    id: str
    score: float
    relevant: bool
    metadata: Metadata
    similarity: float = 0.0
    label: LabelName | None = None


class Selection(msgspec.Struct, frozen=True, array_like=True):
    """Which images may appear among results."""

    where: Filter | None = None
    group_by: str = ""
    exclude_labelled: bool = False
    diversity: float = 0.0


def check_selection(selection: Selection) -> Selection:
    if selection.where:
        check_filter(selection.where)
    if selection.group_by:
        check_field(selection.group_by)
    if not (isinstance(selection.diversity, Real) and 0 <= float(selection.diversity) <= 1):
        raise InvalidArgumentError(f"diversity runs from 0 to 1, not {shown(selection.diversity)}")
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


class Interval(msgspec.Struct, frozen=True):
    """A best guess, and a range that holds the truth 9 times in 10."""

    value: float
    low: float
    high: float


class Estimate(msgspec.Struct, frozen=True):
    """How good a session's `relevant` is. `remaining` counts relevant images with no label yet.

    If it cannot tell yet, `reason` says why, and each interval spans all that is possible.
    """

    precision: Interval
    recall: Interval
    remaining: Interval
    audited: int
    reason: str = ""


class Update(NamedTuple):
    """A change of metadata. With `replace`, the fields that are not in `values` go."""

    values: Mapping[str, object]
    unset: Sequence[str] = ()
    replace: bool = False


class Change(NamedTuple):
    """An image's present record and encoded metadata. It has no record once it is removed."""

    id: str
    record: bytes | None
    metadata: bytes = b""
