"""Filling a collection's next edition, while the present one serves."""

from typing import NamedTuple

import msgspec

from morelike.state.collections import CollectionRecord, decode_record
from morelike.state.connection import ROOT, Database
from morelike.state.encoding import request_key
from morelike.state.sessions import Sessions


class Task(NamedTuple):
    collection: CollectionRecord
    id: str
    version: str


class Reextraction:
    def __init__(self, database: Database, sessions: Sessions) -> None:
        self._database = database
        self._sessions = sessions

    def begin(self, record: CollectionRecord, request_id: str) -> None:
        """`record` describes the next edition. It replaces any other that is being filled."""
        request = request_key(request_id, "reextract", record.generation)
        self._run("begin", record.edition, request, msgspec.json.encode(record))

    def cancel(self, generation: str, request_id: str) -> None:
        self._run("begin", generation, request_key(request_id, "reextract", generation), "")

    def take(self) -> Task | None:
        """An image to describe, of any collection. If an edition is complete, this switches."""
        if found := self._database.call("SRANDMEMBER", ROOT + "reextracting"):
            edition = found.decode()
            match self._database.run("reextraction", "take", edition):
                case [record, id, version]:
                    return Task(decode_record(record), id.decode(), version.decode())
                case 1:  # Reading a session moves it over, and its images may not be there later.
                    for ids in self._sessions.every_id(edition.partition(":")[0]):
                        list(self._sessions.living(edition, ids))
        return None

    def commit(self, task: Task, record: bytes) -> None:
        self._run("commit", task.collection.edition, task.id, task.version, record)

    def fail(self, task: Task, message: str) -> None:
        self._run("fail", task.collection.edition, task.id, task.version, message)

    def allow_switch(self, edition: str, delay_seconds: float) -> None:
        self._run("allow", edition, int(delay_seconds * 1000))

    def _run(self, function: str, scope: str, *arguments: object) -> None:
        self._database.run("reextraction", function, scope, *arguments)
