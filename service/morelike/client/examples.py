"""Reading what a caller gives as a picture, a vector or the start of a search."""

import io
from collections.abc import Iterable, Sequence
from numbers import Real
from typing import Any, Protocol, cast, runtime_checkable

from morelike.client.channel import listed_ids
from morelike.core import limits
from morelike.core.errors import InvalidArgumentError
from morelike.core.files import Source, read_picture
from morelike.core.metadata import check_text
from morelike.core.resources import Example, Vector, Words, check_box
from morelike.v1 import retrieval_pb2 as pb
from morelike.wire.examples import example_message

_NPY_FILE = b"\x93NUMPY"


@runtime_checkable
class Numbers(Protocol):
    """A NumPy array, or anything like one."""

    def __array__(self) -> Any: ...


Content = Source | Numbers | Sequence[float]
Contents = Content | Sequence[Content]
Edges = Iterable[float]


def _is_listed_numbers(given: object) -> bool:
    return isinstance(given, list | tuple) and any(isinstance(x, Real) for x in given[:1])


def read_content(given: Content) -> bytes | Vector:
    """An array, or a .npy file, is a vector. Anything else is a picture."""
    data = b""
    if not (isinstance(given, Numbers) or _is_listed_numbers(given)):
        data = read_picture(cast(Source, given))
        if not data.startswith(_NPY_FILE):
            return data
    import numpy as np

    try:
        array = np.load(io.BytesIO(data)) if data else np.asarray(given)
    except (ValueError, EOFError, MemoryError) as error:
        raise InvalidArgumentError(f"the array cannot be read ({error})") from None
    if array.shape[:1] == (1,) and array.ndim == 2:
        array = array[0]
    if array.ndim != 1 or array.dtype.kind not in "fiu":
        raise InvalidArgumentError(
            f"an array stands for one vector of real numbers, and this one is {array.dtype} with "
            f"shape {array.shape}; give a picture as a path or the bytes of a file"
        )
    if not 2 <= len(array) <= limits.VECTOR_DIMENSIONS:
        raise InvalidArgumentError(
            f"a vector has 2 to {limits.VECTOR_DIMENSIONS} values, and this one has {len(array)}"
        )
    return Vector(array.tolist())


def examples_of(
    images: Contents | None, ids: str | Iterable[str] | None, text: str | None, box: Edges | None
) -> list[pb.Example]:
    is_several = getattr(images, "ndim", 0) == 2 or isinstance(images, list | tuple)
    given: Any = images if is_several and not _is_listed_numbers(images) else [images]
    contents: list[bytes | str | Vector] = [read_content(x) for x in given if x is not None]
    contents += listed_ids(() if ids is None else ids)
    if box is not None and len(contents) != 1:
        raise InvalidArgumentError(
            "a box belongs on exactly one picture; give more as `boxes` in feedback"
        )
    examples = [Example(content, None if box is None else check_box(box)) for content in contents]
    if text is not None:
        examples.append(Example(Words(check_text(text, "a query's text", limits.TEXT_BYTES))))
    if not examples:
        raise InvalidArgumentError("give an example: image (a path or bytes), image_id or text")
    return list(map(example_message, examples))
