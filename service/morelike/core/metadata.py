"""What a caller may name things and attach to images."""

import math
import re
from collections.abc import Mapping

import msgspec

from morelike.core import limits
from morelike.core.errors import InvalidArgumentError

Scalar = str | int | float | bool
Value = Scalar | list[Scalar]
Metadata = dict[str, Value]

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,62}")
_SHOWN_CHARACTERS = 120


def shown(value: object) -> str:
    """A caller's value for an error message: quoted, escaped and short."""
    text = repr(value)
    return text if len(text) <= _SHOWN_CHARACTERS else text[:_SHOWN_CHARACTERS] + "..."


def check_name(name: str, what: str = "collection") -> str:
    if not _NAME.fullmatch(name):
        raise InvalidArgumentError(
            f"{shown(name)} is not a {what} name: use 1 to 63 letters, digits, '_', '.' or "
            "'-', starting with a letter or digit"
        )
    return name


def check_text(text: object, what: str = "an image id", most: int = limits.ID_BYTES) -> str:
    """Accept an id, a user or a field name: any Unicode text of 1 to `most` bytes."""
    if not isinstance(text, str):
        raise InvalidArgumentError(f"{what} must be a string, not {shown(text)}")
    try:
        size = len(text.encode())
    except UnicodeEncodeError:
        raise InvalidArgumentError(f"{what} must be valid Unicode, not {shown(text)}") from None
    if not 0 < size <= most:
        raise InvalidArgumentError(f"{what} must have 1 to {most} bytes, not {size}")
    return text


def check_field(name: object) -> str:
    field = check_text(name, "a metadata field name")
    if field.startswith("$"):
        raise InvalidArgumentError(f"field {shown(field)} starts with '$', which marks operators")
    return field


def check_scalar(field: str, value: object) -> Scalar:
    if not isinstance(value, Scalar):
        problem = "is not a string, number or boolean"
    elif isinstance(value, float) and not math.isfinite(value):
        problem = "is not a finite number"
    elif isinstance(value, int) and not -(2**63) <= value < 2**63:
        problem = "does not fit in 64 bits; send it as a string"
    else:
        return value
    raise InvalidArgumentError(f"{shown(value)} in field {shown(field)} {problem}")


def check_metadata(metadata: Mapping[str, object]) -> Metadata:
    if not isinstance(metadata, Mapping):
        raise InvalidArgumentError(f"metadata must map field names to values: {shown(metadata)}")
    return {
        check_field(field): [check_scalar(field, item) for item in value]
        if isinstance(value, list | tuple)
        else check_scalar(field, value)
        for field, value in metadata.items()
    }


def encode_metadata(metadata: Mapping[str, object]) -> bytes:
    """The stored form: compact JSON with sorted keys."""
    encoded = msgspec.json.encode(check_metadata(metadata), order="sorted")
    if len(encoded) > limits.METADATA_BYTES:
        raise InvalidArgumentError(
            f"the metadata has {len(encoded)} bytes as JSON, over the limit of "
            f"{limits.METADATA_BYTES}; keep large values in your own database"
        )
    return encoded


def decode_metadata(encoded: bytes | str | None) -> Metadata:
    metadata: Metadata = msgspec.json.decode(encoded) if encoded else {}
    return metadata
