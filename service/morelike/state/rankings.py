"""The order in which a caller who pages through results is served them."""

from collections.abc import Sequence

import msgspec

from morelike.core import limits
from morelike.state.connection import Database, prefix
from morelike.state.encoding import pack, pack_blobs

Block = list[tuple[str, float]]
_decode = msgspec.msgpack.Decoder(Block).decode
# Longer than a token lasts, so that most reads need not write a new expiry.
_SECONDS = limits.PAGE_TOKEN_SECONDS + 300


def _key(generation: str, ranking: str) -> str:
    return f"{prefix(generation)}ranking:{ranking}"


class Rankings:
    """A ranking is an append-only list of blocks of (image id, score). It expires when unused."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def block(self, generation: str, ranking: str, place: int) -> Block | None:
        key = _key(generation, ranking)
        found = self._database.call("LINDEX", key, place)
        if self._database.call("TTL", key) < limits.PAGE_TOKEN_SECONDS:
            self._database.call("EXPIRE", key, _SECONDS)
        return _decode(found) if found else None

    def blocks(self, generation: str, ranking: str) -> list[Block]:
        return list(map(_decode, self._database.call("LRANGE", _key(generation, ranking), 0, -1)))

    def extend(self, generation: str, ranking: str, place: int, blocks: Sequence[Block]) -> None:
        """Append blocks if the ranking has exactly `place`, and restart its time to live."""
        packed = pack_blobs([pack(block) for block in blocks])
        arguments = (ranking, place, packed, _SECONDS)
        self._database.run("sessions", "extend_ranking", generation, *arguments)
