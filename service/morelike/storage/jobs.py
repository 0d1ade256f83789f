"""The queues of pictures that wait for a worker: Redis streams with one consumer group.

Each partition has its own stream for each queue.
"""

import random
import threading
import time
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import redis
from cachetools import TTLCache

from morelike.core import limits
from morelike.core.errors import MorelikeError
from morelike.storage.blob_writes import BlobWrites
from morelike.storage.database.connection import Database
from morelike.storage.database.partitions import HOME

# Workers take from both in turn, so a single add does not wait behind a bulk load.
SINGLE_QUEUE = "jobs:single"
BULK_QUEUE = "jobs:bulk"
QUEUES = (SINGLE_QUEUE, BULK_QUEUE)
_GROUP = "workers"
# No read can wait on several partitions, so a worker asks this often which of them have jobs.
_POLL_SECONDS = 0.05


class Job(NamedTuple):
    partition: int
    queue: str
    entry: bytes
    collection_uid: str
    id: str
    version: str
    deliveries: int = 1


class Backlog(NamedTuple):
    jobs: int
    oldest_seconds: float
    set_aside: int


def waiting_queue(collection_uid: str) -> str:
    return f"jobs:waiting:{collection_uid}"


def _job(
    partition: int, queue: str, entry: bytes, fields: dict[bytes, bytes], deliveries: int = 1
) -> Job:
    collection_uid, id, version = (
        fields[name].decode() for name in (b"generation", b"id", b"version")
    )
    return Job(partition, queue, entry, collection_uid, id, version, deliveries)


