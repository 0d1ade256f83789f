"""Collections and their images: everything but adding and ranking."""

from collections.abc import Callable, Mapping, Sequence

from morelike.core import limits
from morelike.core.errors import FailedPreconditionError, InvalidArgumentError
from morelike.core.filters import Filter
from morelike.core.metadata import (
    check_field,
    check_name,
    check_text,
    decode_metadata,
    encode_metadata,
)
from morelike.core.resources import CollectionInfo, ImageInfo, ImageState
from morelike.engine.models import fetch_models
from morelike.engine.tokens import decode_token, encode_token
from morelike.presets import load_preset
from morelike.state.collections import CollectionRecord, new_record
from morelike.state.images import Entry
from morelike.state.state import State
from morelike.store.fields import Fields

_BATCH = 500


def _passing(entries: Sequence[Entry], where: Filter | None) -> Sequence[Entry]:
    if where is None:
        return entries
    fields = Fields([entry.latest_metadata for entry in entries])
    verdicts = fields.passing(where, len(entries))
    return [entry for entry, passes in zip(entries, verdicts, strict=True) if passes]


class Catalogue:
    def __init__(self, state: State) -> None:
        self._state = state

    def create_collection(
        self, name: str, preset_name: str, dimensions: int, request_id: str
    ) -> CollectionInfo:
        check_name(name)
        preset = load_preset(preset_name)
        if dimensions and not (
            preset.takes_vectors and 2 <= dimensions <= limits.VECTOR_DIMENSIONS
        ):
            raise InvalidArgumentError(
                f"only preset 'vectors' has dimensions, from 2 to {limits.VECTOR_DIMENSIONS}"
            )
        fetch_models(preset)
        wanted = new_record(name, preset.name, preset.fingerprint)
        record = self._state.collections.create(wanted, dimensions, request_id)
        return self._state.collections.describe(record.generation)

    def reextract(
        self, name: str, preset_name: str, drop_labels: bool, request_id: str
    ) -> CollectionInfo:
        """Have workers describe each image under another preset. The present one calls it off."""
        record, preset = self._state.collections.get(name), load_preset(preset_name)
        if (record.preset, record.fingerprint) == (preset.name, preset.fingerprint):
            self._state.reextraction.cancel(record.generation, request_id)
        elif preset.takes_vectors or load_preset(record.preset).takes_vectors:
            raise FailedPreconditionError("vectors and pictures cannot be made from each other")
        elif self.get_collection(name).next_preset != preset.name:
            if not drop_labels:
                self._require_portable_labels(record)
            fetch_models(preset)
            coming = new_record(
                name, preset.name, preset.fingerprint, record.created, record.generation
            )
            self._state.reextraction.begin(coming, request_id)
        return self.get_collection(name)

    def _require_portable_labels(self, record: CollectionRecord) -> None:
        for ids in self._state.sessions.every_id(record.generation):
            labels = [
                label
                for session in self._state.sessions.living(record.edition, ids)
                for label in session.labels()
            ]
            images = self._state.images.read(record.generation, list({x.id for x in labels}))
            if None in images or any(label.box for label in labels):
                raise FailedPreconditionError(
                    "a session or concept has learned from an upload, words, a box or a removed "
                    "image, which cannot be described again; delete it, or allow those labels to "
                    "be dropped (--drop-labels)"
                )

    def get_collection(self, name: str) -> CollectionInfo:
        return self._state.collections.describe(self._generation(name))

    def list_collections(
        self, visible: Callable[[str], bool], size: int, token: str
    ) -> tuple[list[CollectionInfo], str]:
        last = decode_token(token, "collections", str) if token else ""
        records = [r for r in self._state.collections.all() if r.name > last and visible(r.name)]
        page = [self._state.collections.describe(record.generation) for record in records[:size]]
        return page, encode_token("collections", page[-1].name) if len(records) > size else ""

    def delete_collection(self, name: str, request_id: str) -> None:
        self._state.collections.delete(name, request_id)

    def get_image(self, collection: str, id: str) -> ImageInfo:
        return self._state.images.get(self._generation(collection), check_text(id)).info()

    def list_images(
        self, collection: str, state: ImageState | None, where: Filter | None, size: int, token: str
    ) -> tuple[list[ImageInfo], str]:
        """In the byte order of ids. A page is short only at the end."""
        generation = self._generation(collection)
        last = decode_token(token, generation, str) if token else ""
        found: list[ImageInfo] = []
        while True:
            count = size if where is None and state != "ready" else _BATCH
            entries, last = self._state.images.after(generation, state, last, count)
            infos = (entry.info() for entry in _passing(entries, where))
            found += [info for info in infos if state in (None, info.state)]
            if len(found) > size or (last and len(found) == size):
                return found[:size], encode_token(generation, found[size - 1].id)
            if not last:
                return found, ""

    def preview(self, collection: str, id: str) -> bytes:
        return self._state.images.rendition(self._generation(collection), check_text(id))

    def update_image(
        self,
        collection: str,
        id: str,
        values: Mapping[str, object],
        unset: Sequence[str],
        replace: bool,
        request_id: str,
    ) -> ImageInfo:
        dropped = {check_field(field) for field in unset}

        def change(encoded: bytes | str) -> bytes:
            kept = {} if replace else decode_metadata(encoded)
            return encode_metadata({k: v for k, v in kept.items() if k not in dropped} | {**values})

        generation = self._generation(collection)
        return self._state.images.update(generation, check_text(id), change, request_id).info()

    def remove_images(
        self, collection: str, ids: Sequence[str], missing_ok: bool, purge: bool, request_id: str
    ) -> int:
        """A purge accepts unknown ids, because sessions outlive the images labelled in them."""
        if len(ids) > limits.BATCH_IDS:
            raise InvalidArgumentError(
                f"one call removes at most {limits.BATCH_IDS} ids; split it, or use a filter"
            )
        generation = self._generation(collection)
        ids = [check_text(id) for id in ids]
        strict = not (missing_ok or purge)
        removed = self._state.images.remove(generation, ids, request_id, strict)
        if purge:
            self._purge(generation, ids)
        return removed

    def remove_matching(self, collection: str, where: Filter, purge: bool, request_id: str) -> int:
        """Batch by batch. An image that is written after the call first began is spared."""
        generation = self._generation(collection)
        began = self._state.images.begin_removal(generation, request_id)
        removed = 0
        for entries in self._state.images.batches(generation, _BATCH):
            doomed = [entry for entry in _passing(entries, where) if entry.record.written <= began]
            if doomed:
                ids = [entry.id for entry in doomed]
                if purge:  # First too, since a retry after a crash would not find these again.
                    self._purge(generation, ids)
                removed += self._state.images.remove(generation, ids, "", written_by=began)
                if purge:
                    self._purge(generation, ids)
        return removed

    def _purge(self, generation: str, ids: Sequence[str]) -> None:
        self._state.sessions.purge(generation, ids)
        for record, _ in self._state.collections.editions():
            if record.generation == generation:
                self._state.fits.hasten(record.edition)

    def _generation(self, collection: str) -> str:
        return self._state.collections.get(collection).generation
