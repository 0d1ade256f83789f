"""ConceptService."""

from collections.abc import Iterator

from msgspec.structs import replace

from morelike.core.names import parse_collection_name
from morelike.server.admission import Call
from morelike.server.rpcs.arguments import opening, page_size, paged_selection, wanted
from morelike.server.rpcs.hits import write_hits, write_round
from morelike.services.concepts.concepts import Concepts, SaveOptions, concept_info, threshold_of
from morelike.services.concepts.watching import Watching
from morelike.services.sessions.retrieval import Retrieval
from morelike.services.sessions.session_models import SessionModels
from morelike.v1 import concepts_pb2 as pb
from morelike.wire.concepts import concept_message, event_message
from morelike.wire.examples import read_example
from morelike.wire.metadata import read_filter
from morelike.wire.plain import to_message

_EVENTS_IN_A_MESSAGE = 100
_WithThreshold = (
    pb.SaveConceptRequest
    | pb.SearchConceptRequest
    | pb.ApplyConceptRequest
    | pb.WatchConceptRequest
)


def _threshold(request: _WithThreshold) -> float | None:
    return request.threshold if request.HasField("threshold") else None


class ConceptService:
    def __init__(
        self,
        concepts: Concepts,
        retrieval: Retrieval,
        session_models: SessionModels,
        watching: Watching,
    ) -> None:
        self._concepts = concepts
        self._retrieval = retrieval
        self._session_models = session_models
        self._watching = watching

    def SaveConcept(self, request: pb.SaveConceptRequest, call: Call) -> pb.SaveConceptResponse:
        opened = self._session_models.session(call.key.name, request.session)
        how = SaveOptions(
            _threshold(request), request.calibrate, request.replace, request.merge, request.force
        )
        info = self._concepts.save(opened, request.concept_id, how, request.request_id)
        return pb.SaveConceptResponse(concept=concept_message(opened.replica.collection.name, info))

    def GetConcept(self, request: pb.GetConceptRequest, call: Call) -> pb.GetConceptResponse:
        replica, concept = self._session_models.concept(request.name)
        message = concept_message(replica.collection.name, concept_info(concept))
        return pb.GetConceptResponse(concept=message)

    def ListConcepts(self, request: pb.ListConceptsRequest, call: Call) -> pb.ListConceptsResponse:
        name, size = parse_collection_name(request.collection), page_size(request.page_size)
        infos, token = self._concepts.page(name, size, request.page_token)
        concepts = (concept_message(name, info) for info in infos)
        return pb.ListConceptsResponse(concepts=concepts, next_page_token=token)

    def DeleteConcept(
        self, request: pb.DeleteConceptRequest, call: Call
    ) -> pb.DeleteConceptResponse:
        self._concepts.delete(request.name, request.request_id, request.version)
        return pb.DeleteConceptResponse()

    def SearchConcept(
        self, request: pb.SearchConceptRequest, call: Call
    ) -> pb.SearchConceptResponse:
        opened = self._session_models.concept(request.concept)
        line = threshold_of(opened.session, _threshold(request))
        page = self._retrieval.results(
            call.key.name,
            opened,
            paged_selection(request),
            page_size(request.page_size),
            request.page_token,
        )
        response = pb.SearchConceptResponse(next_page_token=page.next_token)
        hits = (hit if hit.label else replace(hit, relevant=hit.score > line) for hit in page.hits)
        write_hits(response.results, hits)
        return response

    def ReopenConcept(
        self, request: pb.ReopenConceptRequest, call: Call
    ) -> pb.ReopenConceptResponse:
        round = self._retrieval.reopen(request.concept, opening(request, call), wanted(request))
        response = pb.ReopenConceptResponse()
        write_round(response.round, round)
        return response

    def ApplyConcept(self, request: pb.ApplyConceptRequest, call: Call) -> pb.ApplyConceptResponse:
        example = read_example(request.example)
        verdict = self._concepts.apply(request.concept, example, _threshold(request))
        return to_message(verdict, pb.ApplyConceptResponse)

    def Classify(self, request: pb.ClassifyRequest, call: Call) -> pb.ClassifyResponse:
        name, example = parse_collection_name(request.collection), read_example(request.example)
        verdicts = self._concepts.classify(name, example).items()
        return pb.ClassifyResponse(
            verdicts={name: to_message(each, pb.ApplyConceptResponse) for name, each in verdicts}
        )

    def CountMatches(self, request: pb.CountMatchesRequest, call: Call) -> pb.CountMatchesResponse:
        count = self._concepts.count(request.concept, read_filter(request))
        return pb.CountMatchesResponse(count=count)

    def ExportConcept(
        self, request: pb.ExportConceptRequest, call: Call
    ) -> pb.ExportConceptResponse:
        return pb.ExportConceptResponse(data=self._concepts.export(request.concept))

    def ImportConcept(
        self, request: pb.ImportConceptRequest, call: Call
    ) -> pb.ImportConceptResponse:
        name, how = parse_collection_name(request.collection), (request.replace, request.request_id)
        info = self._concepts.load(name, request.concept_id, request.data, *how)
        return pb.ImportConceptResponse(concept=concept_message(name, info))

    def WatchConcept(
        self, request: pb.WatchConceptRequest, call: Call
    ) -> Iterator[pb.WatchConceptResponse]:
        start, judging = (
            (request.cursor, request.from_start),
            (_threshold(request), request.include_clean),
        )
        for events in self._watching.watch(request.concept, *start, *judging, call.may_go_on):
            for first in range(0, len(events), _EVENTS_IN_A_MESSAGE):
                some = events[first : first + _EVENTS_IN_A_MESSAGE]
                yield pb.WatchConceptResponse(events=map(event_message, some))
