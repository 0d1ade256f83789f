"""The RPCs. Each reads its request, calls the engine, and writes its response."""

from collections.abc import Iterator

import grpc

from morelike.core import limits
from morelike.core.errors import InvalidArgumentError, MorelikeError
from morelike.core.filters import AllOf
from morelike.core.names import parse_collection_name
from morelike.engine.catalogue import Catalogue
from morelike.engine.ingestion import Add, Ingestion, Outcome
from morelike.engine.retrieval import Example, Retrieval, Wanted
from morelike.v1 import collections_pb2, images_pb2, retrieval_pb2
from morelike.wire import resources
from morelike.wire.errors import status_code
from morelike.wire.metadata import read_filter, read_metadata

Context = grpc.ServicerContext


def _page_size(asked: int) -> int:
    if asked < 0:
        raise InvalidArgumentError(f"a page size cannot be negative, and this one is {asked}")
    return min(asked or limits.DEFAULT_PAGE_SIZE, limits.PAGE_SIZE)


def _count(asked: int, most: int, what: str) -> int:
    if not 0 <= asked <= most:
        raise InvalidArgumentError(f"one call returns from 0 to {most} {what}, not {asked}")
    return asked


class CollectionService:
    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue

    def CreateCollection(
        self, request: collections_pb2.CreateCollectionRequest, _: Context
    ) -> collections_pb2.CreateCollectionResponse:
        preset = request.preset or limits.DEFAULT_PRESET
        info = self._catalogue.create_collection(request.collection_id, preset, request.request_id)
        return collections_pb2.CreateCollectionResponse(
            collection=resources.collection_message(info)
        )

    def GetCollection(
        self, request: collections_pb2.GetCollectionRequest, _: Context
    ) -> collections_pb2.GetCollectionResponse:
        info = self._catalogue.get_collection(parse_collection_name(request.name))
        return collections_pb2.GetCollectionResponse(collection=resources.collection_message(info))

    def ListCollections(
        self, request: collections_pb2.ListCollectionsRequest, _: Context
    ) -> collections_pb2.ListCollectionsResponse:
        size = _page_size(request.page_size)
        infos, token = self._catalogue.list_collections(size, request.page_token)
        return collections_pb2.ListCollectionsResponse(
            collections=map(resources.collection_message, infos), next_page_token=token
        )

    def DeleteCollection(
        self, request: collections_pb2.DeleteCollectionRequest, _: Context
    ) -> collections_pb2.DeleteCollectionResponse:
        self._catalogue.delete_collection(parse_collection_name(request.name), request.request_id)
        return collections_pb2.DeleteCollectionResponse()


def _add(request: images_pb2.AddImageRequest) -> Add:
    return Add(
        collection=parse_collection_name(request.collection),
        id=request.image_id,
        data=request.picture,
        metadata=read_metadata(request.metadata) if request.HasField("metadata") else None,
        wait=not request.no_wait,
        request_id=request.request_id,
    )


def _streamed_add(request: images_pb2.AddImagesRequest) -> Add | Outcome:
    try:
        return _add(request.add)
    except InvalidArgumentError as error:
        return Outcome(request.add.image_id, error)


class ImageService:
    def __init__(self, catalogue: Catalogue, ingestion: Ingestion) -> None:
        self._catalogue = catalogue
        self._ingestion = ingestion

    def AddImage(
        self, request: images_pb2.AddImageRequest, context: Context
    ) -> images_pb2.AddImageResponse:
        info = self._ingestion.add(_add(request), context.is_active)
        return images_pb2.AddImageResponse(image=resources.image_message(info))

    def AddImages(
        self, requests: Iterator[images_pb2.AddImagesRequest], context: Context
    ) -> Iterator[images_pb2.AddImagesResponse]:
        adds = map(_streamed_add, requests)
        for id, result in self._ingestion.add_stream(adds, context.is_active):
            if isinstance(result, MorelikeError):
                code = status_code(result).value[0]
                failure = images_pb2.Failure(code=code, reason=result.reason, message=str(result))
                yield images_pb2.AddImagesResponse(image_id=id, failure=failure)
            else:
                image = resources.image_message(result)
                yield images_pb2.AddImagesResponse(image_id=id, image=image)

    def GetImage(
        self, request: images_pb2.GetImageRequest, _: Context
    ) -> images_pb2.GetImageResponse:
        info = self._catalogue.get_image(
            parse_collection_name(request.collection), request.image_id
        )
        return images_pb2.GetImageResponse(image=resources.image_message(info))

    def ListImages(
        self, request: images_pb2.ListImagesRequest, _: Context
    ) -> images_pb2.ListImagesResponse:
        infos, token = self._catalogue.list_images(
            parse_collection_name(request.collection),
            resources.STATES.get(request.state),
            read_filter(request),
            _page_size(request.page_size),
            request.page_token,
        )
        images = map(resources.image_message, infos)
        return images_pb2.ListImagesResponse(images=images, next_page_token=token)

    def UpdateImage(
        self, request: images_pb2.UpdateImageRequest, _: Context
    ) -> images_pb2.UpdateImageResponse:
        info = self._catalogue.update_image(
            parse_collection_name(request.collection),
            request.image_id,
            read_metadata(request.metadata),
            request.unset_fields,
            request.replace,
            request.request_id,
        )
        return images_pb2.UpdateImageResponse(image=resources.image_message(info))

    def GetPreview(
        self, request: images_pb2.GetPreviewRequest, _: Context
    ) -> images_pb2.GetPreviewResponse:
        jpeg = self._catalogue.preview(parse_collection_name(request.collection), request.image_id)
        return images_pb2.GetPreviewResponse(jpeg=jpeg)

    def RemoveImages(
        self, request: images_pb2.RemoveImagesRequest, _: Context
    ) -> images_pb2.RemoveImagesResponse:
        collection, where = parse_collection_name(request.collection), read_filter(request)
        how = request.purge, request.request_id
        if where is None:
            ids = request.image_ids
            count = self._catalogue.remove_images(collection, ids, request.allow_missing, *how)
        elif request.image_ids:
            raise InvalidArgumentError("give the ids to remove or a filter, not both")
        elif where == AllOf(()):
            raise InvalidArgumentError(
                "an empty filter would remove every image; for that, delete the collection"
            )
        else:
            count = self._catalogue.remove_matching(collection, where, *how)
        return images_pb2.RemoveImagesResponse(removed_count=count)


