"""Resource names: `collections/{collection}` and `collections/{collection}/sessions/{session}`."""

import re

from morelike.core.errors import InvalidArgumentError
from morelike.core.metadata import check_collection_name, shown

_SESSION = re.compile(r"collections/([^/]+)/sessions/([A-Za-z0-9]{1,64})")


def collection_name(collection: str) -> str:
    return f"collections/{check_collection_name(collection)}"


def session_name(collection: str, session: str) -> str:
    return f"collections/{collection}/sessions/{session}"


def parse_collection_name(name: str) -> str:
    if not name.startswith("collections/"):
        raise InvalidArgumentError(f"{shown(name)} is not of the form collections/{{collection}}")
    return check_collection_name(name.removeprefix("collections/"))


def parse_session_name(name: str) -> tuple[str, str]:
    """The collection and the session's own id."""
    match = _SESSION.fullmatch(name)
    if not match:
        raise InvalidArgumentError(
            f"{shown(name)} is not of the form collections/{{collection}}/sessions/{{session}}"
        )
    return check_collection_name(match[1]), match[2]
