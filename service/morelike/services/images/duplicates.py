"""Finding the copies of a picture. The embedding proposes, and the previews decide."""

import hashlib
import threading
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from typing import TYPE_CHECKING

import numpy as np
from cachetools import TTLCache
from msgspec import structs

from morelike.core.errors import (
    ConflictError,
    FailedPreconditionError,
    InvalidArgumentError,
    NotFoundError,
    error_for,
)
from morelike.core.metadata import check_text, shown
from morelike.core.resources import Example, Hit, Selection
from morelike.extraction.sandbox.decoders import Sandbox
from morelike.learning.base import Training
from morelike.learning.learner import Model
from morelike.learning.similarity import EMBEDDING, Cosines
from morelike.presets import Preset
from morelike.replica.replica import Replica
from morelike.replica.replicas import Replicas
from morelike.replica.rows import View
from morelike.runtime.turns import checkpoint
from morelike.services.page_tokens import decode_token, encode_token
from morelike.services.sessions.nearest import NearestRanker
from morelike.storage.described import Described
from morelike.storage.entries import Preview
from morelike.storage.storage import Storage
from morelike.tables import Array, Table, largest, take, unit

if TYPE_CHECKING:
    from morelike.extraction.copies import Landmarks

# The search ends after this many candidates in a row that are no copies, or below this cosine.
_MISSES = 3
_LEAST_SIMILARITY = 0.4
_NEAR_IMAGES = 200
_COLOURS = "colour"
_LEAST_COLOUR_COSINE = 0.97
_MOST_COPIES = 100
_NAMED_ORIGINALS = 3
_PAGE_IMAGES = 50
_CACHED_PREVIEWS = 1000
_CACHED_SECONDS = 600


def candidates_for(preset: Preset, view: View, image: Table, own_id: str) -> list[Iterator[Hit]]:
    """For one transformed image: those with the nearest embeddings, and with the same colours.

    A quarter turn can move an embedding far, but it leaves the colours as they are.
    """
    model = Model(Training({}, np.zeros(0), 0), [], {}, 0.0, [Cosines(image[EMBEDDING])])
    ranker = NearestRanker(preset.learner, model, view).ready_for(0, Selection())
    view, allowed = ranker.view, ranker.view.passing(None)
    allowed[view.rows([own_id])] = False
    near = ranker.best(allowed, _NEAR_IMAGES)

    def hits(positions: Array) -> Iterator[Hit]:
        return (ranker.hits(near.at(np.array([position])))[0] for position in positions)

    found = [hits(np.flatnonzero(near.scores >= _LEAST_SIMILARITY))]
    if _COLOURS in image:
        colours = view.images[_COLOURS][near.rows].astype(np.float32)
        cosines = unit(colours) @ unit(image[_COLOURS][0].astype(np.float32))
        best = largest(cosines, _MISSES)
        found.append(hits(best[cosines[best] >= _LEAST_COLOUR_COSINE]))
    return found


def verified(
    candidates: Iterable[Iterable[Hit]],
    own: "Callable[[], Landmarks | None]",
    landmarks_of: "Callable[[str], Landmarks | None]",
) -> list[Hit]:
    """The copies in these lists. No landmarks are computed unless there is a candidate."""
    from morelike.extraction.copies import are_copies

    own = cache(own)

    @cache
    def is_copy(id: str, similarity: float) -> bool:
        checkpoint()
        if similarity == 1:  # A blank picture has nothing to align, but its copy is identical.
            return True
        ours, theirs = own(), landmarks_of(id)
        return bool(ours and theirs and are_copies(ours, theirs))

    copies: dict[str, Hit] = {}
    for hits in candidates:
        misses = 0
        for hit in hits:
            if misses == _MISSES or len(copies) == _MOST_COPIES:
                break
            misses += 1
            if is_copy(hit.id, hit.similarity):
                copies[hit.id], misses = structs.replace(hit, relevant=True), 0
    return sorted(copies.values(), key=lambda hit: -hit.similarity)


