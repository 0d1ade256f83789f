"""What is fitted to a collection: made by one lease-holder, and read by every server."""

import hashlib
from typing import NamedTuple

from morelike.core.tables import Arrays, decode_arrays, encode_arrays
from morelike.state.connection import Database
from morelike.state.encoding import pack


class Drift(NamedTuple):
    """`churn` counts adds and removals since the fit was made of a collection of `size` images.

    `stale_seconds` is how long the fit has held features of a picture that is gone, if it does.
    """

    published: bool
    size: int
    churn: int
    stale_seconds: float | None


class Draw(NamedTuple):
    """A sample's records by id, and the state of the collection when it was drawn."""

    records: dict[str, bytes]
    size: int
    churn: int


class Fits:
    def __init__(self, database: Database) -> None:
        self._database = database

    def drift(self, generation: str) -> Drift:
        published, size, churn, stale = self._database.run("fits", "status", generation)
        return Drift(bool(published), size, churn, None if stale is None else stale / 1000)

    def begin(self, generation: str, owner: str, lease_seconds: float, count: int) -> Draw | None:
        """Take the lease and draw a sample. Returns None if another process holds the lease."""
        lease = int(lease_seconds * 1000)
        reply = self._database.run("fits", "begin", generation, owner, lease, count)
        if not reply:
            return None
        sample, size, churn = reply
        ids = [id.decode() for id in sample[::2]]
        return Draw(dict(zip(ids, sample[1::2], strict=True)), size, int(churn))

    def renew(self, generation: str, owner: str, lease_seconds: float) -> None:
        self._database.run("fits", "renew", generation, owner, int(lease_seconds * 1000))

    def publish(self, generation: str, owner: str, draw: Draw, arrays: Arrays) -> None:
        """Does nothing if the lease was lost."""
        encoded = encode_arrays(arrays)
        digests = {id: hashlib.sha1(record).hexdigest() for id, record in draw.records.items()}
        self._database.run(
            "fits", "publish", generation, owner, encoded, draw.size, draw.churn, pack(digests)
        )

    def name(self, generation: str) -> str | None:
        """The name of the published fit, unless there is none or it has been deleted."""
        found = self._database.run("fits", "name", generation)
        return found.decode() if found else None

    def read(self, generation: str) -> tuple[str, Arrays] | None:
        name, encoded = self._database.run("fits", "read", generation)
        return (name.decode(), decode_arrays(encoded)) if name and encoded else None

    def hasten(self, generation: str) -> None:
        """Have a stale fit replaced now."""
        self._database.run("fits", "hasten", generation)
