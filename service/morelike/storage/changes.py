"""The stream of changes that each server's store follows.

Each partition has a stream of its own. A position names one entry of each, with commas between.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice, zip_longest
from typing import Any, NamedTuple

from morelike.core.errors import NotFoundError
from morelike.core.resources import Change
from morelike.storage.database.connection import Database
from morelike.storage.database.encoding import pack

# Other calls wait while Redis gathers a batch, and while the reply is parsed.
_BATCH = 250
_POSITION = re.compile(r"[0-9]{1,18}-[0-9]{1,6}(,[0-9]{1,18}-[0-9]{1,6})*")


class LostHistoryError(Exception):
    """Redis has trimmed a position, or a failover or a restore has undone it."""


class Head(NamedTuple):
    """A collection's latest change, and the name of its published fit (empty for none)."""

    position: str
    fit: str


def parse_head(entries: Sequence[bytes | None], fit: bytes | None) -> Head:
    """`entries` has the last entry of each partition's stream."""
    if None in entries:
        raise NotFoundError("the collection has been deleted or re-extracted")
    return Head(b",".join(filter(None, entries)).decode(), (fit or b"").decode())


def is_position(text: str) -> bool:
    return _POSITION.fullmatch(text) is not None


def is_before(position: str, other: str) -> bool:
    """Whether `other` includes an entry that `position` does not. Each can be before the other."""
    pairs = zip(position.split(","), other.split(","), strict=False)
    return any(_number(ours) < _number(theirs) for ours, theirs in pairs)


def changes_between(position: str | None, head: str) -> int:
    """Without a position, every change that there has been."""
    reached = sum(map(_number, position.split(","))) if position else 0
    return max(0, sum(map(_number, head.split(","))) - reached)


def _number(entry: str) -> int:
    return int(entry.partition("-")[0])


def _changes(columns: Any) -> list[Change]:
    return [
        Change(id.decode(), features, metadata or b"")
        for id, features, metadata in zip(*columns, strict=True)
    ]


class Changes:
    """A change names an image, and is read with that image's present state, so replay is safe."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def head(self, feature_version: str, of_home: Sequence[bytes | None] = ()) -> Head:
        """`of_home` is the home's last entry and the fit's name, if they have just been read."""
        database = self._database
        found = [of_home] if of_home else []
        found += database.call_each(
            {
                p: ("HMGET", database.prefix(feature_version, p) + "state", "head", "fit")
                for p in database.partitions[len(found) :]
            }
        )
        return parse_head([entry for entry, _ in found], found[0][1])

    def since(
        self, feature_version: str, position: str, goal: str = "", durable: bool = False
    ) -> tuple[str, list[Change]] | None:
        """The next batch and its last position, or None if `position` is not in Redis's history.

        With the position of a head as its `goal`, it skips the partitions that have got there.
        If `durable`, no failover can take the batch out of that history.
        """
        entries = position.split(",")
        if len(entries) != len(self._database.partitions):
            return None
        pairs = enumerate(zip_longest(entries, goal.split(",")))
        each = {p: (entry, _BATCH) for p, (entry, wanted) in pairs if entry != wanted}
        run = self._database.write_each if durable else self._database.run_each
        replies = run("changes", "since", feature_version, each)
        changes = []
        for partition, reply in zip(each, replies, strict=True):
            if not reply:
                return None
            entries[partition] = reply[0].decode()
            changes += _changes(reply[1])
        return ",".join(entries), changes

    def up_to(
        self, feature_version: str, position: str, goal: str, durable: bool = False
    ) -> Iterator[tuple[str, list[Change]]]:
        """The batches of `since`, until one reaches `goal`. It may raise `LostHistoryError`."""
        while position != goal:
            if (batch := self.since(feature_version, position, goal, durable)) is None:
                raise LostHistoryError
            yield batch
            position, changes = batch
            if not changes or not is_before(position, goal):
                return

    def read(self, feature_version: str, ids: Sequence[str]) -> list[Change]:
        """The present state of these images, in any order."""
        database, changes = self._database, []
        groups = database.split(ids)
        for start in range(0, max(map(len, groups.values()), default=0), _BATCH):
            each = {
                p: [pack(own[start : start + _BATCH])] for p, own in groups.items() if own[start:]
            }
            for reply in database.run_each("changes", "read", feature_version, each):
                changes += _changes(reply)
        return changes

    def scan(self, feature_version: str) -> Iterator[list[Change]]:
        """Every image that is searchable throughout the scan, at least once."""
        for partition in self._database.partitions:
            last = ""
            while changes := _changes(
                *self._database.run_each(
                    "changes", "scan", feature_version, {partition: (last, _BATCH)}
                )
            ):
                yield changes
                last = changes[-1].id

    def last_event(self, collection_uid: str) -> str:
        """Events are the adds that have been settled, while the collection has a concept."""
        each = self._database.everywhere()
        found = self._database.write_each("changes", "last_event", collection_uid, each)
        return b",".join(found).decode()

    def drop_events(self, collection_uid: str) -> None:
        """The home drops its own with the last concept."""
        each = self._database.elsewhere()
        self._database.run_each("changes", "drop_events", collection_uid, each)

    def events(
        self, collection_uid: str, position: str, last: str, count: int
    ) -> list[tuple[str, str]] | None:
        """Each later event's position and image, or None if `position` is not in the history."""
        entries = position.split(",")
        if len(entries) != len(self._database.partitions):
            return None
        ends = last.split(",") if last else ["+"] * len(entries)
        each = {
            p: (entry, entry if end != "+" and is_before(end, entry) else end, count)
            for p, (entry, end) in enumerate(zip(entries, ends, strict=True))
        }
        replies = self._database.run_each("changes", "events", collection_uid, each)
        if None in replies:
            return None
        streams = [[(p, entry, id) for entry, id in reply] for p, reply in enumerate(replies)]
        in_turns = filter(None, chain.from_iterable(zip_longest(*streams)))
        events = []
        for partition, entry, id in islice(in_turns, count):
            entries[partition] = entry.decode()
            events.append((",".join(entries), id.decode()))
        return events
