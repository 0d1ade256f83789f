"""One user's search, which labels refine."""

from collections.abc import Iterable

from morelike.client.channel import Channel, checked_count, listed_ids, selection_of
from morelike.core import limits
from morelike.core.filters import Where
from morelike.core.resources import Hit, Page, Round, SessionInfo
from morelike.v1 import retrieval_pb2 as pb
from morelike.wire.metadata import write_filter
from morelike.wire.resources import read_hits, read_round, read_session, write_selection


class Session:
    """It holds only its `name`. Keep that, and open it anywhere with `Client.session`."""

    def __init__(self, channel: Channel, name: str) -> None:
        self._channel = channel
        self.name = name

    def __repr__(self) -> str:
        return f"Session({self.name!r})"

    def results(
        self,
        limit: int | None = limits.DEFAULT_PAGE_SIZE,
        *,
        where: Where | None = None,
        group_by: str | None = None,
        exclude_labelled: bool = False,
    ) -> list[Hit]:
        """The best `limit` images, or all of them if it is None."""
        wanted = 2**31 if limit is None else checked_count(limit, "limit")
        hits: list[Hit] = []
        token = ""
        while len(hits) < wanted:
            page = self.page(
                min(wanted - len(hits), limits.PAGE_SIZE),
                token,
                where=where,
                group_by=group_by,
                exclude_labelled=exclude_labelled,
            )
            hits += page.hits
            if not (token := page.next_token):
                break
        return hits

    def page(
        self,
        size: int = limits.DEFAULT_PAGE_SIZE,
        token: str = "",
        *,
        where: Where | None = None,
        group_by: str | None = None,
        exclude_labelled: bool = False,
    ) -> Page:
        """One page of results. A token remembers the labels and selection of the first page."""
        request = pb.ListResultsRequest(
            session=self.name, page_size=checked_count(size, "size"), page_token=token
        )
        if where is not None or group_by or exclude_labelled:
            write_selection(request.selection, selection_of(where, group_by, exclude_labelled))
        response = self._channel.call(self._channel.retrieval.ListResults, request)
        return Page(read_hits(response.results), response.next_page_token)

    def suggestions(
        self, count: int = limits.DEFAULT_SUGGESTIONS, *, where: Where | None = None
    ) -> list[Hit]:
        """The unlabelled images whose labels would teach most."""
        if not checked_count(count, "count"):
            return []
        request = pb.SuggestRequest(session=self.name, count=count)
        write_filter(request.filter, selection_of(where).where)
        return read_hits(self._channel.call(self._channel.retrieval.Suggest, request).suggestions)

    def feedback(
        self,
        relevant: str | Iterable[str] = (),
        irrelevant: str | Iterable[str] = (),
        clear: str | Iterable[str] = (),
        *,
        limit: int = limits.DEFAULT_PAGE_SIZE,
        suggestions: int = limits.DEFAULT_SUGGESTIONS,
        where: Where | None = None,
        group_by: str | None = None,
        exclude_labelled: bool = False,
        etag: str = "",
        request_id: str = "",
    ) -> Round:
        """Label images, or take labels back with `clear`, and get the new results and suggestions.

        With an `etag`, it raises `ConflictError` if the labels have changed since that was read.
        """
        request = pb.GiveFeedbackRequest(
            session=self.name,
            relevant_ids=listed_ids(relevant),
            irrelevant_ids=listed_ids(irrelevant),
            clear_ids=listed_ids(clear),
            etag=etag,
            request_id=request_id,
        )
        request.options.result_count = checked_count(limit, "limit")
        request.options.suggestion_count = checked_count(suggestions, "suggestions")
        write_selection(request.options.selection, selection_of(where, group_by, exclude_labelled))
        return read_round(self._channel.call(self._channel.retrieval.GiveFeedback, request).round)

    def info(self) -> SessionInfo:
        request = pb.GetSessionRequest(name=self.name)
        return read_session(self._channel.call(self._channel.retrieval.GetSession, request).session)

    def delete(self) -> None:
        request = pb.DeleteSessionRequest(name=self.name)
        self._channel.call(self._channel.retrieval.DeleteSession, request)
