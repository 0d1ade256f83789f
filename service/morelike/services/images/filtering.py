"""Testing a filter on images as Redis holds them, queued and failed ones too."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import compress, islice

from morelike.core.filters import Filter, tested_concepts
from morelike.replica.fields import Fields
from morelike.storage.entries import Entry, Removal
from morelike.tables import Arrays


@dataclass(frozen=True)
class EntryFilter:
    """`tags` gives, for some ids, the mask of each concept that the filter tests."""

    where: Filter | None
    tags: Callable[[Sequence[str]], Arrays]

    def passing(self, entries: Sequence[Entry]) -> list[Entry]:
        entries = self._testable(entries)
        verdicts = self._verdicts([e.id for e in entries], [e.latest_metadata for e in entries])
        return list(compress(entries, verdicts))

    def removals(self, entries: Sequence[Entry]) -> list[Removal]:
        """What searches show goes if it passes. A queued replacement goes if it passes itself."""
        entries = self._testable(entries)
        ids = [entry.id for entry in entries for _ in entry.every_metadata]
        metadata = [each for entry in entries for each in entry.every_metadata]
        verdicts, removals = iter(self._verdicts(ids, metadata)), []
        for entry in entries:
            now, *coming = islice(verdicts, len(entry.every_metadata))
            if coming and not entry.record.ready:  # Its present metadata is that of no picture.
                now = False
            if now or any(coming):
                removals.append(Removal(entry, keeps_last_add=bool(coming) and not coming[-1]))
        return removals

    def _testable(self, entries: Sequence[Entry]) -> Sequence[Entry]:
        """No concept has seen a queued picture, so it is neither a match nor the opposite."""
        if not tested_concepts(self.where):
            return entries
        return [entry for entry in entries if entry.record.ready and not entry.record.pending]

    def _verdicts(self, ids: Sequence[str], metadata: Sequence[bytes]) -> list[bool]:
        if self.where is None:
            return [True] * len(ids)
        return list(Fields(ids, metadata).passing(self.where, len(ids), self.tags(ids)).tolist())
