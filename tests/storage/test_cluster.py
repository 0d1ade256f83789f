"""Storage on a real cluster: where the data lands, and what survives its upkeep."""

import threading
from pathlib import Path

import pytest

from morelike import FailedPreconditionError, InvalidArgumentError, UnavailableError
from morelike.admin.backup import back_up, restore
from morelike.core.resources import Change
from morelike.storage.collections import new_record
from morelike.storage.database import pipelines
from morelike.storage.entries import Preview
from morelike.storage.storage import Storage
from support.cluster import PRIMARIES, Cluster
from support.processes import eventually
from support.servers import Redis, documented

RULES = (
    (documented("redis") + documented("redis", 1)).replace("ACL SETUSER morelike +", "+").split()
)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster")) as running:
        for node in running.nodes:
            node.client.execute_command(*RULES)
        yield running


@pytest.fixture
def storage(cluster, tmp_path):
    storage = Storage(cluster.url.replace("//", "//morelike:PASSWORD@"), str(tmp_path / "blobs"))
    storage.check()
    return storage


@pytest.fixture
def uid(storage, request):
    return storage.collections.create(new_record(request.node.name, "v", ""), 0, "").collection_uid


def put(storage, uid, ids, request_id="", preview=None):
    vectors = [Change(id, id.encode().ljust(500)) for id in ids]
    return storage.images.put(uid, vectors, 2, request_id, preview)


def place_of(cluster, storage, id):
    """An image's slot, and the primary that serves it."""
    database = storage.database
    slot = cluster.nodes[0].ask("KEYSLOT", database.root(database.partition_of(id)))
    return slot, next(node for node in cluster.primaries() if slot in node.slots())


def test_no_node_holds_much_more_than_its_share_of_a_collection(cluster, storage, uid):
    ids = [f"photos/{n}.jpg" for n in range(6000)]
    for first in range(0, len(ids), 1000):
        put(storage, uid, ids[first : first + 1000])
    held = [
        sum(node.client.memory_usage(key, 0) for key in node.client.keys(f"*:c:{uid}:*"))
        for node in cluster.primaries()
    ]
    print("bytes on each primary:", held)
    assert max(held) < 1.3 * sum(held) / PRIMARIES
    assert [e.id for batch in storage.images.batches(uid, 200) for e in batch] == sorted(ids)


def test_a_write_waits_while_its_slot_is_on_two_nodes(cluster, storage, uid, monkeypatch):
    put(storage, uid, ["a"])
    slot, source = place_of(cluster, storage, "a")
    target = next(node for node in cluster.primaries() if node is not source)
    cluster.begin_move(slot, source, target)
    cluster.move_keys(slot, source, target, count=2)
    with monkeypatch.context() as patch:
        patch.setattr(pipelines, "_PATIENCE_SECONDS", 0.1)
        with pytest.raises(UnavailableError, match="moving a slot"):
            storage.images.remove(uid, ["a"], "")
    mover = threading.Thread(target=cluster.end_move, args=(slot, source, target))
    mover.start()
    assert storage.images.remove(uid, ["a"], "") == 1
    mover.join()
    assert storage.collections.describe(uid).ready == 0
    cluster.settle()


def test_nothing_is_acknowledged_or_deleted_that_a_failover_could_undo(
    cluster, storage, uid, monkeypatch
):
    put(storage, uid, ["a"], preview=Preview(b"jpeg", 1, 1))
    _, primary = place_of(cluster, storage, "a")
    replica = cluster.replica_of(primary)
    replica.cut_off_from(primary)
    with monkeypatch.context() as patch:
        patch.setattr(pipelines, "_PATIENCE_SECONDS", 0.1)
        for call in (
            lambda: storage.images.remove(uid, ["a"], "request"),
            lambda: storage.images.remove(uid, ["a"], "request"),  # This only reads the result.
            lambda: storage.images.read(uid, ["a"], durable=True),
            lambda: storage.blob_writes.sweep(older_than_seconds=0),
        ):
            with pytest.raises(UnavailableError, match="no replica"):
                call()
    assert storage.images.read(uid, ["a"]) == [None]

    primary.kill()
    replica.ask("FAILOVER", "TAKEOVER")
    replica.reconnect()

    def preview():
        try:
            return storage.images.rendition(uid, "a")
        except UnavailableError:
            return None

    assert eventually(preview) == b"jpeg"
    assert storage.images.remove(uid, ["a"], "request") == 1
    assert not storage.blobs.written(uid)
    primary.start()
    primary.client.execute_command(*RULES)
    cluster.settle()


def test_a_backup_moves_from_one_redis_to_a_cluster_and_back(cluster, storage, tmp_path):
    def contents(storage):
        found = {}
        for name in ("default", "codewords", "vectors"):
            record = storage.collections.get(name)
            scope, sessions = record.feature_version, storage.sessions
            ids = [id for batch in sessions.every_id(record.collection_uid) for id in batch]
            fit = storage.fits.dump(scope)
            found[name] = (
                storage.collections.describe(record.collection_uid),
                [entry.info() for batch in storage.images.batches(scope, 3) for entry in batch],
                sorted(change for batch in storage.changes.scan(scope) for change in batch),
                [sessions.read(scope, id).log for id in ids],
                fit,
            )
        return found

    released = Path(__file__).parents[1] / "fixtures/2/backup.zip"
    for record in storage.collections.all():
        storage.collections.delete(record.name, "")
    assert not any(node.client.keys("*:c:*") for node in cluster.primaries())
    restore(storage, released, lambda: None)
    back_up(storage, tmp_path / "again.zip", lambda: None)
    assert storage.jobs.backlog().jobs == 1
    for number, file in enumerate([released, tmp_path / "again.zip"]):
        with Redis(tmp_path / f"redis{number}") as redis:
            single = Storage(redis.url, str(tmp_path / f"blobs{number}"))
            restore(single, file, lambda: None)
            assert contents(single) == contents(storage)


def test_a_url_that_does_not_fit_the_servers_is_refused(cluster, storage, tmp_path):
    def check(url):
        Storage(url, str(tmp_path)).check()

    with pytest.raises(FailedPreconditionError, match=r"redis\+cluster://"):
        check(cluster.nodes[0].url)
    with pytest.raises(FailedPreconditionError, match="partitions=24, which cannot change"):
        check(cluster.url + "?partitions=48")
    for ending in ("?partitions=0", "/3", ",", ":x"):
        with pytest.raises(InvalidArgumentError, match="URL is not valid"):
            check(cluster.url + ending)
    with Redis(tmp_path / "one") as one, pytest.raises(UnavailableError, match="not enabled"):
        check(one.url.replace("redis", "redis+cluster"))
    storage.database.redis.set("morelike:format", 1)
    with pytest.raises(FailedPreconditionError, match="wrote to a single Redis"):
        check(cluster.url)
    storage.database.redis.delete("morelike:format")
