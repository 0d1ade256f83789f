"""One worker: its consumer threads, and the upkeep that any worker may do."""

import threading
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from morelike.extraction.encoders.batches import BatchedNetworks
from morelike.extraction.sandbox.decoders import Sandbox
from morelike.index.milvus import Milvus
from morelike.runtime.background import repeat
from morelike.storage.feature_versions import FeatureVersionFeed
from morelike.storage.storage import Storage
from morelike_worker.consumer import Consumer
from morelike_worker.fitter import Fitter
from morelike_worker.indexer import Indexer

_FIT_CHECK_SECONDS = 0.25
_LOOK_SECONDS = 0.5
_SWEEP_SECONDS = 5.0
_SWEPT_IN_TURN = 20
# Where a server shares the machine, its callers come first.
_NICENESS = 10


@dataclass(frozen=True)
class Settings:
    """The options of `morelike-worker`."""

    processes: int
    lease_seconds: float
    decode_seconds: float
    idle_seconds: float
    device: str
    heartbeat: Path | None
    index_url: str | None


def work(storage: Storage, settings: Settings, stopping: threading.Event) -> None:
    """Run until `stopping` is set and the jobs in hand are done."""
    lease_seconds, heartbeat = settings.lease_seconds, settings.heartbeat
    with closing(_sandbox(settings)) as sandbox:
        consumer = Consumer(storage, sandbox, lease_seconds, stopping)
        fitter = Fitter(storage, lease_seconds)
        drained = threading.Event()
        repeat(consumer.renew, lease_seconds / 4, drained)
        repeat(fitter.renew, lease_seconds / 4, drained)
        repeat(fitter.refresh, _FIT_CHECK_SECONDS, stopping)
        repeat(consumer.find_waiting_jobs, _LOOK_SECONDS, stopping)
        repeat(storage.reextraction.carry_labels_over, _LOOK_SECONDS, stopping)
        repeat(lambda: sandbox.close_idle(settings.idle_seconds), _LOOK_SECONDS, stopping)
        if settings.index_url:
            indexer = Indexer(storage, Milvus(settings.index_url))
            repeat(indexer.feed, _LOOK_SECONDS, stopping)
            repeat(indexer.drop_abandoned, _SWEEP_SECONDS, stopping)
        swept = FeatureVersionFeed(storage.database, _SWEPT_IN_TURN)
        repeat(lambda: _sweep(storage, swept), _SWEEP_SECONDS, stopping)
        # Two for each process, so that it has a picture while the other waits for the disk.
        threads = [threading.Thread(target=consumer.run) for _ in range(2 * settings.processes)]
        if heartbeat:
            repeat(lambda: _beat(heartbeat, threads), 1, drained)
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        drained.set()


def _sandbox(settings: Settings) -> Sandbox:
    networks = None
    if settings.device != "cpu":
        networks = BatchedNetworks(settings.device, settings.idle_seconds)
    return Sandbox(
        settings.processes, seconds=settings.decode_seconds, niceness=_NICENESS, networks=networks
    )


def _beat(path: Path, consumers: list[threading.Thread]) -> None:
    if all(thread.is_alive() for thread in consumers):
        path.touch()


def _sweep(storage: Storage, feature_versions: FeatureVersionFeed) -> None:
    storage.blob_writes.sweep(older_than_seconds=_SWEEP_SECONDS)
    storage.collections.clear_deleted()
    storage.jobs.forget_idle_consumers()
    storage.purges.finish_abandoned(older_than_seconds=_SWEEP_SECONDS)
    feature_versions.visit(
        lambda feature_version: storage.sessions.unlist_expired(
            feature_version.record.collection_uid
        )
    )
