"""The Faiss index that shortlists rows for a direction."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import faiss
import numpy as np

from morelike.core.tables import Array, largest

_TAIL_ROWS = 128
_ENCODED_AT_ONCE = 1024
_BITS = 4
# Sketches are whitened, so one scale of 16 levels serves every axis, and nothing is trained.
_LEVELS = np.linspace(-3.2, 3.2, 2**_BITS, dtype=np.float32)


class _Segment(NamedTuple):
    start: int
    end: int
    codes: Any


def _encoded(start: int, end: int, vectors: Callable[[slice], Array]) -> _Segment:
    width = vectors(slice(0)).shape[1]
    plain = faiss.IndexPQ(width, width, _BITS, faiss.METRIC_INNER_PRODUCT)
    faiss.copy_array_to_vector(np.tile(_LEVELS, width), plain.pq.centroids)
    plain.is_trained = True
    for first in range(start, end, _ENCODED_AT_ONCE):  # Faiss's own encoder takes 8 times as long.
        block = vectors(slice(first, min(end, first + _ENCODED_AT_ONCE))) - _LEVELS[0]
        steps = np.rint(block / (_LEVELS[1] - _LEVELS[0])).clip(0, 15).astype(np.uint8)
        plain.add_sa_codes(steps[:, ::2] | steps[:, 1::2] << 4)
    return _Segment(start, end, faiss.IndexPQFastScan(plain))


@dataclass(frozen=True)
class Index:
    """Fast-scan segments over the first `size` rows. It never changes, so it needs no lock.

    A removed row stays in its segment, and the caller's mask keeps it out of a search.
    """

    segments: tuple[_Segment, ...] = ()

    @property
    def size(self) -> int:
        return self.segments[-1].end if self.segments else 0

    def extended(self, size: int, vectors: Callable[[slice], Array]) -> "Index":
        """An index of about `size` rows. Each segment stays four times as long as the next."""
        if size - self.size < _TAIL_ROWS:
            return self
        kept, start = list(self.segments), self.size
        while kept and kept[-1].end - kept[-1].start < 4 * (size - start):
            start = kept.pop().start
        return Index((*kept, _encoded(start, size, vectors)))

    def shortlist(self, direction: Array, count: int, allowed: Array) -> Array:
        """About the best `count` allowed rows, and all allowed rows past `size`, in row order."""
        query = np.asarray(direction, np.float32)[None]
        rows, products = [], []
        for start, end, codes in self.segments:
            bits = np.packbits(allowed[start:end], bitorder="little")
            parameters = faiss.SearchParameters(sel=faiss.IDSelectorBitmap(bits))
            values, places = codes.search(query, min(count, end - start), params=parameters)
            found = np.count_nonzero(places >= 0)  # The padding comes last.
            rows.append(start + places[0, :found])
            products.append(values[0, :found])
        best = np.concatenate(rows)
        if len(best) > count:
            best = best[largest(np.concatenate(products), count)]
        return np.concatenate([np.sort(best), self.size + np.flatnonzero(allowed[self.size :])])
