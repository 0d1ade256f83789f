"""A server whose index is on Milvus Lite: how well it ranks, and what it costs as it grows."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import psutil

from benchmarks.support.deployment import Deployment, deployed
from benchmarks.support.figures import Row, timed
from benchmarks.support.mixtures import mixtures, parents
from benchmarks.support.photos import BATCH, Item, Photos, User, ids_of, labels, varied
from morelike import Client, Collection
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
    for size in _SIZES:
        yield from _costs(photos, size)


@contextmanager
def _on_milvus(items: Iterator[Item]) -> Iterator[tuple[Deployment, Collection, psutil.Process]]:
    with (
        tempfile.TemporaryDirectory() as folder,
        MilvusLite(Path(folder)) as milvus,
        deployed("--index-url", milvus.url) as deployment,
    ):
        collection = deployment.load("photos", items)
        eventually(lambda: 'changes{collection="photos"} 0.0' in deployment.service.metrics())
        yield deployment, collection, psutil.Process(milvus.child.pid)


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


def _costs(photos: Photos, size: int) -> Iterator[Row]:
    classes = np.linspace(0, len(photos.dataset.truth) - 1, _TIMED_SESSIONS).astype(int)
    truths = (photos.dataset.truth[classes] > 0)[:, parents(size, len(photos.records))]
    items = ((str(n), record, {}) for n, record in enumerate(mixtures(photos.records, size)))
    with _on_milvus(items) as (deployment, collection, milvus):
        ready, _ = timed(lambda: (deployment.service.stop(), deployment.service.start()))
        server, storage, costs = deployment.service.own(), deployment.service.storage(), []

        def spent() -> np.ndarray:
            read = storage.database.call_primaries("INFO", "stats")[0]["total_net_output_bytes"]
            return np.array(
                [*(1000 * sum(p.cpu_times()[:2]) for p in (server, milvus)), read / 1e6]
            )

        for truth in truths:
            session = collection.query(image_id=str(truth.argmax()))
            asked = session.suggestions(BATCH)
            for _ in range(_ROUNDS):
                given, before = labels(ids_of(asked), lambda id, t=truth: t[int(id)]), spent()
                ms, round = timed(lambda s=session, given=given: s.feedback(**given, limit=50))
                asked = round.suggestions
                costs.append([ms, *(spent() - before)])
        # The last five rounds of each session, since a clock tick is as long as 10 ms.
        wall, own, its, read = np.reshape(costs, (-1, _ROUNDS, 4))[:, 5:].mean(axis=(0, 1))
        images = f"{size:,} images"
        yield Row(f"a server's memory, {images}", f"{server.memory_info().rss / 1e6:.0f} MB")
        in_redis = storage.database.call_primaries("INFO", "memory")[0]["used_memory"]
        files = Path(milvus.cwd(), "data").rglob("*")
        on_disk = sum(path.stat().st_size for path in files if path.is_file())
        sizes = (
            f"{in_redis / size / 1000:.1f} KB in Redis, {on_disk / size / 1000:.1f} KB in Milvus"
        )
        yield Row(f"an image's size, {images}", sizes)
        yield Row(f"a restart, {images}", f"{ready / 1000:.1f} s")
        cpu = f"CPU time {own:.0f} ms in the server and {its:.0f} ms in Milvus Lite"
        yield Row(f"a round, {images}", f"{wall:.0f} ms; {cpu}; {read:.1f} MB from Redis")
        yield _in_process(deployment, images)


def _in_process(deployment: Deployment, images: str) -> Row:
    service = deployment.service
    ms, local = timed(lambda: service.replica(service.data.parent / "local"))
    with local:
        Client(local.address).collection("photos").search(image_id="0")
        measured = f"{local.own().memory_info().rss / 1e6:.0f} MB; ready in {ms / 1000:.1f} s"
    return Row(f"a server with its own index, {images}", measured)
