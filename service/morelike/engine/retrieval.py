"""Sessions and searches: from labels to results and suggestions."""

import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np
from cachetools import TTLCache

from morelike.core import limits
from morelike.core.errors import InvalidArgumentError
from morelike.core.filters import Filter
from morelike.core.metadata import check_text, shown
from morelike.core.names import parse_session_name, session_name
from morelike.core.resources import Hit, Page, Round, Selection, SessionInfo, check_selection
from morelike.engine.fitting import learn_from, placed_rows
from morelike.engine.paging import Cursor, Pager
from morelike.engine.ranker import Ranker
from morelike.engine.replica import Replica
from morelike.engine.replicas import Replicas
from morelike.engine.sandbox import Sandbox
from morelike.engine.tokens import decode_token, encode_token
from morelike.learning.learner import Model
from morelike.state.sessions import UPLOADED, SessionState
from morelike.state.state import State

_CACHED_LABELS = 50_000
_CACHED_SECONDS = 600
_LABELS_WORTH_OF_OVERHEAD = 200

# A picture's bytes, or the id of a stored image.
Example = bytes | str


@dataclass(frozen=True)
class Wanted:
    """What a query or a feedback call returns besides the session."""

    results: int = 0
    suggestions: int = 0
    selection: Selection = field(default_factory=Selection)


class _Open(NamedTuple):
    replica: Replica
    session: SessionState

    @property
    def name(self) -> str:
        return session_name(self.replica.collection.name, self.session.id)

    def info(self) -> SessionInfo:
        session = self.session
        labels = [label for label in session.labels() if label.id != UPLOADED]
        relevant = [label.id for label in labels if label.sign > 0]
        irrelevant = [label.id for label in labels if label.sign < 0]
        times = session.created, session.expires
        return SessionInfo(self.name, session.user, session.etag, *times, relevant, irrelevant)


class _Cached(NamedTuple):
    """A session's log, and the model of its first `version` entries under one fit."""

    session: SessionState
    version: int = 0
    fit: str = ""
    model: Model | None = None


