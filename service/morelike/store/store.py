"""One collection's features, metadata and index, kept current without making readers wait."""

import threading
import time
from collections.abc import Iterable, Sequence

import numpy as np

from morelike.core import limits
from morelike.core.resources import Change
from morelike.core.tables import Array, Table, take
from morelike.presets import Preset
from morelike.store.index import Index
from morelike.store.rows import Fit, Rows, View

_COPY_ROWS = 4096
_MASKED_SHARE = 0.2
# A masked row still holds a removed picture's features, so it is kept at most this long.
_MASKED_SECONDS = limits.HOUR_SECONDS


class Store:
    """Read `view`. Writes show in the next view, and never in one that is already held."""

    def __init__(self, preset: Preset, fit: Fit | None = None, capacity: int = 0) -> None:
        """Without a fit, it starts from the fit of an empty collection."""
        self.preset = preset
        self._writing = threading.Lock()
        self._rebuilding = threading.Lock()
        self._rows = self._empty(fit or Fit("", preset.learner.fit(preset.table([]))), capacity)
        self._compacted = time.monotonic()
        self.view: View = self._rows.view()

    def apply(self, changes: Iterable[Change]) -> None:
        latest = {change.id: change for change in changes}.values()
        present = [change for change in latest if change.record is not None]
        images = self.preset.table([change.record or b"" for change in present])
        with self._writing:
            self._rows.mask(change.id for change in latest if change.record is None)
            if present:
                placed = self.preset.learner.place(self._rows.fit.arrays, images)
                ids, _, metadata = zip(*present, strict=True)
                self._rows.append(ids, metadata, placed)
            self.view = self._rows.view()

    def restore(self, ids: Sequence[str], metadata: Sequence[bytes], placed: Table) -> None:
        """Add images that are already placed under this store's fit."""
        with self._writing:
            self._rows.append(ids, metadata, placed)
            self.view = self._rows.view()

    def refit(self, fit: Fit) -> None:
        """Move to another fit. Reads and writes go on under the old one until it is done."""
        with self._rebuilding:
            if fit.name != self.view.fit.name:
                self._rebuild(fit)

    def tidy(self) -> None:
        """Drop masked rows once that is due, and index the rows that are new."""
        with self._rebuilding:
            view = self.view
            masked = len(view.alive) - len(view)
            overdue = time.monotonic() - self._compacted > _MASKED_SECONDS
            if masked > (0 if overdue else _MASKED_SHARE * len(view.alive)):
                self._rebuild(view.fit)
            elif (index := self._indexed(view)) is not view.index:
                with self._writing:
                    self._rows.index = index
                    self.view = self._rows.view()

    def _empty(self, fit: Fit, capacity: int) -> Rows:
        return Rows(fit, self.preset.learner.place(fit.arrays, self.preset.table([])), capacity)

    def _indexed(self, view: View) -> Index:
        sketch = self.preset.learner.sketch
        if sketch is None or not sketch.is_fitted(view.fit.arrays):
            return view.index
        return view.index.extended(
            len(view.alive), lambda rows: sketch.vectors(view.fit.arrays, take(view.images, rows))
        )

    def _rebuild(self, fit: Fit) -> None:
        before = self.view
        rows = self._empty(fit, 2 * len(before))
        self._copy(before, np.flatnonzero(before.alive), rows)
        rows.index = self._indexed(rows.view())
        self._copy_changes(before, before := self.view, rows)
        with self._writing:
            self._copy_changes(before, self.view, rows)
            self._rows, self.view = rows, rows.view()
        self._compacted = time.monotonic()

    def _copy_changes(self, before: View, after: View, into: Rows) -> None:
        size = len(before.alive)
        into.mask(map(before.id, np.flatnonzero(before.alive & ~after.alive[:size])))
        self._copy(after, size + np.flatnonzero(after.alive[size:]), into)

    def _copy(self, view: View, rows: Array, into: Rows) -> None:
        stored = {name: view.images[name] for name in self.preset.layout.names or ()}
        for start in range(0, len(rows), _COPY_ROWS):
            block = rows[start : start + _COPY_ROWS]
            if into.fit is view.fit:
                placed = take(view.images, block)
            else:
                placed = self.preset.learner.place(into.fit.arrays, take(stored, block))
            into.append(*view.entries(block), placed)
