"""A session that has been saved under a name."""

from datetime import timedelta
from functools import partial

from morelike.client.channel import Channel, checked_count, collect, selection_of
from morelike.client.examples import Content, Edges, examples_of
from morelike.client.session import Session, start_session
from morelike.client.watch import Watch
from morelike.core import limits
from morelike.core.concepts import ConceptInfo, Verdict
from morelike.core.errors import InvalidArgumentError
from morelike.core.filters import Where
from morelike.core.names import concept_name
from morelike.core.resources import Hit, Page, Selection
from morelike.v1 import concepts_pb2 as pb
from morelike.wire.concepts import read_concept
from morelike.wire.plain import from_message
from morelike.wire.resources import read_hits, write_selection


class Concept:
    """A `threshold` overrides the concept's own for one call."""

    def __init__(self, channel: Channel, collection: str, name: str) -> None:
        self._channel = channel
        self._resource = concept_name(collection, name)
        self.name = name

    def __repr__(self) -> str:
        return f"Concept({self.name!r})"

    def info(self) -> ConceptInfo:
        request = pb.GetConceptRequest(name=self._resource)
        return read_concept(self._channel.call(self._channel.concepts.GetConcept, request).concept)

    def search(
        self,
        limit: int | None = limits.DEFAULT_PAGE_SIZE,
        *,
        where: Where | None = None,
        group_by: str | None = None,
        exclude_labelled: bool = False,
        threshold: float | None = None,
    ) -> list[Hit]:
        """The best `limit` images, or all of them. A hit is `relevant` above the threshold."""
        selection = selection_of(where, group_by, exclude_labelled)
        return collect(partial(self._page, selection, threshold), limit)

    def apply(
        self,
        image: Content | None = None,
        *,
        image_id: str | None = None,
        box: Edges | None = None,
        threshold: float | None = None,
    ) -> Verdict:
        """Score one picture or stored image. It stores nothing."""
        example, *more = examples_of(image, image_id, None, box)
        if more:
            raise InvalidArgumentError("a concept is applied to one picture at a time")
        request = pb.ApplyConceptRequest(
            concept=self._resource, example=example, threshold=threshold
        )
        return from_message(
            self._channel.call(self._channel.concepts.ApplyConcept, request), Verdict
        )

    def reopen(self, *, user: str = "", ttl: timedelta | float | None = None) -> Session:
        """A new session with its labels. Save that with `replace=True` to change the concept."""
        request = pb.ReopenConceptRequest(concept=self._resource)
        return start_session(
            self._channel, self._channel.concepts.ReopenConcept, request, user, ttl
        )

    def watch(
        self,
        cursor: str = "",
        *,
        from_start: bool = False,
        threshold: float | None = None,
        include_clean: bool = False,
    ) -> Watch:
        """Events from now on, or after `cursor`, or else first for every image that is there."""
        request = pb.WatchConceptRequest(
            concept=self._resource,
            cursor=cursor,
            from_start=from_start,
            threshold=threshold,
            include_clean=include_clean,
        )
        self.info()  # A stream is not retried until it has begun.
        return Watch(self._channel, request)

    def export(self) -> bytes:
        request = pb.ExportConceptRequest(concept=self._resource)
        return bytes(self._channel.call(self._channel.concepts.ExportConcept, request).data)

    def delete(self) -> None:
        request = pb.DeleteConceptRequest(name=self._resource)
        self._channel.call(self._channel.concepts.DeleteConcept, request)

    def _page(self, selection: Selection, threshold: float | None, size: int, token: str) -> Page:
        request = pb.SearchConceptRequest(
            concept=self._resource,
            page_size=checked_count(size, "size"),
            page_token=token,
            threshold=threshold,
        )
        write_selection(request.selection, selection)
        response = self._channel.call(self._channel.concepts.SearchConcept, request)
        return Page(read_hits(response.results), response.next_page_token)
