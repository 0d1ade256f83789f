"""All durable state behind one object."""

from morelike.storage.blob_writes import BlobWrites
from morelike.storage.blobs import Blobs
from morelike.storage.changes import Changes
from morelike.storage.collections import Collections
from morelike.storage.database.connection import Database
from morelike.storage.database.requirements import check_redis
from morelike.storage.described import DescribedImages
from morelike.storage.feeds import Feeds
from morelike.storage.fits import Fits
from morelike.storage.images import Images
from morelike.storage.indexes import Indexes
from morelike.storage.jobs import Jobs
from morelike.storage.purges import Purges
from morelike.storage.reextraction import Reextraction
from morelike.storage.sessions import Sessions


class Storage:
    def __init__(self, redis_url: str, blobs_url: str) -> None:
        self.database = Database(redis_url)
        self.blobs = Blobs(blobs_url)
        self.blob_writes = BlobWrites(self.database, self.blobs)
        self.collections = Collections(self.database, self.blobs)
        self.images = Images(self.database, self.blobs)
        self.described = DescribedImages(self.database, self.blobs, self.images)
        self.jobs = Jobs(self.database, self.blob_writes)
        self.changes = Changes(self.database)
        self.fits = Fits(self.database)
        self.indexes = Indexes(self.database)
        self.sessions = Sessions(self.database, self.changes)
        self.feeds = Feeds(self.database, self.sessions)
        self.reextraction = Reextraction(self.database, self.sessions)
        self.purges = Purges(self.database, self.sessions)

    def check(self, assume_durable: bool = False) -> None:
        """Raise unless this storage can be reached, is safe, and has our format."""
        check_redis(self.database, assume_durable)
        self.database.check_format()
        self.blobs.check()