class Retrieval:
    """A model is a function of a session's log and the fit, so any server can learn it again."""

    def __init__(
        self,
        state: State,
        replicas: Replicas,
        describer: Sandbox,
        on_learned: Callable[[str, float], None],
    ) -> None:
        """`on_learned` is told the preset and the seconds of each model that is learned."""
        self._state = state
        self._replicas = replicas
        self._describer = describer
        self._on_learned = on_learned
        self._lock = threading.Lock()
        self._cache: TTLCache[str, _Cached] = TTLCache(
            _CACHED_LABELS,
            _CACHED_SECONDS,
            getsizeof=lambda cached: len(cached.session.log) + _LABELS_WORTH_OF_OVERHEAD,
        )

    def search(
        self, collection: str, example: Example, selection: Selection, count: int
    ) -> list[Hit]:
        """Images like the example. A stored example is not among them."""
        replica, view = self._replicas.current(collection)
        preset, allowed = replica.preset, view.passing(selection.where)
        if isinstance(example, bytes):
            record = self._describer.describe(preset.name, example).record
            image = preset.learner.place(view.fit.arrays, preset.table([record]))
        elif len(rows := view.rows([check_text(example)])):
            image = placed_rows(view, rows)
            allowed[rows] = False
        else:
            self._state.images.get_ready(replica.collection.generation, example)
            return self.search(collection, example, selection, count)  # It has just become ready.
        model = preset.learner.learn(view.fit.arrays, image, np.ones(1))
        ranker = Ranker(preset.learner, model, view)
        return ranker.hits(ranker.best(allowed, count, selection.group_by))

    def query(
        self,
        collection: str,
        example: Example,
        user: str,
        seconds: float,
        wanted: Wanted,
        request_id: str,
    ) -> Round:
        if not 0 < seconds <= limits.SESSION_SECONDS:
            days = limits.SESSION_SECONDS // limits.DAY_SECONDS
            raise InvalidArgumentError(f"a session's ttl must be above 0 and at most {days} days")
        check_text(user or "-", "a user")

        def create(replica: Replica) -> _Open:
            if isinstance(example, bytes):
                start = UPLOADED, self._describer.describe(replica.preset.name, example).record
            else:
                start = check_text(example), b""
            generation = replica.collection.generation
            session = self._state.sessions.create(generation, user, seconds, *start, request_id)
            return _Open(replica, session)

        return self._round(self._replicas.using(collection, create), wanted)

    def feedback(
        self,
        name: str,
        relevant: Sequence[str],
        irrelevant: Sequence[str],
        cleared: Sequence[str],
        etag: str,
        wanted: Wanted,
        request_id: str,
    ) -> Round:
        if len(relevant) + len(irrelevant) + len(cleared) > limits.BATCH_IDS:
            raise InvalidArgumentError(f"one call takes at most {limits.BATCH_IDS} ids")
        signs: dict[str, int] = {}
        for ids, sign in ((relevant, 1), (irrelevant, -1), (cleared, 0)):
            for id in ids:
                if signs.setdefault(check_text(id), sign) != sign:
                    raise InvalidArgumentError(
                        f"image {shown(id)} is labelled in two ways in one call; choose one"
                    )
        label = partial(self._state.sessions.label, signs=signs, etag=etag, request_id=request_id)
        return self._round(self._open(name, label), wanted)

    def results(self, name: str, selection: Selection | None, size: int, token: str) -> Page:
        opened = self._open(name, self._state.sessions.read)
        if not token:
            start = Cursor(len(opened.session.log), selection or Selection())
            return self._pager(opened, start).first(start, size)
        cursor = decode_token(token, opened.session.id, Cursor)
        if selection not in (None, cursor.selection):
            raise InvalidArgumentError(
                "the page token was given for another selection; repeat that one, or leave it out"
            )
        check_selection(cursor.selection)
        return self._pager(opened, cursor).next(cursor, size)

    def suggestions(self, name: str, where: Filter | None, count: int) -> list[Hit]:
        opened = self._open(name, self._state.sessions.read)
        return self._suggest(opened, self._ranker(opened, len(opened.session.log)), where, count)

    def get_session(self, name: str) -> SessionInfo:
        return self._open(name, self._state.sessions.read).info()

    def list_sessions(
        self, collection: str, user: str, size: int, token: str
    ) -> tuple[list[SessionInfo], str]:
        replica, _ = self._replicas.current(collection)
        generation = replica.collection.generation
        last = decode_token(token, generation + user, str) if token else ""
        sessions, last = self._state.sessions.after(generation, user, last, size)
        infos = [_Open(replica, session).info() for session in sessions]
        return infos, last and encode_token(generation + user, last)

    def delete_session(self, name: str, request_id: str) -> None:
        collection, id = parse_session_name(name)
        self._state.sessions.delete(
            self._state.collections.get(collection).generation, id, request_id
        )
        with self._lock:
            self._cache.pop(id, None)

    def forget_unused(self) -> None:
        with self._lock:
            self._cache.expire()

    def _open(
        self, name: str, fetch: Callable[[str, str, SessionState | None], SessionState]
    ) -> _Open:
        collection, id = parse_session_name(name)
        with self._lock:
            known = cached.session if (cached := self._cache.get(id)) else None
        return self._replicas.using(
            collection,
            lambda replica: _Open(replica, fetch(replica.collection.generation, id, known)),
        )

    def _round(self, opened: _Open, wanted: Wanted) -> Round:
        if not (wanted.results or wanted.suggestions):
            return Round(opened.info(), [], [])
        start = Cursor(len(opened.session.log), wanted.selection)
        pager = self._pager(opened, start)
        page = pager.first(start, wanted.results) if wanted.results else Page([])
        asked = self._suggest(opened, pager.ranker, wanted.selection.where, wanted.suggestions)
        return Round(opened.info(), page.hits, asked, page.next_token)

    def _ranker(self, opened: _Open, version: int) -> Ranker:
        replica, session = opened
        view = replica.view(session.head)
        with self._lock:
            cached = self._cache.get(session.id) or _Cached(session)
        held = cached.session.stamp, cached.version, cached.fit
        if (model := cached.model) is None or held != (session.stamp, version, view.fit.name):
            started = time.perf_counter()
            model = learn_from(replica.preset, view, session.labels(version))
            self._on_learned(replica.preset.name, time.perf_counter() - started)
            with self._lock:
                self._cache[session.id] = _Cached(session, version, view.fit.name, model)
        return Ranker(replica.preset.learner, model, view)

    def _pager(self, opened: _Open, cursor: Cursor) -> Pager:
        ranker = self._ranker(opened, cursor.version)
        allowed = ranker.view.passing(cursor.selection.where)
        if cursor.selection.exclude_labelled:
            labels = opened.session.labels(cursor.version)
            allowed[ranker.view.rows(label.id for label in labels)] = False
        generation = opened.replica.collection.generation
        return Pager(self._state.rankings, generation, opened.session.id, ranker, allowed)

    def _suggest(
        self, opened: _Open, ranker: Ranker, where: Filter | None, count: int
    ) -> list[Hit]:
        if not count:
            return []
        allowed = ranker.view.passing(where)
        allowed[ranker.view.rows(label.id for label in opened.session.labels())] = False
        return ranker.hits(ranker.suggest(allowed, count))
