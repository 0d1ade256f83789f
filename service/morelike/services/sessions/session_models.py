"""Opening sessions and concepts, and learning their models."""

import threading
import time
from collections.abc import Callable
from typing import NamedTuple

from cachetools import TTLCache

from morelike.core.names import parse_concept_name, parse_session_name, session_name
from morelike.core.resources import SessionInfo
from morelike.learning.learner import Model
from morelike.replica.replica import Replica
from morelike.replica.replicas import Replicas
from morelike.replica.rows import View
from morelike.runtime.turns import checkpoint
from morelike.services.sessions.fitting import learn_from
from morelike.services.sessions.ranker import Ranker
from morelike.storage.sessions import SessionState, concept_id, session_id
from morelike.storage.storage import Storage

_CACHED_LABELS = 75_000
_CACHED_SECONDS = 600
_LABELS_WORTH_OF_OVERHEAD = 200

# (feature version, id, what is known of it) -> its state now
Fetch = Callable[[str, str, SessionState | None], SessionState]


class LoadedSession(NamedTuple):
    """A session or a concept."""

    replica: Replica
    session: SessionState

    def info(self) -> SessionInfo:
        session = self.session
        every = session.labels()
        labels = [label for label in every if label.id]
        return SessionInfo(
            name=session_name(self.replica.collection.name, session.public_id),
            user=session.user,
            etag=session.etag,
            created=session.created,
            expires=session.expires,
            relevant=[label.id for label in labels if label.sign > 0],
            irrelevant=[label.id for label in labels if label.sign < 0],
            boxes={label.id: label.box for label in labels if label.box},
            unlisted=len(every) - len(labels),
        )


class _Cached(NamedTuple):
    """A session's log, and the model of its first `length` entries under one fit."""

    session: SessionState
    length: int = 0
    fit: str = ""
    model: Model | None = None
    # When its neighbourhood was built. That holds features, so it is not passed on for ever.
    built: float = 0.0


class SessionModels:
    """A model follows from a session's log and the collection, so any server can learn it again."""

    def __init__(
        self, storage: Storage, replicas: Replicas, on_learned: Callable[[str, float], None]
    ) -> None:
        """`on_learned` is told the preset and the seconds of each model that is learned."""
        self._storage = storage
        self._replicas = replicas
        self._on_learned = on_learned
        self._lock = threading.Lock()
        self._cache: TTLCache[tuple[str, str], _Cached] = TTLCache(
            _CACHED_LABELS,
            _CACHED_SECONDS,
            getsizeof=lambda cached: len(cached.session.log) + _LABELS_WORTH_OF_OVERHEAD,
        )

    def session(self, owner: str, name: str, fetch: Fetch | None = None) -> LoadedSession:
        collection, id = parse_session_name(name)
        return self._open(collection, session_id(owner, id), fetch or self._storage.sessions.read)

    def concept(self, name: str) -> LoadedSession:
        collection, own = parse_concept_name(name)
        return self._open(collection, concept_id(own), self._storage.sessions.read)

    def ranker(
        self, opened: LoadedSession, view: View | None = None, length: int | None = None
    ) -> Ranker:
        """With the model of the first `length` entries of the log."""
        view = opened.replica.view(opened.session.head) if view is None else view
        length = len(opened.session.log) if length is None else length
        labels = opened.session.labels(length)
        view = view.including(label.id for label in labels)
        checkpoint()
        model = self._model(opened, view, length)
        checkpoint()
        return Ranker(opened.replica.preset.learner, model, view, labels)

    def delete(self, collection: str, id: str, request_id: str, version: int = 0) -> None:
        record = self._storage.collections.get(collection)
        self._storage.sessions.delete(record.collection_uid, id, request_id, version)
        with self._lock:
            self._cache.pop((record.feature_version, id), None)

    def forget_unused(self) -> None:
        with self._lock:
            self._cache.expire()

    def _model(self, opened: LoadedSession, view: View, length: int) -> Model:
        replica, session = opened
        key = replica.collection.feature_version, session.id
        with self._lock:
            cached = self._cache.get(key) or _Cached(session)
        held = cached.session.stamp, cached.length, cached.fit
        if cached.model and held == (session.stamp, length, view.fit.name):
            return cached.model
        started, earlier = time.monotonic(), None
        if (
            cached.model
            and cached.fit == view.fit.name
            and started < cached.built + _CACHED_SECONDS
        ):
            earlier = cached.model.neighbourhood
        model = learn_from(replica.preset, view, session.labels(length), earlier)
        self._on_learned(replica.preset.name, time.monotonic() - started)
        built = cached.built if earlier and model.neighbourhood is earlier else started
        with self._lock:
            self._cache[key] = _Cached(session, length, view.fit.name, model, built)
        return model

    def _open(self, collection: str, id: str, fetch: Fetch) -> LoadedSession:
        def read(replica: Replica) -> LoadedSession:
            with self._lock:
                cached = self._cache.get((replica.collection.feature_version, id))
            known = cached.session if cached else None
            return LoadedSession(replica, fetch(replica.collection.feature_version, id, known))

        return self._replicas.using(collection, read)
