"""A server whose index is on Milvus Lite: how well it ranks, and what it costs as it grows."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import psutil

from benchmarks.support.deployment import Deployment, deployed
from benchmarks.support.figures import Row, timed
from benchmarks.support.mixtures import mixtures, parents
from benchmarks.support.photos import BATCH, Item, Photos, User, ids_of, labels, varied
from morelike import Client, Collection
from morelike.tables import Array
from tests.support.milvus import MilvusLite
from tests.support.processes import eventually

_SIZES = 20_000, 200_000
_TIMED_SESSIONS = 10
_JUDGED_SESSIONS = 100
_DEPTH = 999
_ROUNDS = 10


def run(data: Path) -> Iterator[Row]:
    photos = varied(data)
    yield _quality(photos)
    yield from _costs(photos)


@contextmanager
def _on_milvus(items: Iterator[Item]) -> Iterator[tuple[Deployment, Collection, MilvusLite]]:
    with (
        tempfile.TemporaryDirectory() as folder,
        MilvusLite(Path(folder)) as milvus,
        deployed("--index-url", milvus.url) as deployment,
    ):
        collection = deployment.load("photos", items)
        eventually(lambda: 'changes{collection="photos"} 0.0' in deployment.service.metrics())
        yield deployment, collection, milvus


def _quality(photos: Photos) -> Row:
    pairs = zip(photos.users(1), photos.dataset.folders, strict=True)
    users = [user for user, folder in pairs if folder in ("tiny200", "grocery")]
    users = [users[n] for n in np.linspace(0, len(users) - 1, _JUDGED_SESSIONS).astype(int)]
    with _on_milvus((id, record, {}) for id, record, _ in photos.items()) as (deployment, own, _):
        service = deployment.service
        with service.replica(service.data.parent / "local") as local:
            pair = own, Client(local.address).collection("photos")
            remote, in_process = (100 * np.array([_precision(c, u) for u in users]) for c in pair)
    margin = 1.96 * np.std(remote - in_process, ddof=1) / len(users) ** 0.5
    means = f"{remote.mean():.1f} with Milvus, and {in_process.mean():.1f} in process"
    work = f"MAP at 51 labels, {len(photos.records):,} photos"
    return Row(work, f"{means}; the difference is sure to within {margin:.1f}")


def _precision(collection: Collection, user: User) -> float:
    """The average precision of all relevant photos, in which one below `_DEPTH` counts as 0."""
    session = collection.query(image_id=user.first)
    asked = session.suggestions(BATCH)
    for _ in range(_ROUNDS):
        asked = session.feedback(**labels(ids_of(asked), user.is_relevant), limit=0).suggestions
    ranks = 1 + np.flatnonzero(list(map(user.is_relevant, ids_of(session.results(_DEPTH)))))
    return (np.arange(1, len(ranks) + 1) / ranks).sum() / (np.asarray(user.truth) > 0).sum()


class _Sized:
    """One size of collection on a deployment of its own, and what its calls have cost."""

    def __init__(self, photos: Photos, size: int, stack: ExitStack) -> None:
        items = ((str(n), record, {}) for n, record in enumerate(mixtures(photos.records, size)))
        self.deployment, self._collection, self._milvus = stack.enter_context(_on_milvus(items))
        self._size, self._parents = size, parents(size, len(photos.records))
        self._starts: list[float] = []
        self._rounds: list[list[float]] = []

    def start_another(self) -> None:
        """A second server, since the first one's start includes that of its embedded Redis."""
        service = self.deployment.service
        flags = "--index-url", self._milvus.url
        ms, second = timed(lambda: service.replica(service.data.parent / "second", *flags))
        second.stop()
        self._starts.append(ms)

    def play(self, real_truth: Array) -> None:
        """A session, of which the last five rounds count."""
        truth = real_truth[self._parents]
        session = self._collection.query(image_id=str(truth.argmax()))
        asked = session.suggestions(BATCH)
        for number in range(_ROUNDS):
            given, before = labels(ids_of(asked), lambda id: truth[int(id)]), self._spent()
            ms, round = timed(lambda given=given: session.feedback(**given, limit=50))
            asked = round.suggestions
            if number >= _ROUNDS - 5:
                self._rounds.append([ms, *(self._spent() - before)])

    def rows(self) -> Iterator[Row]:
        images, server = f"{self._size:,} images", self.deployment.service.own()
        yield Row(f"a server's memory, {images}", f"{server.memory_info().rss / 1e6:.0f} MB")
        files = (self._milvus.folder / "data").rglob("*")
        on_disk = sum(path.stat().st_size for path in files if path.is_file()) / self._size
        in_redis = self._of_redis("used_memory") / self._size
        sizes = f"{in_redis / 1000:.1f} KB in Redis, {on_disk / 1000:.1f} KB in Milvus"
        yield Row(f"an image's size, {images}", sizes)
        yield Row(f"a start, {images}", f"{np.median(self._starts) / 1000:.1f} s")
        wall, own, its, read = np.mean(self._rounds, axis=0)  # A clock tick is as long as 10 ms.
        cpu = f"CPU time {own:.0f} ms in the server and {its:.0f} ms in Milvus Lite"
        yield Row(f"a round, {images}", f"{wall:.0f} ms; {cpu}; {read:.1f} MB from Redis")
        yield _in_process(self.deployment, images)

    def _spent(self) -> Array:
        processes = self.deployment.service.own(), psutil.Process(self._milvus.child.pid)
        cpu = [1000 * sum(process.cpu_times()[:2]) for process in processes]
        return np.array([*cpu, self._of_redis("total_net_output_bytes") / 1e6])

    def _of_redis(self, field: str) -> int:
        return self.deployment.storage.database.call_primaries("INFO")[0][field]


def _costs(photos: Photos) -> Iterator[Row]:
    """The sizes take turns, so that a machine whose speed wanders treats them alike."""
    classes = np.linspace(0, len(photos.dataset.truth) - 1, _TIMED_SESSIONS).astype(int)
    with ExitStack() as stack:
        both = [_Sized(photos, size, stack) for size in _SIZES]
        for sized in 3 * both:
            sized.start_another()
        for truth in photos.dataset.truth[classes] > 0:
            for sized in both:
                sized.play(truth)
        for sized in both:
            yield from sized.rows()


def _in_process(deployment: Deployment, images: str) -> Row:
    service = deployment.service
    ms, local = timed(lambda: service.replica(service.data.parent / "local"))
    with local:
        Client(local.address).collection("photos").search(image_id="0")
        measured = f"{local.own().memory_info().rss / 1e6:.0f} MB; ready in {ms / 1000:.1f} s"
    return Row(f"a server with its own index, {images}", measured)
