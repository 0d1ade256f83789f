"""Pages of results in which no image is repeated or missed, whatever changes meanwhile.

The first page writes nothing: its token lists what it served. From the second page on, the order
is kept in Redis as a ranking, which grows when a caller nears its end by the best images that it
does not hold yet. So a new fit, a shortlist or another replica cannot move an image across pages.
"""

import secrets
from dataclasses import dataclass
from typing import Annotated

import msgspec
from msgspec.structs import replace

from morelike.core import limits
from morelike.core.errors import InvalidArgumentError
from morelike.core.resources import Hit, Page, Selection
from morelike.core.tables import Array
from morelike.engine.ranker import Ranker
from morelike.engine.tokens import encode_token
from morelike.state.rankings import Block, Rankings

_GROWTH = 4
_FIRST_EXTENSION = 200


class Cursor(msgspec.Struct, frozen=True, array_like=True):
    """`version` is the length of the session's log, which determines the model."""

    version: Annotated[int, msgspec.Meta(ge=1)]
    selection: Selection
    served: list[str] = []
    ranking: str = ""
    block: Annotated[int, msgspec.Meta(ge=0, lt=2**31)] = 0
    offset: Annotated[int, msgspec.Meta(ge=0)] = 0


@dataclass(frozen=True)
class Pager:
    """Pages over the rows in `allowed`. `scope` ties its tokens to one session."""

    rankings: Rankings
    generation: str
    scope: str
    ranker: Ranker
    allowed: Array

    def first(self, start: Cursor, size: int) -> Page:
        best = self.ranker.best(self.allowed, size + 1, start.selection.group_by)
        hits = self.ranker.hits(best.at(slice(size)))
        if len(best.rows) <= size:
            return Page(hits)
        return Page(hits, encode_token(self.scope, replace(start, served=[h.id for h in hits])))

    def next(self, cursor: Cursor, size: int) -> Page:
        if not cursor.ranking:
            served = [(id, 0.0) for id in cursor.served]
            cursor = replace(cursor, served=[], ranking=secrets.token_hex(12), block=1, offset=0)
            self.rankings.extend(self.generation, cursor.ranking, 0, [served])
        hits: list[Hit] = []
        place, offset = cursor.block, cursor.offset
        while block := self._block(cursor, place, size):
            for position, (id, score) in enumerate(block[offset:], offset):
                row = self.ranker.view.row(id)
                if row is None or not self.allowed[row]:
                    continue
                if len(hits) == size:
                    rest = replace(cursor, block=place, offset=position)
                    return Page(hits, encode_token(self.scope, rest))
                hits.append(self.ranker.hit(row, score))
            place, offset = place + 1, 0
        return Page(hits)

    def _block(self, cursor: Cursor, place: int, size: int) -> Block | None:
        """The block at `place`, after extending the ranking if need be. None past the end."""
        if block := self.rankings.block(self.generation, cursor.ranking, place):
            return block
        blocks = self.rankings.blocks(self.generation, cursor.ranking)
        if len(blocks) < place or not blocks:
            raise InvalidArgumentError("the page token has expired; start again without it")
        view, group_by = self.ranker.view, cursor.selection.group_by
        listed = [id for block in blocks for id, _ in block]
        remaining = self.allowed.copy()
        self.ranker.exclude(remaining, view.rows(listed), group_by)
        count = max(_FIRST_EXTENSION, 2 * size, _GROWTH * len(listed))
        best = self.ranker.best(remaining, count, group_by)
        entries = list(zip(map(view.id, best.rows.tolist()), best.scores.tolist(), strict=True))
        step = limits.PAGE_SIZE
        new = [entries[start : start + step] for start in range(0, len(entries), step)]
        self.rankings.extend(self.generation, cursor.ranking, len(blocks), new)
        return self.rankings.block(self.generation, cursor.ranking, place)
