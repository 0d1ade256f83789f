"""ImageService."""

from collections.abc import Callable, Iterator

from morelike.core.errors import InvalidArgumentError, MorelikeError
from morelike.core.filters import fixed_verdict
from morelike.core.names import parse_collection_name
from morelike.core.resources import Update, Vector
from morelike.server.admission import Call
from morelike.server.rpcs.arguments import page_size
from morelike.services.images.catalogue import Catalogue
from morelike.services.images.ingestion import Add, Ingestion, Outcome
from morelike.services.images.updates import Updates
from morelike.services.images.vectors import Vectors
from morelike.v1 import images_pb2 as pb
from morelike.wire import resources
from morelike.wire.errors import failure_message
from morelike.wire.matrices import matrix_message, read_matrix
from morelike.wire.metadata import read_filter, read_metadata


def _add(request: pb.AddImageRequest) -> Add:
    picture = request.picture  # Each read of the field copies it.
    if request.vector and picture:
        raise InvalidArgumentError("give a picture or a vector, not both")
    return Add(
        collection=parse_collection_name(request.collection),
        id=request.image_id,
        data=Vector(request.vector) if request.vector else picture,
        metadata=read_metadata(request.metadata) if request.HasField("metadata") else None,
        wait=not request.no_wait,
        request_id=request.request_id,
        preview=request.preview,
        reject_duplicate=request.reject_duplicate,
        only_if_absent=request.only_if_absent,
    )


def _streamed_add(request: pb.AddImagesRequest) -> Add | Outcome:
    try:
        return _add(request.add)
    except InvalidArgumentError as error:
        return Outcome(request.add.image_id, error)


def _update(change: pb.UpdateImageRequest | pb.MetadataChange) -> Update:
    return Update(read_metadata(change.metadata), change.unset_fields, change.replace)


class ImageService:
    def __init__(
        self, catalogue: Catalogue, ingestion: Ingestion, vectors: Vectors, updates: Updates
    ) -> None:
        self._updates = updates
        self._vectors = vectors
        self._catalogue = catalogue
        self._ingestion = ingestion

    def AddImage(
        self, request: pb.AddImageRequest, call: Call
    ) -> Callable[[], pb.AddImageResponse]:
        settled = self._ingestion.add(_add(request), call.is_wanted)
        return lambda: pb.AddImageResponse(image=resources.image_message(settled()))

    def AddImages(
        self, requests: Iterator[pb.AddImagesRequest], call: Call
    ) -> Iterator[pb.AddImagesResponse]:
        adds = map(_streamed_add, requests)
        for id, result in self._ingestion.add_stream(adds, call.is_wanted, call.turn):
            if isinstance(result, MorelikeError):
                yield pb.AddImagesResponse(image_id=id, failure=failure_message(result))
            else:
                image = resources.image_message(result)
                yield pb.AddImagesResponse(image_id=id, image=image)

    def AddVectors(self, request: pb.AddVectorsRequest, call: Call) -> pb.AddVectorsResponse:
        self._vectors.add(
            parse_collection_name(request.collection),
            request.image_ids,
            read_matrix(request.vectors),
            list(map(read_metadata, request.metadata)),
            request.request_id,
        )
        return pb.AddVectorsResponse()

    def GetVectors(self, request: pb.GetVectorsRequest, call: Call) -> pb.GetVectorsResponse:
        matrix = self._vectors.get(parse_collection_name(request.collection), request.image_ids)
        return pb.GetVectorsResponse(vectors=matrix_message(matrix))

    def CopyImage(self, request: pb.CopyImageRequest, call: Call) -> pb.CopyImageResponse:
        name, ids = parse_collection_name(request.collection), (request.source_id, request.image_id)
        info = self._catalogue.copy_image(name, *ids, request.request_id)
        return pb.CopyImageResponse(image=resources.image_message(info))

    def GetImage(self, request: pb.GetImageRequest, call: Call) -> pb.GetImageResponse:
        info = self._catalogue.get_image(
            parse_collection_name(request.collection), request.image_id
        )
        return pb.GetImageResponse(image=resources.image_message(info))

    def ListImages(self, request: pb.ListImagesRequest, call: Call) -> pb.ListImagesResponse:
        infos, token = self._catalogue.list_images(
            parse_collection_name(request.collection),
            resources.STATES.get(request.state),
            read_filter(request),
            page_size(request.page_size),
            request.page_token,
        )
        images = map(resources.image_message, infos)
        return pb.ListImagesResponse(images=images, next_page_token=token)

    def UpdateImage(self, request: pb.UpdateImageRequest, call: Call) -> pb.UpdateImageResponse:
        name = parse_collection_name(request.collection)
        info = self._updates.one(name, request.image_id, _update(request), request.request_id)
        return pb.UpdateImageResponse(image=resources.image_message(info))

    def UpdateImages(self, request: pb.UpdateImagesRequest, call: Call) -> pb.UpdateImagesResponse:
        name, where = parse_collection_name(request.collection), read_filter(request)
        updates = {change.image_id: _update(change) for change in request.changes}
        if len(updates) < len(request.changes):
            raise InvalidArgumentError("an image is named twice in one call")
        if where is None:
            count, errors = self._updates.many(name, updates, request.request_id)
            failures = {id: failure_message(error) for id, error in errors.items()}
            return pb.UpdateImagesResponse(updated_count=count, failures=failures)
        if list(updates) != [""]:
            raise InvalidArgumentError("with a filter, give one change, and no image id")
        if fixed_verdict(where):
            raise InvalidArgumentError(
                "an empty filter, or an empty part of this one, would update every image; for "
                "that, test that `$id` exists"
            )
        count = self._updates.matching(name, where, updates[""], request.request_id)
        return pb.UpdateImagesResponse(updated_count=count)

    def GetPreview(self, request: pb.GetPreviewRequest, call: Call) -> pb.GetPreviewResponse:
        jpeg = self._catalogue.preview(parse_collection_name(request.collection), request.image_id)
        return pb.GetPreviewResponse(jpeg=jpeg)

    def RemoveImages(self, request: pb.RemoveImagesRequest, call: Call) -> pb.RemoveImagesResponse:
        collection, where = parse_collection_name(request.collection), read_filter(request)
        how = request.purge, request.request_id
        if where is None:
            ids = request.image_ids
            count = self._catalogue.remove_images(collection, ids, request.allow_missing, *how)
        elif request.image_ids:
            raise InvalidArgumentError("give the ids to remove or a filter, not both")
        elif fixed_verdict(where):
            raise InvalidArgumentError(
                "an empty filter, or an empty part of this one, would remove every image; for "
                "that, delete the collection"
            )
        else:
            count = self._catalogue.remove_matching(collection, where, *how)
        return pb.RemoveImagesResponse(removed_count=count)
