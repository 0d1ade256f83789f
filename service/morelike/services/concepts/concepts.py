"""Concepts: sessions that are kept under a name, with a threshold."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from morelike.core.concepts import ConceptInfo, Verdict
from morelike.core.errors import (
    ConflictError,
    FailedPreconditionError,
    InvalidArgumentError,
    NotFoundError,
    UnavailableError,
)
from morelike.core.filters import AllOf, Filter, Matches
from morelike.core.names import concept_name, parse_concept_name
from morelike.core.resources import Example, Words
from morelike.learning.calibration import calibrated_threshold
from morelike.presets import Preset
from morelike.replica.replica import Replica
from morelike.replica.replicas import Replicas
from morelike.replica.rows import View
from morelike.replica.store import checksums
from morelike.services.concepts.files import decode_concept, encode_concept
from morelike.services.concepts.tags import Tagger
from morelike.services.page_tokens import decode_token, encode_token
from morelike.services.sessions.examples import Examples
from morelike.services.sessions.fitting import held_out_scorer, images_and_words, transformed
from morelike.services.sessions.session_models import LoadedSession, SessionModels
from morelike.storage.sessions import IfExists, Label, SessionState, ThresholdOrigin, concept_id
from morelike.storage.storage import Storage
from morelike.tables import every_row

_IMPORT_SECONDS = 600


def threshold_of(concept: SessionState, override: float | None) -> float:
    if override is not None and not math.isfinite(override):
        raise InvalidArgumentError(f"a threshold must be a finite number, not {override}")
    return concept.threshold if override is None else override


def concept_info(concept: SessionState) -> ConceptInfo:
    signs = [label.sign for label in concept.labels()]
    return ConceptInfo(
        name=concept.public_id,
        version=concept.version,
        threshold=concept.threshold,
        calibrated=concept.calibrated,
        saved=concept.created,
        relevant=signs.count(1),
        irrelevant=signs.count(-1),
    )


def learned_threshold(preset: Preset, view: View, labels: Sequence[Label]) -> float:
    signs = np.array([label.sign for label in images_and_words(labels)[0]])
    return calibrated_threshold(signs, held_out_scorer(preset, view, labels))


@dataclass(frozen=True)
class SaveOptions:
    """The fields of `SaveConceptRequest` of the same names."""

    threshold: float | None = None
    calibrate: bool = False
    replace: bool = False
    merge: bool = False
    force: bool = False

    def __post_init__(self) -> None:
        if self.merge and self.force:
            raise InvalidArgumentError("merge keeps the other labels and force drops them; choose")
        if self.calibrate and self.threshold is not None:
            raise InvalidArgumentError("give a threshold or have one calibrated, not both")

    @property
    def if_exists(self) -> IfExists:
        if self.force:
            return "force"
        return "replace" if self.replace or self.merge else "refuse"

    @property
    def origin(self) -> ThresholdOrigin:
        if self.threshold is not None:
            return "caller"
        return "calibration" if self.calibrate else "default"


class Concepts:
    def __init__(
        self,
        storage: Storage,
        replicas: Replicas,
        examples: Examples,
        session_models: SessionModels,
        tagger: Tagger,
    ) -> None:
        self._tagger = tagger
        self._storage = storage
        self._replicas = replicas
        self._examples = examples
        self._session_models = session_models

    def save(
        self, opened: LoadedSession, name: str, how: SaveOptions, request_id: str
    ) -> ConceptInfo:
        concept_name(opened.replica.collection.name, name)
        if not how.merge:
            return self._save(opened, name, how, request_id)
        feature_version = opened.replica.collection.feature_version
        while True:
            merged = self._storage.sessions.merge(feature_version, opened.session.id, name)
            with suppress(ConflictError):  # Another save came between, so that is merged too.
                return self._save(LoadedSession(opened.replica, merged), name, how, request_id)

    def page(self, collection: str, size: int, token: str) -> tuple[list[ConceptInfo], str]:
        record, sessions = self._storage.collections.get(collection), self._storage.sessions
        last = decode_token(token, record.collection_uid, str) if token else ""
        names = [name for name in sessions.concept_names(record.collection_uid) if name > last]
        found = sessions.living(record.feature_version, map(concept_id, names[:size]))
        more = encode_token(record.collection_uid, names[size - 1]) if len(names) > size else ""
        return list(map(concept_info, found)), more

    def delete(self, name: str, request_id: str, version: int) -> None:
        collection, own = parse_concept_name(name)
        self._session_models.delete(collection, concept_id(own), request_id, version)

    def apply(self, name: str, example: Example, threshold: float | None) -> Verdict:
        opened = self._session_models.concept(name)
        line = threshold_of(opened.session, threshold)
        return self._verdict(opened, self._described(opened.replica, example), line)

    def classify(self, collection: str, example: Example) -> dict[str, Verdict]:
        replica, _ = self._replicas.current(collection)
        image, verdicts = self._described(replica, example), {}
        for name in self._storage.sessions.concept_names(replica.collection.collection_uid):
            with suppress(NotFoundError):  # It has just been deleted.
                opened = self._session_models.concept(concept_name(collection, name))
                if opened.replica is not replica:
                    raise UnavailableError("the collection has just changed its preset; try again")
                verdicts[name] = self._verdict(opened, image, opened.session.threshold)
        return verdicts

    def count(self, name: str, where: Filter | None) -> int:
        collection, own = parse_concept_name(name)
        matching = Matches(own) if where is None else AllOf((Matches(own), where))
        view = self._tagger.tagged(
            collection, self._replicas.current(collection)[1].whole(), matching
        )
        return int(np.count_nonzero(view.passing(matching)))

    def _described(self, replica: Replica, example: Example) -> Label:
        if isinstance(example.content, Words):
            raise InvalidArgumentError(
                "a concept is applied to a picture or a vector, not to words"
            )
        [label] = self._examples.labels(replica, [example])
        if label.record:
            return label
        record = self._storage.images.features(replica.collection.feature_version, label.id)
        return label._replace(record=record)

    def _verdict(self, concept: LoadedSession, image: Label, line: float) -> Verdict:
        ranker = self._session_models.ranker(concept)
        table = transformed(concept.replica.preset, ranker.view, [image])
        score = float(ranker.model.score(table, every_row(table))[0])
        label = None if image.box else ranker.label_of(image.id, checksums([image.record])[0])
        matches = label == "relevant" if label else score > line
        return Verdict(score, matches, line, concept.session.version, ranker.fit_name, label)

    def export(self, name: str) -> bytes:
        replica, concept = self._session_models.concept(name)
        threshold = None if concept.calibrated else concept.threshold
        return encode_concept(replica.preset, self._size(replica), threshold, concept.labels())

    def load(
        self, collection: str, name: str, data: bytes, replace: bool, request_id: str
    ) -> ConceptInfo:
        """Import an exported concept, by way of a session that is deleted again."""
        replica, _ = self._replicas.current(collection)
        file = decode_concept(data, replica.preset, self._size(replica))
        if not file.labels:
            raise InvalidArgumentError("the exported concept has no label")
        record, sessions = replica.collection, self._storage.sessions
        session = sessions.create(
            record.feature_version, "\0import", "", _IMPORT_SECONDS, file.labels, ""
        )
        try:
            how = SaveOptions(file.threshold, calibrate=file.threshold is None, replace=replace)
            return self.save(LoadedSession(replica, session), name, how, request_id)
        finally:
            sessions.delete(record.collection_uid, session.id, "")

    def _save(
        self, opened: LoadedSession, name: str, how: SaveOptions, request_id: str
    ) -> ConceptInfo:
        replica, session = opened
        labels = session.labels()
        if not any(label.sign > 0 for label in labels):
            raise FailedPreconditionError("a concept needs a relevant label; give one first")
        if how.threshold is None:
            threshold = learned_threshold(replica.preset, replica.view(session.head), labels)
        else:
            threshold = threshold_of(session, how.threshold)
        feature_version = replica.collection.feature_version
        saved = self._storage.sessions.save(
            feature_version, session, name, threshold, how.origin, how.if_exists, request_id
        )
        return concept_info(saved)

    def _size(self, replica: Replica) -> int:
        return self._storage.collections.describe(replica.collection.collection_uid).dimensions
