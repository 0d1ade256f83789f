"""From stored records to a collection's fit, and to a session's model."""

import hashlib
import heapq
from collections.abc import Mapping, Sequence

import numpy as np

from morelike.core.tables import Array, Arrays, Table, concatenate, take
from morelike.learning.learner import Model
from morelike.presets import Preset
from morelike.state.sessions import Label
from morelike.store.rows import View
from morelike.store.store import CHECKSUM, checksums


def fit_sample(preset: Preset, records: Mapping[str, bytes]) -> Arrays:
    """Fit on a bounded sample. The same images give the same fit, whatever their order."""
    size = preset.learner.sample_size
    ids = heapq.nsmallest(size, records, key=lambda id: hashlib.sha1(id.encode()).digest())
    return preset.learner.fit(preset.table([records[id] for id in ids]))


def placed_rows(view: View, rows: Array) -> Table:
    return {name: column[rows] for name, column in view.images.items() if name != CHECKSUM}


def learn_from(preset: Preset, view: View, labels: Sequence[Label]) -> Model:
    """A label's image is placed under the fit anew only if the collection no longer holds it."""
    records = [label.record for label in labels]
    rows = np.array([view.source.last_row(label.id, len(view.alive)) for label in labels], int)
    held = np.flatnonzero(rows >= 0)
    held = held[view.images[CHECKSUM][rows[held]] == checksums(records)[held]]
    placed = placed_rows(view, rows[held])
    if len(held) < len(labels):
        others = np.setdiff1d(np.arange(len(labels)), held)
        stored = preset.table([records[place] for place in others])
        both = concatenate([preset.learner.place(view.fit.arrays, stored), placed])
        placed = take(both, np.argsort(np.concatenate([others, held])))
    return preset.learner.learn(view.fit.arrays, placed, np.array([label.sign for label in labels]))


def warm_up(preset: Preset) -> None:
    """Learn from blank images, so that the learner's kernels are compiled before a caller waits."""
    learner = preset.learner
    fit = learner.fit(preset.table([]))
    images = learner.place(fit, preset.table([bytes(preset.layout.itemsize)] * 3))
    rows = np.arange(3)
    model = learner.learn(fit, images, np.array([1, 1, -1]))
    learner.suggest(model, images, rows, model.score(images, rows), 1)
