"""A blob that S3 will not delete holds up nothing else."""

import pytest

from morelike import UnavailableError
from morelike.storage.collections import new_record
from morelike.storage.storage import Storage
from support.mocks import StrictBucket
from support.servers import Redis, s3_environment


@pytest.fixture
def bucket(monkeypatch):
    with StrictBucket() as bucket:
        for name, value in s3_environment(bucket.endpoint).items():
            monkeypatch.setenv(name, value)
        yield bucket


@pytest.fixture
def storage(tmp_path, bucket):
    with Redis(tmp_path) as redis:
        yield Storage(redis.url, bucket.url)


def test_deleted_collections_are_cleared_but_for_the_held_blobs(storage, bucket):
    for name in "abc":
        record = storage.collections.create(new_record(name, "vectors", "any"), 0, "")
        bucket.keys.add(f"ours/{record.collection_uid}/1.jpg")
        bucket.held = set(bucket.keys)
        with pytest.raises(UnavailableError, match="did not delete 1 of 1"):
            storage.collections.delete(name, "")
        assert not storage.database.call("KEYS", f"morelike:c:{record.collection_uid}:*")
    deleted = map(bytes.decode, storage.database.call("SMEMBERS", "morelike:deleted"))
    first = next(scope for scope in deleted if ":" not in scope)
    bucket.held = {f"ours/{first}/1.jpg"}
    storage.collections.clear_deleted()
    assert bucket.keys == bucket.held
    bucket.held = set()
    storage.collections.clear_deleted()
    assert not bucket.keys


def test_the_sweep_goes_on_past_a_held_blob(storage, bucket):
    keys = {f"0123456789abcdef/{n}.jpg": n for n in range(2500)}
    storage.database.redis.zadd("morelike:garbage", keys)
    bucket.keys, bucket.held = {f"ours/{key}" for key in keys}, {"ours/0123456789abcdef/7.jpg"}
    storage.blob_writes.sweep(older_than_seconds=0)
    assert bucket.keys == bucket.held
    bucket.held = set()
    storage.blob_writes.sweep(older_than_seconds=0)
    assert not bucket.keys
    assert not storage.database.call("EXISTS", "morelike:garbage")