class Duplicates:
    def __init__(self, storage: Storage, replicas: Replicas, decoders: Sandbox) -> None:
        self._storage = storage
        self._replicas = replicas
        self._decoders = decoders
        self._lock = threading.Lock()
        self._cache: TTLCache[str, Landmarks] = TTLCache(_CACHED_PREVIEWS, _CACHED_SECONDS)

    def find(self, collection: str, example: Example) -> list[Hit]:
        content, box = example
        if not isinstance(content, str | bytes) or box:
            raise InvalidArgumentError("give one whole picture, or the id of a stored image")

        def search(replica: Replica) -> list[Hit]:
            _require_pictures(replica)
            if isinstance(content, str):
                return self._of_stored(replica, replica.view_with([check_text(content)]), content)
            described = self._decoders.describe(replica.preset.name, content)
            return self._of_upload(replica, described.record, described.rendition, "")

        return self._replicas.using(collection, search)

    def page(self, collection: str, token: str) -> tuple[list[list[str]], str]:
        """Each of the next images that has copies, followed by those."""
        replica, _ = self._replicas.current(collection)
        _require_pictures(replica)
        uid = replica.collection.collection_uid
        last = decode_token(token, uid, str) if token else ""
        entries, last = self._storage.images.after(uid, None, last, _PAGE_IMAGES)
        sets = []
        for id in (entry.id for entry in entries):
            view = replica.view_with([]).including([id])
            if view.row(id) is not None and (copies := self._of_stored(replica, view, id)):
                sets.append([id, *(hit.id for hit in copies)])
        return sets, last and encode_token(uid, last)

    def add_unless_copy(
        self, collection: str, id: str, data: bytes, metadata: bytes, request_id: str
    ) -> str:
        """Returns the version. It commits only if no other such add has come since its check."""

        def add(replica: Replica) -> str:
            _require_pictures(replica)
            scope, writer = replica.collection.feature_version, self._storage.described
            found = self._decoders.describe(replica.preset.name, data)
            preview = Preview(found.rendition, found.width, found.height)
            image = Described(hashlib.sha256(data).hexdigest(), found.record, preview, metadata)
            while True:
                seen = writer.checked_adds(scope)
                if copies := self._of_upload(replica, found.record, preview.jpeg, id):
                    ids = [hit.id for hit in copies[:_NAMED_ORIGINALS]]
                    raise error_for("DUPLICATE", f"the picture is a copy of {shown(ids[0])}", ids)
                try:
                    return writer.put(scope, id, image, request_id, seen)
                except ConflictError:
                    checkpoint()

        return self._replicas.using(collection, add)

    def forget_unused(self) -> None:
        """Call it now and then, or an idle server would keep the pixels of removed images."""
        with self._lock:
            self._cache.expire()

    def _of_upload(self, replica: Replica, record: bytes, preview: bytes, id: str) -> list[Hit]:
        from morelike.extraction.copies import landmarks

        preset, view = replica.preset, replica.view_with([])
        image = preset.transform(view.fit.arrays, preset.table([record]))
        candidates = candidates_for(preset, view, image, id)
        return verified(candidates, lambda: landmarks(preview), partial(self._landmarks, replica))

    def _of_stored(self, replica: Replica, view: View, id: str) -> list[Hit]:
        candidates = candidates_for(replica.preset, view, take(view.images, view.rows([id])), id)
        landmarks_of = partial(self._landmarks, replica)
        return verified(candidates, partial(landmarks_of, id), landmarks_of)

    def _landmarks(self, replica: Replica, id: str) -> "Landmarks | None":
        """None if the image has just been removed."""
        from morelike.extraction.copies import landmarks

        uid, images = replica.collection.collection_uid, self._storage.images
        try:
            version = images.get_ready(uid, id).version
            with self._lock:
                found = self._cache.get(version)
            if found:
                return found
            found = landmarks(images.rendition(uid, id))
        except (NotFoundError, FailedPreconditionError):
            return None
        with self._lock:
            self._cache[version] = found
        return found


def _require_pictures(replica: Replica) -> None:
    if replica.preset.takes_vectors:
        raise FailedPreconditionError(
            "copies are found by their pixels, and this collection holds vectors; search with "
            "rank='cosine' and set a threshold on `similarity`"
        )
