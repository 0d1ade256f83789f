"""A server whose index is on Milvus, beside one that holds the same collection itself."""

import numpy as np
import pytest

from morelike import Client, LimitError, UnavailableError
from morelike.core import limits
from morelike.index.milvus import Milvus
from support.cluster import service_on
from support.loading import load
from support.milvus import MilvusLite
from support.pictures import picture
from support.processes import Service, cli, eventually
from support.records import blended

SIZE, KINDS = 5200, 40
_RANDOM = np.random.default_rng(0)
POINTS = np.eye(KINDS, 48)[np.arange(SIZE) % KINDS] + _RANDOM.normal(0, 0.1, (SIZE, 48))


class Deployment:
    def __init__(self, milvus, service, local, worker):
        self.milvus, self.service, self.worker = milvus, service, worker
        self.client = Client(service.address, retry_seconds=0)
        self.local = Client(local.address).collection("points")
        self.remote = self.client.create_collection("points", "vectors")
        metadata = [{"kind": n % KINDS, "n": n} for n in range(SIZE)]
        self.remote.add_vectors(map(str, range(SIZE)), POINTS, metadata)
        service.settle("points")
        self.await_index("points")

    def lag(self, name):
        line = f'morelike_index_lag_changes{{collection="{name}"}} '
        return float(self.service.metrics().partition(line)[2].split("\n")[0] or "nan")

    def await_index(self, name):
        eventually(lambda: self.lag(name) == 0)

    def index(self, name):
        feature_version = self.service.storage().collections.get(name).feature_version
        return Milvus(self.milvus.url).index(feature_version)


@pytest.fixture(scope="module")
def deployed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("milvus")
    with (
        MilvusLite(folder / "milvus") as milvus,
        service_on(folder / "remote", "--index-url", milvus.url, "--no-worker") as service,
        service.worker(folder / "worker.log", "--index-url", milvus.url) as worker,
        service.replica(folder / "local") as local,
    ):
        yield Deployment(milvus, service, local, worker)


def ids(hits):
    return [hit.id for hit in hits]


def taught(collection):
    session = collection.query(image_id="3")
    session.feedback(["43", "83"], ["4", "5"], limit=0, suggestions=0)
    return session


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"rank": "cosine"},
        {"where": {"n": {"$gte": 5000}}},
        {"group_by": "kind", "exclude_own_group": True, "limit": 30},
        {"diversity": 0.5},
    ],
)
def test_a_search_finds_what_it_finds_in_process(deployed, options):
    remote, local = (
        set(ids(each.search(image_id="7", **options))) for each in (deployed.remote, deployed.local)
    )
    assert len(remote) == len(local) == options.get("limit", 20)
    assert len(remote & local) >= 0.9 * len(local)


def test_sessions_concepts_and_feeds_work(deployed):
    remote, session = deployed.remote, taught(deployed.remote)
    assert {hit.metadata["kind"] for hit in session.results(60, exclude_labelled=True)} == {3}
    assert len(set(ids(session.results(limits.PAGE_SIZE + 50)))) == limits.PAGE_SIZE + 50
    assert len(session.suggestions(5)) == len(session.doubts(5)) == len(session.audit(5)) == 5
    concept = session.save("three")
    assert concept.count() == len(list(remote.images(where={"$concept": "three"}))) > 100
    others = remote.search(image_id="3", where={"$not": {"$concept": "three"}})
    assert len(others) == 20
    assert not any(remote.classify(image_id=id)["three"].matches for id in ids(others))
    feed = remote.feed("someone")
    assert len(feed.results(10)) == 10
    feed.record(["9", "49"])
    assert {hit.metadata["kind"] for hit in feed.results(10)} == {9}
    assert [len(hits) for hits in remote.search_many(["1", "2"], limit=3)] == [3, 3]


@pytest.mark.long
def test_pages_repeat_nothing_and_end_at_a_stated_depth(deployed):
    session = taught(deployed.remote)
    assert len(set(ids(session.results(limits.RANKED_RESULTS)))) == limits.RANKED_RESULTS
    assert len(set(ids(session.results(None, where={"kind": {"$lt": 10}})))) == SIZE // 4
    with pytest.raises(LimitError, match="5000 results deep"):
        session.results(None)


def test_writes_show_at_once_while_no_worker_feeds_the_index(deployed):
    remote = deployed.remote
    deployed.worker.stop()
    first, second = ids(remote.search(image_id="11", limit=2))
    remote.add("twin", POINTS[11])
    remote.remove(first)
    remote.update(second, {"n": -1})
    assert deployed.lag("points") == 3
    for _ in range(2):
        found = ids(remote.search(image_id="11"))
        assert (found[0], first in found) == ("twin", False)
        assert ids(remote.search(image_id="11", where={"n": -1})) == [second]
        if deployed.lag("points"):
            deployed.worker.start()
            deployed.await_index("points")


@pytest.mark.long
def test_copies_of_pictures_are_found(deployed):
    load(deployed.service.storage(), "pictures", blended(2100).items())
    pictures = deployed.client.collection("pictures")
    pictures.add_many([("a", picture(100)), ("copy", picture(100)), ("b", picture(101))])
    deployed.service.settle("pictures")
    deployed.await_index("pictures")
    assert ids(pictures.duplicates(image_id="a")) == ["copy"]
    index = deployed.index("pictures")
    deployed.client.delete_collection("pictures")
    eventually(lambda: index.position() is None)


@pytest.mark.long
def test_a_restored_backup_gets_an_index_of_its_own(deployed, tmp_path):
    service, file = deployed.service, tmp_path / "backup.zip"
    session = taught(deployed.remote)
    cli("backup", file, "--redis-url", service.redis_url, "--blobs", service.data / "blobs")
    cli("restore", file, "--data", tmp_path / "data")
    with Service(tmp_path, "--index-url", deployed.milvus.url) as restored:
        eventually(lambda: 'changes{collection="points"} 0.0' in restored.metrics())
        found = Client(restored.address).session(session.name).results(50)
    assert set(ids(found)) == set(ids(session.results(50)))


def test_without_milvus_reads_fail_and_writes_go_on_and_a_lost_index_is_rebuilt(deployed):
    remote = deployed.remote
    deployed.milvus.kill()
    with pytest.raises(UnavailableError, match="Milvus"):
        remote.search(image_id="12")
    assert "morelike_index_up 0.0" in deployed.service.metrics()
    remote.add("meanwhile", POINTS[12])
    (deployed.milvus.folder / "data").rename(deployed.milvus.folder / "lost")
    deployed.milvus.start()
    deployed.await_index("points")
    found = remote.search(image_id="12")
    assert (found[0].id, {hit.metadata["kind"] for hit in found[1:]}) == ("meanwhile", {12})
