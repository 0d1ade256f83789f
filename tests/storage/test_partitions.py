"""Work that spans partitions, with a crash or another caller between its steps."""

import random
from contextlib import contextmanager

import pytest

from morelike import ConflictError, NotFoundError, UnavailableError
from morelike.core.resources import Change
from morelike.storage.collections import new_record
from morelike.storage.described import Described
from morelike.storage.entries import Preview
from morelike.storage.sessions import Label
from morelike.storage.storage import Storage
from support.servers import Redis

PICTURE = Described("digest", b"old features", Preview(b"jpeg", 1, 1), b"")


class CrashError(Exception):
    pass


def crash():
    raise CrashError


@pytest.fixture
def storage(tmp_path):
    with Redis(tmp_path, "appendfsync no") as redis:
        yield Storage(redis.url + "?partitions=5", str(tmp_path / "blobs"))


@pytest.fixture
def record(storage):
    return storage.collections.create(new_record("photos", "old", ""), 0, "")


@pytest.fixture
def ids(storage):
    """One id in each partition."""
    groups = storage.database.split(map(str, range(100)))
    return [groups[partition][0] for partition in range(5)]


@pytest.fixture
def before(storage, monkeypatch):
    """`with before(function, action)` runs the action once, ahead of that function of a script."""

    @contextmanager
    def interposed(function, action, skip=0):
        run, waiting = storage.database._run, [lambda: None] * skip + [action]

        def running(script, name, *arguments, **options):
            if name == function and waiting:
                waiting.pop(0)()
            return run(script, name, *arguments, **options)

        with monkeypatch.context() as patch:
            patch.setattr(storage.database, "_run", running)
            yield
        assert not waiting

    return interposed


def add(storage, record, *ids):
    for id in ids:
        storage.described.put(record.feature_version, id, PICTURE, "")


def query(storage, record, *ids):
    labels = [Label(id, 1) for id in ids]
    return storage.sessions.create(record.feature_version, "", "", 600, labels, "").id


def labels(storage, record, session):
    state = storage.sessions.read(record.feature_version, session)
    return {label.id: label.record for label in state.labels()}


def test_listings_are_in_order_and_whole_however_the_ids_fall(storage, record):
    chance, uid = random.Random(0), record.collection_uid
    ids = [f"é{chance.getrandbits(20)}" for _ in range(300)]
    ids += storage.database.split(f"crowd {n}" for n in range(600))[3]
    storage.images.put(uid, [Change(id, b"x") for id in ids], 2, "")
    for count in (1, 7, 60, 1000):
        batches = list(storage.images.batches(uid, count))
        assert [entry.id for batch in batches for entry in batch] == sorted(set(ids))
        assert max(map(len, batches)) <= count


def test_a_follower_that_resumes_from_any_position_ends_with_the_collection(storage, record):
    chance, uid, scope = random.Random(1), record.collection_uid, record.feature_version
    expected, followers = {}, []
    for step in range(40):
        followers.append((storage.changes.head(scope).position, dict(expected)))
        written = {str(chance.randrange(200)): b"%d" % step for _ in range(50)}
        storage.images.put(uid, [Change(*pair) for pair in written.items()], 2, "")
        gone = chance.sample(sorted(expected | written), 5)
        storage.images.remove(uid, gone, "")
        expected = {id: value for id, value in (expected | written).items() if id not in gone}
    goal = storage.changes.head(scope).position
    for position, held in followers[::3]:
        while position != goal:
            position, changes = storage.changes.since(scope, position, goal)
            held |= {id: features for id, features, _ in changes}
        assert {id: features for id, features in held.items() if features} == expected
    assert storage.changes.since(scope, goal.rpartition(",")[0] + ",1-0") is None


def test_the_home_can_ask_for_many_images_with_any_ids(storage, record):
    uid, ids = record.collection_uid, [f'{n} "é/\\\r\n\0 {"long " * 20}' for n in range(10_000)]
    for first in range(0, len(ids), 1000):
        storage.images.put(uid, [Change(id, b"x") for id in ids[first : first + 1000]], 2, "")
    storage.images.require_known(uid, ids)
    with pytest.raises(NotFoundError, match="3 images are unknown"):
        storage.images.require_known(uid, [*ids, "a", "b", "c"])
    assert list(labels(storage, record, query(storage, record, *ids[:20]))) == ids[:20]


def test_a_creation_that_is_refused_or_retried_leaves_no_keys(storage):
    first = storage.collections.create(new_record("a", "old", ""), 0, "request")
    assert storage.collections.create(new_record("a", "old", ""), 0, "request") == first
    storage.collections.clear_deleted()
    owners = {key.split(b"c:")[1][:16] for key in storage.database.call("KEYS", "*:c:*")}
    assert owners == {first.collection_uid.encode()}


def test_a_deletion_that_is_cut_short_is_finished(storage, record, ids, before):
    add(storage, record, *ids)
    with before("close", crash), pytest.raises(CrashError):
        storage.collections.delete("photos", "")
    storage.collections.clear_deleted()
    assert not storage.database.call("KEYS", "*:c:*")
    assert not storage.blobs.written(record.collection_uid)


