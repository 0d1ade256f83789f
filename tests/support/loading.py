"""Collections that are written past the worker, as a restore writes them, with no blobs."""

import secrets
import time
from itertools import islice

from morelike.core.metadata import encode_metadata
from morelike.presets import load_preset
from morelike.storage.collections import new_record
from morelike.storage.database.encoding import pack
from morelike.storage.entries import Entry

_BATCH = 1000


def _entry(id, record, metadata=None, digest=""):
    ready = {"version": secrets.token_hex(12), "digest": digest or secrets.token_hex(32)}
    now = round(1000 * time.time())
    image = {"pending": [], "created": now, "updated": now, "written": 1}
    image["ready"] = ready | {"width": 500, "height": 375}
    return Entry(id, pack(image), encode_metadata(metadata or {}), record)


def load(storage, name, items, preset="default"):
    """An item is an id and a record, and then perhaps metadata and a digest."""
    record = new_record(name, preset, load_preset(preset).fingerprint)
    storage.collections.draft(record, 0)
    entries = (_entry(*item) for item in items)
    while batch := list(islice(entries, _BATCH)):
        storage.images.restore(record.collection_uid, batch, "")
    storage.collections.publish_drafts([record])
