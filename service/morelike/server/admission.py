"""Who may make a call, and whether the server has room for it."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import grpc

from morelike.core import limits
from morelike.core.errors import LimitError, UnavailableError
from morelike.core.keys import Access, Key, Keyring


class Rule(NamedTuple):
    """`field` names the request's resource. A call that `grows` needs room on the disk."""

    access: Access
    field: str
    grows: bool = False


RULES = {
    "CreateCollection": Rule("admin", "collection_id", grows=True),
    "GetCollection": Rule("read", "name"),
    "ListCollections": Rule("read", ""),
    "DeleteCollection": Rule("admin", "name"),
    "ReextractCollection": Rule("admin", "name", grows=True),
    "AddImage": Rule("write", "collection", grows=True),
    "AddImages": Rule("write", "collection", grows=True),
    "GetImage": Rule("read", "collection"),
    "ListImages": Rule("read", "collection"),
    "UpdateImage": Rule("write", "collection", grows=True),
    "GetPreview": Rule("read", "collection"),
    "RemoveImages": Rule("write", "collection"),
    "Search": Rule("read", "collection"),
    "Query": Rule("read", "collection", grows=True),
    "GiveFeedback": Rule("read", "session", grows=True),
    "ListResults": Rule("read", "session"),
    "Suggest": Rule("read", "session"),
    "ExplainSession": Rule("read", "session"),
    "ExplainResult": Rule("read", "session"),
    "GetSession": Rule("read", "name"),
    "ListSessions": Rule("read", "collection"),
    "DeleteSession": Rule("read", "name"),
    "SaveConcept": Rule("write", "session", grows=True),
    "GetConcept": Rule("read", "name"),
    "ListConcepts": Rule("read", "collection"),
    "DeleteConcept": Rule("write", "name"),
    "SearchConcept": Rule("read", "concept"),
    "ReopenConcept": Rule("read", "concept", grows=True),
    "ApplyConcept": Rule("read", "concept"),
    "ExportConcept": Rule("read", "concept"),
    "ImportConcept": Rule("write", "collection", grows=True),
    "WatchConcept": Rule("read", "concept"),
}


class Budget:
    """An amount that calls borrow from. One that would overdraw it is refused, not queued."""

    def __init__(self, amount: int, what: str) -> None:
        self._amount = amount
        self._what = what
        self._lock = threading.Lock()
        self.used = 0

    @contextmanager
    def borrowed(self, amount: int = 1) -> Iterator[None]:
        with self._lock:
            if self.used + amount > self._amount:
                raise LimitError(
                    f"the server is at its limit of {self._amount} {self._what}; try again later, "
                    "or add servers"
                )
            self.used += amount
        try:
            yield
        finally:
            with self._lock:
                self.used -= amount


class Admission:
    def __init__(self, keyring: Keyring, calls: int, require_room: Callable[[], None]) -> None:
        self.keyring = keyring
        self.require_room = require_room
        self.calls = Budget(calls, "calls at once")
        self.streams = Budget(limits.STREAMS, "streams at once")
        self.bytes = Budget(limits.UPLOAD_BYTES, "bytes of requests at once")
        self.stopping = threading.Event()


@dataclass
class Call:
    """One call. Its key is looked up again for each message, so a revocation ends a stream."""

    admission: Admission
    context: grpc.ServicerContext
    rule: Rule
    authorization: str
    collection: str | None = None

    def __post_init__(self) -> None:
        self.key: Key = self.admission.keyring.identify(self.authorization)
        self.key.require(self.rule.access, None)

    def is_wanted(self) -> bool:
        return self.context.is_active()

    def may_go_on(self) -> bool:
        if self.admission.stopping.is_set():
            raise UnavailableError("this server is stopping; try again")
        self._authorise()
        return self.is_wanted()

    def admit(self, request: Any) -> None:
        """Check one request, and make its request id the key's own."""
        request = getattr(request, "add", request)
        if field := self.rule.field:
            name = getattr(request, field)
            self.collection = name if field == "collection_id" else f"{name}/".split("/")[1]
        self._authorise()
        if self.rule.grows:
            self.admission.require_room()
        if getattr(request, "request_id", ""):
            request.request_id = f"{self.key.name}/{request.request_id}"

    def _authorise(self) -> None:
        self.key = self.admission.keyring.identify(self.authorization)
        self.key.require(self.rule.access, self.collection)
