"""More like these, less like those: the client of a morelike service."""

from morelike.client.client import Client
from morelike.client.collection import AddReport, Collection
from morelike.client.session import Session
from morelike.core.errors import (
    AlreadyExistsError,
    BadPictureError,
    ConflictError,
    DeadlineError,
    FailedPreconditionError,
    InvalidArgumentError,
    LimitError,
    MorelikeError,
    NotAPictureError,
    NotFoundError,
    UnavailableError,
)
from morelike.core.resources import CollectionInfo, Hit, ImageInfo, Page, Round, SessionInfo

__all__ = [
    "AddReport",
    "AlreadyExistsError",
    "BadPictureError",
    "Client",
    "Collection",
    "CollectionInfo",
    "ConflictError",
    "DeadlineError",
    "FailedPreconditionError",
    "Hit",
    "ImageInfo",
    "InvalidArgumentError",
    "LimitError",
    "MorelikeError",
    "NotAPictureError",
    "NotFoundError",
    "Page",
    "Round",
    "Session",
    "SessionInfo",
    "UnavailableError",
]