@pytest.mark.parametrize("step", ["oldest", "take_over", "finish"])
def test_a_purge_that_is_cut_short_is_finished(storage, record, ids, before, step):
    add(storage, record, *ids)
    session = query(storage, record, *ids)
    with before(step, crash), pytest.raises(CrashError):
        storage.images.remove(record.collection_uid, ids[1:], "", purge=True)
    storage.purges.finish_abandoned(older_than_seconds=-1)
    assert not storage.database.call("KEYS", "*purging")
    assert list(labels(storage, record, session)) == ids[:1]


def test_a_purge_that_two_hand_over_spares_a_newer_label(storage, record, ids, before):
    add(storage, record, ids[1])
    sessions = []

    def overtake():
        storage.purges.finish_abandoned(older_than_seconds=-1)
        add(storage, record, ids[1])
        sessions.append(query(storage, record, ids[1]))

    with before("take_over", overtake):
        storage.images.remove(record.collection_uid, [ids[1]], "", purge=True)
    storage.purges.finish(record.collection_uid)
    assert list(labels(storage, record, *sessions)) == [ids[1]]


def test_features_that_were_looked_up_before_a_purge_are_not_stored(storage, record, ids, before):
    add(storage, record, ids[1])

    def purge():
        storage.images.remove(record.collection_uid, [ids[1]], "", purge=True)
        storage.purges.finish(record.collection_uid)

    with before("create", purge, skip=1), pytest.raises(NotFoundError, match="no image"):
        query(storage, record, ids[1])


def test_of_two_checked_adds_that_overlap_one_fails(storage, record, ids, before):
    scope = record.feature_version

    def add_checked(id):
        storage.described.put(scope, id, PICTURE, "", storage.described.checked_adds(scope))

    with before("put_described", lambda: add_checked(ids[2])), pytest.raises(ConflictError):
        add_checked(ids[1])
    assert [bool(entry) for entry in storage.images.read(scope, ids[1:3])] == [False, True]


def test_a_fit_is_stale_once_any_partition_loses_a_sampled_image(storage, record, ids):
    add(storage, record, *ids)
    scope = record.feature_version
    for round, id in enumerate(ids[:0:-1]):
        draw = storage.fits.begin(scope, f"owner{round}", 60, 100)
        assert sorted(draw.records) == sorted(ids[: len(ids) - round])
        storage.fits.publish(scope, f"owner{round}", draw, {})
        assert storage.fits.drift(scope)[:4] == (True, len(draw.records), 0, None)
        storage.images.remove(record.collection_uid, [id], "")
        assert storage.fits.drift(scope).stale_seconds is not None


@pytest.fixture
def coming(storage, record, ids):
    """A re-extraction that has described every image, and only has to check labels and switch."""
    add(storage, record, *ids)
    coming = new_record("photos", "new", "", record.created, record.collection_uid)
    storage.reextraction.begin(coming, False, "")
    work(storage)
    storage.reextraction.allow_switch(coming.feature_version, 0)
    return coming


def work(storage):
    for _ in range(2):  # A partition can find out only after its last image that it is complete.
        while task := storage.reextraction.take(lambda _: True):
            storage.reextraction.commit(task, b"new features")


def test_a_picture_that_comes_during_the_switch_is_not_left_out(
    storage, record, coming, ids, before
):
    session = query(storage, record, *ids)
    storage.reextraction.carry_labels_over()
    late = storage.database.split(f"late {n}" for n in range(50))[3][0]
    with before("follow", lambda: add(storage, record, late)):
        storage.reextraction.take(lambda _: True)
    assert storage.collections.get("photos") == record

    def add_while_sealed():
        with pytest.raises(UnavailableError, match="switching"):
            add(storage, record, ids[2])
        storage.images.remove(record.collection_uid, [ids[4]], "")

    with before("decide", add_while_sealed):
        work(storage)
    assert storage.collections.get("photos") == coming
    found = {c.id: c[1] for batch in storage.changes.scan(coming.feature_version) for c in batch}
    assert found == dict.fromkeys([*ids[:4], late], b"new features")
    storage.reextraction.carry_labels_over()
    assert not storage.database.call("KEYS", "*:retired")
    assert labels(storage, coming, session) == dict.fromkeys(ids, b"new features")


@pytest.mark.parametrize(("step", "skip"), [("follow", 0), ("decide", 0), ("follow", 1)])
def test_a_switch_that_is_cut_short_is_finished(storage, record, coming, ids, before, step, skip):
    storage.reextraction.carry_labels_over()
    with before(step, crash, skip), pytest.raises(CrashError):
        work(storage)
    storage.collections.clear_deleted()
    state = storage.database.prefix(record.collection_uid) + "state"
    if storage.database.call("HGET", state, "sealed"):
        storage.database.call("HINCRBY", state, "sealed", -60_000)
    storage.reextraction.carry_labels_over()
    work(storage)
    storage.collections.clear_deleted()
    assert storage.collections.get("photos") == coming
    assert not storage.database.call("KEYS", f"*{record.feature_version}*")
    assert storage.collections.describe(record.collection_uid).ready == len(ids)
    add(storage, coming, *ids)


def test_a_label_that_another_partition_loses_after_the_check_holds_the_switch(
    storage, record, coming
):
    late = storage.database.split(f"late {n}" for n in range(50))[3][0]
    add(storage, record, late)
    query(storage, record, late)
    storage.reextraction.carry_labels_over()
    storage.images.remove(record.collection_uid, [late], "")
    work(storage)
    assert storage.collections.get("photos") == record
    storage.reextraction.carry_labels_over()
    assert "a session has" in storage.collections.describe(record.collection_uid).reextraction_error
