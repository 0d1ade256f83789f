"""Changing metadata: of one image, of many, or of all that pass a filter."""

from collections.abc import Callable, Mapping, Sequence
from itertools import count
from typing import NamedTuple

from morelike.core import limits
from morelike.core.errors import InvalidArgumentError, MorelikeError, NotFoundError
from morelike.core.filters import Filter
from morelike.core.metadata import check_field, check_text, decode_metadata, encode_metadata, shown
from morelike.core.resources import ImageInfo, Update
from morelike.runtime.turns import checkpoint
from morelike.services.concepts.tags import Tagger
from morelike.services.images.filtering import EntryFilter
from morelike.storage.entries import Entry
from morelike.storage.storage import Storage

_AT_ONCE = 200


class Updated(NamedTuple):
    images: int
    failures: dict[str, MorelikeError]


def _change(update: Update) -> Callable[[bytes | str], bytes]:
    dropped = set(map(check_field, update.unset))

    def change(encoded: bytes | str) -> bytes:
        stored = {} if update.replace else decode_metadata(encoded)
        kept = {name: value for name, value in stored.items() if name not in dropped}
        return encode_metadata({**kept, **update.values})

    return change


class Updates:
    def __init__(self, storage: Storage, tagger: Tagger) -> None:
        self._images = storage.images
        self._collections = storage.collections
        self._tagger = tagger

    def one(self, collection: str, id: str, update: Update, request_id: str) -> ImageInfo:
        uid = self._collections.get(collection).collection_uid
        return self._images.update(uid, check_text(id), _change(update), request_id).info()

    def many(self, collection: str, updates: Mapping[str, Update], request_id: str) -> Updated:
        if len(updates) > limits.BATCH_UPDATES:
            raise InvalidArgumentError(f"one call updates at most {limits.BATCH_UPDATES} images")
        uid, ids = self._collections.get(collection).collection_uid, list(map(check_text, updates))
        failures: dict[str, MorelikeError] = {}
        for start in range(0, len(ids), _AT_ONCE):
            batch = ids[start : start + _AT_ONCE]
            for attempt in count():
                found = dict(zip(batch, self._images.read(uid, batch), strict=True))
                for id in (id for id, entry in found.items() if entry is None):
                    failures[id] = NotFoundError(f"there is no image {shown(id)}")
                pairs = [(entry, updates[id]) for id, entry in found.items() if entry]
                if not (batch := self._write(uid, pairs, failures, request_id, attempt)):
                    break
        return Updated(len(ids) - len(failures), failures)

    def matching(self, collection: str, where: Filter, update: Update, request_id: str) -> int:
        """An image that is written after the call first began is spared, so a retry is harmless."""
        _change(update)("")  # Refuses bad values before anything is written.
        uid = self._collections.get(collection).collection_uid
        tested = EntryFilter(where, self._tagger.by_id(collection, where))
        is_older, updated = self._images.written_before(uid, request_id), 0
        failures: dict[str, MorelikeError] = {}
        for entries in self._images.batches(uid, _AT_ONCE):
            while chosen := tested.passing([e for e in entries if is_older(e)]):
                changed = self._write(uid, [(entry, update) for entry in chosen], failures, "", 0)
                updated += len(chosen) - len(changed)
                entries = [entry for entry in self._images.read(uid, changed) if entry]
        for id, error in failures.items():
            raise InvalidArgumentError(
                f"{updated - len(failures)} images were updated, but not {len(failures)}, such as "
                f"{shown(id)}: {error}"
            )
        return updated

    def _write(
        self,
        uid: str,
        pairs: Sequence[tuple[Entry, Update]],
        failures: dict[str, MorelikeError],
        request_id: str,
        attempt: int,
    ) -> list[str]:
        """Returns the ids to read again. An image whose metadata is refused joins `failures`."""
        checkpoint()
        writes = []
        for entry, update in pairs:
            try:
                writes.append(entry.changed_by(_change(update)))
            except InvalidArgumentError as error:
                failures[entry.id] = error
        return self._images.update_unchanged(uid, writes, request_id, attempt) if writes else []
