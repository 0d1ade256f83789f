"""More like these, less like those: the client of a morelike service."""

from morelike.client.client import Client
from morelike.client.collection import AddReport, Collection
from morelike.client.concept import Concept
from morelike.client.session import Session
from morelike.client.watch import Watch
from morelike.core.concepts import ConceptInfo, Event, Verdict
from morelike.core.errors import (
    AlreadyExistsError,
    BadPictureError,
    ConflictError,
    CursorExpiredError,
    DeadlineError,
    FailedPreconditionError,
    InvalidArgumentError,
    LimitError,
    MorelikeError,
    NotAPictureError,
    NotFoundError,
    PermissionDeniedError,
    UnauthenticatedError,
    UnavailableError,
)
from morelike.core.explanations import BaseKernel, Match, ResultExplanation, SessionExplanation
from morelike.core.resources import Box, CollectionInfo, Hit, ImageInfo, Page, Round, SessionInfo

__all__ = [
    "AddReport",
    "AlreadyExistsError",
    "BadPictureError",
    "BaseKernel",
    "Box",
    "Client",
    "Collection",
    "CollectionInfo",
    "Concept",
    "ConceptInfo",
    "ConflictError",
    "CursorExpiredError",
    "DeadlineError",
    "Event",
    "FailedPreconditionError",
    "Hit",
    "ImageInfo",
    "InvalidArgumentError",
    "LimitError",
    "Match",
    "MorelikeError",
    "NotAPictureError",
    "NotFoundError",
    "Page",
    "PermissionDeniedError",
    "ResultExplanation",
    "Round",
    "Session",
    "SessionExplanation",
    "SessionInfo",
    "UnauthenticatedError",
    "UnavailableError",
    "Verdict",
    "Watch",
]
