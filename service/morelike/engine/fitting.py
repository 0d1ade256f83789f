"""From stored records to a collection's fit, and to a session's model."""

import hashlib
import heapq
from collections.abc import Mapping, Sequence

import numpy as np

from morelike.core.tables import Arrays, concatenate, take
from morelike.learning.learner import Model
from morelike.presets import Preset
from morelike.state.sessions import Label
from morelike.store.rows import View


def fit_sample(preset: Preset, records: Mapping[str, bytes]) -> Arrays:
    """Fit on a bounded sample. The same images give the same fit, whatever their order."""
    size = preset.learner.sample_size
    ids = heapq.nsmallest(size, records, key=lambda id: hashlib.sha1(id.encode()).digest())
    return preset.learner.fit(preset.table([records[id] for id in ids]))


def learn_from(preset: Preset, view: View, labels: Sequence[Label]) -> Model:
    """A label's image is placed under the fit anew only if the collection no longer holds it."""
    stored = preset.table([label.record for label in labels])
    rows = np.array([view.source.last_row(label.id, len(view.alive)) for label in labels], int)
    held = np.flatnonzero(rows >= 0)
    for name, column in stored.items():
        same = column[held] == view.images[name][rows[held]]
        held = held[same.all(axis=tuple(range(1, same.ndim)))]
    placed = take(view.images, rows[held])
    if len(held) < len(labels):
        others = np.setdiff1d(np.arange(len(labels)), held)
        both = concatenate([placed, preset.learner.place(view.fit.arrays, take(stored, others))])
        placed = take(both, np.argsort(np.concatenate([held, others])))
    return preset.learner.learn(view.fit.arrays, placed, np.array([label.sign for label in labels]))