class Jobs:
    """A job is delivered at least once. Only the first commit or failure of its add counts."""

    def __init__(self, database: Database, blob_writes: BlobWrites) -> None:
        self._database = database
        self._blob_writes = blob_writes
        self._lock = threading.Lock()
        self._unclaimed: TTLCache[tuple[str, ...], dict[str, list[int]]] = TTLCache(
            8, _POLL_SECONDS
        )

    def claim(
        self, consumer: str, wait_seconds: float, queues: Sequence[str] = QUEUES
    ) -> list[Job]:
        """At most one new job from each queue."""
        if not self._database.others:
            return self._read(HOME, consumer, queues, wait_seconds)
        deadline = time.monotonic() + wait_seconds
        while not (jobs := self._claim_anywhere(consumer, queues)) and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS / 2)
        return jobs

    def take_over(
        self, consumer: str, lease_seconds: float, queues: Sequence[str] = QUEUES
    ) -> list[Job]:
        """At most one job from each queue whose owner has not renewed it for a whole lease."""
        database, idle = self._database, int(lease_seconds * 1000)
        replies = database.run_each("jobs", "abandoned", "", database.everywhere(idle, *queues))
        abandoned = {
            queue.decode(): (partition, entry, deliveries)
            for partition, reply in enumerate(replies)
            for queue, entry, deliveries in reply
        }
        jobs = []
        for queue, (partition, entry, deliveries) in abandoned.items():
            key = database.root(partition) + queue
            for _, fields in self._in_group(
                partition, "XCLAIM", key, _GROUP, consumer, idle, entry
            ):
                if fields:
                    jobs.append(_job(partition, queue, entry, fields, deliveries + 1))
        return jobs

    def renew(self, consumer: str, jobs: Iterable[Job]) -> None:
        for job in jobs:
            self._run_for(job, "renew", "", consumer)

    def forget_idle_consumers(self) -> None:
        each = self._database.everywhere(limits.DAY_SECONDS * 1000, *QUEUES)
        self._database.run_each("jobs", "forget_idle_consumers", "", each)

    def commit(
        self,
        job: Job,
        feature_version: str,
        features: bytes,
        width: int,
        height: int,
        seconds: float,
    ) -> None:
        """If `feature_version` no longer serves, the job stays open: `ConflictError`."""
        self._settle("commit", feature_version, job, features, width, height, seconds)

    def fail(self, job: Job, error: MorelikeError) -> None:
        self._settle("fail", job.collection_uid, job, error.reason, str(error))

    def set_aside(self, job: Job, reason: str) -> None:
        """Leave a job to the workers that can do it, in its collection's `waiting_queue`."""
        self._run_for(job, "set_aside", job.collection_uid, job.id, job.version, reason)

    def waiting(self) -> list[str]:
        """The uids of the collections that have jobs set aside."""
        replies = self._database.run_each("jobs", "waiting", "", self._database.everywhere())
        return sorted({collection_uid.decode() for reply in replies for collection_uid in reply})

    def backlog(self) -> Backlog:
        each = self._database.everywhere(*QUEUES, *map(waiting_queue, self.waiting()))
        replies, now = self._database.run_each("jobs", "lengths", "", each), time.time()
        queues = [queue for reply in replies for queue in reply]
        queued_at = [int(oldest.split(b"-")[0]) / 1000 for _, oldest in queues if oldest]
        set_aside = sum(length for reply in replies for length, _ in reply[len(QUEUES) :])
        return Backlog(sum(length for length, _ in queues), now - min([now, *queued_at]), set_aside)

    def totals(self) -> dict[str, float]:
        """Over all workers and all time: images `ready`, images `failed`, and `seconds` of work."""
        database, names = self._database, ("ready", "failed", "seconds")
        replies = database.call_each(
            {p: ("HMGET", database.root(p) + "totals", *names) for p in database.partitions}
        )
        return {
            name: sum(float(value or 0) for value in values)
            for name, *values in zip(names, *replies, strict=True)
        }

    def _claim_anywhere(self, consumer: str, queues: Sequence[str]) -> list[Job]:
        jobs = []
        for queue, partitions in self._find_unclaimed(tuple(queues)).items():
            for partition in random.sample(partitions, len(partitions)):
                if claimed := self._read(partition, consumer, [queue], 0):
                    jobs += claimed
                    break
        return jobs

    def _find_unclaimed(self, queues: tuple[str, ...]) -> dict[str, list[int]]:
        """The partitions in which each queue has had a job just now. Threads share the answer."""
        with self._lock:
            if (found := self._unclaimed.get(queues)) is None:
                found, each = {}, self._database.everywhere(*queues)
                replies = self._database.run_each("jobs", "unclaimed", "", each)
                for partition, reply in enumerate(replies):
                    for queue in reply:
                        found.setdefault(queue.decode(), []).append(partition)
                self._unclaimed[queues] = found
            return found

    def _read(
        self, partition: int, consumer: str, queues: Sequence[str], wait_seconds: float
    ) -> list[Job]:
        root = self._database.root(partition)
        block = ("BLOCK", int(wait_seconds * 1000)) if wait_seconds else ()
        streams = *(root + queue for queue in queues), *[">"] * len(queues)
        options = "GROUP", _GROUP, consumer, "COUNT", 1, *block
        found = self._in_group(partition, "XREADGROUP", *options, "STREAMS", *streams)
        return [
            _job(partition, key.decode().removeprefix(root), *entry)
            for key, entries in found
            for entry in entries
        ]

    def _settle(self, how: str, scope: str, job: Job, *outcome: object) -> None:
        each = {job.partition: (job.queue, job.entry, job.id, job.version, *outcome)}
        [garbage] = self._database.write_each("images", how, scope, each)
        self._blob_writes.delete({job.partition: garbage})

    def _run_for(self, job: Job, function: str, scope: str, *arguments: object) -> None:
        each = {job.partition: (job.queue, job.entry, *arguments)}
        self._database.run_each("jobs", function, scope, each)

    def _in_group(self, partition: int, *command: Any) -> Any:
        """Run a command that needs the group. A new or restored Redis gets the group first."""
        try:
            return self._database.call(*command, partition=partition)
        except redis.ResponseError as error:
            if "NOGROUP" not in str(error) and "no such key" not in str(error):
                raise
        self._database.run_each("jobs", "create_groups", "", {partition: QUEUES})
        return []
