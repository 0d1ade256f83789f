"""`morelike serve` with its default settings, and collections that are loaded past the worker."""

import hashlib
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil

from benchmarks.support.photos import Item
from morelike import Client, Collection, UnavailableError
from morelike.runtime.processes import decoder_count
from morelike.storage.storage import Storage
from tests.support.loading import load
from tests.support.processes import Service, eventually

_PATIENCE_SECONDS = 900


@dataclass(frozen=True)
class Deployment:
    service: Service
    client: Client
    storage: Storage

    def load(self, name: str, items: Iterable[Item], preset: str = "default") -> Collection:
        """Write images as a restore does, with no blobs, and wait until they are served."""
        load(self.storage, name, items, preset)
        self.settle(name)
        return self.client.collection(name)

    def load_files(self, name: str, folder: Path, records: Mapping[Path, bytes]) -> Collection:
        """As if this folder had been added."""
        digests = {path: hashlib.sha256(path.read_bytes()).hexdigest() for path in records}
        items = ((str(p.relative_to(folder)), records[p], {}, digests[p]) for p in records)
        return self.load(name, items)

    def settle(self, name: str) -> None:
        """Wait until the fit is fresh, the server has it, and nothing runs in the background."""
        self.service.settle(name)
        self.await_serving(name)
        eventually(lambda: sum(psutil.cpu_percent(1, percpu=True)) < 15, _PATIENCE_SECONDS)

    def await_serving(self, name: str) -> None:
        collection = self.client.collection(name)

        def answers() -> bool:
            try:
                return bool(collection.search(image_id=next(collection.images()).id))
            except UnavailableError:
                return False

        eventually(answers, _PATIENCE_SECONDS)


@contextmanager
def deployed(*arguments: str) -> Iterator[Deployment]:
    with (
        tempfile.TemporaryDirectory(prefix="morelike-benchmark-") as folder,
        Service(Path(folder), *arguments, processes=decoder_count()) as service,
        Client(service.address) as client,
    ):
        yield Deployment(service, client, service.storage())