def _example(message: retrieval_pb2.Example) -> Example:
    if message.WhichOneof("kind") is None:
        raise InvalidArgumentError("give an example: a picture, or the id of a stored image")
    return message.picture if message.HasField("picture") else message.image_id


def _wanted(request: retrieval_pb2.QueryRequest | retrieval_pb2.GiveFeedbackRequest) -> Wanted:
    if not request.HasField("options"):
        return Wanted(limits.DEFAULT_PAGE_SIZE, limits.DEFAULT_SUGGESTIONS)
    return Wanted(
        _count(request.options.result_count, limits.PAGE_SIZE, "results"),
        _count(request.options.suggestion_count, limits.SUGGESTIONS, "suggestions"),
        resources.read_selection(request.options.selection),
    )


class RetrievalService:
    def __init__(self, retrieval: Retrieval) -> None:
        self._retrieval = retrieval

    def Search(
        self, request: retrieval_pb2.SearchRequest, _: Context
    ) -> retrieval_pb2.SearchResponse:
        hits = self._retrieval.search(
            parse_collection_name(request.collection),
            _example(request.example),
            resources.read_selection(request.selection),
            _count(request.result_count or limits.DEFAULT_PAGE_SIZE, limits.PAGE_SIZE, "results"),
        )
        response = retrieval_pb2.SearchResponse()
        resources.write_hits(response.results, hits)
        return response

    def Query(self, request: retrieval_pb2.QueryRequest, _: Context) -> retrieval_pb2.QueryResponse:
        ttl = request.ttl.seconds + request.ttl.nanos / 1e9
        round = self._retrieval.query(
            parse_collection_name(request.collection),
            _example(request.example),
            request.user,
            ttl if request.HasField("ttl") else limits.DEFAULT_SESSION_SECONDS,
            _wanted(request),
            request.request_id,
        )
        response = retrieval_pb2.QueryResponse()
        resources.write_round(response.round, round)
        return response

    def GiveFeedback(
        self, request: retrieval_pb2.GiveFeedbackRequest, _: Context
    ) -> retrieval_pb2.GiveFeedbackResponse:
        round = self._retrieval.feedback(
            request.session,
            request.relevant_ids,
            request.irrelevant_ids,
            request.clear_ids,
            request.etag,
            _wanted(request),
            request.request_id,
        )
        response = retrieval_pb2.GiveFeedbackResponse()
        resources.write_round(response.round, round)
        return response

    def ListResults(
        self, request: retrieval_pb2.ListResultsRequest, _: Context
    ) -> retrieval_pb2.ListResultsResponse:
        page = self._retrieval.results(
            request.session,
            resources.read_selection(request.selection) if request.HasField("selection") else None,
            _page_size(request.page_size),
            request.page_token,
        )
        response = retrieval_pb2.ListResultsResponse(next_page_token=page.next_token)
        resources.write_hits(response.results, page.hits)
        return response

    def Suggest(
        self, request: retrieval_pb2.SuggestRequest, _: Context
    ) -> retrieval_pb2.SuggestResponse:
        asked = request.count or limits.DEFAULT_SUGGESTIONS
        hits = self._retrieval.suggestions(
            request.session, read_filter(request), _count(asked, limits.SUGGESTIONS, "suggestions")
        )
        response = retrieval_pb2.SuggestResponse()
        resources.write_hits(response.suggestions, hits)
        return response

    def GetSession(
        self, request: retrieval_pb2.GetSessionRequest, _: Context
    ) -> retrieval_pb2.GetSessionResponse:
        info = self._retrieval.get_session(request.name)
        return retrieval_pb2.GetSessionResponse(session=resources.session_message(info))

    def ListSessions(
        self, request: retrieval_pb2.ListSessionsRequest, _: Context
    ) -> retrieval_pb2.ListSessionsResponse:
        infos, token = self._retrieval.list_sessions(
            parse_collection_name(request.collection),
            request.user,
            _page_size(request.page_size),
            request.page_token,
        )
        sessions = map(resources.session_message, infos)
        return retrieval_pb2.ListSessionsResponse(sessions=sessions, next_page_token=token)

    def DeleteSession(
        self, request: retrieval_pb2.DeleteSessionRequest, _: Context
    ) -> retrieval_pb2.DeleteSessionResponse:
        self._retrieval.delete_session(request.name, request.request_id)
        return retrieval_pb2.DeleteSessionResponse()
